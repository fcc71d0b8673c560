#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "opmap/eval/detail/kernels/support/canvas.hpp"
#include "opmap/eval/detail/kernels/support/tiles.hpp"

namespace opmap::detail::kernels {

OPMAP_COMPILED_ONCE Cells::Cells(const Tensor& tensor)
    : data_(tensor.bytes().data()), width_(cell_width(tensor.dtype())) {
  const std::size_t bits = bit_width(tensor.dtype());
  if (bits >= 8) return;
  unpacked_ = allocate_bytes(tensor.size() * static_cast<std::size_t>(width_));
  if (bits > 0) unpack_codes(data_, bits, {unpacked_.get(), tensor.size()});
  for (std::size_t k = 0; k < tensor.strings().size(); ++k)
    reinterpret_cast<const std::string**>(unpacked_.get())[k] = &tensor.strings()[k];
  data_ = unpacked_.get();
}

OPMAP_COMPILED_ONCE Canvas::Canvas(DType dtype, Ints shape)
    : dtype_(dtype),
      shape_(std::move(shape)),
      count_(element_count(shape_)),
      width_(cell_width(dtype)),
      cells_(allocate_bytes(count_ * static_cast<std::size_t>(width_))) {}

OPMAP_COMPILED_ONCE void Canvas::copy(std::int64_t to, const std::byte* from, std::int64_t count) const {
  if (count != 0) std::memcpy(at(to), from, static_cast<std::size_t>(count * width_));
}

template <std::int64_t Width>
void copy_rows(std::byte* to, const std::byte* from, Rows& row) {
  const std::int64_t length = row.length;
  const std::int64_t to_step = row.step[0] * Width;
  const std::int64_t from_step = row.step[1] * Width;
  for (; row; row.next()) {
    std::byte* target = to + (row.offset[0] * Width);
    const std::byte* source = from + (row.offset[1] * Width);
    if (to_step == Width && from_step == Width) {
      std::memcpy(target, source, static_cast<std::size_t>(length * Width));
    } else {
      for (std::int64_t k = 0; k < length; ++k) std::memcpy(target + (k * to_step), source + (k * from_step), Width);
    }
  }
}

OPMAP_COMPILED_ONCE void Canvas::copy(std::int64_t to, const Ints& to_strides, const std::byte* from,
                                      const Ints& from_strides, const Ints& shape) const {
  if (element_count(shape) == 0) return;
  if (is_stack_of_transposes(shape, to_strides, from_strides)) {
    return visit_cell_width(dtype_, [&](auto width) {
      transpose_in_tiles<decltype(width)::value>(at(to), to_strides, from, from_strides, shape);
    });
  }
  const auto copy_block = [&](std::int64_t skipped, const Ints& block) {
    Rows rows(block, to_strides, from_strides);
    std::byte* target = at(to + (skipped == 0 ? 0 : skipped * to_strides.back()));
    const std::byte* source = from + (skipped == 0 ? 0 : skipped * from_strides.back() * width_);
    visit_cell_width(dtype_, [&](auto width) { copy_rows<decltype(width)::value>(target, source, rows); });
  };
  // Any other transposition goes in strips, so that the cache lines read for one row serve the next rows too.
  constexpr std::int64_t strip = 32;
  if (shape.size() < 2 || from_strides.back() < strip) return copy_block(0, shape);
  Ints block = shape;
  for (std::int64_t skipped = 0; skipped < shape.back(); skipped += strip) {
    block.back() = std::min(strip, shape.back() - skipped);
    copy_block(skipped, block);
  }
}

OPMAP_COMPILED_ONCE void Canvas::fill(const Tensor& value) const {
  if (!value) {
    std::memset(cells_.get(), 0, count_ * static_cast<std::size_t>(width_));
    return;
  }
  if (value.dtype() != dtype_ || value.size() != 1) {
    throw_invalid("the value to fill with must be one ", dtype_, ", not ", value.dtype(), value.shape());
  }
  copy(0, {1}, Cells(value).at(0), {0}, {static_cast<std::int64_t>(count_)});
}

OPMAP_COMPILED_ONCE Tensor Canvas::finish() const {
  const std::size_t bits = bit_width(dtype_);
  if (bits >= 8) return {dtype_, shape_, {cells_.get(), byte_count(dtype_, count_)}, cells_};
  if (dtype_ == DType::string) {
    Strings strings(count_);
    for (std::size_t k = 0; k < count_; ++k) {
      if (const auto* text = reinterpret_cast<const std::string* const*>(cells_.get())[k]) strings[k] = *text;
    }
    return Tensor::of_strings(shape_, std::move(strings));
  }
  return Tensor::make_bytes(dtype_, shape_,
                            [&](std::span<std::byte> bytes) { pack_codes({cells_.get(), count_}, bits, bytes); });
}

OPMAP_COMPILED_ONCE Tensor filled(DType dtype, const Ints& shape, const Tensor& value) {
  const Canvas canvas(dtype, shape);
  canvas.fill(value);
  return canvas.finish();
}

OPMAP_COMPILED_ONCE Tensor strided(const Tensor& x, const Ints& shape, const Ints& strides, std::int64_t first) {
  const std::size_t count = element_count(shape);
  if (count == 0) return filled(x.dtype(), shape, {});
  if (const Rows row(shape, strides); count == x.size() && std::cmp_equal(row.length, count) && row.step[0] == 1) {
    return x.reshaped(shape);
  }
  const Canvas canvas(x.dtype(), shape);
  canvas.copy(0, strides_of(shape), Cells(x).at(first), strides, shape);
  return canvas.finish();
}

OPMAP_COMPILED_ONCE Tensor transposed(const Tensor& x, const Ints& perm) {
  return strided(x, permuted(x.shape(), perm), permuted(strides_of(x.shape()), perm), 0);
}

OPMAP_COMPILED_ONCE Tensor expanded(const Tensor& x, const Ints& shape) {
  return strided(x, shape, broadcast_strides(x.shape(), shape), 0);
}

OPMAP_COMPILED_ONCE Tensor sliced(const Tensor& x, std::size_t axis, std::int64_t first, std::int64_t count) {
  const Ints strides = strides_of(x.shape());
  Ints shape = x.shape();
  shape[axis] = count;
  return strided(x, shape, strides, first * strides[axis]);
}

OPMAP_COMPILED_ONCE Tensor taken(const Tensor& x, std::size_t axis, std::span<const std::int64_t> positions) {
  const AroundAxis around(x.shape(), axis);
  for (const std::int64_t position : positions) checked_index(position, around.size);
  Ints shape = x.shape();
  shape[axis] = std::ssize(positions);
  const Canvas canvas(x.dtype(), shape);
  const Cells cells(x);
  const auto count = static_cast<std::int64_t>(element_count(shape));
  for (std::int64_t outer = 0, to = 0; to < count; ++outer) {
    for (const std::int64_t position : positions) {
      const std::int64_t row = (outer * around.size) + (position < 0 ? position + around.size : position);
      canvas.copy(to, cells.at(row * around.inner), around.inner);
      to += around.inner;
    }
  }
  return canvas.finish();
}

OPMAP_COMPILED_ONCE Ints concatenated_shape(std::span<const Tensor> parts, std::int64_t axis) {
  if (parts.empty()) throw_invalid("there is nothing to concatenate");
  const std::size_t along = checked_axis(axis, parts[0].rank());
  // As in ONNX Runtime, a part that is empty along the axis may have any other sizes.
  const auto counts = [&](const Tensor& part) { return part.rank() != parts[0].rank() || part.shape()[along] != 0; };
  const auto first = std::find_if(parts.begin(), parts.end(), counts);
  Ints shape = first != parts.end() && first->rank() == parts[0].rank() ? first->shape() : parts[0].shape();
  std::int64_t total = 0;
  for (const Tensor& part : parts) {
    require_same_dtype(parts[0], part);
    if (!counts(part)) continue;
    if (part.rank() == shape.size()) shape[along] = part.shape()[along];
    if (part.shape() != shape) {
      throw_invalid("the shapes ", parts[0].shape(), " and ", part.shape(), " do not join along axis ", axis);
    }
    total = checked_sum(total, shape[along]);
  }
  shape[along] = total;
  return shape;
}

OPMAP_COMPILED_ONCE Tensor concatenated(std::span<const Tensor> parts, std::int64_t axis) {
  const Ints shape = concatenated_shape(parts, axis);
  const std::size_t along = checked_axis(axis, shape.size());
  const Canvas canvas(parts[0].dtype(), shape);
  const Ints strides = strides_of(shape);
  std::int64_t first = 0;
  for (const Tensor& part : parts) {
    canvas.copy(first * strides[along], strides, Cells(part).at(0), strides_of(part.shape()), part.shape());
    first += part.shape()[along];
  }
  return canvas.finish();
}

}  // namespace opmap::detail::kernels
