#pragma once

// Moves the elements of tensors of any dtype.

#include "opmap/eval/detail/kernels/support/canvas.hpp"

namespace opmap::detail::kernels {

/// A tensor of this shape, all the one element of `value`, or zero if that is absent.
OPMAP_COMPILED_ONCE Tensor filled(DType dtype, const Ints& shape, const Tensor& value = {});

/// The elements of `x` at `first` + index · `strides`, which must all lie inside it.
OPMAP_COMPILED_ONCE Tensor strided(const Tensor& x, const Ints& shape, const Ints& strides, std::int64_t first = 0);

/// The sizes or strides of a transpose.
inline Ints permuted(const Ints& by_axis, const Ints& perm) {
  if (perm.size() != by_axis.size())
    throw_invalid("the permutation ", perm, " does not fit a rank of ", by_axis.size());
  Ints result;
  for (const std::size_t axis : checked_axes(perm, by_axis.size())) result.push_back(by_axis[axis]);
  return result;
}

OPMAP_COMPILED_ONCE Tensor transposed(const Tensor& x, const Ints& perm);

OPMAP_COMPILED_ONCE Tensor expanded(const Tensor& x, const Ints& shape);

/// `count` positions along `axis`, from `first` on. They must exist.
OPMAP_COMPILED_ONCE Tensor sliced(const Tensor& x, std::size_t axis, std::int64_t first, std::int64_t count);

/// These positions along `axis`. A negative one counts from the end.
OPMAP_COMPILED_ONCE Tensor taken(const Tensor& x, std::size_t axis, std::span<const std::int64_t> positions);

/// The shape that `concatenated` gives. Throws unless the parts fit together.
OPMAP_COMPILED_ONCE Ints concatenated_shape(std::span<const Tensor> parts, std::int64_t axis);
OPMAP_COMPILED_ONCE Tensor concatenated(std::span<const Tensor> parts, std::int64_t axis);

}  // namespace opmap::detail::kernels

#ifndef OPMAP_COMPILED
#include "opmap/eval/detail/kernels/support/cells_impl.hpp"
#endif
