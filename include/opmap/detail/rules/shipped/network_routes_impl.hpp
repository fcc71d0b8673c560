#pragma once

#include "opmap/detail/rules/decompose/network_routes.hpp"
#include "opmap/detail/rules/shipped/groups.hpp"

namespace opmap::detail {

OPMAP_GATE void add_network_routes(ShippedRules& shipped) {
  using namespace rules;
  add_routes(shipped.routes, NetworkRoutes());
}

}  // namespace opmap::detail
