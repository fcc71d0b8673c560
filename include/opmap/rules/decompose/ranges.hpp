#pragma once

// Range, from other ops; and what exporters write for it before opset 11.

#include <cmath>

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

using RangeCounting =
    OpSet<ops::Add, ops::Sub, ops::Div, ops::Max, ops::Less, ops::Where, ops::Ceil, ops::Cast, ops::Reshape>;

/// The number of its elements, as an i64 list.
inline Term<RangeCounting> range_length(Builder<RangeCounting> b, Node<ops::Range> range) {
  // ONNX Runtime subtracts floats in f64. A rounded span could lose the last element.
  const Value start = range.input(0);
  const DType dtype = is_integer(start.dtype()) ? i64 : single_number(start) == 0 ? start.dtype() : f64;
  const auto span = b.term(range.input(1)).to(dtype) - b.term(start).to(dtype);
  const auto delta = b.term(range.input(2)).to(dtype);
  const auto steps = dtype == i64 ? (span + (delta + where(delta > 0, b.integer(-1), 1))) / delta : ceil(span / delta);
  return max(steps, 0).to(i64).through(ops::Reshape{}, Ints{1});
}

/// range(start, limit, delta) = start + the running sum of as many deltas, for integers
struct RangeAsCumSum {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<RangeCounting, ops::Expand, ops::CumSum>;
  static Replacement apply(Builder<emits>& b, Node<ops::Range> range) {
    const DType dtype = range.input(0).dtype();
    if (!is_integer(dtype)) return refuse("a running sum of floats would drift");
    const auto deltas = b.term(range.input(2)).to(i64).through(ops::Expand{}, range_length(b, range));
    return (deltas.through(ops::CumSum{.exclusive = 1}, 0) + b.term(range.input(0)).to(i64)).to(dtype);
  }
};

/// range(start, limit, delta) = start + delta * nonzero(as many ones)
struct RangeAsNonZero {
  using emits = JoinOps<RangeCounting, ops::Expand, ops::NonZero, ops::Squeeze, ops::Mul>;
  static Replacement apply(Builder<emits>& b, Node<ops::Range> range) {
    const DType dtype = range.input(0).dtype();
    if (dtype == f16 || dtype == bf16) return refuse("it counts in a wider dtype");
    const auto has_few_digits = [](double delta) { return std::fmod(delta, 0x1p-8) == 0; };
    if (is_float(dtype) && !constant_where(range.input(2), has_few_digits))
      return refuse("rounding may decide its length, as delta is no constant multiple of 1/256");
    const auto ones = b.term(1, f32).through(ops::Expand{}, range_length(b, range));
    const auto numbers = ones.through(ops::NonZero{}).squeeze({0}).to(is_float(dtype) ? dtype : i64);
    const auto beside_them = [&](Value scalar) { return b.term(scalar).to(numbers.dtype()); };
    return (numbers * beside_them(range.input(2)) + beside_them(range.input(0))).to(dtype);
  }
};

/// nonzero(a list of n ones) = [range(n)]
struct NonZeroOfOnesAsRange {
  static constexpr auto accuracy = Accuracy::exact;
  static constexpr bool is_special_case = true;
  using emits = OpSet<ops::Range, ops::Shape, ops::Gather, ops::Unsqueeze>;
  static Replacement apply(Builder<emits>& b, Node<ops::NonZero> search) {
    const auto x = b.term(search.input(0));
    if (x.rank() != 1 || uniform_value(x).value_or(0) == 0) return refuse("its operand is no list of ones");
    return b.count_to(x.size(0)).unsqueeze({0});
  }
};

}  // namespace opmap::rules
