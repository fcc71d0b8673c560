#pragma once

// Each call of a node draws from a stream of its own, which follows from EvalOptions::seed.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "opmap/eval/detail/evaluator.hpp"
#include "opmap/eval/detail/kernels/support/cells.hpp"
#include "opmap/eval/detail/kernels/support/pointwise.hpp"
#include "opmap/ops/detail/op_structs.hpp"

namespace opmap {
namespace detail::kernels {

/// SplitMix64. The standard library's distributions differ between platforms.
class RandomStream {
 public:
  explicit RandomStream(const KernelCall& call) : state_(call.evaluator().next_seed()) {}

  /// In [0, 1).
  double uniform() {
    std::uint64_t bits = state_ += 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
    return static_cast<double>((bits ^ (bits >> 31U)) >> 11U) * 0x1p-53;
  }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  std::uint64_t state_;
};

/// Element k is `draw(stream, k)`.
template <class Draw>
Tensor drawn(const KernelCall& call, DType dtype, const Ints& shape, const Draw& draw) {
  RandomStream stream(call);
  call.reserve(f64, shape);
  const Result<double> out(shape);
  for (std::size_t k = 0; k < out.size(); ++k) out[k] = draw(stream, k);
  return out.as(dtype);
}

inline Tensor drawn_uniform(const KernelCall& call, DType dtype, const Ints& shape, double low, double high) {
  return drawn(call, dtype, shape,
               [&](RandomStream& stream, std::size_t) { return low + ((high - low) * stream.uniform()); });
}

inline Tensor drawn_normal(const KernelCall& call, DType dtype, const Ints& shape, double mean, double scale) {
  return drawn(call, dtype, shape, [&](RandomStream& stream, std::size_t) { return mean + (scale * stream.normal()); });
}

}  // namespace detail::kernels

template <>
struct Kernel<ops::RandomUniform> {
  static void apply(const ops::RandomUniform& op, KernelCall& call) {
    call.set_output(0, detail::kernels::drawn_uniform(call, op.dtype, op.shape, op.low, op.high));
  }
};

template <>
struct Kernel<ops::RandomUniformLike> {
  static void apply(const ops::RandomUniformLike& op, KernelCall& call) {
    const Tensor& x = call.input(0);
    call.set_output(0, detail::kernels::drawn_uniform(call, op.dtype.value_or(x.dtype()), x.shape(), op.low, op.high));
  }
};

template <>
struct Kernel<ops::RandomNormal> {
  static void apply(const ops::RandomNormal& op, KernelCall& call) {
    call.set_output(0, detail::kernels::drawn_normal(call, op.dtype, op.shape, op.mean, op.scale));
  }
};

template <>
struct Kernel<ops::RandomNormalLike> {
  static void apply(const ops::RandomNormalLike& op, KernelCall& call) {
    const Tensor& x = call.input(0);
    call.set_output(0, detail::kernels::drawn_normal(call, op.dtype.value_or(x.dtype()), x.shape(), op.mean, op.scale));
  }
};

template <>
struct Kernel<ops::Bernoulli> {
  static void apply(const ops::Bernoulli& op, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor& x = call.input(0);
    const ElementsAs<double> chances(x);
    const auto flip = [&](RandomStream& stream, std::size_t k) { return stream.uniform() < chances[k] ? 1.0 : 0.0; };
    call.set_output(0, drawn(call, op.dtype.value_or(x.dtype()), x.shape(), flip));
  }
};

template <>
struct Kernel<ops::Multinomial> {
  static void apply(const ops::Multinomial& op, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor& x = call.input(0);
    if (x.rank() != 2 || x.shape()[1] == 0) throw_invalid("it needs a batch of classes, not ", x.shape());
    const ElementsAs<double> logits(x);
    const auto samples = static_cast<std::size_t>(op.sample_size);
    std::vector<double> bounds;
    const auto choose = [&](RandomStream& stream, std::size_t k) {
      if (k % samples == 0) {
        const double* row = logits.data() + (static_cast<std::int64_t>(k / samples) * x.shape()[1]);
        bounds.assign(row, row + x.shape()[1]);
        const double top = std::ranges::max(bounds);
        double total = 0;
        for (double& bound : bounds) bound = total += std::exp(bound - top);
        if (std::isnan(total)) throw_unsupported("its logits give no distribution");
      }
      const auto found = std::upper_bound(bounds.begin(), bounds.end() - 1, stream.uniform() * bounds.back());
      return static_cast<double>(found - bounds.begin());
    };
    call.set_output(0, drawn(call, op.dtype, {x.shape()[0], op.sample_size}, choose));
  }
};

template <>
struct Kernel<ops::Dropout> {
  static void apply(const ops::Dropout& /*op*/, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor& x = call.input(0);
    const bool is_training = call.has_input(2) && scalar_of<bool>(call.input(2), "training_mode");
    const double ratio = !is_training ? 0 : call.has_input(1) ? scalar_of<double>(call.input(1), "ratio") : 0.5;
    if (!(ratio >= 0 && ratio < 1)) throw_invalid("the ratio ", ratio, " is outside [0, 1)");
    if (ratio == 0) {
      call.set_output(0, x);
      if (call.has_output(1)) call.set_output(1, filled(boolean, x.shape(), Tensor::scalar(boolean, 1)));
      return;
    }
    const auto keep = [&](RandomStream& stream, std::size_t) { return stream.uniform() >= ratio ? 1.0 : 0.0; };
    const Tensor mask = drawn(call, boolean, x.shape(), keep);
    const auto scale = [ratio](double value, double kept) { return value * kept / (1 - ratio); };
    set_like_input(call, combined<double>(call, x, mask, scale));
    call.set_output(1, mask);
  }
};

}  // namespace opmap
