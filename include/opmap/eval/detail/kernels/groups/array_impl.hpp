#pragma once

#include "opmap/core/detail/config.hpp"
#include "opmap/eval/detail/kernels/generators.hpp"
#include "opmap/eval/detail/kernels/indexing.hpp"
#include "opmap/eval/detail/kernels/movement.hpp"
#include "opmap/eval/detail/kernels/ordering.hpp"
#include "opmap/eval/detail/kernels/pad.hpp"
#include "opmap/eval/detail/kernels/reshape.hpp"
#include "opmap/eval/detail/kernels/support/table.hpp"
#include "opmap/graph/detail/op_descriptor.hpp"

namespace opmap::detail {

OPMAP_COMPILED_ONCE KernelFn find_array_kernel(OpId id) {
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
