#pragma once

// Decompositions that bring a standard node into a form which a mapping takes.

#include "opmap/litert/builtins.hpp"

namespace opmap::litert {

/// conv(x, w) = conv(x, w, 0)
struct ConvWithZeroBias {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Conv>;
  static Replacement apply(Builder<emits>& b, Node<ops::Conv> conv) {
    if (conv.input(2)) return refuse("it has a bias");
    const std::int64_t filters = query::static_size(conv.input(1), 0);
    const Floats zeros(static_cast<std::size_t>(filters));
    return b(*conv, conv.input(0), conv.input(1), Tensor::of(conv.output().dtype(), {filters}, zeros));
  }
};

/// reduce(x) = reduce(x, all axes)
template <class Reduce>
struct ReduceWithAxes {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<Reduce>;
  static Replacement apply(Builder<emits>& b, Node<Reduce> node) {
    const Value x = node.input(0), axes = node.input(1);
    if ((axes && axes.dim(0) != 0) || node->noop_with_empty_axes != 0) return refuse("it does not reduce all axes");
    if (x.rank() == 0) return x;
    return b(*node, x, query::axis_range(0, x.rank()));
  }
};

/// bottom_k(x) = -top_k(-x), and for integers -1 - top_k(-1 - x), which cannot overflow
struct BottomKAsTopK {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::TopK, ops::Neg, ops::Sub>;
  static Replacement apply(Builder<emits>& b, Node<ops::TopK> node) {
    if (node->largest != 0) return refuse("it takes the largest");
    if (is_unsigned_integer(node.input(0).dtype())) return refuse("it is unsigned");
    const auto mirrored = [&](Value x) { return is_float(x.dtype()) ? -b.term(x) : -1 - b.term(x); };
    const auto [values, indices] = b.outputs<2>(ops::TopK{.axis = node->axis}, mirrored(node.input(0)), node.input(1));
    return Values{mirrored(values), indices};
  }
};

/// top_k(x) = top_k(x with its axis last), with that axis moved back
struct TopKOnLastAxis {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::TopK, ops::Transpose>;
  static Replacement apply(Builder<emits>& b, Node<ops::TopK> node) {
    const auto x = b.term(node.input(0));
    if (node->axis == x.rank() - 1) return refuse("its axis is the last");
    const Ints there = query::moving_axis(x.rank(), node->axis, x.rank() - 1);
    const Ints back = query::inverse_of(there);
    const auto [values, indices] = b.outputs<2>(ops::TopK{.largest = node->largest}, x.transpose(there), node.input(1));
    return Values{b.term(values).transpose(back), b.term(indices).transpose(back)};
  }
};

/// fmod(x, y) = |x| mod |y|, with the sign of x, for floats
struct FmodViaMod {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Mod, ops::Abs, ops::Neg, ops::Less, ops::Where>;
  static Replacement apply(Builder<emits>& b, Node<ops::Mod> node) {
    const auto x = b.term(node.input(0));
    query::require_floats(x);
    if (node->fmod == 0) return refuse("it has no fmod");
    const auto rest = abs(x).through(ops::Mod{}, abs(b.term(node.input(1))));
    return where(x < 0, -rest, rest);
  }
};

/// mean(x, height and width) = the same with the channels last, where an NPU has its MEAN
struct MeanWithChannelsLast {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::ReduceMean, ops::Transpose>;
  static Replacement apply(Builder<emits>& b, Node<ops::ReduceMean> mean) {
    const auto x = b.term(mean.input(0));
    const bool is_image = x.dtype() == f32 && x.rank() == 4 && mean.input(1) && mean.input(1).is_constant();
    if (!is_image || query::constant_axes(mean.input(1), 4) != Ints{2, 3}) return refuse("it pools no image");
    const auto y = x.transpose({0, 2, 3, 1}).through(*mean, Ints{1, 2});
    return mean->keepdims != 0 ? y.transpose({0, 3, 1, 2}) : y;
  }
};

/// dequantize(w) = a constant, since the float kernels are fast only with constant weights
struct DequantizeWeight {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<>;
  static Replacement apply(Builder<emits>& b, Node<ops::DequantizeLinear> node) {
    if (!query::can_fold(node)) return refuse("it is no weight");
    return b.constant(b.compute(*node, node.inputs()).constant(), node.input(0));
  }
};

}  // namespace opmap::litert
