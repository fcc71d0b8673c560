#pragma once

// Reductions, by each other.

#include <type_traits>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/math_terms.hpp"

namespace opmap::rules::math {

/// What a Reduce op reduces over. The axes may be computed.
struct Over {
  Value axes;  ///< Omitted for an empty list.
  std::int64_t keepdims;
  std::int64_t noop_with_empty_axes;

  template <class Op>
  explicit Over(Node<Op> node) : keepdims(node->keepdims), noop_with_empty_axes(node->noop_with_empty_axes) {
    const Value given = node.input(1);
    if (given && !(given.has_rank() && given.shape() == Shape{0})) axes = given;
  }

  [[nodiscard]] bool is_nothing() const { return !axes && noop_with_empty_axes != 0; }

  /// Throws, and so refuses, unless they are constant.
  [[nodiscard]] Ints listed(Value x) const {
    return axes ? constant_axes(axes, x.rank()) : is_nothing() ? Ints() : axis_range(0, x.rank());
  }

  [[nodiscard]] Over keeping_axes() const {
    Over kept = *this;
    kept.keepdims = 1;
    return kept;
  }
};

template <class Op>
Term reduced(Term x, const Over& over) {
  if (over.is_nothing()) return x;
  const bool may_be_empty = over.axes && !over.axes.is_constant();
  return x.through(Op{.keepdims = over.keepdims, .noop_with_empty_axes = may_be_empty ? over.noop_with_empty_axes : 0},
                   over.axes);
}

/// Floats of at least 32 bits: integers as f64. Emits Cast.
inline Term as_reals(Term x) { return is_integer(x.dtype()) ? x.as(f64) : x.wide(); }

}  // namespace opmap::rules::math

namespace opmap::rules {

/// reduce(x, no axes) = x
template <class Reduce>
struct ReduceOfNoAxes {
  static constexpr bool is_special_case = true;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<>;
  static Replacement apply(Builder<emits>&, Node<Reduce> node) {
    if (!math::Over(node).is_nothing()) return refuse("it has axes");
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
      axes = math::Over(node).listed(node.input(0));
    if (axes.empty()) return refuse("it has no axes");
    Reduce other = *node;
    other.keepdims = node->keepdims != 0 ? 0 : 1;
    const Value y = b(other, node.inputs());
    return other.keepdims != 0 ? b(ops::Squeeze{}, y, axes) : b(ops::Unsqueeze{}, y, axes);
  }
};

/// mean(x) = sum(x) / count
struct ReduceMeanViaSum {
  using emits = OpSet<ops::ReduceSum, ops::Div, ops::Shape, ops::Gather, ops::Mul, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::ReduceMean> mean) {
    const auto x = term_of(b, mean.input(0));
    if (x.dtype() == u64) return refuse("a sum of u64 may overflow");
    const Ints axes = math::Over(mean).listed(x);
    if (axes.empty()) return x;
    const auto sum =
        (is_integer(x.dtype()) ? x.as(i64) : x.wide()).through(ops::ReduceSum{.keepdims = mean->keepdims}, axes);
    const auto size = x.beside(extent(b, x, x.through(ops::Shape{}), axes, false));
    return (sum / (size.is_constant() ? sum.beside(size.constant().at(0)) : size.as(sum.dtype()))).as(x.dtype());
  }
};

/// mean(x) = sum(x) / (size(x) / size(sum(x))), for axes that are computed
struct ReduceMeanBySizes {
  using emits = OpSet<ops::ReduceSum, ops::Div, ops::Size, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::ReduceMean> mean) {
    using namespace math;
    const Term x(b, mean.input(0));
    const Over over(mean);
    require_floats(x);
    if (x.has_rank() && (!over.axes || over.axes.is_constant())) return refuse("its axes are known");
    const auto sum = reduced<ops::ReduceSum>(x.wide(), over);
    const auto all = x.through(ops::Size{}).as(sum.dtype());
    return (sum / (all / sum.through(ops::Size{}).as(sum.dtype()))).as(x.dtype());
  }
};

/// sum(x) = mean(x) count
struct ReduceSumViaMean {
  using emits = OpSet<ops::ReduceMean, ops::Mul>;
  static Replacement apply(Builder<emits>& b, Node<ops::ReduceSum> sum) {
    using namespace math;
    const Term x(b, sum.input(0));
    require_floats(x);
    const std::int64_t size = static_extent(x, Over(sum).listed(x)).value_or(0);
    if (size == 0) return refuse("there may be no elements, which have no mean");
    if (algebra::last_digit_shows(sum.output())) return refuse("a count may be off by its last digit, which shows");
    return reduced<ops::ReduceMean>(x, Over(sum)) * static_cast<double>(size);
  }
};

/// sum(x) = x times a column of ones, axis by axis
struct ReduceSumAsMatMul {
  using emits = OpSet<ops::MatMul, ops::Transpose, ops::Squeeze, ops::Expand, ops::Shape, ops::Gather, ops::Concat>;
  static Replacement apply(Builder<emits>& b, Node<ops::ReduceSum> sum) {
    auto x = term_of(b, sum.input(0));
    const Ints axes = math::Over(sum).listed(x);
    for (const std::int64_t axis : axes) {
      Ints perm = axis_range(0, x.rank());
      std::swap(perm[static_cast<std::size_t>(axis)], perm.back());
      const auto swapped = [&](auto y) { return axis + 1 == y.rank() ? y : y.through(ops::Transpose{.perm = perm}); };
      const Value column = size_along(x, axis, true).through(ops::Concat{.axis = 0}, Ints{1});
      x = swapped(swapped(x).through(ops::MatMul{}, x.beside(1).through(ops::Expand{}, column).value()));
    }
    return sum->keepdims != 0 || axes.empty() ? x : x.through(ops::Squeeze{}, axes);
  }
};

/// l1(x) = sum(|x|)
struct ReduceL1ViaSum {
  using emits = OpSet<ops::ReduceSum, ops::Abs>;
  static Replacement apply(Builder<emits>& b, Node<ops::ReduceL1> node) {
    using namespace math;
    return reduced<ops::ReduceSum>(abs(Term(b, node.input(0))), Over(node));
  }
};

/// sum_square(x) = sum(x^2)
struct ReduceSumSquareViaSum {
  using emits = OpSet<ops::ReduceSum, ops::Mul, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::ReduceSumSquare> node) {
    using namespace math;
    const Term x(b, node.input(0));
    return reduced<ops::ReduceSum>(square(x.wide()), Over(node)).as(x.dtype());
  }
};

/// l2(x) = sqrt(sum(x^2))
struct ReduceL2ViaSum {
  using emits = OpSet<ops::ReduceSum, ops::Mul, ops::Sqrt, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::ReduceL2> node) {
    using namespace math;
    const Term x(b, node.input(0));
    return sqrt(reduced<ops::ReduceSum>(square(as_reals(x)), Over(node))).as(x.dtype());
  }
};

/// log_sum(x) = log(sum(x))
struct ReduceLogSumViaSum {
  using emits = OpSet<ops::ReduceSum, ops::Log, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::ReduceLogSum> node) {
    using namespace math;
    const Term x(b, node.input(0));
    return log(reduced<ops::ReduceSum>(as_reals(x), Over(node))).as(x.dtype());
  }
};

/// log_sum_exp(x) = log(sum(exp(x - m))) + m, where m is max(x), clipped to be finite
struct ReduceLogSumExpViaSum {
  using emits = OpSet<ops::ReduceSum, ops::ReduceMax, ops::Clip, ops::Sub, ops::Add, ops::Exp, ops::Log, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::ReduceLogSumExp> node) {
    using namespace math;
    require_floats(node.input(0));  // Runtimes differ on where to truncate for integers.
    const Over over(node);
    const auto x = Term(b, node.input(0)).wide();
    const double largest = largest_finite(x.dtype());
    const auto m = clip(reduced<ops::ReduceMax>(x, over.keeping_axes()), -largest, largest);
    const auto shifted = log(reduced<ops::ReduceSum>(exp(x - m), over));
    return (shifted + (over.keepdims != 0 ? m : reduced<ops::ReduceMax>(m, over))).as(node.input(0).dtype());
  }
};

/// min(x) = flip(max(flip(x))) and the other way round, where flip(x) is -x for floats and ~x for integers
template <class Reduce>
struct ReduceByNegation {
  using Opposite = std::conditional_t<std::is_same_v<Reduce, ops::ReduceMin>, ops::ReduceMax, ops::ReduceMin>;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<Opposite, ops::Neg, ops::BitwiseNot>;
  static Replacement apply(Builder<emits>& b, Node<Reduce> node) {
    using namespace math;
    if (node.input(0).dtype() == boolean) return refuse("it is for numbers");
    const auto flip = [](Term x) { return is_float(x.dtype()) ? -x : x.through(ops::BitwiseNot{}); };
    return flip(reduced<Opposite>(flip(Term(b, node.input(0))), Over(node)));
  }
};

/// max(x) = 0 < sum(x), and min(x) = sum(not x) < 1, for bool
template <class Reduce>
struct ReduceBoolViaSum {
  static constexpr bool is_special_case = true;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::ReduceSum, ops::Cast, ops::Less, ops::Not>;
  static Replacement apply(Builder<emits>& b, Node<Reduce> node) {
    using namespace math;
    const Term x(b, node.input(0));
    if (x.dtype() != boolean) return refuse("it is for bool");
    if (std::is_same_v<Reduce, ops::ReduceMax>) return 0 < reduced<ops::ReduceSum>(x.as(f32), Over(node));
    return reduced<ops::ReduceSum>((~x).as(f32), Over(node)) < 1;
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
