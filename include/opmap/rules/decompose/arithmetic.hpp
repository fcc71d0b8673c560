#pragma once

#include "opmap/rules/decompose/helpers.hpp"

namespace opmap::rules {

/// -x = x (-1)
struct NegAsMul {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Mul>;
  static Replacement apply(Builder<emits>& b, Node<ops::Neg> neg) { return b(ops::Mul{}, neg.input(0), -1); }
};

/// reciprocal(x) = 1 / x
struct ReciprocalAsDiv {
  using emits = OpSet<ops::Div>;
  static Replacement apply(Builder<emits>& b, Node<ops::Reciprocal> node) { return b(ops::Div{}, 1, node.input(0)); }
};

/// cast_like(x, y) = cast(x, dtype of y)
struct CastLikeAsCast {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::CastLike> cast) {
    const DType to = cast.input(1).dtype();
    if (to == DType::unknown) return refuse("the dtype to cast to is unknown");
    if (to == cast.input(0).dtype()) return cast.input(0);
    return b(ops::Cast{.to = to, .saturate = cast->saturate, .round_mode = cast->round_mode}, cast.input(0));
  }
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
