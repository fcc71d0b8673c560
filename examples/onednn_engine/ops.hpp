#pragma once

// The engine's own ops, which follow oneDNN's primitives, and what they mean in ONNX's terms.

#include <array>

#include <dnnl.hpp>

#include "opmap/dsl.hpp"

namespace onednn {
using namespace opmap::dsl;
using dnnl::algorithm;
using enum dnnl::algorithm;

inline constexpr algorithm no_activation = algorithm::undef;

/// y = activation(x). What alpha and beta are depends on the activation; see `activate`.
struct Eltwise {
  algorithm activation = eltwise_relu;
  float alpha = 0;
  float beta = 0;

  static constexpr Schema schema{
      .domain = "onednn", .name = "Eltwise", .inputs = {"x"}, .outputs = {"y"}, .elementwise = true};
  static constexpr void attributes(auto visit) {
    visit("activation", &Eltwise::activation);
    visit("alpha", &Eltwise::alpha);
    visit("beta", &Eltwise::beta);
  }
};

/// y = activation(conv(x, w) + bias + residual)
struct Convolution {
  std::array<int, 2> strides{1, 1};
  std::array<int, 2> dilations{1, 1};
  std::array<int, 4> pads{};  ///< Top, left, bottom, right.
  int groups = 1;
  algorithm activation = no_activation;
  float alpha = 0;
  float beta = 0;

  static constexpr Schema schema{
      .domain = "onednn",
      .name = "Convolution",
      .inputs = {{"x", layout::nhwc}, {"w", layout::ohwi}, optional("bias"), optional({"residual", layout::nhwc})},
      .outputs = {{"y", layout::nhwc}}};
  static constexpr void attributes(auto visit) {
    visit("strides", &Convolution::strides);
    visit("dilations", &Convolution::dilations);
    visit("pads", &Convolution::pads);
    visit("groups", &Convolution::groups);
    visit("activation", &Convolution::activation);
    visit("alpha", &Convolution::alpha);
    visit("beta", &Convolution::beta);
  }
};

/// y = activation(x w + bias + residual)
struct Product {
  algorithm activation = no_activation;
  float alpha = 0;
  float beta = 0;

  static constexpr Schema schema{.domain = "onednn",
                                 .name = "Product",
                                 .inputs = {"x", "w", optional("bias"), optional("residual")},
                                 .outputs = {"y"}};
  static constexpr void attributes(auto visit) {
    visit("activation", &Product::activation);
    visit("alpha", &Product::alpha);
    visit("beta", &Product::beta);
  }
};

// These two mean what their mappings say, read backwards.

struct Pooling {
  algorithm kind = pooling_max;
  std::array<int, 2> window{1, 1};
  std::array<int, 2> strides{1, 1};
  std::array<int, 4> pads{};

  static constexpr Schema schema{
      .domain = "onednn", .name = "Pooling", .inputs = {{"x", layout::nhwc}}, .outputs = {{"y", layout::nhwc}}};
  static constexpr void attributes(auto visit) {
    visit("kind", &Pooling::kind);
    visit("window", &Pooling::window);
    visit("strides", &Pooling::strides);
    visit("pads", &Pooling::pads);
  }
};

struct Softmax {
  int axis = 0;

  static constexpr Schema schema{.domain = "onednn", .name = "Softmax", .inputs = {"x"}, .outputs = {"y"}};
  static constexpr void attributes(auto visit) { visit("axis", &Softmax::axis); }
};

/// The standard ops in which the other three are spelt out.
using Spelling =
    OpSet<ops::Conv, ops::MatMul, ops::Transpose, ops::Add, ops::Mul, ops::Relu, ops::LeakyRelu, ops::Clip,
          ops::Sigmoid, ops::HardSigmoid, ops::Swish, ops::Tanh, ops::Gelu, ops::Exp, ops::Sqrt, ops::Round>;

Value activate(Builder<Spelling>& b, const auto& op, Value x) {
  switch (op.activation) {
    case no_activation: return x;
    case eltwise_relu: return op.alpha == 0 ? b(ops::Relu{}, x) : b(ops::LeakyRelu{op.alpha}, x);
    case eltwise_clip: return b(ops::Clip{}, x, op.alpha, op.beta);
    case eltwise_logistic: return b(ops::Sigmoid{}, x);
    case eltwise_hardsigmoid: return b(ops::HardSigmoid{op.alpha, op.beta}, x);
    case eltwise_swish: return b(ops::Swish{op.alpha}, x);
    case eltwise_hardswish: return b(ops::Mul{}, x, b(ops::HardSigmoid{op.alpha, op.beta}, x));
    case eltwise_tanh: return b(ops::Tanh{}, x);
    case eltwise_gelu_erf: return b(ops::Gelu{}, x);
    case eltwise_gelu_tanh: return b(ops::Gelu{"tanh"}, x);
    case eltwise_exp: return b(ops::Exp{}, x);
    case eltwise_sqrt: return b(ops::Sqrt{}, x);
    case eltwise_round: return b(ops::Round{}, x);
    default: throw opmap::Error(opmap::Error::Kind::invalid, "the engine has no such activation");
  }
}

/// What a Convolution or a Product does to its result `y`.
Value post_ops(Builder<Spelling>& b, const auto& layer, Value y) {
  const Value residual = layer.input(3);
  if (residual && !same_shape(residual, y))
    throw opmap::Error(opmap::Error::Kind::invalid, "the residual must have the result's shape");
  return activate(b, *layer, residual ? b(ops::Add{}, y, residual) : y);
}

}  // namespace onednn

// A meaning stands in for a shape rule and a reference kernel.

template <>
struct opmap::Decomposition<onednn::Eltwise> {
  using emits = onednn::Spelling;
  static Replacement apply(Builder<emits>& b, Node<onednn::Eltwise> node) { return activate(b, *node, node.input(0)); }
};

template <>
struct opmap::Decomposition<onednn::Convolution> {
  using emits = onednn::Spelling;
  static Replacement apply(Builder<emits>& b, Node<onednn::Convolution> node) {
    const auto list = [](const auto& numbers) { return Ints(numbers.begin(), numbers.end()); };
    const ops::Conv conv{.dilations = list(node->dilations),
                         .group = node->groups,
                         .pads = list(node->pads),
                         .strides = list(node->strides)};
    const Value x = from_layout(b, node.input(0), layout::nhwc), w = from_layout(b, node.input(1), layout::ohwi);
    return onednn::post_ops(b, node, to_layout(b, b(conv, x, w, node.input(2)), layout::nhwc));
  }
};

template <>
struct opmap::Decomposition<onednn::Product> {
  using emits = onednn::Spelling;
  static Replacement apply(Builder<emits>& b, Node<onednn::Product> node) {
    const Value y = b(ops::MatMul{}, node.input(0), node.input(1)), bias = node.input(2);
    return onednn::post_ops(b, node, bias ? b(ops::Add{}, y, bias) : y);
  }
};
