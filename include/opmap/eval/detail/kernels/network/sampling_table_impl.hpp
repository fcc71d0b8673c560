#pragma once

#include "opmap/core/detail/config.hpp"
#include "opmap/eval/detail/kernels/network/grid.hpp"
#include "opmap/eval/detail/kernels/network/pooling.hpp"
#include "opmap/eval/detail/kernels/network/regions.hpp"
#include "opmap/eval/detail/kernels/network/resize.hpp"
#include "opmap/eval/detail/kernels/network/signal.hpp"
#include "opmap/eval/detail/kernels/support/table.hpp"
#include "opmap/graph/detail/op_descriptor.hpp"

namespace opmap::detail::network {

OPMAP_COMPILED_ONCE KernelFn find_sampling_kernel(OpId id) {
  using namespace ops;
  return find_kernel_among(OpSet<GridSample, AffineGrid, MaxPool, AveragePool, LpPool, GlobalMaxPool, GlobalAveragePool,
                                 GlobalLpPool, MaxUnpool, RoiAlign, MaxRoiPool, NonMaxSuppression, Resize, Upsample,
                                 DFT, STFT, HannWindow, HammingWindow, BlackmanWindow, MelWeightMatrix>(),
                           id);
}

}  // namespace opmap::detail::network
