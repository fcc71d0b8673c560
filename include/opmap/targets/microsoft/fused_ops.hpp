#pragma once

// The layers that ONNX Runtime's optimizer fuses. Include opmap/targets/microsoft.hpp to use them.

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
  std::optional<float> activation_gamma{};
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
    visit("activation_gamma", &FusedGemm::activation_gamma);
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

/// layer_norm(X) Scale + B, which ONNX Runtime had in ONNX's own domain before opset 17 did
struct LayerNormalization {
  std::int64_t axis = -1;
  float epsilon = 1e-5F;
  DType stash_type = f32;
  static constexpr Schema schema{.name = "LayerNormalization",
                                 .inputs = {"X", "Scale", optional("B")},
                                 .outputs = {"Y", optional("Mean"), optional("InvStdDev")},
                                 .extends_onnx = true};
  static constexpr void attributes(auto visit) {
    visit("axis", &LayerNormalization::axis);
    visit("epsilon", &LayerNormalization::epsilon);
    visit("stash_type", &LayerNormalization::stash_type);
  }
};

/// rms_norm(X) scale, which ONNX Runtime has in ONNX's own domain
struct SimplifiedLayerNormalization {
  std::int64_t axis = -1;
  float epsilon = 1e-5F;
  DType stash_type = f32;
  static constexpr Schema schema{.name = "SimplifiedLayerNormalization",
                                 .inputs = {"X", "scale"},
                                 .outputs = {"Y", optional("inv_std_var")},
                                 .extends_onnx = true};
  static constexpr void attributes(auto visit) {
    visit("axis", &SimplifiedLayerNormalization::axis);
    visit("epsilon", &SimplifiedLayerNormalization::epsilon);
    visit("stash_type", &SimplifiedLayerNormalization::stash_type);
  }
};

/// layer_norm(the sum of the embeddings of word, position and segment) gamma + beta
struct EmbedLayerNormalization {
  float epsilon = 1e-12F;
  std::optional<std::int64_t> mask_index_type{};
  static constexpr Schema schema{
      .domain = domain,
      .name = "EmbedLayerNormalization",
      .inputs = {"input_ids", optional("segment_ids"), "word_embedding", "position_embedding",
                 optional("segment_embedding"), "gamma", "beta", optional("mask"), optional("position_ids")},
      .outputs = {"output", optional("mask_index"), optional("embedding_sum")}};
  static constexpr void attributes(auto visit) {
    visit("epsilon", &EmbedLayerNormalization::epsilon);
    visit("mask_index_type", &EmbedLayerNormalization::mask_index_type);
  }
};

/// conv(X, W) + B, with the channels last in X, W and Y
struct NhwcConv {
  std::optional<std::string> auto_pad{};
  std::optional<Ints> dilations{};
  std::optional<std::int64_t> group{};
  std::optional<Ints> kernel_shape{};
  std::optional<Ints> pads{};
  std::optional<Ints> strides{};
  static constexpr Schema schema{
      .domain = domain, .name = "NhwcConv", .inputs = {"X", "W", optional("B")}, .outputs = {"Y"}};
  static constexpr void attributes(auto visit) {
    visit("auto_pad", &NhwcConv::auto_pad);
    visit("dilations", &NhwcConv::dilations);
    visit("group", &NhwcConv::group);
    visit("kernel_shape", &NhwcConv::kernel_shape);
    visit("pads", &NhwcConv::pads);
    visit("strides", &NhwcConv::strides);
  }
};

/// group_norm(X) gamma + beta, and then its swish if activation is 1. By default the channels are last.
struct GroupNorm {
  std::int64_t activation = 0;
  std::int64_t groups = 0;
  std::optional<std::int64_t> channels_last{};
  std::optional<float> epsilon{};
  static constexpr Schema schema{
      .domain = domain, .name = "GroupNorm", .inputs = {"X", "gamma", "beta"}, .outputs = {"Y"}};
  static constexpr void attributes(auto visit) {
    visit("activation", &GroupNorm::activation, required);
    visit("groups", &GroupNorm::groups, required);
    visit("channels_last", &GroupNorm::channels_last);
    visit("epsilon", &GroupNorm::epsilon);
  }
};

/// The GroupNorm of S = X + skip + bias. skip may have one number for each image and channel.
struct SkipGroupNorm {
  std::int64_t activation = 0;
  std::int64_t groups = 0;
  std::optional<std::int64_t> channels_last{};
  std::optional<float> epsilon{};
  static constexpr Schema schema{.domain = domain,
                                 .name = "SkipGroupNorm",
                                 .inputs = {"X", "gamma", "beta", "skip", optional("bias")},
                                 .outputs = {"Y", optional("S")}};
  static constexpr void attributes(auto visit) {
    visit("activation", &SkipGroupNorm::activation, required);
    visit("groups", &SkipGroupNorm::groups, required);
    visit("channels_last", &SkipGroupNorm::channels_last);
    visit("epsilon", &SkipGroupNorm::epsilon);
  }
};

/// X + bias + skip
struct BiasAdd {
  static constexpr Schema schema{
      .domain = domain, .name = "BiasAdd", .inputs = {"X", "bias", "skip"}, .outputs = {"Y"}};
};

/// left gelu(right), where these are the halves of X + bias along its last axis
struct BiasSplitGelu {
  static constexpr Schema schema{.domain = domain, .name = "BiasSplitGelu", .inputs = {"X", "bias"}, .outputs = {"Y"}};
};

}  // namespace opmap::microsoft
