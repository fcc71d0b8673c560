#pragma once

#include <cstdint>

#include "opmap/core/detail/fixed.hpp"

namespace opmap {

/// How many elements a block has, by their width.
struct Lanes {
  std::uint8_t of_8_bits = 32;
  std::uint8_t of_16_bits = 16;
  std::uint8_t of_wider = 16;

  friend constexpr bool operator==(const Lanes&, const Lanes&) = default;
};

/// An axis that is cut into blocks. The last block is padded with zeros.
struct Block {
  std::uint8_t axis = 0;
  Lanes lanes{};

  friend constexpr bool operator==(const Block&, const Block&) = default;
};

/// How a port stores a tensor whose axes ONNX would order otherwise: stored axis k is ONNX's axis `axes[k]`.
/// With no axes, it is ONNX's own order.
struct Layout {
  detail::FixedList<std::uint8_t, 7> axes{};
  detail::FixedList<Block, 2> blocks{};  ///< In `axes`, such an axis counts blocks. Their lanes follow as last axes.
  std::uint8_t merged = 0;               ///< So many leading stored axes are one.
  bool batched = false;                  ///< It describes the last axes of a tensor. Any before them stay in front.

  [[nodiscard]] constexpr bool is_plain() const { return axes.empty(); }
  friend constexpr bool operator==(const Layout&, const Layout&) = default;
};

namespace layout {
inline constexpr Layout nwc{{0, 2, 1}};
inline constexpr Layout nhwc{{0, 2, 3, 1}};
inline constexpr Layout ndhwc{{0, 2, 3, 4, 1}};
inline constexpr Layout ohwi{{0, 2, 3, 1}};  ///< For convolution weights, which ONNX orders OIHW.
inline constexpr Layout hwio{{2, 3, 1, 0}};

/// [N, C1, H, W, C0]
constexpr Layout nc1hwc0(Lanes c0 = {}) { return {.axes = {0, 1, 2, 3}, .blocks = {{1, c0}}}; }

/// [C1 * H * W, O1, 16, C0], for convolution weights.
constexpr Layout fractal_z(Lanes c0 = {}) {
  return {.axes = {1, 2, 3, 0}, .blocks = {{0, {16, 16, 16}}, {1, c0}}, .merged = 3};
}

/// [..., K1, M1, 16, C0], for matrices [..., M, K].
constexpr Layout fractal_nz(Lanes c0 = {}) {
  return {.axes = {1, 0}, .blocks = {{0, {16, 16, 16}}, {1, c0}}, .batched = true};
}
}  // namespace layout

}  // namespace opmap
