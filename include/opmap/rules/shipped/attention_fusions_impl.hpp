#pragma once

#include "opmap/rules/shipped/groups.hpp"

namespace opmap::detail {

OPMAP_GATE void add_attention_fusions(ShippedRules& shipped) {
  using namespace rules;
  add_rules(shipped.fusions, Rules<>(), Step::fused);
}

}  // namespace opmap::detail
