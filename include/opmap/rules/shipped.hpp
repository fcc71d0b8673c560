#pragma once

#include "opmap/rules/shipped/groups.hpp"

#ifndef OPMAP_COMPILED
#include "opmap/rules/shipped/algebra_rules_impl.hpp"
#include "opmap/rules/shipped/array_routes_impl.hpp"
#include "opmap/rules/shipped/attention_fusions_impl.hpp"
#include "opmap/rules/shipped/layer_fusions_impl.hpp"
#include "opmap/rules/shipped/math_routes_impl.hpp"
#include "opmap/rules/shipped/network_routes_impl.hpp"
#include "opmap/rules/shipped/shape_rules_impl.hpp"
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
