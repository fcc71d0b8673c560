#pragma once

// Every change to a standard op since opset 6. A new version of an op does not compile until it is listed here:
// read its documentation as well as its signature, since some changes are only there.

#include <array>
#include <string_view>

#include "opmap/ops/detail/versions/adapt_control.hpp"
#include "opmap/ops/detail/versions/adapt_math.hpp"
#include "opmap/ops/detail/versions/adapt_network.hpp"

namespace opmap::detail::adapt {

/// Without adapters, the version only admits more types, or adds attributes, inputs and outputs whose defaults mean
/// what the op meant before. The history table is enough to handle that, so adapters can leave it alone too.
struct Change {
  int version = 0;
  std::string_view ops{};
  void (*lift)(Draft& node) = nullptr;
  void (*lower)(Draft& node) = nullptr;
};

inline constexpr auto changes = std::to_array<Change>({
    {7, "Add And Div Equal Greater Less Mul Or Pow Sub Xor", lift_broadcast, lower_broadcast},
    {7, "AveragePool", nullptr, lower_count_include_pad},
    {7, "BatchNormalization Dropout", lift_is_test, lower_is_test},
    {7, "GRU LSTM RNN", lift_output_sequence, lower_output_sequence},
    {7, "Gemm", lift_gemm, lower_gemm},
    {7, "PRelu", lift_prelu, lower_prelu},
    {7, "Upsample", lift_upsample_sides, lower_upsample_sides},
    {8, "Max Mean Min Sum", lift_variadic_broadcast, lower_variadic_broadcast},
    {8, "MaxPool", nullptr, lower_max_pool_indices},
    {9, "Cast Constant Flatten Gemm Greater Less MatMul PRelu"},
    {9, "BatchNormalization", lift_spatial},
    {9, "Scan", lift_scan_batch, lower_scan_batch},
    {9, "Upsample", lift_upsample_scales, lower_upsample_scales},
    {10, "AveragePool Dropout"},
    {10, "MaxPool", nullptr, lower_dilations},
    {10, "Resize", nullptr, lower_resize_to_upsample},
    {10, "Slice", lift_slice, lower_slice},
    {10, "TopK", lift_top_k, lower_top_k},
    {10, "Upsample", lift_upsample},
    {11,
     "AveragePool Constant Conv ConvTranspose DepthToSpace Equal Gather Loop LpPool MaxPool MaxUnpool "
     "NonMaxSuppression"},
    {11, "ArgMax ArgMin Compress Concat Flatten Hardmax LogSoftmax Softmax Split", nullptr, lower_negative_axis},
    {11,
     "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare "
     "ReduceSum Squeeze",
     nullptr, lower_negative_axes},
    {11, "Clip", lift_clip, lower_clip},
    {11, "Gemm", nullptr, lower_gemm_without_bias},
    {11, "If", nullptr, lower_if},
    {11, "OneHot", nullptr, lower_one_hot},
    {11, "Pad", lift_pad, lower_pad},
    {11, "Resize", lift_resize_coordinates, lower_resize_coordinates},
    {11, "Scan", nullptr, lower_scan_axes},
    {11, "Scatter", lift_scatter},
    {11, "ScatterElements", nullptr, lower_scatter_elements},
    {11, "Slice", nullptr, lower_slice_axes},
    {11, "TopK", nullptr, lower_top_k_order},
    {11, "Unsqueeze", nullptr, lower_unsqueeze_axes},
    {12, "ArgMax ArgMin Clip Constant GatherND Max MaxPool Min Pow ReduceMax ReduceMin"},
    {12, "Dropout", lift_dropout, lower_dropout},
    {13,
     "Abs Add ArgMax ArgMin Cast Ceil Clip Concat Constant DepthToSpace Div Dropout Equal Erf Exp Expand Flatten Floor "
     "Gather GatherElements GatherND Gemm Greater Identity If IsNaN LRN Less Log Loop MatMul Max Mean "
     "MeanVarianceNormalization Min Mod Mul Neg NegativeLogLikelihoodLoss NonZero Pad Pow Reciprocal ReduceL1 ReduceL2 "
     "ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare Relu Reshape "
     "ScatterElements ScatterND Shape Sigmoid Sign Size Slice SoftmaxCrossEntropyLoss SpaceToDepth Sqrt Sub Sum Tanh "
     "Tile Transpose"},
    {13, "DequantizeLinear QuantizeLinear", nullptr, lower_per_axis_quantization},
    {13, "Hardmax LogSoftmax Softmax", lift_softmax, lower_softmax},
    {13, "ReduceSum", lift_axes, lower_reduction},
    {13, "Resize", lift_resize_gaps, lower_resize_gaps},
    {13, "Split", lift_split_sizes, lower_split_sizes},
    {13, "Squeeze", lift_axes, lower_squeeze},
    {13, "Unsqueeze", lift_unsqueeze, lower_squeeze},
    {14, "Add CumSum Div GRU Identity LSTM Mul RNN Relu Sub"},
    {14, "BatchNormalization", lift_batch_statistics},
    {14, "Reshape", nullptr, lower_reshape},
    {15, "BatchNormalization Pow"},
    {15, "Shape", nullptr, lower_shape},
    {16, "GreaterOrEqual Identity If LeakyRelu LessOrEqual Loop PRelu Scan ScatterElements ScatterND Where"},
    {16, "RoiAlign", lift_roi_align, lower_roi_align},
    {18, "OptionalGetElement OptionalHasElement"},
    {18, "LpPool", nullptr, lower_dilations},
    {18, "Pad", nullptr, lower_pad_axes},
    {18, "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare",
     lift_axes, lower_reduction},
    {18, "Resize", nullptr, lower_resize_axes},
    {18, "ScatterElements ScatterND", nullptr, lower_scatter_extremes},
    {18, "Split", lift_split_count, lower_split_count},
    {19, "Constant DequantizeLinear Equal Identity If Loop Reshape Scan Shape Size"},
    {19, "AveragePool", nullptr, lower_dilations},
    {19, "Cast CastLike QuantizeLinear", nullptr, lower_saturate},
    {19, "Pad", nullptr, lower_pad_wrap},
    {19, "Resize", nullptr, lower_resize_symmetric},
    {20, "ConstantOfShape IsInf IsNaN ReduceMax ReduceMin"},
    {20, "DFT", lift_dft, lower_dft},
    {20, "GridSample", lift_grid_sample, lower_grid_sample},
    {21,
     "Cast CastLike Constant ConstantOfShape DequantizeLinear Flatten Identity If Loop Pad QLinearMatMul Reshape Scan "
     "Shape Size Squeeze Transpose Unsqueeze"},
    {21, "GroupNormalization", lift_group_normalization, lower_group_normalization},
    {21, "QuantizeLinear", nullptr, lower_quantized_dtype},
    {22,
     "Acos Acosh Asin Asinh Atan Atanh Bernoulli Conv ConvTranspose Cos Cosh DeformConv Det Dropout Elu EyeLike GRU "
     "GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample HardSigmoid HardSwish InstanceNormalization LSTM "
     "LpNormalization LpPool MaxRoiPool MaxUnpool Mish Multinomial NegativeLogLikelihoodLoss RNN RandomNormal "
     "RandomNormalLike RandomUniform RandomUniformLike RoiAlign Round Selu Sin Sinh Softplus Softsign Tan "
     "ThresholdedRelu"},
    {22, "AveragePool MaxPool", nullptr, lower_last_window},
    {23,
     "Cast CastLike Constant ConstantOfShape Flatten Identity If Loop Pad Reshape Scan Shape Size Squeeze Transpose "
     "Unsqueeze"},
    {23, "DequantizeLinear", nullptr, lower_dequantized_dtype},
    {23, "QuantizeLinear", nullptr, lower_quantize_precision},
    {24,
     "Constant ConstantOfShape DequantizeLinear Flatten Identity If Loop Pad QuantizeLinear Reshape Scan Shape Size "
     "SplitToSequence Squeeze TopK Transpose Unsqueeze"},
    {24, "Attention", nullptr, lower_attention},
    {24, "Cast CastLike", nullptr, lower_round_mode},
    {25,
     "Cast CastLike Constant ConstantOfShape DequantizeLinear Flatten Identity If Loop Pad QuantizeLinear Reshape Scan "
     "Shape Size Squeeze Transpose Unsqueeze"},
    {25, "Attention"},
    {27, "Range", nullptr, lower_stash_type},
    {28,
     "Cast Celu Compress DepthToSpace DequantizeLinear Einsum OneHot Optional OptionalGetElement OptionalHasElement "
     "QuantizeLinear ReduceLogSum ReduceLogSumExp ReverseSequence SpaceToDepth Unique"},
    {28, "BitShift", nullptr, lower_long_shift},
    {28, "Mod", nullptr, lower_floored_mod},
    {29, "CausalConvWithState GatherND MeanVarianceNormalization"},
    {29, "Gemm"},  // see batched_gemm.hpp
    {29, "HammingWindow", lift_hamming_window, lower_hamming_window},
    {29, "LinearAttention", nullptr, lower_linear_attention},
    {29, "ScatterElements ScatterND", nullptr, lower_scatter_mean},
});

inline constexpr std::size_t no_change = changes.size();

/// For each entry of the history table, this gives the place in `changes` of the change that made it.
inline constexpr auto change_places = [] {
  std::array<std::size_t, op_versions.size()> places{};
  places.fill(no_change);
  for (std::size_t place = 0; place < changes.size(); ++place) {
    for_each_word(changes[place].ops, [&](std::string_view op) {
      std::size_t index = first_op_version[versions_of(op).front().op_index];
      while (op_versions.at(index).since != changes[place].version) ++index;
      if (op_versions[index].name != op || places[index] != no_change) throw_invalid("a change is listed wrongly");
      places[index] = place;
    });
  }
  return places;
}();

static_assert(
    [] {
      for (std::size_t index = 1; index < op_versions.size(); ++index) {
        const bool is_change =
            op_versions[index].op_index == op_versions[index - 1].op_index && op_versions[index].since > 6;
        if (is_change && change_places[index] == no_change) return false;
      }
      return true;
    }(),
    "opmap: a version of a standard op is missing from `changes`");

/// Null for the first version of an op that replaced none, and for changes up to opset 6.
inline const Change* change_that_made(const OpVersion& version) {
  const std::size_t place = change_places[static_cast<std::size_t>(&version - op_versions.data())];
  return place == no_change ? nullptr : &changes[place];
}

}  // namespace opmap::detail::adapt
