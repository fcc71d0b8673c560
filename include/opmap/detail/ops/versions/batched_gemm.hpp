#pragma once

// From opset 29 on, Gemm's A may have any rank, and a vector gives a vector. Before, ONNX Runtime took a vector for one
// row. Rules and engines count on a matrix as the result, so ops::Gemm keeps that meaning, and the new form is loaded
// as an op of its own, as old forms are.

#include <cstdint>
#include <numeric>
#include <string>
#include <utility>

#include "opmap/detail/ops/versions/adapt_common.hpp"

namespace opmap::detail::legacy {

inline constexpr int batched_gemm_opset = 29;

struct BatchedGemm {
  std::string op;
  float alpha = 1;
  float beta = 1;
  std::int64_t transpose_a = 0;
  std::int64_t transpose_b = 0;
  static constexpr Schema schema{.domain = "opmap.legacy",
                                 .name = "BatchedGemm",
                                 .inputs = ops::Gemm::schema.inputs,
                                 .outputs = ops::Gemm::schema.outputs};
  static constexpr void attributes(auto visit) {
    visit("op", &BatchedGemm::op);
    visit("alpha", &BatchedGemm::alpha);
    visit("beta", &BatchedGemm::beta);
    visit("transA", &BatchedGemm::transpose_a);
    visit("transB", &BatchedGemm::transpose_b);
  }
};

/// alpha a' b' + beta c, for an `a` of any rank. Emits MatMul, Transpose, Mul, Add and Cast.
inline Value gemm_by_matmul(BuilderBase& b, const ops::Gemm& gemm, const AnyNode& node) {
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

inline Replacement meaning(BuilderBase& base, Node<BatchedGemm> node) {
  if (node.input(1).has_rank() && node.input(1).rank() != 2)
    throw_invalid("its input 'B' must have rank 2, but is ", node.input(1).shape());
  return gemm_by_matmul(base, {node->alpha, node->beta, node->transpose_a, node->transpose_b}, node);
}

inline constexpr OpRow batched_gemm = legacy_row<BatchedGemm>();

/// For a node of a file.
inline bool is_batched_gemm(const Draft& node) {
  return node.version->op_index == op_id<ops::Gemm> && node.version->since >= batched_gemm_opset &&
         !(node.has_rank(0) && node.rank(0) == 2);
}

/// Throws unless the opset's Gemm means what the node does.
inline void check_gemm_rank(const AnyNode& node, int opset) {
  if (node.is<BatchedGemm>() && opset < batched_gemm_opset)
    throw_unsupported("an A that may be no matrix needs opset ", batched_gemm_opset);
  if (node.is<ops::Gemm>() && opset >= batched_gemm_opset && !(node.input(0).has_rank() && node.input(0).rank() == 2))
    throw_unsupported("from opset ", batched_gemm_opset, " on, a vector as A would not give a matrix");
}

}  // namespace opmap::detail::legacy
