#pragma once

// Steps that many decompositions take. Each names the ops that the caller's `emits` must hold.

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

/// Emits Cast.
[[gnu::noinline]] inline Value cast_to(BuilderBase& b, DType dtype, Value x) {
  return x.dtype() == dtype ? x : b(ops::Cast{.to = dtype}, x);
}

/// 16-bit floats as f32, for sums and squares that would overflow or lose digits. Emits Cast.
inline Value widened(BuilderBase& b, Value x) { return x.dtype() == f16 || x.dtype() == bf16 ? cast_to(b, f32, x) : x; }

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

}  // namespace opmap::rules
