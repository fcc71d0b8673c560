#pragma once

// ONNX Runtime's own ops. `using source_ops = opmap::microsoft::Ops;` lets a target read them. A model's node stays
// opaque where its reference decomposition refuses, as for an activation that is not known here.

#include "opmap/targets/microsoft/decompositions.hpp"

namespace opmap::microsoft {

/// All of these ops, and an embedder's own source ops.
template <class... More>
using OpsAnd =
    OpSet<FusedConv, FusedGemm, FusedMatMul, Gelu, BiasGelu, FastGelu, QuickGelu, SkipLayerNormalization,
          SkipSimplifiedLayerNormalization, LayerNormalization, SimplifiedLayerNormalization, EmbedLayerNormalization,
          RotaryEmbedding, Attention, MultiHeadAttention, GroupQueryAttention, QGemm, QLinearAdd, QLinearMul,
          QLinearSigmoid, QLinearLeakyRelu, QLinearGlobalAveragePool, MatMulNBits, More...>;

using Ops = OpsAnd<>;

}  // namespace opmap::microsoft

#ifndef OPMAP_COMPILED
#include "opmap/targets/microsoft/attention_impl.hpp"
#include "opmap/targets/microsoft/layers_impl.hpp"
#include "opmap/targets/microsoft/quantized_impl.hpp"
#endif
