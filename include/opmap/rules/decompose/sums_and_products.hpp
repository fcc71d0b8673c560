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

/// cumsum(x) = x times a triangle of ones, where x is finite: integers, or floats that were cast from them. An axis
/// that may be long is cut into blocks, and each block adds the totals of those before it.
struct CumSumAsMatMul {
  using emits = JoinOps<IndexArithmetic, ops::Not, ops::Transpose, ops::MatMul>;
  static Replacement apply(Builder<emits>& b, Node<ops::CumSum> sum) {
    constexpr std::int64_t longest_triangle = 4096;
    const auto x = b.term(sum.input(0));
    const auto cast = x.produced_by<ops::Cast>();
    const DType source = cast ? cast->input(0).dtype() : x.dtype();
    if (!is_integer(x.dtype()) && source != boolean && (!is_integer(source) || x.dtype() == f16))
      return refuse("an infinity or NaN would spoil the sums before it");
    const std::int64_t axis = positive_axis(sum.input(1).constant().at<std::int64_t>(0), x.rank());
    const auto rows = x.transpose(moving_axis(x.rank(), axis, -1));
    const auto n = x.size(axis);
    const auto y = at_most(x, x.dim(axis), longest_triangle) ? by_triangle(rows, n, *sum) : by_blocks(rows, n, *sum);
    return y.transpose(moving_axis(x.rank(), -1, axis));
  }

 private:
  using Array = Term<emits>;

  /// Along the last axis, which has the size n.
  static Array by_triangle(const Array& x, const Array& n, const ops::CumSum& op) {
    auto total = x.builder().count_to(n);
    auto summand = as_column(total);
    if (op.reverse != 0) std::swap(summand, total);
    return matmul(x, (op.exclusive != 0 ? summand < total : ~(total < summand)).to(x.dtype()));
  }

  static Array by_blocks(const Array& x, const Array& n, const ops::CumSum& op) {
    auto b = x.builder();
    const std::int64_t last = x.rank() - 1;
    const auto in_order = [&](const Array& place) { return op.reverse != 0 ? n - 1 - place : place; };
    // This is near enough to sqrt(n) that, up to n = 2^29, neither triangle has over 4096 + 9 n elements.
    const auto width = min(n / 64 + 1, n / 8192 + 512);
    const auto count = (n + width - 1) / width;
    // The last block is filled up with copies, which no total that is kept includes.
    const auto places = min(as_column(b.count_to(count) * width) + b.count_to(width), n - 1);
    const auto blocks = x.gather(last, in_order(places));
    const auto within = by_triangle(blocks, width, {.exclusive = op.exclusive});
    const auto totals = (op.exclusive != 0 ? within + blocks : within).gather(last + 1, width - 1);
    const auto before = by_triangle(totals, count, {.exclusive = 1});
    const auto y = within + before.reshape(joined(x.sizes(0, last), {count, b.integer(1)}));
    return y.reshape(joined(x.sizes(0, last), {count * width})).gather(last, in_order(b.count_to(n)));
  }
};

}  // namespace opmap::rules
