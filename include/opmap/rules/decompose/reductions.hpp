#pragma once

// Reductions, by each other.

#include <type_traits>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/along_axes.hpp"
#include "opmap/rules/simplify/operands.hpp"

namespace opmap::rules {

/// What a Reduce op reduces over. The axes may be computed.
struct ReduceScope {
  Value axes;  ///< Omitted for an empty list.
  std::int64_t keepdims;
  std::int64_t noop_with_empty_axes;

  template <class Op>
  explicit ReduceScope(Node<Op> node) : keepdims(node->keepdims), noop_with_empty_axes(node->noop_with_empty_axes) {
    const Value given = node.input(1);
    if (given && !(given.has_rank() && given.shape() == Shape{Dim(0)})) axes = given;
  }

  [[nodiscard]] bool is_nothing() const { return !axes && noop_with_empty_axes != 0; }

  /// Throws, and so refuses, unless they are constant.
  [[nodiscard]] Ints listed(Value x) const {
    if (is_nothing()) return {};
    return axes ? constant_axes(axes, x.rank()) : axis_range(0, x.rank());
  }

  [[nodiscard]] ReduceScope keeping_axes() const {
    ReduceScope kept = *this;
    kept.keepdims = 1;
    return kept;
  }
};

template <class Reduce, class Ops>
Term<Ops> reduced(const Term<Ops>& x, const ReduceScope& over) {
  if (over.is_nothing()) return x;
  const bool may_be_empty = over.axes && !over.axes.is_constant();
  const Reduce op{.keepdims = over.keepdims, .noop_with_empty_axes = may_be_empty ? over.noop_with_empty_axes : 0};
  return x.through(op, over.axes);
}

/// Integers as f64, and floats with at least 32 bits.
template <class Ops>
Term<Ops> as_reals(const Term<Ops>& x) {
  return is_integer(x.dtype()) ? x.to(f64) : x.widened();
}

/// reduce(x, no axes) = x
template <class Reduce>
struct ReduceOfNoAxes {
  static constexpr bool is_special_case = true;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<>;
  static Replacement apply(Builder<emits>&, Node<Reduce> node) {
    if (!ReduceScope(node).is_nothing()) return refuse("it has axes");
    return node.input(0);
  }
};

/// reduce(x, axes) = squeeze(reduce(x, axes, keepdims), axes), and the other way round with unsqueeze
template <class Reduce>
struct WithOtherKeepdims {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<Reduce, ops::Squeeze, ops::Unsqueeze>;
  static Replacement apply(Builder<emits>& b, Node<Reduce> node) {
    Ints axes;
    if constexpr (requires { node->axis; })
      axes = {node->axis};
    else
      axes = ReduceScope(node).listed(node.input(0));
    if (axes.empty()) return refuse("it has no axes");
    Reduce other = *node;
    other.keepdims = node->keepdims != 0 ? 0 : 1;
    const auto y = b.term(other, node.inputs());
    return other.keepdims != 0 ? y.squeeze(axes) : y.unsqueeze(axes);
  }
};

/// mean(x) = sum(x) / count
struct ReduceMeanViaSum {
  using emits = OpSet<ops::ReduceSum, ops::Div, ops::Shape, ops::Gather, ops::Mul, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::ReduceMean> mean) {
    const auto x = b.term(mean.input(0));
    if (x.dtype() == u64) return refuse("a sum of u64 may overflow");
    const Ints axes = ReduceScope(mean).listed(x);
    if (axes.empty()) return x;
    const auto sum = (is_integer(x.dtype()) ? x.to(i64) : x.widened()).sum(axes, mean->keepdims != 0);
    Terms<emits> sizes;
    for (const std::int64_t axis : axes) sizes.push_back(x.size(axis));
    return (sum / b.product(sizes).to(sum.dtype())).to(x.dtype());
  }
};

/// mean(x) = sum(x) / (size(x) / size(sum(x))), for axes that are computed
struct ReduceMeanBySizes {
  using emits = OpSet<ops::ReduceSum, ops::Div, ops::Size, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::ReduceMean> mean) {
    const auto x = b.term(mean.input(0));
    const ReduceScope over(mean);
    require_floats(x);
    if (x.has_rank() && (!over.axes || over.axes.is_constant())) return refuse("its axes are known");
    const auto sum = reduced<ops::ReduceSum>(x.widened(), over);
    const auto count = x.through(ops::Size{}).to(sum.dtype()) / sum.through(ops::Size{}).to(sum.dtype());
    return (sum / count).to(x.dtype());
  }
};

/// sum(x) = mean(x) count
struct ReduceSumViaMean {
  using emits = OpSet<ops::ReduceMean, ops::Mul>;
  static Replacement apply(Builder<emits>& b, Node<ops::ReduceSum> sum) {
    const auto x = b.term(sum.input(0));
    require_floats(x);
    const std::int64_t size = static_extent(x, ReduceScope(sum).listed(x)).value_or(0);
    if (size == 0) return refuse("there may be no elements, which have no mean");
    if (algebra::last_digit_shows(sum.output())) return refuse("a count may be off by its last digit, which shows");
    return reduced<ops::ReduceMean>(x, ReduceScope(sum)) * size;
  }
};

/// sum(x) = x times a column of ones, axis by axis
struct ReduceSumAsMatMul {
  using emits = OpSet<ops::MatMul, ops::Transpose, ops::Squeeze, ops::Expand, ops::Shape, ops::Gather, ops::Concat>;
  static Replacement apply(Builder<emits>& b, Node<ops::ReduceSum> sum) {
    auto x = b.term(sum.input(0));
    const Ints axes = ReduceScope(sum).listed(x);
    for (const std::int64_t axis : axes) {
      const Ints swap = swapping_with_last(axis, x.rank());
      const auto size = b.term(ops::Shape{}, x).gather(0, b.term(Tensor::list({axis})));
      const auto ones = x.beside(1).through(ops::Expand{}, size.through(ops::Concat{.axis = 0}, Ints{1}));
      x = matmul(x.transpose(swap), ones).transpose(swap);
    }
    return sum->keepdims != 0 ? x : x.squeeze(axes);
  }
};

/// l1(x) = sum(|x|)
struct ReduceL1ViaSum {
  using emits = OpSet<ops::ReduceSum, ops::Abs>;
  static Replacement apply(Builder<emits>& b, Node<ops::ReduceL1> node) {
    return reduced<ops::ReduceSum>(abs(b.term(node.input(0))), ReduceScope(node));
  }
};

/// sum_square(x) = sum(x^2)
struct ReduceSumSquareViaSum {
  using emits = OpSet<ops::ReduceSum, ops::Mul, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::ReduceSumSquare> node) {
    const auto x = b.term(node.input(0));
    return reduced<ops::ReduceSum>(square(x.widened()), ReduceScope(node)).to(x.dtype());
  }
};

/// l2(x) = sqrt(sum(x^2))
struct ReduceL2ViaSum {
  using emits = OpSet<ops::ReduceSum, ops::Mul, ops::Sqrt, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::ReduceL2> node) {
    const auto x = b.term(node.input(0));
    return sqrt(reduced<ops::ReduceSum>(square(as_reals(x)), ReduceScope(node))).to(x.dtype());
  }
};

/// log_sum(x) = log(sum(x))
struct ReduceLogSumViaSum {
  using emits = OpSet<ops::ReduceSum, ops::Log, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::ReduceLogSum> node) {
    const auto x = b.term(node.input(0));
    return log(reduced<ops::ReduceSum>(as_reals(x), ReduceScope(node))).to(x.dtype());
  }
};

/// log_sum_exp(x) = log(sum(exp(x - m))) + m, where m is max(x), clipped to be finite
struct ReduceLogSumExpViaSum {
  using emits = OpSet<ops::ReduceSum, ops::ReduceMax, ops::Clip, ops::Sub, ops::Add, ops::Exp, ops::Log, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::ReduceLogSumExp> node) {
    require_floats(node.input(0));  // Runtimes differ on where to truncate for integers.
    const ReduceScope over(node);
    const auto x = b.term(node.input(0)).widened();
    const double largest = largest_finite(x.dtype());
    const auto m = clip(reduced<ops::ReduceMax>(x, over.keeping_axes()), -largest, largest);
    const auto shifted = log(reduced<ops::ReduceSum>(exp(x - m), over));
    return (shifted + (over.keepdims != 0 ? m : reduced<ops::ReduceMax>(m, over))).to(node.input(0).dtype());
  }
};

/// min(x) = flip(max(flip(x))) and the other way round, where flip(x) is -x for floats and ~x for integers
template <class Reduce>
struct ReduceByNegation {
  using Opposite = std::conditional_t<std::is_same_v<Reduce, ops::ReduceMin>, ops::ReduceMax, ops::ReduceMin>;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<Opposite, ops::Neg, ops::BitwiseNot>;
  static Replacement apply(Builder<emits>& b, Node<Reduce> node) {
    if (node.input(0).dtype() == boolean) return refuse("it is for numbers");
    const auto flip = [](const Term<emits>& x) { return is_float(x.dtype()) ? -x : x.through(ops::BitwiseNot{}); };
    return flip(reduced<Opposite>(flip(b.term(node.input(0))), ReduceScope(node)));
  }
};

/// max(x) = 0 < sum(x), and min(x) = sum(not x) < 1, for bool
template <class Reduce>
struct ReduceBoolViaSum {
  static constexpr bool is_special_case = true;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::ReduceSum, ops::Cast, ops::Less, ops::Not>;
  static Replacement apply(Builder<emits>& b, Node<Reduce> node) {
    const auto x = b.term(node.input(0));
    if (x.dtype() != boolean) return refuse("it is for bool");
    if (std::is_same_v<Reduce, ops::ReduceMax>) return reduced<ops::ReduceSum>(x.to(f32), ReduceScope(node)) > 0;
    return reduced<ops::ReduceSum>((~x).to(f32), ReduceScope(node)) < 1;
  }
};

/// global_average_pool(x) = the mean over all axes but the first two
struct GlobalAveragePoolAsMean {
  using emits = OpSet<ops::ReduceMean>;
  static Replacement apply(Builder<emits>& b, Node<ops::GlobalAveragePool> pool) {
    const Value x = pool.input(0);
    return x.rank() <= 2 ? x : b(ops::ReduceMean{}, x, axis_range(2, x.rank()));
  }
};

}  // namespace opmap::rules
