#pragma once

#include <algorithm>
#include <cmath>

#include "opmap/eval/detail/kernels/network/operands.hpp"

namespace opmap::detail::network {

/// The statistics of `x` over the axes at which `shape` has 1.
struct Moments {
  Indices group;  ///< Of each element.
  Reals mean;
  Reals variance;

  /// Unless `centered`, the mean is taken to be 0.
  Moments(const KernelCall& call, const Reals& x, const Ints& shape, bool centered = true)
      : group(broadcast_offsets(call, shape, x.shape)), mean(filled(call, shape)), variance(mean) {
    const double count = static_cast<double>(x.size()) / static_cast<double>(std::max<Index>(mean.size(), 1));
    if (centered) {
      for (Index k = 0; k < x.size(); ++k) mean[group[k]] += x[k];
      for (double& sum : mean.values) sum /= count;
    }
    for (Index k = 0; k < x.size(); ++k) variance[group[k]] += (x[k] - mean[group[k]]) * (x[k] - mean[group[k]]);
    for (double& sum : variance.values) sum /= count;
  }

  /// Brings `x` to mean 0 and variance 1, and returns the factors that it took.
  Reals standardize(Reals& x, double epsilon) const {
    Reals factors = variance;
    for (double& factor : factors.values) factor = 1 / std::sqrt(factor + epsilon);
    for (Index k = 0; k < x.size(); ++k) x[k] = (x[k] - mean[group[k]]) * factors[group[k]];
    return factors;
  }
};

/// `shape`, with 1 from axis `first` on.
inline Ints reduced_from(Ints shape, std::size_t first) {
  for (std::size_t axis = first; axis < shape.size(); ++axis) shape[axis] = 1;
  return shape;
}

inline void scale_by(const KernelCall& call, Reals& x, const Reals& scale) {
  const Indices offsets = broadcast_offsets(call, scale.shape, x.shape);
  for (Index k = 0; k < x.size(); ++k) x[k] *= scale[offsets[k]];
}

inline void shift_by(const KernelCall& call, Reals& x, const Reals& bias) {
  const Indices offsets = broadcast_offsets(call, bias.shape, x.shape);
  for (Index k = 0; k < x.size(); ++k) x[k] += bias[offsets[k]];
}

/// Computes (x - mean) * factor + bias per channel.
template <class T>
Tensor map_channels(const Tensor& input, const Reals& mean, const Reals& factor, const Reals& bias) {
  const Tensor computed = converted(input, dtype_of<T>);
  const T* x = computed.elements<T>().data();
  const Index plane = input.rank() > 2 ? volume(tail(input.shape(), 2)) : 1;
  return Tensor::make<T>(input.shape(), [&](std::span<T> result) {
    T* y = result.data();
    for (Index start = 0; start < std::ssize(result); start += plane) {
      const Index channel = start / plane % mean.size();
      const double m = mean[channel], f = factor[channel], b = bias[channel];
      for (Index k = start; k < start + plane; ++k) y[k] = static_cast<T>(((x[k] - m) * f) + b);
    }
  });
}

inline void batch_normalization(const ops::BatchNormalization& op, KernelCall& call) {
  const Tensor& x = input_of_rank(call, 0, 1);
  const Ints channels{x.rank() > 1 ? x.shape()[1] : 1};
  Reals factor = read_shaped(call, 1, channels), mean = read_shaped(call, 3, channels),
        variance = read_shaped(call, 4, channels);
  const Reals bias = read_shaped(call, 2, channels);
  if (op.training_mode != 0) {
    const Moments batch(call, read(x), joined(channels, Ints(std::max<std::size_t>(x.rank(), 2) - 2, 1)));
    const auto update = [&](std::size_t output, Reals& running, const Reals& current) {
      for (Index k = 0; k < running.size(); ++k)
        running[k] = (running[k] * op.momentum) + (current[k] * (1.0 - op.momentum));
      write(call, output, call.input(3).dtype(), running);
      running = current;
    };
    update(1, mean, batch.mean);
    update(2, variance, batch.variance);
  } else if (call.has_output(1) || call.has_output(2)) {
    throw_invalid("running_mean and running_var need training_mode");
  }
  for (Index k = 0; k < factor.size(); ++k) factor[k] /= std::sqrt(variance[k] + op.epsilon);
  const auto map = x.dtype() == f32 ? map_channels<float> : map_channels<double>;
  call.set_output(0, converted(map(x, mean, factor, bias), x.dtype()));
}

inline void normalize_groups(KernelCall& call, Index groups, float epsilon) {
  Reals x = read(call.input(0));
  const Ints shape = x.shape;
  const Index channels = shape[1];
  if (channels % groups != 0) throw_invalid(groups, " groups do not divide ", channels, " channels");
  const Reals scale = read_shaped(call, 1, {channels}), bias = read_shaped(call, 2, {channels});
  x.shape = {shape[0], groups, volume(tail(shape, 1)) / groups};
  Moments(call, x, reduced_from(x.shape, 2)).standardize(x, epsilon);
  const Tensor y = map_channels<double>(tensor_of(x).reshaped(shape), filled(call, {channels}), scale, bias);
  call.set_output(0, converted(y, call.input(0).dtype()));
}

inline void instance_normalization(const ops::InstanceNormalization& op, KernelCall& call) {
  normalize_groups(call, std::max<Index>(input_of_rank(call, 0, 2).shape()[1], 1), op.epsilon);
}

inline void group_normalization(const ops::GroupNormalization& op, KernelCall& call) {
  input_of_rank(call, 0, 2);
  normalize_groups(call, bounded("num_groups", op.num_groups), op.epsilon);
}

inline void layer_normalization(const ops::LayerNormalization& op, KernelCall& call) {
  Reals x = read(call.input(0));
  const Moments moments(call, x, reduced_from(x.shape, checked_axis(op.axis, x.shape.size())));
  const Reals factors = moments.standardize(x, op.epsilon);
  scale_by(call, x, read(call.input(1)));
  if (call.has_input(2)) shift_by(call, x, read(call.input(2)));
  write(call, 0, call.input(0).dtype(), x);
  write(call, 1, op.stash_type, moments.mean);
  write(call, 2, op.stash_type, factors);
}

inline void rms_normalization(const ops::RMSNormalization& op, KernelCall& call) {
  Reals x = read(call.input(0));
  Moments(call, x, reduced_from(x.shape, checked_axis(op.axis, x.shape.size())), false).standardize(x, op.epsilon);
  scale_by(call, x, read(call.input(1)));
  write(call, 0, call.input(1).dtype(), x);
}

inline void mean_variance_normalization(const ops::MeanVarianceNormalization& op, KernelCall& call) {
  Reals x = read(call.input(0));
  Ints reduced = op.axes.empty() ? Ints() : x.shape;
  for (const Index axis : op.axes) reduced[checked_axis(axis, x.shape.size())] = 1;
  const Moments moments(call, x, reduced);
  for (Index k = 0; k < x.size(); ++k) {
    x[k] = (x[k] - moments.mean[moments.group[k]]) / (std::sqrt(moments.variance[moments.group[k]]) + op.epsilon);
  }
  write(call, 0, call.input(0).dtype(), x);
}

inline void lp_normalization(const ops::LpNormalization& op, KernelCall& call) {
  if (op.p != 1 && op.p != 2) throw_invalid("p must be 1 or 2, not ", op.p);
  Reals x = read(call.input(0));
  const Lanes lanes(x.shape, checked_axis(op.axis, x.shape.size()));
  for (Index lane = 0; lane < lanes.count; ++lane) {
    double* line = x.from(lanes.start(lane));
    const Index end = lanes.length * lanes.inner;
    double sum = 0;
    for (Index k = 0; k < end; k += lanes.inner) sum += op.p == 1 ? std::fabs(line[k]) : line[k] * line[k];
    const double norm = op.p == 1 ? sum : std::sqrt(sum);
    for (Index k = 0; k < end; k += lanes.inner) line[k] = norm == 0 ? 0 : line[k] / norm;
  }
  write(call, 0, call.input(0).dtype(), x);
}

inline void lrn(const ops::LRN& op, KernelCall& call) {
  const Index size = bounded("size", op.size);
  const Reals x = read(input_of_rank(call, 0, 2));
  Reals y = x;
  const Lanes lanes(x.shape, 1);
  call.spend(x.size(), std::min(size, lanes.length));
  for (Index lane = 0; lane < lanes.count; ++lane) {
    const auto at = [&, start = lanes.start(lane)](Index channel) { return start + (channel * lanes.inner); };
    for (Index channel = 0; channel < lanes.length; ++channel) {
      double sum = 0;
      const Index last = std::min(lanes.length - 1, channel + (size / 2));
      for (Index k = std::max<Index>(0, channel - ((size - 1) / 2)); k <= last; ++k) sum += x[at(k)] * x[at(k)];
      y[at(channel)] /= std::pow(op.bias + (op.alpha * sum / static_cast<double>(size)), double{op.beta});
    }
  }
  write(call, 0, call.input(0).dtype(), y);
}

}  // namespace opmap::detail::network

namespace opmap {

template <>
struct Kernel<ops::BatchNormalization> : detail::network::Calls<detail::network::batch_normalization> {};
template <>
struct Kernel<ops::InstanceNormalization> : detail::network::Calls<detail::network::instance_normalization> {};
template <>
struct Kernel<ops::GroupNormalization> : detail::network::Calls<detail::network::group_normalization> {};
template <>
struct Kernel<ops::LayerNormalization> : detail::network::Calls<detail::network::layer_normalization> {};
template <>
struct Kernel<ops::RMSNormalization> : detail::network::Calls<detail::network::rms_normalization> {};
template <>
struct Kernel<ops::MeanVarianceNormalization> : detail::network::Calls<detail::network::mean_variance_normalization> {};
template <>
struct Kernel<ops::LpNormalization> : detail::network::Calls<detail::network::lp_normalization> {};
template <>
struct Kernel<ops::LRN> : detail::network::Calls<detail::network::lrn> {};

}  // namespace opmap
