#pragma once

#include <array>
#include <span>
#include <vector>

#include "opmap/detail/rules/decompose/array_routes.hpp"
#include "opmap/detail/rules/decompose/broadcasts.hpp"
#include "opmap/detail/rules/decompose/rank.hpp"
#include "opmap/detail/rules/shipped/groups.hpp"

namespace opmap::detail {

/// The schemas of a set, beside its ids_in.
template <class Ops>
inline constexpr std::array<const Schema*, 0> schemas_in{};
template <class... Op>
inline constexpr std::array<const Schema*, sizeof...(Op)> schemas_in<OpSet<Op...>>{&Op::schema...};

template <class Route>
Replacement run_route_of_any_op(BuilderBase& base, const AnyNode& node) {
  Builder<AnyOp> b(base);
  return Route::apply(b, node);
}

[[gnu::noinline]] inline void add_for_each_op(std::vector<RouteRow>& rows, RouteEntry entry,
                                              std::span<const Schema* const> schemas, bool (*chosen)(const Schema&)) {
  const std::span<const OpId> ids = entry.emits;
  for (std::size_t k = 0; k < ids.size(); ++k) {
    entry.op = ids[k];
    entry.emits = ids.subspan(k, 1);
    if (chosen == nullptr || chosen(*schemas[k])) rows.push_back(entry.row(Step::decomposed));
  }
}

/// Adds a route that takes a node of any op, and gives the same op other shapes, for those of `Ops` that are `chosen`.
template <class Route, class Ops>
void add_reshaping_route(std::vector<RouteRow>& rows, Ops, bool (*chosen)(const Schema&) = nullptr) {
  add_for_each_op(rows, {label_of<Route>(), 0, &run_route_of_any_op<Route>, ids_in<Ops>}, schemas_in<Ops>, chosen);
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
