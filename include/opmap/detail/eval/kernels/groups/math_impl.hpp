#pragma once

#include "opmap/detail/eval/kernels/activations.hpp"
#include "opmap/detail/eval/kernels/groups.hpp"
#include "opmap/detail/eval/kernels/support/table.hpp"
#include "opmap/detail/eval/kernels/unary.hpp"

namespace opmap::detail {

OPMAP_GATE KernelFn find_math_kernel(OpId id) {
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
