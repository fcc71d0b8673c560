#pragma once

// Declares the reference decompositions of ONNX Runtime's ops, which are compiled once.

#include "opmap/targets/microsoft/attention_ops.hpp"
#include "opmap/targets/microsoft/fused_ops.hpp"
#include "opmap/targets/microsoft/quantized_ops.hpp"

namespace opmap {
namespace microsoft {

using LinearOps =
    OpSet<ops::Conv, ops::Gemm, ops::Add, ops::Relu, ops::Tanh, ops::Sigmoid, ops::LeakyRelu, ops::HardSigmoid,
          ops::Clip, ops::Elu, ops::Selu, ops::Softplus, ops::Softsign, ops::ThresholdedRelu>;

/// Arithmetic, comparisons and data movement, and `More`.
template <class... More>
using TensorOpsAnd =
    OpSet<ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Max, ops::Equal, ops::Less, ops::And, ops::Not, ops::Where,
          ops::Cast, ops::MatMul, ops::ReduceSum, ops::Shape, ops::Reshape, ops::Unsqueeze, ops::Transpose, ops::Concat,
          ops::Slice, ops::Pad, ops::Expand, ops::Gather, ops::Range, More...>;

using RotaryEmbeddingOps = TensorOpsAnd<ops::RotaryEmbedding>;
using AttentionOps = TensorOpsAnd<ops::Attention, ops::RotaryEmbedding, ops::Softmax, ops::Tanh, ops::Sqrt>;
using QLinearOps =
    TensorOpsAnd<ops::DequantizeLinear, ops::QuantizeLinear, ops::Sigmoid, ops::LeakyRelu, ops::ReduceMean>;

/// The bytes of B are taken apart by arithmetic, which every opset has, and stay packed in the file.
struct NBitsByArithmetic {
  using emits = microsoft::TensorOpsAnd<ops::Floor>;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b, Node<MatMulNBits> node);
};

/// The same bytes are a tensor of u2, u4 or u8, for DequantizeLinear in blocks.
struct NBitsAsDequantize {
  using emits = microsoft::TensorOpsAnd<ops::DequantizeLinear>;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b, Node<MatMulNBits> node);
};

}  // namespace microsoft

template <>
struct Decomposition<microsoft::MatMulNBits> : Routes<microsoft::NBitsByArithmetic, microsoft::NBitsAsDequantize> {};

template <>
struct Decomposition<microsoft::FusedConv> {
  using emits = microsoft::LinearOps;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b, Node<microsoft::FusedConv> node);
};

template <>
struct Decomposition<microsoft::FusedGemm> {
  using emits = microsoft::LinearOps;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b, Node<microsoft::FusedGemm> node);
};

template <>
struct Decomposition<microsoft::FusedMatMul> {
  using emits = OpSet<ops::Transpose, ops::MatMul, ops::Mul>;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b, Node<microsoft::FusedMatMul> node);
};

template <>
struct Decomposition<microsoft::Gelu> {
  using emits = OpSet<ops::Gelu>;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b, Node<microsoft::Gelu> node);
};

template <>
struct Decomposition<microsoft::BiasGelu> {
  using emits = OpSet<ops::Add, ops::Gelu>;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b, Node<microsoft::BiasGelu> node);
};

template <>
struct Decomposition<microsoft::FastGelu> {
  using emits = OpSet<ops::Add, ops::Gelu>;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b, Node<microsoft::FastGelu> node);
};

template <>
struct Decomposition<microsoft::QuickGelu> {
  using emits = OpSet<ops::Swish>;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b, Node<microsoft::QuickGelu> node);
};

template <>
struct Decomposition<microsoft::SkipLayerNormalization> {
  using emits = OpSet<ops::Add, ops::LayerNormalization>;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b, Node<microsoft::SkipLayerNormalization> node);
};

template <>
struct Decomposition<microsoft::SkipSimplifiedLayerNormalization> {
  using emits = OpSet<ops::Add, ops::RMSNormalization, ops::Cast, ops::Mul, ops::ReduceMean, ops::Pow>;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b,
                                               Node<microsoft::SkipSimplifiedLayerNormalization> node);
};

template <>
struct Decomposition<microsoft::LayerNormalization> {
  using emits = OpSet<ops::LayerNormalization, ops::Cast>;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b, Node<microsoft::LayerNormalization> node);
};

template <>
struct Decomposition<microsoft::SimplifiedLayerNormalization> {
  using emits = OpSet<ops::RMSNormalization, ops::Cast, ops::Mul, ops::Add, ops::ReduceMean, ops::Pow>;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b, Node<microsoft::SimplifiedLayerNormalization> node);
};

template <>
struct Decomposition<microsoft::EmbedLayerNormalization> {
  using emits = microsoft::TensorOpsAnd<ops::LayerNormalization>;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b, Node<microsoft::EmbedLayerNormalization> node);
};

template <>
struct Decomposition<microsoft::RotaryEmbedding> {
  using emits = microsoft::RotaryEmbeddingOps;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b, Node<microsoft::RotaryEmbedding> node);
};

template <>
struct Decomposition<microsoft::Attention> {
  using emits = microsoft::AttentionOps;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b, Node<microsoft::Attention> node);
};

template <>
struct Decomposition<microsoft::MultiHeadAttention> {
  using emits = microsoft::AttentionOps;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b, Node<microsoft::MultiHeadAttention> node);
};

template <>
struct Decomposition<microsoft::GroupQueryAttention> {
  using emits = microsoft::AttentionOps;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b, Node<microsoft::GroupQueryAttention> node);
};

template <>
struct Decomposition<microsoft::QGemm> {
  using emits = microsoft::TensorOpsAnd<ops::MatMulInteger, ops::QuantizeLinear>;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b, Node<microsoft::QGemm> node);
};

template <>
struct Decomposition<microsoft::QLinearAdd> {
  using emits = microsoft::QLinearOps;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b, Node<microsoft::QLinearAdd> node);
};

template <>
struct Decomposition<microsoft::QLinearMul> {
  using emits = microsoft::QLinearOps;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b, Node<microsoft::QLinearMul> node);
};

template <>
struct Decomposition<microsoft::QLinearSigmoid> {
  using emits = microsoft::QLinearOps;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b, Node<microsoft::QLinearSigmoid> node);
};

template <>
struct Decomposition<microsoft::QLinearLeakyRelu> {
  using emits = microsoft::QLinearOps;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b, Node<microsoft::QLinearLeakyRelu> node);
};

template <>
struct Decomposition<microsoft::QLinearGlobalAveragePool> {
  using emits = microsoft::QLinearOps;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b, Node<microsoft::QLinearGlobalAveragePool> node);
};

}  // namespace opmap
