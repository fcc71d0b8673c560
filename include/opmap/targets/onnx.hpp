#pragma once

#include "opmap/lower/target.hpp"
#include "opmap/targets/microsoft.hpp"
#include "opmap/targets/onnx_runtime/kernel_gaps.hpp"

namespace opmap::targets {

/// Every standard op that the opset has. ONNX Runtime's own are decomposed; unknown ops are kept, with a warning.
struct Onnx : targets::ort::RunsInOnnxRuntime {
  static constexpr auto name = "onnx";
  static constexpr int opset = source_opset;
  static constexpr QuantizationScheme quantization = ort::fused_pairs;
  using op_set = AnyOp;
  using source_ops = microsoft::Ops;
};

/// This target also keeps the ops of ONNX Runtime that a model has. No rule makes one.
struct AsExported : targets::ort::RunsInOnnxRuntime {
  static constexpr auto name = "onnx";
  static constexpr int opset = source_opset;
  static constexpr QuantizationScheme quantization = ort::fused_pairs;
  using op_set = AnyOp;
  using extra_ops = microsoft::Ops;
};

}  // namespace opmap::targets
