#pragma once

// Ops of ONNX Runtime's own domain, com.microsoft. Include meanings.hpp to use them.

#include <optional>
#include <string>

#include "opmap/lower/target.hpp"

namespace opmap::microsoft {

inline constexpr std::string_view domain = "com.microsoft";

/// activation(conv(X, W) + B + Z)
struct FusedConv {
  std::optional<std::string> activation{};
  std::optional<Floats> activation_params{};
  std::string auto_pad = "NOTSET";
  std::optional<Ints> dilations{};
  std::int64_t group = 1;
  std::optional<Ints> kernel_shape{};
  std::optional<Ints> pads{};
  std::optional<Ints> strides{};
  static constexpr Schema schema{
      .domain = domain, .name = "FusedConv", .inputs = {"X", "W", optional("B"), optional("Z")}, .outputs = {"Y"}};
  static constexpr void attributes(auto visit) {
    visit("activation", &FusedConv::activation);
    visit("activation_params", &FusedConv::activation_params);
    visit("auto_pad", &FusedConv::auto_pad);
    visit("dilations", &FusedConv::dilations);
    visit("group", &FusedConv::group);
    visit("kernel_shape", &FusedConv::kernel_shape);
    visit("pads", &FusedConv::pads);
    visit("strides", &FusedConv::strides);
  }
};

/// activation(gemm(A, B, C))
struct FusedGemm {
  std::string activation{};
  std::optional<float> activation_alpha{};
  std::optional<float> activation_beta{};
  float alpha = 1;
  float beta = 1;
  std::int64_t transA = 0;
  std::int64_t transB = 0;
  static constexpr Schema schema{
      .domain = domain, .name = "FusedGemm", .inputs = {"A", "B", optional("C")}, .outputs = {"Y"}};
  static constexpr void attributes(auto visit) {
    visit("activation", &FusedGemm::activation, required);
    visit("activation_alpha", &FusedGemm::activation_alpha);
    visit("activation_beta", &FusedGemm::activation_beta);
    visit("alpha", &FusedGemm::alpha);
    visit("beta", &FusedGemm::beta);
    visit("transA", &FusedGemm::transA);
    visit("transB", &FusedGemm::transB);
  }
};

/// alpha A B. transBatch moves an operand's first axis in front of its last; then trans swaps the last two.
struct FusedMatMul {
  float alpha = 1;
  bool transA = false;
  bool transB = false;
  bool transBatchA = false;
  bool transBatchB = false;
  static constexpr Schema schema{.domain = domain, .name = "FusedMatMul", .inputs = {"A", "B"}, .outputs = {"Y"}};
  static constexpr void attributes(auto visit) {
    visit("alpha", &FusedMatMul::alpha);
    visit("transA", &FusedMatMul::transA);
    visit("transB", &FusedMatMul::transB);
    visit("transBatchA", &FusedMatMul::transBatchA);
    visit("transBatchB", &FusedMatMul::transBatchB);
  }
};

/// gelu(X), for opsets before 20
struct Gelu {
  static constexpr Schema schema{
      .domain = domain, .name = "Gelu", .inputs = {"X"}, .outputs = {"Y"}, .elementwise = true};
};

/// gelu(A + B)
struct BiasGelu {
  static constexpr Schema schema{.domain = domain, .name = "BiasGelu", .inputs = {"A", "B"}, .outputs = {"C"}};
};

/// gelu(X + bias), in its tanh form
struct FastGelu {
  static constexpr Schema schema{
      .domain = domain, .name = "FastGelu", .inputs = {"X", optional("bias")}, .outputs = {"Y"}};
};

/// X sigmoid(alpha X)
struct QuickGelu {
  float alpha = 1.702F;
  static constexpr Schema schema{
      .domain = domain, .name = "QuickGelu", .inputs = {"X"}, .outputs = {"Y"}, .elementwise = true};
  static constexpr void attributes(auto visit) { visit("alpha", &QuickGelu::alpha); }
};

/// layer_norm(sum) gamma + beta over the last axis, where sum = input + skip + bias
struct SkipLayerNormalization {
  float epsilon = 1e-12F;
  static constexpr Schema schema{.domain = domain,
                                 .name = "SkipLayerNormalization",
                                 .inputs = {"input", "skip", "gamma", optional("beta"), optional("bias")},
                                 .outputs = {"output", optional("mean"), optional("inv_std_var"), optional("sum")}};
  static constexpr void attributes(auto visit) { visit("epsilon", &SkipLayerNormalization::epsilon); }
};

/// rms_norm(sum) gamma over the last axis, where sum = input + skip + bias
struct SkipSimplifiedLayerNormalization {
  float epsilon = 1e-12F;
  static constexpr Schema schema{.domain = domain,
                                 .name = "SkipSimplifiedLayerNormalization",
                                 .inputs = {"input", "skip", "gamma", optional("bias")},
                                 .outputs = {"output", optional("mean"), optional("inv_std_var"), optional("sum")}};
  static constexpr void attributes(auto visit) { visit("epsilon", &SkipSimplifiedLayerNormalization::epsilon); }
};

using Ops = OpSet<FusedConv, FusedGemm, FusedMatMul, Gelu, BiasGelu, FastGelu, QuickGelu, SkipLayerNormalization,
                  SkipSimplifiedLayerNormalization>;

}  // namespace opmap::microsoft
