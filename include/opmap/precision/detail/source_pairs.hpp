#pragma once

// Brings a model that arrives quantized into the form that the quantizer itself makes: floats, between pairs in i8.

#include "opmap/precision/detail/integer_products.hpp"
#include "opmap/precision/detail/quantization_parameters.hpp"
#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/quantized_pairs.hpp"

namespace opmap::detail::precision {

struct HoistDequantize : rules::DequantizeBeforeMove<false> {};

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
