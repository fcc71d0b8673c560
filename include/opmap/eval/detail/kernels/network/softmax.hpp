#pragma once

// Softmax, its relatives, and the losses that build on it.

#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>

#include "opmap/eval/detail/kernels/network/operands.hpp"

namespace opmap::detail::network {

enum class Scores : std::uint8_t { probabilities, logarithms };

/// A lane that holds NaN or +inf, or only -inf, becomes all NaN.
inline void take_softmax(Reals& x, std::size_t axis, Scores scores = Scores::probabilities) {
  const Lanes lanes(x.shape, axis);
  const Index step = lanes.inner, end = lanes.length * step;
  const bool logarithms = scores == Scores::logarithms;
  for (Index lane = 0; lane < lanes.count; ++lane) {
    double* line = x.from(lanes.start(lane));
    double most = -infinity, sum = 0;
    for (Index k = 0; k < end; k += step) most = std::max(most, line[k]);
    for (Index k = 0; k < end; k += step) {
      const double shifted = line[k] - most, power = std::exp(shifted);
      sum += power;
      line[k] = logarithms ? shifted : power;
    }
    const double log_sum = std::log(sum);
    for (Index k = 0; k < end; k += step) line[k] = logarithms ? line[k] - log_sum : line[k] / sum;
  }
}

template <class Op, Scores Kind>
void softmax(const Op& op, KernelCall& call) {
  Reals x = read(call.input(0));
  take_softmax(x, checked_axis(op.axis, x.shape.size()), Kind);
  write(call, 0, call.input(0).dtype(), x);
}

inline constexpr auto plain_softmax = softmax<ops::Softmax, Scores::probabilities>;
inline constexpr auto log_softmax = softmax<ops::LogSoftmax, Scores::logarithms>;

inline void hardmax(const ops::Hardmax& op, KernelCall& call) {
  const Reals x = read(call.input(0));
  const Lanes lanes(x.shape, checked_axis(op.axis, x.shape.size()));
  Reals y = filled(call, x.shape);
  for (Index lane = 0; lane < lanes.count; ++lane) {
    Index best = lanes.start(lane);
    const Index end = best + (lanes.length * lanes.inner);
    for (Index k = best; k < end && !std::isnan(x[best]); k += lanes.inner) {
      if (x[k] > x[best] || std::isnan(x[k])) best = k;
    }
    y[best] = 1;
  }
  write(call, 0, call.input(0).dtype(), y);
}

inline void write_loss(KernelCall& call, const Reals& log_probabilities, std::optional<Index> ignored,
                       std::string_view reduction_name) {
  enum class Reduction : std::uint8_t { none, sum, mean };
  const auto reduction = choose<Reduction>("reduction", reduction_name, {"none", "sum", "mean"});
  const Lanes lanes(log_probabilities.shape, 1);
  Reals losses = filled(call, joined({log_probabilities.dim(0)}, tail(log_probabilities.shape, 2)));
  const Indices targets = read<Index>(input_of_shape(call, 1, losses.shape));
  const Reals weights = read_shaped(call, 2, {lanes.length}, 1);
  double total = 0, total_weight = 0;
  for (Index k = 0; k < targets.size(); ++k) {
    const Index target = targets[k];
    if (target == ignored) continue;
    if (target < 0 || target >= lanes.length) throw_invalid("class ", target, " is not one of ", lanes.length);
    losses[k] = -log_probabilities[lanes.start(k) + (target * lanes.inner)] * weights[target];
    total += losses[k];
    total_weight += weights[target];
  }
  if (reduction != Reduction::none)
    losses = filled(call, {}, reduction == Reduction::sum ? total : total / total_weight);
  write(call, 0, call.input(0).dtype(), losses);
}

inline void likelihood_loss(const ops::NegativeLogLikelihoodLoss& op, KernelCall& call) {
  write_loss(call, read(input_of_rank(call, 0, 2)), op.ignore_index, op.reduction);
}

inline void cross_entropy_loss(const ops::SoftmaxCrossEntropyLoss& op, KernelCall& call) {
  Reals x = read(input_of_rank(call, 0, 2));
  take_softmax(x, 1, Scores::logarithms);
  write_loss(call, x, op.ignore_index, op.reduction);
  write(call, 1, call.input(0).dtype(), x);
}

inline void log_cum_sum_exp(const ops::LogCumSumExp& op, KernelCall& call) {
  Reals y = read(call.input(0));
  const Lanes lanes(y.shape, checked_axis(op.axis, y.shape.size()));
  for (Index lane = 0; lane < lanes.count; ++lane) {
    double* line = y.from(lanes.start(lane));
    for (Index k = 1; k < lanes.length; ++k) {
      const double total = line[(k - 1) * lanes.inner], next = line[k * lanes.inner];
      const double gap = total == next ? 0 : std::fabs(total - next);  // equal infinities have no difference
      line[k * lanes.inner] = std::max(total, next) + std::log1p(std::exp(-gap));
    }
  }
  write(call, 0, call.input(0).dtype(), y);
}

}  // namespace opmap::detail::network

namespace opmap {

template <>
struct Kernel<ops::Softmax> : detail::network::Calls<detail::network::plain_softmax> {};
template <>
struct Kernel<ops::LogSoftmax> : detail::network::Calls<detail::network::log_softmax> {};
template <>
struct Kernel<ops::LogCumSumExp> : detail::network::Calls<detail::network::log_cum_sum_exp> {};
template <>
struct Kernel<ops::Hardmax> : detail::network::Calls<detail::network::hardmax> {};
template <>
struct Kernel<ops::NegativeLogLikelihoodLoss> : detail::network::Calls<detail::network::likelihood_loss> {};
template <>
struct Kernel<ops::SoftmaxCrossEntropyLoss> : detail::network::Calls<detail::network::cross_entropy_loss> {};

}  // namespace opmap
