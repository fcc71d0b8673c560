#pragma once

#include "opmap/detail/rules/shipped/groups.hpp"

#ifndef OPMAP_COMPILED
#include "opmap/detail/rules/shipped/algebra_rules_impl.hpp"
#include "opmap/detail/rules/shipped/array_routes_impl.hpp"
#include "opmap/detail/rules/shipped/attention_fusions_impl.hpp"
#include "opmap/detail/rules/shipped/layer_fusions_impl.hpp"
#include "opmap/detail/rules/shipped/math_routes_impl.hpp"
#include "opmap/detail/rules/shipped/network_routes_impl.hpp"
#include "opmap/detail/rules/shipped/shape_rules_impl.hpp"
#endif

namespace opmap::detail {

inline ShippedRules shipped_rules() {
  ShippedRules shipped;
  add_shape_rules(shipped);
  add_algebra_rules(shipped);
  add_layer_fusions(shipped);
  add_attention_fusions(shipped);
  add_math_routes(shipped);
  add_array_routes(shipped);
  add_network_routes(shipped);
  return shipped;
}

}  // namespace opmap::detail
