#pragma once

// Where ONNX Runtime's documents leave a case open, these follow its CPU kernels. Heads are [batch, heads, length,
// size].

#include <optional>
#include <type_traits>

#include "opmap/rules/decompose/attention_heads.hpp"
#include "opmap/rules/masked_rows.hpp"
#include "opmap/targets/microsoft/shared_steps.hpp"

namespace opmap {
namespace rules::contrib_attention {

using Builder = opmap::Builder<microsoft::AttentionOps>;
using Term = opmap::Term<microsoft::AttentionOps>;
using Terms = std::vector<Term>;

/// What is done to the scores q k', in this order.
struct Scoring {
  std::optional<float> scale{};  ///< 0 stands for the default too.
  float softcap = 0;
  Term bias{};
  bool is_causal = false;  ///< Only without a bias, and with as many keys as queries.
  bool is_spelled_out = false;
  Term sinks{};  ///< For each head, one more score, which has no value.
};

template <class AnyValue>
AnyValue of_rank(const AnyValue& x, std::int64_t rank) {
  if (x.rank() != rank) throw_unsupported(x.label(), " has rank ", x.rank(), ", not ", rank);
  return x;
}

inline Term as_heads(const Term& x, std::int64_t heads) { return heads_first(of_rank(x, 3), heads); }

/// Gives [batch, length, heads * size].
inline Term attend(Builder& b, const Term& q, const Term& k, const Term& v, const Scoring& scoring) {
  const std::optional<float> scale = scoring.scale == 0.0F ? std::nullopt : scoring.scale;
  // CSE later merges the equal masks of several layers. Sizes without a name are then no longer known to fit.
  const bool mask_stays_fit = !scoring.bias || (follows_from_names(q.dim(2)) && follows_from_names(k.dim(2)));
  if (scoring.softcap <= 0 && !scoring.sinks && mask_stays_fit && !scoring.is_spelled_out) {
    const Value mask = scoring.bias ? above_lowest(b, scoring.bias) : none;
    return merge_heads(b.term(ops::Attention{.is_causal = scoring.is_causal ? 1 : 0, .scale = scale}, q, k, v, mask));
  }

  const auto wide = q.widened();
  const auto scaled = wide * score_scale(wide, scale);
  const auto products = matmul_by_groups(scaled, k.widened().transpose({0, 1, 3, 2}));
  auto scores = sum_of_any(soft_capped(products, scoring.softcap), scoring.bias.widened());
  if (scoring.sinks) {
    const auto sinks = with_trailing_axes(scoring.sinks.widened(), 2);
    scores = concat(3, {scores, sinks.expand({q.size(0), q.size(1), q.size(2), 1})});
  }
  auto weights = scores.through(ops::Softmax{.axis = 3});
  if (scoring.sinks) weights = weights.slice(3, 0, -1);
  return merge_heads(matmul_by_groups(weights, v.widened()).to(q.dtype()));
}

/// Where a mask leaves a key visible. A list holds the end of each row's keys, and at twice the length their start.
inline Term visible_keys(Builder& b, const Term& mask, const Term& batch, const Term& keys) {
  if (mask.rank() == 2) return (0 < mask).unsqueeze({1, 2});
  if (mask.rank() != 1) return (0 < of_rank(mask, 3)).unsqueeze({1});
  const auto places = b.count_to(keys);
  const auto bounds = mask.to(i64);
  if (same_size(mask, mask.dim(0), batch.as_dim())) return places < with_trailing_axes(bounds, 3);
  const auto later = bounds.pad(0, {0}, {batch}).slice(0, batch, batch * 2);
  const auto starts = where(equal(mask.size(0), batch * 2), later, 0);
  return within(places, with_trailing_axes(starts, 3), with_trailing_axes(bounds.slice(0, 0, batch), 3));
}

/// Attention, QAttention and MultiHeadAttention. `k` and `v` begin with `past` keys of earlier steps.
template <class Op>
Term attend_with_masks(Builder& b, const Op& op, const Term& q, const Term& k, const Term& v, const Term& past,
                       const Term& mask, const Term& bias) {
  Scoring scoring{.scale = op.scale};
  // ONNX Runtime runs its own Attention on an empty batch or sequence, but not ONNX's.
  const bool may_be_empty = !std::is_same_v<Op, microsoft::MultiHeadAttention> &&
                            b.has_quirk(Quirk::attention_needs_elements) && !never_empty(q);
  // It also adds the masks of its own ops in f32, but that of ONNX's Attention in f16.
  const bool may_round = q.dtype() == f16 && (mask || bias);
  scoring.is_spelled_out =
      (may_be_empty && !b.may_assume(Assumption::nonempty)) || (may_round && !b.may_assume(Assumption::visible_key));
  const auto open = b.term(0, q.dtype());
  if (mask) {
    // A filter value beyond the dtype's range becomes an infinity.
    const auto filter = b.term(Tensor::scalar(q.dtype(), op.mask_filter_value.value_or(-10000.0F)));
    scoring.bias = where(visible_keys(b, mask, q.size(0), k.size(2)), open, filter);
  }
  if (op.unidirectional == 1) {
    const bool ends_together = same_size(q, past.as_dim() + q.dim(2), k.dim(2));
    scoring.is_causal = ends_together && past.known() == 0 && !mask && !bias && !scoring.is_spelled_out;
    if (!scoring.is_causal) {
      const auto rows = b.count_to(q.size(2)).unsqueeze({1});
      auto hidden = rows + past < b.count_to(k.size(2));
      if (!ends_together) hidden = hidden & (rows + 1 < q.size(2));  // The last query sees every key.
      scoring.bias = where(hidden, -largest_finite(q.dtype()), mask ? scoring.bias : open);
    }
  }
  if (bias) scoring.bias = sum_of_any(scoring.bias, of_rank(bias, 4));
  return attend(b, q, k, v, scoring);
}

/// The query, key and value of a MultiHeadAttention, as heads.
inline Terms projected_heads(Builder& b, Node<microsoft::MultiHeadAttention> node) {
  const auto q = b.term(node.input(0));
  const auto k = b.term(node.input(1));
  const auto v = b.term(node.input(2));
  const auto bias = b.term(node.input(3));
  const std::int64_t heads = node->num_heads;
  if (!v) {
    if (bias) throw_unsupported("the order of a bias for packed inputs is not documented");
    const auto packed = of_rank(k ? k : q, 5);  // [batch, length, heads, 2 or 3, size]
    if (provably_differ(packed.dim(3), k ? 2 : 3)) throw_unsupported("its packed input has other parts");
    const auto part = [&](int index) { return packed.gather(3, index).transpose({0, 2, 1, 3}); };
    return k ? Terms{as_heads(q, heads), part(0), part(1)} : Terms{part(0), part(1), part(2)};
  }
  const auto width = of_rank(q, 3).size(2);
  const auto biased = [&](const Term& x, const Operand& from, const Operand& end) {
    return as_heads(bias ? x + of_rank(bias, 1).slice(0, from, end) : x, heads);
  };
  if (k.rank() == 4) return {biased(q, 0, width), k, of_rank(v, 4)};  // A cache already has its bias.
  return {biased(q, 0, width), biased(k, width, width * 2), biased(v, width * 2, axis_end)};
}

/// The query, key and value of a GroupQueryAttention, as heads.
inline Terms grouped_heads(Builder b, Node<microsoft::GroupQueryAttention> node) {
  const std::int64_t heads = node->num_heads, groups = node->kv_num_heads;
  if (groups < 1 || heads < groups || heads > 65536 || heads % groups != 0)
    throw_unsupported("num_heads is no multiple of kv_num_heads");
  const auto q = b.term(node.input(0));
  if (node.input(1) || node.input(2))
    return {as_heads(q, heads), as_heads(b.term(node.input(1)), groups), as_heads(b.term(node.input(2)), groups)};
  const auto all = as_heads(q, heads + (2 * groups));
  return {all.slice(1, 0, heads), all.slice(1, heads, heads + groups), all.slice(1, heads + groups)};
}

/// Where the new keys of a GroupQueryAttention go.
struct CacheStep {
  Term is_prompt{};  ///< Omitted if there is no past, and so it always is.
  Term places{};     ///< 0, 1, ..., for each place of the cache that the queries read
  Term filled{};     ///< [batch, 1]: how many keys of the past count
  Term positions{};  ///< [batch, length]: where in their sequences the queries stand, and their keys
  Term end{};        ///< [batch, 1]: where the keys end. Omitted if each query brings its own.
  Term evicted{};    ///< [batch, 1]: the position of the first place. Omitted unless the cache slides.
  Term kept{};       ///< [batch, capacity]: the places that a sliding cache keeps
};

/// [batch, 1]. The target names the batch, so that the types show the counts to have the queries' own.
inline Term counts_by_row(Builder& b, Value counts, const Term& batch) {
  return b.term(ops::Reshape{.allowzero = 1}, b.term(counts).to(i64), b.list({batch, 1}));
}

/// A full sliding cache evicts at once all that its window no longer needs. This many keys are gone at that length.
inline Term evicted_at(const Term& length, const Term& capacity, std::int64_t window) {
  const auto at_once = capacity - (window - 1);
  return max(length - window, 0) / at_once * at_once;
}

inline CacheStep cache_step(Builder& b, Node<microsoft::GroupQueryAttention> node, const Term& q, const Term& k) {
  const auto batch = q.size(0);
  const auto length = q.size(2);
  const auto tokens = b.count_to(length);
  if (!node.input(3)) return {.places = tokens, .positions = tokens.expand({batch, length})};
  const auto lengths = counts_by_row(b, node.input(5), batch) + 1;
  const auto capacity = of_rank(b.term(node.input(3)), 4).size(2);
  // Exporters cast a size for it, and only before the Cast do the shape rules know which.
  const auto cast = node.input(6).produced_by<ops::Cast>();
  const auto total = scalar_input(b.term(cast && cast->input(0).dtype() == i64 ? cast->input(0) : node.input(6)), i64);
  // A prompt is padded at its end, and its seqlens_k only tell where. With query_seqlens any step may be padded.
  const auto is_prompt = equal(total, length);
  const auto earlier =
      node.input(16) ? lengths - counts_by_row(b, node.input(16), batch) : where(is_prompt, 0.0, lengths - length);
  CacheStep step{.is_prompt = is_prompt, .filled = earlier, .positions = earlier + tokens};
  if (node->sliding_window_cache == 1) {
    const std::int64_t window = node->local_window_size.value_or(-1);
    if (window < 1) throw_unsupported("sliding_window_cache needs a local_window_size");
    step.evicted = evicted_at(earlier, capacity, window);
    step.filled = earlier - step.evicted;
    step.places = b.count_to(capacity + length);
    const auto first_kept = evicted_at(lengths, capacity, window) - step.evicted;
    step.kept = first_kept + b.count_to(capacity);
    return step;
  }
  step.places = b.count_to(max(total, capacity));
  if (never_zero(k, k.dim(2)) || same_size(k, k.dim(2), q.dim(2))) return step;
  // A layer that shares another's cache gets no new keys, and finds those of its queries in the past.
  step.filled = where(equal(k.size(2), 0), lengths, earlier);
  step.end = step.filled + k.size(2);
  return step;
}

/// These places of a cache in which each row has its filled part of the past, the new entries, and then zeros.
inline Term updated_cache(Builder& b, const Term& places, const Term& filled, const Term& past, const Term& fresh) {
  const auto old_length = past.size(2);
  const auto new_length = fresh.size(2);
  const auto later = places - filled;
  const auto after_past = old_length + where(later < new_length, later, new_length);
  const auto source = where(later < 0, places, after_past);
  const auto pool = concat(2, {past, fresh}).pad(2, {0}, {1});
  const auto rows = b.count_to(fresh.extent(0, 2)).reshape({fresh.size(0), fresh.size(1), 1});
  return pool.merge(0, 3).gather(0, (rows * pool.size(2)) + source.unsqueeze({1}));
}

/// Of a prompt's position_ids only the first counts, and the others follow it.
inline Term rotary_positions(const CacheStep& step, const Term& given) {
  if (!given) return step.positions;
  const auto counted_on = step.positions + of_rank(given, 2).gather(0, 0).gather(0, 0);
  return step.is_prompt ? where(step.is_prompt, counted_on, given.slice(1, 0, step.positions.size(1))) : counted_on;
}

/// Which places each query sees.
inline Term visible_places(Builder& b, Node<microsoft::GroupQueryAttention> node, const CacheStep& step) {
  if (node->causal == 0) {
    const auto lengths = counts_by_row(b, node.input(5), step.positions.size(0)) + 1;
    const auto for_each_query = lengths.expand(step.positions.sizes());
    return step.places < for_each_query.unsqueeze({1, 3});
  }
  const std::int64_t window = node->local_window_size.value_or(-1);
  const auto own = (step.evicted ? step.positions - step.evicted : step.positions).unsqueeze({1, 3});
  const auto end = step.end ? step.end.unsqueeze({1, 3}) : Term();
  const auto after = end ? where(own < end, own + 1, end) : own + 1;
  return window < 0 ? step.places < after : within(step.places, after - window, after);
}

/// Twice the width of a table of cosines.
inline std::int64_t rotated_width(Value table) {
  const std::optional<std::int64_t> pairs = of_rank(table, 2).dim(1).constant();
  if (pairs.value_or(0) < 1 || *pairs > 65536) throw_unsupported("the width of ", table.label(), " is not known");
  return 2 * *pairs;
}

inline Replacement rotary_embedding(opmap::Builder<microsoft::RotaryEmbeddingOps>& b,
                                    Node<microsoft::RotaryEmbedding> node) {
  if (node->is_packed_batching.value_or(0) != 0) return refuse("its batch is ragged");
  if (node->scale.value_or(1) != 1) return refuse("it has a scale, which ONNX Runtime documents but ignores");
  const auto x = b.term(node.input(0));
  const auto cos = b.term(node.input(2));
  const std::int64_t part = node->rotary_embedding_dim.value_or(0);
  if (part != 0 && part != rotated_width(cos)) return refuse("its tables are not half as wide as rotary_embedding_dim");
  auto positions = b.term(node.input(1));
  if (positions.rank() < 2)
    positions = (b.count_to(x.size(-2)) + positions.reshape({})).expand({x.size(0), x.size(-2)});

  ops::RotaryEmbedding plain{.interleaved = node->interleaved == 1 ? 1 : 0, .rotary_embedding_dim = part};
  const auto turned = [&](Value heads) { return b.term(plain, heads, cos, node.input(3), positions); };
  if (x.rank() == 4) return turned(x);
  // Unless only a part is turned, the tables tell the size of a head.
  const auto heads = part != 0 ? b.integer(node->num_heads.value_or(0)) : of_rank(x, 3).size(2) / (cos.size(1) * 2);
  plain.num_heads = heads.known();
  if (plain.num_heads) return turned(x);
  const auto split = x.reshape({x.size(0), x.size(1), heads, cos.size(1) * 2});
  return turned(split.transpose({0, 2, 1, 3})).transpose({0, 2, 1, 3}).reshape(x.sizes());
}

/// Attention and QAttention. `all` holds the query, key and value side by side, with these widths or equal ones.
template <class Op>
Replacement self_attention(Builder b, Node<Op> node, const Term& all, const Ints& widths, const Term& mask,
                           const Term& past, const Term& bias) {
  if (node->do_rotary.value_or(0) != 0) return refuse("it has rotary embeddings without tables");
  if (node->past_present_share_buffer.value_or(0) != 0) return refuse("its cache is updated in place");
  if (!widths.empty() && (widths.size() != 3 || widths[0] != widths[1]))
    return refuse("qkv_hidden_sizes must be three, of which the first two are equal");
  const auto width = widths.empty() ? of_rank(all, 3).size(2) / 3 : b.integer(widths[0]);
  const auto q = as_heads(all.slice(2, 0, width), node->num_heads);
  Term k = as_heads(all.slice(2, width, width * 2), node->num_heads);
  Term v = as_heads(all.slice(2, width * 2), node->num_heads);
  if (past) {
    k = concat(2, {of_rank(past, 5).gather(0, 0), k});
    v = concat(2, {past.gather(0, 1), v});
  }
  const auto y = attend_with_masks(b, *node, q, k, v, past ? past.size(3) : b.integer(0), mask, bias);
  return results_of(node, {y, node.output(1) ? concat(0, {k.unsqueeze({0}), v.unsqueeze({0})}) : Term()});
}

inline Replacement multi_head_attention(Builder& b, Node<microsoft::MultiHeadAttention> node) {
  if (node.input(8) || node.input(9)) return refuse("its cache is updated in place");
  if (node.output(3)) return refuse("it gives its scores");
  const bool has_past = node.input(6) || node.input(7);
  if (has_past && (!node.output(1) || !node.output(2) || node.input(1).rank() != 3))
    return refuse("a past needs both presents, and a key of rank 3");
  const auto input = [&](std::size_t index) { return b.term(node.input(index)); };
  const Terms heads = projected_heads(b, node);
  const auto k = has_past ? concat(2, {of_rank(input(6), 4), heads[1]}) : heads[1];
  const auto v = has_past ? concat(2, {of_rank(input(7), 4), heads[2]}) : heads[2];
  const auto past = has_past ? input(6).size(2) : b.integer(0);
  return results_of(node, {attend_with_masks(b, *node, heads[0], k, v, past, input(4), input(5)), k, v});
}

/// Throws, and so refuses, for the options of a GroupQueryAttention that are not decomposed.
inline void require_known_options(Node<microsoft::GroupQueryAttention> node) {
  if (node->k_quant_type.value_or("NONE") != "NONE" || node->v_quant_type.value_or("NONE") != "NONE" ||
      node->kv_cache_bit_width.value_or(0) != 0 || node.input(12) || node.input(13))
    throw_unsupported("its cache is quantized");
  if (node->qk_output.value_or(0) != 0 || node.output(3)) throw_unsupported("it gives its scores");
  if (!node.input(3) != !node.input(4)) throw_unsupported("past_key and past_value must come together");
  if (!node.input(14) != !node.input(15)) throw_unsupported("q_norm_weight and k_norm_weight must come together");
  if (node->local_window_size == 0) throw_unsupported("its window holds no key");
  const bool slides = node->sliding_window_cache == 1;
  if (node->causal == 0 && (node->local_window_size.value_or(-1) != -1 || node.input(16)))
    throw_unsupported("local_window_size and query_seqlens need causal attention");
  if (!node.input(3) && (slides || node.input(16)))
    throw_unsupported("sliding_window_cache and query_seqlens need a past");
}

/// `heads` are the query, key and value.
inline Replacement group_query_attention(Builder b, Node<microsoft::GroupQueryAttention> node, const Terms& heads) {
  const auto input = [&](std::size_t index) { return b.term(node.input(index)); };
  Term q = heads[0], k = heads[1], v = heads[2];
  // Without presents, the CPU kernel does not join the past and the new keys.
  if (input(3) && !(node.output(1) && node.output(2)) && k.dim(2) != 0)
    return refuse("a past with new keys needs both presents");
  const CacheStep step = cache_step(b, node, q, k);
  if (node->do_rotary == 1) {
    const std::int64_t width = rotated_width(input(7));
    const ops::RotaryEmbedding rotary{.interleaved = node->rotary_interleaved == 1 ? 1 : 0,
                                      .rotary_embedding_dim = q.dim(3) == width ? 0 : width};
    auto positions = input(16) && input(9) ? input(9) : rotary_positions(step, input(9));
    if (input(16)) {  // The padding may lie beyond the tables.
      const auto is_token = b.count_to(q.size(2)) < counts_by_row(b, input(16), q.size(0));
      positions = where(is_token, positions, 0);
    }
    q = b.term(rotary, q, node.input(7), node.input(8), positions);
    k = b.term(rotary, k, node.input(7), node.input(8), step.end ? positions.slice(1, 0, k.size(2)) : positions);
  }
  const auto cached = [&](std::size_t past, const Term& fresh, const Term& places) {
    return input(past) ? updated_cache(b, places, step.filled, input(past), fresh) : fresh;
  };
  const auto keys = cached(3, k, step.places), values = cached(4, v, step.places);

  Scoring scoring{.scale = node->scale, .softcap = node->softcap.value_or(0)};
  scoring.sinks = !input(11) && node->smooth_softmax == 1 ? b.term(0, q.dtype()) : input(11);
  scoring.is_causal = node->causal != 0 && !input(3) && !input(10) && node->local_window_size.value_or(-1) < 0 &&
                      scoring.softcap <= 0 && !scoring.sinks;
  if (!scoring.is_causal) {
    if (input(10) && step.evicted) return refuse("it has an attention_bias beside sliding_window_cache");
    const auto visible = visible_places(b, node, step);
    const auto given =
        input(10) ? of_rank(input(10), 4).pad(3, {0}, {keys.size(2) - input(10).size(3)}) : b.term(0, q.dtype());
    scoring.bias = where(visible, given, -endless);
  }
  const auto y = attend(b, q, keys, values, scoring);
  if (!step.kept) return results_of(node, {y, keys, values});
  return results_of(node, {y, cached(3, k, step.kept), cached(4, v, step.kept)});
}

}  // namespace rules::contrib_attention

namespace microsoft {

OPMAP_COMPILED_ONCE Replacement decompose(Builder<RotaryEmbeddingOps>& b, Node<RotaryEmbedding> node) {
  return rules::contrib_attention::rotary_embedding(b, node);
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<AttentionOps>& b, Node<Attention> node) {
  using rules::contrib_attention::of_rank, rules::contrib_attention::self_attention;
  if (node.input(6)) return refuse("its cache is updated in place");
  const auto input = [&](std::size_t index) { return b.term(node.input(index)); };
  const auto all = rules::sum_of_any(matmul(of_rank(input(0), 3), of_rank(input(1), 2)), input(2));
  return self_attention(b, node, all, node->qkv_hidden_sizes.value_or(Ints()), input(3), input(4), input(5));
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<AttentionOpsAnd<ops::MatMulInteger>>& b, Node<QAttention> node) {
  const auto input = [&](std::size_t index) { return b.term(node.input(index)); };
  const Value all = integer_product(b, {input(0), input(3), input(6)}, {input(1), input(4), input(7)}, input(2));
  return rules::contrib_attention::self_attention(b, node, b.term(all), {}, input(5), input(8), {});
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<AttentionOps>& b, Node<MultiHeadAttention> node) {
  return rules::contrib_attention::multi_head_attention(b, node);
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<AttentionOpsAnd<ops::RMSNormalization>>& b,
                                          Node<GroupQueryAttention> node) {
  rules::contrib_attention::require_known_options(node);
  auto heads = rules::contrib_attention::grouped_heads(b, node);
  const auto normalize = [&](std::size_t part, Value weight, std::optional<float> own_epsilon) {
    const float epsilon = own_epsilon.value_or(node->qk_norm_epsilon.value_or(1e-6F));
    if (weight) heads[part] = b.term(ops::RMSNormalization{.epsilon = epsilon}, heads[part], weight);
  };
  normalize(0, node.input(14), node->q_norm_epsilon);
  normalize(1, node.input(15), node->k_norm_epsilon);
  return rules::contrib_attention::group_query_attention(b, node, heads);
}

}  // namespace microsoft
}  // namespace opmap
