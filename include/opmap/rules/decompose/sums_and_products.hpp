#pragma once

// MatMul and CumSum, for the engine that lacks one.

#include <algorithm>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/lengths.hpp"

namespace opmap::rules {

/// matmul(x, w) = gemm(x with its leading axes merged, w); a few products of a stack are one Gemm each
struct MatMulAsGemm {
  using emits = arrays::SizingAnd<ops::Gemm>;
  static constexpr std::int64_t max_products = 64;
  static Replacement apply(Builder<emits>& b, Node<ops::MatMul> product) {
    using namespace arrays;
    Sizer s(b);
    const Value x = product.input(0);
    const Value w = product.input(1);
    const Lengths left = s.sizes(x);
    const Lengths right = s.sizes(w);
    if (w.rank() <= 2) {
      const Lengths rows = span_of(left, 0, x.rank() - 1);
      const Value matrix = s.reshape(x, {volume_of(rows), left.back()});
      const Value y = b(ops::Gemm{}, matrix, s.reshape(w, {nth(right, 0), volume_of(right, 1)}));
      return s.reshape(y, joined(rows, span_of(right, 1)));
    }
    const auto count = static_extent(w, axis_range(0, w.rank() - 2));
    if (!count || *count < 1 || *count > max_products || x.rank() != w.rank() ||
        !std::equal(x.shape().begin(), x.shape().end() - 2, w.shape().begin())) {
      return refuse("the stacks must have equal static sizes, and from 1 to ", max_products, " matrices");
    }
    const Value lefts = s.reshape(x, joined({*count}, span_of(left, x.rank() - 2)));
    const Value rights = s.reshape(w, joined({*count}, span_of(right, w.rank() - 2)));
    Values products;
    for (const std::int64_t k : axis_range(0, *count)) {
      const Value matrix = b(ops::Gather{}, lefts, k);
      products.push_back(b(ops::Gemm{}, matrix, b(ops::Gather{}, rights, k)));
    }
    return s.reshape(b(ops::Concat{.axis = 0}, products), joined(span_of(left, 0, x.rank() - 1), {right.back()}));
  }
};

/// cumsum(x) = x times a triangle of ones, where x is finite: integers, or floats that were cast from them
struct CumSumAsMatMul {
  using emits = arrays::SizingAnd<ops::Not, ops::Transpose, ops::MatMul>;
  static Replacement apply(Builder<emits>& b, Node<ops::CumSum> sum) {
    using namespace arrays;
    constexpr std::int64_t max_size = 4096;
    const Value x = sum.input(0);
    const auto cast = x.produced_by<ops::Cast>();
    const DType source = cast ? cast->input(0).dtype() : x.dtype();
    if (!is_integer(x.dtype()) && source != boolean && (!is_integer(source) || x.dtype() == f16))
      return refuse("an infinity or NaN would spoil the sums before it");
    const std::int64_t axis = positive_axis(sum.input(1).constant().at<std::int64_t>(0), x.rank());
    if (x.dim(axis).constant() > max_size) return refuse("the axis is longer than ", max_size);
    Sizer s(b);
    const Length n = s.size(x, axis);
    Value term = s.count_to(n, 1);
    Value total = s.count_to(n);
    if (sum->reverse != 0) std::swap(term, total);
    const Value counts = sum->exclusive != 0 ? b(ops::Less{}, term, total) : b(ops::Not{}, b(ops::Less{}, total, term));
    const Value triangle = b(ops::Cast{.to = x.dtype()}, counts);
    const Value y = b(ops::MatMul{}, permuted(b, x, moving_axis(x.rank(), axis, -1)), triangle);
    return permuted(b, y, moving_axis(x.rank(), -1, axis));
  }
};

}  // namespace opmap::rules
