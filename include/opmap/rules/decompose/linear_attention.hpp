#pragma once

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/attention_heads.hpp"
#include "opmap/rules/decompose/repetition.hpp"

namespace opmap::rules {

using LinearAttentionOps = JoinOps<TensorOps, ops::Exp, ops::Sqrt>;

inline Replacement linear_attention(Builder<LinearAttentionOps> b, Node<ops::LinearAttention> node,
                                    const Repeater& repeat) {
  const auto input = [&](std::size_t index) -> TensorTerm { return b.term(node.input(index)).to(f32); };
  // By token: [length, batch, heads, the rest]
  const auto tokens = [&](std::size_t index, std::int64_t heads) {
    return split_heads(input(index), heads).transpose({1, 0, 2, 3});
  };
  const bool gated = node->update_rule.starts_with("gated");
  const bool corrects = node->update_rule.ends_with("delta");
  if (gated != static_cast<bool>(node.input(4)) || corrects != static_cast<bool>(node.input(5)))
    return refuse("decay belongs to the gated rules and beta to the delta rules");
  const std::int64_t heads = node->v_num_heads > 0 ? node->v_num_heads : node->kv_num_heads;
  const std::int64_t repeats = heads / node->kv_num_heads;
  const std::int64_t query_heads = node->q_num_heads * repeats;
  const auto q = repeat_each(tokens(0, node->q_num_heads), 2, repeats);
  const auto k = repeat_each(tokens(1, node->kv_num_heads), 2, repeats);
  const auto v = tokens(2, heads).unsqueeze({3});
  const auto length = q.size(0);
  const auto batch = q.size(1);
  const auto width = v.size(4) * query_heads;
  const auto readers = q.reshape({length, batch, heads, query_heads / heads, q.size(3)});
  const auto decay = gated ? exp(b.term(tokens(4, heads))).unsqueeze({4}) : b.term(none);
  const auto beta = corrects ? input(5).transpose({1, 0, 2}).unsqueeze({3, 4}) : TensorTerm();
  const Operands state_sizes{heads, k.size(3), v.size(4)};
  const auto past = node.input(3) ? input(3) : k.beside(0).expand(joined({k.size(1)}, state_sizes));

  const DType dtype = node.input(0).dtype();
  const DType state_dtype = node.input(3) ? node.input(3).dtype() : dtype;
  if (length.known() == 0) {
    const auto y = b.term(0, dtype).expand({batch, 0, width});
    const auto states = b.term(0, state_dtype).expand(joined({batch, 0}, state_sizes));
    return results_of(node, {y, past.to(state_dtype), states});
  }

  const TensorTerms last = repeat(length, {past}, [&](const TensorTerm& t, const TensorTerms& carried) {
    const auto kept = gated ? carried[0] * decay.gather(0, t) : carried[0];
    const auto key = k.gather(0, t);
    auto change = v.gather(0, t);
    if (corrects) change = (change - matmul(key.unsqueeze({2}), kept)) * beta.gather(0, t);
    const auto state = kept + (key.unsqueeze({3}) * change);
    Trip trip{.carried = {state}, .collected = {matmul(readers.gather(0, t), state)}};
    // It is collected as a list, since ONNX's reference evaluator stacks nothing else rightly.
    if (node.output(2)) trip.collected.push_back(state.merge(0, 4));
    return trip;
  });
  const auto y = last[1].reshape({length, batch, width}).transpose({1, 0, 2});
  const auto scale = score_scale(b.term(q), node->scale != 0 ? std::optional(node->scale) : std::nullopt);
  Values results{(y * scale).to(dtype), last[0].to(state_dtype)};
  if (node.output(2)) {
    const auto states = last[2].reshape(joined({length, batch}, state_sizes));
    results.push_back(states.transpose({1, 0, 2, 3, 4}).to(state_dtype));
  }
  return results_of(node, results);
}

/// linear_attention: for each token, state = exp(decay) state + k' beta (v - k state), and y = scale q state
struct LinearAttentionAsLoop {
  using emits = JoinOps<LinearAttentionOps, ops::Loop>;
  static Replacement apply(Builder<emits>& b, Node<ops::LinearAttention> node) {
    return linear_attention(b, node, Repeater(b));
  }
};

/// linear_attention = its tokens one after another, for a static length of up to 128
struct LinearAttentionUnrolled {
  using emits = LinearAttentionOps;
  static Replacement apply(Builder<emits>& b, Node<ops::LinearAttention> node) {
    return linear_attention(b, node, Repeater(b));
  }
};

}  // namespace opmap::rules
