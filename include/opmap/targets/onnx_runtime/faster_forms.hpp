#pragma once

// Other spellings of a node that ONNX Runtime runs faster. Each gives the same numbers.

#include "opmap/rewrite/language.hpp"
#include "opmap/targets/onnx_runtime/rules.hpp"

namespace opmap::microsoft {

/// layer_norm(x + skip) = layer_norm(sum(x, skip)). Of an Add, ONNX Runtime makes a SkipLayerNormalization, which in
/// 1.32 takes four times as long as its steps.
struct ResidualAsSum {
  static constexpr auto pattern = named<"y">(is<ops::Add>(var<"x">, var<"skip">));
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Sum>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value x = get<"x">(match), skip = get<"skip">(match), y = get<"y">(match);
    const auto normalizes = [](const AnyNode& user) {
      const bool centers = user.is<ops::Sub>() && comes_from<ops::ReduceMean>(user.input(1));
      return centers || is_any<ops::LayerNormalization, LayerNormalization>(user);
    };
    if (!any_of(y.users(), normalizes)) return refuse("no layer normalization reads it");
    if (y.dtype() != f32 || x.rank() != 3 || skip.rank() != 3 || !y.dim(2).is_constant())
      return refuse("the runtime does not fuse it");
    // A file gives any other size a new name at each value, so the runtime cannot tell that the shapes are equal.
    const auto is_plain = [](const Dim& size) { return size.is_constant() || size.symbol_name(); };
    if (!all_of(y.shape(), is_plain)) return refuse("the runtime does not fuse it, and its Add is faster than its Sum");
    return b(ops::Sum{}, x, skip);
  }
};

/// x^2 = x x, except in a mean of squares, where ONNX Runtime knows a normalization by its Pow
struct SquareAsProduct {
  static constexpr auto pattern = named<"y">(is<ops::Pow>(var<"x">, scalar(2)));
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Mul>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value x = get<"x">(match);
    if (x.dtype() != f32) return refuse("it is not in f32");
    if (any_of(get<"y">(match).users(), [](const AnyNode& user) { return user.is<ops::ReduceMean>(); }))
      return refuse("it may be part of a normalization");
    return square(b.term(x));
  }
};

/// a transpose(k) = fused_matmul(a, transpose(k) with its last two axes swapped), where that Transpose copies whole
/// rows
struct TransposeWholeRows {
  static constexpr auto pattern = named<"y">(any_matmul);
  using emits = OpSet<FusedMatMul, ops::Transpose>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode product = *get<"y">(match).producer();
    const auto transpose = product.input(1).produced_by<ops::Transpose>();
    if (!transpose || product.input(1).use_count() > 1) return refuse("no operand is transposed for it alone");
    Ints perm = (*transpose)->perm.value_or(Ints());
    FusedMatMul fused = matmul_attributes(product);
    if (perm.size() < 4 || perm[0] != 0 || perm[perm.size() - 2] != std::ssize(perm) - 1)
      return refuse("the Transpose does not take the last axis one place forward");
    if (product.input(0).rank() < 2 || fused.transBatchA || fused.transBatchB)
      return refuse("it is no plain product of matrices");
    std::swap(perm[perm.size() - 2], perm.back());
    fused.transB = !fused.transB;
    return b(fused, product.input(0), b.term(transpose->input(0)).transpose(perm));
  }
};

}  // namespace opmap::microsoft
