#pragma once

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {
namespace algebra {

struct ReducedAxes {
  Ints axes;
  bool keepdims = true;
};

inline ReducedAxes reduced_axes_of(const AnyNode& node) {
  const Attributes attributes = node.attributes();
  const auto number = [&](std::string_view name) { return std::get<std::int64_t>(*find_attribute(attributes, name)); };
  const std::int64_t rank = node.input(0).rank();
  const bool keepdims = number("keepdims") != 0;
  if (is_any<ops::ArgMax, ops::ArgMin>(node)) return {{positive_axis(number("axis"), rank)}, keepdims};
  const Ints axes = node.input(1) ? constant_axes(node.input(1), rank) : Ints();
  return {axes.empty() && number("noop_with_empty_axes") == 0 ? axis_range(0, rank) : axes, keepdims};
}

template <class... Op>
struct ReductionOps {
  using op_set = OpSet<Op...>;

  bool operator()(Value value) const { return comes_from<Op...>(value); }

  static Value with_keepdims(Builder<op_set>& b, const AnyNode& node, bool keepdims) {
    Value result;
    const auto rebuild = [&](const auto& typed) {
      if (!typed) return;
      auto op = **typed;
      op.keepdims = keepdims ? 1 : 0;
      result = b(op, node.inputs());
    };
    (rebuild(node.as<Op>()), ...);
    return result;
  }
};

using AllReductions = ReductionOps<ops::ReduceSum, ops::ReduceMean, ops::ReduceMax, ops::ReduceMin, ops::ReduceProd,
                                   ops::ReduceL1, ops::ReduceL2, ops::ReduceSumSquare, ops::ReduceLogSum,
                                   ops::ReduceLogSumExp, ops::ArgMax, ops::ArgMin>;

}  // namespace algebra

/// reduce(x, axes of size 1) = x or squeeze(x, axes), for a sum, mean, product, maximum or minimum
struct RemoveUnitReduction {
  static constexpr auto pattern =
      named<"y">(either(is<ops::ReduceSum, "sum">(), is<ops::ReduceMean, "mean">(), is<ops::ReduceProd, "product">(),
                        is<ops::ReduceMax, "max">(), is<ops::ReduceMin, "min">()));
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Squeeze>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode node = *get<"y">(match).producer();
    const Value x = node.input(0);
    const auto [axes, keepdims] = algebra::reduced_axes_of(node);
    for (const std::int64_t axis : axes) {
      if (x.dim(axis) != 1) return refuse("the size of axis ", axis, " may differ from 1");
    }
    return keepdims || axes.empty() ? x : b(ops::Squeeze{}, x, axes);
  }
};

/// unsqueeze(reduce(x, axes), axes) = reduce(x, axes, keepdims), and the reverse for a Squeeze; however it is reshaped
struct FoldReshapeIntoKeepdims {
  static constexpr auto reduction = where(any_node<"reduction">, "it is reduced", algebra::AllReductions());
  static constexpr auto pattern =
      named<"y">(either(is<ops::Unsqueeze, "unsqueeze">(reduction), is<ops::Squeeze, "squeeze">(reduction),
                        is<ops::Reshape, "reshape">(reduction), is<ops::Flatten, "flatten">(reduction)));
  static constexpr auto accuracy = Accuracy::exact;
  using emits = algebra::AllReductions::op_set;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode node = get<"reduction">(match);
    const auto [axes, keepdims] = algebra::reduced_axes_of(node);
    Shape other;
    for (std::int64_t axis = 0; axis < node.input(0).rank(); ++axis) {
      if (!is_in(axes, axis))
        other.push_back(node.input(0).dim(axis));
      else if (!keepdims)
        other.emplace_back(1);
    }
    if (!has_sizes(get<"y">(match), other)) return refuse("it changes other axes than the reduced ones");
    return algebra::AllReductions::with_keepdims(b, node, !keepdims);
  }
};

}  // namespace opmap::rules
