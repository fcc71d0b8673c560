#pragma once

#include "opmap/detail/rules/decompose/math_terms.hpp"

namespace opmap::rules {

/// -x = x (-1)
struct NegAsMul {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Mul>;
  static Replacement apply(Builder<emits>& b, Node<ops::Neg> neg) { return b(ops::Mul{}, neg.input(0), -1); }
};

/// -x = -0 - x
struct NegAsSub {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Sub>;
  static Replacement apply(Builder<emits>& b, Node<ops::Neg> neg) { return -0.0 - detail::term_of(b, neg.input(0)); }
};

/// x - y = x + -y
struct SubAsAdd {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Add, ops::Neg>;
  static Replacement apply(Builder<emits>& b, Node<ops::Sub> node) {
    if (is_unsigned_integer(node.input(0).dtype())) return refuse("an unsigned number has no negative");
    return b(ops::Add{}, node.input(0), b(ops::Neg{}, node.input(1)));
  }
};

/// x / y = x reciprocal(y)
struct DivViaReciprocal {
  using emits = OpSet<ops::Mul, ops::Reciprocal, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Div> node) {
    using namespace detail::math;
    const Term x(b, node.input(0)), y(b, node.input(1));
    require_floats(x);
    if (y.is_constant() && !constant_where(y, [](double by) { return by == 0 || !(std::fabs(by) < 0x1p-126); }))
      return refuse("the reciprocal of the divisor would overflow");
    // That of a small f16 overflows too, and that of a large one loses digits.
    const bool stays_narrow =
        x.dtype() != f16 || constant_where(y, [](double by) { return std::fabs(std::log2(std::fabs(by))) <= 14; });
    const bool is_exact = constant_where(y, [](double by) { return std::fabs(by) == std::exp2(std::logb(by)); });
    const bool must_stay_whole = !is_exact && detail::algebra::is_soon_truncated(node.output());
    const auto factor = (must_stay_whole ? wide_for(y, node) : stays_narrow ? y : y.wide()).through(ops::Reciprocal{});
    return (x.as(factor.dtype()) * factor).as(x.dtype());
  }
};

/// sum(x, y, z) = x + y + z
struct SumAsAdd {
  using emits = OpSet<ops::Add>;
  static Replacement apply(Builder<emits>& b, Node<ops::Sum> node) {
    auto sum = detail::term_of(b, node.input(0));
    for (std::size_t k = 1; k < node.input_count(); ++k) sum = sum + node.input(k);
    return sum;
  }
};

/// mean(x, y, z) = (x + y + z) / 3
struct MeanAsAdd {
  using emits = OpSet<ops::Add, ops::Div, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Mean> node) {
    if (node.input_count() == 1) return node.input(0);
    auto sum = detail::term_of(b, node.input(0)).wide();
    for (std::size_t k = 1; k < node.input_count(); ++k) sum = sum + sum.beside(node.input(k)).wide();
    return (sum / static_cast<double>(node.input_count())).as(node.input(0).dtype());
  }
};

/// mod(x, y) = r = x - (x / y) y for integers; without fmod, r + y where r and y differ in sign
struct ModViaDiv {
  static constexpr bool is_special_case = true;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Div, ops::Mul, ops::Sub, ops::Add, ops::Less, ops::Where>;
  static Replacement apply(Builder<emits>& b, Node<ops::Mod> node) {
    const auto x = detail::term_of(b, node.input(0)), y = x.beside(node.input(1));
    if (!is_integer(x.dtype())) return refuse("a quotient of floats is rounded");
    const auto r = x - x / y * y;
    if (node->fmod != 0 || is_unsigned_integer(x.dtype())) return r;
    const auto up = pick(r < 0, y, 0);
    if (detail::math::constant_where(y, [](double by) { return by > 0; })) return r + up;
    const auto down = pick(0 < r, y, 0);
    return r + pick(y < 0, down, up);
  }
};

/// fmod(x, y) = |x| - floor(|x| / |y|) |y| with the sign of x, to within the rounding of x, or a whole y beside it
struct ModViaFloor {
  static constexpr auto accuracy = Accuracy::approximate;
  using emits = OpSet<ops::Div, ops::Mul, ops::Sub, ops::Abs, ops::Floor, ops::Sign, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Mod> node) {
    detail::math::require_floats(node.input(0));
    const auto x = detail::term_of(b, node.input(0)).wide();
    const auto size = abs(x), step = abs(x.beside(node.input(1)).wide());
    const auto r = size - floor(size / step) * step;
    return (r * x.through(ops::Sign{})).as(node.input(0).dtype());
  }
};

/// reciprocal(x) = 1 / x
struct ReciprocalAsDiv {
  using emits = OpSet<ops::Div>;
  static Replacement apply(Builder<emits>& b, Node<ops::Reciprocal> node) { return b(ops::Div{}, 1, node.input(0)); }
};

/// gemm(a, b, c) = alpha a' b' + beta c
struct GemmAsMatMul {
  using emits = OpSet<ops::MatMul, ops::Transpose, ops::Mul, ops::Add, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Gemm> gemm) {
    const bool is_scaled = gemm->alpha != 1 || (gemm.input(2) && gemm->beta != 1);
    const auto operand = [&](std::size_t index, std::int64_t transposed) {
      // Before its factor, a term may be too large for 16 bits.
      const Value x = is_scaled ? detail::widened(b, gemm.input(index)) : gemm.input(index);
      return transposed != 0 ? b(ops::Transpose{.perm = Ints{1, 0}}, x) : x;
    };
    const auto times = [&](Value x, float factor) { return factor == 1 ? x : b(ops::Mul{}, x, factor); };
    const Value left = operand(0, gemm->transA);
    Value y = times(b(ops::MatMul{}, left, operand(1, gemm->transB)), gemm->alpha);
    if (gemm.input(2) && gemm->beta != 0) y = b(ops::Add{}, y, times(operand(2, 0), gemm->beta));
    return detail::cast_to(b, gemm.input(0).dtype(), y);
  }
};

}  // namespace opmap::rules
