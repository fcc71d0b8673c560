#pragma once

// Which builtins run in int8, and what their kernels demand of scales and zero points.

#include "opmap/litert/builtins.hpp"

namespace opmap::litert {

/// Without XNNPACK, the kernel steps through its input in 1024ths of a pixel, and drifts unless those are exact.
inline bool has_exact_steps(const AnyNode& resize) {
  const std::int64_t ends = Node<ResizeBilinear>(resize)->align_corners ? 1 : 0;
  return lists::all_of(Ints{1, 2}, [&](std::int64_t axis) {
    const auto from = resize.input(0).dim(axis).constant(), to = resize.output().dim(axis).constant();
    return from && to && (*from == 1 || (*to > ends && (*from - ends) * 1024 % (*to - ends) == 0));
  });
}

template <class Op>
constexpr std::optional<IntegerKernel> integer_kernel() {
  using enum IntegerKernel::Result;
  using Weights = IntegerKernel::Weights;
  using Moves = OpSet<BroadcastTo, Concatenation, ExpandDims, Gather, GatherNd, MirrorPad, Pad, PadWithValue, Reshape,
                      ResizeNearest, StridedSlice, Tile, Transpose>;
  if (std::is_same_v<Op, Conv2d>) return IntegerKernel{.weights = Weights{.is_channels_last = true}};
  if (std::is_same_v<Op, FullyConnected>)
    return IntegerKernel{.weights = Weights{.is_channels_last = true, .is_hybrid = true}};
  if (std::is_same_v<Op, DepthwiseConv2d>)
    return IntegerKernel{.weights = Weights{.channel_axis = 3, .is_channels_last = true}};
  if (std::is_same_v<Op, TransposeConv>) return IntegerKernel{.weights = Weights{.factor = 2, .bias = 3}};
  if (Moves::contains<Op> || OpSet<MaxPool2d, Maximum, Minimum, ReduceMax, ReduceMin>::contains<Op>)
    return IntegerKernel{.result = shared};
  if (std::is_same_v<Op, AveragePool2d>) return IntegerKernel{.result = shared, .averages = true};
  if (std::is_same_v<Op, ResizeBilinear>)
    return IntegerKernel{.result = shared, .takes = &has_exact_steps, .averages = true};
  if (std::is_same_v<Op, Softmax>) return IntegerKernel{.result = fixed, .scale = 1.0F / 256, .zero_point = -128};
  if (std::is_same_v<Op, Logistic>)
    return IntegerKernel{.result = fixed, .scale = 1.0F / 256, .zero_point = -128, .flat_below = -7, .flat_above = 7};
  if (std::is_same_v<Op, Tanh>)
    return IntegerKernel{.result = fixed, .scale = 1.0F / 128, .flat_below = -4, .flat_above = 4};
  if (std::is_same_v<Op, Relu>) return IntegerKernel{.flat_below = 0};
  if (std::is_same_v<Op, HardSwish>) return IntegerKernel{.flat_below = -3};
  if (std::is_same_v<Op, Gelu>) return IntegerKernel{.flat_below = -4};
  if (OpSet<Abs, Add, ArgMax, BatchMatMul, Elu, Exp, LeakyRelu, Log, Mean, Mul, PRelu, Rsqrt, Sub, Sum>::contains<Op>)
    return IntegerKernel{};
  return std::nullopt;
}

}  // namespace opmap::litert
