#pragma once

// Steps around an Attention node that it can take over: repeating heads, growing a cache, splitting and merging heads.

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/fuse/attention/heads.hpp"

namespace opmap::rules {
namespace attention_rules {

/// Whether no node but `except` reads `x` up to `root`. Replacement::also moves only the later uses.
inline bool is_unread_before(Value x, const AnyNode& root, const std::optional<AnyNode>& except = std::nullopt) {
  return all_of(x.users(), [&](const AnyNode& reader) { return reader == except || root.precedes(reader); });
}

inline Replacement take_over_cache(Builder<OpSet<ops::Attention>>& b, Node<ops::Attention> attention) {
  const Value keys = attention.input(1), values = attention.input(2);
  if (attention.input(4) || attention.input(6) || attention.output(1) || attention.output(2) || attention.output(3))
    return refuse("it has a cache or further results already");
  if (attention->is_causal != 0 || attention->left_window_size >= 0 || attention->right_window_size >= 0)
    return refuse("a past would shift its causal mask or its window");
  for (const Value grown : {keys, values}) {
    const Node<ops::Concat> concat = *grown.produced_by<ops::Concat>();
    if (grown.rank() != 4 || concat->axis != 2 || concat.input_count() != 2)
      return refuse("the Concat does not append one sequence to another");
    if (!is_unread_before(grown, attention, attention)) return refuse("the cache is read before the attention");
    if (grown.use_count() == 1) return refuse("the joined sequence is not kept");
  }
  const AnyNode k = *keys.producer(), v = *values.producer();
  if (!same_size(keys, k.input(0).dim(2), v.input(0).dim(2))) return refuse("the two pasts may differ in length");
  const Dim& added = k.input(1).dim(2);
  if (!never_zero(keys, added) && !same_size(keys, added, attention.input(0).dim(-2)))
    return refuse("there may be queries but no new keys");
  for (const AnyNode& concat : {k, v}) {
    const Value past = concat.input(0), fresh = concat.input(1);
    if (!is_shaped(past, {fresh.dim(0), fresh.dim(1), past.dim(2), fresh.dim(3)}))
      return refuse("an empty past may have other sizes than the new entries");
  }
  const auto [y, present_keys, present_values] =
      b.outputs<3>(*attention, attention.input(0), k.input(1), v.input(1), attention.input(3), k.input(0), v.input(0));
  return Replacement(y).also(keys, present_keys).also(values, present_values);
}

using PackingOps = OpSet<ops::Attention, ops::RotaryEmbedding, ops::Reshape, ops::Squeeze, ops::Split, ops::Where,
                         ops::IsNaN, ops::Mul, ops::ReduceSum, ops::Gather>;

inline std::int64_t fixed_size(Value x, std::int64_t axis) {
  const std::int64_t size = x.dim(axis).constant().value_or(0);
  if (size <= 0) throw_unsupported("the heads of ", x.type(), " have no fixed number and size");
  return size;
}

/// x[batch, heads, length, size] as [batch, length, heads * size], by undoing the Transpose that made it.
inline Value packed_heads(Builder<PackingOps>& b, Value x) {
  const std::int64_t heads = fixed_size(x, 1), width = heads * fixed_size(x, 3);
  const auto rotary = x.use_count() == 1 ? x.produced_by<ops::RotaryEmbedding>() : std::nullopt;
  const Value by_heads = rotary ? rotary->input(0) : x;
  // With one head or one position, a split moves nothing and needs no Transpose.
  const bool is_in_order = heads == 1 || x.dim(2) == 1;
  const Value transposed = before_transpose(by_heads, heads_for_length());
  const Value split = !transposed && is_in_order ? by_heads : transposed;
  if (!split) throw_unsupported("no Transpose splits ", x.label(), " into heads");
  Value packed = before_reshape(split);
  if (!is_shaped(packed, {x.dim(0), x.dim(2), width})) {
    const Ints target{0, transposed ? 0 : 1, width};
    packed = !transposed && heads == 1 ? b(ops::Squeeze{}, split, Ints{1}) : b(ops::Reshape{}, split, target);
  }
  if (!rotary) return packed;
  ops::RotaryEmbedding op = **rotary;
  op.num_heads = heads;
  Values inputs = rotary->inputs();
  inputs[0] = packed;
  return b(op, inputs);
}

/// The value of which x is `source[index]`, if x was picked so.
inline Value before_picking(Value x, std::int64_t index) {
  if (const auto gather = x.produced_by<ops::Gather>()) {
    const Value at = gather->input(1);
    const bool picks = (*gather)->axis == 0 && at.is_constant() && at.rank() == 0;
    return picks && at.constant().at<std::int64_t>(0) == index ? gather->input(0) : none;
  }
  const Value piece = before_reshape(x);
  const auto split = piece.produced_by<ops::Split>();
  if (!split || (*split)->axis != 0 || split->output(static_cast<std::size_t>(index)) != piece) return none;
  Shape one = x.shape();
  one.insert(one.begin(), 1);
  return all_of(split->outputs(), [&](Value each) { return is_shaped(each, one); }) ? split->input(0) : none;
}

/// q, k and v as [batch, length, heads * size]. They may be the thirds of one projection, transposed together.
inline std::array<Value, 3> packed_operands(Builder<PackingOps>& b, Value q, Value k, Value v) {
  const Value stack = before_picking(q, 0);
  const Value split = before_transpose(stack, {2, 0, 3, 1, 4});
  if (!split || stack.dim(0) != 3 || before_picking(k, 1) != stack || before_picking(v, 2) != stack)
    return {packed_heads(b, q), packed_heads(b, k), packed_heads(b, v)};
  const std::int64_t width = fixed_size(q, 1) * fixed_size(q, 3);
  Value packed = before_reshape(split);
  if (!is_shaped(packed, {q.dim(0), q.dim(2), 3 * width})) packed = b(ops::Reshape{}, split, Ints{0, 0, 3 * width});
  return b.outputs<3>(ops::Split{.axis = 2}, packed, Ints{width, width, width});
}

/// What stands for NaN in an Attention's result, as FuseAttention spells it.
struct NanFallback {
  Value weighted;  ///< The values times zero.
  Ints heads;      ///< The head of the values that each query head takes.
};

inline NanFallback read_nan_fallback(Value fallback, Node<ops::Attention> attention) {
  const Value values = attention.input(4) ? attention.output(2) : attention.input(2);
  const std::int64_t heads = fixed_size(attention.input(0), 1), shared = fixed_size(values, 1);
  Ints indices = key_head_of_each(heads, shared);
  if (shared != heads && shared != 1) {
    const auto gather = fallback.produced_by<ops::Gather>();
    if (!gather || (*gather)->axis != 1 || gather->input(1).constant() != Tensor::list(indices))
      throw_unsupported("its NaNs are replaced by something else than its values times zero");
    fallback = gather->input(0);
  }
  if (before_weighting_by_zero(fallback) != values)
    throw_unsupported("its NaNs are replaced by something else than its values times zero");
  return {fallback.producer()->input(0), std::move(indices)};
}

/// The fallback as [batch, 1, heads * size], from values that are packed or, in a cache, by heads.
inline Value packed_nan_fallback(Builder<PackingOps>& b, Value values, const Ints& heads, std::int64_t size) {
  const std::int64_t width = std::ssize(heads) * size;
  const bool is_grouped = heads.back() + 1 != std::ssize(heads);
  const Value sums = weighted_by_zero(b.term(values));
  if (values.rank() == 4) {
    const Value by_heads = is_grouped ? b(ops::Gather{.axis = 1}, sums, heads) : sums;
    return b(ops::Reshape{}, by_heads, Ints{0, 1, width});
  }
  Ints columns;
  for (const std::int64_t head : heads) {
    for (std::int64_t column = 0; column < size; ++column) columns.push_back((head * size) + column);
  }
  return is_grouped ? b(ops::Gather{.axis = 2}, sums, columns) : sums;
}

/// Whether x[batch, length, heads, size] is only needed as [batch, length, heads * size].
inline bool is_merged_next(Value x) {
  const std::optional<AnyNode> reader = sole_user(x);
  return reader && reader->is<ops::Reshape>() && is_shaped(reader->output(), {x.dim(0), x.dim(1), x.dim(2) * x.dim(3)});
}

/// `merged` is the Attention's result as [batch, length, heads, size] or [batch, length, heads * size].
inline Replacement take_over_heads(Builder<PackingOps>& b, Node<ops::Attention> attention, Value fallback,
                                   Value merged) {
  const Value q = attention.input(0), k = attention.input(1), v = attention.input(2);
  if (q.rank() != 4 || k.rank() != 4 || v.rank() != 4) return refuse("its heads are packed already");
  const std::int64_t heads = fixed_size(q, 1), size = fixed_size(v, 3);
  if (merged.producer()->is<ops::Reshape>() && !is_shaped(merged, {q.dim(0), q.dim(2), heads * size}))
    return refuse("the Reshape does not merge the heads");
  if (attention.output().use_count() != (fallback ? 2U : 1U)) return refuse("its result is also needed by heads");
  const auto guard = fallback ? std::optional(read_nan_fallback(fallback, attention)) : std::nullopt;
  for (std::size_t index = 1; index < attention.output_count(); ++index) {
    const Value further = attention.output(index);
    if (further && !is_unread_before(further, *merged.producer(), guard ? guard->weighted.producer() : std::nullopt))
      return refuse("its further results are read before the heads are merged");
  }

  ops::Attention op = *attention;
  op.q_num_heads = heads;
  op.kv_num_heads = fixed_size(k, 1);
  Values inputs = attention.inputs();
  const std::array<Value, 3> packed = packed_operands(b, q, k, v);
  std::copy(packed.begin(), packed.end(), inputs.begin());
  const Values results = b.outputs(attention.output_count(), op, inputs);

  Value y = results[0];
  if (guard) {
    const Value instead = packed_nan_fallback(b, attention.input(4) ? results[2] : packed[2], guard->heads, size);
    y = where(b.term(ops::IsNaN{}, y), instead, y);
  }
  Replacement replacement = merged.rank() == 3 ? y : b(ops::Reshape{}, y, Ints{0, 0, heads, size});
  for (std::size_t index = 1; index < results.size(); ++index) {
    if (const Value old = attention.output(index)) replacement = std::move(replacement).also(old, results[index]);
  }
  return replacement;
}

}  // namespace attention_rules

/// attention(q, repeat_heads(k), repeat_heads(v)) = attention(q, k, v)
struct GroupAttentionHeads {
  static constexpr auto pattern = is<ops::Attention, "attention">(var<"q">, var<"k">, var<"v">);
  static constexpr auto accuracy = Accuracy::exact;
  using product = ops::Attention;
  using emits = OpSet<ops::Attention, ops::Squeeze>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Node<ops::Attention> attention = get<"attention">(match);
    if (attention.input(4) || attention.output_count() > 1) return refuse("it has a cache or further results");
    Values inputs = attention.inputs();
    inputs[1] = attention_rules::distinct_heads(b, inputs[1]);
    inputs[2] = attention_rules::distinct_heads(b, inputs[2]);
    if (inputs[1] == attention.input(1) || !same_size(inputs[1], inputs[1].dim(1), inputs[2].dim(1)))
      return refuse("the heads of the keys and the values are not repeated alike, each in a row");
    ops::Attention op = *attention;
    op.q_num_heads = op.kv_num_heads = std::nullopt;
    return b(op, inputs);
  }
};

/// attention(q, concat(past_k, k), concat(past_v, v)) = attention(q, k, v, past_k, past_v), which also gives the
/// Concats
struct FuseAttentionCache {
  static constexpr auto pattern = is<ops::Attention, "attention">(var<"q">, shared(is<ops::Concat, "keys">(rest<"ks">)),
                                                                  shared(is<ops::Concat, "values">(rest<"vs">)));
  static constexpr auto accuracy = Accuracy::exact;
  using product = ops::Attention;
  using emits = OpSet<ops::Attention>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    return attention_rules::take_over_cache(b, get<"attention">(match));
  }
};

/// merge_heads(attention(split_heads(q), split_heads(k), split_heads(v))) = attention(q, k, v)
struct PackAttentionHeads {
  static constexpr auto plain = named<"y">(shared(is<ops::Attention, "attention">(var<"q">, var<"k">, var<"v">)));
  static constexpr auto guarded = is<ops::Where>(is<ops::IsNaN>(plain), var<"fallback">, plain);
  static constexpr auto swapped = with<&ops::Transpose::perm>({0, 2, 1, 3}, is<ops::Transpose>(either(plain, guarded)));
  static constexpr auto unmerged =
      where(swapped, "no Reshape follows that can go too", [](Value x) { return !attention_rules::is_merged_next(x); });
  static constexpr auto pattern = named<"merged">(either(is<ops::Reshape, "merge">(swapped, var<"shape">), unmerged));
  static constexpr auto accuracy = Accuracy::exact;
  using product = ops::Attention;
  using emits = attention_rules::PackingOps;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    return attention_rules::take_over_heads(b, get<"attention">(match), get<"fallback">(match), get<"merged">(match));
  }
};

}  // namespace opmap::rules
