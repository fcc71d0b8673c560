#pragma once

// Steps that many decompositions take. Each names the ops that the caller's `emits` must hold.

#include <numeric>
#include <vector>

#include "opmap/detail/graph/queries.hpp"
#include "opmap/detail/rewrite/rule_row.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap::detail {

/// Emits Cast.
[[gnu::noinline]] inline Value cast_to(BuilderBase& b, DType dtype, Value x) {
  return x.dtype() == dtype ? x : b(ops::Cast{.to = dtype}, x);
}

/// 16-bit floats as f32, for sums and squares that would overflow or lose digits. Emits Cast.
inline Value widened(BuilderBase& b, Value x) { return x.dtype() == f16 || x.dtype() == bf16 ? cast_to(b, f32, x) : x; }

inline double largest_finite(DType dtype) {
  if (!is_float(dtype)) throw_unsupported("the range of ", dtype, " is unknown");
  return dtype == f16    ? 0x1.FFCp15
         : dtype == bf16 ? 0x1.FEp127
         : dtype == f32  ? 0x1.FFFFFEp127
                         : 0x1.FFFFFFFFFFFFFp1023;
}

/// first, first + 1, ..., up to but not including `end`
[[gnu::noinline]] inline Ints axis_range(std::int64_t first, std::int64_t end) {
  Ints axes(static_cast<std::size_t>(std::max<std::int64_t>(end - first, 0)));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

/// Throws, and so refuses, on an axis outside the rank.
inline std::int64_t positive_axis(std::int64_t axis, std::int64_t rank) {
  if (axis < -rank || axis >= rank) throw_invalid("axis ", axis, " is outside rank ", rank);
  return axis < 0 ? axis + rank : axis;
}

inline Ints constant_axes(Value axes, std::int64_t rank) {
  Ints list = constant_ints(axes);
  for (std::int64_t& axis : list) axis = positive_axis(axis, rank);
  std::sort(list.begin(), list.end());
  if (std::adjacent_find(list.begin(), list.end()) != list.end()) throw_unsupported("the axes ", list, " repeat");
  return list;
}

inline std::optional<std::int64_t> static_extent(Value x, const Ints& axes) {
  Shape dims;
  for (const std::int64_t axis : axes) dims.push_back(x.dim(axis));
  const auto sizes = static_sizes(dims);
  return sizes ? std::optional(static_cast<std::int64_t>(element_count(*sizes))) : std::nullopt;
}

/// The product of x's sizes on `axes`, as an i64 list of one or as a scalar. `shape` is Shape(x). Emits Gather and Mul.
inline Value extent(BuilderBase& b, Value x, Value shape, const Ints& axes, bool as_list) {
  const auto number = [&](std::int64_t value) {
    return b.constant(Tensor::of(i64, as_list ? Ints{1} : Ints{}, Ints{value}));
  };
  Value product;
  Ints fixed;
  for (const std::int64_t axis : axes) {
    if (x.dim(axis).is_constant()) {
      fixed.push_back(axis);
      continue;
    }
    const Value size = b(ops::Gather{}, shape, number(axis));
    product = product ? b(ops::Mul{}, product, size) : size;
  }
  const std::int64_t factor = *static_extent(x, fixed);
  if (!product) return number(factor);
  return factor == 1 ? product : b(ops::Mul{}, product, number(factor));
}

}  // namespace opmap::detail
