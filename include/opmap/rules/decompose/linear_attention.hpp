#pragma once

#include <cstddef>
#include <cstdint>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/attention.hpp"

namespace opmap {
namespace rules::formula {

inline Replacement linear_attention(Formula& f, Node<ops::LinearAttention> node) {
  const DType dtype = node.input(0).dtype();
  // By token: [length, batch, heads, the rest]
  const auto tokens = [&](std::size_t index, std::int64_t heads) {
    return split_heads(f.of(node.input(index)).to(f32), heads).transpose({1, 0, 2, 3});
  };
  const bool gated = node->update_rule.starts_with("gated");
  const bool corrects = node->update_rule.ends_with("delta");
  if (gated != static_cast<bool>(node.input(4)) || corrects != static_cast<bool>(node.input(5)))
    return refuse("decay belongs to the gated rules and beta to the delta rules");
  const std::int64_t heads = node->v_num_heads > 0 ? node->v_num_heads : node->kv_num_heads;
  const std::int64_t repeats = heads / node->kv_num_heads;
  const std::int64_t query_heads = node->q_num_heads * repeats;
  const Term q = repeat_each(tokens(0, node->q_num_heads), 2, repeats);
  const Term k = repeat_each(tokens(1, node->kv_num_heads), 2, repeats);
  const Term v = tokens(2, heads).unsqueeze({3});
  const Term readers = q.reshape({q.size(0), q.size(1), heads, query_heads / heads, q.size(3)});
  const Term decay = gated ? f(ops::Exp{}, tokens(4, heads)).unsqueeze({4}) : Term();
  const Term beta = corrects ? f.of(node.input(5)).to(f32).transpose({1, 0, 2}).unsqueeze({3, 4}) : Term();
  const Term past =
      node.input(3) ? f.of(node.input(3)).to(f32) : f.zeros(f32, {k.size(1), heads, k.size(3), v.size(4)});

  const DType state_dtype = node.input(3) ? node.input(3).dtype() : dtype;
  const Term batch = q.size(1), length = q.size(0), width = v.size(4) * query_heads;
  const Amounts state_sizes{heads, k.size(3), v.size(4)};
  if (length.known() == 0) {
    return results_of(node, {f.zeros(dtype, {batch, 0, width}), past.to(state_dtype),
                             f.zeros(state_dtype, joined({batch, 0}, state_sizes))});
  }

  const Terms last = f.repeat(length, {past}, [&](const Term& t, const Terms& carried) {
    const Term kept = gated ? carried[0] * decay.gather(0, t) : carried[0];
    const Term key = k.gather(0, t);
    Term change = v.gather(0, t);
    if (corrects) change = (change - matmul(key.unsqueeze({2}), kept)) * beta.gather(0, t);
    const Term state = kept + (key.unsqueeze({3}) * change);
    Trip trip{{state}, {matmul(readers.gather(0, t), state)}};
    // As a list, since ONNX's reference evaluator stacks nothing else rightly.
    if (node.output(2)) trip.collected.push_back(state.merge(0, 4));
    return trip;
  });
  const Term y = last[1].reshape({length, batch, width}).transpose({1, 0, 2});
  const Term scale = node->scale != 0 ? f.of(node->scale, f32) : default_scale(f, q);
  Terms results{(y * scale).to(dtype), last[0].to(state_dtype)};
  if (node.output(2)) {
    const Term states = last[2].reshape(joined({length, batch}, state_sizes));
    results.push_back(states.transpose({1, 0, 2, 3, 4}).to(state_dtype));
  }
  return results_of(node, results);
}

}  // namespace rules::formula

namespace rules {

/// linear_attention: for each token, state = exp(decay) state + k' beta (v - k state), and y = scale q state
struct LinearAttentionAsLoop {
  using emits = formula::Emits<ops::Exp, ops::Sqrt, ops::Loop>;
  static Replacement apply(Builder<emits>& b, Node<ops::LinearAttention> node) {
    formula::Formula f(b);
    return formula::linear_attention(f, node);
  }
};

/// linear_attention = its tokens one after another, for a static length of up to 128
struct LinearAttentionUnrolled {
  using emits = formula::Emits<ops::Exp, ops::Sqrt>;
  static Replacement apply(Builder<emits>& b, Node<ops::LinearAttention> node) {
    formula::Formula f(b);
    return formula::linear_attention(f, node);
  }
};

}  // namespace rules
}  // namespace opmap
