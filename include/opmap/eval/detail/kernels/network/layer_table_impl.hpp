#pragma once

#include "opmap/core/detail/config.hpp"
#include "opmap/eval/detail/kernels/network/attention.hpp"
#include "opmap/eval/detail/kernels/network/linear_attention.hpp"
#include "opmap/eval/detail/kernels/network/normalization.hpp"
#include "opmap/eval/detail/kernels/network/recurrent.hpp"
#include "opmap/eval/detail/kernels/network/softmax.hpp"
#include "opmap/eval/detail/kernels/support/table.hpp"
#include "opmap/graph/detail/op_descriptor.hpp"

namespace opmap::detail::network {

OPMAP_COMPILED_ONCE KernelFn find_layer_kernel(OpId id) {
  using namespace ops;
  return find_kernel_among(
      OpSet<Attention, LinearAttention, RotaryEmbedding, BatchNormalization, InstanceNormalization, GroupNormalization,
            LayerNormalization, RMSNormalization, MeanVarianceNormalization, LpNormalization, LRN, RNN, GRU, LSTM,
            Softmax, LogSoftmax, LogCumSumExp, Hardmax, NegativeLogLikelihoodLoss, SoftmaxCrossEntropyLoss>(),
      id);
}

}  // namespace opmap::detail::network
