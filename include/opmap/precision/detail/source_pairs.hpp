#pragma once

// Brings a model that arrives quantized into the form that the quantizer itself makes: floats, between pairs in i8.

#include "opmap/precision/detail/integer_products.hpp"
#include "opmap/precision/detail/quantization_parameters.hpp"
#include "opmap/rewrite/language.hpp"

namespace opmap::detail::precision {

/// qlinear_conv(x, w, bias) = quantize(conv(dequantize(x), dequantize(w), dequantize(bias))), and so for qlinear_matmul
struct OperatorFormAsPairs {
  static constexpr auto pattern = any_node<"node">;
  using emits = OpSet<ops::Conv, ops::MatMul, ops::Mul, ops::QuantizeLinear, ops::DequantizeLinear>;
  static bool applies(const AnyNode& node) { return is_any<ops::QLinearConv, ops::QLinearMatMul>(node); }

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode node = get<"node">(match);
    const auto conv = node.as<ops::QLinearConv>();
    if (!is_lone_number(node.input(1)) || !is_lone_number(node.input(6)) || node.input(1).dtype() != f32 ||
        node.input(4).rank() > 1)
      return refuse("its scales are not one constant for each activation, and one for each channel");
    const Value x = b(ops::DequantizeLinear{}, node.input(0), node.input(1), node.input(2));
    const Value w = b(ops::DequantizeLinear{.axis = conv ? 0 : node.input(3).rank() - 1}, node.input(3), node.input(4),
                      node.input(5));
    const Value bias = node.input(8) ? b(ops::DequantizeLinear{.axis = 0}, node.input(8),
                                         b.compute(ops::Mul{}, node.input(1), node.input(4)))
                                     : none;
    const auto convolved = [&](const ops::QLinearConv& op) {
      return b(ops::Conv{op.auto_pad, op.dilations, op.group, op.kernel_shape, op.pads, op.strides}, x, w, bias);
    };
    return b(ops::QuantizeLinear{}, conv ? convolved(**conv) : b(ops::MatMul{}, x, w), node.input(6), node.input(7));
  }
};

/// dequantize(move(x)) = move(dequantize(x)), for one positive scale
struct HoistDequantize {
  static constexpr auto accuracy = Accuracy::exact;
  static constexpr auto pattern = is<ops::DequantizeLinear, "dequantize">(var<"x">, var<"scale">, maybe(var<"zero">));
  using emits = AnyOp;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode dequantize = get<"dequantize">(match);
    const auto parameters = integers::quantization_of(dequantize);
    const std::optional<AnyNode> move = dequantize.input(0).producer();
    if (!parameters || !parameters->is_single() || !move || !keeps_quantization(*move))
      return refuse("it reads no move");
    return integers::like_on(b, *move, integers::like_on(b, dequantize, move->input(0)));
  }
};

/// dequantize(quantize(x, scale, zero)) = the same in i8, with a zero point that is 128 less for u8
struct AdoptPair {
  static constexpr auto pattern = is<ops::DequantizeLinear, "dequantize">(var<"x">, var<"scale">, maybe(var<"zero">));
  using emits = OpSet<ops::QuantizeLinear, ops::DequantizeLinear>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode dequantize = get<"dequantize">(match);
    const auto quantize = dequantize.input(0).produced_by<ops::QuantizeLinear>();
    if (!quantize || quantize->step() == Step::quantized) return refuse("it ends no pair of the model");
    const auto there = integers::quantization_of(*quantize), back = integers::quantization_of(dequantize);
    if (!there || !back || !there->is_single() || there->scale != back->scale || there->zero != back->zero)
      return refuse("its halves differ");
    const Tensor zero = Tensor::scalar(i8, there->zero.at(0) - weight_zero(there->dtype));
    return b(ops::DequantizeLinear{}, b(ops::QuantizeLinear{}, quantize->input(0), there->scale, zero), there->scale,
             zero);
  }
};

}  // namespace opmap::detail::precision
