#pragma once

// Ops that sample an image at computed places.

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/convolutions.hpp"
#include "opmap/rules/decompose/interpolation.hpp"

namespace opmap::rules {

using GridSampleOps = JoinOps<SamplingOps, ops::Round, ops::Mod>;

inline WeightedTaps interpolating_taps(const Term<GridSampleOps>& x, const std::string& mode) {
  if (mode.ends_with("linear")) return taps_around(x, 1, &linear_falloff);
  if (mode != "nearest") return taps_around(x, 2, [](const TensorTerm& gap) { return cubic_falloff(gap, -0.75); });
  const auto nearest = x.through(ops::Round{}).unsqueeze({x.rank()});
  const auto is_number = equal(nearest, nearest);
  return {where(is_number, nearest, 0).to(i64), where(is_number, 1, nearest)};
}

/// The taps [..., axes, taps] along axes of these sizes, for coordinates [..., axes] from -1 to 1.
inline WeightedTaps grid_taps(const ops::GridSample& op, const Term<GridSampleOps>& coordinates,
                              const TensorTerm& sizes) {
  constexpr double far = 1e6;
  const bool corners = op.align_corners != 0;
  const auto spans = corners ? sizes - 1 : sizes;
  const auto scaled = (clamped(coordinates, -far, far) + 1) * spans.to(coordinates.dtype());
  const WeightedTaps taps = interpolating_taps((corners ? scaled : scaled - 1) * 0.5, op.mode);
  const auto size = sizes.unsqueeze({1});
  if (op.padding_mode == "zeros") return zero_outside(taps, size);
  if (op.padding_mode == "border") return {clamped(taps.index, 0, size - 1), taps.weight};
  // The mirrors stand on the outermost elements if corners align, and else just beyond them.
  const auto period = max(spans * 2, 1).unsqueeze({1});
  const auto phase = coordinates.beside(taps.index).through(ops::Mod{}, period);
  return {where(phase < size, phase, period - (corners ? 0 : 1) - phase), taps.weight};
}

/// grid_sample(x, grid) = for each point, a weighted sum of the gathered pixels around it
struct GridSampleAsGather {
  using emits = GridSampleOps;
  static Replacement apply(Builder<emits>& b, Node<ops::GridSample> node) {
    if (!is_float(node.input(0).dtype())) return refuse("only floats are interpolated");
    const auto x = b.term(node.input(0)).widened();
    const auto grid = b.term(node.input(1)).widened();
    const std::int64_t last = x.rank() - 1;
    const auto points = grid.merge(1, last);
    const auto sizes = x.sizes(2);  // A point lists its coordinates from the last axis on.
    const WeightedTaps by_axis = grid_taps(*node, points, b.list(Terms<emits>(sizes.rbegin(), sizes.rend())));
    WeightedTaps taps;
    for (std::int64_t axis = 2; axis <= last; ++axis) {
      const WeightedTaps along{by_axis.index.gather(2, last - axis), by_axis.weight.gather(2, last - axis)};
      taps = axis == 2 ? along : crossed_taps(taps, along, x.size(axis));
    }
    if (node->padding_mode == "zeros") {
      // A point without a weight on some axis is zero, even if another coordinate is NaN.
      const auto is_outside = equal(abs(b.term(by_axis.weight)).sum({3}), 0).to(taps.weight.dtype());
      taps.weight = where(equal(is_outside.sum({2}, true), 0), b.term(taps.weight), 0);
    }
    const auto samples = PixelRows(x).weighted(taps, b.count_to(x.size(0)).unsqueeze({1, 2})).sum({1});
    const auto y = samples.reshape({x.size(0), points.size(1), x.size(1)}).transpose({0, 2, 1});
    return y.reshape(joined(x.sizes(0, 2), grid.sizes(1, last))).to(node.input(0).dtype());
  }
};

/// affine_grid(theta) = theta (x, y, 1)', for evenly spaced x and y from -1 to 1
struct AffineGridByDefinition {
  using emits = TensorOps;
  static Replacement apply(Builder<emits>& b, Node<ops::AffineGrid> node) {
    const std::int64_t axes = node.output().rank() - 2;
    const auto theta = b.term(node.input(0)).widened().unsqueeze(axis_range(1, axes + 1));
    auto grid = theta.gather(axes + 2, axes);
    for (std::int64_t column = 0; column < axes; ++column) {
      const auto size = b.term(node.input(1)).gather(0, axes + 1 - column);
      const auto n = size.to(theta.dtype());
      const auto twice = b.count_to(size).to(theta.dtype()) * 2;
      const auto coordinate = (node->align_corners != 0 ? twice / max(n - 1, 1) : (twice + 1) / n) - 1;
      grid = grid + (theta.gather(axes + 2, column) * with_trailing_axes(coordinate, column + 1));
    }
    return grid.to(node.input(0).dtype());
  }
};

/// deform_conv(x, w, offsets) = w times the matrix whose columns are the windows of x, sampled at their shifted taps
struct DeformConvAsMatMul {
  using emits = SamplingOps;
  static Replacement apply(Builder<emits>& b, Node<ops::DeformConv> node) {
    if (node.input(0).rank() != 4) return refuse("only images of rank 4 are sampled");
    if (node->offset_group < 1) return refuse("offset_group must be positive");
    const auto input = [&](std::size_t index) { return b.term(node.input(index)).widened(); };
    const auto x = input(0);
    const auto w = input(1);
    const Slides slides = conv_slides(*node, x, w);
    const auto items = x.size(0) * node->offset_group;
    const auto channels = x.size(1) / node->offset_group;
    const auto taps = w.extent(2);
    const auto windows = slides[0].windows * slides[1].windows;
    const auto offsets = input(2).reshape({items, taps, 2, windows});
    const auto along = [&](std::size_t axis) {
      TapTable table;  // It holds the coordinates along this axis alone.
      for (std::size_t k = 0; k < 2; ++k) {
        const auto at = slides[k].positions() * (k == axis ? 1 : 0);
        table.extend(at, equal(at, at), 1, 1);
      }
      const auto size = slides[axis].image;
      const auto at = clamped(offsets.gather(2, axis) + table.index.to(x.dtype()), -1, size.to(x.dtype()));
      return zero_outside(taps_around(at.merge(1, 3), 1, &linear_falloff), size);
    };
    const WeightedTaps down = along(0);
    const WeightedTaps corners = crossed_taps(down, along(1), x.size(3));
    const PixelRows pixels(x.reshape({items, channels, x.size(2), x.size(3)}));
    const auto samples = pixels.weighted(corners, b.count_to(items).unsqueeze({1, 2})).sum({1});
    auto columns = samples.reshape({items, taps * windows, channels}).transpose({0, 2, 1});
    if (node.input(4)) columns = columns * input(4).reshape({items, 1, taps * windows});
    const auto y = filter_columns(columns, x.size(0), w, node->group, slides);
    return with_channel_bias(y, input(3)).to(node.input(0).dtype());
  }
};

}  // namespace opmap::rules
