#pragma once

// The quantized ops of com.microsoft. Include opmap/targets/microsoft.hpp to use them.
// A last zero point is required here: a node is saved without its last gaps, on which ONNX Runtime 1.26 crashes.

#include <optional>

#include "opmap/targets/microsoft/fused_ops.hpp"

namespace opmap::microsoft {

/// A W' + bias, where W = (B - zero_points) scales is N by K, in blocks along K. B's bytes hold the low bits first.
struct MatMulNBits {
  std::int64_t K = 0;
  std::int64_t N = 0;
  std::int64_t block_size = 0;
  std::optional<std::int64_t> accuracy_level{};
  std::optional<std::int64_t> bits{};
  static constexpr Schema schema{
      .domain = domain,
      .name = "MatMulNBits",
      .inputs = {"A", "B", "scales", optional("zero_points"), optional("g_idx"), optional("bias")},
      .outputs = {"Y"}};
  static constexpr void attributes(auto visit) {
    visit("K", &MatMulNBits::K, required);
    visit("N", &MatMulNBits::N, required);
    visit("block_size", &MatMulNBits::block_size, required);
    visit("accuracy_level", &MatMulNBits::accuracy_level);
    visit("bits", &MatMulNBits::bits);
  }
};

/// alpha a_scale b_scale ((A - a_zero_point) (B - b_zero_point) + C), quantized if there is a y_scale
struct QGemm {
  std::optional<float> alpha{};
  std::optional<std::int64_t> transA{};
  std::optional<std::int64_t> transB{};
  static constexpr Schema schema{.domain = domain,
                                 .name = "QGemm",
                                 .inputs = {"A", "a_scale", "a_zero_point", "B", "b_scale", "b_zero_point",
                                            optional("C"), optional("y_scale"), optional("y_zero_point")},
                                 .outputs = {"Y"}};
  static constexpr void attributes(auto visit) {
    visit("alpha", &QGemm::alpha);
    visit("transA", &QGemm::transA);
    visit("transB", &QGemm::transB);
  }
};

/// quantize(dequantize(A) + dequantize(B))
struct QLinearAdd {
  static constexpr Schema schema{.domain = domain,
                                 .name = "QLinearAdd",
                                 .inputs = {"A", "A_scale", optional("A_zero_point"), "B", "B_scale",
                                            optional("B_zero_point"), "C_scale", "C_zero_point"},
                                 .outputs = {"C"}};
};

/// quantize(dequantize(A) dequantize(B))
struct QLinearMul {
  static constexpr Schema schema{.domain = domain,
                                 .name = "QLinearMul",
                                 .inputs = {"A", "A_scale", optional("A_zero_point"), "B", "B_scale",
                                            optional("B_zero_point"), "C_scale", "C_zero_point"},
                                 .outputs = {"C"}};
};

/// quantize(sigmoid(dequantize(X)))
struct QLinearSigmoid {
  static constexpr Schema schema{.domain = domain,
                                 .name = "QLinearSigmoid",
                                 .inputs = {"X", "X_scale", optional("X_zero_point"), "Y_scale", "Y_zero_point"},
                                 .outputs = {"Y"}};
};

/// quantize(leaky_relu(dequantize(X)))
struct QLinearLeakyRelu {
  std::optional<float> alpha{};
  static constexpr Schema schema{.domain = domain,
                                 .name = "QLinearLeakyRelu",
                                 .inputs = {"X", "X_scale", optional("X_zero_point"), "Y_scale", "Y_zero_point"},
                                 .outputs = {"Y"}};
  static constexpr void attributes(auto visit) { visit("alpha", &QLinearLeakyRelu::alpha); }
};

/// quantize(the mean of dequantize(X) over the spatial axes)
struct QLinearGlobalAveragePool {
  std::optional<std::int64_t> channels_last{};
  static constexpr Schema schema{.domain = domain,
                                 .name = "QLinearGlobalAveragePool",
                                 .inputs = {"X", "x_scale", "x_zero_point", "y_scale", "y_zero_point"},
                                 .outputs = {"Y"}};
  static constexpr void attributes(auto visit) { visit("channels_last", &QLinearGlobalAveragePool::channels_last); }
};

}  // namespace opmap::microsoft
