#pragma once

// Ops that sample an image at computed places.

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/convolutions.hpp"
#include "opmap/rules/decompose/interpolation.hpp"

namespace opmap {
namespace rules::formula {

using GridOps = Interpolating<ops::Round, ops::Mod>;

/// The taps along an axis of `size` elements, for coordinates from -1 to 1.
inline WeightedTaps grid_taps(Formula& f, const ops::GridSample& op, const Term& coordinate, const Term& size) {
  constexpr double far = 1e6;
  const bool corners = op.align_corners != 0;
  const Term scaled = (clamped(coordinate, -far, far) + 1) * (corners ? size - 1 : size).to(coordinate.dtype());
  const Term x = (corners ? scaled : scaled - 1) * 0.5;
  WeightedTaps taps;
  if (op.mode == "nearest") {
    const Term nearest = f(ops::Round{}, x).unsqueeze({x.rank()});
    const Term is_number = equals(nearest, nearest);
    taps = {if_else(is_number, nearest, 0).to(i64), if_else(is_number, 1, nearest)};
  } else if (op.mode.ends_with("linear")) {
    taps = taps_around(f, x, 1, &linear_falloff);
  } else {
    taps = taps_around(f, x, 2, [](const Term& distance) { return cubic_falloff(distance, -0.75); });
  }
  if (op.padding_mode == "zeros") return zero_outside(taps, size);
  if (op.padding_mode == "border") return {clamped(taps.index, 0, size - 1), taps.weight};
  // The mirrors stand on the outermost elements if corners align, and else just beyond them.
  const Term period = at_least((corners ? size - 1 : size) * 2, 1);
  const Term phase = f(ops::Mod{}, taps.index, period);
  return {if_else(phase < size, phase, period - (corners ? 0 : 1) - phase), taps.weight};
}

}  // namespace rules::formula

namespace rules {

/// grid_sample(x, grid) = for each point, a weighted sum of the gathered pixels around it
struct GridSampleAsGather {
  using emits = formula::GridOps;
  static Replacement apply(Builder<emits>& b, Node<ops::GridSample> node) {
    using namespace formula;
    if (!is_float(node.input(0).dtype())) return refuse("only floats are interpolated");
    Formula f(b);
    const Term x = f.of(node.input(0)).widened();
    const Term grid = f.of(node.input(1)).widened();
    const std::int64_t last = x.rank() - 1;
    const Term points = grid.merge(1, last);
    WeightedTaps taps;
    Term reads;  // whether a point has a weight on every axis; if not, it is zero even if a coordinate is NaN
    for (std::int64_t axis = 2; axis <= last; ++axis) {
      const WeightedTaps along = grid_taps(f, *node, points.gather(2, last - axis), x.size(axis));
      taps = axis == 2 ? along : crossed(taps, along, x.size(axis));
      if (node->padding_mode != "zeros") continue;
      const Term has_weight = is_not_zero(f(ops::Abs{}, along.weight).sum({2}, true));
      reads = reads ? both(reads, has_weight) : has_weight;
    }
    if (reads) taps.weight = if_else(reads, taps.weight, 0);
    const Term y = PixelRows(x).weighted(taps, f.count_to(x.size(0)).unsqueeze({1, 2})).sum({1});
    return y.reshape({x.size(0), points.size(1), x.size(1)})
        .transpose({0, 2, 1})
        .reshape(joined(x.sizes(0, 2), grid.sizes(1, last)))
        .to(node.input(0).dtype());
  }
};

/// affine_grid(theta) = theta (x, y, 1)', for evenly spaced x and y from -1 to 1
struct AffineGridByDefinition {
  using emits = formula::Emits<>;
  static Replacement apply(Builder<emits>& b, Node<ops::AffineGrid> node) {
    using namespace formula;
    Formula f(b);
    const std::int64_t axes = node.output().rank() - 2;
    const Term theta = f.of(node.input(0)).widened().unsqueeze(axis_range(1, axes + 1));
    Term grid = theta.gather(axes + 2, axes);
    for (std::int64_t column = 0; column < axes; ++column) {
      const Term size = f.of(node.input(1)).gather(0, axes + 1 - column);
      const Term n = size.to(theta.dtype());
      const Term twice = f.count_to(size).to(theta.dtype()) * 2;
      const Term coordinate = (node->align_corners != 0 ? twice / at_least(n - 1, 1) : (twice + 1) / n) - 1;
      grid = grid + (theta.gather(axes + 2, column) * with_trailing_axes(coordinate, column + 1));
    }
    return grid.to(node.input(0).dtype());
  }
};

/// deform_conv(x, w, offsets) = w times the matrix whose columns are the windows of x, sampled at their shifted taps
struct DeformConvAsMatMul {
  using emits = formula::Interpolating<>;
  static Replacement apply(Builder<emits>& b, Node<ops::DeformConv> node) {
    using namespace formula;
    if (node.input(0).rank() != 4) return refuse("only images of rank 4 are sampled");
    if (node->offset_group < 1) return refuse("offset_group must be positive");
    Formula f(b);
    const auto input = [&](std::size_t index) { return f.of(node.input(index)).widened(); };
    const Term x = input(0);
    const Term w = input(1);
    const Slides slides = slides_over(f, x.sizes(2), window_spec(*node, w.sizes(2)));
    const Term items = x.size(0) * node->offset_group;
    const Term channels = x.size(1) / node->offset_group;
    const Term taps = product_of(f, w.sizes(2));
    const Term windows = slides[0].windows * slides[1].windows;
    const Term offsets = input(2).reshape({items, taps, 2, windows});
    const auto along = [&](std::size_t axis) {
      TapTable table;  // of the coordinates along this axis alone
      for (std::size_t k = 0; k < 2; ++k) {
        const Term at = slides[k].positions() * (k == axis ? 1 : 0);
        table.extend(at, equals(at, at), 1, 1);
      }
      const Term size = slides[axis].image;
      const Term at = clamped(offsets.gather(2, axis) + table.index.to(x.dtype()), -1, size.to(x.dtype()));
      return zero_outside(taps_around(f, at.merge(1, 3), 1, &linear_falloff), size);
    };
    const WeightedTaps down = along(0);
    const PixelRows pixels(x.reshape({items, channels, x.size(2), x.size(3)}));
    const Term samples =
        pixels.weighted(crossed(down, along(1), x.size(3)), f.count_to(items).unsqueeze({1, 2})).sum({1});
    Term columns = samples.reshape({items, taps * windows, channels}).transpose({0, 2, 1});
    if (node.input(4)) columns = columns * input(4).reshape({items, 1, taps * windows});
    return with_channel_bias(filter_columns(columns, x.size(0), w, node->group, slides), input(3))
        .to(node.input(0).dtype());
  }
};

}  // namespace rules
}  // namespace opmap
