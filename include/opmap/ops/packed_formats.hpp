#pragma once

// How Pack, Unpack and DequantizePacked lay out their bytes, as far as sizes go.

#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <string_view>

#include "opmap/core/dtype.hpp"
#include "opmap/core/error.hpp"

namespace opmap {

/// Each `size` codes are the digits of one number in base `radix`, which takes `bits` bits.
struct CodeGroup {
  std::int64_t radix = 0;
  std::int64_t size = 0;
  std::int64_t bits = 0;
};

/// Of a Pack or an Unpack.
template <class Op>
CodeGroup code_group_of(const Op& op) {
  if (op.bits.has_value() == op.radix.has_value() || op.radix.has_value() != op.group_size.has_value())
    throw_invalid("it needs either bits, or both radix and group_size");
  if (op.bits) {
    if (*op.bits < 1 || *op.bits > 8) throw_invalid("bits must be 1 to 8, but is ", *op.bits);
    return {std::int64_t{1} << *op.bits, 1, *op.bits};
  }
  const std::int64_t radix = op.radix.value_or(0), size = op.group_size.value_or(0);
  if (radix < 2 || radix > 256) throw_invalid("radix must be 2 to 256, but is ", radix);
  if (size < 1) throw_invalid("group_size must be positive, but is ", size);
  std::int64_t numbers = 1;
  for (std::int64_t digit = 0; digit < size; ++digit) {
    if (numbers > std::numeric_limits<std::int64_t>::max() / radix)
      throw_invalid(size, " digits in base ", radix, " do not fit i64");
    numbers *= radix;
  }
  return {radix, size, static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(numbers - 1)))};
}

/// Of the words that hold packed codes.
inline std::int64_t word_bits(DType dtype) {
  if (dtype != u8 && dtype != u32) throw_invalid("packed words must be u8 or u32, not ", dtype);
  return static_cast<std::int64_t>(bit_width(dtype));
}

/// A format of DequantizePacked.
struct BlockSize {
  std::string_view format;
  std::int64_t elements;
  std::int64_t bytes;
};

inline constexpr auto block_sizes = std::to_array<BlockSize>({
    {"gguf:q4_0", 32, 18},     {"gguf:q4_1", 32, 20},    {"gguf:q5_0", 32, 22},   {"gguf:q5_1", 32, 24},
    {"gguf:q8_0", 32, 34},     {"gguf:q8_1", 32, 36},    {"gguf:q2_k", 256, 84},  {"gguf:q3_k", 256, 110},
    {"gguf:q4_k", 256, 144},   {"gguf:q5_k", 256, 176},  {"gguf:q6_k", 256, 210}, {"gguf:q8_k", 256, 292},
    {"gguf:iq2_xxs", 256, 66}, {"gguf:iq2_xs", 256, 74}, {"gguf:iq2_s", 256, 82}, {"gguf:iq3_xxs", 256, 98},
    {"gguf:iq3_s", 256, 110},  {"gguf:iq1_s", 256, 50},  {"gguf:iq1_m", 256, 56}, {"gguf:iq4_nl", 32, 18},
    {"gguf:iq4_xs", 256, 136}, {"gguf:tq1_0", 256, 54},  {"gguf:tq2_0", 256, 66}, {"gguf:mxfp4", 32, 17},
    {"gguf:nvfp4", 64, 36},    {"gguf:q1_0", 128, 18},   {"gguf:q2_0", 64, 18},
});

inline BlockSize block_size_of(std::string_view format) {
  for (const BlockSize& size : block_sizes) {
    if (size.format == format) return size;
  }
  throw_invalid("the format ", wording::quote(format), " is unknown");
}

}  // namespace opmap
