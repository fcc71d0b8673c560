#pragma once

// The formats of DequantizePacked as data, which both its kernel and its decomposition read. In each, an element is a
// product of factors, plus perhaps a second such product, and each factor is looked up by some bits of the block.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "opmap/core/function_ref.hpp"
#include "opmap/core/tensor.hpp"
#include "opmap/ops/gguf_codebooks.hpp"
#include "opmap/ops/packed_formats.hpp"

namespace opmap::gguf {

using Index = std::int64_t;

/// Up to 9 adjacent bits of each code.
struct BitField {
  Index width;
  Ints first_bits;  ///< In the block, for each code.
};

/// A block has some codes for each factor, which share its elements evenly and in order.
struct Factor {
  std::vector<BitField> fields;  ///< The lowest bits of a code come first.
  Floats table{};                ///< A row for each code. Without it, a code holds the bits of an f16 or an f32.
  Index row_length = 1;
  Ints first_rows{};  ///< For each code, where in the table it counts from, unless that is 0 for all.

  [[nodiscard]] Index code_count() const { return std::ssize(fields[0].first_bits); }
  [[nodiscard]] Index code_width() const {
    Index width = 0;
    for (const BitField& field : fields) width += field.width;
    return width;
  }
};

struct BlockFormat {
  std::vector<Factor> product;
  std::vector<Factor> offset{};
};

inline BitField bit_field(Index count, Index width, FunctionRef<Index(Index)> first_bit) {
  BitField field{width, {}};
  for (Index code = 0; code < count; ++code) field.first_bits.push_back(first_bit(code));
  return field;
}

/// Fields that start `step` bits apart.
inline BitField spaced(Index count, Index width, Index first_bit, Index step) {
  return bit_field(count, width, [&](Index code) { return first_bit + (code * step); });
}

/// Fields that fill the lowest bits of `run` bytes, then their next bits, and so on; then the next `run` bytes.
inline BitField planes(Index count, Index width, Index first_byte, Index run = 1) {
  return bit_field(count, width, [&](Index code) {
    const Index per_run = run * 8 / width;
    return (8 * (first_byte + (code / per_run * run) + (code % run))) + (code % per_run / run * width);
  });
}

/// Fields in groups of four, `step` bits from one group to the next.
inline BitField in_fours(Index count, Index width, Index first_bit, Index step) {
  return bit_field(count, width, [&](Index code) { return first_bit + (code / 4 * step) + (code % 4 * width); });
}

inline Factor stored_float(Index first_byte, Index bytes = 2) {
  Factor factor{};
  for (Index k = 0; k < bytes; ++k) factor.fields.push_back(planes(1, 8, first_byte + k));
  return factor;
}

inline Factor tabulated(std::vector<BitField> fields, FunctionRef<double(int)> value) {
  Factor factor{std::move(fields)};
  for (int code = 0; code < 1 << factor.code_width(); ++code) factor.table.push_back(static_cast<float>(value(code)));
  return factor;
}

/// first + step code
inline Factor linear(std::vector<BitField> fields, double first = 0, double step = 1) {
  return tabulated(std::move(fields), [&](int code) { return ((first / step) + code) * step; });
}

inline Factor signed_bytes(Index count, Index first_byte) {
  return tabulated({planes(count, 8, first_byte)}, [](int code) { return code < 128 ? code : code - 256; });
}

inline Factor from_codebook(std::vector<BitField> fields, const Codebook& book) {
  Factor factor{std::move(fields), {}, book.row_length};
  for (std::size_t k = 0; k < book.hex.size(); k += 2) {
    const std::size_t byte = std::stoul(std::string(book.hex.substr(k, 2)), nullptr, 16);
    for (std::size_t bit = 0; bit < 8; bit += book.bits)
      factor.table.push_back(static_cast<float>(book.levels.at((byte >> bit) & ((1U << book.bits) - 1))));
  }
  return factor;
}

/// A bit for each of eight elements. With only seven, the number of negative elements is even.
inline Factor signs(BitField field) {
  const unsigned codes = 1U << field.width;
  Factor factor{{std::move(field)}, {}, 8};
  for (unsigned code = 0; code < codes; ++code) {
    const unsigned bits = codes == 128 && std::popcount(code) % 2 != 0 ? code + 128 : code;
    for (unsigned k = 0; k < 8; ++k) factor.table.push_back(((bits >> k) & 1U) != 0 ? -1.0F : 1.0F);
  }
  return factor;
}

/// -1, 0 or 1, moved by an eighth: down if the highest bit of the code is set, and else up.
inline Factor shifted_ternaries(std::vector<BitField> fields) {
  Factor factor = from_codebook(std::move(fields), iq1s_grid);
  const Floats levels = std::exchange(factor.table, {});
  for (const float shift : {0.125F, -0.125F}) {
    for (const float level : levels) factor.table.push_back(level + shift);
  }
  return factor;
}

/// A byte is a fraction of 256, whose first digits in base 3 are elements: five each of 32 and 16 bytes, four of 4.
inline Factor ternary_digits() {
  Factor factor{{BitField{8, {}}}};
  Index first_byte = 0;
  for (const auto& [bytes, digits] : {std::pair{32, 5}, std::pair{16, 5}, std::pair{4, 4}}) {
    for (Index k = 0; k < Index{bytes} * digits; ++k) {
      factor.fields[0].first_bits.push_back(8 * (first_byte + (k % bytes)));
      factor.first_rows.push_back(256 * (k / bytes));
    }
    first_byte += bytes;
  }
  for (const int power : {1, 3, 9, 27, 81}) {
    for (int byte = 0; byte < 256; ++byte) {
      const int digit = byte * power % 256 * 3 / 256;
      factor.table.push_back(static_cast<float>(digit - 1));
    }
  }
  return factor;
}

/// Eight scales or eight minima of 6 bits. The first four have a byte each, from `own_byte` on, which they share with
/// the high bits of the others. The low bits of those are a half of the bytes from 12 on.
inline std::vector<BitField> six_bit_codes(Index own_byte, Index half) {
  const auto low = [&](Index k) { return k < 4 ? 8 * (own_byte + k) : (8 * (8 + k)) + (4 * half); };
  const auto high = [&](Index k) { return (8 * (own_byte + (k % 4))) + (k < 4 ? 4 : 6); };
  return {bit_field(8, 4, low), bit_field(8, 2, high)};
}

inline Factor nonlinear_levels(BitField field) {
  return {{std::move(field)}, {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}};
}

/// Twice an f4e2m1. The scales beside it are halved.
inline Factor doubled_f4(BitField field) {
  return {{std::move(field)}, {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}};
}

inline double half_of_unsigned_f8(int code) {
  const int exponent = code / 8 % 16, fraction = code % 8;
  return code == 127 ? 0 : std::ldexp(exponent == 0 ? fraction : 8 + fraction, std::max(exponent, 1) - 11);
}

// clang-format off
[[gnu::cold, gnu::noinline]] inline BlockFormat block_format(std::string_view format) {
  const auto is = [&](std::string_view name) { return format.starts_with("gguf:") && format.substr(5) == name; };
  const Factor d = stored_float(0), m = stored_float(2);
  if (is("q1_0")) return {{d, linear({planes(128, 1, 2)}, -1, 2)}};
  if (is("q2_0")) return {{d, linear({planes(64, 2, 2)}, -1)}};
  if (is("q4_0")) return {{d, linear({planes(32, 4, 2, 16)}, -8)}};
  if (is("q4_1")) return {{d, linear({planes(32, 4, 4, 16)})}, {m}};
  if (is("q5_0")) return {{d, linear({planes(32, 4, 6, 16), planes(32, 1, 2)}, -16)}};
  if (is("q5_1")) return {{d, linear({planes(32, 4, 8, 16), planes(32, 1, 4)})}, {m}};
  if (is("q8_0")) return {{d, signed_bytes(32, 2)}};
  if (is("q8_1")) return {{d, signed_bytes(32, 4)}};
  if (is("q8_k")) return {{stored_float(0, 4), signed_bytes(256, 4)}};
  if (is("q2_k")) return {{stored_float(80), linear({spaced(16, 4, 0, 8)}), linear({planes(256, 2, 16, 32)})},
                          {stored_float(82), linear({spaced(16, 4, 4, 8)}, 0, -1)}};
  if (is("q3_k")) return {{stored_float(108), linear({planes(16, 4, 96, 8), planes(16, 2, 104, 4)}, -32),
                           linear({planes(256, 2, 32, 32), planes(256, 1, 0, 32)}, -4)}};
  if (is("q4_k")) return {{d, linear(six_bit_codes(4, 0)), linear({planes(256, 4, 16, 32)})},
                          {m, linear(six_bit_codes(8, 1), 0, -1)}};
  if (is("q5_k")) return {{d, linear(six_bit_codes(4, 0)), linear({planes(256, 4, 48, 32), planes(256, 1, 16, 32)})},
                          {m, linear(six_bit_codes(8, 1), 0, -1)}};
  if (is("q6_k")) return {{stored_float(208), signed_bytes(16, 192),
                           linear({planes(256, 4, 0, 64), planes(256, 2, 128, 32)}, -32)}};
  if (is("tq1_0")) return {{stored_float(52), ternary_digits()}};
  if (is("tq2_0")) return {{stored_float(64), linear({planes(256, 2, 0, 32)}, -1)}};
  if (is("mxfp4")) return {{tabulated({planes(1, 8, 0)}, [](int code) { return std::ldexp(1.0, code - 128); }),
                            doubled_f4(planes(32, 4, 1, 16))}};
  if (is("nvfp4")) return {{tabulated({planes(4, 8, 0)}, [](int code) { return half_of_unsigned_f8(code); }),
                            doubled_f4(planes(64, 4, 4, 8))}};
  if (is("iq4_nl")) return {{d, nonlinear_levels(planes(32, 4, 2, 16))}};
  if (is("iq4_xs")) return {{d, linear({planes(8, 4, 4), planes(8, 2, 2)}, -32),
                             nonlinear_levels(planes(256, 4, 8, 16))}};
  if (is("iq2_xxs")) return {{d, linear({spaced(8, 4, 76, 64)}, 0.125, 0.25),
                              from_codebook({in_fours(32, 8, 16, 64)}, iq2xxs_grid), signs(in_fours(32, 7, 48, 64))}};
  if (is("iq2_xs")) return {{d, linear({planes(16, 4, 66)}, 0.125, 0.25),
                             from_codebook({spaced(32, 9, 16, 16)}, iq2xs_grid), signs(spaced(32, 7, 25, 16))}};
  if (is("iq2_s")) return {{d, linear({planes(16, 4, 74)}, 0.125, 0.25),
                            from_codebook({planes(32, 8, 2), planes(32, 2, 66)}, iq2s_grid), signs(planes(32, 8, 34))}};
  if (is("iq3_xxs")) return {{d, linear({spaced(8, 4, 556, 32)}, 0.25, 0.5),
                              from_codebook({planes(64, 8, 2)}, iq3xxs_grid), signs(in_fours(32, 7, 528, 32))}};
  if (is("iq3_s")) return {{d, linear({planes(8, 4, 106)}, 1, 2),
                            from_codebook({planes(64, 8, 2), planes(64, 1, 66)}, iq3s_grid), signs(planes(32, 8, 74))}};
  if (is("iq1_s")) {
    const BitField is_lowered = bit_field(32, 1, [](Index code) { return 287 + (code / 4 * 16); });
    return {{d, linear({spaced(8, 3, 284, 16)}, 1, 2),
             shifted_ternaries({planes(32, 8, 2), in_fours(32, 3, 272, 16), is_lowered})}};
  }
  if (is("iq1_m")) {
    const Factor scattered_f16{{BitField{4, {396}}, BitField{4, {412}}, BitField{4, {428}}, BitField{4, {444}}}};
    return {{scattered_f16, linear({in_fours(16, 3, 384, 16)}, 1, 2),
             shifted_ternaries({planes(32, 8, 0), planes(32, 4, 32)})}};
  }
  throw_invalid("the format ", wording::quote(format), " is unknown");
}
// clang-format on

}  // namespace opmap::gguf
