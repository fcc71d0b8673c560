#pragma once

// Rotary position embeddings: pairs (a, b) of a head's elements become (a cos - b sin, b cos + a sin).

#include <algorithm>
#include <optional>
#include <utility>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/fuse/attention/angle_tables.hpp"

namespace opmap::rules {
namespace attention_rules {

using RotaryOps =
    OpSet<ops::RotaryEmbedding, ops::Slice, ops::Squeeze, ops::Expand, ops::Transpose, ops::Shape, ops::Concat>;

/// source[..., start + step * k] for k below `size`.
struct Columns {
  friend bool operator==(const Columns&, const Columns&) = default;

  /// The columns `of`, which are counted within these, as columns of the source.
  [[nodiscard]] Columns narrowed(const Columns& of) const {
    return {source, start + (step * of.start), of.size == 1 ? 1 : step * of.step, of.size};
  }

  Value source;
  std::int64_t start = 0;
  std::int64_t step = 1;
  std::int64_t size = 0;
};

/// What x takes of its producer's input, if that node only cuts the last axis.
inline std::optional<Columns> columns_cut(Value x, std::int64_t size) {
  const std::optional<AnyNode> node = x.producer();
  if (!node || !is_any<ops::Slice, ops::Split>(*node)) return std::nullopt;
  const Value source = node->input(0);
  if (!source.has_rank() || !source.dim(-1).is_constant()) return std::nullopt;
  if (const auto split = node->as<ops::Split>()) {
    if ((*split)->axis != x.rank() - 1) return std::nullopt;
    Dim start = 0;
    for (std::size_t k = 0; node->output(k) != x; ++k) start = start + node->output(k).dim(-1);
    return start.is_constant() ? std::optional(Columns{source, *start.constant(), 1, size}) : std::nullopt;
  }
  const auto start = algebra::single_integer(node->input(1), 0);
  const auto axis = algebra::single_integer(node->input(3), 0);
  const auto step = algebra::single_integer(node->input(4), 1);
  const std::int64_t width = *source.dim(-1).constant();
  if (!start || axis != x.rank() - 1 || !step || *step < 1 || *step > width) return std::nullopt;
  return Columns{source, std::clamp<std::int64_t>(*start < 0 ? *start + width : *start, 0, width), *step, size};
}

/// x as columns of the earliest value that it is cut from.
inline Columns columns_of(Value x) {
  constexpr int most_cuts = 4;
  const std::int64_t size = x.dim(-1).constant().value_or(0);
  if (size <= 0) throw_unsupported("the last size of ", x.type(), " is not fixed");
  Columns columns{x, 0, 1, size};
  for (int cuts = 0; cuts < most_cuts; ++cuts) {
    const std::optional<Columns> outer = columns_cut(columns.source, *columns.source.dim(-1).constant());
    if (!outer) break;
    columns = outer->narrowed(columns);
  }
  return columns;
}

inline Value adjacent_columns(Builder<RotaryOps>& b, const Columns& columns) {
  if (columns.source.dim(-1) == columns.size) return columns.source;
  return b.term(columns.source).slice(-1, columns.start, columns.start + columns.size);
}

/// The first (0) or second (1) of each pair among `all`.
inline Columns partners_among(const Columns& all, Pairing pairing, std::int64_t which) {
  const std::int64_t half = all.size / 2;
  return all.narrowed(pairing == Pairing::halves ? Columns{none, which * half, 1, half}
                                                 : Columns{none, which, 2, half});
}

/// Two values of one shape that make up a last axis: one after the other, or in turns.
struct Paired {
  Value first;
  Value second;
  Pairing pairing;
};

/// x[..., size], given x[..., size, 1].
inline Value before_last_unit_axis(Value x) {
  const Value source = before_reshape(x);
  return source && x.dim(-1) == 1 && is_shaped(source, Shape(x.shape().begin(), x.shape().end() - 1)) ? source : none;
}

inline std::optional<Paired> as_paired(Value x) {
  const Value stack = before_reshape(x);
  const auto concat = (stack ? stack : x).produced_by<ops::Concat>();
  if (!concat || concat->input_count() != 2 || !same_shape(concat->input(0), concat->input(1)) ||
      !concat->output().has_rank() || (*concat)->axis != concat->output().rank() - 1)
    return std::nullopt;
  if (!stack) return Paired{concat->input(0), concat->input(1), Pairing::halves};
  const Value first = before_last_unit_axis(concat->input(0)), second = before_last_unit_axis(concat->input(1));
  if (!first || !second || first.rank() == 0) return std::nullopt;
  Shape merged = first.shape();
  merged.back() = 2 * merged.back();
  return is_shaped(x, merged) ? std::optional(Paired{first, second, Pairing::neighbours}) : std::nullopt;
}

/// A table that broadcasts into x[batch, heads, length, size] or x[batch, length, heads, size], as [batch, length, *].
inline Value table_by_position(Builder<RotaryOps>& b, Value table, Value x, std::int64_t head_axis) {
  const std::int64_t length_axis = x.rank() == 4 && head_axis == -2 ? 1 : -2;
  if (x.rank() == 4 && table.rank() >= -head_axis) {
    const Value source = before_reshape(table);
    Shape without_heads = table.shape();
    without_heads.erase(without_heads.end() + head_axis);
    table = is_shaped(source, without_heads) ? source : b(ops::Squeeze{}, table, Ints{table.rank() + head_axis});
  }
  if (table.rank() == 3 && same_size(x, table.dim(0), x.dim(0)) && same_size(x, table.dim(1), x.dim(length_axis)))
    return table;
  const Values sizes{listed_size(b, x, 0), listed_size(b, x, length_axis), b.constant(Tensor::list({1}))};
  return b(ops::Expand{}, table, b.term(ops::Concat{.axis = 0}, sizes));
}

/// Turns x. The tables have a column for each element, or for each pair.
inline Replacement rotated(Builder<RotaryOps>& b, Value x, Value cos, Value sin, Pairing pairing) {
  if (x.rank() != 3 && x.rank() != 4) return refuse("the rank is not 3 or 4");
  const std::int64_t size = *x.dim(-1).constant();
  for (const Value table : {cos, sin}) {
    bool fits = table.rank() > 0 && table.rank() <= x.rank() && (table.dim(-1) == size || table.dim(-1) == size / 2);
    for (std::int64_t axis = -table.rank(); fits && axis < -1; ++axis)
      fits = absorbs_size(x, x.dim(axis), table.dim(axis));
    if (!fits) return refuse("a table of ", table.type(), " may not fit ", x.type());
    if (table.dim(-1) == size && !EqualPartners().along(table, -1, pairing))
      return refuse("the two elements of a pair may turn by different angles");
  }
  const auto same_along = [&](std::int64_t axis) {
    return (cos.rank() < -axis || cos.dim(axis) == 1) && (sin.rank() < -axis || sin.dim(axis) == 1);
  };
  const std::int64_t head_axis = x.rank() == 3 || same_along(-3) ? -3 : -2;
  if (x.rank() == 4 && !same_along(head_axis)) return refuse("the heads turn by different angles");

  const auto prepared = [&](Value table) {
    const bool by_halves = pairing == Pairing::halves;
    const bool is_full = table.dim(-1) == size;
    table = table_by_position(b, table, x, head_axis);
    if (!is_full) return table;
    return b(ops::Slice{}, table, Ints{0}, Ints{by_halves ? size / 2 : size}, Ints{2}, Ints{by_halves ? 1 : 2});
  };
  ops::RotaryEmbedding op{.interleaved = pairing == Pairing::neighbours ? 1 : 0};
  if (x.rank() == 3) op.num_heads = 1;
  const ops::Transpose swap{.perm = heads_for_length()};
  const Value by_heads = head_axis == -3 ? x : b(swap, x);
  const Value cosines = prepared(cos), sines = prepared(sin);
  const Value y = b(op, by_heads, cosines, sines);
  return head_axis == -3 ? y : b(swap, y);
}

inline bool has_negated_part(Value x) {
  const std::optional<Paired> parts = as_paired(x);
  return parts && (comes_from<ops::Neg>(parts->first) || comes_from<ops::Neg>(parts->second));
}

inline Replacement fuse_quarter_turn(Builder<RotaryOps>& b, Value x, Value cos, Value turned, Value sin) {
  const Paired parts = *as_paired(turned);
  const auto negation = parts.first.produced_by<ops::Neg>();
  // The matcher would try the other order too, but report why the first failed.
  if (columns_of(x).source != columns_of(parts.second).source) std::swap(x, cos);
  const Columns all = columns_of(x);
  if (!negation || all.size % 2 != 0 || columns_of(negation->input(0)) != partners_among(all, parts.pairing, 1) ||
      columns_of(parts.second) != partners_among(all, parts.pairing, 0))
    return refuse("the pairs (a, b) of one term are not (-b, a) in the other");
  if (cos.dim(-1) != all.size || sin.dim(-1) != all.size) return refuse("a table lacks a column for each element");
  return rotated(b, x, cos, sin, parts.pairing);
}

/// The factors of a product that only one node needs.
inline std::optional<std::pair<Value, Value>> lone_factors(Value x, bool swapped) {
  const auto product = x.use_count() == 1 ? x.produced_by<ops::Mul>() : std::nullopt;
  if (!product) return std::nullopt;
  return std::pair(product->input(swapped ? 1 : 0), product->input(swapped ? 0 : 1));
}

inline bool is_product_of(Value x, Value a, Value c) {
  return lone_factors(x, false) == std::pair(a, c) || lone_factors(x, true) == std::pair(a, c);
}

inline bool is_difference_and_sum(Value y) {
  const std::optional<Paired> parts = as_paired(y);
  return parts && comes_from<ops::Sub>(parts->first) && comes_from<ops::Add>(parts->second);
}

inline Replacement fuse_pair_formulas(Builder<RotaryOps>& b, Value y) {
  const Paired parts = *as_paired(y);
  const AnyNode difference = *parts.first.producer(), sum = *parts.second.producer();
  for (const unsigned order : {0U, 1U, 2U, 3U}) {
    const auto left = lone_factors(difference.input(0), (order & 1U) != 0);
    const auto right = lone_factors(difference.input(1), (order & 2U) != 0);
    if (!left || !right || parts.first.use_count() != 1 || parts.second.use_count() != 1) break;
    const auto [first, cos] = *left;
    const auto [second, sin] = *right;
    if (!(is_product_of(sum.input(0), second, cos) && is_product_of(sum.input(1), first, sin)) &&
        !(is_product_of(sum.input(1), second, cos) && is_product_of(sum.input(0), first, sin)))
      continue;
    const Columns firsts = columns_of(first);
    const Columns all{firsts.source, firsts.start, 1, 2 * firsts.size};
    if (firsts != partners_among(all, parts.pairing, 0) || columns_of(second) != partners_among(all, parts.pairing, 1))
      continue;
    if (cos.dim(-1) != firsts.size || sin.dim(-1) != firsts.size) return refuse("a table lacks a column for each pair");
    return rotated(b, adjacent_columns(b, all), cos, sin, parts.pairing);
  }
  return refuse("it is not (a cos - b sin, b cos + a sin) for the pairs of one value");
}

inline Replacement take_over_rest(Builder<RotaryOps>& b, Node<ops::Concat> concat, Node<ops::RotaryEmbedding> rotary) {
  const bool is_swapped = concat.input(0) != rotary.output();
  const Value part = is_swapped ? before_transpose(rotary.input(0), heads_for_length()) : rotary.input(0);
  if (!part || concat.input_count() != 2 || concat->axis != part.rank() - 1 ||
      (part.rank() == 3 && rotary->num_heads != 1))
    return refuse("the Concat does not lengthen each head");
  const Columns front = columns_of(part), back = columns_of(concat.input(1));
  if (front.step != 1 || back != Columns{front.source, front.start + front.size, 1, back.size})
    return refuse("the two parts are not the front and the rest of one value");
  ops::RotaryEmbedding op = *rotary;
  if (op.rotary_embedding_dim == 0) op.rotary_embedding_dim = front.size;
  const ops::Transpose swap{.perm = heads_for_length()};
  Values inputs = rotary.inputs();
  const Value whole = adjacent_columns(b, {front.source, front.start, 1, front.size + back.size});
  inputs[0] = is_swapped ? b(swap, whole) : whole;
  return is_swapped ? b(swap, b(op, inputs)) : b(op, inputs);
}

}  // namespace attention_rules

/// x * cos + turn(x) * sin = rotary_embedding(x, cos, sin), where turn makes (-b, a) of each pair (a, b)
struct FuseRotaryEmbedding {
  static constexpr auto turned = where(var<"turned">, "it pairs a value with a negated one",
                                       [](Value x) { return attention_rules::has_negated_part(x); });
  static constexpr auto pattern = is<ops::Add>(is<ops::Mul>(turned, var<"sin">), is<ops::Mul>(var<"x">, var<"cos">));
  using product = ops::RotaryEmbedding;
  using emits = attention_rules::RotaryOps;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    return attention_rules::fuse_quarter_turn(b, get<"x">(match), get<"cos">(match), get<"turned">(match),
                                              get<"sin">(match));
  }
};

/// (a * cos - b * sin, b * cos + a * sin) for the pairs (a, b) of x = rotary_embedding(x, cos, sin)
struct FuseRotaryPairs {
  static constexpr auto pattern = where(
      named<"y">(either(is<ops::Concat, "join">(rest<"parts">), is<ops::Reshape, "merge">(var<"stack">, var<"shape">))),
      "it pairs a difference with a sum", [](Value y) { return attention_rules::is_difference_and_sum(y); });
  using product = ops::RotaryEmbedding;
  using emits = attention_rules::RotaryOps;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    return attention_rules::fuse_pair_formulas(b, get<"y">(match));
  }
};

/// concat(rotary_embedding(x[..., :n]), x[..., n:]) = rotary_embedding(x), on the first n elements of each head
struct FusePartialRotary {
  static constexpr auto rotary = is<ops::RotaryEmbedding, "rotary">(var<"front">, var<"cos">, var<"sin">);
  static constexpr auto pattern = is<ops::Concat, "concat">(
      either(rotary, with<&ops::Transpose::perm>({0, 2, 1, 3}, is<ops::Transpose>(rotary))), var<"back">);
  static constexpr auto accuracy = Accuracy::exact;
  using product = ops::RotaryEmbedding;
  using emits = attention_rules::RotaryOps;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    return attention_rules::take_over_rest(b, get<"concat">(match), get<"rotary">(match));
  }
};

}  // namespace opmap::rules
