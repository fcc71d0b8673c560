#pragma once

// Attention and recurrent layers.

#include "opmap/ops/detail/infer/support.hpp"

namespace opmap::detail::shape_rules {

/// An input as [batch, heads, length, head size]. At rank 3 the heads are packed into the last axis.
inline Shape by_heads(const Inference& node, std::size_t index, std::size_t rank, std::optional<std::int64_t> heads) {
  Shape shape = shape_of_rank(node, index, rank);
  if (rank == 4) return shape;
  require_that(heads.has_value(), "inputs of rank 3 need the numbers of heads as attributes");
  return {shape[0], bounded("a number of heads", *heads, 1), shape[1], divided(shape[2], *heads, "the hidden size")};
}

inline std::size_t attention_rank(const Inference& node, std::size_t index) {
  const std::size_t rank = node.shape(node.input(index).shape ? index : 0).size();
  if (rank != 3 && rank != 4) throw_invalid(input_label(node, index), " must have rank 3 or 4, not ", rank);
  return rank;
}

inline void infer(const ops::Attention& op, Inference& node) {
  bounded("left_window_size", op.left_window_size, -1);
  bounded("right_window_size", op.right_window_size, -1);
  const std::size_t rank = attention_rank(node, 0);
  const Shape q = by_heads(node, 0, rank, op.q_num_heads);
  const Shape k = by_heads(node, 1, attention_rank(node, 1), op.kv_num_heads);
  const Shape v = by_heads(node, 2, attention_rank(node, 2), op.kv_num_heads);
  node.require_equal(q[3], k[3], "the head sizes of Q and K");
  node.require_equal(k[2], v[2], "the lengths of K and V");
  if (k[1] != 0) divided(q[1], k[1], "the number of query heads");
  const Dim batch = broadcast(broadcast(q[0], k[0]), v[0]);
  const Dim keys = k[2] + (node.has_input(4) ? shape_of_rank(node, 4, 4)[2] : 0);
  const Dim values = v[2] + (node.has_input(5) ? shape_of_rank(node, 5, 4)[2] : 0);
  node.output(0).shape = rank == 4 ? Shape{batch, q[1], q[2], v[3]} : Shape{batch, q[2], q[1] * v[3]};
  node.output(1).shape = Shape{k[0], k[1], keys, k[3]};
  node.output(2).shape = Shape{v[0], v[1], values, v[3]};
  node.output(3).shape = Shape{batch, q[1], q[2], keys};
}

inline void infer(const ops::LinearAttention& op, Inference& node) {
  require_choice("update_rule", op.update_rule, {"linear", "gated", "delta", "gated_delta"});
  if (!node.has_input(3)) node.output(1).dtype = node.output(2).dtype = node.input(0).dtype;
  const bool has_value_heads = bounded("v_num_heads", op.v_num_heads, 0) > 0;
  require_that(!has_value_heads || op.q_num_heads == op.kv_num_heads,
               "with v_num_heads, q_num_heads must equal kv_num_heads");
  const Shape q = by_heads(node, 0, 3, op.q_num_heads);
  const Shape k = by_heads(node, 1, 3, op.kv_num_heads);
  const Shape v = by_heads(node, 2, 3, has_value_heads ? op.v_num_heads : op.kv_num_heads);
  const Dim& output_heads = has_value_heads ? v[1] : q[1];
  divided(output_heads, k[1], "the number of the output's heads");
  const Shape state{v[1], node.require_equal(q[3], k[3], "the head sizes of query and key"), v[3]};
  node.output(0).shape = Shape{q[0], q[2], output_heads * v[3]};
  node.output(1).shape = joined({q[0]}, state);
  node.output(2).shape = joined({q[0], q[2]}, state);
}

inline void infer(const ops::RotaryEmbedding& op, Inference& node) {
  bounded("rotary_embedding_dim", op.rotary_embedding_dim, 0);
  by_heads(node, 0, attention_rank(node, 0), op.num_heads);
  keep_shape(node);
}

inline void infer_recurrence(Inference& node, std::int64_t gates, std::string_view direction,
                             std::optional<std::int64_t> hidden_size, std::int64_t layout) {
  require_choice("direction", direction, {"forward", "reverse", "bidirectional"});
  require_that(layout == 0 || layout == 1, "layout must be 0 or 1");
  const Shape x = shape_of_rank(node, 0, 3);
  const Shape w = shape_of_rank(node, 1, 3);
  const Shape r = shape_of_rank(node, 2, 3);
  const Dim directions = direction == "bidirectional" ? 2 : 1;
  const Dim hidden = hidden_size ? bounded("hidden_size", *hidden_size, 0) : r[2];
  require_equal_shapes(node, w, {directions, gates * hidden, x[2]}, "a size of W and what X and the attributes imply");
  require_equal_shapes(node, r, {directions, gates * hidden, hidden}, "a size of R and what the attributes imply");
  node.output(0).shape = layout == 0 ? Shape{x[0], directions, x[1], hidden} : Shape{x[0], x[1], directions, hidden};
  node.output(1).shape = node.output(2).shape =
      layout == 0 ? Shape{directions, x[1], hidden} : Shape{x[0], directions, hidden};
}

template <OneOf<ops::RNN, ops::GRU, ops::LSTM> Op>
void infer(const Op& op, Inference& node) {
  const std::int64_t gates = OneOf<Op, ops::LSTM> ? 4 : OneOf<Op, ops::GRU> ? 3 : 1;
  infer_recurrence(node, gates, op.direction, op.hidden_size, op.layout);
}

}  // namespace opmap::detail::shape_rules
