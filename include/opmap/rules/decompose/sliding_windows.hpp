#pragma once

// The geometry of a window that slides over an image, for convolutions and pools.

#include <string>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/tensor_steps.hpp"

namespace opmap::rules {

/// An attribute with a value for each spatial axis.
inline std::int64_t on_axis(const std::optional<Ints>& values, std::size_t index, std::int64_t usual) {
  return values && index < values->size() ? (*values)[index] : usual;
}

/// Which window may reach beyond the padded image: in a pool the first, and with ceil_mode the last.
enum class Overhanging : std::uint8_t { never, first, last };

struct WindowSpec {
  Operands kernel;
  std::optional<Ints> strides;
  std::optional<Ints> dilations;
  std::optional<Ints> pads;
  std::string auto_pad = "NOTSET";
  Overhanging overhang = Overhanging::never;
};

template <class Op>
WindowSpec window_spec(const Op& op, Operands kernel) {
  WindowSpec spec{std::move(kernel), op.strides, op.dilations, op.pads};
  if constexpr (requires { op.auto_pad; }) spec.auto_pad = op.auto_pad;
  if constexpr (requires { op.ceil_mode; }) spec.overhang = op.ceil_mode != 0 ? Overhanging::last : Overhanging::first;
  return spec;
}

/// Windows along one axis.
struct Slide {
  TensorTerm image;
  TensorTerm kernel;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  TensorTerm before{};
  TensorTerm after{};
  TensorTerm windows{};
  TensorTerm reach{};  ///< The padding at the end that lets just these windows fit.

  [[nodiscard]] TensorTerm extent() const { return ((kernel - 1) * dilation) + 1; }

  /// From the start of the first window to the end of the last.
  [[nodiscard]] TensorTerm span() const { return ((windows - 1) * stride) + extent(); }

  [[nodiscard]] bool has_no_padding() const { return before.known() == 0 && after.known() == 0; }

  /// [kernel, windows]: where in the image each tap falls; perhaps outside.
  [[nodiscard]] TensorTerm positions() const {
    TensorBuilder b = image.builder();
    const auto taps = ((b.count_to(kernel) * dilation) - before).unsqueeze({1});
    return taps + (b.count_to(windows) * stride);
  }
};

using Slides = std::vector<Slide>;

inline void pad_to_same(Slide& s, const WindowSpec& spec) {
  if (spec.overhang != Overhanging::never && s.dilation != 1)
    throw_unsupported("runtimes disagree on the automatic padding of a dilated pool");
  if (!provably_at_most(s.stride - 1, s.extent().as_dim()))
    throw_unsupported("runtimes disagree on the automatic padding of windows that lie far apart");
  s.windows = (s.image + (s.stride - 1)) / s.stride;
  const auto total = max(s.span() - s.image, 0);
  s.before = spec.auto_pad == "SAME_UPPER" ? total / 2 : (total + 1) / 2;
  s.after = s.reach = total - s.before;
}

inline void count_windows(Slide& s, Overhanging overhang) {
  const auto slack = s.image + (s.before + s.after - s.extent());
  if (overhang == Overhanging::last) {
    const auto all = (slack + ((2 * s.stride) - 1)) / s.stride;
    s.windows = where((all - 1) * s.stride < s.image + s.before, all, all - 1);
  } else {
    s.windows = (slack / s.stride) + 1;
  }
  const bool first_fits =
      s.stride == 1 || provably_at_most(0, slack.as_dim()) || provably_at_most(s.image.as_dim() - 1, slack.as_dim());
  const bool fits = overhang == Overhanging::never || (overhang == Overhanging::first && first_fits);
  s.reach = fits ? s.after : max(s.span() - s.before - s.image, 0);
}

inline Slides slides_over(TensorBuilder b, const Operands& image, const WindowSpec& spec) {
  if (image.empty() || image.size() != spec.kernel.size()) throw_unsupported("the kernel does not match the image");
  Slides slides;
  for (std::size_t k = 0; k < image.size(); ++k) {
    Slide s{.image = b.integer(image[k]),
            .kernel = b.integer(spec.kernel[k]),
            .stride = on_axis(spec.strides, k, 1),
            .dilation = on_axis(spec.dilations, k, 1),
            .before = b.integer(on_axis(spec.pads, k, 0)),
            .after = b.integer(on_axis(spec.pads, image.size() + k, 0))};
    if (spec.auto_pad != "NOTSET" && !spec.auto_pad.empty() && !s.has_no_padding())
      throw_unsupported("pads cannot be combined with auto_pad");
    if (spec.auto_pad.starts_with("SAME"))
      pad_to_same(s, spec);
    else
      count_windows(s, spec.overhang);
    slides.push_back(s);
  }
  return slides;
}

template <class Op>
Slides pool_slides(const Op& op, const TensorTerm& x) {
  return slides_over(x.builder(), x.sizes(2), window_spec(op, op.kernel_shape));
}

template <class Op>
Slides conv_slides(const Op& op, const TensorTerm& x, const TensorTerm& w) {
  return slides_over(x.builder(), x.sizes(2), window_spec(op, w.sizes(2)));
}

inline Operands of_each(const Slides& slides, TensorTerm Slide::* member) {
  Operands all;
  for (const Slide& s : slides) all.emplace_back(s.*member);
  return all;
}

inline TensorTerm padded_for(const Slides& slides, const TensorTerm& x, double fill) {
  return x.pad(2, of_each(slides, &Slide::before), of_each(slides, &Slide::reach), fill);
}

/// A table [taps, places] of flat indices, built up axis by axis.
struct TapTable {
  TensorTerm index{};
  TensorTerm inside{};

  /// Adds an axis with the table `positions`, of which those that are `valid` count.
  void extend(const TensorTerm& positions, const TensorTerm& valid, const Operand& old_step, const Operand& new_step) {
    if (!index) {
      index = positions;
      inside = valid;
      return;
    }
    const Operands sizes{index.size(0) * positions.size(0), index.size(1) * positions.size(1)};
    const auto outer = (index * old_step).unsqueeze({1, 3});
    const auto inner = (positions * new_step).unsqueeze({0, 2});
    index = (outer + inner).reshape(sizes);
    inside = (inside.unsqueeze({1, 3}) & valid.unsqueeze({0, 2})).reshape(sizes);
  }
};

/// Where each tap of each window falls in the flattened image.
inline TapTable tap_table(const Slides& slides, bool column_major = false) {
  TapTable table;
  auto passed = slides.at(0).image.beside(1);
  for (const Slide& s : slides) {
    const auto at = s.positions();
    const auto valid = within(at, 0, s.image);
    if (column_major)
      table.extend(at, valid, 1, passed);
    else
      table.extend(at, valid, s.image, 1);
    passed = passed * s.image;
  }
  return table;
}

/// x as [batch, channels, taps, windows]
inline TensorTerm unfolded(const TensorTerm& x, const TapTable& table, double fill) {
  return gather_or(x.merge(2, x.rank()), 2, table.index, table.inside, fill);
}

/// [batch, channels, windows] with an axis for each slide.
inline TensorTerm windows_as_image(const TensorTerm& y, const Slides& slides) {
  return y.reshape(joined(y.sizes(0, 2), of_each(slides, &Slide::windows)));
}

/// Reduces each window by a binary op, one axis at a time, on shifted slices of the padded image.
template <class Op>
TensorTerm combine_slices(const Op& op, TensorTerm x, const Slides& slides, double fill) {
  constexpr std::int64_t most_slices = 64;
  x = padded_for(slides, x, fill);
  for (std::int64_t axis = 2; const Slide& s : slides) {
    const std::int64_t taps = s.kernel.known().value();
    if (taps > most_slices) throw_unsupported("a window of ", taps, " would take too many slices");
    TensorTerm all;
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      const std::int64_t end = tap + 1 == taps ? axis_end : (tap + 1 - taps) * s.dilation;
      const auto shifted = x.slice(axis, tap * s.dilation, end, s.stride);
      all = all ? all.through(op, shifted) : shifted;
    }
    x = all;
    ++axis;
  }
  return x;
}

/// The same op on an image that is one row high.
template <class Op>
Op as_single_row(Op op) {
  const auto after_one = [](const std::optional<Ints>& values) { return Ints{1, on_axis(values, 0, 1)}; };
  if (std::optional<Ints>(op.kernel_shape)) op.kernel_shape = after_one(op.kernel_shape);
  op.strides = after_one(op.strides);
  op.dilations = after_one(op.dilations);
  if (op.pads) op.pads = Ints{0, on_axis(op.pads, 0, 0), 0, on_axis(op.pads, 1, 0)};
  return op;
}

}  // namespace opmap::rules
