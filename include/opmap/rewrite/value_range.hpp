#pragma once

// Bounds on the elements of integer and bool tensors, which tell the dtypes that can hold them.

#include <algorithm>
#include <cmath>
#include <optional>

#include "opmap/core/lists.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/ops/ops.hpp"
#include "opmap/rewrite/queries.hpp"

namespace opmap::query {

/// Whether it only moves, picks or compares elements, and so gives the same in any dtype that holds them. The extreme
/// of no elements depends on the dtype.
inline bool does_no_arithmetic(const AnyNode& node) {
  if (!is_any<ops::ReduceMax, ops::ReduceMin>(node)) return only(Work::compares, node);
  const Value x = node.input(0);
  return x.has_rank() && lists::all_of(x.shape(), provably_positive);
}

/// Both ends included. Past 2^53 they are rounded, but never across a power of two.
struct ValueRange {
  double low = 0;
  double high = 0;

  [[nodiscard]] ValueRange with(const ValueRange& other) const {
    return {std::min(low, other.low), std::max(high, other.high)};
  }
};

/// The integers that a dtype holds, without a gap.
inline ValueRange whole_numbers_of(DType dtype) {
  if (dtype == boolean) return {0, 1};
  const int digits = dtype == f16    ? 11
                     : dtype == bf16 ? 8
                     : dtype == f32  ? 24
                     : dtype == f64  ? 53
                                     : static_cast<int>(bit_width(dtype)) - (is_signed_integer(dtype) ? 1 : 0);
  const double end = std::ldexp(1.0, digits);
  return {is_unsigned_integer(dtype) ? 0 : -end, end - 1};
}

inline bool holds_range(DType dtype, const ValueRange& range) {
  const ValueRange own = whole_numbers_of(dtype);
  // The low end of f64 may stand for a smaller integer that was rounded.
  return (is_float(dtype) ? range.low > own.low : range.low >= own.low) && range.high < own.high + 1;
}

/// The greatest size that an axis of it may have, or the greatest number of its elements.
inline double greatest_extent(Value value, bool of_all_axes, double greatest_size = 0x1p63) {
  if (!value.has_rank()) return greatest_size;
  double most = 1;
  for (const Dim& dim : value.shape()) {
    const auto size = static_cast<double>(bounds_of(dim).high);
    most = std::min(of_all_axes ? most * size : std::max(most, size), greatest_size);
  }
  return most;
}

/// What a node would give if integers had no bounds, from the ranges `of` its inputs.
inline std::optional<ValueRange> range_of_result(const AnyNode& node, Value result, FunctionRef<ValueRange(Value)> of,
                                                 double greatest_size = 0x1p63) {
  const Value x = node.input(0);
  if (is_any<ops::ArgMax, ops::ArgMin, ops::NonZero, ops::Shape>(node) ||
      (node.is<ops::TopK>() && result == node.output(1)))
    return ValueRange{0, greatest_extent(x, false, greatest_size)};
  if (is_any<ops::Size, ops::MaxPool>(node)) return std::nullopt;
  if (does_no_arithmetic(node)) {
    const std::string_view variable = node.schema().outputs[0].type_variable;
    ValueRange range;
    for (std::size_t k = 0; k < node.input_count(); ++k) {
      if (node.input(k) && port_at(node.schema().inputs, k)->type_variable == variable)
        range = range.with(of(node.input(k)));
    }
    return range;
  }
  if (!x || (!is_integer(x.dtype()) && x.dtype() != boolean)) return std::nullopt;
  if (node.is<ops::Cast>()) return of(x);
  if (node.is<ops::Range>()) return of(x).with(of(node.input(1)));
  if (is_any<ops::Neg, ops::Abs>(node)) {
    const ValueRange a = of(x);
    return a.with({-a.high, -a.low});
  }
  if (is_any<ops::ReduceSum, ops::CumSum>(node)) {
    const ValueRange a = of(x).with({});
    const double count = greatest_extent(x, true, greatest_size);
    return ValueRange{a.low * count, a.high * count};
  }
  if (!is_any<ops::Add, ops::Sub, ops::Mul>(node)) return std::nullopt;
  const ValueRange a = of(x);
  const ValueRange b = of(node.input(1));
  if (std::max({-a.low, a.high, -b.low, b.high}) >= 0x1p53) return std::nullopt;
  if (node.is<ops::Add>()) return ValueRange{a.low + b.low, a.high + b.high};
  if (node.is<ops::Sub>()) return ValueRange{a.low - b.high, a.high - b.low};
  const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return ValueRange{low, high};
}

/// Looks back through a bounded number of nodes.
class RangeFinder {
 public:
  /// Of an integer or bool tensor.
  ValueRange of(Value value) {
    const ValueRange any = whole_numbers_of(value.dtype());
    const auto known = value.dtype() == boolean ? std::nullopt : of_elements(value);
    const auto range = known ? known : before_wrapping(value);
    return range && holds_range(value.dtype(), *range) ? *range : any;
  }

  /// What its producer would give if integers had no bounds.
  std::optional<ValueRange> before_wrapping(Value value) {
    const auto node = value.producer();
    if (!node || --steps_left_ < 0 || !is_integer(value.dtype())) return std::nullopt;
    const auto range = range_of_result(*node, value, [&](Value input) { return of(input); });
    return range && range->low > -0x1p53 && range->high < 0x1p53 ? range : std::nullopt;
  }

 private:
  static std::optional<ValueRange> of_elements(Value value) {
    constexpr std::size_t most_elements = std::size_t{1} << 20U;
    if (const auto stated = stated_range(value))
      return ValueRange{std::ceil(stated->first), std::floor(stated->second)};
    ValueRange range;
    if (value.is_constant() && value.constant().size() <= most_elements) {
      for (const double element : value.constant().to_vector()) range = range.with({element, element});
      return range;
    }
    const auto& contents = value.type().contents;
    if (!contents) return std::nullopt;
    for (const Dim& element : *contents) {
      const DimBounds bounds = bounds_of(element);
      range = range.with({static_cast<double>(bounds.low), static_cast<double>(bounds.high)});
    }
    return range;
  }

  int steps_left_ = 24;
};

}  // namespace opmap::query
