#pragma once

#include "opmap/detail/eval/kernels/network.hpp"
#include "opmap/detail/eval/kernels/network/attention.hpp"
#include "opmap/detail/eval/kernels/network/linear_attention.hpp"
#include "opmap/detail/eval/kernels/network/normalization.hpp"
#include "opmap/detail/eval/kernels/network/recurrent.hpp"
#include "opmap/detail/eval/kernels/network/softmax.hpp"
#include "opmap/detail/eval/kernels/support/table.hpp"

namespace opmap::detail::network {

OPMAP_GATE KernelFn find_layer_kernel(OpId id) {
  using namespace ops;
  return find_kernel_among(
      OpSet<Attention, LinearAttention, RotaryEmbedding, BatchNormalization, InstanceNormalization, GroupNormalization,
            LayerNormalization, RMSNormalization, MeanVarianceNormalization, LpNormalization, LRN, RNN, GRU, LSTM,
            Softmax, LogSoftmax, LogCumSumExp, Hardmax, NegativeLogLikelihoodLoss, SoftmaxCrossEntropyLoss>(),
      id);
}

}  // namespace opmap::detail::network
