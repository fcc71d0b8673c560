#pragma once

#include <array>
#include <span>
#include <vector>

#include "opmap/lower/detail/shipped/groups.hpp"
#include "opmap/rules/decompose/array_decompositions.hpp"
#include "opmap/rules/decompose/broadcasts.hpp"
#include "opmap/rules/decompose/index_grids.hpp"
#include "opmap/rules/decompose/loop_sequences.hpp"
#include "opmap/rules/decompose/masked_updates.hpp"
#include "opmap/rules/decompose/rank.hpp"

namespace opmap::detail {

/// The schemas of a set, beside its ids_in.
template <class Ops>
inline constexpr std::array<const Schema*, 0> schemas_in{};
template <class... Op>
inline constexpr std::array<const Schema*, sizeof...(Op)> schemas_in<OpSet<Op...>>{&Op::schema...};

[[gnu::noinline]] inline void add_for_each_op(std::vector<LoweringPattern>& patterns, LoweringEntry entry,
                                              std::span<const Schema* const> schemas, bool (*chosen)(const Schema&)) {
  const std::span<const OpId> ids = entry.emits;
  for (std::size_t k = 0; k < ids.size(); ++k) {
    entry.op = ids[k];
    entry.emits = ids.subspan(k, 1);
    if (chosen == nullptr || chosen(*schemas[k])) patterns.push_back(entry.to_pattern(Step::decomposed));
  }
}

/// Adds a decomposition that takes a node of any op, and gives the same op other shapes, for those of `Ops` that are
/// `chosen`.
template <class Lowering, class Ops>
void add_reshaping(std::vector<LoweringPattern>& patterns, Ops, bool (*chosen)(const Schema&) = nullptr) {
  add_for_each_op(patterns, {label_of<Lowering>(), 0, &run_lowering<AnyOp, Lowering>, ids_in<Ops>}, schemas_in<Ops>,
                  chosen);
}

template <class Lowering>
void add_rank_lowering(std::vector<LoweringPattern>& patterns) {
  add_reshaping<Lowering>(patterns, ops::All(), [](const Schema& op) { return op.elementwise; });
  add_reshaping<Lowering>(patterns, rules::low_rank::Reshapings());
  add_reshaping<Lowering>(patterns, rules::low_rank::AxisReductions());
  add_reshaping<Lowering>(patterns, rules::low_rank::OtherFlattenables());
}

OPMAP_COMPILED_ONCE void add_array_decompositions(ShippedRules& shipped) {
  using namespace rules;
  add_patterns(shipped.patterns, ArrayDecompositions());
  add_rules(shipped.simplifications, Rules<CollectAsScanOutput>());
  add_rules(shipped.idioms,
            Rules<MaskedScatterAsWhere, GridScatterByAxes, SplitIntoSingleSlices, ReadTensorsInLoop,
                  CollectAsScanOutput, CollectByConcat>(),
            Step::decomposed);

  add_reshaping<AlignRanks>(shipped.patterns, ops::All(), broadcasts_its_inputs);
  add_reshaping<BroadcastExplicitly>(shipped.patterns, ops::All(), broadcasts_its_inputs);
  add_rank_lowering<LowerRank>(shipped.patterns);
  add_rank_lowering<LowerRankOfChain>(shipped.patterns);
}

}  // namespace opmap::detail
