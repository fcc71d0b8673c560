#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "opmap/core/text.hpp"

namespace opmap {

/// Element types, numbered as in ONNX files.
enum class DType : std::uint8_t {
  unknown,
  f32,
  u8,
  i8,
  u16,
  i16,
  i32,
  i64,
  string,
  boolean,
  f16,
  f64,
  u32,
  u64,
  c64,
  c128,
  bf16,
  f8e4m3fn,
  f8e4m3fnuz,
  f8e5m2,
  f8e5m2fnuz,
  u4,
  i4,
  f4e2m1,
  f8e8m0,
  u2,
  i2,
  f6e2m3,
  f6e3m2,
};

inline namespace dtype_names {
inline constexpr DType f16 = DType::f16, bf16 = DType::bf16, f32 = DType::f32, f64 = DType::f64;
inline constexpr DType i8 = DType::i8, i16 = DType::i16, i32 = DType::i32, i64 = DType::i64;
inline constexpr DType u8 = DType::u8, u16 = DType::u16, u32 = DType::u32, u64 = DType::u64;
inline constexpr DType boolean = DType::boolean;
}  // namespace dtype_names

namespace detail {
struct DTypeFacts {
  std::string_view name;
  std::size_t bits;
};
inline constexpr std::array<DTypeFacts, 29> dtype_facts{{
    {"?", 0},          {"f32", 32},   {"u8", 8},         {"i8", 8},     {"u16", 16},   {"i16", 16},
    {"i32", 32},       {"i64", 64},   {"string", 0},     {"bool", 8},   {"f16", 16},   {"f64", 64},
    {"u32", 32},       {"u64", 64},   {"c64", 64},       {"c128", 128}, {"bf16", 16},  {"f8e4m3fn", 8},
    {"f8e4m3fnuz", 8}, {"f8e5m2", 8}, {"f8e5m2fnuz", 8}, {"u4", 4},     {"i4", 4},     {"f4e2m1", 4},
    {"f8e8m0", 8},     {"u2", 2},     {"i2", 2},         {"f6e2m3", 6}, {"f6e3m2", 6},
}};

constexpr bool is_dtype_number(std::int64_t number) {
  return number >= 0 && number < static_cast<std::int64_t>(dtype_facts.size());
}
}  // namespace detail

constexpr std::string_view to_string(DType dtype) { return detail::dtype_facts[static_cast<std::size_t>(dtype)].name; }

/// 0 for strings.
constexpr std::size_t bit_width(DType dtype) { return detail::dtype_facts[static_cast<std::size_t>(dtype)].bits; }

class DTypeSet {
 public:
  constexpr DTypeSet() = default;
  constexpr DTypeSet(std::initializer_list<DType> dtypes) {
    for (const DType dtype : dtypes) bits_ |= bit(dtype);
  }

  /// Bit k stands for the dtype numbered k.
  static constexpr DTypeSet from_bits(std::uint64_t bits) {
    DTypeSet set;
    set.bits_ = bits;
    return set;
  }
  static constexpr DTypeSet all() { return from_bits((std::uint64_t{1} << detail::dtype_facts.size()) - 2); }

  [[nodiscard]] constexpr bool contains(DType dtype) const { return (bits_ & bit(dtype)) != 0; }
  [[nodiscard]] constexpr bool empty() const { return bits_ == 0; }

  /// The one member, or unknown if there are more or none.
  [[nodiscard]] constexpr DType only() const {
    for (std::size_t k = 0; k < detail::dtype_facts.size(); ++k) {
      if (bits_ == std::uint64_t{1} << k) return static_cast<DType>(k);
    }
    return DType::unknown;
  }

  friend constexpr DTypeSet operator|(DTypeSet a, DTypeSet b) { return from_bits(a.bits_ | b.bits_); }
  friend constexpr DTypeSet operator-(DTypeSet a, DTypeSet b) { return from_bits(a.bits_ & ~b.bits_); }
  friend constexpr bool operator==(DTypeSet, DTypeSet) = default;

  friend std::string to_string(DTypeSet set) {
    std::string text;
    for (std::size_t k = 0; k < detail::dtype_facts.size(); ++k) {
      if (set.contains(static_cast<DType>(k))) text += detail::cat(text.empty() ? "" : ", ", static_cast<DType>(k));
    }
    return text;
  }

 private:
  static constexpr std::uint64_t bit(DType dtype) { return std::uint64_t{1} << static_cast<unsigned>(dtype); }

  std::uint64_t bits_ = 0;
};

// These cover the dtypes that opmap computes with. Narrower ones only pass through.
constexpr bool is_float(DType dtype) { return DTypeSet{f16, bf16, f32, f64}.contains(dtype); }
constexpr bool is_signed_integer(DType dtype) { return DTypeSet{i8, i16, i32, i64}.contains(dtype); }
constexpr bool is_unsigned_integer(DType dtype) { return DTypeSet{u8, u16, u32, u64}.contains(dtype); }
constexpr bool is_integer(DType dtype) { return is_signed_integer(dtype) || is_unsigned_integer(dtype); }
constexpr bool is_computable(DType dtype) { return is_float(dtype) || is_integer(dtype) || dtype == boolean; }

}  // namespace opmap
