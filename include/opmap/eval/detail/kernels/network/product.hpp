#pragma once

#include <cstdint>

#include "opmap/core/detail/config.hpp"

namespace opmap::detail {

/// C[rows, columns] += A[rows, depth] B[depth, columns]. All are row-major, and A and B are dense.
struct Product {
  std::int64_t rows = 0;
  std::int64_t depth = 0;
  std::int64_t columns = 0;
  bool b_transposed = false;        ///< B is stored as [columns, depth].
  std::int64_t c_stride = columns;  ///< From one row of C to the next.
};

}  // namespace opmap::detail
