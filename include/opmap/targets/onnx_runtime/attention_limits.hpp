#pragma once

// What ONNX Runtime 1.26 asks of Attention and RotaryEmbedding on the CPU, beyond what ONNX does.

#include "opmap/graph/shape_guards.hpp"
#include "opmap/lower/limits.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap::targets::ort {

inline bool has_mask_of_full_size(Node<ops::Attention> attention) {
  const Value mask = attention.input(3), past = attention.input(4);
  const auto spans = [&](std::int64_t axis, const Dim& size) {
    return same_size(mask, mask.dim(axis), size) || same_size(mask, broadcast(mask.dim(axis), size), mask.dim(axis));
  };
  return !mask || (mask.rank() >= 2 && spans(-2, attention.input(0).dim(-2)) &&
                   spans(-1, attention.input(1).dim(-2) + (past ? past.dim(2) : 0)));
}

inline bool has_uniform_operands(Node<ops::Attention> attention) {
  const Value q = attention.input(0);
  const auto is_alike = [&](Value x) {
    return x.dtype() == q.dtype() && x.rank() == q.rank() && same_size(q, x.dim(0), q.dim(0));
  };
  return is_alike(attention.input(1)) && is_alike(attention.input(2));
}

inline bool has_tables_of_full_size(Node<ops::RotaryEmbedding> rotary) {
  const Value x = rotary.input(0);
  const auto is_full = [&](Value table) {
    return table.rank() == 3 && same_size(x, table.dim(0), x.dim(0)) && same_size(x, table.dim(1), x.dim(-2));
  };
  return rotary.input(3) || (is_full(rotary.input(1)) && is_full(rotary.input(2)));
}

struct AttentionInOnnxRuntime {
  using Fused = Node<ops::Attention>;
  static constexpr auto limits = limit::all(
      limit::for_new_nodes(limit::dtype<"Q">({f16, f32, f64})),
      limit::for_new_nodes(limit::where("Q, K and V agree in dtype, rank and batch size",
                                        [](Fused node) { return has_uniform_operands(node); })),
      limit::for_new_nodes(limit::where("the mask has a row for each query and a column for each key",
                                        [](Fused node) { return has_mask_of_full_size(node); })),
      limit::for_new_nodes(limit::where("in f16 it does not give its scores",
                                        [](Fused node) { return !node.output(3) || node.input(0).dtype() != f16; })),
      // It would cap the sum of the scores and the mask, and so let hidden keys through.
      limit::for_new_nodes(limit::where("there is no softcap beside a mask",
                                        [](Fused node) { return node->softcap == 0 || !node.input(3); })));
};

struct RotaryEmbeddingInOnnxRuntime {
  static constexpr auto limits =
      limit::all(limit::for_new_nodes(limit::dtype<"X">({f16, f32})),
                 limit::for_new_nodes(
                     limit::where("the tables have a row for each position of each batch",
                                  [](Node<ops::RotaryEmbedding> node) { return has_tables_of_full_size(node); })));
};

}  // namespace opmap::targets::ort
