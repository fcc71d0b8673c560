#pragma once

// Puts pairs of QuantizeLinear and DequantizeLinear around each node that has an integer kernel.

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "opmap/lower/integer_nodes.hpp"
#include "opmap/precision/detail/drift.hpp"
#include "opmap/precision/detail/parameter_plan.hpp"
#include "opmap/rewrite/detail/attempt.hpp"

namespace opmap::detail::precision {

inline std::int64_t weight_axis(const AnyNode& layer, const IntegerKernel::Weights& ports) {
  return layer.schema().standard_index >= 0 ? integers::channel_axis(layer) : ports.channel_axis;
}

inline Value named_like(Builder<AnyOp>& b, const Tensor& tensor, Value original) {
  const Value constant = b.constant(tensor);
  const_cast<Store&>(Access::store(constant)).value(constant.id()).name = original.name();  // the builder's own store
  return constant;
}

/// With one scale, or one for each position along `axis`.
inline Value dequantized_constant(Builder<AnyOp>& b, const Tensor& stored, Value original, const Floats& scales,
                                  std::int64_t axis) {
  const Ints shape = scales.size() > 1 ? Ints{std::ssize(scales)} : Ints();
  const Tensor zeros = Tensor::of(stored.dtype(), shape, std::vector(scales.size(), weight_zero(stored.dtype())));
  return b(ops::DequantizeLinear{.axis = shape.empty() ? 1 : axis}, named_like(b, stored, original),
           Tensor::of(f32, shape, scales), zeros);
}

class KernelQuantizer {
 public:
  /// `ranges` go by value.
  KernelQuantizer(Store& store, const std::vector<Extent>& ranges, const QuantizationScheme& scheme)
      : store_(store), ranges_(ranges), scheme_(scheme) {}

  void run(const Kernels& kernels) {
    ParameterPlan plan(kernels, ranges_, scheme_);
    std::vector<std::pair<NodeId, NodeParameters>> planned;
    for (const NodeId id : store_.node_ids()) {
      const AnyNode node(store_, id);
      const IntegerKernel* kernel = kernels[id].kernel;
      if (kernel == nullptr) continue;
      planned.emplace_back(id, plan.of(node));
      if (kernel->weights) means_[id] = ranges_[node.input(kernel->weights->factor).id()].means();
    }
    for (const auto& [id, parameters] : planned) quantize(AnyNode(store_, id), *kernels[id].kernel, parameters);
  }

 private:
  void quantize(const AnyNode& node, const IntegerKernel& kernel, const NodeParameters& parameters) {
    Attempt attempt(store_, {node.id()}, {std::string(quantize_to_int8), Accuracy::rounding, Step::quantized});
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
      if (!parameters.result || (user && user->is<ops::QuantizeLinear>() && has(*user, *parameters.result))) return y;
      return paired(b, y, *parameters.result);
    });
    if (refusal) throw_unsupported(node.label(), " cannot be quantized: ", *refusal);
    attempt.record().saturates = parameters.saturates;
    if (parameters.saturates) store_.value(node.output().id()).name.clear();  // two files are compared by their names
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

  /// Kernels fail on a channel whose sums are worth next to nothing, and a bias must fit i32.
  [[nodiscard]] Floats weight_scales(const Tensor& weight, std::int64_t axis, const Floats& biases, float x_scale,
                                     float y_scale) const {
    Floats scales = channel_scales(weight, static_cast<std::size_t>(axis));
    for (float& scale : scales) scale = std::max(scale, y_scale / x_scale * 0x1p-28F);
    for (std::size_t k = 0; k < biases.size() && scheme_.integer_biases; ++k)
      scales[k] = std::max(scales[k], std::fabs(biases[k]) / x_scale * 0x1p-30F);
    return scales;
  }

  /// Its elements, if it has one for each channel and is added as it is.
  static Floats plain_bias(const AnyNode& node, Value bias, std::int64_t channels) {
    const auto gemm = node.as<ops::Gemm>();
    if (!bias || !bias.is_constant() || bias.constant().shape() != Ints{channels} || !is_finite_constant(bias))
      return {};
    return gemm && ((*gemm)->alpha != 1 || (*gemm)->beta != 1) ? Floats() : bias.constant().to_vector<float>();
  }

  void quantize_layer(Builder<AnyOp>& b, const AnyNode& node, const IntegerKernel::Weights& ports,
                      const NodeParameters& parameters, Values& inputs) const {
    const Value w = node.input(ports.input), bias = node.input(ports.bias);
    const Tensor& weight = w.constant();
    const std::int64_t axis = weight_axis(node, ports);
    const auto x_scale = parameters.inputs[ports.factor]->scale.at<float>(0);
    const float y_scale = parameters.result ? parameters.result->scale.at<float>(0) : 0;
    Floats biases = plain_bias(node, bias, nth(weight.shape(), axis));
    Floats scales = weight_scales(weight, axis, biases, x_scale, y_scale);
    const bool per_channel = scheme_.per_channel && (!node.is<ops::MatMul>() || weight.rank() == 2);
    if (!per_channel) scales.assign(scales.size(), std::ranges::max(scales));
    const Tensor stored = quantized_weight(weight, static_cast<std::size_t>(axis), scales, scheme_.weights);
    inputs[ports.input] = dequantized_constant(b, stored, w, per_channel ? scales : Floats{scales[0]}, axis);
    if (biases.empty()) return;

    const std::vector<double>& means = means_.at(node.id());
    const std::vector<double> drift =
        ports.is_channels_last ? drift_with_channels_last(weight, static_cast<std::size_t>(axis), scales, means)
                               : drift_of(node, stored, scales, means);
    std::vector<double> units;
    for (std::size_t k = 0; k < biases.size(); ++k) {
      biases[k] += static_cast<float>(drift[k]);
      scales[k] *= x_scale;
      units.push_back(std::nearbyint(static_cast<double>(biases[k]) / static_cast<double>(scales[k])));
    }
    const Ints shape{std::ssize(biases)};
    inputs[ports.bias] = scheme_.integer_biases ? dequantized_constant(b, Tensor::of(i32, shape, units), bias,
                                                                       per_channel ? scales : Floats{scales[0]}, 0)
                                                : named_like(b, Tensor::of(f32, shape, biases), bias);
  }

  Store& store_;
  const std::vector<Extent>& ranges_;
  const QuantizationScheme& scheme_;
  std::unordered_map<NodeId, std::vector<double>> means_;  ///< Of the channels of each layer's factor.
  std::unordered_map<ValueId, Values> pairs_;
};

}  // namespace opmap::detail::precision
