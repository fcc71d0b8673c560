#pragma once

// Steps that several families of ONNX Runtime's ops share.

#include <cmath>

#include "opmap/rules/decompose/tensor_steps.hpp"
#include "opmap/targets/microsoft/decompositions.hpp"

namespace opmap::microsoft {

/// Applies a layer that wants the channels first to x, which may have them last.
template <class Ops, class Layer>
Term<Ops> with_channels_first(const Term<Ops>& x, bool are_last, const Layer& layer) {
  if (!are_last) return layer(x);
  return layer(x.transpose(query::moving_axis(x.rank(), -1, 1))).transpose(query::moving_axis(x.rank(), 1, -1));
}

/// The standard op with the window of this convolution.
template <class Standard, class Op>
Standard standard_conv(const Op& op) {
  return {op.auto_pad.value_or("NOTSET"), op.dilations, op.group.value_or(1), op.kernel_shape, op.pads, op.strides};
}

/// A scale or zero point of one element as a scalar. Others stay as they are.
template <class Ops>
Term<Ops> scalar_if_single(const Term<Ops>& x) {
  return x && x.has_rank() && query::static_extent(x, query::axis_range(0, x.rank())) == 1 ? x.reshape({}) : x;
}

/// The codes of a tensor, and what they stand for: (codes - zero) scale
struct Quantized {
  Value codes{};
  Value scale{};
  Value zero{};
};

/// left right + bias, with sums of integers. `right` may be quantized per column.
inline Value integer_product(Builder<IntegerProductOps> b, const Quantized& left, const Quantized& right, Value bias) {
  const auto parameter = [&](Value given) { return scalar_if_single(b.term(given)); };
  const auto sums = b.term(ops::MatMulInteger{}, left.codes, right.codes, parameter(left.zero), parameter(right.zero));
  const auto scale = parameter(left.scale).widened() * parameter(right.scale).widened();
  return rules::sum_of_any((sums.to(f32) * scale).to(right.scale.dtype()), b.term(bias));
}

/// The second result of EmbedLayerNormalization: how many ones each row of the mask has, or zeros without a mask.
template <class Ops>
Term<Ops> mask_lengths(const Term<Ops>& mask, const Term<Ops>& words) {
  return mask ? equal(mask, 1).to(i32).sum({1}) : words.beside(0, i32).expand({words.size(0)});
}

/// The width of packed codes.
inline std::int64_t code_bits(std::optional<std::int64_t> given) {
  const std::int64_t bits = given.value_or(4);
  if (bits != 2 && bits != 4 && bits != 8) throw_unsupported("it has ", bits, " bits, not 2, 4 or 8");
  return bits;
}

/// The codes that the bytes hold along their last axis, the low bits first. They are floats, in which each step is
/// exact.
template <class Ops>
Term<Ops> unpacked_codes(const Term<Ops>& bytes, std::int64_t bits, DType dtype) {
  Builder<Ops> b = bytes.builder();
  // The Cast is added as a node, since folding it would make the weight four times as large.
  const auto numbers = [&](Value x) { return b.term(b(ops::Cast{.to = dtype}, x)); };
  if (bits == 8) return numbers(bytes);
  std::vector<double> shifts;
  for (std::int64_t shift = 0; shift < 8; shift += bits) shifts.push_back(std::exp2(-static_cast<double>(shift)));
  const auto shifted =
      floor(numbers(rules::with_trailing_axes(bytes, 1)) * b.term(Tensor::of(dtype, {8 / bits}, shifts)));
  const auto higher_codes = floor(shifted * shifts[1]) / shifts[1];
  return (shifted - higher_codes).merge(bytes.rank() - 1, bytes.rank() + 1);
}

}  // namespace opmap::microsoft
