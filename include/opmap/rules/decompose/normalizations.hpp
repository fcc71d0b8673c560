#pragma once

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/math_terms.hpp"

namespace opmap::rules::math {

/// Of no axes, x itself. Emits ReduceMean.
inline Term mean_over(Term x, const Ints& axes, std::int64_t keepdims = 1) {
  return axes.empty() ? x : x.through(ops::ReduceMean{.keepdims = keepdims}, axes);
}

/// x scale + bias, by channel, from inputs 1 and 2 of `norm`. Emits Cast, Unsqueeze, Mul and Add.
inline Term scaled_by_channel(Term x, const AnyNode& norm) {
  const auto list = [&](std::size_t k) { return lined_up(x.beside(norm.input(k)).as(x.dtype()), 1, x.rank()); };
  const Term scaled = x * list(1);
  return (scaled + list(2)).as(norm.input(0).dtype());
}

/// Reshapes x to `target`, whose first size is that of x. `sizes` gives the others as a list where they are dynamic.
/// Emits Reshape, Shape, Gather and Concat.
inline Term reshaped_behind_batch(Term x, const Shape& target, Value sizes) {
  std::optional<Ints> known = static_sizes(Shape(target.begin() + 1, target.end()));
  if (known && count_of(*known, 0) == 0) {
    known->insert(known->begin(), 0);
    return x.through(ops::Reshape{}, *known);
  }
  return x.through(ops::Reshape{.allowzero = 1}, size_along(x, 0, true).through(ops::Concat{.axis = 0}, sizes).value());
}

}  // namespace opmap::rules::math

namespace opmap::rules {

/// batch_norm(x) = (x - mean) k + shift, where k = scale / sqrt(variance + epsilon)
struct BatchNormAsAffine {
  using emits = OpSet<ops::Sub, ops::Mul, ops::Add, ops::Div, ops::Sqrt, ops::Unsqueeze, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::BatchNormalization> norm) {
    if (norm->training_mode != 0) return refuse("in training mode it uses the statistics of the batch");
    const Value x = widened(b, norm.input(0));
    const auto per_channel = [&](std::size_t index) {
      const Value list = cast_to(b, x.dtype(), norm.input(index));
      return x.rank() <= 2 ? list : b(ops::Unsqueeze{}, list, axis_range(1, x.rank() - 1));
    };
    const Value deviation = b(ops::Sqrt{}, b(ops::Add{}, per_channel(4), norm->epsilon));
    const Value k = b(ops::Div{}, per_channel(1), deviation);
    const Value scaled = b(ops::Mul{}, b(ops::Sub{}, x, per_channel(3)), k);
    return cast_to(b, norm.input(0).dtype(), b(ops::Add{}, scaled, per_channel(2)));
  }
};

/// layer_norm(x) = d / sqrt(mean(d^2) + epsilon) scale + bias, where d = x - mean(x)
struct LayerNormByDefinition {
  using emits = OpSet<ops::ReduceMean, ops::Sub, ops::Mul, ops::Add, ops::Sqrt, ops::Div, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::LayerNormalization> norm) {
    const Value x = widened(b, norm.input(0));
    const Ints axes = axis_range(positive_axis(norm->axis, x.rank()), x.rank());
    const Value mean = b(ops::ReduceMean{}, x, axes);
    const Value d = b(ops::Sub{}, x, mean);
    const Value deviation =
        b(ops::Sqrt{}, b(ops::Add{}, b(ops::ReduceMean{}, b(ops::Mul{}, d, d), axes), norm->epsilon));
    Value y = b(ops::Mul{}, cast_to(b, norm.input(0).dtype(), b(ops::Div{}, d, deviation)), norm.input(1));
    if (norm.input(2)) y = b(ops::Add{}, y, norm.input(2));
    Values results{y, cast_to(b, norm->stash_type, mean), cast_to(b, norm->stash_type, b(ops::Div{}, 1, deviation))};
    results.resize(norm.output_count());
    return results;
  }
};

/// batch_norm(x) in training mode = batch_norm(x) with the statistics of the batch, which move the running ones
struct BatchNormInTraining {
  using emits = OpSet<ops::ReduceMean, ops::Sub, ops::Mul, ops::Add, ops::Div, ops::Sqrt, ops::Unsqueeze, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::BatchNormalization> norm) {
    if (norm->training_mode == 0) return refuse("it is not in training mode");
    const auto x = term_of(b, norm.input(0)).wide();
    Ints axes = axis_range(2, x.rank());
    axes.insert(axes.begin(), 0);
    const auto mean = mean_over(x, axes, x.rank() > 1 ? 0 : 1);
    const auto d = x - lined_up(mean, 1, x.rank());
    const auto variance = mean_over(square(d), axes, x.rank() > 1 ? 0 : 1);
    const auto moved = [&](std::size_t index, const math::Term& current) {
      const auto kept = x.beside(norm.input(index)).as(x.dtype()) * norm->momentum;
      return (kept + current * (1.0 - norm->momentum)).as(norm.input(index).dtype());
    };
    Values results{scaled_by_channel(d / lined_up(sqrt(variance + norm->epsilon), 1, x.rank()), norm), moved(3, mean),
                   moved(4, variance)};
    results.resize(norm.output_count());
    return results;
  }
};

/// instance_norm(x) = d / sqrt(mean(d^2) + epsilon) scale + bias, where d = x - mean(x), over the spatial axes
struct InstanceNormByDefinition {
  using emits = OpSet<ops::ReduceMean, ops::Sub, ops::Mul, ops::Add, ops::Div, ops::Sqrt, ops::Unsqueeze, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::InstanceNormalization> norm) {
    const auto x = term_of(b, norm.input(0)).wide();
    const Ints axes = axis_range(2, x.rank());
    const auto d = x - mean_over(x, axes);
    return scaled_by_channel(d / sqrt(mean_over(square(d), axes) + norm->epsilon), norm);
  }
};

/// group_norm(x) = standardize(x as [batch, groups, the rest]) scale + bias, by the mean and the variance, or by
/// InstanceNormalization
template <class Statistic>
struct GroupNormVia {
  using emits = OpSet<Statistic, ops::Sub, ops::Mul, ops::Add, ops::Div, ops::Sqrt, ops::Unsqueeze, ops::Cast,
                      ops::Reshape, ops::Shape, ops::Gather, ops::Concat, ops::Slice>;
  static Replacement apply(Builder<emits>& b, Node<ops::GroupNormalization> norm) {
    const auto x = term_of(b, norm.input(0)).wide();
    const std::int64_t groups = norm->num_groups;
    const auto shape = x.through(ops::Shape{});
    Dim members = floor_div(x.dim(1), groups);
    for (std::int64_t axis = 2; axis < x.rank(); ++axis) members = members * x.dim(axis);
    const auto all = x.beside(extent(b, x, shape, axis_range(1, x.rank()), true));
    const Value sizes = b(ops::Concat{.axis = 0}, Ints{groups}, (all / static_cast<double>(groups)).value());
    auto y = reshaped_behind_batch(x, {x.dim(0), groups, members}, sizes);
    if constexpr (std::is_same_v<Statistic, ops::ReduceMean>) {
      const auto d = y - mean_over(y, {2});
      y = d / sqrt(mean_over(square(d), {2}) + norm->epsilon);
    } else {
      if (x.dtype() != f32) return refuse("runtimes have InstanceNormalization only for f32");
      const auto each = [&](double number) {
        return Tensor::of(f32, {groups}, std::vector(static_cast<std::size_t>(groups), number));
      };
      y = y.through(Statistic{.epsilon = norm->epsilon}, each(1), each(0));
    }
    return scaled_by_channel(reshaped_behind_batch(y, x.shape(), part_of(shape, 0, 1)), norm);
  }
};

/// rms_norm(x) = x / sqrt(mean(x^2) + epsilon) scale
struct RmsNormByDefinition {
  using emits = OpSet<ops::ReduceMean, ops::Mul, ops::Add, ops::Div, ops::Sqrt, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::RMSNormalization> norm) {
    const auto x = term_of(b, norm.input(0)).wide();
    const Ints axes = axis_range(positive_axis(norm->axis, x.rank()), x.rank());
    return (x / sqrt(mean_over(square(x), axes) + norm->epsilon)).as(norm.input(1).dtype()) * norm.input(1);
  }
};

/// mean_variance_norm(x) = d / (sqrt(mean(d^2)) + epsilon), where d = x - mean(x)
struct MeanVarianceNormByDefinition {
  using emits = OpSet<ops::ReduceMean, ops::Sub, ops::Mul, ops::Add, ops::Div, ops::Sqrt, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::MeanVarianceNormalization> norm) {
    const auto x = term_of(b, norm.input(0)).wide();
    const Ints axes = norm->axes.empty() ? axis_range(0, x.rank()) : norm->axes;
    const auto d = x - mean_over(x, axes);
    return (d / (sqrt(mean_over(square(d), axes)) + norm->epsilon)).as(norm.input(0).dtype());
  }
};

/// lp_norm(x) = x / |x|_p, or 0 where that norm is 0
struct LpNormByDefinition {
  using emits = OpSet<ops::ReduceL1, ops::ReduceL2, ops::Div, ops::Equal, ops::Where, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::LpNormalization> node) {
    if (node->p != 1 && node->p != 2) return refuse("p is neither 1 nor 2");
    const auto x = term_of(b, node.input(0)).wide();
    const Ints axis{node->axis};
    const auto norm = node->p == 1 ? x.through(ops::ReduceL1{}, axis) : x.through(ops::ReduceL2{}, axis);
    return (x / pick(equals(norm, 0), math::endless, norm)).as(node.input(0).dtype());
  }
};

/// lrn(x) = x / (bias + alpha / size (the sum of x^2 over `size` neighbouring channels))^beta
struct LrnByDefinition {
  using emits = OpSet<ops::Pad, ops::Slice, ops::Mul, ops::Add, ops::Div, ops::Pow, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::LRN> lrn) {
    const std::int64_t size = lrn->size;
    if (size > 256) return refuse("a window of ", size, " channels would take too many nodes");
    const auto x = term_of(b, lrn.input(0)).wide();
    Ints pads(2 * x.shape().size());
    pads[1] = (size - 1) / 2;
    pads[x.shape().size() + 1] = size / 2;
    const auto squares = square(x).through(ops::Pad{}, pads);
    auto sum = part_of(squares, 1, size - 1);
    for (std::int64_t k = 0; k + 1 < size; ++k) sum = sum + part_of(squares, 1, k, k + 1 - size);
    return (x / pow(sum * (lrn->alpha / static_cast<double>(size)) + lrn->bias, lrn->beta)).as(lrn.input(0).dtype());
  }
};

}  // namespace opmap::rules
