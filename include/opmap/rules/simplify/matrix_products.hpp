#pragma once

// Between MatMul and Gemm, whichever takes fewer nodes.

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/simplify/operands.hpp"

namespace opmap::rules {
namespace algebra {

/// Throws, and so refuses, unless a Gemm can compute this product. Its factors are floats, which would round integers.
inline void require_plain_product(const AnyNode& node) {
  const auto gemm = node.as<ops::Gemm>();
  const bool scales = gemm && ((*gemm)->alpha != 1 || (*gemm)->beta != 1);
  if (!is_float(node.output().dtype()) && (scales || has_quirk(node, Quirk::lacks_rare_dtypes)))
    throw_unsupported("it computes in ", node.output().dtype());
  if (is_dequantized(node.input(1))) throw_unsupported("its weights are quantized");
}

/// The Gemm that a Gemm or a MatMul is. Throws, and so refuses, if there is none.
inline ops::Gemm as_gemm(const AnyNode& node) {
  require_plain_product(node);
  if (node.input(0).rank() != 2 || node.input(1).rank() != 2) throw_unsupported("Gemm takes matrices only");
  return node.is<ops::Gemm>() ? **node.as<ops::Gemm>() : ops::Gemm{};
}

inline constexpr auto any_product = named<"product">(either(is<ops::MatMul, "matmul">(), is<ops::Gemm, "gemm">()));

}  // namespace algebra

/// a b + c = gemm(a, b, c), for matrices
struct FoldAddIntoGemm {
  static constexpr auto pattern = is<ops::Add>(algebra::any_product, var<"c">);
  using emits = OpSet<ops::Gemm>;

  static bool applies(const AnyNode& sum) { return !sum.output().has_rank() || sum.output().rank() == 2; }

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode node = *get<"product">(match).producer();
    const Value c = get<"c">(match);
    ops::Gemm gemm = algebra::as_gemm(node);
    if (node.input(2) || c == node.output()) return refuse("it has a bias already, or is its own");
    if (!broadcasts_into(c, node.output())) return refuse("the addend may broadcast the product");
    gemm.beta = 1;
    return b(gemm, node.input(0), node.input(1), c);
  }
};

/// transpose(a) b = gemm(a, b, transA), and likewise for b
struct FoldTransposeIntoGemm {
  static constexpr auto transposed = is<ops::Transpose, "transpose">();
  static constexpr auto pattern = named<"product">(
      either(is<ops::MatMul>(transposed, var<"b">), is<ops::MatMul>(var<"a">, transposed),
             is<ops::Gemm, "gemm">(transposed, var<"b">), is<ops::Gemm, "gemm">(var<"a">, transposed)));
  using emits = OpSet<ops::Gemm>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode node = *get<"product">(match).producer();
    const Node<ops::Transpose> transpose = get<"transpose">(match);
    ops::Gemm gemm = algebra::as_gemm(node);
    if (transpose->perm != Ints{1, 0}) return refuse("it does not swap the axes");
    const bool is_left = !get<"a">(match);
    std::int64_t& flag = is_left ? gemm.transA : gemm.transB;
    flag = flag != 0 ? 0 : 1;
    Values inputs = node.inputs();
    inputs[is_left ? 0 : 1] = transpose.input(0);
    return b(gemm, inputs);
  }
};

/// reshape(reshape(x, [-1, k]) w + c, [..., n]) = x w + c, where x is [..., k]
struct RemoveReshapesAroundProduct {
  static constexpr auto rows = either(is<ops::Reshape, "inner">(var<"x">), is<ops::Flatten, "flatten">(var<"x">));
  static constexpr auto pattern = is<ops::Reshape, "outer">(
      named<"product">(either(is<ops::MatMul>(shared(rows), var<"w">), is<ops::Gemm, "gemm">(rows, var<"w">))));
  using emits = OpSet<ops::MatMul, ops::Add>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode node = *get<"product">(match).producer();
    const ops::Gemm gemm = algebra::as_gemm(node);
    const Value x = get<"x">(match), c = node.input(2);
    Value w = get<"w">(match);
    if (gemm.transA != 0 || gemm.alpha != 1 || (c && gemm.beta != 1)) return refuse("it also transposes or scales");
    if (c && c.rank() == 2 && c.dim(0) != 1) return refuse("its bias varies by row");
    if (x.rank() < 2 || !same_size(x, x.dim(-1), node.input(0).dim(1)))
      return refuse("it multiplies other rows than x has");
    Shape expected = x.shape();
    expected.back() = node.output().dim(1);
    if (!has_sizes(get<"outer">(match).output(), expected)) return refuse("the result has other leading axes than x");
    if (gemm.transB != 0) {
      if (!algebra::is_cheap_to_change(w)) return refuse("its large weights are shared");
      w = b.constant(b.compute(ops::Transpose{}, w).constant(), w);
    }
    const Value y = b(ops::MatMul{}, x, w);
    return c ? b(ops::Add{}, y, c) : y;
  }
};

/// reshape(reshape(x) w + c, s) = reshape(gemm(reshape(x, [-1, k]), w, c), s)
struct FoldAddIntoGemmBetweenReshapes {
  static constexpr auto pattern = is<ops::Reshape, "outer">(
      is<ops::Add>(is<ops::MatMul, "matmul">(is<ops::Reshape, "inner">(var<"x">), var<"w">), var<"c">), constant<"s">);
  using emits = OpSet<ops::Reshape, ops::Gemm>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Node<ops::Reshape> outer = get<"outer">(match);
    const Value w = get<"w">(match), c = get<"c">(match);
    algebra::require_plain_product(get<"matmul">(match));
    const std::int64_t k = w.rank() == 2 ? w.dim(0).constant().value_or(0) : 0;
    if (k == 0 || c.rank() > 1 || !broadcasts_into(c, w)) return refuse("it is no matrix with a bias for each column");
    const Ints target = constant_ints(get<"s">(match));
    if (outer->allowzero == 0 && count_of(target, 0) > 0)
      return refuse("the last Reshape copies a size of the product");
    const Value rows = b(ops::Reshape{}, get<"x">(match), Ints{-1, k});
    return b(*outer, b(ops::Gemm{}, rows, w, c), get<"s">(match));
  }
};

}  // namespace opmap::rules
