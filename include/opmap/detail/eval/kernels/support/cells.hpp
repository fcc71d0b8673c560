#pragma once

// Data movement sees every element as a cell of a few bytes: a string as its address, a low-bit number as one byte.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "opmap/detail/core/config.hpp"
#include "opmap/detail/eval/kernels/support/broadcast.hpp"

namespace opmap::detail::kernels {

constexpr std::int64_t cell_width(DType dtype) {
  return static_cast<std::int64_t>(dtype == DType::string ? sizeof(void*) : (bit_width(dtype) + 7) / 8);
}

/// Calls `visit(std::integral_constant)` with the cell width.
template <class Visit>
void visit_cell_width(DType dtype, const Visit& visit) {
  switch (cell_width(dtype)) {
    case 1: return visit(std::integral_constant<std::int64_t, 1>());
    case 2: return visit(std::integral_constant<std::int64_t, 2>());
    case 4: return visit(std::integral_constant<std::int64_t, 4>());
    case 8: return visit(std::integral_constant<std::int64_t, 8>());
    case 16: return visit(std::integral_constant<std::int64_t, 16>());
    default: throw_invalid("a tensor has no dtype");
  }
}

/// A tensor's cells, perhaps misaligned. The tensor must outlive this, and any Canvas painted from it.
class Cells {
 public:
  OPMAP_GATE explicit Cells(const Tensor& tensor);

  [[nodiscard]] const std::byte* at(std::int64_t index) const { return data_ + (index * width_); }

 private:
  std::shared_ptr<std::byte> unpacked_;
  const std::byte* data_;
  std::int64_t width_;
};

/// The cells of a new tensor, uninitialized. Bytes of zero stand for the empty string, too.
class Canvas {
 public:
  OPMAP_GATE Canvas(DType dtype, Ints shape);

  [[nodiscard]] std::byte* at(std::int64_t index) const { return cells_.get() + (index * width_); }

  /// Copies `count` adjacent cells.
  OPMAP_GATE void copy(std::int64_t to, const std::byte* from, std::int64_t count) const;
  /// Copies a block of this shape. Strides count cells, and may be zero or negative.
  OPMAP_GATE void copy(std::int64_t to, const Ints& to_strides, const std::byte* from, const Ints& from_strides,
                       const Ints& shape) const;
  /// With the one element of `value`, or with zero if that is absent.
  OPMAP_GATE void fill(const Tensor& value) const;

  [[nodiscard]] OPMAP_GATE Tensor finish() const;

 private:
  DType dtype_;
  Ints shape_;
  std::size_t count_;
  std::int64_t width_;
  std::shared_ptr<std::byte> cells_;
};

/// A tensor of this shape, all the one element of `value`, or zero if that is absent.
OPMAP_GATE Tensor filled(DType dtype, const Ints& shape, const Tensor& value = {});

/// The elements of `x` at `first` + index · `strides`, which must all lie inside it.
OPMAP_GATE Tensor strided(const Tensor& x, const Ints& shape, const Ints& strides, std::int64_t first = 0);

OPMAP_GATE Tensor transposed(const Tensor& x, const Ints& perm);
OPMAP_GATE Tensor expanded(const Tensor& x, const Ints& shape);

/// `count` positions along `axis`, from `first` on. They must exist.
OPMAP_GATE Tensor sliced(const Tensor& x, std::size_t axis, std::int64_t first, std::int64_t count);

/// These positions along `axis`. A negative one counts from the end.
OPMAP_GATE Tensor taken(const Tensor& x, std::size_t axis, std::span<const std::int64_t> positions);

/// The shape that `concatenated` gives. Throws unless the parts fit together.
OPMAP_GATE Ints concatenated_shape(std::span<const Tensor> parts, std::int64_t axis);
OPMAP_GATE Tensor concatenated(std::span<const Tensor> parts, std::int64_t axis);

}  // namespace opmap::detail::kernels

#ifndef OPMAP_COMPILED
#include "opmap/detail/eval/kernels/support/cells_impl.hpp"
#endif
