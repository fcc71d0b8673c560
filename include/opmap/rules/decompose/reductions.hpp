#pragma once

#include "opmap/rules/decompose/helpers.hpp"

namespace opmap::rules {

/// mean(x) = sum(x) / count
struct ReduceMeanViaSum {
  using emits = OpSet<ops::ReduceSum, ops::Div, ops::Shape, ops::Gather, ops::Mul, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::ReduceMean> mean) {
    const Value x = mean.input(0);
    if (!is_float(x.dtype())) return refuse("a sum of ", x.dtype(), " may overflow");
    Ints axes = mean.input(1) ? detail::constant_axes(mean.input(1), x.rank()) : Ints();
    if (axes.empty() && mean->noop_with_empty_axes == 0) axes = detail::axis_range(0, x.rank());
    if (axes.empty()) return x;
    const Value sum = b(ops::ReduceSum{.keepdims = mean->keepdims}, detail::widened(b, x), axes);
    const Value count = detail::extent(b, x, b(ops::Shape{}, x), axes, false);
    const ops::Cast as_float{.to = sum.dtype()};
    const Value divisor = count.is_constant() ? b.compute(as_float, count) : b(as_float, count);
    return detail::cast_to(b, x.dtype(), b(ops::Div{}, sum, divisor));
  }
};

/// global_average_pool(x) = the mean over all axes but the first two
struct GlobalAveragePoolAsMean {
  using emits = OpSet<ops::ReduceMean>;
  static Replacement apply(Builder<emits>& b, Node<ops::GlobalAveragePool> pool) {
    const Value x = pool.input(0);
    return x.rank() <= 2 ? x : b(ops::ReduceMean{}, x, detail::axis_range(2, x.rank()));
  }
};

/// softmax(x) = e / sum(e), where e = exp(x - max(x))
struct SoftmaxViaExp {
  using emits = OpSet<ops::ReduceMax, ops::Sub, ops::Exp, ops::ReduceSum, ops::Div, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Softmax> softmax) {
    const Value x = detail::widened(b, softmax.input(0));
    const Ints axis{softmax->axis};
    const Value e = b(ops::Exp{}, b(ops::Sub{}, x, b(ops::ReduceMax{}, x, axis)));
    return detail::cast_to(b, softmax.input(0).dtype(), b(ops::Div{}, e, b(ops::ReduceSum{}, e, axis)));
  }
};

/// log_softmax(x) = z - log(sum(exp(z))), where z = x - max(x)
struct LogSoftmaxViaExp {
  using emits = OpSet<ops::ReduceMax, ops::Sub, ops::Exp, ops::ReduceSum, ops::Log, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::LogSoftmax> softmax) {
    const Value x = detail::widened(b, softmax.input(0));
    const Ints axis{softmax->axis};
    const Value z = b(ops::Sub{}, x, b(ops::ReduceMax{}, x, axis));
    const Value total = b(ops::ReduceSum{}, b(ops::Exp{}, z), axis);
    return detail::cast_to(b, softmax.input(0).dtype(), b(ops::Sub{}, z, b(ops::Log{}, total)));
  }
};

}  // namespace opmap::rules
