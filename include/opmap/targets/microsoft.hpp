#pragma once

// ONNX Runtime's own ops. `using source_ops = opmap::microsoft::Ops;` lets a target read them. A model's node stays
// opaque where its reference decomposition refuses, as for an activation that is not known here.

#include "opmap/targets/microsoft/decompositions.hpp"

namespace opmap::microsoft {

/// All of these ops, and an embedder's own source ops.
template <class... More>
using OpsAnd =
    OpSet<FusedConv, FusedGemm, FusedMatMul, Gelu, BiasGelu, FastGelu, QuickGelu, SkipLayerNormalization,
          SkipSimplifiedLayerNormalization, SimplifiedLayerNormalization, LayerNormalization, EmbedLayerNormalization,
          NhwcConv, GroupNorm, SkipGroupNorm, BiasAdd, BiasSplitGelu, GridSample, Trilu, Range, Pad, GatherND,
          ExpandDims, Unique, QuantizeLinear, DequantizeLinear, RotaryEmbedding, Attention, MultiHeadAttention,
          QAttention, GroupQueryAttention, QGemm, QLinearAdd, QLinearMul, QLinearSigmoid, QLinearLeakyRelu,
          QLinearGlobalAveragePool, QLinearReduceMean, QLinearAveragePool, QLinearSoftmax, QLinearWhere, QLinearConcat,
          QLinearConv, NhwcMaxPool, MatMulIntegerToFloat, DynamicQuantizeMatMul, DynamicQuantizeLSTM,
          QEmbedLayerNormalization, MatMulNBits, MatMulBnb4, GatherBlockQuantized, MoE, QMoE, More...>;

using Ops = OpsAnd<>;

}  // namespace opmap::microsoft

#ifndef OPMAP_COMPILED
#include "opmap/targets/microsoft/attention_impl.hpp"
#include "opmap/targets/microsoft/experts_impl.hpp"
#include "opmap/targets/microsoft/layers_impl.hpp"
#include "opmap/targets/microsoft/low_bit_impl.hpp"
#include "opmap/targets/microsoft/quantized_impl.hpp"
#include "opmap/targets/microsoft/twins_impl.hpp"
#endif
