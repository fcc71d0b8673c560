#pragma once

// Rounding a weight moves each channel of the result by the same amount on average, which its bias can take back.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "opmap/ops/ops.hpp"
#include "opmap/precision/detail/quantization_parameters.hpp"

namespace opmap::detail::precision {

/// For each tap of a Conv's filters, the share of the positions at which it meets the input and not the padding.
/// An axis of dynamic size counts as long.
inline std::vector<double> tap_shares(Node<ops::Conv> conv) {
  const Ints& shape = conv.input(1).constant().shape();
  std::vector<double> shares{1};
  for (std::size_t k = 0; k + 2 < shape.size(); ++k) {
    const auto axis = static_cast<std::int64_t>(k + 2);
    const auto size = conv.input(0).dim(axis).constant(), positions = conv.output().dim(axis).constant();
    const std::int64_t taps = shape[k + 2], stride = conv->strides ? conv->strides->at(k) : 1;
    const std::int64_t dilation = conv->dilations ? conv->dilations->at(k) : 1;
    const bool is_static = size && positions > 0;
    const std::int64_t all_padding = is_static ? ((*positions - 1) * stride) + ((taps - 1) * dilation) + 1 - *size : 0;
    const std::int64_t pad = conv->auto_pad.starts_with("SAME") ? all_padding / 2 : conv->pads ? conv->pads->at(k) : 0;
    std::vector<double> longer;
    for (const double share : shares) {
      for (std::int64_t tap = 0; tap < taps; ++tap) {
        const auto first_from = [&](std::int64_t index) {  // the first position that reads this index or a later one
          return std::clamp<std::int64_t>((index + pad - (tap * dilation) + stride - 1) / stride, 0, *positions);
        };
        const auto inside = static_cast<double>(is_static ? first_from(*size) - first_from(0) : 1);
        longer.push_back(share * inside / static_cast<double>(is_static ? *positions : 1));
      }
    }
    shares = std::move(longer);
  }
  return shares;
}

/// What each channel of a Conv or Gemm loses on average with the weight `stored`. `means` are those of its input's
/// channels. Zeros for another layer.
inline std::vector<double> drift_of(const AnyNode& layer, const Tensor& stored, const Floats& scales,
                                    const std::vector<double>& means) {
  std::vector<double> drift(scales.size());
  const auto conv = layer.as<ops::Conv>();
  const auto gemm = layer.as<ops::Gemm>();
  if (means.empty() || !(conv ? layer.output().has_rank() : gemm && (*gemm)->transA == 0)) return drift;
  const std::vector<double> shares = conv ? tap_shares(*conv) : std::vector<double>{1};
  const std::size_t groups = conv ? static_cast<std::size_t>((*conv)->group) : 1;
  std::vector<double> met;  // the mean of what each weight of a filter meets, for one group after the other
  for (const double mean : means) {
    for (const double share : shares) met.push_back(mean * share);
  }
  const std::size_t depth = met.size() / groups, channels = scales.size();
  if (depth * channels != stored.size()) return drift;
  const bool is_by_column = gemm && (*gemm)->transB == 0;
  const Tensor weight = layer.input(1).constant().transient(), codes = stored.transient();
  const float* const w = weight.elements<float>().data();
  const std::byte* const bytes = codes.bytes().data();
  const unsigned to_unsigned = stored.dtype() == i8 ? 128 : 0;
  for (std::size_t channel = 0; channel < channels; ++channel) {
    const double* const x = &met[channel / (channels / groups) * depth];
    const float scale = scales[channel];
    double sum = 0;
    for (std::size_t k = 0; k < depth; ++k) {
      const std::size_t at = is_by_column ? (k * channels) + channel : (channel * depth) + k;
      const float steps = static_cast<float>(static_cast<unsigned>(bytes[at]) ^ to_unsigned) - 128;
      sum += static_cast<double>(w[at] - (steps * scale)) * x[k];
    }
    drift[channel] = sum;
  }
  return drift;
}

/// The same for a layer whose factor and weights have the factor's channels last. Padding counts as input.
inline std::vector<double> drift_with_channels_last(const Tensor& weight, std::size_t axis, const Floats& scales,
                                                    const std::vector<double>& means) {
  std::vector<double> drift(scales.size());
  const bool is_depthwise = axis + 1 == weight.rank();
  const std::size_t depth = is_depthwise ? 1 : static_cast<std::size_t>(weight.shape().back());
  if (means.empty()) return drift;
  const std::size_t filters_in_group = scales.size() / (means.size() / depth);
  const Tensor own = weight.transient();
  const float* const w = own.elements<float>().data();
  for_each_channel_run(weight, axis, [&](std::size_t channel, std::size_t first, std::size_t end) {
    const double* const x = &means[channel / filters_in_group * depth];
    const float scale = scales[channel];
    for (std::size_t k = first; k < end; ++k)
      drift[channel] += static_cast<double>(w[k] - (std::nearbyint(w[k] / scale) * scale)) * x[k % depth];
  });
  return drift;
}

}  // namespace opmap::detail::precision
