#pragma once

// One view of the ops whose result is linear in their weights and bias. What does not fit throws, which in a rule is
// a refusal.

#include <algorithm>
#include <cmath>
#include <optional>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/simplify/affine_step.hpp"
#include "opmap/rules/simplify/scaled_weights.hpp"

namespace opmap::rules::algebra {

/// A convolution, a normalization, a Gemm, or a MatMul with or without the Add of its bias.
class WeightedLayer {
 public:
  static bool has_weights(Value y) {
    return comes_from<ops::Conv, ops::ConvTranspose, ops::Gemm, ops::MatMul, ops::BatchNormalization,
                      ops::InstanceNormalization, ops::GroupNormalization, ops::LayerNormalization,
                      ops::RMSNormalization>(y);
  }

  /// The layer whose result is `y`.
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

  Value scale_weights(Builder<OpSet<>> b, const ChannelRuns& runs, const AffineStep& step) const {
    if (!step.scales()) return weights();
    if (!is_cheap_to_change(weights())) throw_unsupported("its large weights are shared");
    return b.constant(scaled_weights(weights().constant(), runs, step.scale), weights());
  }

  /// The same layer on other operands. Without `new_bias` it keeps its own.
  Value rebuild(Builder<AnyOp>& b, Value x, Value new_weights, const std::optional<PerChannel>& new_bias) const {
    const Value addend = new_bias ? store_bias(b, *new_bias) : bias_;
    if (node_.is<ops::MatMul>()) {
      const Value product = b(ops::MatMul{}, x, new_weights);
      return addend ? b(ops::Add{}, product, addend) : product;
    }
    Values operands = node_.inputs();
    operands[0] = x;
    operands[1] = new_weights;
    if (addend) {
      operands.resize(std::max<std::size_t>(operands.size(), 3));
      operands[2] = addend;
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

  Value store_bias(Builder<OpSet<>> b, const PerChannel& numbers) const {
    const DType dtype = (bias_ ? bias_ : weights()).dtype();
    for (const double number : numbers) {
      if (!std::isfinite(round_to(dtype, number))) throw_unsupported("the folded bias is not finite in ", dtype);
    }
    return b.constant(Tensor::of(dtype, {std::ssize(numbers)}, numbers), bias_);
  }

  AnyNode node_;
  Value bias_;
  ChannelAxis outputs_;
  ChannelAxis inputs_;
  std::int64_t axis_ = -1;
  bool is_input_transposed_ = false;
};

}  // namespace opmap::rules::algebra
