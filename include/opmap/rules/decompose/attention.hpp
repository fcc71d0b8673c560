#pragma once

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/formula.hpp"
#include "opmap/rules/masked_rows.hpp"

namespace opmap {
namespace rules::formula {

/// [batch, length, heads * size] as [batch, length, heads, size]
inline Term split_heads(const Term& x, std::optional<std::int64_t> heads) {
  if (heads.value_or(0) < 1) throw_unsupported("an input of rank 3 needs the number of heads");
  return x.reshape({x.size(0), x.size(1), *heads, x.size(2) / *heads});
}

/// An input as [batch, heads, length, size].
inline Term heads_first(const Term& x, std::optional<std::int64_t> heads) {
  return x.rank() == 4 ? x : split_heads(x, heads).transpose({0, 2, 1, 3});
}

/// Each head of `a` times the head of `b` that it shares with its neighbours. Their rows are joined, so `b` is not
/// copied.
inline Term matmul_by_groups(const Term& a, const Term& b) {
  if (b.dim(1) == 1 || same_size(a, a.dim(1), b.dim(1))) return matmul(a, b);
  const Term rows = a.size(1) / b.size(1) * a.size(2);
  return matmul(a.reshape({a.size(0), b.size(1), rows, a.size(3)}), b)
      .reshape({a.size(0), a.size(1), a.size(2), b.size(3)});
}

/// The place of each query among the keys, as [queries, 1] or [batch, 1, queries, 1].
inline Term query_positions(Formula& f, Node<ops::Attention> node, const Term& q) {
  const Term rows = f.count_to(q.size(2)).unsqueeze({1});
  if (node.input(4)) return rows + f.of(node.input(4)).size(2);
  return node.input(6) ? rows + with_trailing_axes(f.of(node.input(6)) - q.size(2), 3) : rows;
}

/// [batch, 1, 1, keys]: whether a key lies within nonpad_kv_seqlen.
inline Term is_unpadded(Formula& f, Node<ops::Attention> node, const Term& k) {
  return f.count_to(k.size(2)) < with_trailing_axes(f.of(node.input(6)), 3);
}

/// The sum of an Attention's masks, to be added to its scores. Omitted if it has none.
inline Term attention_bias(Formula& f, Node<ops::Attention> node, const Term& q, const Term& k) {
  const Term open = f.of(0, q.dtype());
  const Term keys = k.size(2);
  Term bias;
  const auto add = [&](const Term& more) { bias = bias ? bias + more : more; };
  if (const Term mask = f.of(node.input(3))) {
    add(mask.dtype() == boolean ? if_else(mask, open, -endless) : mask.to(q.dtype()));
    // A last axis of 1 broadcasts, and any other that is too short hides the remaining keys.
    if (mask.rank() > 0 && mask.dim(-1) != 1 && !same_size(mask, mask.dim(-1), k.dim(2))) {
      const Term given = mask.size(-1);
      bias = bias.pad(mask.rank() - 1, {0}, {if_else(equals(given, 1), 0, keys - given)}, -endless);
    }
  }
  const Term places = f.count_to(keys);
  const Term own = query_positions(f, node, q);
  if (node->is_causal != 0) add(if_else(own < places, -endless, open));
  if (node->left_window_size >= 0) add(if_else(places < own - node->left_window_size, -endless, open));
  if (node->right_window_size >= 0) add(if_else(own + node->right_window_size < places, -endless, open));
  if (node.input(6)) add(if_else(is_unpadded(f, node, k), open, -endless));
  return bias;
}

/// For each row of a bias, whether it leaves a key visible. Omitted where every row does.
inline Term sees_a_key(Formula& f, Node<ops::Attention> node, const Term& bias) {
  const Value mask = node.input(3);
  const bool mask_may_hide = mask && (mask.dtype() == boolean || may_hold(mask, -endless));
  if (!mask_may_hide && !node.input(6) && node->left_window_size < 0) return {};  // the first key stays visible
  const Term is_hidden = (bias.rank() == 0 ? bias.unsqueeze({0}) : bias) < -largest_finite(bias.dtype());
  const Term sees = if_else(is_hidden, f.of(0, bias.dtype()), 1).sum({is_hidden.rank() - 1}, true) > 0;
  return has_no_zero(sees) || f.may_assume(Assumption::visible_key) ? Term() : sees;
}

/// In f16 a large mask rounds the score that it is added to, which shows in a row that it covers whole. A mask that is
/// 2^13 times as large does the same in f32.
inline Term rounding_as_in_f16(Formula& f, Node<ops::Attention> node, const Term& bias) {
  constexpr double large = 1000, digits_beyond_f16 = 0x1p13;
  if (!node.input(3) || node.input(3).dtype() != f16 || f.may_assume(Assumption::visible_key)) return bias;
  return if_else(bias < -large, bias * digits_beyond_f16, bias);
}

/// 1 / sqrt(the head size)
inline Term default_scale(Formula& f, const Term& q) {
  return 1 / f(ops::Sqrt{}, at_least(q.size(-1).to(q.dtype()), 1));
}

}  // namespace rules::formula

namespace rules {

/// attention(q, k, v) = softmax(cap(scale q k') + masks) v. A query that sees no key gives zeros.
struct AttentionByDefinition {
  using emits = formula::Emits<ops::Softmax, ops::Tanh, ops::Sqrt>;
  static Replacement apply(Builder<emits>& b, Node<ops::Attention> node) {
    using namespace formula;
    if (!node.input(4) != !node.input(5)) return refuse("past_key and past_value must come together");
    const std::int64_t stage = node->qk_matmul_output_mode;
    if (stage < 0 || stage > 3) return refuse("qk_matmul_output_mode must be 0 to 3");
    Formula f(b);
    const auto after_past = [&](std::size_t present, std::size_t past) {
      const Term x = heads_first(f.of(node.input(present)), node->kv_num_heads);
      return node.input(past) ? concat(2, {f.of(node.input(past)), x}) : x;
    };
    const DType dtype = node.input(0).dtype();
    const Term q = heads_first(f.of(node.input(0)), node->q_num_heads).widened();
    const Term k = after_past(1, 4);
    const Term v = after_past(2, 5);

    const Term scaled = q * (node->scale ? f.of(*node->scale, q.dtype()) : default_scale(f, q));
    const Term scores = matmul_by_groups(scaled, k.to(q.dtype()).transpose({0, 1, 3, 2}));
    const Term capped = node->softcap > 0 ? f(ops::Tanh{}, scores / node->softcap) * node->softcap : scores;
    const Term bias = attention_bias(f, node, q, k);
    const Term sees = sees_a_key(f, node, bias);
    // The unused part of a static cache may hold anything.
    const Term defined = node.input(6) ? if_else(is_unpadded(f, node, k), capped, 0) : capped;
    const Term masked = bias ? defined + bias : defined;
    const Term rounding = rounding_as_in_f16(f, node, bias);
    const Term addend = sees ? if_else(sees, rounding, 0) : rounding;  // so that no step gives NaN
    const Term logits = addend ? defined + addend : defined;
    const Term shares = f(ops::Softmax{.axis = 3}, node->softmax_precision == f64 ? logits.to(f64) : logits);
    const Term weights = sees ? if_else(sees, shares, 0) : shares;
    Term y = matmul_by_groups(weights.to(q.dtype()), v.to(q.dtype())).to(dtype);
    if (node.input(0).rank() == 3) y = y.transpose({0, 2, 1, 3}).merge(2, 4);
    const Terms stages{scores, capped, masked, weights};
    return results_of(node, {y, k, v, stages[static_cast<std::size_t>(stage)].to(dtype)});
  }
};

/// rotary(u, v) = (u cos - v sin, u sin + v cos), for the pairs (u, v) of each head
struct RotaryEmbeddingByDefinition {
  using emits = formula::Emits<>;
  static Replacement apply(Builder<emits>& b, Node<ops::RotaryEmbedding> node) {
    using namespace formula;
    if (node->rotary_embedding_dim % 2 != 0) return refuse("an odd number of elements cannot be paired");
    Formula f(b);
    const Term given = f.of(node.input(0));
    const bool packed = given.rank() == 3;
    const Term x = (packed ? split_heads(given, node->num_heads) : given).at_least_f16();
    const auto angles = [&](std::size_t index) {
      Term table = f.of(node.input(index));
      if (node.input(3)) table = table.gather(0, f.of(node.input(3)));
      if (table.rank() != 3) throw_unsupported("the angles must be [batch, length, pairs]");
      return table.at_least_f16().unsqueeze({packed ? 2 : 1});
    };
    const Term cos = angles(1);
    const Term sin = angles(2);
    const Term rotated = node->rotary_embedding_dim == 0 ? x.size(3) : f.integer(node->rotary_embedding_dim);
    const Term half = rotated / 2;
    const bool alternate = node->interleaved != 0;
    const Term u = alternate ? x.slice(3, 0, rotated, 2) : x.slice(3, 0, half);
    const Term v = alternate ? x.slice(3, 1, rotated, 2) : x.slice(3, half, rotated);
    Terms parts{(u * cos) - (v * sin), (u * sin) + (v * cos)};
    if (alternate) {
      const Term place = f.count_to(rotated);
      const Term pair = place / 2;
      parts = {concat(3, parts).gather(3, pair + ((place - (pair * 2)) * half))};
    }
    if (rotated.as_dim() != x.dim(3)) parts.push_back(x.slice(3, rotated, axis_end));
    return concat(3, parts).to(given.dtype()).reshape(given.sizes());
  }
};

}  // namespace rules
}  // namespace opmap
