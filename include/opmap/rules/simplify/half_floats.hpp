#pragma once

// Forms that stay within the range and the digits of f16. They run for a target without f32.

#include <algorithm>
#include <cmath>

#include "opmap/rewrite/language.hpp"
#include "opmap/rewrite/value_range.hpp"

namespace opmap::rules {

/// v = factor (a sum or mean of squares) + epsilon
struct SumOfSquares {
  /// Throws, and so refuses, on any other value.
  explicit SumOfSquares(Value v) {
    epsilon = take_number<ops::Add>(v).value_or(0);
    factor = take_number<ops::Mul>(v).value_or(1);
    const std::optional<AnyNode> node = v.producer();
    if (!node || !is_any<ops::ReduceMean, ops::ReduceSum, ops::Add>(*node)) throw_unsupported("it is no sum");
    if (!(epsilon >= 0 && factor > 0)) throw_unsupported("it may be negative");
    bases = {base_of(node->input(0))};
    if (node->is<ops::Add>()) bases.push_back(base_of(node->input(1)));
    sum = v;
  }

  Value sum;
  Values bases;
  double factor = 1;
  double epsilon = 0;

 private:
  /// If v is `op(rest, number)`, it becomes the rest.
  template <class Op>
  static std::optional<double> take_number(Value& v) {
    const auto node = v.produced_by<Op>();
    for (std::size_t k = 0; node && k < 2; ++k) {
      const Value rest = node->input(1 - k);
      const std::optional<double> number = single_number(node->input(k));
      if (!number || !broadcasts_into(node->input(k), rest)) continue;
      v = rest;
      return number;
    }
    return std::nullopt;
  }

  static Value base_of(Value square) {
    const auto product = square.produced_by<ops::Mul>();
    const auto power = square.produced_by<ops::Pow>();
    const bool is_power =
        power && single_number(power->input(1)) == 2 && broadcasts_into(power->input(1), power->input(0));
    if (!is_power && !(product && product->input(0) == product->input(1))) throw_unsupported("a term is no square");
    const Value base = square.producer()->input(0);
    if (const auto clip = base.produced_by<ops::Clip>(); clip && single_number(clip->input(1)) == -1)
      throw_unsupported("it is scaled already");
    return base;
  }
};

/// sqrt(mean(x^2) + epsilon) = m sqrt(mean((x/m)^2) + epsilon/m^2), where m is the largest |x|; also with a sum, and
/// with x^2 + y^2. No square then overflows, and the largest does not underflow.
struct ScaleBeforeSquaring {
  static constexpr auto pattern = is<ops::Sqrt>(var<"v">);
  using emits = JoinOps<OpSet<ops::Sqrt, ops::Abs, ops::Clip, ops::Add, ops::Mul, ops::Div>,
                        OpSet<ops::ReduceMax, ops::ReduceMean, ops::ReduceSum>>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value v = get<"v">(match);
    if (v.dtype() != f32) return refuse("it is not in f32");
    const SumOfSquares parts(v);
    const double least = std::max(std::sqrt(parts.epsilon), smallest_normal(f16));
    const auto [m, sum] = scaled_sum(b, parts, least);
    if (parts.epsilon == 0) return m * sqrt(sum * parts.factor);
    const double share = std::max(parts.epsilon / (least * least), smallest_normal(f16));
    return m * sqrt((sum * parts.factor) + (scaled_square(b.term(least, f32), m) * round_to(f32, share)));
  }

 private:
  using Step = Term<emits>;

  /// The Clip changes nothing, but shows the bound.
  static Step scaled_square(const Step& x, const Step& m) { return square(clip(x / m, -1, 1)); }

  /// m, and the sum over m^2.
  static std::pair<Step, Step> scaled_sum(Builder<emits>& b, const SumOfSquares& parts, double least) {
    const auto raised = [&](const Step& m) { return m.through(ops::Clip{}, m.beside(least)); };
    const Step x = b.term(parts.bases[0]);
    if (parts.bases.size() == 2) {
      const Step y = b.term(parts.bases[1]), m = raised(abs(x) + abs(y));
      return {m, scaled_square(x, m) + scaled_square(y, m)};
    }
    const auto reduced = [&]<class Reduce>(Node<Reduce> node) -> std::pair<Step, Step> {
      const Value axes = node.input(1);
      if (node->noop_with_empty_axes != 0) throw_unsupported("it may reduce nothing");
      const Step m = raised(abs(x).through(ops::ReduceMax{}, axes));
      const Step sum = scaled_square(x, m).through(*node, axes);
      return {node->keepdims != 0 ? m : m.through(ops::ReduceMax{.keepdims = 0}, axes), sum};
    };
    const auto mean = parts.sum.produced_by<ops::ReduceMean>();
    return mean ? reduced(*mean) : reduced(*parts.sum.produced_by<ops::ReduceSum>());
  }
};

/// sin(position frequency) = a lookup in a table, and so for cos, where the positions are integers of a known range.
/// It also serves a target without those ops.
struct TabulateAngles {
  static constexpr auto accuracy = Accuracy::exact;
  static constexpr auto pattern = named<"wave">(either(is<ops::Sin>(var<"angle">), is<ops::Cos>(var<"angle">)));
  using emits =
      JoinOps<OpSet<ops::Gather, ops::Cast, ops::Add, ops::Mul, ops::Transpose>, OpSet<ops::Concat, ops::Reshape>>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    return looked_up(b, get<"angle">(match), comes_from<ops::Sin>(get<"wave">(match)));
  }

 private:
  using Step = Term<emits>;

  /// The steps from the values that `source` takes up to `moved`, on what it gives for those. Absent if it is no move.
  static std::optional<Step> moved_like(Value moved, FunctionRef<Step(Value)> source) {
    const std::optional<AnyNode> node = moved.producer();
    if (!node || !moved.has_rank()) return std::nullopt;
    if (const auto transpose = node->as<ops::Transpose>()) return source(node->input(0)).through(**transpose);
    if (const auto sizes = static_sizes(moved.shape()); sizes && only(Work::reshapes, *node))
      return source(node->input(0)).through(ops::Reshape{.allowzero = 1}, *sizes);
    const auto join = node->as<ops::Concat>();
    if (!join) return std::nullopt;
    Terms<emits> pieces;
    for (const Value piece : node->inputs())
      pieces.push_back(!pieces.empty() && piece == node->input(0) ? pieces[0] : source(piece));
    return concat((*join)->axis, pieces);
  }

  static Step positions_in(Builder<emits>& b, Value x, ValueRange& range) {
    if (const auto moved = moved_like(x, [&](Value piece) { return positions_in(b, piece, range); })) return *moved;
    const auto cast = x.produced_by<ops::Cast>();
    if (!cast || !is_integer(cast->input(0).dtype())) throw_unsupported("no factor of its angle is an integer");
    range = range.with(RangeFinder().of(cast->input(0)));
    return b.term(cast->input(0)).to(i32);
  }

  static Step looked_up(Builder<emits>& b, Value angle, bool is_sine) {
    constexpr double most_entries = 0x1p23;
    if (const auto moved = moved_like(angle, [&](Value piece) { return looked_up(b, piece, is_sine); })) return *moved;
    const std::optional<AnyNode> product = angle.producer();
    const bool is_outer = product && product->is<ops::MatMul>() && product->input(0).rank() > 1 &&
                          product->input(1).rank() > 1 && product->input(0).dim(-1) == 1;
    if (!is_outer && !comes_from<ops::Mul>(angle)) throw_unsupported("its angle is no product");
    const std::size_t fixed = product->input(0).is_constant() ? 0 : 1;
    const Tensor frequencies = product->input(fixed).constant();
    ValueRange range;
    const Step positions = positions_in(b, product->input(1 - fixed), range);
    const auto width = static_cast<std::int64_t>(frequencies.size());
    if ((range.high - range.low + 1) * static_cast<double>(width) > most_entries)
      throw_unsupported("its table would be too large; --input-range bounds the positions");

    const auto low = static_cast<std::int64_t>(range.low), end = static_cast<std::int64_t>(range.high) + 1;
    const Tensor all_positions = Tensor::of(angle.dtype(), {end - low, 1}, axis_range(low, end));
    const Value angles = b.compute(ops::Mul{}, all_positions, frequencies.reshaped({width}));
    const Value waves = is_sine ? b.compute(ops::Sin{}, angles) : b.compute(ops::Cos{}, angles);
    const Step table = positions.beside(waves.constant().reshaped({(end - low) * width}));
    const Tensor columns = Tensor::of(i32, frequencies.shape(), axis_range(-low * width, (1 - low) * width));
    return table.gather(0, (positions * width) + positions.beside(columns));
  }
};

}  // namespace opmap::rules
