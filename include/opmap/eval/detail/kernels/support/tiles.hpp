#pragma once

// Transposes matrices through small tiles. Rows that lie a power of two apart evict each other from the cache, so each
// cache line is read at once, and written at once.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "opmap/eval/detail/kernels/support/broadcast.hpp"

namespace opmap::detail::kernels {

inline constexpr std::int64_t tile_side = 32;

/// Whether a strided copy writes rows that it reads as columns, in matrices of at least a tile.
inline bool is_stack_of_transposes(const Ints& shape, const Ints& to_strides, const Ints& from_strides) {
  const std::size_t rank = shape.size();
  return rank >= 2 && to_strides[rank - 1] == 1 && from_strides[rank - 2] == 1 &&
         std::min(shape[rank - 2], shape[rank - 1]) >= tile_side;
}

template <std::int64_t Width>
void transpose_tile(std::byte* to, std::int64_t to_stride, const std::byte* from, std::int64_t from_stride) {
  using Line = std::array<std::array<std::byte, Width>, tile_side>;
  std::array<Line, tile_side> columns;
  for (std::size_t k = 0; k < tile_side; ++k)
    std::memcpy(columns[k].data(), from + (static_cast<std::int64_t>(k) * from_stride * Width), sizeof(Line));
  for (std::size_t row = 0; row < tile_side; ++row) {
    std::byte* const line = to + (static_cast<std::int64_t>(row) * to_stride * Width);
    for (std::size_t k = 0; k < tile_side; ++k) std::memcpy(line + (k * Width), columns[k][row].data(), Width);
  }
}

/// The last tile of a row or column overlaps the one before it.
template <std::int64_t Width>
void transpose_in_tiles(std::byte* to, const Ints& to_strides, const std::byte* from, const Ints& from_strides,
                        const Ints& shape) {
  constexpr std::int64_t band = 2 * tile_side;
  const std::size_t rank = shape.size();
  const std::int64_t rows = shape[rank - 2], columns = shape[rank - 1];
  const std::int64_t to_stride = to_strides[rank - 2], from_stride = from_strides[rank - 1];
  const Ints stack(shape.begin(), shape.end() - 2);
  const Ints targets = offsets_of(stack, to_strides), sources = offsets_of(stack, from_strides);
  for (std::size_t matrix = 0; matrix < targets.size(); ++matrix) {
    for (std::int64_t top = 0; top < rows; top += band) {
      for (std::int64_t left = 0; left < columns; left += tile_side) {
        for (std::int64_t next = top; next < std::min(top + band, rows); next += tile_side) {
          const std::int64_t row = std::min(next, rows - tile_side), column = std::min(left, columns - tile_side);
          transpose_tile<Width>(to + ((targets[matrix] + (row * to_stride) + column) * Width), to_stride,
                                from + ((sources[matrix] + (column * from_stride) + row) * Width), from_stride);
        }
      }
    }
  }
}

}  // namespace opmap::detail::kernels
