#pragma once

#include "opmap/rules/decompose/math_routes.hpp"
#include "opmap/rules/shipped/groups.hpp"

namespace opmap::detail {

OPMAP_GATE void add_math_routes(ShippedRules& shipped) {
  using namespace rules;
  add_routes(shipped.routes, MathRoutes());
}

}  // namespace opmap::detail
