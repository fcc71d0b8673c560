#pragma once

// Bitwise ops, by integer arithmetic.

#include <cmath>
#include <type_traits>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/math_terms.hpp"

namespace opmap::rules::math {

/// 1, 2, 4, ...
inline Tensor powers_of_two(DType dtype, std::size_t length) {
  std::vector<std::uint64_t> powers(length);
  for (std::size_t k = 0; k < length; ++k) powers[k] = std::uint64_t{1} << k;
  return Tensor::of(dtype, {static_cast<std::int64_t>(length)}, powers);
}

}  // namespace opmap::rules::math

namespace opmap::rules {

/// ~x = (all bits set) - x
struct BitwiseNotAsSub {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Sub>;
  static Replacement apply(Builder<emits>& b, Node<ops::BitwiseNot> node) {
    return b(ops::Sub{}, Tensor::of(node.input(0).dtype(), {}, Ints{-1}), node.input(0));
  }
};

/// x & y = a = the sum of 2^k bit(x, k) bit(y, k), x | y = (x - a) + y, and x ^ y = (x - a) + (y - a)
template <class Bitwise>
struct BitwiseAsArithmetic {
  static constexpr auto accuracy = Accuracy::exact;
  using emits =
      OpSet<ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Mod, ops::Less, ops::ReduceSum, ops::Unsqueeze, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<Bitwise> node) {
    using namespace math;
    const DType dtype = node.input(0).dtype();
    const DType carrier = bit_width(dtype) < 32 || dtype == i32 ? i32 : i64;
    const bool has_sign = is_signed_integer(dtype) || dtype == u64;  // as the carrier sees it
    const std::size_t length = bit_width(dtype) - (has_sign ? 1 : 0);
    const auto x = Term(b, node.input(0)).as(carrier), y = Term(b, node.input(1)).as(carrier);
    const auto powers = x.beside(powers_of_two(carrier, length));
    const auto bits_of = [&](Term number) {
      const auto column = number.through(ops::Unsqueeze{}, Ints{-1});
      if (!has_sign) return (column / powers).template with<ops::Mod>(2);
      const auto sign = (column < 0).as(carrier);  // Div truncates, and a shift rounds down.
      return ((column + sign) / powers - sign).template with<ops::Mod>(2);
    };
    const auto weights = bits_of(x) * powers;
    const auto terms = weights * bits_of(y);
    const auto sum = [](Term some) { return some.through(ops::ReduceSum{.keepdims = 0}, Ints{-1}); };
    // ONNX Runtime sums integers as f64, which holds either half of 64 bits.
    const auto low_terms = length > 32 ? terms.template with<ops::Mod>(0x1p32) : terms;
    auto both = sum(low_terms);
    if (length > 32) both = both + sum(terms - low_terms);
    if (has_sign) {
      const auto top = (x < 0).as(carrier) * -std::ldexp(1.0, static_cast<int>(length));
      both = both + top * (y < 0).as(carrier);
    }
    if (std::is_same_v<Bitwise, ops::BitwiseAnd>) return both.as(dtype);
    const auto only_x = x - both;
    return (only_x + (std::is_same_v<Bitwise, ops::BitwiseOr> ? y : y - both)).as(dtype);
  }
};

/// x << n = x 2^n, and x >> n = floor(x / 2^n). A negative shift, or one by the width or more, leaves only the sign.
struct BitShiftAsArithmetic {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Mul, ops::Div, ops::Add, ops::Sub, ops::Gather, ops::Less, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::BitShift> node) {
    using namespace math;
    if (node->direction != "LEFT" && node->direction != "RIGHT") return refuse("its direction is unknown");
    const DType dtype = node.input(0).dtype();
    const DType carrier = bit_width(dtype) == 64 ? dtype : bit_width(dtype) == 32 ? i64 : i32;
    const bool is_left = node->direction == "LEFT", has_sign = is_signed_integer(dtype);
    const auto x = Term(b, node.input(0)).as(carrier), n = Term(b, node.input(1)).as(carrier);
    // To the right, a shift by one less than the width leaves only the sign too.
    const std::size_t end = bit_width(dtype) - (has_sign && !is_left ? 1 : 0);
    auto is_inside = (n < static_cast<double>(end)).as(carrier);
    if (has_sign) is_inside = is_inside - (n < 0).as(carrier);
    const auto power = x.beside(powers_of_two(carrier, end)).through(ops::Gather{}, (n * is_inside).as(i64).value());
    if (is_left) return (x * (power * is_inside)).as(dtype);
    if (!has_sign) return (x / power * is_inside).as(dtype);
    const auto is_negative = (x < 0).as(carrier);  // Div truncates, and a shift rounds down.
    return ((x + is_negative) / power * is_inside - is_negative).as(dtype);
  }
};

}  // namespace opmap::rules
