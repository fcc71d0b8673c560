#pragma once

#include "opmap/lower/target.hpp"
#include "opmap/targets/microsoft.hpp"
#include "opmap/targets/onnx_runtime/kernel_gaps.hpp"

namespace opmap::targets {

/// 44 standard ops: about what a small engine has kernels for.
struct Core : targets::ort::RunsInOnnxRuntime {
  static constexpr auto name = "core";
  static constexpr int opset = source_opset;
  static constexpr int oldest_opset = targets::ort::oldest_opset_of_onnx_runtime;
  using op_set =
      OpSet<ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Mod, ops::Pow, ops::Max, ops::Min, ops::Abs, ops::Floor,
            ops::Sqrt, ops::Exp, ops::Log, ops::Erf, ops::Tanh, ops::Sin, ops::Cos, ops::Atan, ops::Equal, ops::Less,
            ops::And, ops::Not, ops::Where, ops::Cast, ops::MatMul, ops::Conv, ops::MaxPool, ops::ReduceSum,
            ops::ReduceMax, ops::CumSum, ops::TopK, ops::Shape, ops::Reshape, ops::Transpose, ops::Concat, ops::Slice,
            ops::Pad, ops::Expand, ops::Gather, ops::ScatterND, ops::Range, ops::NonZero, ops::If, ops::Loop>;
  using source_ops = microsoft::Ops;
};

}  // namespace opmap::targets
