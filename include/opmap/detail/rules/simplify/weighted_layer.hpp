#pragma once

// One view of the ops whose result is linear in their weights and bias. What does not fit throws, which in a rule is
// a refusal.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include "opmap/detail/graph/queries.hpp"
#include "opmap/detail/rules/simplify/affine_step.hpp"

namespace opmap::detail::algebra {

/// Where channels lie in weights. With groups, `axis` counts those of one group, and axis 0 runs through the groups.
struct ChannelAxis {
  std::int64_t axis = 0;
  std::int64_t groups = 1;
};

/// Tells the channel of each run of consecutive weights.
class ChannelRuns {
 public:
  ChannelRuns(Value weights, ChannelAxis where) : groups_(static_cast<std::size_t>(where.groups)) {
    const std::optional<Ints> sizes = static_sizes(weights.shape());
    if (!sizes || where.axis < 0 || where.axis >= weights.rank() || where.groups < 1 || element_count(*sizes) == 0 ||
        (*sizes)[0] % where.groups != 0)
      throw_unsupported("the weights ", weights.type(), " have no fixed channels");
    const auto axis = static_cast<std::size_t>(where.axis);
    per_group_ = static_cast<std::size_t>((*sizes)[axis]);
    length_ = element_count(std::span(*sizes).subspan(axis + 1));
    runs_per_group_ = element_count(*sizes) / length_ / groups_;
  }

  [[nodiscard]] std::size_t channels() const { return groups_ * per_group_; }
  [[nodiscard]] std::size_t channel_of(std::size_t weight) const {
    const std::size_t run = weight / length_;
    return (run / runs_per_group_ * per_group_) + (run % per_group_);
  }

  /// Calls `visit(first_weight, length, channel)` for all in order, without a division.
  template <class Visit>
  void for_each(const Visit& visit) const {
    std::size_t weight = 0;
    for (std::size_t first = 0; first < channels(); first += per_group_) {
      for (std::size_t run = 0; run < runs_per_group_; run += per_group_) {
        for (std::size_t channel = first; channel < first + per_group_; ++channel) {
          visit(weight, length_, channel);
          weight += length_;
        }
      }
    }
  }

 private:
  std::size_t groups_;
  std::size_t per_group_ = 1;
  std::size_t length_ = 1;
  std::size_t runs_per_group_ = 1;
};

/// Returns the greatest magnitude before scaling, or a NaN. It reads through the bytes, as weights in a mapped file may
/// be misaligned. Blocks of a fixed length, and magnitudes compared as integers, let compilers vectorize it.
template <class T>
double scale_run(const std::byte* bytes, std::span<T> out, double factor) {
  using Bits =
      std::conditional_t<sizeof(T) == 2, std::int16_t, std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>>;
  constexpr std::size_t block = 16;
  std::array<Bits, block> tops{};
  const auto scale = [&](std::size_t first, auto length) {
    std::array<Bits, block> bits;
    std::array<T, block> scaled;
    std::memcpy(bits.data(), bytes + (first * sizeof(T)), length * sizeof(T));
    for (std::size_t k = 0; k < length; ++k) {
      const auto magnitude = static_cast<Bits>(bits[k] & std::numeric_limits<Bits>::max());
      tops[k] = magnitude > tops[k] ? magnitude : tops[k];
      scaled[k] = static_cast<T>(static_cast<double>(std::bit_cast<T>(bits[k])) * factor);
    }
    std::copy_n(scaled.begin(), std::size_t{length}, out.data() + first);
  };
  std::size_t done = 0;
  for (; done + block <= out.size(); done += block) scale(done, std::integral_constant<std::size_t, block>());
  for (; done < out.size(); ++done) scale(done, std::integral_constant<std::size_t, 1>());
  return static_cast<double>(std::bit_cast<T>(done < block ? tops[0] : *std::max_element(tops.begin(), tops.end())));
}

template <class T>
Tensor scaled_as(const Tensor& weights, const ChannelRuns& runs, const PerChannel& scale) {
  PerChannel largest(scale.size(), 0);
  bool has_nan = false;
  const std::byte* bytes = weights.bytes().data();
  Tensor scaled = Tensor::make<T>(weights.shape(), [&](std::span<T> out) {
    runs.for_each([&](std::size_t first, std::size_t length, std::size_t channel) {
      const double product =
          scale_run(bytes + (first * sizeof(T)), out.subspan(first, length), scale[channel]) * scale[channel];
      has_nan = has_nan || std::isnan(product);
      largest[channel] = std::max(largest[channel], std::fabs(product));
    });
  });
  const DType dtype = weights.dtype();
  for (std::size_t c = 0; c < scale.size(); ++c) {
    if (has_nan || std::isinf(round_to(dtype, largest[c])))
      throw_unsupported("the folded weights are not finite in ", dtype);
    if (largest[c] > 0 && largest[c] < smallest_normal(dtype) && std::fabs(scale[c]) < 1)
      throw_unsupported("the folded weights underflow in ", dtype);
  }
  return scaled;
}

inline Tensor scaled_weights(const Tensor& weights, const ChannelRuns& runs, const PerChannel& scale) {
  switch (weights.dtype()) {
    case f16: return scaled_as<Float16>(weights, runs, scale);
    case bf16: return scaled_as<BFloat16>(weights, runs, scale);
    case f32: return scaled_as<float>(weights, runs, scale);
    case f64: return scaled_as<double>(weights, runs, scale);
    default: throw_unsupported("the weights are ", weights.dtype());
  }
}

/// A convolution, a normalization, a Gemm, or a MatMul with or without the Add of its bias.
class WeightedLayer {
 public:
  static bool has_weights(Value y) {
    return comes_from<ops::Conv, ops::ConvTranspose, ops::Gemm, ops::MatMul, ops::BatchNormalization,
                      ops::InstanceNormalization, ops::GroupNormalization, ops::LayerNormalization,
                      ops::RMSNormalization>(y);
  }

  /// The one whose result is `y`.
  explicit WeightedLayer(Value y) : node_(*y.producer()), bias_(node_.input(2)) {
    if (node_.is<ops::Add>()) {
      const Value product = affine_operand(node_);
      bias_ = node_.input(node_.input(0) == product ? 1 : 0);
      if (!broadcasts_into(bias_, product)) throw_unsupported("the bias may broadcast the product");
      node_ = *product.producer();
    }
    if (is_dequantized(weights())) throw_unsupported("its weights are quantized");
    locate_channels();
  }

  [[nodiscard]] const AnyNode& node() const { return node_; }
  [[nodiscard]] Value weights() const { return node_.input(1); }
  /// False where a bias would take another node.
  [[nodiscard]] bool has_room_for_bias() const { return bias_ || !is_any<ops::MatMul, ops::RMSNormalization>(node_); }

  /// The axes of its result and of its input that hold the channels, counted from the end.
  [[nodiscard]] std::int64_t output_axis() const { return axis_; }
  [[nodiscard]] std::int64_t input_axis() const { return is_input_transposed_ ? -2 : axis_; }
  [[nodiscard]] ChannelRuns outputs() const { return {weights(), outputs_}; }
  [[nodiscard]] ChannelRuns inputs() const { return {weights(), inputs_}; }

  [[nodiscard]] PerChannel bias() const {
    const std::size_t channels = outputs().channels();
    PerChannel numbers = bias_ ? per_channel(bias_, -1, channels) : PerChannel(channels, 0);
    if (const auto gemm = node_.as<ops::Gemm>()) {
      for (double& number : numbers) number *= static_cast<double>((*gemm)->beta);
    }
    return numbers;
  }
  [[nodiscard]] bool has_bias() const { return static_cast<bool>(bias_); }

  Value scale_weights(Builder<AnyOp>& b, const ChannelRuns& runs, const AffineStep& step) const {
    if (!step.scales()) return weights();
    if (!is_cheap_to_change(weights())) throw_unsupported("its large weights are shared");
    return successor_of(b, weights(), scaled_weights(weights().constant(), runs, step.scale));
  }

  /// The same layer on other operands. Without `new_bias` it keeps its own.
  Value rebuild(Builder<AnyOp>& b, Value x, Value new_weights, const std::optional<PerChannel>& new_bias) const {
    const Value term = new_bias ? store_bias(b, *new_bias) : bias_;
    if (node_.is<ops::MatMul>()) {
      const Value product = b(ops::MatMul{}, x, new_weights);
      return term ? b(ops::Add{}, product, term) : product;
    }
    Values operands = node_.inputs();
    operands[0] = x;
    operands[1] = new_weights;
    if (term) {
      operands.resize(std::max<std::size_t>(operands.size(), 3));
      operands[2] = term;
    }
    if (!node_.is<ops::Gemm>() || !new_bias) return b.like(node_, operands)[0];
    ops::Gemm gemm = **node_.as<ops::Gemm>();
    gemm.beta = 1;
    return b(gemm, operands);
  }

 private:
  void locate_channels() {
    if (const auto conv = node_.as<ops::Conv>()) {
      inputs_ = {1, (*conv)->group};
      axis_ = 1 - weights().rank();
    } else if (const auto transposed = node_.as<ops::ConvTranspose>()) {
      outputs_ = {1, (*transposed)->group};
      axis_ = 1 - weights().rank();
    } else if (const auto gemm = node_.as<ops::Gemm>()) {
      ((*gemm)->transB != 0 ? inputs_ : outputs_).axis = 1;
      is_input_transposed_ = (*gemm)->transA != 0;
    } else if (node_.is<ops::MatMul>()) {
      if (weights().rank() != 2) throw_unsupported("its weights are no matrix");
      outputs_.axis = 1;
    } else {
      const auto norm = node_.as<ops::BatchNormalization>();
      if (norm && (*norm)->training_mode != 0) throw_unsupported("it is in training mode");
      if (!is_any<ops::LayerNormalization, ops::RMSNormalization>(node_)) axis_ = 1 - node_.input(0).rank();
      if (weights().rank() != 1 || weights().dim(0) != node_.input(0).dim(axis_))
        throw_unsupported("its scale is not one number for each channel");
    }
  }

  Value store_bias(Builder<AnyOp>& b, const PerChannel& numbers) const {
    const DType dtype = (bias_ ? bias_ : weights()).dtype();
    for (const double number : numbers) {
      if (!std::isfinite(round_to(dtype, number))) throw_unsupported("the folded bias is not finite in ", dtype);
    }
    return successor_of(b, bias_, Tensor::of(dtype, {std::ssize(numbers)}, numbers));
  }

  AnyNode node_;
  Value bias_;
  ChannelAxis outputs_;
  ChannelAxis inputs_;
  std::int64_t axis_ = -1;
  bool is_input_transposed_ = false;
};

}  // namespace opmap::detail::algebra
