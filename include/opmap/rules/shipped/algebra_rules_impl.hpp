#pragma once

#include "opmap/rules/shipped/groups.hpp"
#include "opmap/rules/simplify/conv_batch_norm.hpp"
#include "opmap/rules/simplify/narrow_indices.hpp"

namespace opmap::detail {

OPMAP_GATE void add_algebra_rules(ShippedRules& shipped) {
  using namespace rules;
  add_rules(shipped.simplifications, Rules<NarrowIndices>());
  add_rules(shipped.simplifications, Rules<FoldBatchNormIntoConv>());
}

}  // namespace opmap::detail
