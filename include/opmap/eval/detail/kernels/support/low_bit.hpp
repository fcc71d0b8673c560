#pragma once

// The dtypes that opmap stores but does not compute with: 8-, 6- and 4-bit floats, 4- and 2-bit integers.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "opmap/eval/detail/kernels/support/cells.hpp"
#include "opmap/eval/detail/kernels/support/compute_types.hpp"

namespace opmap::detail::kernels {

inline constexpr DTypeSet low_bit_integers{DType::i4, DType::u4, DType::i2, DType::u2};
inline constexpr DTypeSet low_bit_floats{DType::f8e4m3fn, DType::f8e4m3fnuz, DType::f8e5m2, DType::f8e5m2fnuz,
                                         DType::f4e2m1,   DType::f8e8m0,     DType::f6e2m3, DType::f6e3m2};

/// A signed float of a few bits. Its codes above `largest` are infinity or NaN.
struct TinyFloat {
  unsigned sign;
  int fraction_bits;
  int bias;
  unsigned largest;
  std::optional<unsigned> nan;  ///< Where this equals `sign`, there is no negative zero.
  std::optional<unsigned> infinity{};

  static TinyFloat of(DType dtype) {
    switch (dtype) {
      case DType::f8e4m3fn: return {0x80, 3, 7, 0x7E, 0x7F};
      case DType::f8e4m3fnuz: return {0x80, 3, 8, 0x7F, 0x80};
      case DType::f8e5m2: return {0x80, 2, 15, 0x7B, 0x7E, 0x7C};
      case DType::f8e5m2fnuz: return {0x80, 2, 16, 0x7F, 0x80};
      case DType::f6e2m3: return {0x20, 3, 1, 0x1F, std::nullopt};
      case DType::f6e3m2: return {0x20, 2, 3, 0x1F, std::nullopt};
      case DType::f4e2m1: return {0x8, 1, 1, 0x7, std::nullopt};
      default: throw_unsupported("it cannot round to ", dtype, " here");
    }
  }

  [[nodiscard]] float decode(unsigned code) const {
    const unsigned bits = code & (sign - 1);
    const int exponent = static_cast<int>(bits >> fraction_bits);
    const unsigned one = 1U << fraction_bits;
    float magnitude = std::ldexp(static_cast<float>((bits % one) + (exponent > 0 ? one : 0)),
                                 std::max(exponent, 1) - bias - fraction_bits);
    if (bits > largest || code == nan) magnitude = std::numeric_limits<float>::quiet_NaN();
    if (bits == infinity) magnitude = std::numeric_limits<float>::infinity();
    return (code & sign) != 0 ? -magnitude : magnitude;
  }

  /// Rounds to nearest, ties to even.
  [[nodiscard]] unsigned encode(double value, bool saturate) const {
    const unsigned own_sign = std::signbit(value) ? sign : 0;
    if (std::isnan(value)) {
      if (!nan) throw_unsupported("NaN has no defined value in a float of 4 or 6 bits");
      return own_sign | *nan;
    }
    const double magnitude = std::min(std::fabs(value), 0x1p20);
    const int exponent = std::ilogb(std::max(magnitude, std::ldexp(1.0, 1 - bias)));
    unsigned bits = (static_cast<unsigned>(exponent + bias - 1) << fraction_bits) +
                    static_cast<unsigned>(std::nearbyint(std::ldexp(magnitude, fraction_bits - exponent)));
    if (bits > largest) bits = saturate || !nan ? largest : infinity.value_or(*nan);
    return bits == 0 && nan == sign ? 0 : own_sign | bits;
  }
};

/// Exactly: low-bit floats as f32, low-bit integers as i8 or u8. Any other tensor stays as it is.
inline Tensor widened(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (!(low_bit_integers | low_bit_floats).contains(dtype)) return tensor;
  const Cells cells(tensor);
  const auto decoded = [&]<class T>(T, const auto& decode) {
    const Result<T> result(tensor.shape());
    for (std::int64_t k = 0; k < std::ssize(result); ++k) {
      result[k] = static_cast<T>(decode(std::to_integer<unsigned>(*cells.at(k))));
    }
    return result.as(dtype_of<T>);
  };
  if (dtype == DType::u4 || dtype == DType::u2) return decoded(std::uint8_t{}, [](unsigned code) { return code; });
  if (low_bit_integers.contains(dtype)) {
    const unsigned sign = 1U << (bit_width(dtype) - 1);
    return decoded(std::int8_t{}, [&](unsigned code) { return (code ^ sign) - sign; });
  }
  if (dtype == DType::f8e8m0) {
    return decoded(float{}, [](unsigned code) {
      return code == 0xFF ? std::numeric_limits<float>::quiet_NaN() : std::ldexp(1.0F, static_cast<int>(code) - 127);
    });
  }
  return decoded(float{}, [format = TinyFloat::of(dtype)](unsigned code) { return format.decode(code); });
}

/// As `converted`, but also to low-bit integers, which wrap, and to signed low-bit floats.
inline Tensor narrowed(const Tensor& tensor, DType dtype, bool saturate) {
  if (is_computable(dtype)) return converted(tensor, dtype);
  const Canvas canvas(dtype, tensor.shape());
  if (low_bit_integers.contains(dtype)) {
    std::ranges::transform(ElementsAs<std::int64_t>(tensor), canvas.at(0),
                           [](std::int64_t value) { return static_cast<std::byte>(value); });
  } else {
    std::ranges::transform(ElementsAs<double>(tensor), canvas.at(0), [&, format = TinyFloat::of(dtype)](double value) {
      return static_cast<std::byte>(format.encode(value, saturate));
    });
  }
  return canvas.finish();
}

}  // namespace opmap::detail::kernels
