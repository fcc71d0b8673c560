#pragma once

#include "opmap/eval/kernels/network.hpp"
#include "opmap/eval/kernels/network/attention.hpp"
#include "opmap/eval/kernels/network/normalization.hpp"
#include "opmap/eval/kernels/network/recurrent.hpp"
#include "opmap/eval/kernels/network/softmax.hpp"
#include "opmap/eval/kernels/support/table.hpp"

namespace opmap::detail::network {

OPMAP_GATE KernelFn find_layer_kernel(OpId id) {
  using namespace ops;
  return find_kernel_among(
      OpSet<Attention, LinearAttention, RotaryEmbedding, BatchNormalization, InstanceNormalization, GroupNormalization,
            LayerNormalization, RMSNormalization, MeanVarianceNormalization, LpNormalization, LRN, RNN, GRU, LSTM,
            Softmax, LogSoftmax, Hardmax, NegativeLogLikelihoodLoss, SoftmaxCrossEntropyLoss>(),
      id);
}

}  // namespace opmap::detail::network
