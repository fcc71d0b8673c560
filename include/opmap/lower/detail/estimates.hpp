#pragma once

#include <algorithm>
#include <span>
#include <unordered_map>

#include "opmap/lower/detail/target_table.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap::detail {

/// Such a route changes a node's shapes or attributes, and so cannot stand in for an op that a target lacks.
inline bool keeps_its_op(const LoweringPattern& route) {
  const auto only_changes_rank = [](OpId op) { return op == op_id<ops::Squeeze> || op == op_id<ops::Unsqueeze>; };
  return !route.emits.empty() && route.emits[0] == route.op &&
         std::all_of(route.emits.begin() + 1, route.emits.end(), only_changes_rank);
}

/// Routes compute sizes with these, which become constants where shapes are static.
using SizingOps = OpSet<ops::Shape, ops::Size, ops::Range>;

/// What each kind of op may cost on a target, from the routes' `emits` alone. A route need not emit all that it lists,
/// and what it emits may fold: so these order the search and cut off dearer alternatives, but never cause a refusal.
class Estimates {
 public:
  /// What an op counts for that no chain of routes takes into the target.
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
        for (const auto& tier : entry.routes) {
          for (const LoweringPattern& route : tier) fell = (route.info.is_enabled(options) && relax(id, route)) || fell;
        }
      }
    }
  }

  /// If the route emits each of its ops once.
  [[nodiscard]] double likely(const LoweringPattern& route) const {
    double sum = 0;
    for (const OpId op : route.emits) sum += of(op).likely;
    return sum;
  }

  /// If each route on the way emits only the cheapest of its ops.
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

  bool relax(OpId op, const LoweringPattern& route) {
    Estimate by_route{route.emits.empty() ? 0 : unreachable, likely(route)};
    for (const OpId emitted : route.emits) by_route.least = std::min(by_route.least, of(emitted).least);
    const Estimate old = of(op);
    if (by_route.least >= old.least && by_route.likely >= old.likely) return false;
    ops_[op] = {std::min(old.least, by_route.least), std::min(old.likely, by_route.likely)};
    return true;
  }

  std::unordered_map<OpId, Estimate> ops_;
};

}  // namespace opmap::detail
