#pragma once

// The geometry of a window that slides over an image, for convolutions and pools.

#include <algorithm>

#include "opmap/ops/detail/infer/contents.hpp"

namespace opmap::detail::shape_rules {

/// The attributes that these ops share, checked and with their defaults filled in.
struct Window {
  std::string auto_pad = "NOTSET";
  Ints strides{};
  Ints dilations{};
  Ints pads{};
  bool ceil_mode = false;

  [[nodiscard]] bool pads_to_same() const { return auto_pad.starts_with("SAME"); }
  [[nodiscard]] Dim before(std::size_t axis) const { return auto_pad == "NOTSET" ? pads[axis] : 0; }
  [[nodiscard]] Dim after(std::size_t axis) const { return auto_pad == "NOTSET" ? pads[strides.size() + axis] : 0; }
  [[nodiscard]] Dim extent(std::size_t axis, const Dim& kernel) const { return ((kernel - 1) * dilations[axis]) + 1; }

  /// How far the first window can move in the padded image.
  [[nodiscard]] Dim slack(std::size_t axis, const Dim& size, const Dim& kernel) const {
    return size + before(axis) + after(axis) - extent(axis, kernel);
  }

  /// How many windows fit whole.
  [[nodiscard]] Dim count(std::size_t axis, const Dim& size, const Dim& kernel) const {
    return pads_to_same() ? ceil_div(size, strides[axis]) : floor_div(slack(axis, size, kernel), strides[axis]) + 1;
  }

  /// The size of the image that `count` windows cover.
  [[nodiscard]] Dim covered(std::size_t axis, const Dim& windows, const Dim& kernel) const {
    return ((windows - 1) * strides[axis]) + extent(axis, kernel) - before(axis) - after(axis);
  }
};

/// An attribute with `count` values, none below `least`, which is also its default.
inline Ints per_axis(std::string_view name, const std::optional<Ints>& values, std::size_t count, std::int64_t least) {
  if (!values || values->empty()) return Ints(count, least);
  require_count(name, values->size(), count);
  for (const std::int64_t value : *values) bounded(name, value, least);
  return *values;
}

template <class Op>
Window window_of(const Op& op, std::size_t axes) {
  Window window{.strides = per_axis("strides", op.strides, axes, 1),
                .dilations = Ints(axes, 1),
                .pads = per_axis("pads", op.pads, 2 * axes, 0)};
  if constexpr (requires { op.dilations; }) window.dilations = per_axis("dilations", op.dilations, axes, 1);
  if constexpr (requires { op.ceil_mode; }) window.ceil_mode = op.ceil_mode != 0;
  if constexpr (requires { op.auto_pad; }) {
    if (!op.auto_pad.empty()) window.auto_pad = op.auto_pad;
    require_choice("auto_pad", window.auto_pad, {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  }
  return window;
}

/// The pads that mean just what the window's auto_pad does, if there are any. `kernel` may be unknown.
inline std::optional<Ints> explicit_pads(const Window& window, const Dims& image, const Dims& kernel) {
  if (window.auto_pad == "NOTSET") return window.pads;
  Ints pads(window.pads.size(), 0);
  if (window.pads != pads || window.ceil_mode) return std::nullopt;
  for (std::size_t axis = 0; window.pads_to_same() && axis < image.size(); ++axis) {
    const Dim windows = window.count(axis, image[axis], kernel[axis]);
    const auto total = (window.covered(axis, windows, kernel[axis]) - image[axis]).constant();
    // Runtimes differ on where windows start that leave more than one element over.
    if (!total || *total < -1) return std::nullopt;
    const std::int64_t padding = std::max<std::int64_t>(*total, 0);
    pads[axis] = window.auto_pad == "SAME_UPPER" ? padding / 2 : padding - (padding / 2);
    pads[image.size() + axis] = padding - pads[axis];
  }
  return pads;
}

template <class Op>
void spell_out(Op& op, const Window& window, const std::optional<Ints>& pads) {
  op.strides = window.strides;
  if constexpr (requires { op.dilations; }) op.dilations = window.dilations;
  if (!pads) return;
  op.pads = pads;
  if constexpr (requires { op.auto_pad; }) op.auto_pad = "NOTSET";
}

}  // namespace opmap::detail::shape_rules
