#pragma once

// Reductions and running totals from the elementwise op that they repeat, and the positions of extremes.

#include <algorithm>
#include <limits>
#include <type_traits>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/reductions.hpp"

namespace opmap::rules::math {

/// What `Combine` gives for no elements.
template <class Combine>
Tensor neutral_element(DType dtype) {
  return Tensor::scalar(dtype, std::is_same_v<Combine, ops::Mul>   ? 1
                               : std::is_same_v<Combine, ops::Add> ? 0
                               : std::is_same_v<Combine, ops::Max> ? -endless
                                                                   : endless);
}

/// `element`, in the shape of x but for a size of 1 at `axis`. Emits Shape, Mul, Add and Expand.
inline Term one_layer_of(const Tensor& element, Term x, std::int64_t axis) {
  Ints others(x.shape().size(), 1), own(x.shape().size(), 0);
  std::swap(others[static_cast<std::size_t>(axis)], own[static_cast<std::size_t>(axis)]);
  const Term sizes = x.through(ops::Shape{}) * x.beside(Tensor::list(others)) + x.beside(Tensor::list(own));
  return x.beside(element).through(ops::Expand{}, sizes.value());
}

/// Reduces the input of `node` by `along(x, axis)`, which keeps its axis. Emits Squeeze.
template <class Reduce, class Along>
Term axis_by_axis(Term x, Node<Reduce> node, const Along& along) {
  if (x.dtype() == boolean) throw_unsupported("it is for numbers");
  const Ints axes = Over(node).listed(x);
  if (axes.empty()) throw_unsupported("it has no axes");
  for (const std::int64_t axis : axes) x = along(x, axis);
  return node->keepdims != 0 ? x : x.through(ops::Squeeze{}, axes);
}

/// The input of a fold. Partial products and sums may leave the range of 16-bit floats. Emits Cast.
template <class Combine>
Term to_fold(Term x) {
  const bool is_extreme = std::is_same_v<Combine, ops::Max> || std::is_same_v<Combine, ops::Min>;
  return is_extreme || !is_float(x.dtype()) ? x : x.wide();
}

/// Moves elements along the axis of a running total, which may be computed, and fills in the neutral element.
/// Emits Reshape, Cast, Shape, Gather, Pad, Slice, Mul and Add.
class Shifter {
 public:
  Shifter(Term x, Value axis, bool reverse, Tensor neutral)
      : axis_(x.beside(axis).as(i64).through(ops::Reshape{}, Ints{1})),
        size_(x.through(ops::Shape{}).through(ops::Gather{}, axis_.value())),
        pads_(x.beside(unit_pads(x.shape().size(), reverse))
                  .through(ops::Gather{}, axis_.value())
                  .through(ops::Reshape{}, Ints{-1})),
        reverse_(reverse),
        neutral_(std::move(neutral)) {}

  /// Of the axis, as a list of one.
  [[nodiscard]] Value size() const { return size_; }

  /// `by` is a list of one.
  [[nodiscard]] Term operator()(Term x, Value by) const {
    const Term step = x.beside(by);
    const Term padded = x.through(ops::Pad{}, (step * pads_).value(), neutral_);
    const Term first = reverse_ ? step : x.beside(Tensor::list({0}));
    return padded.through(ops::Slice{}, first.value(), reverse_ ? (step + size_).value() : size(), axis_.value());
  }

 private:
  /// Row k pads axis k by one.
  static Tensor unit_pads(std::size_t rank, bool at_end) {
    Ints table(2 * rank * rank);
    for (std::size_t k = 0; k < rank; ++k) table[(2 * rank * k) + (at_end ? rank : 0) + k] = 1;
    return Tensor::of(i64, {static_cast<std::int64_t>(rank), 2 * static_cast<std::int64_t>(rank)}, table);
  }

  Term axis_, size_, pads_;
  bool reverse_;
  Tensor neutral_;
};

/// A bound on the size of the axis of a running total.
inline std::optional<std::int64_t> longest_run(Value x, Value axis) {
  if (axis.is_constant()) return x.dim(axis.constant().at<std::int64_t>(0)).constant();
  const std::optional<Ints> sizes = static_sizes(x.shape());
  return sizes && !sizes->empty() ? std::optional(*std::max_element(sizes->begin(), sizes->end())) : std::nullopt;
}

}  // namespace opmap::rules::math

namespace opmap::rules {

/// reduce(x) = reduce(combine(the first half of x, the second half)), for static sizes
template <class Reduce, class Combine>
struct ReduceByHalving {
  using emits = OpSet<Combine, ops::Slice, ops::Squeeze, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<Reduce> node) {
    using namespace math;
    const auto halved = [](Term x, std::int64_t axis) {
      std::int64_t size = x.dim(axis).constant().value_or(0);
      if (size == 0) throw_unsupported("the size of axis ", axis, " is dynamic or 0");
      Values odd_ones;
      for (; size > 1; size /= 2) {
        if (size % 2 != 0) odd_ones.push_back(part_of(x, axis, size - 1));
        const auto front = part_of(x, axis, 0, size / 2);
        x = front.template with<Combine>(part_of(x, axis, size / 2, size / 2 * 2));
      }
      for (const Value odd : odd_ones) x = x.template with<Combine>(odd);
      return x;
    };
    return axis_by_axis(to_fold<Combine>(Term(b, node.input(0))), node, halved).as(node.input(0).dtype());
  }
};

/// reduce(x) = combine(... combine(neutral, x[0]) ..., x[n - 1]), for sizes that are dynamic or 0
template <class Reduce, class Combine>
struct ReduceInLoop {
  using emits = OpSet<Combine, ops::Loop, ops::Shape, ops::Gather, ops::Reshape, ops::Expand, ops::Squeeze, ops::Add,
                      ops::Mul, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<Reduce> node) {
    using namespace math;
    const Term given(b, node.input(0));
    if (static_extent(given, Over(node).listed(given)).value_or(0) > 0) return refuse("its sizes are static");
    const auto looped = [&](Term x, std::int64_t axis) {
      const auto start = one_layer_of(neutral_element<Combine>(x.dtype()), x, axis);
      const Body body = b.body({Type(i64, {}), Type(boolean, {}), Type(x.dtype(), start.shape())},
                               [&](Builder<emits>& in, const Values& state) {
                                 const Value layer =
                                     in(ops::Gather{.axis = axis}, x.value(), in(ops::Reshape{}, state[0], Ints{1}));
                                 return Values{state[1], in(Combine{}, state[2], layer)};
                               });
      return size_along(x, axis).through(ops::Loop{}, Tensor::scalar(boolean, 1), start.value(), body);
    };
    return axis_by_axis(to_fold<Combine>(given), node, looped).as(given.dtype());
  }
};

/// max(x) = top_1(x), and so for min, for integers, which have no NaN
template <class Reduce, class Combine>
struct ReduceAsTopK {
  static constexpr bool is_special_case = true;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::TopK, ops::Squeeze, ops::Concat, ops::Shape, ops::Mul, ops::Add, ops::Expand>;
  static Replacement apply(Builder<emits>& b, Node<Reduce> node) {
    using namespace math;
    if (!is_integer(node.input(0).dtype())) return refuse("runtimes differ on where NaN sorts");
    return axis_by_axis(Term(b, node.input(0)), node, [](Term x, std::int64_t axis) {
      if (!never_zero(x, x.dim(axis)))
        x = x.through(ops::Concat{.axis = axis}, one_layer_of(neutral_element<Combine>(x.dtype()), x, axis).value());
      return x.through(ops::TopK{.axis = axis, .largest = std::is_same_v<Combine, ops::Max> ? 1 : 0}, Ints{1});
    });
  }
};

/// running(x) = y, after y = combine(y, shift(y, step)) for the steps 1, 2, 4, ..., for a static size
template <class Running, class Combine>
struct RunningByDoubling {
  using emits = OpSet<ops::Add, ops::Mul, ops::Pad, ops::Slice, ops::Shape, ops::Gather, ops::Reshape, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<Running> node) {
    using namespace math;
    auto y = to_fold<Combine>(Term(b, node.input(0)));
    const std::optional<std::int64_t> size = longest_run(y, node.input(1));
    if (!size) return refuse("the size of its axis is dynamic");
    const Shifter shifted(y, node.input(1), node->reverse != 0, neutral_element<Combine>(y.dtype()));
    if (node->exclusive != 0) y = shifted(y, y.beside(Tensor::list({1})));
    for (std::int64_t step = 1; step < *size; step *= 2)
      y = y.template with<Combine>(shifted(y, y.beside(Tensor::list({step}))));
    return y.as(node.input(0).dtype());
  }
};

/// running(x) = y, after y = combine(y, shift(y, step)) in a loop that doubles the step, for a dynamic size
template <class Running, class Combine>
struct RunningInLoop {
  using emits = OpSet<ops::Add, ops::Mul, ops::Pad, ops::Slice, ops::Shape, ops::Gather, ops::Reshape, ops::Cast,
                      ops::Loop, ops::Less>;
  static Replacement apply(Builder<emits>& b, Node<Running> node) {
    using namespace math;
    auto y = to_fold<Combine>(Term(b, node.input(0)));
    if (longest_run(y, node.input(1))) return refuse("the size of its axis is static");
    const Shifter shifted(y, node.input(1), node->reverse != 0, neutral_element<Combine>(y.dtype()));
    const Value one = y.beside(Tensor::list({1}));
    const Type carried(y.dtype(), y.shape());
    if (node->exclusive != 0) y = shifted(y, one);
    const Body body = b.body({Type(i64, {}), Type(boolean, {}), carried, Type(i64, {1})},
                             [&](Builder<emits>& in, const Values& state) {
                               const Term total(in, state[2]);
                               const auto step = Term(in, state[3]) * 2;
                               const auto goes_on = (step < shifted.size()).through(ops::Reshape{}, Ints{});
                               return Values{goes_on, total.template with<Combine>(shifted(total, state[3])), step};
                             });
    const Values results = b.outputs(2, ops::Loop{}, none, Tensor::scalar(boolean, 1), y.value(), one, body);
    return y.beside(results[0]).as(node.input(0).dtype());
  }
};

/// argmax(x) = the index of top_1(x), and so for argmin. The last of equal ones is the first from behind.
template <class Arg>
struct ArgExtremeAsTopK {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::TopK, ops::Squeeze, ops::Slice, ops::Sub, ops::Shape, ops::Gather>;
  static Replacement apply(Builder<emits>& b, Node<Arg> node) {
    const auto x = term_of(b, node.input(0));
    const Ints axis{node->axis};
    for (std::int64_t other = 0; other < x.rank() && b.has_quirk(Quirk::top_k_needs_rows); ++other) {
      const bool may_lack_rows = other != positive_axis(node->axis, x.rank()) && !never_zero(x, x.dim(other));
      if (may_lack_rows) b.assume(Assumption::nonempty);  // ONNX Runtime 1.26 crashes on such a TopK.
    }
    const bool from_behind = node->select_last_index != 0;
    const Value searched =
        from_behind ? x.through(ops::Slice{}, Ints{-1}, Ints{std::numeric_limits<std::int64_t>::min()}, axis, Ints{-1})
                    : x;
    const ops::TopK top{.axis = node->axis, .largest = std::is_same_v<Arg, ops::ArgMax> ? 1 : 0};
    auto index = x.beside(b.outputs(2, top, searched, Ints{1})[1]);
    if (from_behind) index = size_along(x, node->axis) - 1 - index;
    return node->keepdims != 0 ? index : index.through(ops::Squeeze{}, axis);
  }
};

/// argmax(x) = the least, or else the greatest, of the positions at which x is not below max(x), and so for argmin
template <class Arg, class Reduce>
struct ArgExtremeViaReduce {
  static constexpr auto accuracy = Accuracy::exact;
  using emits =
      OpSet<Reduce, ops::Less, ops::Where, ops::Neg, ops::Range, ops::Shape, ops::Gather, ops::Unsqueeze, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<Arg> node) {
    constexpr bool is_largest = std::is_same_v<Arg, ops::ArgMax>;
    constexpr std::int64_t most_in_f32 = std::int64_t{1} << 24;
    constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max();
    const auto x = term_of(b, node.input(0));
    const std::int64_t axis = positive_axis(node->axis, x.rank());
    if (x.dim(axis).constant().value_or(0) > most) return refuse("its axis has over ", most, " elements");
    const DType counter = provably_at_most(x.dim(axis), most_in_f32) ? f32 : i32;
    const auto beyond = static_cast<double>(counter == f32 ? 2 * most_in_f32 : most);
    const auto extreme = x.through(Reduce{}, Ints{axis});
    const auto misses = is_largest ? x < extreme : extreme < x;
    // One reduction finds either end, if the positions are negated for the other.
    const bool negates = is_largest != (node->select_last_index != 0);
    const auto positions = lined_up(positions_along(x, axis).as(counter), axis, x.rank());
    const auto keys = pick(misses, is_largest ? -beyond : beyond, negates ? -positions : positions);
    const auto found = keys.through(Reduce{.keepdims = node->keepdims}, Ints{axis});
    return (negates ? -found : found).as(i64);
  }
};

}  // namespace opmap::rules
