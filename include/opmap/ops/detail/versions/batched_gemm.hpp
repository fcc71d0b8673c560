#pragma once

// From opset 29 on, Gemm's A may have any rank, and a vector gives a vector. Before, ONNX Runtime took a vector for one
// row. Rules and engines count on a matrix as the result, so ops::Gemm keeps that meaning, and the new form is loaded
// as an op of its own, as old forms are.

#include <cstdint>
#include <string>

#include "opmap/ops/detail/versions/adapt_common.hpp"
#include "opmap/ops/gemm_steps.hpp"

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

inline Replacement decompose(BuilderBase& base, Node<BatchedGemm> node) {
  if (node.input(1).has_rank() && node.input(1).rank() != 2)
    throw_invalid("its input 'B' must have rank 2, but is ", node.input(1).shape());
  return gemm_by_matmul(Builder<GemmSteps>(base), {node->alpha, node->beta, node->transpose_a, node->transpose_b},
                        node);
}

inline constexpr OpDescriptor batched_gemm = legacy_descriptor<BatchedGemm>();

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
