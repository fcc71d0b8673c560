#pragma once

#include "opmap/lower/detail/shipped/groups.hpp"

#ifndef OPMAP_COMPILED
#include "opmap/lower/detail/shipped/algebra_rules_impl.hpp"
#include "opmap/lower/detail/shipped/array_decompositions_impl.hpp"
#include "opmap/lower/detail/shipped/attention_fusions_impl.hpp"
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
  add_math_decompositions(shipped);
  add_array_decompositions(shipped);
  add_network_decompositions(shipped);
  return shipped;
}

}  // namespace opmap::detail
