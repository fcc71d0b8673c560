#pragma once

#include "opmap/detail/eval/kernels/network.hpp"
#include "opmap/detail/eval/kernels/network/grid.hpp"
#include "opmap/detail/eval/kernels/network/pooling.hpp"
#include "opmap/detail/eval/kernels/network/regions.hpp"
#include "opmap/detail/eval/kernels/network/resize.hpp"
#include "opmap/detail/eval/kernels/network/signal.hpp"
#include "opmap/detail/eval/kernels/support/table.hpp"

namespace opmap::detail::network {

OPMAP_GATE KernelFn find_sampling_kernel(OpId id) {
  using namespace ops;
  return find_kernel_among(OpSet<GridSample, AffineGrid, MaxPool, AveragePool, LpPool, GlobalMaxPool, GlobalAveragePool,
                                 GlobalLpPool, MaxUnpool, RoiAlign, MaxRoiPool, NonMaxSuppression, Resize, Upsample,
                                 DFT, STFT, HannWindow, HammingWindow, BlackmanWindow, MelWeightMatrix>(),
                           id);
}

}  // namespace opmap::detail::network
