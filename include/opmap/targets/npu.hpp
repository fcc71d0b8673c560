#pragma once

// A reference device, declared as yours would be: its ops, its rules, how ONNX maps onto them, and its limits.

#include "opmap/targets/microsoft.hpp"
#include "opmap/targets/npu/ops.hpp"
#include "opmap/targets/onnx_runtime/kernel_gaps.hpp"

namespace opmap {
namespace npu {

/// The result of a Conv2d. Where it stands twice in a pattern, it is the same one.
inline constexpr auto convolved = named<"y">(is<Conv2d, "conv">());

/// f(conv(x)) = conv(x) with the activation f
template <Activation Function>
struct FuseActivation {
  using emits = OpSet<Conv2d>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Node<Conv2d> conv = get<"conv">(match);
    if (conv->activation != Activation::identity) return refuse("it has an activation already");
    Conv2d fused = *conv;
    fused.activation = Function;
    return b(fused, conv.inputs());
  }
};

struct FuseRelu : FuseActivation<Activation::relu> {
  static constexpr auto pattern = is<ops::Relu>(convolved);
};

struct FuseRelu6 : FuseActivation<Activation::relu6> {
  static constexpr auto pattern = is<ops::Clip>(convolved, scalar(0), scalar(6));
};

struct FuseSigmoid : FuseActivation<Activation::sigmoid> {
  static constexpr auto pattern = is<ops::Sigmoid>(convolved);
};

struct FuseSwish : FuseActivation<Activation::swish> {
  static constexpr auto pattern = is<ops::Mul>(convolved, is<ops::Sigmoid>(convolved));
};

struct FuseHardSwish : FuseActivation<Activation::hard_swish> {
  static constexpr auto pattern =
      either(is<ops::HardSwish>(convolved),
             is<ops::Mul>(convolved, with<&ops::HardSigmoid::alpha>(1.0F / 6, is<ops::HardSigmoid>(convolved))));
};

}  // namespace npu

namespace targets {

/// It has no hardware: its saved models run in ONNX Runtime. A real device would not derive from RunsInOnnxRuntime.
struct Npu : targets::ort::RunsInOnnxRuntime {
  static constexpr auto name = "npu";
  static constexpr int opset = source_opset;
  static constexpr auto limits = limit::rank(0, 4);
  static constexpr QuantizationScheme quantization = ort::fused_pairs;

  // clang-format off
  using op_set = OpSet<
      npu::Conv2d, npu::MaxPool2d, npu::MeanPool2d, npu::GlobalMean2d,
      ops::MatMul, ops::Gemm, ops::Softmax, ops::LayerNormalization, ops::ReduceMean, ops::ReduceSum, ops::ReduceMax,
      ops::Relu, ops::LeakyRelu, ops::Clip, ops::Sigmoid, ops::HardSigmoid, ops::HardSwish, ops::Tanh,
      ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Pow, ops::Max, ops::Min, ops::Sqrt, ops::Exp, ops::Log, ops::Erf,
      ops::Floor, ops::Equal, ops::Less, ops::And, ops::Not, ops::Where,
      ops::Cast, ops::QuantizeLinear, ops::DequantizeLinear,
      ops::Shape, ops::Reshape, ops::Transpose, ops::Concat, ops::Slice, ops::Pad, ops::Expand, ops::Gather,
      ops::Range, ops::Resize, ops::TopK>;
  // clang-format on

  using source_ops = microsoft::Ops;
  using rules = Rules<npu::FuseRelu, npu::FuseRelu6, npu::FuseSigmoid, npu::FuseSwish, npu::FuseHardSwish>;
};

}  // namespace targets

// The ports' layouts are all that it takes for opmap to repack the weights, and to place the fewest Transposes.

// clang-format off
template <> struct Mapping<ops::Conv, targets::Npu>
    : MapTo<npu::Conv2d,
            Rename<&ops::Conv::strides, &npu::Conv2d::strides>,
            Rename<&ops::Conv::dilations, &npu::Conv2d::dilations>,
            Rename<&ops::Conv::pads, &npu::Conv2d::pads>,
            Rename<&ops::Conv::group, &npu::Conv2d::groups>,
            Require<&ops::Conv::auto_pad, "NOTSET">, Ignore<&ops::Conv::kernel_shape>, Default<&npu::Conv2d::activation>> {};

template <> struct Mapping<ops::MaxPool, targets::Npu>
    : MapTo<npu::MaxPool2d,
            Rename<&ops::MaxPool::kernel_shape, &npu::MaxPool2d::window>,
            Rename<&ops::MaxPool::strides, &npu::MaxPool2d::strides>,
            Rename<&ops::MaxPool::pads, &npu::MaxPool2d::pads>,
            Rename<&ops::MaxPool::ceil_mode, &npu::MaxPool2d::rounds_up>,
            Require<&ops::MaxPool::auto_pad, "NOTSET">, Default<&ops::MaxPool::dilations>, Ignore<&ops::MaxPool::storage_order>> {};

template <> struct Mapping<ops::AveragePool, targets::Npu>
    : MapTo<npu::MeanPool2d,
            Rename<&ops::AveragePool::kernel_shape, &npu::MeanPool2d::window>,
            Rename<&ops::AveragePool::strides, &npu::MeanPool2d::strides>,
            Rename<&ops::AveragePool::pads, &npu::MeanPool2d::pads>,
            Rename<&ops::AveragePool::ceil_mode, &npu::MeanPool2d::rounds_up>,
            Rename<&ops::AveragePool::count_include_pad, &npu::MeanPool2d::counts_padding>,
            Require<&ops::AveragePool::auto_pad, "NOTSET">, Default<&ops::AveragePool::dilations>> {};

template <> struct Mapping<ops::GlobalAveragePool, targets::Npu> : MapTo<npu::GlobalMean2d> {};
// clang-format on

// A limit on a port with a layout counts the axes as they are stored.

template <>
struct Support<npu::Conv2d, targets::Npu> {
  static constexpr auto limits =
      limit::all(limit::dtype({f16, f32}), limit::size<"w">(1, 1, 11), limit::size<"w">(2, 1, 11),
                 limit::range<&npu::Conv2d::strides>(1, 4), limit::range<&npu::Conv2d::dilations>(1, 32));
};

template <>
struct Support<npu::MaxPool2d, targets::Npu> {
  static constexpr auto limits = limit::all(limit::dtype({f16, f32}), limit::range<&npu::MaxPool2d::window>(1, 15),
                                            limit::range<&npu::MaxPool2d::strides>(1, 4));
};

template <>
struct Support<npu::MeanPool2d, targets::Npu> {
  static constexpr auto limits = limit::all(limit::dtype({f16, f32}), limit::range<&npu::MeanPool2d::window>(1, 15),
                                            limit::range<&npu::MeanPool2d::strides>(1, 4));
};

template <>
struct Support<npu::GlobalMean2d, targets::Npu> {
  static constexpr auto limits = limit::dtype({f16, f32});
};

static_assert(valid<targets::Npu>);

}  // namespace opmap
