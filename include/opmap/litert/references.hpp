#pragma once

// The reference decompositions of the builtins that no MapTo reaches.

#include "opmap/litert/builtins.hpp"

namespace opmap {
namespace litert {

/// The axes of x, with the last two swapped.
inline Ints adjoint_order(Value x) { return query::moving_axis(x.rank(), x.rank() - 1, x.rank() - 2); }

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
// clang-format on

/// fully_connected(x, w, bias) = activation(x w' + bias)
template <>
struct Decomposition<litert::FullyConnected> {
  using emits = OpSet<ops::MatMul, ops::Transpose, ops::Add, ops::Relu, ops::Clip>;
  static Replacement apply(Builder<emits>& b, Node<litert::FullyConnected> layer) {
    using enum litert::Activation;
    if (layer->weights_format != 0) return refuse("its weights are shuffled");
    if (!layer->keep_num_dims && layer.input(0).rank() != 2) return refuse("it flattens its input");
    const auto product = matmul(b.term(layer.input(0)), b.term(layer.input(1)).transpose({1, 0}));
    const auto y = layer.input(2) ? product + layer.input(2) : product;
    if (layer->activation == identity) return y;
    if (layer->activation == relu) return y.through(ops::Relu{});
    return layer->activation == relu6 ? clip(y, 0, 6) : clip(y, -1, 1);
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
