#pragma once

// What the engine runs, how ONNX gets there, and the limits. opmap decomposes the rest, or leaves it to the host.

#include <algorithm>

#include "rules.hpp"

namespace onednn {

struct Cpu {
  static constexpr auto name = "oneDNN";

  using op_set = OpSet<Convolution, Product, Pooling, Eltwise, Softmax, ops::LayerNormalization, ops::ReduceMean,  //
                       ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Transpose, ops::Slice, ops::Concat, ops::Reshape>;
  using fusions = Rules<QuantizeInFloats>;
  using rules = Rules<FuseBias, FuseResidual<Convolution>, FuseResidual<Product>, FuseActivation<Convolution>,
                      FuseActivation<Product>>;

  static constexpr auto limits = limit::all(limit::dtype({f32}), limit::static_shapes, limit::rank(0, 6),
                                            limit::size(std::nullopt, 1, Limit::unbounded));
};

// Mappings that several ops share.

// clang-format off
using NoAlpha = Default<&Eltwise::alpha>;
using NoBeta = Default<&Eltwise::beta>;
template <auto Member> using AlphaFrom = Rename<Member, &Eltwise::alpha>;
template <auto Member> using BetaFrom = Rename<Member, &Eltwise::beta>;

template <algorithm Activation, class Alpha = NoAlpha, class Beta = NoBeta, class... More>
using AsEltwise = MapTo<Eltwise, Set<&Eltwise::activation, Activation>, Alpha, Beta, More...>;

template <class Pool, algorithm Kind, class More>
using AsPooling = MapTo<Pooling, Set<&Pooling::kind, Kind>, Rename<&Pool::kernel_shape, &Pooling::window>,
                        Rename<&Pool::strides, &Pooling::strides>, Rename<&Pool::pads, &Pooling::pads>,
                        Require<&Pool::auto_pad, "NOTSET">, Default<&Pool::dilations>, Default<&Pool::ceil_mode>, More>;

template <class Layer, class... Clauses>
using AsLayer = MapTo<Layer, Default<&Layer::activation>, Default<&Layer::alpha>, Default<&Layer::beta>, Clauses...>;

struct MeanWithoutPadding : AsPooling<ops::AveragePool, pooling_avg_exclude_padding, Require<&ops::AveragePool::count_include_pad, 0>> {};
struct MeanWithPadding    : AsPooling<ops::AveragePool, pooling_avg_include_padding, Require<&ops::AveragePool::count_include_pad, 1>> {};
struct ErfGeluAsEltwise   : AsEltwise<eltwise_gelu_erf, NoAlpha, NoBeta, Require<&ops::Gelu::approximate, "none">> {};
struct TanhGeluAsEltwise  : AsEltwise<eltwise_gelu_tanh, NoAlpha, NoBeta, Require<&ops::Gelu::approximate, "tanh">> {};
// clang-format on

// Limits that several ops share.

template <class Op, class... More>
constexpr Limit known_activation(More... more) {
  return limit::one_of<&Op::activation>(eltwise_relu, eltwise_clip, eltwise_logistic, eltwise_hardsigmoid,
                                        eltwise_swish, eltwise_hardswish, eltwise_tanh, eltwise_gelu_erf,
                                        eltwise_gelu_tanh, eltwise_exp, eltwise_sqrt, eltwise_round, more...);
}

template <class Op>
constexpr Limit ordered_bounds = limit::where("a clip's bounds are in order", [](Node<Op> node) {
  return node->activation != eltwise_clip || node->alpha <= node->beta;
});

}  // namespace onednn

namespace opmap {

// clang-format off
// The ports' layouts are all that it takes for opmap to repack the weights, and to place the fewest Transposes.
template <> struct Mapping<ops::Conv, onednn::Cpu>
    : onednn::AsLayer<onednn::Convolution,
                      Rename<&ops::Conv::strides, &onednn::Convolution::strides>,
                      Rename<&ops::Conv::dilations, &onednn::Convolution::dilations>,
                      Rename<&ops::Conv::pads, &onednn::Convolution::pads>,
                      Rename<&ops::Conv::group, &onednn::Convolution::groups>,
                      Require<&ops::Conv::auto_pad, "NOTSET">, Ignore<&ops::Conv::kernel_shape>> {};
template <> struct Mapping<ops::MatMul, onednn::Cpu> : onednn::AsLayer<onednn::Product> {};

template <> struct Mapping<ops::MaxPool, onednn::Cpu>
    : onednn::ForFiniteInputs<onednn::AsPooling<ops::MaxPool, onednn::pooling_max, Ignore<&ops::MaxPool::storage_order>>> {};
template <> struct Mapping<ops::AveragePool, onednn::Cpu> : Routes<onednn::MeanWithoutPadding, onednn::MeanWithPadding> {};
template <> struct Mapping<ops::GlobalAveragePool, onednn::Cpu> : onednn::GlobalMeanAsPooling {};

template <> struct Mapping<ops::Softmax, onednn::Cpu>
    : onednn::ForFiniteInputs<MapTo<onednn::Softmax, Rename<&ops::Softmax::axis, &onednn::Softmax::axis>>> {};

template <> struct Mapping<ops::Sigmoid, onednn::Cpu> : onednn::AsEltwise<onednn::eltwise_logistic> {};
template <> struct Mapping<ops::Tanh, onednn::Cpu> : onednn::AsEltwise<onednn::eltwise_tanh> {};
template <> struct Mapping<ops::Sqrt, onednn::Cpu> : onednn::AsEltwise<onednn::eltwise_sqrt> {};
template <> struct Mapping<ops::Round, onednn::Cpu> : onednn::AsEltwise<onednn::eltwise_round> {};
template <> struct Mapping<ops::Swish, onednn::Cpu>
    : onednn::AsEltwise<onednn::eltwise_swish, onednn::AlphaFrom<&ops::Swish::alpha>> {};
template <> struct Mapping<ops::HardSwish, onednn::Cpu> : onednn::HardSwishAsEltwise {};
template <> struct Mapping<ops::Clip, onednn::Cpu> : onednn::ForFiniteInputs<onednn::ClipAsEltwise> {};
template <> struct Mapping<ops::Exp, onednn::Cpu> : onednn::ForFiniteInputs<onednn::AsEltwise<onednn::eltwise_exp>> {};
template <> struct Mapping<ops::Relu, onednn::Cpu> : onednn::ForFiniteInputs<onednn::AsEltwise<onednn::eltwise_relu>> {};
template <> struct Mapping<ops::LeakyRelu, onednn::Cpu>
    : onednn::ForFiniteInputs<onednn::AsEltwise<onednn::eltwise_relu, onednn::AlphaFrom<&ops::LeakyRelu::alpha>>> {};
template <> struct Mapping<ops::HardSigmoid, onednn::Cpu>
    : onednn::ForFiniteInputs<onednn::AsEltwise<onednn::eltwise_hardsigmoid, onednn::AlphaFrom<&ops::HardSigmoid::alpha>,
                                                onednn::BetaFrom<&ops::HardSigmoid::beta>>> {};
template <> struct Mapping<ops::Gelu, onednn::Cpu> : Routes<onednn::ErfGeluAsEltwise, onednn::TanhGeluAsEltwise> {};
// clang-format on

// Beyond its limits, a node is decomposed or left to the host.

template <>
struct Support<onednn::Eltwise, onednn::Cpu> {
  static constexpr auto limits =
      limit::all(onednn::known_activation<onednn::Eltwise>(), onednn::ordered_bounds<onednn::Eltwise>);
};

template <>
struct Support<onednn::Convolution, onednn::Cpu> {
  static constexpr auto limits =
      limit::all(limit::constant<"w">, onednn::known_activation<onednn::Convolution>(onednn::no_activation),
                 onednn::ordered_bounds<onednn::Convolution>);
};

template <>
struct Support<onednn::Product, onednn::Cpu> {
  static constexpr auto limits = limit::all(
      limit::rank<"x">(2, 6), limit::rank<"w">(2, 6),
      limit::where(
          "the bias has one number for each column",
          [](const AnyNode& node) { return !node.input(2) || onednn::is_bias_for(node.input(1), node.input(2)); }),
      onednn::known_activation<onednn::Product>(onednn::no_activation), onednn::ordered_bounds<onednn::Product>);
};

template <>
struct Support<onednn::Pooling, onednn::Cpu> {
  static constexpr auto limits =
      limit::all(limit::one_of<&onednn::Pooling::kind>(onednn::pooling_max, onednn::pooling_avg_exclude_padding,
                                                       onednn::pooling_avg_include_padding),
                 limit::where("no window lies in the padding alone", [](Node<onednn::Pooling> pool) {
                   const auto [top, left, bottom, right] = pool->pads;
                   return std::max(top, bottom) < pool->window[0] && std::max(left, right) < pool->window[1];
                 }));
};

template <>
struct Support<ops::LayerNormalization, onednn::Cpu> {
  static constexpr auto limits = limit::all(
      limit::unused<"Mean">, limit::unused<"InvStdDev">,
      limit::where("the scale and the bias have the normalized axes", [](Node<ops::LayerNormalization> norm) {
        const Shape& x = norm.input(0).shape();
        const Shape normalized(x.begin() + norm->axis, x.end());
        return norm.input(1).shape() == normalized && (!norm.input(2) || norm.input(2).shape() == normalized);
      }));
};

template <>
struct Support<ops::ReduceMean, onednn::Cpu> {
  static constexpr auto limits = limit::constant<"axes">;
};

template <>
struct Support<ops::Transpose, onednn::Cpu> {
  static constexpr auto limits = limit::rank(1, 6);
};

template <>
struct Support<ops::Slice, onednn::Cpu> {
  static constexpr auto limits =
      limit::all(limit::rank<"data">(1, 6), limit::constant<"starts">, limit::constant<"ends">, limit::constant<"axes">,
                 limit::values<"steps">(1, 1));
};

template <>
struct Support<ops::Concat, onednn::Cpu> {
  static constexpr auto limits = limit::where("it has at most 1024 inputs", [](const AnyNode& concat) {
    return concat.input_count() <= DNNL_ARG_MULTIPLE_DST - DNNL_ARG_MULTIPLE_SRC;
  });
};

static_assert(valid<onednn::Cpu>);

}  // namespace opmap
