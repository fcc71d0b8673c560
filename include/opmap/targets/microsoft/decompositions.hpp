#pragma once

// Declares the reference decompositions of ONNX Runtime's ops, which are compiled once.

#include "opmap/targets/microsoft/attention_ops.hpp"
#include "opmap/targets/microsoft/expert_ops.hpp"
#include "opmap/targets/microsoft/fused_ops.hpp"
#include "opmap/targets/microsoft/low_bit_ops.hpp"
#include "opmap/targets/microsoft/quantized_ops.hpp"
#include "opmap/targets/microsoft/twin_ops.hpp"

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

template <class... More>
using AttentionOpsAnd = TensorOpsAnd<ops::Attention, ops::RotaryEmbedding, ops::Softmax, ops::Tanh, ops::Sqrt, More...>;
template <class... More>
using QuantizedOpsAnd = TensorOpsAnd<ops::DequantizeLinear, ops::QuantizeLinear, More...>;

using RmsNormOps = OpSet<ops::RMSNormalization, ops::Cast, ops::Mul, ops::Add, ops::ReduceMean, ops::Pow>;
using GroupNormOps = OpSet<ops::GroupNormalization, ops::Swish, ops::Add, ops::Cast, ops::Transpose, ops::Unsqueeze>;
using EmbeddingOps = TensorOpsAnd<ops::LayerNormalization>;
using RotaryEmbeddingOps = TensorOpsAnd<ops::RotaryEmbedding>;
using AttentionOps = AttentionOpsAnd<>;
using QuantizedOps = QuantizedOpsAnd<>;
using IntegerProductOps = TensorOpsAnd<ops::MatMulInteger>;
using ExpertOps = TensorOpsAnd<ops::Softmax, ops::TopK, ops::Relu, ops::Gelu, ops::Swish, ops::Clip, ops::Floor>;

OPMAP_COMPILED_ONCE Replacement decompose(Builder<LinearOps>& b, Node<FusedConv> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<LinearOps>& b, Node<FusedGemm> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::Transpose, ops::MatMul, ops::Mul>>& b,
                                          Node<FusedMatMul> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::Gelu>>& b, Node<Gelu> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::Add, ops::Gelu>>& b, Node<BiasGelu> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::Add, ops::Gelu>>& b, Node<FastGelu> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::Swish>>& b, Node<QuickGelu> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::Add, ops::LayerNormalization>>& b,
                                          Node<SkipLayerNormalization> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<RmsNormOps>& b, Node<SkipSimplifiedLayerNormalization> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<RmsNormOps>& b, Node<SimplifiedLayerNormalization> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::LayerNormalization, ops::Cast>>& b,
                                          Node<LayerNormalization> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<EmbeddingOps>& b, Node<EmbedLayerNormalization> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::Conv, ops::Transpose>>& b, Node<NhwcConv> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<GroupNormOps>& b, Node<GroupNorm> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<GroupNormOps>& b, Node<SkipGroupNorm> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::Add>>& b, Node<BiasAdd> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<TensorOpsAnd<ops::Gelu>>& b, Node<BiasSplitGelu> node);

OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::GridSample>>& b, Node<GridSample> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<TensorOpsAnd<ops::Trilu>>& b, Node<Trilu> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<TensorOpsAnd<>>& b, Node<Range> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<TensorOpsAnd<>>& b, Node<Pad> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::GatherND, ops::Cast>>& b, Node<GatherND> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::Unsqueeze>>& b, Node<ExpandDims> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::Unique>>& b, Node<Unique> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::QuantizeLinear>>& b, Node<QuantizeLinear> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::DequantizeLinear>>& b, Node<DequantizeLinear> node);

OPMAP_COMPILED_ONCE Replacement decompose(Builder<RotaryEmbeddingOps>& b, Node<RotaryEmbedding> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<AttentionOps>& b, Node<Attention> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<AttentionOps>& b, Node<MultiHeadAttention> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<AttentionOpsAnd<ops::MatMulInteger>>& b, Node<QAttention> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<AttentionOpsAnd<ops::RMSNormalization>>& b,
                                          Node<GroupQueryAttention> node);

OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOpsAnd<ops::Gemm>>& b, Node<QGemm> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOps>& b, Node<QLinearAdd> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOps>& b, Node<QLinearMul> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOpsAnd<ops::Sigmoid>>& b, Node<QLinearSigmoid> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOpsAnd<ops::LeakyRelu>>& b, Node<QLinearLeakyRelu> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOpsAnd<ops::ReduceMean>>& b,
                                          Node<QLinearGlobalAveragePool> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOpsAnd<ops::ReduceMean>>& b, Node<QLinearReduceMean> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOpsAnd<ops::AveragePool>>& b, Node<QLinearAveragePool> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOpsAnd<ops::Softmax>>& b, Node<QLinearSoftmax> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOps>& b, Node<QLinearWhere> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOps>& b, Node<QLinearConcat> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::QLinearConv, ops::Transpose>>& b, Node<QLinearConv> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::MaxPool, ops::Transpose>>& b, Node<NhwcMaxPool> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<IntegerProductOps>& b, Node<MatMulIntegerToFloat> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<TensorOpsAnd<ops::MatMulInteger, ops::DynamicQuantizeLinear>>& b,
                                          Node<DynamicQuantizeMatMul> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOpsAnd<ops::LSTM>>& b, Node<DynamicQuantizeLSTM> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<QuantizedOpsAnd<ops::LayerNormalization>>& b,
                                          Node<QEmbedLayerNormalization> node);

OPMAP_COMPILED_ONCE Replacement decompose(Builder<TensorOpsAnd<>>& b, Node<MatMulBnb4> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<TensorOpsAnd<>>& b, Node<GatherBlockQuantized> node);

OPMAP_COMPILED_ONCE Replacement decompose(Builder<ExpertOps>& b, Node<MoE> node);
OPMAP_COMPILED_ONCE Replacement decompose(Builder<ExpertOps>& b, Node<QMoE> node);

/// The bytes of B are taken apart by arithmetic, which every opset has, and stay packed in the file.
struct NBitsByArithmetic {
  using emits = TensorOpsAnd<ops::Floor>;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b, Node<MatMulNBits> node);
};

/// The same bytes are a tensor of u2, u4 or u8, for DequantizeLinear in blocks.
struct NBitsAsDequantize {
  using emits = TensorOpsAnd<ops::DequantizeLinear>;
  OPMAP_COMPILED_ONCE static Replacement apply(Builder<emits>& b, Node<MatMulNBits> node);
};

template <class Op, class Emitted>
Emitted emitted_by(Replacement (*overload)(Builder<Emitted>&, Node<Op>));

template <class Op>
concept HasDecompose = Op::schema.standard_index < 0 && requires { emitted_by<Op>(decompose); };

}  // namespace microsoft

/// An op's overload of `decompose`, whose builder tells what it emits.
template <microsoft::HasDecompose Op>
struct Decomposition<Op> {
  using emits = decltype(microsoft::emitted_by<Op>(microsoft::decompose));
  static Replacement apply(Builder<emits>& b, Node<Op> node) { return microsoft::decompose(b, node); }
};

template <>
struct Decomposition<microsoft::MatMulNBits> : Routes<microsoft::NBitsByArithmetic, microsoft::NBitsAsDequantize> {};

}  // namespace opmap
