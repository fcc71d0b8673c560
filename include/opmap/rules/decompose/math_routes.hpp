#pragma once

#include "opmap/rules/decompose/activations.hpp"
#include "opmap/rules/decompose/arithmetic.hpp"
#include "opmap/rules/decompose/logic.hpp"
#include "opmap/rules/decompose/normalizations.hpp"
#include "opmap/rules/decompose/reductions.hpp"

namespace opmap::rules {

using MathRoutes =
    Routes<ReluAsMax, LeakyReluAsWhere, ClipAsMaxMin, SigmoidViaExp, HardSigmoidAsClip, HardSwishByDefinition,
           SwishByDefinition, SoftplusViaLog, MishByDefinition, GeluViaErf, GeluViaTanh, NegAsMul, ReciprocalAsDiv,
           CastLikeAsCast, GemmAsMatMul, GreaterAsLess, GreaterOrEqualAsLessOrEqual, LessOrEqualViaLess, OrViaAnd,
           ExtremeAsWhere<ops::Max>, ExtremeAsWhere<ops::Min>, IsNaNViaEqual, BatchNormAsAffine, LayerNormByDefinition,
           ReduceMeanViaSum, GlobalAveragePoolAsMean, SoftmaxViaExp, LogSoftmaxViaExp>;

}  // namespace opmap::rules
