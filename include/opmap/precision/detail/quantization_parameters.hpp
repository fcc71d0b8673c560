#pragma once

// Scales and zero points, and weights in 8 bits.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "opmap/core/on_demand.hpp"
#include "opmap/eval/detail/kernels/support/scale_runs.hpp"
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
  const Tensor own = weight.transient();
  const float* const w = own.elements<float>().data();
  for_each_channel_run(weight, axis, [&](std::size_t channel, std::size_t first, std::size_t end) {
    float reach = most[channel];
    for (std::size_t k = first; k < end; ++k) reach = std::max(reach, std::fabs(w[k]));
    most[channel] = reach;
  });
  for (float& scale : scales) scale = std::max(scale / 127, least_scale);
  return scales;
}

/// The nearest whole number within these small bounds, ties to even. Unlike nearbyint, this vectorizes everywhere.
inline std::int32_t nearest_level(float steps, std::int32_t lowest, std::int32_t highest) {
  constexpr float shift = 0x1.8p23F;  // The last digit of a float this large is worth 1.
  constexpr auto zero = std::bit_cast<std::int32_t>(shift);
  return std::min(std::max(std::bit_cast<std::int32_t>(steps + shift), zero + lowest), zero + highest) - zero;
}

inline double weight_zero(DType dtype) { return dtype == u8 ? 128 : 0; }

/// `scales` has one for each channel.
inline Tensor quantized_weight(const Tensor& weight, std::size_t axis, const Floats& scales, DType dtype) {
  const auto compute = [=](const RowFormula::Slab& slab) {
    const float* const own = scales.data() + (axis == 0 ? slab.first_row : 0);
    const auto code_of = [own, zero = static_cast<std::int32_t>(weight_zero(dtype))](float w, std::size_t channel) {
      return static_cast<std::uint8_t>(nearest_level(w / own[channel], -128, 127) + zero);
    };
    return Tensor::make_bytes(dtype, slab.shape, [&](std::span<std::byte> codes) {
      kernels::transform_by_scale<float>(slab.operands[0].bytes().data(), codes.data(), {slab.shape, axis}, 0, code_of);
    });
  };
  return computed_on_demand(dtype, weight.shape(), {weight.shape()[0], {{weight, true}}, compute});
}

}  // namespace opmap::detail::precision
