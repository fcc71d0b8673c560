#pragma once

#include "opmap/lower/detail/shipped/groups.hpp"
#include "opmap/rules/simplify/affine_folding.hpp"
#include "opmap/rules/simplify/bounds.hpp"
#include "opmap/rules/simplify/casts.hpp"
#include "opmap/rules/simplify/concats.hpp"
#include "opmap/rules/simplify/constant_chains.hpp"
#include "opmap/rules/simplify/half_floats.hpp"
#include "opmap/rules/simplify/matrix_products.hpp"
#include "opmap/rules/simplify/narrow_indices.hpp"
#include "opmap/rules/simplify/neutral_elements.hpp"
#include "opmap/rules/simplify/no_ops.hpp"
#include "opmap/rules/simplify/padded_windows.hpp"
#include "opmap/rules/simplify/reduced_axes.hpp"
#include "opmap/rules/simplify/slices.hpp"
#include "opmap/rules/simplify/softmax_guard.hpp"

namespace opmap::detail {

OPMAP_COMPILED_ONCE void add_algebra_rules(ShippedRules& shipped) {
  using namespace rules;
  add_rules(
      shipped.simplifications,
      Rules<RemoveNeutralOperand, KeepAbsorbingOperand, CancelInvolution, RemoveIdempotentOp, RemoveDecidedWhere,
            SwapWhereBranches, RemoveDropout, RemoveEmptyPad, RemoveVariadicOfOne, RemoveWholeSlice, RemoveUnitPool,
            RemoveUnitResize, RemoveUnitReduction, OmitZeroInitialState, RemoveSameCast, ResolveCastLike, MergeCasts,
            FoldCastOfUnusedElements, NarrowIndices, MergeClamps, FoldReshapeIntoKeepdims, RemoveEmptyConcatOperands,
            JoinAdjacentPieces, SliceConcatOperand, GatherConcatOperand, FoldPadIntoConv, FoldPadIntoAveragePool,
            FoldPadIntoMaxPool, FoldBatchNormIntoLayer>());

  // These would take the constants of a Gelu or an attention, or the halves of a rotary embedding.
  add_rules(
      shipped.late,
      Rules<FoldAffineIntoLayer, FoldAffineThroughMoves, FoldAffineIntoNextLayer, MergeConstantFactors,
            MergeConstantTerms, AbsorbNegation, AbsorbReciprocal, MergeSlices, MergeConcats, MergeConcatConstants,
            FoldAddIntoGemm, FoldTransposeIntoGemm, RemoveReshapesAroundProduct, FoldAddIntoGemmBetweenReshapes>());

  add_rules(shipped.for_half_floats, Rules<ScaleBeforeSquaring, TabulateAngles>(), Step::decomposed);
  add_rules(shipped.last_resorts, Rules<RemoveSoftmaxGuard, TabulateAngles>(), Step::decomposed);

  // These clean up after decompositions. None of them makes an op that was not there.
  add_rules(shipped.cleanups, Rules<RemoveNeutralOperand, CancelInvolution, SwapWhereBranches, RemoveVariadicOfOne,
                                    RemoveWholeSlice, RemoveEmptyPad, RemoveSameCast, MergeCasts>());
}

}  // namespace opmap::detail
