#pragma once

#include <cmath>

#include "opmap/ops/gemm_steps.hpp"
#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/numerics.hpp"
#include "opmap/rules/simplify/operands.hpp"

namespace opmap::rules {

/// -x = x (-1)
struct NegAsMul {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Mul>;
  static Replacement apply(Builder<emits>& b, Node<ops::Neg> neg) { return b.term(neg.input(0)) * -1; }
};

/// -x = -0 - x
struct NegAsSub {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Sub>;
  static Replacement apply(Builder<emits>& b, Node<ops::Neg> neg) { return -0.0 - b.term(neg.input(0)); }
};

/// x - y = x + -y
struct SubAsAdd {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Add, ops::Neg>;
  static Replacement apply(Builder<emits>& b, Node<ops::Sub> node) {
    if (is_unsigned_integer(node.input(0).dtype())) return refuse("an unsigned number has no negative");
    return b.term(ops::Add{}, node.input(0), -b.term(node.input(1)));  // `+` would make -0 of 0 - 0.
  }
};

/// x / y = x reciprocal(y)
struct DivViaReciprocal {
  using emits = OpSet<ops::Mul, ops::Reciprocal, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Div> node) {
    const auto x = b.term(node.input(0)), y = b.term(node.input(1));
    require_floats(x);
    if (y.is_constant() && !constant_where(y, [](double by) { return by == 0 || !(std::fabs(by) < 0x1p-126); }))
      return refuse("the reciprocal of the divisor would overflow");
    // The reciprocal of a small f16 overflows too, and that of a large one loses digits.
    const bool stays_narrow =
        x.dtype() != f16 || constant_where(y, [](double by) { return std::fabs(std::log2(std::fabs(by))) <= 14; });
    const bool is_exact = constant_where(y, [](double by) { return std::fabs(by) == std::exp2(std::logb(by)); });
    const bool must_stay_whole = !is_exact && algebra::is_soon_truncated(node.output());
    auto divisor = y;
    if (must_stay_whole)
      divisor = widened_for(y, node);
    else if (!stays_narrow)
      divisor = y.widened();
    const auto factor = divisor.through(ops::Reciprocal{});
    return (x.to(factor.dtype()) * factor).to(x.dtype());
  }
};

/// sum(x, y, z) = x + y + z
struct SumAsAdd {
  using emits = OpSet<ops::Add>;
  static Replacement apply(Builder<emits>& b, Node<ops::Sum> node) {
    auto sum = b.term(node.input(0));
    for (std::size_t k = 1; k < node.input_count(); ++k) sum = sum + node.input(k);
    return sum;
  }
};

/// mean(x, y, z) = (x + y + z) / 3
struct MeanAsAdd {
  using emits = OpSet<ops::Add, ops::Div, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Mean> node) {
    if (node.input_count() == 1) return node.input(0);
    auto sum = b.term(node.input(0)).widened();
    for (std::size_t k = 1; k < node.input_count(); ++k) sum = sum + b.term(node.input(k)).widened();
    return (sum / node.input_count()).to(node.input(0).dtype());
  }
};

/// x / y = q + (x - q y) / y for signed integers, where q is a quotient in f32 that errs towards zero. Each of four
/// such steps finds 20 bits, and what is left holds y at most once.
struct DivViaFloats {
  static constexpr bool is_special_case = true;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Div, ops::Mul, ops::Sub, ops::Add, ops::Less, ops::Where, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Div> node) {
    const auto x = b.term(node.input(0)), y = b.term(node.input(1));
    if (!is_signed_integer(x.dtype())) return refuse("it is for signed integers");
    const auto per_unit = (1 - 0x1p-21) / y.to(f32);
    Term<emits> quotient;
    auto rest = x;
    for (int step = 0; step < 4; ++step) {
      const auto q = (rest.to(f32) * per_unit).to(x.dtype());
      quotient = quotient ? quotient + q : q;
      rest = rest - q * y;
    }
    const auto sign_of = [](const Term<emits>& n) { return where(n < 0, n.beside(-1), 1); };
    const auto sign = sign_of(x) * sign_of(y);
    const auto beyond = rest - sign * y;
    return quotient + where(x < 0, where(beyond > 0, 0, sign), where(beyond < 0, 0, sign));
  }
};

/// mod(x, y) = r = x - (x / y) y for integers; without fmod, r + y where r and y differ in sign
struct ModViaDiv {
  static constexpr bool is_special_case = true;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Div, ops::Mul, ops::Sub, ops::Add, ops::Less, ops::Where>;
  static Replacement apply(Builder<emits>& b, Node<ops::Mod> node) {
    const auto x = b.term(node.input(0)), y = b.term(node.input(1));
    if (!is_integer(x.dtype())) return refuse("a quotient of floats is rounded");
    const auto r = x - x / y * y;
    if (node->fmod != 0 || is_unsigned_integer(x.dtype())) return r;
    const auto up = where(r < 0, y, 0);
    if (constant_where(y, [](double by) { return by > 0; })) return r + up;
    const auto down = where(r > 0, y, 0);
    return r + where(y < 0, down, up);
  }
};

/// fmod(x, y) = |x| - floor(|x| / |y|) |y| with the sign of x, to within the rounding of x, or a whole y beside it
struct ModViaFloor {
  static constexpr auto accuracy = Accuracy::approximate;
  using emits = OpSet<ops::Div, ops::Mul, ops::Sub, ops::Abs, ops::Floor, ops::Sign, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Mod> node) {
    require_floats(node.input(0));
    if (node->fmod == 0) return refuse("it has no fmod");
    const auto x = b.term(node.input(0)).widened();
    const auto size = abs(x), step = abs(b.term(node.input(1)).widened());
    const auto r = size - floor(size / step) * step;
    return (r * x.through(ops::Sign{})).to(node.input(0).dtype());
  }
};

/// mod(x, y) = r = fmod(x, y) for floats, or r + y where r and y differ in sign; a zero has the sign of y
struct ModViaFmod {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Mod, ops::Add, ops::Mul, ops::Abs, ops::Less, ops::Where>;
  static Replacement apply(Builder<emits>& b, Node<ops::Mod> node) {
    const auto x = b.term(node.input(0)), y = b.term(node.input(1));
    require_floats(x);
    if (node->fmod != 0) return refuse("it has fmod");
    const auto sign = where(y < 0, x.beside(-1), 1);
    const auto r = x.through(ops::Mod{.fmod = 1}, y);
    return abs(where(r * sign < 0, r + y, r)) * sign;
  }
};

/// reciprocal(x) = 1 / x
struct ReciprocalAsDiv {
  using emits = OpSet<ops::Div>;
  static Replacement apply(Builder<emits>& b, Node<ops::Reciprocal> node) { return 1 / b.term(node.input(0)); }
};

/// gemm(a, b, c) = alpha a' b' + beta c
struct GemmAsMatMul {
  using emits = OpSet<ops::MatMul, ops::Transpose, ops::Mul, ops::Add, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Gemm> gemm) {
    if (!gemm.input(0).has_rank() || gemm.input(0).rank() != 2) return refuse("A may be a vector");
    return gemm_by_matmul(b, *gemm, gemm);
  }
};

/// gemm(a, b, c) = gemm(a as a matrix, b, c), since ONNX Runtime takes a vector for one row
struct GemmOfMatrix {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Gemm, ops::Reshape, ops::Expand>;
  static Replacement apply(Builder<emits>& b, Node<ops::Gemm> gemm) {
    const auto a = b.term(gemm.input(0)), w = b.term(gemm.input(1));
    if (a.has_rank() && a.rank() == 2) return refuse("A is a matrix");
    const std::int64_t depth = w.has_rank() ? w.dim(gemm->transB != 0 ? 1 : 0).constant().value_or(0) : 0;
    const auto matrix = gemm->transA == 0 && depth > 0
                            ? a.through(ops::Reshape{}, Ints{-1, depth})
                            : a.through(ops::Expand{}, Ints{1, 1}).through(ops::Reshape{}, Ints{0, 0});
    return matrix.through(*gemm, w, gemm.input(2));
  }
};

}  // namespace opmap::rules
