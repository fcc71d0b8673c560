#pragma once

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/activations.hpp"
#include "opmap/rules/decompose/arg_extremes.hpp"
#include "opmap/rules/decompose/arithmetic.hpp"
#include "opmap/rules/decompose/bits.hpp"
#include "opmap/rules/decompose/casts.hpp"
#include "opmap/rules/decompose/comparisons.hpp"
#include "opmap/rules/decompose/determinant.hpp"
#include "opmap/rules/decompose/extremes.hpp"
#include "opmap/rules/decompose/folds.hpp"
#include "opmap/rules/decompose/logic.hpp"
#include "opmap/rules/decompose/normalizations.hpp"
#include "opmap/rules/decompose/powers.hpp"
#include "opmap/rules/decompose/quantization.hpp"
#include "opmap/rules/decompose/reductions.hpp"
#include "opmap/rules/decompose/rounding.hpp"
#include "opmap/rules/decompose/running_totals.hpp"
#include "opmap/rules/decompose/sigmoids.hpp"
#include "opmap/rules/decompose/softmax.hpp"
#include "opmap/rules/decompose/trigonometry.hpp"

namespace opmap::rules {

// Of two decompositions that cost the same, the first is taken.
using MathDecompositions = Routes<
    // activations
    LeakyReluAsWhere, LeakyReluViaRelu, PReluAsWhere, PReluViaRelu, ThresholdedReluAsWhere, ShrinkAsWhere, EluViaTanh,
    SeluViaElu, CeluViaElu, SoftsignByDefinition, HardSigmoidAsClip, HardSigmoidViaRelu, HardSwishByDefinition,
    SwishByDefinition, SwiGluByDefinition, GeGluByDefinition, SoftplusViaLog, MishByDefinition, MishViaSigmoid,
    GeluViaErf, GeluViaTanh, GeluViaSigmoid, GeluInTanhForm, SigmoidViaExp, SigmoidViaTanh, TanhViaSigmoid,
    TanhAsScaledSigmoid, TanhAsFraction, ErfViaTanh, ErfInDoublePrecision,
    // extremes
    ReluAsMax, ClipAsMaxMin, AbsAsMax, AbsViaRelu, MaxAsRelu, MaxViaRelu, ExtremeInPairs<ops::Max>,
    ExtremeInPairs<ops::Min>, ExtremeAsClip<ops::Max>, ExtremeAsClip<ops::Min>, ExtremeAsWhere<ops::Max>,
    ExtremeAsWhere<ops::Min>, ExtremeByNegation<ops::Max>, ExtremeByNegation<ops::Min>, ExtremeKeepingNaN<ops::Max>,
    ExtremeKeepingNaN<ops::Min>,
    // arithmetic
    NegAsMul, NegAsSub, SubAsAdd, DivViaReciprocal, DivViaFloats, SumAsAdd, MeanAsAdd, ModViaDiv, ModViaFloor,
    ModViaFmod, ReciprocalAsDiv, GemmAsMatMul, GemmOfMatrix, DetByElimination, DetInLoop, PowAsProduct, PowAsSqrt,
    PowViaExp, PowByCases, PowInOneDtype, SqrtAsPow, SqrtViaExp, ReciprocalAsPow, ExpAsPow, LogViaSqrt, Log1pViaLog,
    Expm1ViaExp, CeilViaFloor, FloorViaCeil, FloorViaRound, FloorViaCast, RoundViaFloor, SignAsWhere,
    // trigonometry
    TanViaSin, CosViaSin, SinViaCos, SinAsSeries, AsinViaAtan, AcosViaAtan, AtanAsSeries, CoshViaExp, SinhViaTanh,
    AsinhViaLog, AcoshViaLog, AtanhViaLog,
    // comparisons and logic
    GreaterAsLess, GreaterOrEqualAsLessOrEqual, LessOrEqualViaLess, LessOrEqualAsGreaterOrEqual, LessAsGreater,
    LessViaLessOrEqual, LessAsArithmetic, EqualViaLess, EqualAsDifference, EqualViaXor, IsNaNViaEqual, IsNaNViaLess,
    IsInfViaLess, OrViaAnd, AndViaOr, XorViaAnd, LogicAsArithmetic<ops::And, ops::Mul>,
    LogicAsArithmetic<ops::Or, ops::Add>, LogicAsArithmetic<ops::Xor, ops::Sub>, NotAsArithmetic, WhereAsLogic,
    WhereAsArithmetic, WhereWithFiniteMask,
    // bits and casts
    BitwiseNotAsSub, BitwiseAsArithmetic<ops::BitwiseAnd>, BitwiseAsArithmetic<ops::BitwiseOr>,
    BitwiseAsArithmetic<ops::BitwiseXor>, BitShiftAsArithmetic, CastLikeAsCast, CastFromBoolAsWhere, CastToBoolViaEqual,
    CastPastUint8, BitCastAsCast, DropoutAsNothing,
    // reductions
    ReduceOfNoAxes<ops::ReduceSum>, ReduceOfNoAxes<ops::ReduceProd>, ReduceOfNoAxes<ops::ReduceMax>,
    ReduceOfNoAxes<ops::ReduceMin>, ReduceMeanViaSum, ReduceMeanBySizes, ReduceSumViaMean, ReduceSumAsMatMul,
    ReduceL1ViaSum, ReduceSumSquareViaSum, ReduceL2ViaSum, ReduceLogSumViaSum, ReduceLogSumExpViaSum,
    ReduceByNegation<ops::ReduceMin>, ReduceByNegation<ops::ReduceMax>, ReduceBoolViaSum<ops::ReduceMax>,
    ReduceBoolViaSum<ops::ReduceMin>, GlobalAveragePoolAsMean, WithOtherKeepdims<ops::ReduceSum>,
    WithOtherKeepdims<ops::ReduceMean>, WithOtherKeepdims<ops::ReduceMax>, WithOtherKeepdims<ops::ReduceMin>,
    WithOtherKeepdims<ops::ReduceProd>, WithOtherKeepdims<ops::ArgMax>, WithOtherKeepdims<ops::ArgMin>,
    // folds, running totals and the positions of extremes
    ReduceAsTopK<ops::ReduceMax, ops::Max>, ReduceAsTopK<ops::ReduceMin, ops::Min>,
    ReduceByHalving<ops::ReduceProd, ops::Mul>, ReduceByHalving<ops::ReduceMax, ops::Max>,
    ReduceByHalving<ops::ReduceSum, ops::Add>, ReduceInLoop<ops::ReduceProd, ops::Mul>,
    ReduceInLoop<ops::ReduceMax, ops::Max>, RunningByDoubling<ops::CumSum, ops::Add>,
    RunningByDoubling<ops::CumProd, ops::Mul>, RunningInLoop<ops::CumSum, ops::Add>,
    RunningInLoop<ops::CumProd, ops::Mul>, ArgExtremeAsTopK<ops::ArgMax>, ArgExtremeAsTopK<ops::ArgMin>,
    ArgExtremeViaReduce<ops::ArgMax, ops::ReduceMax>, ArgExtremeViaReduce<ops::ArgMin, ops::ReduceMin>,
    // softmax and losses
    SoftmaxViaExp, LogSoftmaxViaExp, HardmaxViaCumSum, AlongLastAxis<ops::Softmax>, AlongLastAxis<ops::LogSoftmax>,
    AlongLastAxis<ops::Hardmax>, LikelihoodLossViaGather, CrossEntropyViaLikelihood,
    // normalizations
    BatchNormAsAffine, BatchNormInTraining, LayerNormByDefinition, InstanceNormByDefinition,
    GroupNormVia<ops::ReduceMean>, GroupNormVia<ops::InstanceNormalization>, RmsNormByDefinition,
    MeanVarianceNormByDefinition, LpNormByDefinition, LrnByDefinition,
    // quantization
    QuantizeByDefinition, DequantizeByDefinition, DynamicQuantizeByDefinition, MatMulIntegerAsMatMul,
    MatMulIntegerInFloats, ConvIntegerInFloats, QLinearMatMulViaInteger, QLinearConvViaInteger>;

}  // namespace opmap::rules
