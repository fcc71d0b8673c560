#pragma once

// The geometry of a window that slides over an image, as formulas, for convolutions and pools.

#include <string>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/formula.hpp"

namespace opmap::rules::formula {

/// An attribute with a value for each spatial axis.
inline std::int64_t on_axis(const std::optional<Ints>& values, std::size_t index, std::int64_t usual) {
  return values && index < values->size() ? (*values)[index] : usual;
}

/// Which window may reach beyond the padded image: in a pool the first, and with ceil_mode the last.
enum class Overhanging : std::uint8_t { never, first, last };

struct WindowSpec {
  Amounts kernel;
  std::optional<Ints> strides;
  std::optional<Ints> dilations;
  std::optional<Ints> pads;
  std::string auto_pad = "NOTSET";
  Overhanging overhang = Overhanging::never;
};

template <class Op>
WindowSpec window_spec(const Op& op, Amounts kernel) {
  WindowSpec spec{std::move(kernel), op.strides, op.dilations, op.pads};
  if constexpr (requires { op.auto_pad; }) spec.auto_pad = op.auto_pad;
  if constexpr (requires { op.ceil_mode; }) spec.overhang = op.ceil_mode != 0 ? Overhanging::last : Overhanging::first;
  return spec;
}

/// Windows along one axis.
struct Slide {
  Term image;
  Term kernel;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  Term before{};
  Term after{};
  Term windows{};
  Term reach{};  ///< The padding at the end that lets just these windows fit.

  [[nodiscard]] Term extent() const { return ((kernel - 1) * dilation) + 1; }

  /// [kernel, windows]: where in the image each tap falls; perhaps outside.
  [[nodiscard]] Term positions() const {
    Formula& f = image.algebra();
    const Term taps = ((f.count_to(kernel) * dilation) - before).unsqueeze({1});
    return taps + (f.count_to(windows) * stride);
  }
};

using Slides = std::vector<Slide>;

inline void pad_to_same(Slide& s, const WindowSpec& spec) {
  if (spec.overhang != Overhanging::never && s.dilation != 1)
    throw_unsupported("runtimes disagree on the automatic padding of a dilated pool");
  if (!provably_at_most(s.stride - 1, s.extent().as_dim()))
    throw_unsupported("runtimes disagree on the automatic padding of windows that lie far apart");
  s.windows = (s.image + (s.stride - 1)) / s.stride;
  const Term total = at_least(((s.windows - 1) * s.stride) + s.extent() - s.image, 0);
  s.before = spec.auto_pad == "SAME_UPPER" ? total / 2 : (total + 1) / 2;
  s.after = s.reach = total - s.before;
}

inline void count_windows(Slide& s, Overhanging overhang) {
  const Term slack = s.image + (s.before + s.after - s.extent());
  if (overhang == Overhanging::last) {
    const Term all = (slack + ((2 * s.stride) - 1)) / s.stride;
    s.windows = if_else((all - 1) * s.stride < s.image + s.before, all, all - 1);
  } else {
    s.windows = (slack / s.stride) + 1;
  }
  const bool fits = overhang == Overhanging::never ||
                    (overhang == Overhanging::first && (s.stride == 1 || provably_at_most(0, slack.as_dim()) ||
                                                        provably_at_most(s.image.as_dim() - 1, slack.as_dim())));
  s.reach = fits ? s.after : at_least(((s.windows - 1) * s.stride) + s.extent() - s.before - s.image, 0);
}

inline Slides slides_over(Formula& f, const Amounts& image, const WindowSpec& spec) {
  if (image.empty() || image.size() != spec.kernel.size()) throw_unsupported("the kernel does not match the image");
  Slides slides;
  for (std::size_t k = 0; k < image.size(); ++k) {
    Slide s{f.integer(image[k]), f.integer(spec.kernel[k]), on_axis(spec.strides, k, 1), on_axis(spec.dilations, k, 1)};
    s.before = f.integer(on_axis(spec.pads, k, 0));
    s.after = f.integer(on_axis(spec.pads, image.size() + k, 0));
    if (spec.auto_pad != "NOTSET" && !spec.auto_pad.empty() && (s.before.known() != 0 || s.after.known() != 0))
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
Slides pool_slides(const Op& op, const Term& x) {
  return slides_over(x.algebra(), x.sizes(2), window_spec(op, Amounts(op.kernel_shape.begin(), op.kernel_shape.end())));
}

inline Amounts each(const Slides& slides, Term Slide::* member) {
  Amounts all;
  for (const Slide& s : slides) all.emplace_back(s.*member);
  return all;
}

inline Term padded_for(const Slides& slides, const Term& x, double fill) {
  return x.pad(2, each(slides, &Slide::before), each(slides, &Slide::reach), fill);
}

/// A table [taps, places] of flat indices, built up axis by axis.
struct TapTable {
  Term index{};
  Term inside{};

  /// Adds an axis with the table `positions`, of which those that are `valid` count.
  void extend(const Term& positions, const Term& valid, const Amount& old_step, const Amount& new_step) {
    if (!index) {
      index = positions;
      inside = valid;
      return;
    }
    const Amounts sizes{index.size(0) * positions.size(0), index.size(1) * positions.size(1)};
    const Term outer = (index * old_step).unsqueeze({1, 3});
    index = (outer + (positions * new_step).unsqueeze({0, 2})).reshape(sizes);
    inside = both(inside.unsqueeze({1, 3}), valid.unsqueeze({0, 2})).reshape(sizes);
  }
};

/// Where each tap of each window falls in the flattened image.
inline TapTable tap_table(const Slides& slides, bool column_major = false) {
  Formula& f = slides.at(0).image.algebra();
  TapTable table;
  Term passed = f.integer(1);
  for (const Slide& s : slides) {
    const Term at = s.positions();
    const Term valid = within(at, f.integer(0), s.image);
    if (column_major)
      table.extend(at, valid, 1, passed);
    else
      table.extend(at, valid, s.image, 1);
    passed = passed * s.image;
  }
  return table;
}

/// x as [batch, channels, taps, windows]
inline Term unfolded(const Term& x, const TapTable& table, double fill) {
  return gather_or(x.merge(2, x.rank()), 2, table.index, table.inside, fill);
}

/// [batch, channels, windows] with an axis for each slide.
inline Term as_image(const Term& y, const Slides& slides) {
  return y.reshape(joined(y.sizes(0, 2), each(slides, &Slide::windows)));
}

/// Reduces each window by `combine`, one axis at a time, on shifted slices of the padded image.
inline Term combine_slices(Term x, const Slides& slides, double fill, Term (*combine)(const Amount&, const Amount&)) {
  constexpr std::int64_t most_slices = 64;
  x = padded_for(slides, x, fill);
  for (std::int64_t axis = 2; const Slide& s : slides) {
    const std::int64_t taps = s.kernel.known().value();
    if (taps > most_slices) throw_unsupported("a window of ", taps, " would take too many slices");
    Term all;
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      const std::int64_t end = tap + 1 == taps ? axis_end : (tap + 1 - taps) * s.dilation;
      const Term shifted = x.slice(axis, tap * s.dilation, end, s.stride);
      all = all ? combine(all, shifted) : shifted;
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

}  // namespace opmap::rules::formula
