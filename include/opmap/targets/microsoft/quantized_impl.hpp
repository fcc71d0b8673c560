#pragma once

#include <algorithm>

#include "opmap/targets/microsoft/shared_steps.hpp"

namespace opmap::microsoft {

/// It is added as a node, so that a weight stays quantized.
inline Value dequantized(Builder<QuantizedOps> b, const Quantized& x, std::int64_t axis = 1) {
  auto scale = scalar_if_single(b.term(x.scale));
  auto zero = x.zero ? scalar_if_single(b.term(x.zero)) : b.term(0, x.codes.dtype());
  if (scale.rank() > zero.rank()) zero = zero.expand(scale.sizes());
  if (zero.rank() > scale.rank()) scale = scale.expand(zero.sizes());
  return b(ops::DequantizeLinear{.axis = axis}, x.codes, scale, zero);
}

/// The input at `index`, which its scale and zero point follow.
template <class Ops>
Term<Ops> dequantized_input(Builder<Ops>& b, const AnyNode& node, std::size_t index, std::int64_t axis = 1) {
  return b.term(dequantized(b, {node.input(index), node.input(index + 1), node.input(index + 2)}, axis));
}

/// y by the scale at `index` and the zero point after it. Without one, it gets the dtype of the first input.
template <class Ops>
Term<Ops> requantized(const AnyNode& node, std::size_t index, const Term<Ops>& y) {
  const auto scale = rules::scalar_input(y.beside(node.input(index)), f32);
  const auto zero =
      node.input(index + 1) ? y.beside(node.input(index + 1)).reshape({}) : y.beside(0, node.input(0).dtype());
  return y.through(ops::QuantizeLinear{}, scale, zero);
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOpsAnd<ops::Gemm>>& b, Node<QGemm> node) {
  if (!node.input(7) != !node.input(8)) return refuse("y_scale and y_zero_point must come together");
  const float alpha = node->alpha.value_or(1);
  const ops::Gemm gemm{alpha, alpha, node->transA.value_or(0), node->transB.value_or(0)};
  const auto left = dequantized_input(b, node, 0);
  const auto right = dequantized_input(b, node, 3, gemm.transB != 0 ? 0 : 1);
  auto bias = b.term(node.input(6));
  if (bias) {
    const auto scale = scalar_if_single(b.term(node.input(1))) * scalar_if_single(b.term(node.input(4)));
    const bool fits_scale = scale.rank() == 0 || same_shape(bias, scale);
    bias = fits_scale ? b.term(b(ops::DequantizeLinear{.axis = 0}, bias, scale)) : bias.to(f32) * scale;
  }
  const auto y = b.term(gemm, left, right, bias);
  return node.input(7) ? requantized(node, 7, y) : y;
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOps>& b, Node<QLinearAdd> node) {
  const auto left = dequantized_input(b, node, 0);
  return requantized(node, 6, left + dequantized_input(b, node, 3));
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOps>& b, Node<QLinearMul> node) {
  const auto left = dequantized_input(b, node, 0);
  return requantized(node, 6, left * dequantized_input(b, node, 3));
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOpsAnd<ops::Sigmoid>>& b, Node<QLinearSigmoid> node) {
  return requantized(node, 3, sigmoid(dequantized_input(b, node, 0)));
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOpsAnd<ops::LeakyRelu>>& b, Node<QLinearLeakyRelu> node) {
  return requantized(node, 3, dequantized_input(b, node, 0).through(ops::LeakyRelu{node->alpha.value_or(0.01F)}));
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOpsAnd<ops::ReduceMean>>& b,
                                          Node<QLinearGlobalAveragePool> node) {
  const std::int64_t rank = node.input(0).rank();
  const std::int64_t first = node->channels_last.value_or(0) != 0 ? 1 : 2;
  if (rank < 3) return refuse("X has no spatial axes");
  const Ints spatial = query::axis_range(first, first + rank - 2);
  return requantized(node, 3, dequantized_input(b, node, 0).through(ops::ReduceMean{}, spatial));
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOpsAnd<ops::ReduceMean>>& b, Node<QLinearReduceMean> node) {
  const ops::ReduceMean mean{.keepdims = node->keepdims};
  return requantized(node, 3, dequantized_input(b, node, 0).through(mean, node->axes));
}

/// The same windows without ceil_mode: the padding at the end grows by what the last one may overhang. No window
/// starts in the padding.
inline ops::AveragePool with_overhang_as_padding(ops::AveragePool pool) {
  const std::size_t axes = pool.kernel_shape.size();
  const Ints strides = pool.strides.value_or(Ints(axes, 1));
  Ints pads = pool.pads && pool.auto_pad == "NOTSET" ? *pool.pads : Ints(2 * axes, 0);
  const auto is_in_range = [](std::int64_t number) { return number >= 0 && number < (std::int64_t{1} << 31); };
  if (strides.size() != axes || pads.size() != 2 * axes || !lists::all_of(lists::joined(pads, strides), is_in_range))
    throw_unsupported("its strides or pads do not fit its kernel");
  for (std::size_t k = 0; k < axes; ++k)
    pads[axes + k] = std::min(pads[axes + k] + strides[k], std::max<std::int64_t>(pool.kernel_shape[k], 1)) - 1;
  pool.auto_pad = "NOTSET";
  pool.pads = pads;
  pool.ceil_mode = 0;
  return pool;
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOpsAnd<ops::AveragePool>>& b,
                                          Node<QLinearAveragePool> node) {
  ops::AveragePool pool{.auto_pad = node->auto_pad.value_or("NOTSET"),
                        .kernel_shape = node->kernel_shape,
                        .pads = node->pads,
                        .strides = node->strides,
                        .count_include_pad = node->count_include_pad.value_or(0),
                        .ceil_mode = node->ceil_mode.value_or(0)};
  if (pool.ceil_mode != 0 && pool.count_include_pad != 0 && !pool.auto_pad.starts_with("SAME"))
    pool = with_overhang_as_padding(pool);
  return with_channels_first(b.term(node.input(0)), node->channels_last.value_or(0) != 0, [&](const auto& x) {
    return requantized(node, 3, b.term(dequantized(b, {x, node.input(1), node.input(2)})).through(pool));
  });
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOpsAnd<ops::Softmax>>& b, Node<QLinearSoftmax> node) {
  const auto x = b.term(node.input(0));
  const std::int64_t axis = query::positive_axis(node->axis.value_or(-1), x.rank());
  const auto rows = node->opset < 13 ? x.merge(axis, x.rank()) : x;
  const auto numbers = b.term(dequantized(b, {rows, node.input(1), node.input(2)}));
  const auto y = requantized(node, 3, numbers.through(ops::Softmax{.axis = axis}));
  return y.rank() == x.rank() ? y : y.reshape(x.sizes());
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOps>& b, Node<QLinearWhere> node) {
  const auto yes = dequantized_input(b, node, 1), no = dequantized_input(b, node, 4);
  return requantized(node, 7, where(b.term(node.input(0)), yes, no));
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOps>& b, Node<QLinearConcat> node) {
  if (node.input_count() < 5 || node.input_count() % 3 != 2) return refuse("each input needs a scale and a zero point");
  Terms<QuantizedOps> parts;
  for (std::size_t k = 2; k < node.input_count(); k += 3) parts.push_back(dequantized_input(b, node, k));
  return requantized(node, 0, concat(node->axis, parts));
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::QLinearConv, ops::Transpose>>& b, Node<QLinearConv> node) {
  const Values inputs = node.inputs();
  return with_channels_first(b.term(inputs[0]), node->channels_last.value_or(0) != 0, [&](const auto& x) {
    return x.through(standard_conv<ops::QLinearConv>(*node), Values(inputs.begin() + 1, inputs.end()));
  });
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::MaxPool, ops::Transpose>>& b, Node<NhwcMaxPool> node) {
  const ops::MaxPool pool{.auto_pad = node->auto_pad.value_or("NOTSET"),
                          .kernel_shape = node->kernel_shape,
                          .pads = node->pads,
                          .strides = node->strides,
                          .ceil_mode = node->ceil_mode.value_or(0),
                          .dilations = node->dilations};
  return with_channels_first(b.term(node.input(0)), true, [&](const auto& x) { return x.through(pool); });
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<IntegerProductOps>& b, Node<MatMulIntegerToFloat> node) {
  const Quantized left{node.input(0), node.input(2), node.input(4)};
  return integer_product(b, left, {node.input(1), node.input(3), node.input(5)}, node.input(6));
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<TensorOpsAnd<ops::MatMulInteger, ops::DynamicQuantizeLinear>>& b,
                                          Node<DynamicQuantizeMatMul> node) {
  const auto [codes, scale, zero] = b.outputs<3>(ops::DynamicQuantizeLinear{}, node.input(0));
  return integer_product(b, {codes, scale, zero}, {node.input(1), node.input(2), node.input(3)}, node.input(4));
}

/// ONNX Runtime also rounds X, and the hidden state at each step, to 8 bits. The standard op does not.
OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOpsAnd<ops::LSTM>>& b, Node<DynamicQuantizeLSTM> node) {
  const auto weight = [&](std::size_t index, std::size_t scale_index) {
    const auto codes = b.term(node.input(index)).transpose({0, 2, 1});
    const auto scale = b.term(node.input(scale_index)), zero = b.term(node.input(scale_index + 1));
    if (scale.rank() != 2) return b.term(dequantized(b, {codes, scale, zero}, 0));
    return b.term(dequantized(b, {codes.merge(0, 2), scale.merge(0, 2), zero.merge(0, 2)}, 0)).reshape(codes.sizes());
  };
  const ops::LSTM lstm{.activation_alpha = node->activation_alpha,
                       .activation_beta = node->activation_beta,
                       .activations = node->activations,
                       .clip = node->clip,
                       .direction = node->direction.value_or("forward"),
                       .hidden_size = node->hidden_size,
                       .input_forget = node->input_forget.value_or(0)};
  Values inputs = node.inputs();
  inputs.resize(8);
  inputs[1] = weight(1, 8);
  inputs[2] = weight(2, 10);
  return b.outputs(node.output_count(), lstm, inputs);
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOpsAnd<ops::LayerNormalization>>& b,
                                          Node<QEmbedLayerNormalization> node) {
  if (!node.input(1) != !node.input(4)) return refuse("segment_ids and segment_embedding must come together");
  const auto input = [&](std::size_t index) { return b.term(node.input(index)); };
  // Five tensors from input 2 on have their scales from input 8 on, and their zero points from 13 on.
  const auto numbers = [&](std::size_t index, Value codes) {
    return b.term(dequantized(b, {codes, node.input(index + 6), node.input(index + 11)}));
  };
  const auto words = input(0);
  if (words.rank() != 2) return refuse("input_ids must have rank 2");
  auto sum = numbers(2, input(2).gather(0, words));
  sum = sum + numbers(3, input(3).slice(0, 0, words.size(1)));
  if (input(1)) sum = sum + numbers(4, input(4).gather(0, input(1)));
  const auto gamma = numbers(5, input(5)), beta = numbers(6, input(6));
  const auto y = sum.through(ops::LayerNormalization{.epsilon = node->epsilon.value_or(1e-12F)}, gamma, beta);
  return {y, mask_lengths(input(7), words)};
}

}  // namespace opmap::microsoft
