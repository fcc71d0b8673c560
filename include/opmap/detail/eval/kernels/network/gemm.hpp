#pragma once

#include <cstdint>

#include "opmap/detail/core/config.hpp"

namespace opmap::detail {

/// C[rows, columns] += A[rows, depth] B[depth, columns]. All are row-major, and A and B are dense.
struct Product {
  std::int64_t rows = 0;
  std::int64_t depth = 0;
  std::int64_t columns = 0;
  bool b_transposed = false;        ///< B is stored as [columns, depth].
  std::int64_t c_stride = columns;  ///< From one row of C to the next.
};

OPMAP_GATE void add_product(const Product& product, const float* a, const float* b, float* c);
OPMAP_GATE void add_product(const Product& product, const double* a, const double* b, double* c);

/// Wraps around on overflow.
OPMAP_GATE void add_product(const Product& product, const std::int64_t* a, const std::int64_t* b, std::int64_t* c);

}  // namespace opmap::detail

#ifndef OPMAP_COMPILED
#include "opmap/detail/eval/kernels/network/gemm_impl.hpp"
#endif
