#pragma once

// Rewrites layers as groups of QuantizeLinear and DequantizeLinear around them.

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <vector>

#include "opmap/graph/queries.hpp"
#include "opmap/precision/detail/drift.hpp"
#include "opmap/precision/detail/integer_products.hpp"
#include "opmap/rewrite/detail/attempt.hpp"

namespace opmap::detail::precision {

/// A layer's weight, and its last quantized form. Trials ask for the same one again and again.
struct QuantizedWeight {
  Floats natural_scales{};
  Floats scales{};
  Tensor stored{};
  std::vector<double> drift{};
};

/// A Conv, ConvTranspose, Gemm or MatMul. Its values are those before any rewrite, as the calibration knows them.
struct Layer {
  NodeId node = boundary;
  NodeId last = boundary;          ///< The Relu or Clip after it, or else itself.
  std::vector<ValueId> factors{};  ///< Those of its first two inputs that are not constants.
  ValueId result = no_value;
  bool is_forced = false;  ///< The target does not take it in f32.
  QuantizedWeight weight{};
};

class Quantizer {
 public:
  Quantizer(Store& store, const std::vector<Extent>& ranges, const Scheme& scheme)
      : store_(store), ranges_(ranges), scheme_(scheme) {}

  /// Layers must come in the order of their last nodes. False if the layer stays as it was.
  bool quantize(Layer& layer) {
    const AnyNode node(store_, layer.node), last(store_, layer.last);
    std::vector<NodeId> matched{layer.last};
    if (layer.last != layer.node) matched.push_back(layer.node);
    Attempt attempt(store_, std::move(matched), {"QuantizeToInt8", Accuracy::rounding, Step::quantized});
    std::unordered_map<ValueId, Value> made;
    const auto refusal = attempt.build([&](BuilderBase& base) {
      Builder<AnyOp> b(base);
      Values inputs = node.inputs();
      for (std::size_t k = 0; k < layer.factors.size(); ++k) {
        if (!made.contains(layer.factors[k])) made[layer.factors[k]] = fake_quantized(b, inputs[k], layer.factors[k]);
        inputs[k] = made[layer.factors[k]];
      }
      if (layer.factors.size() == 1) quantize_constants(b, layer, inputs);
      Value y = b.like(node, inputs)[0];
      if (layer.last != layer.node) y = integers::like_on(b, last, y);
      return quantizes_result(layer) ? through(b, y, activation_parameters(ranges_[layer.result], scheme_)) : y;
    });
    if (refusal) return false;
    attempt.commit();
    quantized_.insert(made.begin(), made.end());
    return true;
  }

 private:
  [[nodiscard]] bool quantizes_result(const Layer& layer) const {
    const Value y = AnyNode(store_, layer.last).output();
    const std::vector<AnyNode> users = y.users();
    const Extent& range = ranges_[layer.result];
    if (!range.is_finite || range.reach() == 0) return false;
    return scheme_.all_results ||
           (is_any<ops::Conv, ops::ConvTranspose>({store_, layer.node}) && users.size() == y.use_count());
  }

  static Value through(Builder<AnyOp>& b, Value x, const QuantizationParameters& parameters) {
    const Value scale = b.constant(parameters.scale), zero = b.constant(parameters.zero);
    return b(ops::DequantizeLinear{}, b(ops::QuantizeLinear{}, x, scale, zero), scale, zero);
  }

  /// A value that was only moved since it was quantized keeps its parameters, and so is not rounded twice.
  Value fake_quantized(Builder<AnyOp>& b, Value x, ValueId calibrated) const {
    constexpr int longest_chain = 16;
    if (const auto found = quantized_.find(calibrated); found != quantized_.end()) return found->second;
    Value source = x;
    for (int k = 0; k < longest_chain && source.producer() && keeps_quantization(*source.producer()); ++k)
      source = source.producer()->input(0);
    const auto parameters = integers::dequantized(source);
    if (!parameters || !parameters->is_single())
      return through(b, x, activation_parameters(ranges_[calibrated], scheme_));
    return source == x ? x : through(b, x, {parameters->scale, parameters->zero});
  }

  /// Whether input 2 is a constant with one element for each channel of the weight, and is added as it is.
  static bool has_plain_bias(const AnyNode& node, std::size_t channels) {
    const Value bias = node.input(2);
    const auto gemm = node.as<ops::Gemm>();
    if (!bias.is_constant() || bias.rank() != 1 || bias.constant().size() != channels) return false;
    Extent extent;
    extent.add(bias.constant());
    return extent.is_finite && (!gemm || ((*gemm)->alpha == 1 && (*gemm)->beta == 1));
  }

  void quantize_constants(Builder<AnyOp>& b, Layer& layer, Values& inputs) const {
    const AnyNode node(store_, layer.node);
    QuantizedWeight& cache = layer.weight;
    const Tensor& weight = node.input(1).constant();
    const std::int64_t axis = integers::channel_axis(node);
    if (cache.natural_scales.empty()) cache.natural_scales = channel_scales(weight, static_cast<std::size_t>(axis));
    Floats scales = cache.natural_scales;
    const auto x_scale = integers::dequantized(inputs[0])->scale.at<float>(0);
    Floats bias = has_plain_bias(node, scales.size()) ? node.input(2).constant().to_vector<float>() : Floats();
    // A channel with next to no weights would have a bias beyond i32.
    for (std::size_t k = 0; k < bias.size() && scheme_.integer_biases; ++k)
      scales[k] = std::max(scales[k], std::fabs(bias[k]) / x_scale * 0x1p-30F);
    const bool per_channel = scheme_.per_channel && (!node.is<ops::MatMul>() || weight.rank() == 2);
    if (!per_channel) scales.assign(scales.size(), *std::max_element(scales.begin(), scales.end()));
    if (cache.scales != scales || cache.stored.dtype() != scheme_.weights) {
      cache.stored = quantized_weight(weight, static_cast<std::size_t>(axis), scales, scheme_.weights);
      cache.scales = scales;
      cache.drift = drift_of(node, cache.stored, scales, ranges_[layer.factors[0]].means());
    }
    for (std::size_t k = 0; k < bias.size(); ++k) bias[k] += static_cast<float>(cache.drift[k]);

    const auto in_place_of = [&](std::size_t input, const Tensor& tensor) {
      const Value constant = b.constant(tensor);
      store_.value(constant.id()).name = node.input(input).name();
      return constant;
    };
    const auto dequantize = [&](std::size_t input, const Tensor& stored, Floats steps, std::int64_t along) {
      if (!per_channel) steps.resize(1);
      const Ints shape = per_channel ? Ints{std::ssize(steps)} : Ints();
      const Value named = in_place_of(input, stored);
      inputs[input] = b(ops::DequantizeLinear{.axis = per_channel ? along : 1}, named, Tensor::of(f32, shape, steps),
                        Tensor::of(stored.dtype(), shape, std::vector(steps.size(), weight_zero(stored.dtype()))));
    };
    dequantize(1, cache.stored, scales, axis);
    if (!bias.empty() && !scheme_.integer_biases) inputs[2] = in_place_of(2, Tensor::of(f32, {std::ssize(bias)}, bias));
    if (bias.empty() || !scheme_.integer_biases) return;
    std::vector<double> units;
    for (std::size_t k = 0; k < bias.size(); ++k) {
      scales[k] *= x_scale;
      units.push_back(std::nearbyint(static_cast<double>(bias[k]) / static_cast<double>(scales[k])));
    }
    dequantize(2, Tensor::of(i32, {std::ssize(units)}, units), scales, 0);
  }

  Store& store_;
  const std::vector<Extent>& ranges_;
  Scheme scheme_;
  std::unordered_map<ValueId, Value> quantized_;  ///< By calibrated value: what stands for it in layers.
};

}  // namespace opmap::detail::precision
