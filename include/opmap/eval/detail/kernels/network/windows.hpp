#pragma once

// The geometry of a window that slides over an image, for convolutions and pools.

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/eval/detail/kernels/network/operands.hpp"

namespace opmap::detail::network {

enum class AutoPad : std::uint8_t { notset, valid, same_upper, same_lower };

/// Which window may reach beyond the padded image. For pools this follows the runtimes, not the written formulas.
enum class Overhang : std::uint8_t { never, first, last };

struct WindowAttributes {
  std::string_view auto_pad = "NOTSET";
  std::optional<Ints> strides{};
  std::optional<Ints> dilations{};
  std::optional<Ints> pads{};
  Overhang overhang = Overhang::never;

  [[nodiscard]] AutoPad padding() const {
    if (auto_pad.empty()) return AutoPad::notset;
    return choose<AutoPad>("auto_pad", auto_pad, {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  }
};

template <class Op>
WindowAttributes window_attributes(const Op& op) {
  WindowAttributes attributes{.strides = op.strides, .pads = op.pads};
  if constexpr (requires { op.auto_pad; }) attributes.auto_pad = op.auto_pad;
  if constexpr (requires { op.dilations; }) attributes.dilations = op.dilations;
  if constexpr (requires { op.ceil_mode; }) attributes.overhang = op.ceil_mode != 0 ? Overhang::last : Overhang::first;
  return attributes;
}

struct WindowAxis {
  Index image = 1;
  Index windows = 1;
  Index kernel = 1;
  Index stride = 1;
  Index dilation = 1;
  Index before = 0;
  Index after = 0;

  [[nodiscard]] Index extent() const { return ((kernel - 1) * dilation) + 1; }

  /// Where in the image a tap of a window falls; perhaps outside.
  [[nodiscard]] Index position(Index window, Index tap) const { return (window * stride) + (tap * dilation) - before; }

  /// How many taps of a window fall in [low, high).
  [[nodiscard]] Index taps_within(Index window, Index low, Index high) const {
    const auto below = [&](Index end) {
      return std::clamp<Index>(divide_up(end - position(window, 0), dilation), 0, kernel);
    };
    return below(high) - below(low);
  }

  /// How many windows have `tap` before `end`.
  [[nodiscard]] Index windows_before(Index tap, Index end) const {
    return std::clamp<Index>(divide_up(end - position(0, tap), stride), 0, windows);
  }

  void count_windows(Overhang overhang) {
    const Index slack = before + image + after - extent();
    windows = 1 + (overhang == Overhang::last ? divide_up(slack, stride) : slack / stride);
    if (overhang == Overhang::last && position(windows - 1, 0) >= image) --windows;
    if (overhang == Overhang::never && slack < 0) windows = 0;
  }

  void spread_padding(Index total, AutoPad mode) {
    total = std::max<Index>(total, 0);
    before = mode == AutoPad::same_upper ? total / 2 : total - (total / 2);
    after = total - before;
  }
};

/// One tap of `count` windows in a row, all inside the image. Its elements are `Windows::step()` apart.
struct Run {
  Index tap;
  Index window;
  Index element;
  Index count;
};

/// Windows in one to three dimensions. The leading axes that an image lacks have size 1.
class Windows {
 public:
  /// The windows that fit in `image`.
  static Windows over(const Ints& image, const Ints& kernel, const WindowAttributes& attributes) {
    Windows result(image.size(), kernel, attributes);
    const AutoPad mode = attributes.padding();
    for (std::size_t k = 0; k < image.size(); ++k) {
      WindowAxis& axis = result.axis(k);
      axis.image = image[k];
      if (mode == AutoPad::same_upper || mode == AutoPad::same_lower) {
        axis.windows = divide_up(axis.image, axis.stride);
        const Index padding = ((axis.windows - 1) * axis.stride) + axis.extent() - axis.image;
        if (padding < -1 && attributes.overhang != Overhang::never) {
          throw_unsupported("auto_pad asks for a padding of ", padding, ", for which runtimes pool differently");
        }
        axis.spread_padding(padding, mode);
      } else {
        axis.count_windows(attributes.overhang);
      }
      if (axis.windows < (attributes.overhang == Overhang::never ? 1 : 0)) {
        throw_invalid("the kernel ", kernel, " does not fit in the padded image ", image);
      }
    }
    return result;
  }

  /// The image that `windows` cover, grown by `growth`; or one of the size `image`, by choice of the padding.
  static Windows under(const Ints& windows, const Ints& kernel, const WindowAttributes& attributes,
                       const std::optional<Ints>& growth = {}, const std::optional<Ints>& image = {}) {
    Windows result(windows.size(), kernel, attributes);
    const AutoPad mode = attributes.padding();
    const Ints extra = listed("output_padding", growth, windows.size(), 0);
    const Ints wanted = listed("output_shape", image, windows.size(), 0);
    for (std::size_t k = 0; k < windows.size(); ++k) {
      WindowAxis& axis = result.axis(k);
      axis.windows = bounded("a spatial size", windows[k], 0);
      const Index covered = ((axis.windows - 1) * axis.stride) + axis.extent() + extra[k];
      if (image)
        axis.spread_padding(covered - wanted[k], mode);
      else if (mode == AutoPad::same_upper || mode == AutoPad::same_lower)
        axis.spread_padding(covered - (axis.windows * axis.stride), mode);
      axis.image = image ? wanted[k] : covered - axis.before - axis.after;
      if (axis.image < 0) throw_invalid("the padding leaves axis ", k + 2, " with the size ", axis.image);
    }
    return result;
  }

  [[nodiscard]] const std::array<WindowAxis, 3>& axes() const { return axes_; }
  [[nodiscard]] Ints image_shape() const { return shape(&WindowAxis::image); }
  [[nodiscard]] Ints window_shape() const { return shape(&WindowAxis::windows); }
  [[nodiscard]] Index image_size() const { return volume(image_shape()); }
  [[nodiscard]] Index count() const { return volume(window_shape()); }
  [[nodiscard]] Index taps() const { return volume(shape(&WindowAxis::kernel)); }
  [[nodiscard]] Index step() const { return axes_[2].stride; }
  [[nodiscard]] Index row_length() const { return axes_[2].windows; }
  [[nodiscard]] Index rows() const { return volume(std::array{axes_[0].windows, axes_[1].windows}); }

  /// Whether each window is the image's element at the same place.
  [[nodiscard]] bool is_pointwise() const {
    return all_of(axes_, [](const WindowAxis& axis) {
      return axis.kernel == 1 && axis.stride == 1 && axis.before == 0 && axis.windows == axis.image;
    });
  }

  /// Tap by tap, the runs of the rows [first, last), whose windows are numbered from 0.
  [[nodiscard]] std::vector<Run> runs(const KernelCall& call, Index first, Index last) const {
    const auto& [z, y, x] = axes_;
    call.reserve(i64, {z.kernel, y.kernel, x.kernel, last - first, sizeof(Run) / sizeof(Index)});
    std::vector<Run> all;
    const Index tap_count = first == last ? 0 : taps();
    for (Index tap = 0; tap < tap_count; ++tap) {
      const Index tap_z = tap / x.kernel / y.kernel, tap_y = tap / x.kernel % y.kernel, tap_x = tap % x.kernel;
      const Index begin = x.windows_before(tap_x, 0), end = x.windows_before(tap_x, x.image);
      for (Index row = first; row < last && begin < end; ++row) {
        const Index at_z = z.position(row / y.windows, tap_z), at_y = y.position(row % y.windows, tap_y);
        if (at_z < 0 || at_z >= z.image || at_y < 0 || at_y >= y.image) continue;
        all.push_back({.tap = tap,
                       .window = ((row - first) * x.windows) + begin,
                       .element = (((at_z * y.image) + at_y) * x.image) + x.position(begin, tap_x),
                       .count = end - begin});
      }
    }
    return all;
  }

  [[nodiscard]] std::vector<Run> runs(const KernelCall& call) const { return runs(call, 0, rows()); }

 private:
  Windows(std::size_t rank, const Ints& kernel, const WindowAttributes& attributes) : rank_(rank) {
    if (rank < 1 || rank > axes_.size()) throw_unsupported("windows need 1 to 3 spatial axes, not ", rank);
    if (kernel.empty()) throw_invalid("the kernel's shape is empty");
    const Ints sizes = listed("the kernel's shape", kernel, rank, 1);
    const Ints strides = listed("strides", attributes.strides, rank, 1);
    const Ints dilations = listed("dilations", attributes.dilations, rank, 1);
    const Ints pads = listed("pads", attributes.pads, 2 * rank, 0);
    if (attributes.padding() != AutoPad::notset && pads != Ints(2 * rank)) {
      throw_invalid("pads cannot be combined with auto_pad");
    }
    for (std::size_t k = 0; k < rank; ++k) {
      axis(k) = {.kernel = sizes[k],
                 .stride = strides[k],
                 .dilation = dilations[k],
                 .before = pads[k],
                 .after = pads[rank + k]};
      bounded("the dilated kernel", axis(k).extent());
    }
  }

  /// `least` is also the default.
  static Ints listed(std::string_view name, const std::optional<Ints>& values, std::size_t count, Index least) {
    Ints list = values && !values->empty() ? *values : Ints(count, least);
    if (list.size() != count) throw_invalid(name, " must have ", count, " elements, but is ", list);
    for (const Index value : list) bounded(name, value, least);
    return list;
  }

  WindowAxis& axis(std::size_t spatial) { return axes_[axes_.size() - rank_ + spatial]; }

  [[nodiscard]] Ints shape(Index WindowAxis::* size) const {
    Ints sizes;
    for (const WindowAxis& each : std::span(axes_).last(rank_)) sizes.push_back(each.*size);
    return sizes;
  }

  std::array<WindowAxis, 3> axes_{};
  std::size_t rank_;
};

/// Copies one channel into columns[taps, count], and leaves alone what falls in the padding.
template <class T>
void unfold(const std::vector<Run>& runs, Index step, const T* image, T* columns, Index count) {
  for (const Run& run : runs) {
    const T* from = image + run.element;
    T* to = columns + (run.tap * count) + run.window;
    if (step == 1) {
      std::copy_n(from, run.count, to);
    } else {
      for (Index k = 0; k < run.count; ++k) to[k] = from[k * step];
    }
  }
}

/// Adds columns[taps, count] onto one channel.
template <class T>
void fold(const std::vector<Run>& runs, Index step, const T* columns, Index count, T* image) {
  for (const Run& run : runs) {
    const T* from = columns + (run.tap * count) + run.window;
    T* to = image + run.element;
    for (Index k = 0; k < run.count; ++k) to[k * step] = plus(to[k * step], from[k]);
  }
}

}  // namespace opmap::detail::network
