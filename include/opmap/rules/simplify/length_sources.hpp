#pragma once

#include <optional>
#include <unordered_set>

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

/// The values that a length is computed from, at any distance, as a voice's durations come from its text encoder.
/// Their last digit may decide the shape of a result. A rule keeps this as its `memory`.
class LengthSources {
 public:
  explicit LengthSources(const Graph<>& graph) : graph_(graph) {}

  /// The graph is scanned at the first question. The answer comes from the value's users, which a sweep has not yet
  /// rewritten.
  [[nodiscard]] bool contains(Value value) {
    if (!feeding_) feeding_ = nodes_that_feed_lengths();
    return any_of(value.users(), [&](const AnyNode& user) { return feeding_->contains(user.id()); });
  }

 private:
  [[nodiscard]] std::unordered_set<std::uint32_t> nodes_that_feed_lengths() const {
    std::unordered_set<std::uint32_t> feeding;
    const auto nodes = graph_.nodes();
    for (std::size_t position = nodes.size(); position-- > 0;) {
      const AnyNode& node = nodes[position];
      const bool feeds = feeding.contains(node.id());
      for (std::size_t k = 0; k < node.input_count(); ++k) {
        if (!node.input(k) || !(feeds || decides_shape(role_of_input(node, k)))) continue;
        const std::optional<AnyNode> producer = node.input(k).producer();
        if (producer && work_of(*producer) != Work::measures) feeding.insert(producer->id());
      }
    }
    return feeding;
  }

  Graph<> graph_;
  std::optional<std::unordered_set<std::uint32_t>> feeding_;
};

}  // namespace opmap::rules
