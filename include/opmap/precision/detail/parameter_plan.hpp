#pragma once

// Chooses the scale and the zero point of each tensor that an integer kernel reads or writes.

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "opmap/precision/detail/integer_products.hpp"
#include "opmap/precision/detail/quantization_parameters.hpp"

namespace opmap::detail::precision {

/// How a node is quantized. A runtime that fuses pairs itself wants none between a layer and its Relu or Clip.
struct Quantized {
  const IntegerKernel* kernel = nullptr;  ///< Null if it stays in f32.
  bool rounds_inputs = true;
  bool rounds_result = true;
  std::size_t layer = 0;  ///< For the error budget.
};

/// By node.
using Kernels = std::vector<Quantized>;

/// Whether the input has one scale, unlike a layer's constant weights and its bias.
inline bool is_activation(const AnyNode& node, const IntegerKernel& kernel, std::size_t input) {
  const auto& weights = kernel.weights;
  const bool is_parameter =
      weights && (input == weights->input || input == weights->bias) && node.input(weights->input).is_constant();
  return is_f32_tensor(node.input(input)) && !is_parameter;
}

struct NodeParameters {
  std::vector<std::optional<QuantizationParameters>> inputs{};  ///< Of its activations.
  std::optional<QuantizationParameters> result{};
  bool saturates = false;  ///< The result has the range that later nodes need, which may be less than its own.
};

class ParameterPlan {
 public:
  /// `ranges` go by value.
  ParameterPlan(const Kernels& kernels, const std::vector<Extent>& ranges, const QuantizationScheme& scheme)
      : kernels_(kernels), ranges_(ranges), scheme_(scheme) {}

  /// Nodes must come in execution order.
  NodeParameters of(const AnyNode& node) {
    const IntegerKernel& kernel = *kernels_[node.id()].kernel;
    NodeParameters own{.inputs = std::vector<std::optional<QuantizationParameters>>(node.input_count())};
    std::vector<std::size_t> activations;
    for (std::size_t k = 0; k < node.input_count(); ++k) {
      if (kernels_[node.id()].rounds_inputs && is_activation(node, kernel, k)) activations.push_back(k);
    }
    const bool is_shared = kernel.result == IntegerKernel::Result::shared;
    if (kernel.result == IntegerKernel::Result::fixed)
      own.result = QuantizationParameters{Tensor::scalar(f32, kernel.scale),
                                          Tensor::scalar(scheme_.activations, kernel.zero_point)};
    else if (kernels_[node.id()].rounds_result)
      own.result = is_shared && activations.size() == 1 ? of(node.input(activations[0])) : chosen_for(node.output());
    for (const std::size_t k : activations) own.inputs[k] = is_shared ? own.result : of(node.input(k));
    const std::optional<AnyNode> user = sole_user(node.output());
    const IntegerKernel* reader = user && own.result ? kernels_[user->id()].kernel : nullptr;
    own.saturates = reader != nullptr && (sink_of(node.output()) != node.output() ||
                                          std::isfinite(reader->flat_below) || std::isfinite(reader->flat_above));
    if (own.result) known_.emplace(node.output().id(), *own.result);
    return own;
  }

  /// The last value that has the same parameters, and of which only the range matters.
  [[nodiscard]] Value sink_of(Value value) const {
    for (auto user = sole_user(value); user && kernels_[user->id()].kernel != nullptr; user = sole_user(value)) {
      const IntegerKernel& kernel = *kernels_[user->id()].kernel;
      if (kernel.result != IntegerKernel::Result::shared || kernel.averages) break;
      value = user->output();
    }
    return value;
  }

  /// Whether the model's own pairs, or a kernel's demands, decide its parameters, so that it needs no range.
  [[nodiscard]] bool is_decided(Value value) const {
    const std::optional<AnyNode> user = sole_user(sink_of(value)), producer = value.producer();
    if (given_by(value.produced_by<ops::DequantizeLinear>()) ||
        (user && user->is<ops::QuantizeLinear>() && given_by(user)))
      return true;
    const IntegerKernel* kernel = producer ? kernels_[producer->id()].kernel : nullptr;
    if (kernel == nullptr || kernel->result != IntegerKernel::Result::shared)
      return kernel != nullptr && kernel->result == IntegerKernel::Result::fixed;
    const Values inputs = producer->inputs();
    return std::ranges::count_if(inputs, is_f32_tensor) == 1 && (inputs[0].is_constant() || is_decided(inputs[0]));
  }

 private:
  [[nodiscard]] QuantizationParameters of(Value value) const {
    if (const auto found = known_.find(value.id()); found != known_.end()) return found->second;
    if (const auto given = given_by(value.produced_by<ops::DequantizeLinear>())) return *given;
    if (!value.is_constant()) return chosen_for(value);
    const Extent extent = extent_of(value.constant());
    return activation_parameters(extent.reach() > 0 ? extent : Extent{.high = 1}, scheme_);
  }

  /// Those of one of the model's own pairs, in the scheme's dtype.
  [[nodiscard]] std::optional<QuantizationParameters> given_by(const std::optional<AnyNode>& half) const {
    const auto given = half ? integers::quantization_of(*half) : std::nullopt;
    if (!given || !given->is_single()) return std::nullopt;
    const double zero = given->zero.at(0) - weight_zero(given->dtype) + weight_zero(scheme_.activations);
    if (scheme_.is_symmetric && zero != 0) return std::nullopt;
    return QuantizationParameters{given->scale, Tensor::scalar(scheme_.activations, zero)};
  }

  [[nodiscard]] QuantizationParameters chosen_for(Value value) const {
    const Value sink = sink_of(value);
    const std::optional<AnyNode> user = sole_user(sink);
    if (const auto given = given_by(user && user->is<ops::QuantizeLinear>() ? user : std::nullopt)) return *given;
    Extent range{.low = ranges_[sink.id()].low, .high = ranges_[sink.id()].high};
    if (const IntegerKernel* reader = user ? kernels_[user->id()].kernel : nullptr) {
      const Extent steep{.low = std::max(range.low, reader->flat_below),
                         .high = std::min(range.high, reader->flat_above)};
      if (steep.reach() > 0) range = steep;
    }
    return activation_parameters(range, scheme_);
  }

  const Kernels& kernels_;
  const std::vector<Extent>& ranges_;
  const QuantizationScheme& scheme_;
  std::unordered_map<ValueId, QuantizationParameters> known_;
};

}  // namespace opmap::detail::precision
