#pragma once

#include <array>
#include <span>
#include <vector>

#include "opmap/rules/decompose/array_routes.hpp"
#include "opmap/rules/decompose/broadcasts.hpp"
#include "opmap/rules/decompose/rank.hpp"
#include "opmap/rules/shipped/groups.hpp"

namespace opmap::detail {

/// Adds a route that takes a node of any op, and gives the same op other shapes, for those of `Op` that are `chosen`.
template <class Route, class... Op>
void add_reshaping_route(std::vector<RouteRow>& rows, OpSet<Op...>, bool (*chosen)(const Schema&) = nullptr) {
  static constexpr std::array ids{op_id<Op>...};
  const std::array schemas{&Op::schema...};
  const RouteFn apply = [](BuilderBase& base, const AnyNode& node) {
    Builder<AnyOp> b(base);
    return Route::apply(b, node);
  };
  const RuleInfo info = rule_info<Route>(Step::decomposed);
  for (std::size_t k = 0; k < ids.size(); ++k) {
    if (chosen == nullptr || chosen(*schemas[k]))
      rows.push_back({.info = info, .op = ids[k], .apply = apply, .emits = std::span(ids).subspan(k, 1)});
  }
}

template <class Route>
void add_rank_route(std::vector<RouteRow>& rows) {
  add_reshaping_route<Route>(rows, ops::All(), [](const Schema& op) { return op.elementwise; });
  add_reshaping_route<Route>(rows, arrays::Reshapings());
  add_reshaping_route<Route>(rows, arrays::AxisReductions());
  add_reshaping_route<Route>(rows, arrays::OtherFlattenables());
}

OPMAP_GATE void add_array_routes(ShippedRules& shipped) {
  using namespace rules;
  add_routes(shipped.routes, ArrayRoutes());
  add_rules(shipped.simplifications, Rules<CollectAsScanOutput>());

  const auto broadcasts = [](const Schema& op) {
    return op.elementwise && (op.inputs.size() > 1 || op.inputs[0].repeats()) && op.name != "Clip";
  };
  add_reshaping_route<AlignRanks>(shipped.routes, ops::All(), broadcasts);
  add_reshaping_route<BroadcastExplicitly>(shipped.routes, ops::All(), broadcasts);
  add_rank_route<LowerRank>(shipped.routes);
  add_rank_route<LowerRankOfChain>(shipped.routes);
}

}  // namespace opmap::detail
