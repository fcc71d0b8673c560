#pragma once

// Data movement sees every element as a cell of a few bytes: a string as its address, a low-bit number as one byte.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>

#include "opmap/core/detail/config.hpp"
#include "opmap/eval/detail/kernels/support/broadcast.hpp"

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
  OPMAP_COMPILED_ONCE explicit Cells(const Tensor& tensor);

  [[nodiscard]] const std::byte* at(std::int64_t index) const { return data_ + (index * width_); }

 private:
  std::shared_ptr<std::byte> unpacked_;
  const std::byte* data_;
  std::int64_t width_;
};

/// The cells of a new tensor, uninitialized. Bytes of zero stand for the empty string, too.
class Canvas {
 public:
  OPMAP_COMPILED_ONCE Canvas(DType dtype, Ints shape);

  [[nodiscard]] std::byte* at(std::int64_t index) const { return cells_.get() + (index * width_); }

  /// Copies `count` adjacent cells.
  OPMAP_COMPILED_ONCE void copy(std::int64_t to, const std::byte* from, std::int64_t count) const;
  /// Copies a block of this shape. Strides count cells, and may be zero or negative.
  OPMAP_COMPILED_ONCE void copy(std::int64_t to, const Ints& to_strides, const std::byte* from,
                                const Ints& from_strides, const Ints& shape) const;
  /// With the one element of `value`, or with zero if that is absent.
  OPMAP_COMPILED_ONCE void fill(const Tensor& value) const;

  [[nodiscard]] OPMAP_COMPILED_ONCE Tensor finish() const;

 private:
  DType dtype_;
  Ints shape_;
  std::size_t count_;
  std::int64_t width_;
  std::shared_ptr<std::byte> cells_;
};

}  // namespace opmap::detail::kernels
