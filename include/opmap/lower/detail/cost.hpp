#pragma once

// What the alternatives for a node may cost, and so the order in which the search tries them.

#include <algorithm>
#include <limits>
#include <span>
#include <unordered_map>

#include "opmap/lower/detail/casts.hpp"
#include "opmap/lower/detail/check_limits.hpp"
#include "opmap/lower/detail/target_table.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap::detail {

inline constexpr double any_cost = std::numeric_limits<double>::infinity();

/// A large constant is better than a refusal, and worse than a decomposition that needs none.
inline constexpr double forced_folding_cost = 100;

/// An alternative replaces a node by a lowering pattern, or else puts Casts around it.
struct Alternative {
  const LoweringPattern* pattern = nullptr;
  Tier tier = shipped_tier;
  CastPlan plan{};
  bool may_decompose = false;  ///< Otherwise the node between the Casts must be legal or mapped.
  bool only_reshapes = false;  ///< It only gives the same op other shapes.
  std::size_t position = 0;

  /// Of two that cost the same, the earlier wins, and one that only reshapes loses.
  [[nodiscard]] bool wins_tie_with(const Alternative& other) const {
    return std::pair(only_reshapes, position) < std::pair(other.only_reshapes, other.position);
  }
};

/// Such a pattern changes a node's shapes or attributes, and so cannot stand in for an op that a target lacks.
inline bool keeps_its_op(const LoweringPattern& pattern) {
  const auto only_changes_rank = [](OpId op) { return op == op_id<ops::Squeeze> || op == op_id<ops::Unsqueeze>; };
  return !pattern.emits.empty() && pattern.emits[0] == pattern.op &&
         std::all_of(pattern.emits.begin() + 1, pattern.emits.end(), only_changes_rank);
}

/// Decompositions compute sizes with these ops, which become constants where shapes are static.
using SizingOps = OpSet<ops::Shape, ops::Size, ops::Range>;

/// Estimates each op's cost on a target from the patterns' `emits` alone. A pattern need not emit all that it lists,
/// and what it emits may fold. So estimates order the search and prune costlier alternatives, but never refuse a node.
class Estimates {
 public:
  /// An op costs this much if no chain of lowering patterns legalizes it.
  static constexpr double unreachable = 1e9;

  /// The `folded` ops cost nothing.
  Estimates(const TargetTable& target, const RuleOptions& options, std::span<const OpId> folded = {}) {
    for (const OpId id : folded) ops_[id] = {0, 0};
    for (const auto& [id, entry] : target.ops) {
      if (!entry.is_supported) continue;
      double lowest = entry.cost.usual;
      for (const DTypeCost& each : entry.cost.by_dtype) lowest = std::min(lowest, each.cost);
      ops_[id] = {lowest, entry.cost.usual};
    }
    for (bool fell = true; fell;) {
      fell = false;
      for (const auto& [id, entry] : target.ops) {
        for (const auto& tier : entry.patterns) {
          for (const LoweringPattern& pattern : tier)
            fell = (pattern.info.is_enabled(options) && relax(id, pattern)) || fell;
        }
      }
    }
  }

  /// Returns the cost if the pattern emits each of its ops once.
  [[nodiscard]] double likely(const LoweringPattern& pattern) const {
    double sum = 0;
    for (const OpId op : pattern.emits) sum += of(op).likely;
    return sum;
  }

  /// Returns the cost if each pattern in the chain emits only the cheapest of its ops.
  [[nodiscard]] double least(OpId op) const { return of(op).least < unreachable ? of(op).least : 0; }

  [[nodiscard]] bool reaches(OpId op) const { return of(op).likely < unreachable; }

 private:
  struct Estimate {
    double least = unreachable;
    double likely = unreachable;
  };

  [[nodiscard]] Estimate of(OpId op) const {
    const auto found = ops_.find(op);
    return found != ops_.end() ? found->second : Estimate();
  }

  bool relax(OpId op, const LoweringPattern& pattern) {
    Estimate by_pattern{pattern.emits.empty() ? 0 : unreachable, likely(pattern)};
    for (const OpId emitted : pattern.emits) by_pattern.least = std::min(by_pattern.least, of(emitted).least);
    const Estimate old = of(op);
    if (by_pattern.least >= old.least && by_pattern.likely >= old.likely) return false;
    ops_[op] = {std::min(old.least, by_pattern.least), std::min(old.likely, by_pattern.likely)};
    return true;
  }

  std::unordered_map<OpId, Estimate> ops_;
};

/// The alternatives for a node among the `patterns` of one tier, the most promising first. Casts compete with the
/// patterns that are not the target's own. `entry` is null for an op that the target has never heard of.
inline std::vector<Alternative> rank_alternatives(const AnyNode& node, const Violation& violation, const OpEntry* entry,
                                                  Tier tier, std::span<const LoweringPattern> patterns,
                                                  const Estimates& estimates) {
  using Cause = Violation::Cause;
  const bool is_mapped = entry != nullptr && !entry->patterns[mapping_tier].empty();
  const bool has_own_patterns = is_mapped || (entry != nullptr && !entry->patterns[target_tier].empty());
  // Other shapes help only an op that the target has in some form.
  const bool shapes_may_help = has_own_patterns || (violation.cause != Cause::op && violation.cause != Cause::dtype);

  // A Reshape of tensors that are out of bounds gains nothing by another Reshape of them.
  const bool reshapes_in_vain = tier == shipped_tier && violation.cause == Cause::shape && node.is<ops::Reshape>();

  std::vector<Alternative> all;
  for (const LoweringPattern& pattern : patterns) {
    const bool only_reshapes = tier == shipped_tier && keeps_its_op(pattern);
    if (only_reshapes ? shapes_may_help : !(reshapes_in_vain && is_in(pattern.emits, op_id<ops::Reshape>)))
      all.push_back({.pattern = &pattern, .tier = tier, .only_reshapes = only_reshapes, .position = all.size()});
  }
  sort_by(all, [&](const Alternative& a, const Alternative& b) {
    return estimates.likely(*a.pattern) < estimates.likely(*b.pattern);
  });
  if (tier != shipped_tier && (tier != general_tier || all.empty())) return all;

  if (violation.cause == Cause::dtype || violation.cause == Cause::opset || is_mapped) {
    for (CastPlan& plan : lossless_plans(node)) all.push_back({.plan = std::move(plan), .position = all.size()});
    put_first(all, [](const Alternative& each) { return each.pattern == nullptr; });
  }
  if (auto plan = single_precision_plan(node))
    all.push_back({.plan = std::move(*plan), .may_decompose = true, .position = all.size()});
  return all;
}

}  // namespace opmap::detail
