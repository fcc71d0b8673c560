#pragma once

#include "opmap/rules/decompose/array_routes.hpp"
#include "opmap/rules/decompose/random.hpp"
#include "opmap/rules/shipped/groups.hpp"

namespace opmap::detail {

OPMAP_GATE void add_array_routes(ShippedRules& shipped) {
  using namespace rules;
  add_routes(shipped.routes, ArrayRoutes());
  add_routes(shipped.routes, RandomRoutes());
}

}  // namespace opmap::detail
