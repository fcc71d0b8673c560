#pragma once

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/attention.hpp"
#include "opmap/rules/decompose/conv_transpose.hpp"
#include "opmap/rules/decompose/convolutions.hpp"
#include "opmap/rules/decompose/grids.hpp"
#include "opmap/rules/decompose/grouped_products.hpp"
#include "opmap/rules/decompose/linear_attention.hpp"
#include "opmap/rules/decompose/ngrams.hpp"
#include "opmap/rules/decompose/packing.hpp"
#include "opmap/rules/decompose/pool_chains.hpp"
#include "opmap/rules/decompose/pools.hpp"
#include "opmap/rules/decompose/recurrent.hpp"
#include "opmap/rules/decompose/regions.hpp"
#include "opmap/rules/decompose/resize.hpp"
#include "opmap/rules/decompose/running_log_sums.hpp"
#include "opmap/rules/decompose/signal.hpp"

namespace opmap::rules {

using NetworkDecompositions =
    Routes<AttentionByDefinition, RotaryEmbeddingByDefinition, LinearAttentionAsLoop, LinearAttentionUnrolled,
           AveragePoolAsConv, AveragePoolAsSlices, Pool1dAs2d<ops::AveragePool>, AveragePoolWithExplicitPad,
           LpPoolAsNorm, GlobalLpPoolAsNorm, GlobalMaxPoolAsReduceMax, MaxPoolWithExplicitPad, Pool1dAs2d<ops::MaxPool>,
           MaxPoolAsSlices, MaxPoolWithIndicesAsGather, MaxUnpoolAsScatter, MaxPoolAsChain<2>, MaxPoolAsChain<3>,
           MaxPoolAsChain<4>, MaxPoolAsChain<5>, MaxPoolAsChain<7>, MaxPoolAsChain<15>, AveragePoolAsChain<2>,
           AveragePoolAsChain<3>, AveragePoolAsChain<4>, AveragePoolAsChain<5>, AveragePoolAsChain<7>,
           AveragePoolAsChain<15>, Conv1dAs2d, ConvBiasAsAdd, ConvWithExplicitPad, ConvByGroups, ConvAsMatMul,
           MatMulAsConv, CausalConvAsConv, Col2ImAsGather, ConvTransposeAsConv, ResizeAsGather, ResizeAsRepeat,
           GridSampleAsGather, AffineGridByDefinition, DeformConvAsMatMul, RoiAlignAsGather, MaxRoiPoolAsLoop,
           NonMaxSuppressionAsLoop, RecurrenceAsLoop<ops::RNN>, RecurrenceAsLoop<ops::GRU>, RecurrenceAsLoop<ops::LSTM>,
           RecurrenceUnrolled<ops::RNN>, RecurrenceUnrolled<ops::GRU>, RecurrenceUnrolled<ops::LSTM>, DftAsMatMul,
           StftAsDft, WindowViaCos<ops::HannWindow>, WindowViaCos<ops::HammingWindow>,
           WindowViaCos<ops::BlackmanWindow>, MelWeightMatrixByDefinition, TfIdfByComparison, GroupedMatMulAsMatMul,
           LogCumSumExpByDoubling, LogCumSumExpInLoop, PackAsArithmetic, UnpackAsArithmetic, DequantizePackedAsGathers>;

}  // namespace opmap::rules
