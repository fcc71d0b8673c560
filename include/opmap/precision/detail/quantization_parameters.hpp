#pragma once

// Scales and zero points, and weights in 8 bits.

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "opmap/lower/quantization_scheme.hpp"
#include "opmap/precision/detail/calibration.hpp"

namespace opmap::detail::precision {

/// Products of two scales must not underflow.
inline constexpr float least_scale = 0x1p-60F;

struct QuantizationParameters {
  Tensor scale;
  Tensor zero;

  friend bool operator==(const QuantizationParameters&, const QuantizationParameters&) = default;
};

/// Zero is represented exactly, since padding adds it.
inline QuantizationParameters activation_parameters(const Extent& extent, const QuantizationScheme& scheme) {
  const auto low = static_cast<double>(extent.low), high = static_cast<double>(extent.high);
  const double step = scheme.is_symmetric ? extent.reach() / 127 : (high - low) / 255;
  const Tensor scale = Tensor::scalar(f32, std::max(step, static_cast<double>(least_scale)));
  const double zero = std::nearbyint(-low / scale.at(0)) - (scheme.activations == i8 ? 128 : 0);
  return {scale, Tensor::scalar(scheme.activations, scheme.is_symmetric ? 0 : zero)};
}

/// For each channel, the scale that takes its largest magnitude to 127.
inline Floats channel_scales(const Tensor& weight, std::size_t axis) {
  Floats scales(static_cast<std::size_t>(weight.shape()[axis]));
  float* const most = scales.data();
  const float* const w = weight.elements<float>().data();
  for_each_channel_run(weight, axis, [&](std::size_t channel, std::size_t first, std::size_t end) {
    for (std::size_t k = first; k < end; ++k) {
      if (const float size = w[k] < 0 ? -w[k] : w[k]; size > most[channel]) most[channel] = size;
    }
  });
  for (float& scale : scales) scale = std::max(scale / 127, least_scale);
  return scales;
}

inline double weight_zero(DType dtype) { return dtype == u8 ? 128 : 0; }

/// `scales` has one for each channel.
inline Tensor quantized_weight(const Tensor& weight, std::size_t axis, const Floats& scales, DType dtype) {
  return Tensor::make_bytes(dtype, weight.shape(), [&](std::span<std::byte> bytes) {
    std::byte* const stored = bytes.data();
    const float* const w = weight.elements<float>().data();
    const float* const scale = scales.data();
    const auto zero = static_cast<int>(weight_zero(dtype));
    for_each_channel_run(weight, axis, [&](std::size_t channel, std::size_t first, std::size_t end) {
      for (std::size_t k = first; k < end; ++k)
        stored[k] = static_cast<std::byte>(static_cast<int>(std::nearbyintf(w[k] / scale[channel])) + zero);
    });
  });
}

}  // namespace opmap::detail::precision
