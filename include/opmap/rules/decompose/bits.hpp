#pragma once

// Bitwise ops, by integer arithmetic.

#include <cmath>
#include <type_traits>

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

/// 1, 2, 4, ...
inline Tensor powers_of_two(DType dtype, std::size_t length) {
  std::vector<std::uint64_t> powers(length);
  for (std::size_t k = 0; k < length; ++k) powers[k] = std::uint64_t{1} << k;
  return Tensor::of(dtype, {static_cast<std::int64_t>(length)}, powers);
}

using BitArithmeticOps =
    OpSet<ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Mod, ops::Less, ops::ReduceSum, ops::Unsqueeze, ops::Cast>;

/// x & y, for numbers of `width` bits that are held in i32 or i64
inline Term<BitArithmeticOps> common_bits(const Term<BitArithmeticOps>& x, const Term<BitArithmeticOps>& y,
                                          std::size_t width, bool has_sign) {
  const std::size_t length = width - (has_sign ? 1 : 0);
  const auto powers = x.beside(powers_of_two(x.dtype(), length));
  const auto sign_bit = [](const auto& number) { return (number < 0).to(number.dtype()); };
  const auto bits_of = [&](const auto& number) {
    const auto column = number.unsqueeze({-1});
    if (!has_sign) return (column / powers).through(ops::Mod{}, 2);
    const auto sign = sign_bit(column);  // Div truncates, and a shift rounds down.
    return ((column + sign) / powers - sign).through(ops::Mod{}, 2);
  };
  const auto shared = bits_of(x) * powers * bits_of(y);
  // ONNX Runtime sums integers as f64, which holds either half of 64 bits.
  const auto low_half = length > 32 ? shared.through(ops::Mod{}, 0x1p32) : shared;
  auto sum = low_half.sum({-1});
  if (length > 32) sum = sum + (shared - low_half).sum({-1});
  return has_sign ? sum + sign_bit(x) * -std::ldexp(1.0, static_cast<int>(length)) * sign_bit(y) : sum;
}

/// ~x = (all bits set) - x
struct BitwiseNotAsSub {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Sub>;
  static Replacement apply(Builder<emits>& b, Node<ops::BitwiseNot> node) {
    const auto x = b.term(node.input(0));
    return b.term(Tensor::of(x.dtype(), {}, Ints{-1})) - x;
  }
};

/// x & y = a = the sum of 2^k bit(x, k) bit(y, k), x | y = (x - a) + y, and x ^ y = (x - a) + (y - a)
template <class Bitwise>
struct BitwiseAsArithmetic {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = BitArithmeticOps;
  static Replacement apply(Builder<emits>& b, Node<Bitwise> node) {
    const DType dtype = node.input(0).dtype();
    const DType compute_type = bit_width(dtype) < 32 || dtype == i32 ? i32 : i64;
    const bool has_sign = is_signed_integer(dtype) || dtype == u64;  // The top bit of a u64 becomes the sign of an i64.
    const auto x = b.term(node.input(0)).to(compute_type), y = b.term(node.input(1)).to(compute_type);
    const auto both = common_bits(x, y, bit_width(dtype), has_sign);
    if (std::is_same_v<Bitwise, ops::BitwiseAnd>) return both.to(dtype);
    return (x - both + (std::is_same_v<Bitwise, ops::BitwiseOr> ? y : y - both)).to(dtype);
  }
};

/// x << n = x 2^n, and x >> n = floor(x / 2^n). A negative shift, or one by the width or more, leaves only the sign.
struct BitShiftAsArithmetic {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Mul, ops::Div, ops::Add, ops::Sub, ops::Gather, ops::Less, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::BitShift> node) {
    if (node->direction != "LEFT" && node->direction != "RIGHT") return refuse("its direction is unknown");
    const DType dtype = node.input(0).dtype();
    const DType wider = bit_width(dtype) == 32 ? i64 : i32;
    const DType compute_type = bit_width(dtype) == 64 ? dtype : wider;
    const bool is_left = node->direction == "LEFT", has_sign = is_signed_integer(dtype);
    const auto x = b.term(node.input(0)).to(compute_type), n = b.term(node.input(1)).to(compute_type);
    // To the right, a shift by one less than the width leaves only the sign too.
    const std::size_t end = bit_width(dtype) - (has_sign && !is_left ? 1 : 0);
    auto is_inside = (n < end).to(compute_type);
    if (has_sign) is_inside = is_inside - (n < 0).to(compute_type);
    const auto power = b.term(powers_of_two(compute_type, end)).gather(0, (n * is_inside).to(i64));
    if (is_left) return (x * (power * is_inside)).to(dtype);
    if (!has_sign) return (x / power * is_inside).to(dtype);
    const auto is_negative = (x < 0).to(compute_type);  // Div truncates, and a shift rounds down.
    return ((x + is_negative) / power * is_inside - is_negative).to(dtype);
  }
};

}  // namespace opmap::rules
