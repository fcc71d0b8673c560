#pragma once

#include "opmap/core/detail/config.hpp"
#include "opmap/eval/detail/kernels/network/convolution.hpp"
#include "opmap/eval/detail/kernels/network/einsum.hpp"
#include "opmap/eval/detail/kernels/network/matrix.hpp"
#include "opmap/eval/detail/kernels/network/packing.hpp"
#include "opmap/eval/detail/kernels/network/quantize.hpp"
#include "opmap/eval/detail/kernels/network/quantized_products.hpp"
#include "opmap/eval/detail/kernels/support/table.hpp"
#include "opmap/graph/detail/op_descriptor.hpp"

namespace opmap::detail::network {

OPMAP_COMPILED_ONCE KernelFn find_product_kernel(OpId id) {
  using namespace ops;
  return find_kernel_among(OpSet<Conv, ConvTranspose, DeformConv, CausalConvWithState, Col2Im, Einsum, MatMul, Gemm,
                                 GroupedMatMul, Det, Pack, Unpack, DequantizePacked, QuantizeLinear, DequantizeLinear,
                                 DynamicQuantizeLinear, ConvInteger, MatMulInteger, QLinearConv, QLinearMatMul>(),
                           id);
}

}  // namespace opmap::detail::network
