#pragma once

#include "opmap/core/detail/config.hpp"
#include "opmap/eval/detail/kernels/activations.hpp"
#include "opmap/eval/detail/kernels/support/table.hpp"
#include "opmap/eval/detail/kernels/unary.hpp"
#include "opmap/graph/detail/op_descriptor.hpp"

namespace opmap::detail {

OPMAP_COMPILED_ONCE KernelFn find_math_kernel(OpId id) {
  using Group =
      OpSet<ops::Abs, ops::Acos, ops::Acosh, ops::Asin, ops::Asinh, ops::Atan, ops::Atanh, ops::BitwiseNot, ops::Ceil,
            ops::Celu, ops::Clip, ops::Cos, ops::Cosh, ops::Elu, ops::Erf, ops::Exp, ops::Expm1, ops::Floor, ops::GeGLU,
            ops::Gelu, ops::HardSigmoid, ops::HardSwish, ops::IsInf, ops::IsNaN, ops::LeakyRelu, ops::Log, ops::Log1p,
            ops::Mish, ops::Neg, ops::Not, ops::PRelu, ops::Reciprocal, ops::Relu, ops::Round, ops::Selu, ops::Shrink,
            ops::Sigmoid, ops::Sign, ops::Sin, ops::Sinh, ops::Softplus, ops::Softsign, ops::Sqrt, ops::SwiGLU,
            ops::Swish, ops::Tan, ops::Tanh, ops::ThresholdedRelu>;
  return find_kernel_among(Group(), id);
}

}  // namespace opmap::detail
