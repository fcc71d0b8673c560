#pragma once

#include "opmap/lower/detail/shipped/groups.hpp"
#include "opmap/rules/simplify/control_flow.hpp"
#include "opmap/rules/simplify/dense_weights.hpp"
#include "opmap/rules/simplify/duplicates.hpp"
#include "opmap/rules/simplify/expands.hpp"
#include "opmap/rules/simplify/fold_constants.hpp"
#include "opmap/rules/simplify/identity.hpp"
#include "opmap/rules/simplify/impossible_bodies.hpp"
#include "opmap/rules/simplify/movement_chains.hpp"
#include "opmap/rules/simplify/reshapes.hpp"
#include "opmap/rules/simplify/sizes.hpp"
#include "opmap/rules/simplify/splits.hpp"
#include "opmap/rules/simplify/transposes.hpp"
#include "opmap/rules/simplify/unused_outputs.hpp"

namespace opmap::detail {

OPMAP_COMPILED_ONCE void add_shape_rules(ShippedRules& shipped) {
  using namespace rules;
  using Tidying =
      Rules<FoldConstants, RemoveIdleMovement, SimplifySizes, MergeEqualNodes, MergeTransposes, MergeReshapes,
            SimplifyReshapeTarget, SimplifyExpandTarget, SimplifySliceBounds, MergeMovements>;
  using Repairs = Rules<RemoveImpossibleBranch, RemoveImpossibleOperand, RemoveImpossibleLoop>;
  add_rules(shipped.repairs, Repairs());
  add_rules(shipped.simplifications, Rules<RemoveIdentity>());
  add_rules(shipped.simplifications, Repairs());
  add_rules(shipped.simplifications, Tidying());
  add_rules(shipped.simplifications, Rules<InlineKnownBranch, UnrollShortLoop, ConcatKnownSequence,
                                           PickFromKnownSequence, RemoveUnusedBodyResults, RemoveUnusedOutputs>());
  add_rules(shipped.late, Rules<FoldThroughLargeConstant, TransposeAsReshape, ShuffleAsGather, PiecesAsSplit,
                                SqueezedPieceAsGather, LeaveExpandToBroadcast, SinkExpand, FoldTransposeIntoWeights>());
  add_rules(shipped.cleanups, Tidying());
  add_rules(shipped.last_cleanups, Rules<MergeEqualConstants>());  // A weight with one user is easier to fold into.
  add_rules(shipped.layout_cleanups, Rules<TransposeAsReshape, FoldTransposeIntoWeights>());
  add_rules(shipped.without_layouts, Rules<SqueezeBeforeTranspose, UnsqueezeAfterTranspose>());
}

}  // namespace opmap::detail
