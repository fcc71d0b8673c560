#pragma once

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/attention_heads.hpp"
#include "opmap/rules/decompose/tensor_steps.hpp"
#include "opmap/rules/masked_rows.hpp"

namespace opmap::rules {

/// The place of each query among the keys, as [queries, 1] or [batch, 1, queries, 1].
inline TensorTerm query_positions(TensorBuilder b, Node<ops::Attention> node, const TensorTerm& q) {
  const auto rows = b.count_to(q.size(2)).unsqueeze({1});
  if (const auto past = b.term(node.input(4))) return rows + past.size(2);
  if (const auto lengths = b.term(node.input(6))) return rows + with_trailing_axes(lengths - q.size(2), 3);
  return rows;
}

/// [batch, 1, 1, keys]: whether a key lies within nonpad_kv_seqlen.
inline TensorTerm is_unpadded_key(TensorBuilder b, Node<ops::Attention> node, const TensorTerm& k) {
  return b.count_to(k.size(2)) < with_trailing_axes(b.term(node.input(6)), 3);
}

/// A last axis of 1 broadcasts, and any other that is too short hides the remaining keys.
inline TensorTerm mask_as_bias(const TensorTerm& mask, const TensorTerm& k, const TensorTerm& open) {
  const auto bias = mask.dtype() == boolean ? where(mask, open, -endless) : mask.to(open.dtype());
  if (mask.rank() == 0 || mask.dim(-1) == 1 || same_size(mask, mask.dim(-1), k.dim(2))) return bias;
  const auto given = mask.size(-1);
  return bias.pad(mask.rank() - 1, {0}, {where(equal(given, 1), 0.0, k.size(2) - given)}, -endless);
}

/// The sum of an Attention's masks, to be added to its scores. Omitted if it has none.
inline TensorTerm attention_bias(TensorBuilder b, Node<ops::Attention> node, const TensorTerm& q, const TensorTerm& k) {
  const auto open = q.beside(0);
  TensorTerm bias = node.input(3) ? mask_as_bias(b.term(node.input(3)), k, open) : TensorTerm();
  const auto hide = [&](const TensorTerm& hidden) { bias = sum_of_any(bias, where(hidden, -endless, open)); };
  const auto key = b.count_to(k.size(2));
  const auto query = query_positions(b, node, q);
  if (node->is_causal != 0) hide(key > query);
  if (node->left_window_size >= 0) hide(key < query - node->left_window_size);
  if (node->right_window_size >= 0) hide(key > query + node->right_window_size);
  return node.input(6) ? sum_of_any(bias, where(is_unpadded_key(b, node, k), open, -endless)) : bias;
}

/// For each row of a bias, whether it leaves a key visible. Omitted where every row does.
inline TensorTerm sees_a_key(TensorBuilder b, Node<ops::Attention> node, const TensorTerm& bias) {
  const Value mask = node.input(3);
  const bool mask_may_hide = mask && (mask.dtype() == boolean || may_hold(mask, -endless));
  if (!mask_may_hide && !node.input(6) && node->left_window_size < 0) return {};  // The first key stays visible.
  const auto is_hidden = (bias.rank() == 0 ? bias.unsqueeze({0}) : bias) < -largest_finite(bias.dtype());
  const auto sees = where(is_hidden, bias.beside(0), 1).sum({is_hidden.rank() - 1}, true) > 0;
  return has_no_zero(sees) || b.may_assume(Assumption::visible_key) ? TensorTerm() : sees;
}

/// In f16 a large mask rounds the score that it is added to, which shows in a row that it covers whole. A mask that is
/// 2^13 times as large does the same in f32.
inline TensorTerm rounding_as_in_f16(TensorBuilder b, Node<ops::Attention> node, const TensorTerm& bias) {
  constexpr double large = 1000, digits_beyond_f16 = 0x1p13;
  if (!node.input(3) || node.input(3).dtype() != f16 || b.may_assume(Assumption::visible_key)) return bias;
  return where(bias < -large, bias * digits_beyond_f16, bias);
}

/// attention(q, k, v) = softmax(cap(scale q k') + masks) v. A query that sees no key gives zeros.
struct AttentionByDefinition {
  using emits = JoinOps<TensorOps, ops::Softmax, ops::Tanh, ops::Sqrt>;
  static Replacement apply(Builder<emits>& b, Node<ops::Attention> node) {
    if (!node.input(4) != !node.input(5)) return refuse("past_key and past_value must come together");
    const std::int64_t stage = node->qk_matmul_output_mode;
    if (stage < 0 || stage > 3) return refuse("qk_matmul_output_mode must be 0 to 3");
    const auto after_past = [&](Value fresh, Value past) {
      const auto x = heads_first(b.term(fresh), node->kv_num_heads);
      return past ? concat(2, {b.term(past), x}) : x;
    };
    const DType dtype = node.input(0).dtype();
    const auto q = heads_first(b.term(node.input(0)), node->q_num_heads).widened();
    const auto k = after_past(node.input(1), node.input(4));
    const auto v = after_past(node.input(2), node.input(5));

    const auto scaled = q * score_scale(q, node->scale);
    const auto scores = matmul_by_groups(scaled, k.to(q.dtype()).transpose({0, 1, 3, 2}));
    const auto capped = soft_capped(scores, node->softcap);
    const auto bias = b.term(attention_bias(b, node, q, k));
    const auto sees = b.term(sees_a_key(b, node, bias));
    const auto where_seen = [&](Value x) { return sees ? where(sees, x, 0) : b.term(x); };
    // The unused part of a static cache may hold anything.
    const auto defined = node.input(6) ? where(b.term(is_unpadded_key(b, node, k)), capped, 0) : capped;
    const auto masked = sum_of_any(defined, bias);
    // A row without a key gets no bias, so that no step gives NaN.
    const auto logits = sum_of_any(defined, where_seen(rounding_as_in_f16(b, node, bias)));
    const auto precise = node->softmax_precision == f64 ? logits.to(f64) : logits;
    const auto weights = where_seen(precise.through(ops::Softmax{.axis = 3}));
    const auto heads = matmul_by_groups(weights.to(q.dtype()), v.to(q.dtype())).to(dtype);
    const auto y = node.input(0).rank() == 3 ? merge_heads(heads) : heads;
    const std::array stages{scores, capped, masked, weights};
    return results_of(node, {y, k, v, nth(stages, stage).to(dtype)});
  }
};

/// rotary(u, v) = (u cos - v sin, u sin + v cos), for the pairs (u, v) of each head
struct RotaryEmbeddingByDefinition {
  using emits = TensorOps;
  static Replacement apply(Builder<emits>& b, Node<ops::RotaryEmbedding> node) {
    if (node->rotary_embedding_dim % 2 != 0) return refuse("an odd number of elements cannot be paired");
    const auto given = b.term(node.input(0));
    const bool packed = given.rank() == 3;
    const auto x = at_least_f16(packed ? split_heads(given, node->num_heads) : given);
    const auto angles = [&](Value cache) {
      const auto table = node.input(3) ? b.term(cache).gather(0, node.input(3)) : b.term(cache);
      if (table.rank() != 3) throw_unsupported("the angles must be [batch, length, pairs]");
      return at_least_f16(table).unsqueeze({packed ? 2 : 1});
    };
    const auto cos = angles(node.input(1));
    const auto sin = angles(node.input(2));
    const auto rotated = node->rotary_embedding_dim == 0 ? x.size(3) : b.integer(node->rotary_embedding_dim);
    const auto half = rotated / 2;
    const bool alternate = node->interleaved != 0;
    const auto u = alternate ? x.slice(3, 0, rotated, 2) : x.slice(3, 0, half);
    const auto v = alternate ? x.slice(3, 1, rotated, 2) : x.slice(3, half, rotated);
    TensorTerms parts{(u * cos) - (v * sin), (u * sin) + (v * cos)};
    if (alternate) {
      const auto place = b.count_to(rotated);
      const auto pair = place / 2;
      const auto is_second = place - (pair * 2);
      parts = {concat(3, parts).gather(3, pair + (is_second * half))};
    }
    if (rotated.as_dim() != x.dim(3)) parts.push_back(x.slice(3, rotated));
    return concat(3, parts).to(given.dtype()).reshape(given.sizes());
  }
};

}  // namespace opmap::rules
