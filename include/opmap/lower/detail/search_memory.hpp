#pragma once

// What the route search has found out about like nodes, and the way by which it came to the node in hand.

#include <algorithm>
#include <limits>
#include <string>
#include <unordered_map>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/lower/detail/cache_key.hpp"
#include "opmap/lower/detail/casts.hpp"

namespace opmap::detail {

inline constexpr double any_cost = std::numeric_limits<double>::infinity();

/// One way to replace a node: a route, or else Casts.
struct Way {
  const LoweringPattern* route = nullptr;
  CastPlan plan{};
  bool may_decompose = false;  ///< Otherwise the node between the Casts must be legal or mapped.
  std::size_t position = 0;    ///< Of two that cost the same, the earlier wins.

  friend bool operator==(const Way& a, const Way& b) { return a.route == b.route && a.plan == b.plan; }
};

/// What it costs to place a node, or why it cannot be placed.
struct Outcome {
  /// Failures are listed from the most telling to the least.
  enum class Kind : std::uint8_t { placed, stuck, refused, disabled, circular, over_budget };

  Kind kind = Kind::placed;
  double cost = 0;
  std::string reason{};
  std::string short_reason{};  ///< For citing it within another.

  explicit operator bool() const { return kind == Kind::placed; }
};

/// A failure may be due only to a circle through a node further up. It is forgotten if that node is placed after all,
/// and otherwise it is final. So circles cost polynomial time, and hide no route.
class SearchMemory {
 public:
  struct Choice {
    Way way;
    double cost = 0;
  };

  /// How often a route may be entered from within itself, on nodes that are not alike. So the search ends.
  static constexpr std::ptrdiff_t most_nestings = 2;

  [[nodiscard]] std::size_t depth() const { return path_.size(); }

  [[nodiscard]] const Choice* choice(const std::string& key) const {
    const auto found = choices_.find(key);
    return found != choices_.end() ? &found->second : nullptr;
  }

  [[nodiscard]] const Outcome* failure(const std::string& key, double bound) const {
    const auto found = failures_.find(key);
    return found != failures_.end() && bound <= found->second.cost ? &found->second : nullptr;
  }

  bool is_on_path(const std::string& likeness) {
    const auto step =
        std::find_if(path_.begin(), path_.end(), [&](const Visit& each) { return each.likeness == likeness; });
    if (step != path_.end()) step->closed_a_circle = true;
    return step != path_.end();
  }

  /// False if the route is nested too often already.
  bool take(const LoweringPattern* route) {
    path_.back().route = nullptr;
    const auto is_same = [&](const Visit& each) { return each.route == route; };
    if (route != nullptr && std::count_if(path_.begin(), path_.end(), is_same) >= most_nestings) {
      for (Visit& each : path_) each.closed_a_circle = each.closed_a_circle || is_same(each);
      return false;
    }
    path_.back().route = route;
    return true;
  }

  void enter(std::string likeness) { path_.push_back({std::move(likeness), failure_log_.size()}); }

  /// `may_be_placed`: it was, or it only cost too much.
  void leave(bool may_be_placed) {
    if (may_be_placed && path_.back().closed_a_circle) {
      for (; failure_log_.size() > path_.back().first_failure; failure_log_.pop_back())
        failures_.erase(failure_log_.back());
    }
    path_.pop_back();
    if (!path_.empty()) return;
    for (const std::string& key : short_lived_) failures_.erase(key);
    short_lived_.clear();
    failure_log_.clear();
  }

  void remember(const std::string& key, Choice made) { choices_.insert_or_assign(key, std::move(made)); }

  /// A failure that may depend on weights, which the key omits, lasts only for the node at the top.
  void remember(const std::string& key, Outcome failed, double bound, bool is_short_lived) {
    failed.cost = failed.kind == Outcome::Kind::over_budget ? bound : any_cost;
    failures_.insert_or_assign(key, std::move(failed));
    failure_log_.push_back(key);
    if (is_short_lived) short_lived_.push_back(key);
  }

 private:
  struct Visit {
    std::string likeness;
    std::size_t first_failure = 0;
    const LoweringPattern* route = nullptr;
    bool closed_a_circle = false;
  };

  std::vector<Visit> path_;
  std::unordered_map<std::string, Choice> choices_;
  std::unordered_map<std::string, Outcome> failures_;  ///< Each holds for the bounds up to its cost.
  std::vector<std::string> failure_log_;
  std::vector<std::string> short_lived_;
};

/// The limit that a node breaks, and what became of its most promising routes.
inline Outcome sum_up_failures(const Violation& violation, std::vector<Outcome> failures) {
  constexpr std::size_t most_routes = 3;
  constexpr std::size_t longest_citation = 160;
  sort_by(failures, [](const Outcome& a, const Outcome& b) { return a.kind < b.kind; });
  Outcome sum{Outcome::Kind::stuck, 0, violation.text(), violation.text()};
  for (std::size_t k = 0; k < std::min(failures.size(), most_routes); ++k) sum.reason += "; " + failures[k].reason;
  if (failures.size() > most_routes) sum.reason += cat("; and ", failures.size() - most_routes, " more");
  if (violation.cause == Violation::Cause::op && failures.size() == 1 && failures[0].kind < Outcome::Kind::circular &&
      sum.reason.size() <= longest_citation)
    sum.short_reason = sum.reason;
  return sum;
}

}  // namespace opmap::detail
