#pragma once

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/alternatives.hpp"
#include "opmap/rules/decompose/blocks.hpp"
#include "opmap/rules/decompose/computed_shapes.hpp"
#include "opmap/rules/decompose/einsum.hpp"
#include "opmap/rules/decompose/gathers.hpp"
#include "opmap/rules/decompose/loops.hpp"
#include "opmap/rules/decompose/masks.hpp"
#include "opmap/rules/decompose/padding.hpp"
#include "opmap/rules/decompose/random.hpp"
#include "opmap/rules/decompose/ranges.hpp"
#include "opmap/rules/decompose/scatters.hpp"
#include "opmap/rules/decompose/sequences.hpp"
#include "opmap/rules/decompose/shapes.hpp"
#include "opmap/rules/decompose/sums_and_products.hpp"
#include "opmap/rules/decompose/top_k.hpp"

namespace opmap::rules {

using ArrayDecompositions = Routes<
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
    ScatterNDByComparison, ScatterNDBySorting, ScatterReductionBySorting, ScatterMeanViaSums, TensorScatterAsScatterND,
    TopKOfGreatestK, TopKByComparison, EinsumAsMatMul,
    // loops and sequences
    ScanAsLoop, LoopUnrolled, SequenceAtAsTensor, SequenceLengthAsNumber, ConcatFromSequenceAsConcat,
    OptionalHasElementAsConstant, OptionalGetElementAsNothing,
    // random draws
    RandomUniformAsLike, RandomNormalAsLike, RandomUniformViaDropout, RandomNormalViaUniform, BernoulliViaUniform,
    DropoutViaUniform, MultinomialViaUniform,
    // primitives by each other
    SliceAsGather, SliceAsSplit, GatherAsSlices, GatherAsMatMul, ExpandAsTile, ExpandAsProduct, ConcatAsPads,
    ReshapeAsSqueezes, ReshapeAsFlatten, TransposeOfOnesAsReshape, RangeAsCumSum, RangeAsNonZero, NonZeroOfOnesAsRange,
    MatMulAsGemm, CumSumAsMatMul>;

}  // namespace opmap::rules
