#pragma once

// A weight that is computed from others whenever it is needed, a few rows at a time.

#include <cstdint>
#include <functional>
#include <vector>

#include "opmap/core/tensor.hpp"

namespace opmap {

/// A row is a position along the first axis.
struct RowFormula {
  struct Operand {
    Tensor tensor;
    bool is_cut = false;  ///< Each part of the result needs only the same part of this operand.
  };

  /// What a few successive parts of the result are computed from.
  struct Slab {
    std::vector<Tensor> operands;  ///< Of one that is cut, only these parts.
    std::int64_t first_row = 0;
    Ints shape;  ///< Of the tensor to return.
  };

  /// The rows of the result, and those of each operand that is cut, fall into so many equal parts.
  std::int64_t parts = 1;
  std::vector<Operand> operands;
  /// It owns all that it reads, gives the same every time, and may be called by several threads at once.
  std::function<Tensor(const Slab&)> compute;
  /// It does the same to each element of its one operand, and so takes those in any shape and order.
  bool is_pointwise = false;
};

}  // namespace opmap
