#pragma once

// Gemm as other ops, for its decomposition and for the forms that only old opsets have.

#include <numeric>

#include "opmap/graph/builder.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap {

using GemmSteps = OpSet<ops::MatMul, ops::Transpose, ops::Mul, ops::Add, ops::Cast>;

/// alpha a' b' + beta c, for an `a` of any rank.
inline Value gemm_by_matmul(Builder<GemmSteps> b, const ops::Gemm& gemm, const AnyNode& node) {
  const DType dtype = node.input(0).dtype();
  const bool adds = node.input(2) && gemm.beta != 0;
  const bool is_scaled = gemm.alpha != 1 || (adds && gemm.beta != 1);
  // Before its factor, a term may be too large for 16 bits.
  const bool widens = is_scaled && (dtype == f16 || dtype == bf16);
  const auto operand = [&](std::size_t index) {
    return widens ? b(ops::Cast{.to = f32}, node.input(index)) : node.input(index);
  };
  const auto times = [&](Value x, float factor) { return factor == 1 ? x : b(ops::Mul{}, x, factor); };

  Value left = operand(0);
  if (gemm.transA != 0 && left.rank() > 1) {
    Ints perm(left.shape().size());
    std::iota(perm.begin(), perm.end(), std::int64_t{0});
    std::swap(perm[perm.size() - 2], perm.back());
    left = b(ops::Transpose{.perm = perm}, left);
  }
  const Value right = gemm.transB != 0 ? b(ops::Transpose{.perm = Ints{1, 0}}, operand(1)) : operand(1);
  Value y = times(b(ops::MatMul{}, left, right), gemm.alpha);
  if (adds) y = b(ops::Add{}, y, times(operand(2), gemm.beta));
  return widens ? b(ops::Cast{.to = dtype}, y) : y;
}

}  // namespace opmap
