#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "opmap/core/dtype.hpp"
#include "opmap/core/error.hpp"

namespace opmap {

/// A 16-bit float as it is stored. Converting to it rounds to nearest, ties to even.
template <int FractionBits>
struct ShortFloat {
  std::uint16_t bits = 0;

  ShortFloat() = default;

  explicit ShortFloat(double value) {
    const double magnitude = std::fabs(value);
    std::uint64_t code = infinity | (1U << (FractionBits - 1));
    if (magnitude < power_of_two(1 - bias)) {
      code = static_cast<std::uint64_t>(std::nearbyint(magnitude * power_of_two(bias - 1 + FractionBits)));
    } else if (!std::isnan(value)) {
      constexpr int dropped = 52 - FractionBits;
      code = std::bit_cast<std::uint64_t>(magnitude) - (std::uint64_t{1023 - bias} << 52U);
      code = (code + (std::uint64_t{1} << (dropped - 1)) - 1 + ((code >> dropped) & 1U)) >> dropped;
      if (code > infinity) code = infinity;
    }
    bits = static_cast<std::uint16_t>(code | (std::signbit(value) ? 0x8000U : 0U));
  }

  explicit operator double() const {
    const unsigned code = bits & 0x7FFFU;
    double magnitude = code * power_of_two(1 - bias - FractionBits);
    if (code >= infinity) {
      magnitude = code == infinity ? std::numeric_limits<double>::infinity() : std::numeric_limits<double>::quiet_NaN();
    } else if (code >> FractionBits != 0) {
      magnitude =
          std::bit_cast<double>((std::uint64_t{code} << (52 - FractionBits)) + (std::uint64_t{1023 - bias} << 52U));
    }
    return (bits & 0x8000U) != 0 ? -magnitude : magnitude;
  }

 private:
  static constexpr int bias = (1 << (14 - FractionBits)) - 1;
  static constexpr unsigned infinity = 0x7FFFU >> FractionBits << FractionBits;

  static constexpr double power_of_two(int exponent) {
    return std::bit_cast<double>(static_cast<std::uint64_t>(1023 + exponent) << 52U);
  }
};

using Float16 = ShortFloat<10>;
using BFloat16 = ShortFloat<7>;

template <class T>
inline constexpr DType dtype_of = DType::unknown;
template <>
inline constexpr DType dtype_of<bool> = boolean;
template <>
inline constexpr DType dtype_of<Float16> = f16;
template <>
inline constexpr DType dtype_of<BFloat16> = bf16;
template <>
inline constexpr DType dtype_of<float> = f32;
template <>
inline constexpr DType dtype_of<double> = f64;
template <>
inline constexpr DType dtype_of<std::int8_t> = i8;
template <>
inline constexpr DType dtype_of<std::int16_t> = i16;
template <>
inline constexpr DType dtype_of<std::int32_t> = i32;
template <>
inline constexpr DType dtype_of<std::int64_t> = i64;
template <>
inline constexpr DType dtype_of<std::uint8_t> = u8;
template <>
inline constexpr DType dtype_of<std::uint16_t> = u16;
template <>
inline constexpr DType dtype_of<std::uint32_t> = u32;
template <>
inline constexpr DType dtype_of<std::uint64_t> = u64;

namespace detail {

inline void require_computable(DType dtype) {
  if (!is_computable(dtype)) throw_unsupported("opmap does not compute with ", dtype);
}

/// Calls `visit(T{})` with the C++ type that stores `dtype`.
template <class Visit>
decltype(auto) visit_element_type(DType dtype, const Visit& visit) {
  switch (dtype) {
    case boolean: return visit(bool{});
    case f16: return visit(Float16{});
    case bf16: return visit(BFloat16{});
    case f32: return visit(float{});
    case f64: return visit(double{});
    case i8: return visit(std::int8_t{});
    case i16: return visit(std::int16_t{});
    case i32: return visit(std::int32_t{});
    case i64: return visit(std::int64_t{});
    case u8: return visit(std::uint8_t{});
    case u16: return visit(std::uint16_t{});
    case u32: return visit(std::uint32_t{});
    default: require_computable(dtype); return visit(std::uint64_t{});
  }
}

/// A cast that is defined for every value: integers wrap; floats truncate and saturate, and NaN becomes 0.
template <class To, class From>
To convert_element(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_class_v<From>) {
    return convert_element<To>(static_cast<double>(value));
  } else if constexpr (std::is_class_v<To>) {
    return To(static_cast<double>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != From{};
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    return value <= static_cast<From>(Limits::min()) ? Limits::min() : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace detail

/// `value` as `dtype` would hold it.
[[gnu::noinline]] inline double round_to(DType dtype, double value) {
  return detail::visit_element_type(
      dtype, [&]<class T>(T) { return detail::convert_element<double>(detail::convert_element<T>(value)); });
}

}  // namespace opmap
