#pragma once

#include "opmap/detail/eval/kernels/network.hpp"
#include "opmap/detail/eval/kernels/network/convolution.hpp"
#include "opmap/detail/eval/kernels/network/einsum.hpp"
#include "opmap/detail/eval/kernels/network/matrix.hpp"
#include "opmap/detail/eval/kernels/network/packing.hpp"
#include "opmap/detail/eval/kernels/network/quantize.hpp"
#include "opmap/detail/eval/kernels/network/quantized_products.hpp"
#include "opmap/detail/eval/kernels/support/table.hpp"

namespace opmap::detail::network {

OPMAP_GATE KernelFn find_product_kernel(OpId id) {
  using namespace ops;
  return find_kernel_among(OpSet<Conv, ConvTranspose, DeformConv, CausalConvWithState, Col2Im, Einsum, MatMul, Gemm,
                                 GroupedMatMul, Det, Pack, Unpack, DequantizePacked, QuantizeLinear, DequantizeLinear,
                                 DynamicQuantizeLinear, ConvInteger, MatMulInteger, QLinearConv, QLinearMatMul>(),
                           id);
}

}  // namespace opmap::detail::network
