#pragma once

#include <optional>
#include <unordered_set>

#include "opmap/detail/rules/simplify/operands.hpp"

namespace opmap::detail {

/// The values that a length is computed from, at any distance, as a voice's durations come from its text encoder.
/// Their last digit may decide the shape of a result. A rule keeps this as its `memory`.
class LengthSources {
 public:
  explicit LengthSources(const Graph<>& graph) : store_(&Access::store(graph)) {}

  /// It asks of the value's users, which a sweep has not yet rewritten.
  [[nodiscard]] bool contains(Value value) {
    if (!feeding_) feeding_ = nodes_that_feed_lengths();
    return any_of(value.users(), [&](const AnyNode& user) { return feeding_->contains(user.id()); });
  }

 private:
  static bool is_length(const AnyNode& node, std::size_t input) {
    return is_any<ops::ConstantOfShape, ops::Range>(node) || (node.is<ops::Loop>() && input == 0) ||
           (is_any<ops::Expand, ops::Pad, ops::Reshape, ops::Slice, ops::Tile>(node) && input > 0);
  }

  [[nodiscard]] std::unordered_set<NodeId> nodes_that_feed_lengths() const {
    std::unordered_set<NodeId> feeding;
    for (NodeId id = store_->node(boundary).previous; id != boundary; id = store_->node(id).previous) {
      const AnyNode node(*store_, id);
      const bool feeds = feeding.contains(id);
      for (std::size_t k = 0; k < node.input_count(); ++k) {
        const std::optional<AnyNode> producer = node.input(k) ? node.input(k).producer() : std::nullopt;
        if (producer && (feeds || is_length(node, k)) && !is_any<ops::Shape, ops::Size>(*producer))
          feeding.insert(producer->id());
      }
    }
    return feeding;
  }

  const Store* store_;
  std::optional<std::unordered_set<NodeId>> feeding_;
};

}  // namespace opmap::detail
