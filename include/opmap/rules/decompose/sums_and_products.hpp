#pragma once

// MatMul and CumSum, for the engine that lacks one.

#include <algorithm>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/indices.hpp"

namespace opmap::rules {

/// matmul(x, w) = gemm(x with its leading axes merged, w); a few products of a stack are one Gemm each
struct MatMulAsGemm {
  using emits = JoinOps<IndexArithmetic, ops::Gemm>;
  static constexpr std::int64_t max_products = 64;
  static Replacement apply(Builder<emits>& b, Node<ops::MatMul> product) {
    const auto x = b.term(product.input(0));
    const auto w = b.term(product.input(1));
    const auto rows = x.sizes(0, x.rank() - 1);
    if (w.rank() <= 2) {
      const auto matrix = x.merge(0, x.rank() - 1);
      const auto y = matrix.through(ops::Gemm{}, w.merge(1, w.rank()));
      return y.reshape(joined(rows, w.sizes(1)));
    }
    const std::int64_t stack_rank = w.rank() - 2;
    const auto count = static_extent(w, axis_range(0, stack_rank));
    if (!count || *count < 1 || *count > max_products || x.rank() != w.rank() ||
        !std::equal(x.shape().begin(), x.shape().end() - 2, w.shape().begin())) {
      return refuse("the stacks must have equal static sizes, and from 1 to ", max_products, " matrices");
    }
    const auto lefts = x.merge(0, stack_rank);
    const auto rights = w.merge(0, stack_rank);
    Terms<emits> products;
    for (const std::int64_t k : axis_range(0, *count)) {
      const auto left = lefts.gather(0, k);
      products.push_back(left.through(ops::Gemm{}, rights.gather(0, k)));
    }
    return concat(0, products).reshape(joined(rows, {w.size(-1)}));
  }
};

/// cumsum(x) = x times a triangle of ones, where x is finite: integers, or floats that were cast from them
struct CumSumAsMatMul {
  using emits = JoinOps<IndexArithmetic, ops::Not, ops::Transpose, ops::MatMul>;
  static Replacement apply(Builder<emits>& b, Node<ops::CumSum> sum) {
    constexpr std::int64_t max_size = 4096;
    const auto x = b.term(sum.input(0));
    const auto cast = x.produced_by<ops::Cast>();
    const DType source = cast ? cast->input(0).dtype() : x.dtype();
    if (!is_integer(x.dtype()) && source != boolean && (!is_integer(source) || x.dtype() == f16))
      return refuse("an infinity or NaN would spoil the sums before it");
    const std::int64_t axis = positive_axis(sum.input(1).constant().at<std::int64_t>(0), x.rank());
    if (x.dim(axis).constant() > max_size) return refuse("the axis is longer than ", max_size);
    auto total = b.count_to(x.size(axis));
    auto summand = as_column(total);
    if (sum->reverse != 0) std::swap(summand, total);
    const auto triangle = (sum->exclusive != 0 ? summand < total : ~(total < summand)).to(x.dtype());
    const auto y = matmul(x.transpose(moving_axis(x.rank(), axis, -1)), triangle);
    return y.transpose(moving_axis(x.rank(), -1, axis));
  }
};

}  // namespace opmap::rules
