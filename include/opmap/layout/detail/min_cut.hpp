#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "opmap/core/lists.hpp"

namespace opmap::detail::layouts {

/// Puts vertices on two sides so that the groups which are split cost the least. Vertices 0 and 1 stay on sides 0
/// and 1. It pushes a flow from the highest label down, which merges the flows along a chain, and so takes about linear
/// time.
class MinCut {
 public:
  std::size_t add_vertex() {
    arcs_of_.emplace_back();
    return arcs_of_.size() - 1;
  }

  /// It costs so much, once, unless all of these are on one side.
  void add_group(std::vector<std::size_t> members, std::int64_t cost) {
    sort_by(members, [](std::size_t a, std::size_t b) { return a < b; });
    members.erase(std::unique(members.begin(), members.end()), members.end());
    if (members.size() < 2 || members[1] == sink) return;  // no choice changes it
    if (members.size() == 2) return add_arcs(members[0], members[1], cost, cost);
    const std::size_t entry = add_vertex();
    const std::size_t exit = add_vertex();
    add_arcs(entry, exit, cost, 0);
    for (const std::size_t member : members) {
      add_arcs(member, entry, cost, 0);
      add_arcs(exit, member, cost, 0);
    }
  }

  /// For each vertex, whether it is on side 1.
  std::vector<bool> solve() && {
    excess_.assign(size(), 0);
    for (const std::size_t arc : arcs_of_[source]) push(source, arc, arcs_[arc].room);
    while (label_by_distance()) discharge_for_a_while();
    std::vector<bool> sides;
    for (const std::size_t label : labels_) sides.push_back(label < size());
    return sides;
  }

 private:
  static constexpr std::size_t source = 0;
  static constexpr std::size_t sink = 1;

  /// Its reverse is at its index ^ 1.
  struct Arc {
    std::size_t to;
    std::int64_t room;
  };

  [[nodiscard]] std::size_t size() const { return arcs_of_.size(); }

  void add_arcs(std::size_t from, std::size_t to, std::int64_t forward, std::int64_t backward) {
    arcs_of_[from].push_back(arcs_.size());
    arcs_.push_back({to, forward});
    arcs_of_[to].push_back(arcs_.size());
    arcs_.push_back({from, backward});
  }

  void push(std::size_t from, std::size_t arc, std::int64_t amount) {
    arcs_[arc].room -= amount;
    arcs_[arc ^ 1U].room += amount;
    excess_[from] -= amount;
    excess_[arcs_[arc].to] += amount;
  }

  void activate(std::size_t vertex) {
    if (vertex == sink) return;
    active_[labels_[vertex]].push_back(vertex);
    highest_ = std::max(highest_, labels_[vertex]);
  }

  /// A vertex that cannot reach the sink gets the label size(). False once no excess can.
  bool label_by_distance() {
    labels_.assign(size(), size());
    label_counts_.assign(size() + 1, 0);
    next_arcs_.assign(size(), 0);
    active_.assign(size(), {});
    highest_ = labels_[sink] = 0;
    std::vector<std::size_t> queue{sink};
    for (std::size_t k = 0; k < queue.size(); ++k) {
      const std::size_t vertex = queue[k];
      ++label_counts_[labels_[vertex]];
      if (excess_[vertex] > 0) activate(vertex);
      for (const std::size_t arc : arcs_of_[vertex]) {
        const std::size_t from = arcs_[arc].to;
        if (from == source || labels_[from] < size() || arcs_[arc ^ 1U].room == 0) continue;
        labels_[from] = labels_[vertex] + 1;
        queue.push_back(from);
      }
    }
    return highest_ > 0;
  }

  /// Labels go stale, so it stops when raising them has taken as long as making them anew.
  void discharge_for_a_while() {
    for (std::size_t work = 0; highest_ > 0 && work <= arcs_.size();) {
      if (active_[highest_].empty()) {
        --highest_;
        continue;
      }
      const std::size_t vertex = active_[highest_].back();
      active_[highest_].pop_back();
      if (push_downhill(vertex)) continue;
      work += arcs_of_[vertex].size();
      relabel(vertex);
    }
  }

  /// True if no excess is left.
  bool push_downhill(std::size_t vertex) {
    for (std::size_t& next = next_arcs_[vertex]; next < arcs_of_[vertex].size(); ++next) {
      const std::size_t arc = arcs_of_[vertex][next];
      const auto [to, room] = arcs_[arc];
      if (room == 0 || labels_[to] + 1 != labels_[vertex]) continue;
      if (excess_[to] == 0) activate(to);
      push(vertex, arc, std::min(room, excess_[vertex]));
      if (excess_[vertex] == 0) return true;
    }
    return false;
  }

  void relabel(std::size_t vertex) {
    const bool leaves_a_gap = --label_counts_[labels_[vertex]] == 0;  // which no path to the sink crosses
    std::size_t label = size();
    for (const std::size_t arc : arcs_of_[vertex]) {
      if (!leaves_a_gap && arcs_[arc].room > 0) label = std::min(label, labels_[arcs_[arc].to] + 1);
    }
    ++label_counts_[labels_[vertex] = label];
    next_arcs_[vertex] = 0;
    if (label < size()) activate(vertex);
  }

  std::vector<Arc> arcs_;
  std::vector<std::vector<std::size_t>> arcs_of_ = std::vector<std::vector<std::size_t>>(2);
  std::vector<std::int64_t> excess_;
  std::vector<std::size_t> labels_;
  std::vector<std::size_t> label_counts_;
  std::vector<std::size_t> next_arcs_;
  std::vector<std::vector<std::size_t>> active_;  ///< The vertices with an excess, by label.
  std::size_t highest_ = 0;
};

}  // namespace opmap::detail::layouts
