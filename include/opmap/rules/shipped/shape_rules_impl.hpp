#pragma once

#include "opmap/rules/shipped/groups.hpp"
#include "opmap/rules/simplify/control_flow.hpp"
#include "opmap/rules/simplify/fold_constants.hpp"
#include "opmap/rules/simplify/identity.hpp"
#include "opmap/rules/simplify/transposes.hpp"

namespace opmap::detail {

OPMAP_GATE void add_shape_rules(ShippedRules& shipped) {
  using namespace rules;
  add_rules(
      shipped.simplifications,
      Rules<RemoveIdentity, FoldConstants, MergeTransposes, InlineKnownBranch, UnrollShortLoop, ConcatKnownSequence>());
  add_rules(shipped.cleanups, Rules<FoldConstants, MergeTransposes>());
  add_rules(shipped.layout_cleanups, Rules<SinkTranspose>());
}

}  // namespace opmap::detail
