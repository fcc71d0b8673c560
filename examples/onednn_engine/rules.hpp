#pragma once

// The engine's own rewrites. A `Layer` is a Convolution or a Product: both run post-ops on their result while it is
// still in registers.

#include <limits>

#include "ops.hpp"

namespace onednn {

/// Whether `bias` has one element for each column of `w`.
inline bool is_bias_for(Value w, Value bias) { return bias.rank() == 1 && same_size(w, bias.dim(0), w.dim(-1)); }

/// x w + c = product(x, w, bias c)
struct FuseBias {
  static constexpr auto pattern = is<ops::Add>(is<Product>(var<"x">, var<"w">), var<"c">);
  using emits = OpSet<Product>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value w = get<"w">(match), c = get<"c">(match);
    if (w.rank() < 2 || !is_bias_for(w, c)) return refuse("the term is not one number for each column");
    return b(Product{}, get<"x">(match), w, c);
  }
};

/// layer(x) + r = layer(x, residual r)
template <class Layer>
struct FuseResidual {
  static constexpr auto pattern = is<ops::Add>(is<Layer, "layer">(), var<"r">);
  using emits = OpSet<Layer>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Node<Layer> layer = get<"layer">(match);
    const Value r = get<"r">(match);
    if (layer->activation != no_activation) return refuse("the sum would come before its activation");
    if (layer.input(3)) return refuse("it has a residual already");
    if (r == layer.output()) return refuse("the layer would run twice");
    if (!same_shape(r, layer.output())) return refuse("the sum broadcasts");
    return b(*layer, layer.input(0), layer.input(1), layer.input(2), r);
  }
};

/// f(layer(x)) = layer(x) with the activation f
template <class Layer>
struct FuseActivation {
  static constexpr auto pattern = is<Eltwise, "f">(is<Layer, "layer">());
  using emits = OpSet<Layer>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Node<Layer> layer = get<"layer">(match);
    const Node<Eltwise> f = get<"f">(match);
    if (layer->activation != no_activation) return refuse("it has an activation already");
    Layer fused = *layer;
    fused.activation = f->activation;
    fused.alpha = f->alpha;
    fused.beta = f->beta;
    return b(fused, layer.inputs());
  }
};

/// dequantize(quantize(x, s, z), s, z) = round(clip(x / s, lowest - z, highest - z)) s
struct QuantizeInFloats {
  static constexpr auto pattern = is<ops::DequantizeLinear>(
      is<ops::QuantizeLinear>(var<"x">, constant<"s">, constant<"z">), constant<"s2">, constant<"z2">);
  using emits = OpSet<ops::Div, ops::Clip, ops::Round, ops::Mul>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value x = get<"x">(match), s = get<"s">(match), z = get<"z">(match);
    if (s.constant() != get<"s2">(match).constant() || z.constant() != get<"z2">(match).constant())
      return refuse("it comes back by another scale or zero point");
    if (s.rank() != 0) return refuse("it has several scales");
    if (x.dtype() != f32 || (z.dtype() != u8 && z.dtype() != i8)) return refuse("it is not from f32 to 8-bit integers");
    b.assume("no NaN is quantized");
    const double lowest = (z.dtype() == u8 ? 0 : -128) - z.constant().at(0);
    return b(ops::Mul{}, b(ops::Round{}, b(ops::Clip{}, b(ops::Div{}, x, s), lowest, lowest + 255)), s);
  }
};

/// clip(x, low, high) = eltwise(x), for constant bounds
struct ClipAsEltwise {
  using emits = OpSet<Eltwise>;

  static Replacement apply(Builder<emits>& b, Node<ops::Clip> clip) {
    constexpr float largest = std::numeric_limits<float>::max();
    const auto bound = [](Value given, float otherwise) { return given ? given.constant().at<float>(0) : otherwise; };
    return b(Eltwise{eltwise_clip, bound(clip.input(1), -largest), bound(clip.input(2), largest)}, clip.input(0));
  }
};

/// hard_swish(x) = eltwise(x), with alpha = 1/6 and beta = 1/2
struct HardSwishAsEltwise {
  using emits = OpSet<Eltwise>;

  static Replacement apply(Builder<emits>& b, Node<ops::HardSwish> node) {
    return b(Eltwise{eltwise_hardswish, 1.0F / 6, 0.5F}, node.input(0));
  }
};

/// global_average_pool(x) = pooling(x), with the whole image as its window
struct GlobalMeanAsPooling {
  using emits = OpSet<Pooling, ops::Transpose>;

  static Replacement apply(Builder<emits>& b, Node<ops::GlobalAveragePool> node) {
    const Value x = node.input(0);
    const auto sizes = opmap::static_sizes(x.shape());
    if (!sizes || sizes->size() != 4) return refuse("it is no image of a static size");
    const Pooling mean{.kind = pooling_avg_exclude_padding,
                       .window = {static_cast<int>((*sizes)[2]), static_cast<int>((*sizes)[3])}};
    return from_layout(b, b(mean, to_layout(b, x, layout::nhwc)), layout::nhwc);
  }
};

/// The same route, for a primitive that strays from ONNX beyond the finite numbers: oneDNN's relu(NaN) is 0, for one.
template <class Route>
struct ForFiniteInputs : Route {
  template <class Op>
  static Replacement apply(Builder<typename Route::emits>& b, Node<Op> node) {
    b.assume("a NaN or an infinity need not come out as ONNX says");
    return Route::apply(b, node);
  }
};

}  // namespace onednn
