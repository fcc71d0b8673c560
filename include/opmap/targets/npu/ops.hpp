#pragma once

// The ops of the reference device. Their images are channels-last.

#include <array>

#include "opmap/dsl.hpp"

namespace opmap::npu {

enum class Activation { identity, relu, relu6, sigmoid, swish, hard_swish };

struct Conv2d {
  std::array<int, 2> strides{1, 1};
  std::array<int, 2> dilations{1, 1};
  std::array<int, 4> pads{};  ///< Top, left, bottom, right.
  int groups = 1;
  Activation activation = Activation::identity;

  static constexpr Schema schema{.domain = "opmap.npu",
                                 .name = "Conv2d",
                                 .inputs = {{"x", layout::nhwc}, {"w", layout::ohwi}, optional("bias")},
                                 .outputs = {{"y", layout::nhwc}}};
  static constexpr void attributes(auto visit) {
    visit("strides", &Conv2d::strides);
    visit("dilations", &Conv2d::dilations);
    visit("pads", &Conv2d::pads);
    visit("groups", &Conv2d::groups);
    visit("activation", &Conv2d::activation);
  }
};

struct MaxPool2d {
  std::array<int, 2> window{1, 1};
  std::array<int, 2> strides{1, 1};
  std::array<int, 4> pads{};
  bool rounds_up = false;

  static constexpr Schema schema{
      .domain = "opmap.npu", .name = "MaxPool2d", .inputs = {{"x", layout::nhwc}}, .outputs = {{"y", layout::nhwc}}};
  static constexpr void attributes(auto visit) {
    visit("window", &MaxPool2d::window);
    visit("strides", &MaxPool2d::strides);
    visit("pads", &MaxPool2d::pads);
    visit("rounds_up", &MaxPool2d::rounds_up);
  }
};

struct MeanPool2d {
  std::array<int, 2> window{1, 1};
  std::array<int, 2> strides{1, 1};
  std::array<int, 4> pads{};
  bool rounds_up = false;
  bool counts_padding = false;

  static constexpr Schema schema{
      .domain = "opmap.npu", .name = "MeanPool2d", .inputs = {{"x", layout::nhwc}}, .outputs = {{"y", layout::nhwc}}};
  static constexpr void attributes(auto visit) {
    visit("window", &MeanPool2d::window);
    visit("strides", &MeanPool2d::strides);
    visit("pads", &MeanPool2d::pads);
    visit("rounds_up", &MeanPool2d::rounds_up);
    visit("counts_padding", &MeanPool2d::counts_padding);
  }
};

struct GlobalMean2d {
  static constexpr Schema schema{
      .domain = "opmap.npu", .name = "GlobalMean2d", .inputs = {{"x", layout::nhwc}}, .outputs = {{"y", layout::nhwc}}};
};

}  // namespace opmap::npu

/// The pools take their reference decompositions from their mappings, read backwards. Conv2d is more than a Conv, so it
/// states its own, in ops that old opsets have too.
template <>
struct opmap::Decomposition<opmap::npu::Conv2d> {
  using emits = OpSet<ops::Transpose, ops::Conv, ops::Relu, ops::Clip, ops::Sigmoid, ops::HardSigmoid, ops::Mul>;

  static Replacement apply(Builder<emits>& b, Node<npu::Conv2d> conv) {
    const auto list = [](const auto& numbers) { return Ints(numbers.begin(), numbers.end()); };
    const ops::Conv plain{.dilations = list(conv->dilations),
                          .group = conv->groups,
                          .pads = list(conv->pads),
                          .strides = list(conv->strides)};
    const Value x = from_layout(b, conv.input(0), layout::nhwc);
    const Value w = from_layout(b, conv.input(1), layout::ohwi);
    const Value y = b(plain, x, w, conv.input(2));
    return to_layout(b, activate(conv->activation, b.term(y)), layout::nhwc);
  }

  static Value activate(npu::Activation activation, const Term<emits>& y) {
    using npu::Activation;
    switch (activation) {
      case Activation::identity: return y;
      case Activation::relu: return relu(y);
      case Activation::relu6: return clip(y, 0, 6);
      case Activation::sigmoid: return sigmoid(y);
      case Activation::swish: return y * sigmoid(y);
      case Activation::hard_swish: return y * y.through(ops::HardSigmoid{.alpha = 1.0F / 6});
    }
    throw Error(Error::Kind::invalid, "there is no such activation");
  }
};
