#pragma once

#include "opmap/detail/rules/decompose/alternatives.hpp"
#include "opmap/detail/rules/decompose/blocks.hpp"
#include "opmap/detail/rules/decompose/computed_shapes.hpp"
#include "opmap/detail/rules/decompose/einsum.hpp"
#include "opmap/detail/rules/decompose/gathers.hpp"
#include "opmap/detail/rules/decompose/loops.hpp"
#include "opmap/detail/rules/decompose/masks.hpp"
#include "opmap/detail/rules/decompose/padding.hpp"
#include "opmap/detail/rules/decompose/random.hpp"
#include "opmap/detail/rules/decompose/scatters.hpp"
#include "opmap/detail/rules/decompose/sequences.hpp"
#include "opmap/detail/rules/decompose/shapes.hpp"
#include "opmap/detail/rules/decompose/sums_and_products.hpp"

namespace opmap::rules {

using ArrayRoutes = Routes<
    // shapes
    FlattenAsReshape, UnsqueezeAsReshape, SqueezeAsReshape, ReshapeWithoutAllowZero, ConstantOfShapeAsExpand,
    IdentityAsNothing, ShapeAsSlice, SizeViaShape, FlattenByComputedShape, UnsqueezeByComputedShape,
    SqueezeByComputedShape, EmptyReshapeAsExpand, ReshapeAfterEmptySlice, ReshapeAfterEmptyExpand,
    ReduceOverComputedAxes<ops::ReduceSum>, ReduceOverComputedAxes<ops::ReduceProd>,
    ReduceOverComputedAxes<ops::ReduceMax>, ReduceOverComputedAxes<ops::ReduceMin>,
    // blocks, padding and masks
    SplitAsSlices, TileAsExpand, TileAsConcat, DepthToSpaceAsTranspose, SpaceToDepthAsTranspose, PadOnEveryAxis,
    PadAsConcat, PadAsGather, CenterCropPadAsPad, TriluAsWhere, EyeLikeAsEqual, OneHotAsWhere, RangeInStashType,
    // indices and products
    GatherElementsAsGather, GatherNDAsGather, CompressAsGather, ReverseSequenceAsGather, UniqueBySorting,
    ScatterAsScatterElements, ScatterElementsAsScatterND, ScatterNDAsScatterElements, ScatterNDAsGather,
    ScatterNDByComparison, ScatterReductionBySorting, ScatterMeanViaSums, TensorScatterAsScatterND, EinsumAsMatMul,
    // loops and sequences
    ScanAsLoop, LoopUnrolled, SequenceAtAsTensor, SequenceLengthAsNumber, ConcatFromSequenceAsConcat,
    OptionalHasElementAsConstant, OptionalGetElementAsNothing,
    // random draws
    RandomUniformAsLike, RandomNormalAsLike, RandomUniformViaDropout, RandomNormalViaUniform, BernoulliViaUniform,
    DropoutViaUniform, MultinomialViaUniform,
    // primitives by each other
    SliceAsGather, SliceAsSplit, GatherAsSlices, GatherAsMatMul, ExpandAsTile, ExpandAsProduct, ConcatAsPads,
    ReshapeAsSqueezes, ReshapeAsFlatten, TransposeOfOnesAsReshape, RangeAsCumSum, MatMulAsGemm, CumSumAsMatMul>;

}  // namespace opmap::rules
