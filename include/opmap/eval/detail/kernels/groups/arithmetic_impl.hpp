#pragma once

#include "opmap/core/detail/config.hpp"
#include "opmap/eval/detail/kernels/binary.hpp"
#include "opmap/eval/detail/kernels/cast.hpp"
#include "opmap/eval/detail/kernels/reduction.hpp"
#include "opmap/eval/detail/kernels/support/table.hpp"
#include "opmap/graph/detail/op_descriptor.hpp"

namespace opmap::detail {

OPMAP_COMPILED_ONCE KernelFn find_arithmetic_kernel(OpId id) {
  using Group = OpSet<ops::Add, ops::And, ops::BitCast, ops::BitShift, ops::BitwiseAnd, ops::BitwiseOr, ops::BitwiseXor,
                      ops::Cast, ops::CastLike, ops::CumProd, ops::CumSum, ops::Div, ops::Equal, ops::Greater,
                      ops::GreaterOrEqual, ops::Less, ops::LessOrEqual, ops::Max, ops::Mean, ops::Min, ops::Mod,
                      ops::Mul, ops::Or, ops::Pow, ops::ReduceL1, ops::ReduceL2, ops::ReduceLogSum,
                      ops::ReduceLogSumExp, ops::ReduceMax, ops::ReduceMean, ops::ReduceMin, ops::ReduceProd,
                      ops::ReduceSum, ops::ReduceSumSquare, ops::Sub, ops::Sum, ops::Where, ops::Xor>;
  return find_kernel_among(Group(), id);
}

}  // namespace opmap::detail
