#pragma once

#include "opmap/lower/detail/shipped/groups.hpp"
#include "opmap/lower/detail/target_table.hpp"

#ifndef OPMAP_COMPILED
#include "opmap/lower/detail/shipped/algebra_rules_impl.hpp"
#include "opmap/lower/detail/shipped/array_decompositions_impl.hpp"
#include "opmap/lower/detail/shipped/attention_fusions_impl.hpp"
#include "opmap/lower/detail/shipped/forms_impl.hpp"
#include "opmap/lower/detail/shipped/layer_fusions_impl.hpp"
#include "opmap/lower/detail/shipped/math_decompositions_impl.hpp"
#include "opmap/lower/detail/shipped/network_decompositions_impl.hpp"
#include "opmap/lower/detail/shipped/shape_rules_impl.hpp"
#endif

namespace opmap::detail {

inline ShippedRules shipped_rules() {
  ShippedRules shipped;
  add_shape_rules(shipped);
  add_algebra_rules(shipped);
  add_layer_fusions(shipped);
  add_attention_fusions(shipped);
  add_forms(shipped);
  add_math_decompositions(shipped);
  add_array_decompositions(shipped);
  add_network_decompositions(shipped);
  return shipped;
}

inline void add_shipped_patterns(TargetTable& target, const ShippedRules& shipped) {
  for (const LoweringPattern& pattern : shipped.patterns)
    target.ops[pattern.op].patterns[shipped_tier].push_back(pattern);
  // Another form can help only with a limit or a Mapping. It must not go ahead of an embedder's decomposition.
  for (const LoweringPattern& form : shipped.forms) {
    OpEntry& entry = target.ops[form.op];
    const bool is_decomposed = !entry.patterns[target_tier].empty() || !entry.patterns[general_tier].empty();
    if (!entry.limits.empty() || !entry.patterns[mapping_tier].empty())
      entry.patterns[is_decomposed ? shipped_tier : form_tier].push_back(form);
  }
}

}  // namespace opmap::detail
