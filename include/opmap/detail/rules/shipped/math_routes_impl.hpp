#pragma once

#include "opmap/detail/rules/decompose/math_routes.hpp"
#include "opmap/detail/rules/shipped/groups.hpp"

namespace opmap::detail {

OPMAP_GATE void add_math_routes(ShippedRules& shipped) {
  using namespace rules;
  add_routes(shipped.routes, MathRoutes());
}

}  // namespace opmap::detail
