#pragma once

// How a target computes in 8-bit integers. See docs/int8.md.

#include <limits>

#include "opmap/graph/node.hpp"

namespace opmap {

/// real = scale (stored - zero point). Weights are symmetric, and activations have one scale each.
struct QuantizationScheme {
  DType activations = i8;
  bool is_symmetric = false;  ///< Of activations.
  DType weights = i8;
  bool per_channel = true;     ///< Of weights.
  bool integer_biases = true;  ///< In i32, at the product of the two scales. Else they stay in f32.
  bool has_floats = true;      ///< If not, a node that cannot be quantized is refused.
  bool fuses_pairs = false;    ///< The runtime finds its integer kernels among the pairs itself, so ops declare none.
};

/// What an op's integer kernel demands of its scales and zero points.
struct IntegerKernel {
  enum class Result : std::uint8_t {
    free,    ///< Its result may have any.
    shared,  ///< Its result and all of its inputs have the same.
    fixed,   ///< Its result has `scale` and `zero_point`.
  };

  struct Weights {
    std::size_t input = 1;
    std::int64_t channel_axis = 0;  ///< A standard Conv, ConvTranspose, Gemm or MatMul has its own.
    std::size_t factor = 0;         ///< The input that they multiply.
    std::size_t bias = 2;
    /// The channels of the factor lie along its last axis and that of the weights, so that the bias can be corrected.
    bool is_channels_last = false;
    /// For w8 and w4: it reads the weights as stored, and rounds each row of a float factor to 8 bits as it runs.
    bool is_hybrid = false;
  };

  Result result = Result::free;
  float scale = 0;
  int zero_point = 0;
  std::optional<Weights> weights{};
  /// Where its input passes these, the result no longer changes, so the input's range may end there.
  float flat_below = -std::numeric_limits<float>::infinity();
  float flat_above = std::numeric_limits<float>::infinity();
  bool (*takes)(const AnyNode&) = nullptr;  ///< If set, the nodes that it rejects stay in f32.
  bool averages = false;  ///< Although it shares them, clipping its input is not the same as clipping its result.
};

}  // namespace opmap
