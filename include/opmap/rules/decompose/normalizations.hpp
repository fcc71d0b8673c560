#pragma once

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/along_axes.hpp"
#include "opmap/rules/decompose/numerics.hpp"

namespace opmap::rules {

/// Over no axes, it is x itself.
template <class Ops>
Term<Ops> mean_over(const Term<Ops>& x, const Ints& axes, bool keeps_axes = true) {
  return axes.empty() ? x : x.through(ops::ReduceMean{.keepdims = keeps_axes ? 1 : 0}, axes);
}

/// d / sqrt(mean(d^2) + epsilon), where d = x - mean(x)
template <class Ops>
Term<Ops> standardized_over(const Term<Ops>& x, const Ints& axes, float epsilon) {
  const auto d = x - mean_over(x, axes);
  return d / sqrt(mean_over(square(d), axes) + epsilon);
}

/// A list with one number for each channel of x, in the dtype of x and shaped so that it broadcasts to x.
template <class Ops>
Term<Ops> for_channels_of(const Term<Ops>& x, Value list) {
  return lined_up(x.beside(list).to(x.dtype()), 1, x.rank());
}

/// x scale + bias, per channel, from inputs 1 and 2 of `norm` and in the dtype of its input 0
template <class Ops>
Term<Ops> with_channel_affine(const Term<Ops>& x, const AnyNode& norm) {
  return (x * for_channels_of(x, norm.input(1)) + for_channels_of(x, norm.input(2))).to(norm.input(0).dtype());
}

/// batch_norm(x) = (x - mean) k + shift, where k = scale / sqrt(variance + epsilon)
struct BatchNormAsAffine {
  using emits = OpSet<ops::Sub, ops::Mul, ops::Add, ops::Div, ops::Sqrt, ops::Unsqueeze, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::BatchNormalization> norm) {
    if (norm->training_mode != 0) return refuse("in training mode it uses the statistics of the batch");
    const auto x = b.term(norm.input(0)).widened();
    const auto scale = for_channels_of(x, norm.input(1)), shift = for_channels_of(x, norm.input(2));
    const auto mean = for_channels_of(x, norm.input(3)), variance = for_channels_of(x, norm.input(4));
    const auto k = scale / sqrt(variance + norm->epsilon);
    return ((x - mean) * k + shift).to(norm.input(0).dtype());
  }
};

/// layer_norm(x) = d / sqrt(mean(d^2) + epsilon) scale + bias, where d = x - mean(x)
struct LayerNormByDefinition {
  using emits = OpSet<ops::ReduceMean, ops::Sub, ops::Mul, ops::Add, ops::Sqrt, ops::Div, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::LayerNormalization> norm) {
    const auto x = b.term(norm.input(0)).widened();
    const Ints axes = axis_range(positive_axis(norm->axis, x.rank()), x.rank());
    const auto mean = mean_over(x, axes);
    const auto d = x - mean;
    const auto deviation = sqrt(mean_over(square(d), axes) + norm->epsilon);
    auto y = (d / deviation).to(norm.input(0).dtype()) * norm.input(1);
    if (norm.input(2)) y = y + norm.input(2);
    Values results{y, mean.to(norm->stash_type), (1 / deviation).to(norm->stash_type)};
    results.resize(norm.output_count());
    return results;
  }
};

/// batch_norm(x) in training mode = batch_norm(x) with the statistics of the batch, which move the running ones
struct BatchNormInTraining {
  using emits = OpSet<ops::ReduceMean, ops::Sub, ops::Mul, ops::Add, ops::Div, ops::Sqrt, ops::Unsqueeze, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::BatchNormalization> norm) {
    if (norm->training_mode == 0) return refuse("it is not in training mode");
    const auto x = b.term(norm.input(0)).widened();
    const Ints axes = joined(Ints{0}, axis_range(2, x.rank()));
    const bool lacks_channels = x.rank() <= 1;
    const auto mean = mean_over(x, axes, lacks_channels);
    const auto d = x - for_channels_of(x, mean);
    const auto variance = mean_over(square(d), axes, lacks_channels);
    const auto y = with_channel_affine(d / for_channels_of(x, sqrt(variance + norm->epsilon)), norm);
    const auto moved = [&](Value running, const Term<emits>& current) {
      const auto kept = b.term(running).to(x.dtype()) * norm->momentum;
      return (kept + current * (1.0 - norm->momentum)).to(running.dtype());
    };
    Values results{y, moved(norm.input(3), mean), moved(norm.input(4), variance)};
    results.resize(norm.output_count());
    return results;
  }
};

/// instance_norm(x) = d / sqrt(mean(d^2) + epsilon) scale + bias, where d = x - mean(x), over the spatial axes
struct InstanceNormByDefinition {
  using emits = OpSet<ops::ReduceMean, ops::Sub, ops::Mul, ops::Add, ops::Div, ops::Sqrt, ops::Unsqueeze, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::InstanceNormalization> norm) {
    const auto x = b.term(norm.input(0)).widened();
    return with_channel_affine(standardized_over(x, axis_range(2, x.rank()), norm->epsilon), norm);
  }
};

/// group_norm(x) = standardize(x as [batch, groups, the rest]) scale + bias, by the mean and the variance, or by
/// InstanceNormalization
template <class Statistic>
struct GroupNormVia {
  using emits = OpSet<Statistic, ops::Sub, ops::Mul, ops::Add, ops::Div, ops::Sqrt, ops::Unsqueeze, ops::Cast,
                      ops::Reshape, ops::Shape, ops::Gather, ops::Concat>;
  static Replacement apply(Builder<emits>& b, Node<ops::GroupNormalization> norm) {
    const auto x = b.term(norm.input(0)).widened();
    const std::int64_t groups = norm->num_groups;
    auto y = x.reshape({x.size(0), groups, x.extent(1) / groups});
    if constexpr (std::is_same_v<Statistic, ops::ReduceMean>) {
      y = standardized_over(y, {2}, norm->epsilon);
    } else {
      if (x.dtype() != f32 && b.has_quirk(Quirk::lacks_rare_dtypes))
        return refuse("the runtime has InstanceNormalization only for f32");
      const auto each = [&](double number) {
        return Tensor::of(x.dtype(), {groups}, std::vector(static_cast<std::size_t>(groups), number));
      };
      y = y.through(Statistic{.epsilon = norm->epsilon}, each(1), each(0));
    }
    return with_channel_affine(y.reshape(x.sizes()), norm);
  }
};

/// rms_norm(x) = x / sqrt(mean(x^2) + epsilon) scale
struct RmsNormByDefinition {
  using emits = OpSet<ops::ReduceMean, ops::Mul, ops::Add, ops::Div, ops::Sqrt, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::RMSNormalization> norm) {
    const auto x = b.term(norm.input(0)).widened();
    const Ints axes = axis_range(positive_axis(norm->axis, x.rank()), x.rank());
    return (x / sqrt(mean_over(square(x), axes) + norm->epsilon)).to(norm.input(1).dtype()) * norm.input(1);
  }
};

/// mean_variance_norm(x) = d / (sqrt(mean(d^2)) + epsilon), where d = x - mean(x)
struct MeanVarianceNormByDefinition {
  using emits = OpSet<ops::ReduceMean, ops::Sub, ops::Mul, ops::Add, ops::Div, ops::Sqrt, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::MeanVarianceNormalization> norm) {
    const auto x = b.term(norm.input(0)).widened();
    const Ints axes = norm->axes.empty() ? axis_range(0, x.rank()) : norm->axes;
    const auto d = x - mean_over(x, axes);
    return (d / (sqrt(mean_over(square(d), axes)) + norm->epsilon)).to(norm.input(0).dtype());
  }
};

/// lp_norm(x) = x / |x|_p, or 0 where that norm is 0
struct LpNormByDefinition {
  using emits = OpSet<ops::ReduceL1, ops::ReduceL2, ops::Div, ops::Equal, ops::Where, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::LpNormalization> node) {
    if (node->p != 1 && node->p != 2) return refuse("p is neither 1 nor 2");
    const auto x = b.term(node.input(0)).widened();
    const Ints axis{node->axis};
    const auto norm = node->p == 1 ? x.through(ops::ReduceL1{}, axis) : x.through(ops::ReduceL2{}, axis);
    return (x / where(equal(norm, 0), inf, norm)).to(node.input(0).dtype());
  }
};

/// lrn(x) = x / (bias + alpha / size (the sum of x^2 over `size` neighbouring channels))^beta
struct LrnByDefinition {
  using emits = OpSet<ops::Pad, ops::Slice, ops::Mul, ops::Add, ops::Div, ops::Pow, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::LRN> lrn) {
    const std::int64_t size = lrn->size;
    if (size > 256) return refuse("a window of ", size, " channels would take too many nodes");
    const auto x = b.term(lrn.input(0)).widened();
    Ints pads(2 * x.shape().size());
    pads[1] = (size - 1) / 2;
    pads[x.shape().size() + 1] = size / 2;
    const auto squares = square(x).through(ops::Pad{}, pads);
    auto sum = squares.slice(1, size - 1);
    for (std::int64_t k = 0; k + 1 < size; ++k) sum = sum + squares.slice(1, k, k + 1 - size);
    const auto base = sum * (lrn->alpha / static_cast<double>(size)) + lrn->bias;
    return (x / pow(base, lrn->beta)).to(lrn.input(0).dtype());
  }
};

}  // namespace opmap::rules
