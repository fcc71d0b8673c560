#pragma once

// The words that ONNX allows in the text attributes of its ops, which its schemas tell only in prose.

#include <array>
#include <string_view>

#include "opmap/core/detail/fixed.hpp"
#include "opmap/core/tensor.hpp"

namespace opmap::detail {

struct AttributeWords {
  std::string_view op;  ///< Empty for every op that has the attribute, and no entry before this one.
  std::string_view attribute;
  FixedList<std::string_view, 11> words;
};

inline constexpr std::array<AttributeWords, 22> attribute_words{{
    {"BitShift", "direction", {"LEFT", "RIGHT"}},
    {"DepthToSpace", "mode", {"DCR", "CRD"}},
    {"GridSample", "mode", {"linear", "nearest", "cubic"}},
    {"GridSample", "padding_mode", {"zeros", "border", "reflection"}},
    {"NegativeLogLikelihoodLoss", "reduction", {"none", "sum", "mean"}},
    {"Pad", "mode", {"constant", "reflect", "edge", "wrap"}},
    {"Resize", "mode", {"nearest", "linear", "cubic"}},
    {"Resize",
     "coordinate_transformation_mode",
     {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize",
      "tf_half_pixel_for_nn"}},
    {"Resize", "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}},
    {"Resize", "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}},
    {"RoiAlign", "coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}},
    {"RoiAlign", "mode", {"avg", "max"}},
    {"SoftmaxCrossEntropyLoss", "reduction", {"none", "sum", "mean"}},
    {"SpaceToDepth", "mode", {"DCR", "CRD"}},
    {"TensorScatter", "mode", {"linear", "circular"}},
    {"Upsample", "mode", {"nearest", "linear"}},
    {"",
     "activations",
     {"Relu", "Tanh", "Sigmoid", "Affine", "LeakyRelu", "ThresholdedRelu", "ScaledTanh", "HardSigmoid", "Elu",
      "Softsign", "Softplus"}},
    {"", "approximate", {"none", "tanh"}},
    {"", "auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}},
    {"", "direction", {"forward", "reverse", "bidirectional"}},
    {"", "reduction", {"none", "add", "mul", "max", "min", "mean"}},
    {"", "round_mode", {"up", "down", "nearest"}},
}};

/// Of a standard op. Empty if the attribute takes any text, or is not listed.
inline Strings words_of_attribute(std::string_view op, std::string_view attribute) {
  for (const AttributeWords& entry : attribute_words) {
    if (entry.attribute == attribute && (entry.op.empty() || entry.op == op))
      return Strings(entry.words.begin(), entry.words.end());
  }
  return {};
}

}  // namespace opmap::detail
