#pragma once

#include "opmap/rules/decompose/activations.hpp"
#include "opmap/rules/decompose/arithmetic.hpp"
#include "opmap/rules/decompose/logic.hpp"
#include "opmap/rules/decompose/normalizations.hpp"
#include "opmap/rules/decompose/reductions.hpp"
#include "opmap/rules/decompose/shapes.hpp"

namespace opmap::rules {

/// The routes that ship. A Mapping or Decomposition of the same op comes before them.
using Decompositions =
    Routes<ReluAsMax, LeakyReluAsWhere, ClipAsMaxMin, SigmoidViaExp, HardSigmoidAsClip, HardSwishByDefinition,
           SwishByDefinition, SoftplusViaLog, MishByDefinition, GeluViaErf, GeluViaTanh, NegAsMul, ReciprocalAsDiv,
           CastLikeAsCast, GemmAsMatMul, GreaterAsLess, GreaterOrEqualAsLessOrEqual, LessOrEqualViaLess, OrViaAnd,
           ExtremeAsWhere<ops::Max>, ExtremeAsWhere<ops::Min>, IsNaNViaEqual, BatchNormAsAffine, LayerNormByDefinition,
           ReduceMeanViaSum, GlobalAveragePoolAsMean, SoftmaxViaExp, LogSoftmaxViaExp, FlattenAsReshape,
           UnsqueezeAsReshape, SqueezeAsReshape, ReshapeWithoutAllowZero, ConstantOfShapeAsExpand, IdentityAsNothing>;

}  // namespace opmap::rules
