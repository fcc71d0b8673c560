#pragma once

#include <array>
#include <span>
#include <vector>

#include "opmap/lower/detail/shipped/groups.hpp"
#include "opmap/rules/decompose/array_decompositions.hpp"
#include "opmap/rules/decompose/broadcasts.hpp"
#include "opmap/rules/decompose/rank.hpp"

namespace opmap::detail {

/// The schemas of a set, beside its ids_in.
template <class Ops>
inline constexpr std::array<const Schema*, 0> schemas_in{};
template <class... Op>
inline constexpr std::array<const Schema*, sizeof...(Op)> schemas_in<OpSet<Op...>>{&Op::schema...};

[[gnu::noinline]] inline void add_for_each_op(std::vector<LoweringPattern>& rows, LoweringEntry entry,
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
void add_reshaping_route(std::vector<LoweringPattern>& rows, Ops, bool (*chosen)(const Schema&) = nullptr) {
  add_for_each_op(rows, {label_of<Route>(), 0, &run_lowering<AnyOp, Route>, ids_in<Ops>}, schemas_in<Ops>, chosen);
}

template <class Route>
void add_rank_route(std::vector<LoweringPattern>& rows) {
  add_reshaping_route<Route>(rows, ops::All(), [](const Schema& op) { return op.elementwise; });
  add_reshaping_route<Route>(rows, rules::arrays::Reshapings());
  add_reshaping_route<Route>(rows, rules::arrays::AxisReductions());
  add_reshaping_route<Route>(rows, rules::arrays::OtherFlattenables());
}

OPMAP_COMPILED_ONCE void add_array_decompositions(ShippedRules& shipped) {
  using namespace rules;
  add_routes(shipped.routes, ArrayDecompositions());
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
