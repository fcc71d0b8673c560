#pragma once

// Bounds on the elements of float tensors that hold on all inputs.

#include <algorithm>
#include <cmath>
#include <limits>

#include "opmap/precision/detail/risks.hpp"

namespace opmap::detail::precision {

/// Looks back through a bounded number of nodes.
class IntervalFinder {
 public:
  ValueRange of(Value value) {
    if (!value || --steps_left_ < 0 || !is_computable(value.dtype())) return anything;
    if (!is_float(value.dtype())) return RangeFinder().of(value);
    if (const auto stated = stated_range(value)) return {stated->first, stated->second};
    if (const auto number = single_number(value)) return {*number, *number};
    if (is_never_positive(value)) return {anything.low, 0};
    const std::optional<AnyNode> node = value.producer();
    const ValueRange range = node ? of_result(*node) : anything;
    return range.low <= range.high ? range : anything;  // a NaN comes from opposite infinities
  }

 private:
  static constexpr double infinity = std::numeric_limits<double>::infinity();
  static constexpr ValueRange anything{-infinity, infinity};

  static ValueRange squared(const ValueRange& x) { return {0, std::max(x.low * x.low, x.high * x.high)}; }

  ValueRange of_result(const AnyNode& node) {
    if (is_any<ops::Cos, ops::Erf, ops::Sin, ops::Softsign, ops::Tanh>(node)) return {-1, 1};
    if (is_any<ops::HardSigmoid, ops::Sigmoid, ops::Softmax>(node)) return {0, 1};
    if (node.is<ops::Clip>()) {
      const auto low = single_number(node.input(1)), high = single_number(node.input(2));
      if ((node.input(1) && !low) || (node.input(2) && !high)) return anything;
      const ValueRange x = low && high ? anything : of(node.input(0));
      const auto clipped = [&](double end) {
        return std::min(std::max(end, low.value_or(end)), high.value_or(anything.high));
      };
      return {clipped(x.low), clipped(x.high)};
    }
    const ValueRange x = of(node.input(0));
    if (only(Work::selects, node) || is_any<ops::Cast, ops::ReduceMean>(node)) return x;
    if (node.is<ops::Relu>()) return {0, std::max(x.high, 0.0)};
    if (node.is<ops::Abs>()) return {0, std::max(-x.low, x.high)};
    if (node.is<ops::Neg>()) return {-x.high, -x.low};
    if (node.is<ops::Exp>()) return {0, std::exp(x.high)};
    if (is_any<ops::CumSum, ops::ReduceSum>(node)) {
      const double terms = term_count(node).value_or(infinity);
      return {x.low < 0 ? x.low * terms : 0, x.high > 0 ? x.high * terms : 0};
    }
    if (node.is<ops::Pow>()) return single_number(node.input(1)) == 2 ? squared(x) : anything;
    if (node.is<ops::Mul>() && node.input(0) == node.input(1)) return squared(x);
    return node.input_count() == 2 ? of_pair(node, x, of(node.input(1))) : anything;
  }

  static ValueRange of_pair(const AnyNode& node, const ValueRange& x, const ValueRange& y) {
    if (node.is<ops::Add>()) return {x.low + y.low, x.high + y.high};
    if (node.is<ops::Sub>()) return {x.low - y.high, x.high - y.low};
    if (node.is<ops::Min>()) return {std::min(x.low, y.low), std::min(x.high, y.high)};
    if (node.is<ops::Max>()) return {std::max(x.low, y.low), std::max(x.high, y.high)};
    if (!node.is<ops::Mul>()) return anything;
    const auto times = [](double a, double b) { return a == 0 || b == 0 ? 0 : a * b; };
    const auto [low, high] =
        std::minmax({times(x.low, y.low), times(x.low, y.high), times(x.high, y.low), times(x.high, y.high)});
    return {low, high};
  }

  int steps_left_ = 32;
};

}  // namespace opmap::detail::precision
