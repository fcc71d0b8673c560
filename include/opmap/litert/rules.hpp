#pragma once

// Rules on LiteRT's own ops.

#include <algorithm>
#include <functional>

#include "opmap/litert/references.hpp"

namespace opmap::litert {

/// fully_connected(x, w) + bias = fully_connected(x, w, bias)
struct FuseFullyConnectedBias {
  static constexpr auto layer = is<FullyConnected, "layer">(var<"x">, var<"w">);
  static constexpr auto pattern =
      either(is<Add, "sum">(layer, constant<"bias">), is<Add, "sum">(constant<"bias">, layer));
  using emits = OpSet<FullyConnected>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Node<FullyConnected> product = get<"layer">(match);
    const Value bias = get<"bias">(match);
    if (product.input(2) || product->activation != Activation::identity) return refuse("the layer is complete");
    const std::int64_t units = query::static_size(product.input(1), 0);
    const bool is_row = bias.rank() > 0 && bias.rank() <= product.output().rank() && bias.dim(-1) == units &&
                        std::cmp_equal(bias.constant().size(), units);
    if (!is_row) return refuse("the constant is no row of the result");
    FullyConnected fused = *product;
    fused.activation = get<"sum">(match)->option;
    return b(fused, product.input(0), product.input(1), b.constant(bias.constant().reshaped({units}), bias));
  }
};

/// batch_matmul(x, transpose(w)) = batch_matmul(x, w'), where it swaps the last two axes
struct FuseAdjoint {
  static constexpr auto accuracy = Accuracy::exact;
  static constexpr auto pattern = is<BatchMatMul, "product">(var<"x">, is<Transpose>(var<"w">, constant<"perm">));
  using emits = OpSet<BatchMatMul>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Node<BatchMatMul> product = get<"product">(match);
    const Value w = get<"w">(match);
    if (query::constant_ints(get<"perm">(match)) != adjoint_order(w)) return refuse("it moves other axes");
    return b(BatchMatMul{.adjoint_x = product->adjoint_x, .adjoint_w = !product->adjoint_w}, product.input(0), w);
  }
};

/// x / sqrt(v + epsilon) = x rsqrt(v + epsilon)
struct FuseRsqrt {
  static constexpr auto pattern = is<Div, "quotient">(var<"x">, is<Sqrt>(var<"v">));
  using emits = OpSet<Mul, Rsqrt>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value v = get<"v">(match);
    const auto sum = v.produced_by<Add>();
    if (!sum || query::single_number(sum->input(1)).value_or(0) <= 0) return refuse("no epsilon keeps it from zero");
    return b(Mul{get<"quotient">(match)->option}, get<"x">(match), b(Rsqrt{}, v));
  }
};

/// max_pool(pad(relu(x), -inf)) = max_pool(pad(relu(x), 0)), where each window meets x. XNNPACK pads only with zeros.
struct PadMaxPoolWithZeros {
  static constexpr auto accuracy = Accuracy::exact;
  static constexpr auto pattern = is<MaxPool2d, "pool">(is<PadWithValue>(var<"x">, constant<"rows">, constant<"fill">));
  using emits = OpSet<MaxPool2d, Pad>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Node<MaxPool2d> pool = get<"pool">(match);
    const Value x = get<"x">(match);
    const auto conv = x.produced_by<Conv2d>();
    const bool is_rectified =
        conv && lists::is_in(std::array{Activation::relu, Activation::relu6}, (*conv)->activation);
    if (!is_rectified || query::single_number(get<"fill">(match)).value_or(1) > 0) return refuse("zeros might win");
    const Ints widths = query::constant_ints(get<"rows">(match));
    const Ints most{0, 0, pool->filter_h - 1, pool->filter_h - 1, pool->filter_w - 1, pool->filter_w - 1, 0, 0};
    if (!std::ranges::equal(widths, most, std::less_equal())) return refuse("a window may hold only padding");
    return b(*pool, b(Pad{}, x, get<"rows">(match)));
  }
};

/// op(x) = a copy of that, where it is an output that may be empty. These kernels leave such a result without memory,
/// which LiteRT's Python binding takes for an error.
template <class Op>
struct CopyEmptyOutput {
  static constexpr auto accuracy = Accuracy::exact;
  static constexpr auto pattern = is<Op, "node">();
  using emits = OpSet<Op, Cast>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode node = get<"node">(match);
    const Value y = node.output();
    if (y.last_use() || never_empty(y)) return refuse("it is no output, or is never empty");
    return b(Cast{.to = y.dtype()}, b(Op{}, node.inputs()));
  }
};

struct CopyEmptyBroadcast : CopyEmptyOutput<BroadcastTo> {};
struct CopyEmptySlice : CopyEmptyOutput<StridedSlice> {};

}  // namespace opmap::litert
