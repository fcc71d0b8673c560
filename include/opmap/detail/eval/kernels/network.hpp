#pragma once

// The kernels of the neural-network ops, in three tables that compile apart.

#include "opmap/detail/core/config.hpp"
#include "opmap/detail/graph/row.hpp"

namespace opmap::detail {
namespace network {

/// Convolutions, matrix products and quantization.
OPMAP_GATE KernelFn find_product_kernel(OpId id);
/// Normalizations, softmax, losses, recurrences and attention.
OPMAP_GATE KernelFn find_layer_kernel(OpId id);
/// Pools, resizing, regions and signals.
OPMAP_GATE KernelFn find_sampling_kernel(OpId id);

}  // namespace network

/// Null for any other op.
inline KernelFn find_network_kernel(OpId id) {
  for (const auto find : {network::find_product_kernel, network::find_layer_kernel, network::find_sampling_kernel}) {
    if (const KernelFn kernel = find(id)) return kernel;
  }
  return nullptr;
}

}  // namespace opmap::detail

#ifndef OPMAP_COMPILED
#include "opmap/detail/eval/kernels/network/layer_table_impl.hpp"
#include "opmap/detail/eval/kernels/network/product_table_impl.hpp"
#include "opmap/detail/eval/kernels/network/sampling_table_impl.hpp"
#endif
