#pragma once

#include <cstdint>

#include "opmap/core/detail/config.hpp"
#include "opmap/eval/detail/kernels/network/product.hpp"
#include "opmap/graph/kernel.hpp"

namespace opmap::detail {

OPMAP_COMPILED_ONCE void add_product(const Product& product, const float* a, const float* b, float* c);
OPMAP_COMPILED_ONCE void add_product(const Product& product, const double* a, const double* b, double* c);

/// Wraps around on overflow.
OPMAP_COMPILED_ONCE void add_product(const Product& product, const std::int64_t* a, const std::int64_t* b,
                                     std::int64_t* c);

/// The same for a kernel, whose work is counted. Floats are multiplied several at a time.
template <class T>
void add_product(const KernelCall& call, const Product& product, const T* a, const T* b, T* c) {
  constexpr double steps_per_call = 32, steps_per_term = std::is_integral_v<T> ? 1 : 0.25;
  const auto rows = static_cast<double>(product.rows), depth = static_cast<double>(product.depth),
             columns = static_cast<double>(product.columns);
  call.spend(steps_per_call + (steps_per_term * (rows + 2) * (depth + 2) * (columns + 2)));
  add_product(product, a, b, c);
}

}  // namespace opmap::detail

#ifndef OPMAP_COMPILED
#include "opmap/eval/detail/kernels/network/gemm_impl.hpp"
#endif
