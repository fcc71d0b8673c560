#pragma once

#include "opmap/detail/eval/kernels/generators.hpp"
#include "opmap/detail/eval/kernels/groups.hpp"
#include "opmap/detail/eval/kernels/indexing.hpp"
#include "opmap/detail/eval/kernels/movement.hpp"
#include "opmap/detail/eval/kernels/ordering.hpp"
#include "opmap/detail/eval/kernels/pad.hpp"
#include "opmap/detail/eval/kernels/reshape.hpp"
#include "opmap/detail/eval/kernels/support/table.hpp"

namespace opmap::detail {

OPMAP_GATE KernelFn find_array_kernel(OpId id) {
  using Group =
      OpSet<ops::ArgMax, ops::ArgMin, ops::CenterCropPad, ops::Compress, ops::Concat, ops::Constant,
            ops::ConstantOfShape, ops::DepthToSpace, ops::Expand, ops::EyeLike, ops::Flatten, ops::Gather,
            ops::GatherElements, ops::GatherND, ops::Identity, ops::NonZero, ops::OneHot, ops::Pad, ops::Range,
            ops::Reshape, ops::ReverseSequence, ops::Scatter, ops::ScatterElements, ops::ScatterND, ops::Shape,
            ops::Size, ops::Slice, ops::SpaceToDepth, ops::Split, ops::Squeeze, ops::TensorScatter, ops::Tile,
            ops::TopK, ops::Transpose, ops::Trilu, ops::Unique, ops::Unsqueeze>;
  return find_kernel_among(Group(), id);
}

}  // namespace opmap::detail
