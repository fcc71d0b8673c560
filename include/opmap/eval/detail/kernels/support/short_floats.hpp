#pragma once

// Between f32 and the 16-bit floats without branches, so that loops vectorize. The bits are those of ShortFloat's own
// conversions: ties go to even, and a NaN keeps only its sign.

#include <bit>
#include <cstdint>
#include <type_traits>

#include "opmap/core/element.hpp"

namespace opmap::detail::kernels {

/// A compiler keeps the branch of `?:` if one side needs a float operation.
inline std::uint32_t choose_bits(bool condition, std::uint32_t if_so, std::uint32_t otherwise) {
  const std::uint32_t mask = 0U - static_cast<std::uint32_t>(condition);
  return (if_so & mask) | (otherwise & ~mask);
}

/// Magnitudes are ordered as their bits are. Signed comparisons are the quicker ones.
inline bool is_below(std::uint32_t magnitude, std::uint32_t bound) {
  return static_cast<std::int32_t>(magnitude) < static_cast<std::int32_t>(bound);
}

inline constexpr std::uint32_t f32_infinity = 0x7F800000U, f32_nan = 0x7FC00000U;
inline constexpr std::uint32_t f16_rebias = (127U - 15U) << 23U;

/// Rounds off the lowest bits.
inline std::uint32_t without_bits(std::uint32_t bits, unsigned dropped) {
  return (bits + (1U << (dropped - 1)) - 1 + ((bits >> dropped) & 1U)) >> dropped;
}

/// The number that a Short with these bits is.
template <class Short>
[[gnu::always_inline]] inline float float_from(std::uint32_t bits) {
  const std::uint32_t code = bits & 0x7FFFU;
  std::uint32_t magnitude = choose_bits(is_below(0x7F80U, code), f32_nan, code << 16U);
  if constexpr (std::is_same_v<Short, Float16>) {
    const auto subnormal = std::bit_cast<std::uint32_t>(static_cast<float>(static_cast<std::int32_t>(code)) * 0x1p-24F);
    const std::uint32_t finite = choose_bits(is_below(code, 0x0400U), subnormal, (code << 13U) + f16_rebias);
    magnitude = choose_bits(is_below(code, 0x7C00U), finite, choose_bits(code == 0x7C00U, f32_infinity, f32_nan));
  }
  return std::bit_cast<float>(magnitude | ((bits & 0x8000U) << 16U));
}

/// The bits of the nearest Short.
template <class Short>
[[gnu::always_inline]] inline std::uint16_t bits_from(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & 0x7FFFFFFFU;
  const bool is_nan = is_below(f32_infinity, magnitude);
  std::uint32_t code = choose_bits(is_nan, 0x7FC0U, without_bits(magnitude, 16));
  if constexpr (std::is_same_v<Short, Float16>) {
    // The last digit of a float just above 0.5 is worth the least f16.
    const std::uint32_t subnormal =
        std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - std::bit_cast<std::uint32_t>(0.5F);
    const std::uint32_t finite = choose_bits(is_below(magnitude, std::bit_cast<std::uint32_t>(0x1p-14F)), subnormal,
                                             without_bits(magnitude - f16_rebias, 13));
    code = choose_bits(is_below(magnitude, std::bit_cast<std::uint32_t>(0x1p16F)), finite,
                       choose_bits(is_nan, 0x7E00U, 0x7C00U));
  }
  return static_cast<std::uint16_t>(code | ((bits >> 16U) & 0x8000U));
}

}  // namespace opmap::detail::kernels
