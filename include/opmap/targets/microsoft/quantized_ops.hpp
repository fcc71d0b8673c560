#pragma once

// The quantized ops of com.microsoft. Include opmap/targets/microsoft.hpp to use them.
// A last zero point is required here: a node is saved without its last gaps, on which ONNX Runtime 1.26 crashes.

#include <optional>
#include <string>

#include "opmap/targets/microsoft/fused_ops.hpp"

namespace opmap::microsoft {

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

/// quantize(average_pool(dequantize(X))). With count_include_pad, what overhangs the padding counts too.
struct QLinearAveragePool {
  Ints kernel_shape{};
  std::optional<std::string> auto_pad{};
  std::optional<std::int64_t> ceil_mode{};
  std::optional<std::int64_t> channels_last{};
  std::optional<std::int64_t> count_include_pad{};
  std::optional<Ints> pads{};
  std::optional<Ints> strides{};
  static constexpr Schema schema{
      .domain = domain,
      .name = "QLinearAveragePool",
      .inputs = {"X", "x_scale", optional("x_zero_point"), "y_scale", optional("y_zero_point")},
      .outputs = {"Y"}};
  static constexpr void attributes(auto visit) {
    visit("kernel_shape", &QLinearAveragePool::kernel_shape, required);
    visit("auto_pad", &QLinearAveragePool::auto_pad);
    visit("ceil_mode", &QLinearAveragePool::ceil_mode);
    visit("channels_last", &QLinearAveragePool::channels_last);
    visit("count_include_pad", &QLinearAveragePool::count_include_pad);
    visit("pads", &QLinearAveragePool::pads);
    visit("strides", &QLinearAveragePool::strides);
  }
};

/// quantize(reduce_mean(dequantize(data)))
struct QLinearReduceMean {
  Ints axes{};
  std::int64_t keepdims = 0;
  static constexpr Schema schema{
      .domain = domain,
      .name = "QLinearReduceMean",
      .inputs = {"data", "data_scale", optional("data_zero_point"), "reduced_scale", optional("reduced_zero_point")},
      .outputs = {"reduced"}};
  static constexpr void attributes(auto visit) {
    visit("axes", &QLinearReduceMean::axes, required);
    visit("keepdims", &QLinearReduceMean::keepdims, required);
  }
};

/// quantize(softmax(dequantize(X))), with the Softmax of that opset
struct QLinearSoftmax {
  std::int64_t opset = 0;
  std::optional<std::int64_t> axis{};
  static constexpr Schema schema{.domain = domain,
                                 .name = "QLinearSoftmax",
                                 .inputs = {"X", "X_scale", optional("x_zero_point"), "y_scale", "y_zero_point"},
                                 .outputs = {"Y"}};
  static constexpr void attributes(auto visit) {
    visit("opset", &QLinearSoftmax::opset, required);
    visit("axis", &QLinearSoftmax::axis);
  }
};

/// quantize(condition ? dequantize(X) : dequantize(Y))
struct QLinearWhere {
  static constexpr Schema schema{.domain = domain,
                                 .name = "QLinearWhere",
                                 .inputs = {"condition", "X", "x_scale", "x_zero_point", "Y", "y_scale", "y_zero_point",
                                            "z_scale", "z_zero_point"},
                                 .outputs = {"Z"}};
};

/// quantize(concat(the dequantized inputs)). Each input is followed by its scale and zero point.
struct QLinearConcat {
  std::int64_t axis = 0;
  static constexpr Schema schema{
      .domain = domain,
      .name = "QLinearConcat",
      .inputs = {"Y_scale", "Y_zero_point", Port("inputs", "", {}, Port::Arity::mixed_variadic)},
      .outputs = {"Y"}};
  static constexpr void attributes(auto visit) { visit("axis", &QLinearConcat::axis, required); }
};

/// ONNX's QLinearConv, where x and y may have their channels last
struct QLinearConv {
  std::optional<std::string> auto_pad{};
  std::optional<Ints> dilations{};
  std::optional<std::int64_t> group{};
  std::optional<Ints> kernel_shape{};
  std::optional<Ints> pads{};
  std::optional<Ints> strides{};
  std::optional<std::int64_t> channels_last{};
  static constexpr Schema schema{.domain = domain,
                                 .name = "QLinearConv",
                                 .inputs = {"x", "x_scale", "x_zero_point", "w", "w_scale", "w_zero_point", "y_scale",
                                            "y_zero_point", optional("B")},
                                 .outputs = {"y"}};
  static constexpr void attributes(auto visit) {
    visit("auto_pad", &QLinearConv::auto_pad);
    visit("dilations", &QLinearConv::dilations);
    visit("group", &QLinearConv::group);
    visit("kernel_shape", &QLinearConv::kernel_shape);
    visit("pads", &QLinearConv::pads);
    visit("strides", &QLinearConv::strides);
    visit("channels_last", &QLinearConv::channels_last);
  }
};

/// max_pool(x), with the channels last
struct NhwcMaxPool {
  Ints kernel_shape{};
  std::optional<std::string> auto_pad{};
  std::optional<std::int64_t> ceil_mode{};
  std::optional<Ints> dilations{};
  std::optional<Ints> pads{};
  std::optional<Ints> strides{};
  static constexpr Schema schema{.domain = domain, .name = "NhwcMaxPool", .inputs = {"x"}, .outputs = {"y"}};
  static constexpr void attributes(auto visit) {
    visit("kernel_shape", &NhwcMaxPool::kernel_shape, required);
    visit("auto_pad", &NhwcMaxPool::auto_pad);
    visit("ceil_mode", &NhwcMaxPool::ceil_mode);
    visit("dilations", &NhwcMaxPool::dilations);
    visit("pads", &NhwcMaxPool::pads);
    visit("strides", &NhwcMaxPool::strides);
  }
};

/// (A - a_zero_point) (B - b_zero_point) a_scale b_scale + bias
struct MatMulIntegerToFloat {
  static constexpr Schema schema{
      .domain = domain,
      .name = "MatMulIntegerToFloat",
      .inputs = {"A", "B", "a_scale", "b_scale", optional("a_zero_point"), optional("b_zero_point"), optional("bias")},
      .outputs = {"Y"}};
};

/// The MatMulIntegerToFloat of dynamic_quantize(A) and B
struct DynamicQuantizeMatMul {
  static constexpr Schema schema{.domain = domain,
                                 .name = "DynamicQuantizeMatMul",
                                 .inputs = {"A", "B", "b_scale", optional("b_zero_point"), optional("bias")},
                                 .outputs = {"Y"}};
};

/// An LSTM whose W and R are transposed and quantized, for each direction or each of its columns
struct DynamicQuantizeLSTM {
  std::optional<Floats> activation_alpha{};
  std::optional<Floats> activation_beta{};
  std::optional<Strings> activations{};
  std::optional<float> clip{};
  std::optional<std::string> direction{};
  std::optional<std::int64_t> hidden_size{};
  std::optional<std::int64_t> input_forget{};
  static constexpr Schema schema{
      .domain = domain,
      .name = "DynamicQuantizeLSTM",
      .inputs = {"X", "W", "R", optional("B"), optional("sequence_lens"), optional("initial_h"), optional("initial_c"),
                 optional("P"), "W_scale", "W_zero_point", "R_scale", "R_zero_point"},
      .outputs = {optional("Y"), optional("Y_h"), optional("Y_c")}};
  static constexpr void attributes(auto visit) {
    visit("activation_alpha", &DynamicQuantizeLSTM::activation_alpha);
    visit("activation_beta", &DynamicQuantizeLSTM::activation_beta);
    visit("activations", &DynamicQuantizeLSTM::activations);
    visit("clip", &DynamicQuantizeLSTM::clip);
    visit("direction", &DynamicQuantizeLSTM::direction);
    visit("hidden_size", &DynamicQuantizeLSTM::hidden_size);
    visit("input_forget", &DynamicQuantizeLSTM::input_forget);
  }
};

/// An EmbedLayerNormalization whose tables, gamma and beta are quantized
struct QEmbedLayerNormalization {
  std::optional<float> epsilon{};
  static constexpr Schema schema{
      .domain = domain,
      .name = "QEmbedLayerNormalization",
      .inputs = {"input_ids", optional("segment_ids"), "word_embedding_quant", "position_embedding_quant",
                 optional("segment_embedding"), "gamma_quant", "beta_quant", optional("mask"), "word_embedding_scale",
                 "position_embedding_scale", optional("segment_embedding_scale"), "gamma_scale", "beta_scale",
                 "word_embedding_zero_point", "position_embedding_zero_point", optional("segment_embedding_zero_point"),
                 "gamma_zero_point", "beta_zero_point"},
      .outputs = {"layernorm_out", "mask_index_out"}};
  static constexpr void attributes(auto visit) { visit("epsilon", &QEmbedLayerNormalization::epsilon); }
};

}  // namespace opmap::microsoft
