#pragma once

#include "opmap/rules/decompose/helpers.hpp"

namespace opmap::rules {

/// batch_norm(x) = (x - mean) k + shift, where k = scale / sqrt(variance + epsilon)
struct BatchNormAsAffine {
  using emits = OpSet<ops::Sub, ops::Mul, ops::Add, ops::Div, ops::Sqrt, ops::Unsqueeze, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::BatchNormalization> norm) {
    if (norm->training_mode != 0) return refuse("in training mode it uses the statistics of the batch");
    const Value x = detail::widened(b, norm.input(0));
    const auto per_channel = [&](std::size_t index) {
      const Value list = detail::cast_to(b, x.dtype(), norm.input(index));
      return x.rank() <= 2 ? list : b(ops::Unsqueeze{}, list, detail::axis_range(1, x.rank() - 1));
    };
    const Value deviation = b(ops::Sqrt{}, b(ops::Add{}, per_channel(4), norm->epsilon));
    const Value k = b(ops::Div{}, per_channel(1), deviation);
    const Value scaled = b(ops::Mul{}, b(ops::Sub{}, x, per_channel(3)), k);
    return detail::cast_to(b, norm.input(0).dtype(), b(ops::Add{}, scaled, per_channel(2)));
  }
};

/// layer_norm(x) = d / sqrt(mean(d^2) + epsilon) scale + bias, where d = x - mean(x)
struct LayerNormByDefinition {
  using emits = OpSet<ops::ReduceMean, ops::Sub, ops::Mul, ops::Add, ops::Sqrt, ops::Div, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::LayerNormalization> norm) {
    const Value x = detail::widened(b, norm.input(0));
    const Ints axes = detail::axis_range(detail::positive_axis(norm->axis, x.rank()), x.rank());
    const Value mean = b(ops::ReduceMean{}, x, axes);
    const Value d = b(ops::Sub{}, x, mean);
    const Value deviation =
        b(ops::Sqrt{}, b(ops::Add{}, b(ops::ReduceMean{}, b(ops::Mul{}, d, d), axes), norm->epsilon));
    Value y = b(ops::Mul{}, detail::cast_to(b, norm.input(0).dtype(), b(ops::Div{}, d, deviation)), norm.input(1));
    if (norm.input(2)) y = b(ops::Add{}, y, norm.input(2));
    Values results{y, detail::cast_to(b, norm->stash_type, mean),
                   detail::cast_to(b, norm->stash_type, b(ops::Div{}, 1, deviation))};
    results.resize(norm.output_count());
    return results;
  }
};

}  // namespace opmap::rules
