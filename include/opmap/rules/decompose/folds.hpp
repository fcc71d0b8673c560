#pragma once

// Reductions, from the elementwise op that they repeat or from TopK.

#include <type_traits>
#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/numerics.hpp"
#include "opmap/rules/decompose/reductions.hpp"

namespace opmap::rules {

/// What `Combine` gives for no elements.
template <class Combine>
Tensor neutral_element(DType dtype) {
  if (std::is_same_v<Combine, ops::Add>) return Tensor::scalar(dtype, 0);
  if (std::is_same_v<Combine, ops::Mul>) return Tensor::scalar(dtype, 1);
  return Tensor::scalar(dtype, std::is_same_v<Combine, ops::Max> ? -inf : inf);
}

/// `element`, in the shape of x but for a size of 1 at `axis`.
template <class Ops>
Term<Ops> one_layer_of(const Tensor& element, const Term<Ops>& x, std::int64_t axis) {
  Ints others(x.shape().size(), 1), own(x.shape().size(), 0);
  std::swap(nth(others, axis), nth(own, axis));
  const auto sizes = x.through(ops::Shape{}) * x.beside(Tensor::list(others)) + x.beside(Tensor::list(own));
  return x.beside(element).through(ops::Expand{}, sizes);
}

/// Reduces x as `node` does, by `along(x, axis)`, which keeps its axis.
template <class Ops, class Reduce, class Along>
Term<Ops> axis_by_axis(Term<Ops> x, Node<Reduce> node, const Along& along) {
  if (x.dtype() == boolean) throw_unsupported("it is for numbers");
  const Ints axes = ReduceScope(node).listed(x);
  if (axes.empty()) throw_unsupported("it has no axes");
  for (const std::int64_t axis : axes) x = along(x, axis);
  return node->keepdims != 0 ? x : x.squeeze(axes);
}

/// The input of a fold. Partial products and sums may leave the range of 16-bit floats.
template <class Combine, class Ops>
Term<Ops> widened_to_fold(const Term<Ops>& x) {
  return OpSet<ops::Max, ops::Min>::contains<Combine> ? x : x.widened();
}

/// reduce(x) = reduce(combine(the first half of x, the second half)), for static sizes
template <class Reduce, class Combine>
struct ReduceByHalving {
  using emits = OpSet<Combine, ops::Slice, ops::Squeeze, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<Reduce> node) {
    const auto halved = [](Term<emits> x, std::int64_t axis) {
      std::int64_t size = x.dim(axis).constant().value_or(0);
      if (size == 0) throw_unsupported("the size of axis ", axis, " is dynamic or 0");
      Values odd_ones;
      for (; size > 1; size /= 2) {
        const std::int64_t half = size / 2;
        if (size % 2 != 0) odd_ones.push_back(x.slice(axis, size - 1));
        x = x.slice(axis, 0, half).through(Combine{}, x.slice(axis, half, 2 * half));
      }
      for (const Value odd : odd_ones) x = x.through(Combine{}, odd);
      return x;
    };
    const auto given = b.term(node.input(0));
    return axis_by_axis(widened_to_fold<Combine>(given), node, halved).to(given.dtype());
  }
};

/// reduce(x) = combine(... combine(neutral, x[0]) ..., x[n - 1]), for sizes that are dynamic or 0
template <class Reduce, class Combine>
struct ReduceInLoop {
  using emits = OpSet<Combine, ops::Loop, ops::Shape, ops::Gather, ops::Reshape, ops::Expand, ops::Squeeze, ops::Add,
                      ops::Mul, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<Reduce> node) {
    const auto given = b.term(node.input(0));
    if (static_extent(given, ReduceScope(node).listed(given)).value_or(0) > 0) return refuse("its sizes are static");
    const auto looped = [&](const Term<emits>& x, std::int64_t axis) {
      const auto start = one_layer_of(neutral_element<Combine>(x.dtype()), x, axis);
      const std::vector carried{Type(i64, {}), Type(boolean, {}), Type(x.dtype(), start.shape())};
      const Body step = b.body(carried, [&](Builder<emits>& in, const Values& state) {
        const auto layer = x.gather(axis, in.term(ops::Reshape{}, state[0], Ints{1}));
        return Values{state[1], in.term(Combine{}, state[2], layer)};
      });
      return b.term(ops::Loop{}, x.size(axis), Tensor::scalar(boolean, 1), start, step);
    };
    return axis_by_axis(widened_to_fold<Combine>(given), node, looped).to(given.dtype());
  }
};

/// max(x) = top_1(x), and so for min, for integers, which have no NaN
template <class Reduce, class Combine>
struct ReduceAsTopK {
  static constexpr bool is_special_case = true;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::TopK, ops::Squeeze, ops::Concat, ops::Shape, ops::Mul, ops::Add, ops::Expand>;
  static Replacement apply(Builder<emits>& b, Node<Reduce> node) {
    if (!is_integer(node.input(0).dtype())) return refuse("runtimes differ on where NaN sorts");
    return axis_by_axis(b.term(node.input(0)), node, [&](Term<emits> x, std::int64_t axis) {
      require_rows_for_top_k(b, x, axis);
      if (!never_zero(x, x.dim(axis)))
        x = concat(axis, {x, one_layer_of(neutral_element<Combine>(x.dtype()), x, axis)});
      return x.through(ops::TopK{.axis = axis, .largest = std::is_same_v<Combine, ops::Max> ? 1 : 0}, Ints{1});
    });
  }
};

}  // namespace opmap::rules
