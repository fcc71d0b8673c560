#pragma once

// Reads a Conv, Gemm or MatMul of dequantized factors, and writes it with ONNX's integer ops.

#include <cmath>
#include <optional>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/builder.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/rewrite/value_range.hpp"
#include "opmap/rules/decompose/quantization.hpp"

namespace opmap::detail::integers {

/// A quantized value stands for the numbers (stored - zero) scale. Its scales are positive.
struct QuantizedValue {
  Value stored;
  DType dtype = DType::unknown;
  Tensor scale;  ///< A scalar, or a list along `axis`.
  Tensor zero;   ///< Of the same shape.
  std::int64_t axis = 0;

  [[nodiscard]] bool is_single() const { return scale.rank() == 0; }
};

/// Of a QuantizeLinear or DequantizeLinear between f32 and one of `dtypes`, with constant parameters.
inline std::optional<QuantizedValue> quantization_of(const AnyNode& node, DTypeSet dtypes = {i8, u8}) {
  const auto to = node.as<ops::QuantizeLinear>();
  const auto from = node.as<ops::DequantizeLinear>();
  if (to ? (*to)->block_size != 0 || ((*to)->precision != DType::unknown && (*to)->precision != f32)
         : !from || (*from)->block_size != 0)
    return std::nullopt;
  const Value stored = to ? node.output() : node.input(0), real = to ? node.input(0) : node.output();
  const Value scale = node.input(1), zero = node.input(2);
  if (!dtypes.contains(stored.dtype()) || !stored.has_rank() || real.dtype() != f32 || !scale.is_constant() ||
      scale.dtype() != f32 || scale.rank() > 1 || scale.constant().size() == 0)
    return std::nullopt;
  const std::vector<double> scales = scale.constant().to_vector();
  if (!all_of(scales, [](double each) { return std::isfinite(each) && each > 0; }) ||
      (zero && (!zero.is_constant() || zero.constant().size() != scales.size())))
    return std::nullopt;
  const Ints shape = scales.size() == 1 ? Ints() : scale.constant().shape();
  const std::int64_t axis = to ? (*to)->axis : (*from)->axis;
  return QuantizedValue{
      stored, stored.dtype(), scale.constant().reshaped(shape),
      zero ? zero.constant().reshaped(shape) : Tensor::of(stored.dtype(), shape, std::vector<double>(scales.size())),
      axis < 0 ? axis + stored.rank() : axis};
}

inline std::optional<QuantizedValue> dequantized(Value value, DTypeSet dtypes = {i8, u8}) {
  const auto node = value.produced_by<ops::DequantizeLinear>();
  return node ? quantization_of(*node, dtypes) : std::nullopt;
}

/// The node that alone reads this one's result, and does so as its first input.
inline std::optional<AnyNode> next_in_chain(const AnyNode& node) {
  const std::optional<AnyNode> user = sole_user(node.output());
  return user && user->input(0) == node.output() ? user : std::nullopt;
}

/// The Relu, or the Clip with constant bounds, that alone reads the node's result.
inline std::optional<AnyNode> clamp_after(const AnyNode& node) {
  const auto user = next_in_chain(node);
  if (!user || !is_any<ops::Relu, ops::Clip>(*user)) return std::nullopt;
  const auto is_fixed = [&](std::size_t k) { return !user->input(k) || user->input(k).is_constant(); };
  return is_fixed(1) && is_fixed(2) ? user : std::nullopt;
}

/// The node again, with another input 0.
inline Value like_on(Builder<AnyOp>& b, const AnyNode& node, Value x) {
  Values inputs = node.inputs();
  inputs[0] = x;
  return b.like(node, inputs)[0];
}

/// The axis of a layer's weight, input 1, along which its result's channels lie.
inline std::int64_t channel_axis(const AnyNode& layer) {
  if (const auto gemm = layer.as<ops::Gemm>()) return (*gemm)->transB != 0 ? 0 : 1;
  return layer.is<ops::Conv>() ? 0 : layer.is<ops::ConvTranspose>() ? 1 : layer.input(1).rank() - 1;
}

struct Product {
  AnyNode node;
  QuantizedValue x;
  QuantizedValue w;

  /// What one unit of its sums of integers is worth.
  [[nodiscard]] double unit(std::size_t channel) const {
    return static_cast<double>(x.scale.at<float>(0) * w.scale.at<float>(w.is_single() ? 0 : channel));
  }
};

inline std::optional<Product> quantized_product(const AnyNode& node) {
  if (!is_any<ops::Conv, ops::Gemm, ops::MatMul>(node)) return std::nullopt;
  const auto gemm = node.as<ops::Gemm>();
  if (gemm && ((*gemm)->alpha != 1 || (node.input(2) && (*gemm)->beta != 1) || (*gemm)->transA != 0))
    return std::nullopt;
  if (gemm && (!node.input(0).has_rank() || node.input(0).rank() != 2)) return std::nullopt;  // it takes a vector too
  const auto x = dequantized(node.input(0)), w = dequantized(node.input(1));
  if (!x || !w || !x->is_single()) return std::nullopt;
  const bool is_per_channel =
      w->axis == channel_axis(node) && (node.is<ops::Conv>() || (w->stored.rank() == 2 && x->stored.rank() >= 2));
  return w->is_single() || is_per_channel ? std::optional(Product{node, *x, *w}) : std::nullopt;
}

/// The bias in units of the sums. Throws unless that moves the result by far less than one of its steps.
inline Tensor whole_bias(const Product& product, const QuantizedValue& y) {
  const Value bias = product.node.input(2);
  const auto quantized = dequantized(bias, {i8, u8, i32});
  const Tensor& stored = (quantized ? quantized->stored : bias).constant();
  const auto count = static_cast<std::int64_t>(stored.size());
  if (stored.rank() == 0 || stored.shape().back() != count || product.w.stored.dim(channel_axis(product.node)) != count)
    throw_unsupported("its bias is not a per-channel list");
  std::vector<double> units = stored.to_vector();
  for (std::size_t k = 0; k < units.size(); ++k) {
    const std::size_t at = quantized && !quantized->is_single() ? k : 0;
    const double real = quantized ? (units[k] - quantized->zero.at(at)) * quantized->scale.at(at) : units[k];
    units[k] = std::nearbyint(real / product.unit(k));
    if (!(std::fabs(units[k]) < 0x1.8p30 && std::fabs((units[k] * product.unit(k)) - real) <= y.scale.at(0) / 16))
      throw_unsupported("its bias is no whole number of units");
  }
  return Tensor::of(i32, {count}, units);
}

/// A Gemm's weight with its channels along `axis`.
inline Value with_channels_along(Builder<AnyOp>& b, const Product& product, std::int64_t axis) {
  const bool is_turned = product.node.is<ops::Gemm>() && channel_axis(product.node) != axis;
  return is_turned ? b(ops::Transpose{.perm = Ints{1, 0}}, product.w.stored) : product.w.stored;
}

/// By QLinearConv or QLinearMatMul. The latter has no bias, so a Gemm with one is a convolution of single pixels.
inline Value requantized_product(Builder<AnyOp>& b, const Product& product, const QuantizedValue& y) {
  const auto& [node, x, w] = product;
  if (!node.is<ops::Conv>() && !node.input(2)) {
    const Value right = with_channels_along(b, product, 1);
    return b(ops::QLinearMatMul{}, x.stored, x.scale, x.zero, right, w.scale, w.zero, y.scale, y.zero);
  }
  const Value bias = node.input(2) ? b.constant(whole_bias(product, y)) : none;
  if (const auto conv = node.as<ops::Conv>()) {
    return b(rules::with_window_of<ops::QLinearConv>(**conv), x.stored, x.scale, x.zero, w.stored, w.scale, w.zero,
             y.scale, y.zero, bias);
  }
  const Ints pixel{2, 3};
  const Value filters = b(ops::Unsqueeze{}, with_channels_along(b, product, 0), pixel);
  const Value image = b(ops::Unsqueeze{}, x.stored, pixel);
  return b(ops::Squeeze{},
           b(ops::QLinearConv{}, image, x.scale, x.zero, filters, w.scale, w.zero, y.scale, y.zero, bias), pixel);
}

/// quantize(clamp(y)) from quantize(y). Saturation may have done it already.
inline Value clamped(Builder<AnyOp>& b, Value stored, const std::optional<AnyNode>& clamp, const QuantizedValue& y) {
  if (!clamp) return stored;
  const ValueRange all = whole_numbers_of(y.dtype);
  const auto step = [&](Value bound) {
    return static_cast<double>(std::nearbyint(bound.constant().at<float>(0) / y.scale.at<float>(0))) + y.zero.at(0);
  };
  const double low = clamp->is<ops::Relu>() ? y.zero.at(0) : clamp->input(1) ? step(clamp->input(1)) : all.low;
  if (low <= all.low && (!clamp->input(2) || step(clamp->input(2)) >= all.high)) return stored;
  return b(ops::QuantizeLinear{}, like_on(b, *clamp, b(ops::DequantizeLinear{}, stored, y.scale, y.zero)), y.scale,
           y.zero);
}

/// By ConvInteger or MatMulInteger, and then in f32.
inline Value scaled_sums(Builder<AnyOp>& b, const Product& product) {
  const auto& [node, x, w] = product;
  const std::vector<double> zeros = w.zero.to_vector();
  const bool has_one_zero = count_of(zeros, zeros[0]) == std::ssize(zeros);
  const Tensor zero = has_one_zero ? Tensor::scalar(w.dtype, zeros[0]) : w.zero;
  const auto conv = node.as<ops::Conv>();
  const Value sums = conv ? b(rules::with_window_of<ops::ConvInteger>(**conv), x.stored, w.stored, x.zero, zero)
                          : b(ops::MatMulInteger{}, x.stored, with_channels_along(b, product, 1), x.zero, zero);
  Ints shape{std::ssize(zeros)}, spatial;
  for (std::int64_t axis = 1; conv && axis < w.stored.rank() - 1; ++axis) shape.push_back(1), spatial.push_back(axis);
  std::vector<double> units;
  for (std::size_t k = 0; k < zeros.size(); ++k) units.push_back(product.unit(k));
  const Value y = b(ops::Mul{}, b(ops::Cast{.to = f32}, sums), Tensor::of(f32, w.is_single() ? Ints() : shape, units));
  Value bias = node.input(2);
  if (!bias) return y;
  if (const auto quantized = dequantized(bias, {i8, u8, i32}); quantized && quantized->stored.is_constant())
    bias =
        b.compute(ops::DequantizeLinear{.axis = quantized->axis}, quantized->stored, quantized->scale, quantized->zero);
  return b(ops::Add{}, y, conv ? b(ops::Unsqueeze{}, bias, spatial) : bias);
}

}  // namespace opmap::detail::integers
