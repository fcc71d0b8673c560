#pragma once

#include <cstdint>

#include "opmap/core/fixed.hpp"

namespace opmap {

/// How a port stores a tensor whose axes ONNX would order otherwise: stored axis k is ONNX's axis `axes[k]`.
/// With no axes, it is ONNX's own order.
struct Layout {
  detail::FixedList<std::uint8_t, 7> axes{};

  [[nodiscard]] constexpr bool is_plain() const { return axes.empty(); }
};

namespace layout {
inline constexpr Layout nwc{{0, 2, 1}};
inline constexpr Layout nhwc{{0, 2, 3, 1}};
inline constexpr Layout ndhwc{{0, 2, 3, 4, 1}};
inline constexpr Layout ohwi{{0, 2, 3, 1}};  ///< For convolution weights, which ONNX orders OIHW.
inline constexpr Layout hwio{{2, 3, 1, 0}};
}  // namespace layout

}  // namespace opmap
