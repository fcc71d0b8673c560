#pragma once

// The reference decompositions of the builtins that no MapTo reaches.

#include <algorithm>

#include "opmap/litert/builtins.hpp"

namespace opmap {
namespace litert {

/// The axes of x, with the last two swapped.
inline Ints adjoint_order(Value x) { return query::moving_axis(x.rank(), x.rank() - 1, x.rank() - 2); }

inline Ints to_nhwc() { return {0, 2, 3, 1}; }
inline Ints to_nchw() { return {0, 3, 1, 2}; }

inline Value activated(const Term<OpSet<ops::Relu, ops::Clip>>& y, Activation activation) {
  if (activation == Activation::identity) return y;
  if (activation == Activation::relu) return relu(y);
  return activation == Activation::relu6 ? clip(y, 0, 6) : clip(y, -1, 1);
}

/// resize(x, size) = ONNX's Resize of the axes 1 and 2
template <class Op>
struct ResizeBySize {
  using emits = OpSet<ops::Resize, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<Op> node) {
    if (node->align_corners && node->half_pixel_centers) return refuse("it aligns both corners and centres");
    ops::Resize resize{.mode = std::is_same_v<Op, ResizeBilinear> ? "linear" : "nearest"};
    resize.axes = Ints{1, 2};
    resize.coordinate_transformation_mode = node->align_corners ? "align_corners" : "asymmetric";
    if (node->half_pixel_centers) resize.coordinate_transformation_mode = "half_pixel";
    resize.nearest_mode = node->align_corners || node->half_pixel_centers ? "round_prefer_ceil" : "floor";
    return b(resize, node.input(0), none, none, b.term(node.input(1)).to(i64));
  }
};

/// random(shape) = random_like(zeros(shape))
template <class Op, class Like>
struct RandomOfShape {
  using emits = OpSet<Like, ops::ConstantOfShape, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<Op> node) {
    return b(Like{}, b(ops::ConstantOfShape{}, b.term(node.input(0)).to(i64)));
  }
};

/// pad(x, paddings) = ONNX's Pad, which lists all amounts before and then all after
template <class Op>
struct PadByRows {
  using emits = OpSet<ops::Pad, ops::Cast, ops::Transpose, ops::Reshape>;
  static Replacement apply(Builder<emits>& b, Node<Op> pad) {
    const auto amounts = b.term(pad.input(1)).to(i64).transpose({1, 0}).through(ops::Reshape{}, Ints{-1});
    return b(ops::Pad{.mode = std::is_same_v<Op, MirrorPad> ? "reflect" : "constant"}, pad.input(0), amounts,
             pad.input(2));
  }
};

}  // namespace litert

// clang-format off
template <> struct Decomposition<litert::Pad> : litert::PadByRows<litert::Pad> {};
template <> struct Decomposition<litert::PadWithValue> : litert::PadByRows<litert::PadWithValue> {};
template <> struct Decomposition<litert::MirrorPad> : litert::PadByRows<litert::MirrorPad> {};
template <> struct Decomposition<litert::RandomNormal> : litert::RandomOfShape<litert::RandomNormal, ops::RandomNormalLike> {};
template <> struct Decomposition<litert::RandomUniform> : litert::RandomOfShape<litert::RandomUniform, ops::RandomUniformLike> {};
template <> struct Decomposition<litert::ResizeBilinear> : litert::ResizeBySize<litert::ResizeBilinear> {};
template <> struct Decomposition<litert::ResizeNearest> : litert::ResizeBySize<litert::ResizeNearest> {};
// clang-format on

/// transpose_conv(shape, w, x, bias) = activation(conv_transpose(x, w, bias)), where the padding gives that shape
template <>
struct Decomposition<litert::TransposeConv> {
  using emits = OpSet<ops::ConvTranspose, ops::Transpose, ops::Relu, ops::Clip>;
  static Replacement apply(Builder<emits>& b, Node<litert::TransposeConv> layer) {
    const ops::ConvTranspose op{.auto_pad = layer->padding == litert::Padding::same ? "SAME_UPPER" : "VALID",
                                .strides = Ints{layer->stride_h, layer->stride_w}};
    const auto x = b.term(layer.input(2)).transpose(litert::to_nchw());
    const auto w = b.term(layer.input(1)).transpose({3, 0, 1, 2});
    const auto y = x.through(op, w, layer.input(3)).transpose(litert::to_nhwc());
    if (static_sizes(y.shape()) != query::constant_ints(layer.input(0))) return refuse("its shape does not fit");
    return litert::activated(y, layer->activation);
  }
};

/// dequantize(x) = x in f32
template <>
struct Decomposition<litert::Dequantize> {
  using emits = OpSet<ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<litert::Dequantize> node) {
    return b(ops::Cast{.to = f32}, node.input(0));
  }
};

/// expand_dims(x, axis) = unsqueeze(x, [axis])
template <>
struct Decomposition<litert::ExpandDims> {
  using emits = OpSet<ops::Unsqueeze>;
  static Replacement apply(Builder<emits>& b, Node<litert::ExpandDims> node) {
    return b(ops::Unsqueeze{}, node.input(0), query::constant_ints(node.input(1)));
  }
};

/// strided_slice(x, a, b, c) = x[a : b : c]
template <>
struct Decomposition<litert::StridedSlice> {
  using emits = OpSet<ops::Slice, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<litert::StridedSlice> node) {
    const auto bound = [&](std::size_t k) { return b.term(node.input(k)).to(i64); };
    return b(ops::Slice{}, node.input(0), bound(1), bound(2), none, bound(3));
  }
};

/// range(a, b, c) = ONNX's Range
template <>
struct Decomposition<litert::Range> {
  using emits = OpSet<ops::Range>;
  static Replacement apply(Builder<emits>& b, Node<litert::Range> node) { return b(ops::Range{}, node.inputs()); }
};

/// update_slice(x, u, start) = where(pad(true), pad(u), x), with the padding that puts u at `start`
template <>
struct Decomposition<litert::UpdateSlice> {
  using emits = JoinOps<OpSet<ops::Pad, ops::Where, ops::Expand, ops::Cast, ops::Shape, ops::Reshape>,
                        OpSet<ops::Concat, ops::Sub, ops::Max, ops::Min>>;
  static Replacement apply(Builder<emits>& b, Node<litert::UpdateSlice> node) {
    const auto x = b.term(node.input(0)), u = b.term(node.input(1));
    if (u.rank() != x.rank() || node.input(2).dim(0) != x.rank()) return refuse("its operands differ in rank");
    if (!std::ranges::equal(u.shape(), x.shape(),
                            [](const Dim& a, const Dim& z) { return !provably_at_most(z + 1, a); }))
      return refuse("the update is too large");
    const auto whole = x.through(ops::Shape{}), part = u.through(ops::Shape{});
    const auto before = min(max(b.term(node.input(2)).to(i64), 0), whole - part);
    const auto amounts = concat(0, {before, whole - part - before});
    const auto is_new = b.term(1, i32).through(ops::Expand{}, part).through(ops::Pad{}, amounts).to(boolean);
    return where(is_new, u.through(ops::Pad{}, amounts), x).through(ops::Reshape{.allowzero = 1}, whole);
  }
};

/// fully_connected(x, w, bias) = activation(x w' + bias)
template <>
struct Decomposition<litert::FullyConnected> {
  using emits = OpSet<ops::MatMul, ops::Transpose, ops::Add, ops::Relu, ops::Clip>;
  static Replacement apply(Builder<emits>& b, Node<litert::FullyConnected> layer) {
    if (layer->weights_format != 0) return refuse("its weights are shuffled");
    if (!layer->keep_num_dims && layer.input(0).rank() != 2) return refuse("it flattens its input");
    const auto product = matmul(b.term(layer.input(0)), b.term(layer.input(1)).transpose({1, 0}));
    return litert::activated(layer.input(2) ? product + layer.input(2) : product, layer->activation);
  }
};

/// batch_matmul(x, w) = x w, x' w, x w' or x' w'
template <>
struct Decomposition<litert::BatchMatMul> {
  using emits = OpSet<ops::MatMul, ops::Transpose>;
  static Replacement apply(Builder<emits>& b, Node<litert::BatchMatMul> product) {
    const auto operand = [&](Value x, bool is_adjoint) {
      return is_adjoint ? b.term(x).transpose(litert::adjoint_order(x)) : b.term(x);
    };
    return matmul(operand(product.input(0), product->adjoint_x), operand(product.input(1), product->adjoint_w));
  }
};

/// square(x) = x x
template <>
struct Decomposition<litert::Square> {
  using emits = OpSet<ops::Mul>;
  static Replacement apply(Builder<emits>& b, Node<litert::Square> node) { return square(b.term(node.input(0))); }
};

/// rsqrt(x) = 1 / sqrt(x)
template <>
struct Decomposition<litert::Rsqrt> {
  using emits = OpSet<ops::Sqrt, ops::Div>;
  static Replacement apply(Builder<emits>& b, Node<litert::Rsqrt> node) { return 1 / sqrt(b.term(node.input(0))); }
};

/// where(x) = nonzero(x)'
template <>
struct Decomposition<litert::Where> {
  using emits = OpSet<ops::NonZero, ops::Transpose>;
  static Replacement apply(Builder<emits>& b, Node<litert::Where> node) {
    return b.term(ops::NonZero{}, node.input(0)).transpose({1, 0});
  }
};

/// while(condition, body, x) = loop(condition(x), x -> (condition(body(x)), body(x)), x)
template <>
struct Decomposition<litert::While> {
  using emits = OpSet<ops::Loop>;
  static Replacement apply(Builder<emits>& b, Node<litert::While> loop) {
    std::vector<Type> types{Type(i64, Shape()), Type(boolean, Shape())};
    for (const Value state : loop.body(1).inputs()) types.push_back(state.type());
    const Body trip = b.body(types, [&](auto& inner, const Values& inputs) {
      const Values next = BodyInliner(inner, loop, 1).run({inputs.begin() + 2, inputs.end()});
      return lists::joined(BodyInliner(inner, loop, 0).run(next), next);
    });
    const Values starts = BodyInliner(b, loop, 0).run(loop.inputs());
    return b.outputs(loop.output_count(), ops::Loop{}, none, starts, loop.inputs(), trip);
  }
};

}  // namespace opmap
