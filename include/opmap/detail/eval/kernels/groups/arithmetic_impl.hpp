#pragma once

#include "opmap/detail/eval/kernels/binary.hpp"
#include "opmap/detail/eval/kernels/cast.hpp"
#include "opmap/detail/eval/kernels/groups.hpp"
#include "opmap/detail/eval/kernels/reduction.hpp"
#include "opmap/detail/eval/kernels/support/table.hpp"

namespace opmap::detail {

OPMAP_GATE KernelFn find_arithmetic_kernel(OpId id) {
  using Group = OpSet<ops::Add, ops::And, ops::BitCast, ops::BitShift, ops::BitwiseAnd, ops::BitwiseOr, ops::BitwiseXor,
                      ops::Cast, ops::CastLike, ops::CumProd, ops::CumSum, ops::Div, ops::Equal, ops::Greater,
                      ops::GreaterOrEqual, ops::Less, ops::LessOrEqual, ops::Max, ops::Mean, ops::Min, ops::Mod,
                      ops::Mul, ops::Or, ops::Pow, ops::ReduceL1, ops::ReduceL2, ops::ReduceLogSum,
                      ops::ReduceLogSumExp, ops::ReduceMax, ops::ReduceMean, ops::ReduceMin, ops::ReduceProd,
                      ops::ReduceSum, ops::ReduceSumSquare, ops::Sub, ops::Sum, ops::Where, ops::Xor>;
  return find_kernel_among(Group(), id);
}

}  // namespace opmap::detail
