#pragma once

// The kernels of the neural-network ops, in three tables that compile apart.

#include "opmap/core/detail/config.hpp"
#include "opmap/graph/detail/op_descriptor.hpp"

namespace opmap::detail {
namespace network {

/// Convolutions, matrix products and quantization.
OPMAP_COMPILED_ONCE KernelFn find_product_kernel(OpId id);
/// Normalizations, softmax, losses, recurrences and attention.
OPMAP_COMPILED_ONCE KernelFn find_layer_kernel(OpId id);
/// Pools, resizing, regions and signals.
OPMAP_COMPILED_ONCE KernelFn find_sampling_kernel(OpId id);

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
#include "opmap/eval/detail/kernels/network/layer_table_impl.hpp"
#include "opmap/eval/detail/kernels/network/product_table_impl.hpp"
#include "opmap/eval/detail/kernels/network/sampling_table_impl.hpp"
#endif
