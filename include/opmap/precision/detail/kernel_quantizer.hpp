#pragma once

// Puts pairs of QuantizeLinear and DequantizeLinear around each node that has an integer kernel.

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "opmap/precision/detail/parameter_plan.hpp"
#include "opmap/rewrite/detail/attempt.hpp"

namespace opmap::detail::precision {

class KernelQuantizer {
 public:
  KernelQuantizer(Store& store, const QuantizationScheme& scheme) : store_(store), scheme_(scheme) {}

  /// `ranges` go by value.
  void run(const Kernels& kernels, const std::vector<Extent>& ranges) {
    ParameterPlan plan(kernels, ranges, scheme_);
    std::vector<std::pair<NodeId, NodeParameters>> planned;
    for (const NodeId id : store_.node_ids()) {
      if (kernels[id] != nullptr) planned.emplace_back(id, plan.of(AnyNode(store_, id)));
    }
    for (const auto& [id, parameters] : planned) quantize(AnyNode(store_, id), *kernels[id], parameters);
    remove_dead_code(store_);
  }

 private:
  void quantize(const AnyNode& node, const IntegerKernel& kernel, const NodeParameters& parameters) {
    Attempt attempt(store_, {node.id()}, {"QuantizeToInt8", Accuracy::rounding, Step::quantized});
    const auto refusal = attempt.build([&](BuilderBase& base) {
      Builder<AnyOp> b(base);
      Values inputs = node.inputs();
      for (std::size_t k = 0; k < inputs.size(); ++k) {
        if (parameters.inputs[k]) inputs[k] = rounded(b, inputs[k], *parameters.inputs[k]);
      }
      if (kernel.weights && inputs[kernel.weights->input].is_constant())
        quantize_layer(b, node, *kernel.weights, parameters, inputs);
      const Value y = b.like(node, inputs)[0];
      const std::optional<AnyNode> user = sole_user(node.output());
      return user && user->is<ops::QuantizeLinear>() && has(*user, parameters.result) ? y
                                                                                      : paired(b, y, parameters.result);
    });
    if (refusal) throw_unsupported(node.label(), " cannot be quantized: ", *refusal);
    attempt.commit();
  }

  static bool has(const AnyNode& half, const QuantizationParameters& parameters) {
    const auto own = integers::quantization_of(half);
    return own && QuantizationParameters{own->scale, own->zero} == parameters;
  }

  static Value paired(Builder<AnyOp>& b, Value x, const QuantizationParameters& parameters) {
    const auto& [scale, zero] = parameters;
    if (!x.is_constant()) return b(ops::DequantizeLinear{}, b(ops::QuantizeLinear{}, x, scale, zero), scale, zero);
    return b(ops::DequantizeLinear{}, b.compute(ops::QuantizeLinear{}, x, scale, zero), scale, zero);
  }

  /// All kernels that want a value with the same parameters share one pair.
  Value rounded(Builder<AnyOp>& b, Value x, const QuantizationParameters& parameters) {
    if (const auto own = x.produced_by<ops::DequantizeLinear>(); own && has(*own, parameters)) return x;
    Values& made = pairs_[x.id()];
    const auto found = std::ranges::find_if(made, [&](Value each) { return has(*each.producer(), parameters); });
    return found != made.end() ? *found : made.emplace_back(paired(b, x, parameters));
  }

  void quantize_layer(Builder<AnyOp>& b, const AnyNode& node, const IntegerKernel::Weights& ports,
                      const NodeParameters& parameters, Values& inputs) const {
    const Tensor weight = node.input(ports.input).constant();
    const bool is_standard = node.schema().standard_index >= 0;
    const std::int64_t axis = is_standard ? integers::channel_axis(node) : ports.channel_axis;
    const float x_scale = parameters.inputs[ports.factor]->scale.at<float>(0);
    const float y_scale = parameters.result.scale.at<float>(0);
    const Value bias = node.input(ports.bias);
    const Floats biases = bias && scheme_.integer_biases ? bias.constant().to_vector<float>() : Floats();

    // Kernels fail on a channel whose sums are worth next to nothing, and its bias must fit i32.
    Floats scales = channel_scales(weight, static_cast<std::size_t>(axis));
    for (float& scale : scales) scale = std::max(scale, y_scale / x_scale * 0x1p-28F);
    for (std::size_t k = 0; k < biases.size(); ++k) {
      float& scale = scales[k % scales.size()];
      scale = std::max(scale, std::fabs(biases[k]) / x_scale * 0x1p-30F);
    }
    const bool has_bias_for_each = biases.empty() || biases.size() == scales.size();
    const bool per_channel =
        scheme_.per_channel && has_bias_for_each && (!node.is<ops::MatMul>() || weight.rank() == 2);
    if (!per_channel) scales.assign(scales.size(), std::ranges::max(scales));

    const auto dequantized = [&](std::size_t input, const Tensor& stored, Floats steps, std::int64_t along) {
      if (!per_channel) steps.resize(1);
      const Ints shape = per_channel ? Ints{std::ssize(steps)} : Ints();
      const Tensor zeros = Tensor::of(stored.dtype(), shape, std::vector(steps.size(), weight_zero(stored.dtype())));
      const Value named = b.constant(stored, node.input(input));
      inputs[input] =
          b(ops::DequantizeLinear{.axis = per_channel ? along : 1}, named, Tensor::of(f32, shape, steps), zeros);
    };
    dequantized(ports.input, quantized_weight(weight, static_cast<std::size_t>(axis), scales, scheme_.weights), scales,
                axis);
    if (biases.empty()) return;
    for (float& scale : scales) scale *= x_scale;
    std::vector<double> units;
    for (const float each : biases)
      units.push_back(
          std::nearbyint(static_cast<double>(each) / static_cast<double>(scales[units.size() % scales.size()])));
    dequantized(ports.bias, Tensor::of(i32, bias.constant().shape(), units), scales, bias.rank() - 1);
  }

  Store& store_;
  const QuantizationScheme& scheme_;
  std::unordered_map<ValueId, Values> pairs_;
};

}  // namespace opmap::detail::precision
