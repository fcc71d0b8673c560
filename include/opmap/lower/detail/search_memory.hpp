#pragma once

// What the search has found out about nodes with the same cache key, and the path to the node in hand.

#include <algorithm>
#include <string>
#include <unordered_map>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/lower/detail/cache_key.hpp"
#include "opmap/lower/detail/casts.hpp"
#include "opmap/lower/detail/cost.hpp"
#include "opmap/lower/detail/diagnosis.hpp"

namespace opmap::detail {

/// A failure may be due only to a circle through a node further up. It is forgotten if that node is placed after all,
/// and otherwise it is final. So circles cost polynomial time, and hide no decomposition.
class SearchMemory {
 public:
  struct Choice {
    Alternative alternative;
    double cost = 0;
  };

  /// How often a pattern may be entered from within itself, on nodes that are not alike. So the search ends.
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

  bool is_on_path(const std::string& cache_key) {
    const auto step =
        std::find_if(path_.begin(), path_.end(), [&](const Visit& each) { return each.cache_key == cache_key; });
    if (step != path_.end()) step->closed_a_circle = true;
    return step != path_.end();
  }

  /// False if the pattern is nested too often already.
  bool take(const LoweringPattern* pattern) {
    path_.back().pattern = nullptr;
    const auto is_same = [&](const Visit& each) { return each.pattern == pattern; };
    if (pattern != nullptr && std::count_if(path_.begin(), path_.end(), is_same) >= most_nestings) {
      for (Visit& each : path_) each.closed_a_circle = each.closed_a_circle || is_same(each);
      return false;
    }
    path_.back().pattern = pattern;
    return true;
  }

  void enter(std::string cache_key) { path_.push_back({std::move(cache_key), failure_log_.size()}); }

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
    std::string cache_key;
    std::size_t first_failure = 0;
    const LoweringPattern* pattern = nullptr;
    bool closed_a_circle = false;
  };

  std::vector<Visit> path_;
  std::unordered_map<std::string, Choice> choices_;
  std::unordered_map<std::string, Outcome> failures_;  ///< Each holds for the bounds up to its cost.
  std::vector<std::string> failure_log_;
  std::vector<std::string> short_lived_;
};

}  // namespace opmap::detail
