#pragma once

#include "opmap/rules/simplify/control_flow.hpp"
#include "opmap/rules/simplify/conv_batch_norm.hpp"
#include "opmap/rules/simplify/fold_constants.hpp"
#include "opmap/rules/simplify/identity.hpp"
#include "opmap/rules/simplify/transposes.hpp"

namespace opmap::rules {

/// These run before lowering.
using Simplifications = Rules<RemoveIdentity, FoldConstants, FoldBatchNormIntoConv, MergeTransposes, InlineKnownBranch,
                              UnrollShortLoop, ConcatKnownSequence>;

/// These run after it, beside a target's own rules.
using Cleanups = Rules<FoldConstants, MergeTransposes>;

/// So do these, for a target whose ops have layouts: they bring the conversions together, to cancel.
using LayoutCleanups = Rules<SinkTranspose>;

}  // namespace opmap::rules
