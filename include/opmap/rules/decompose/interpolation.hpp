#pragma once

// Interpolation as a weighted sum of gathered elements. A tap of weight zero reads a zero, not the image, whose NaN or
// infinity would spread otherwise.

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/tensor_steps.hpp"

namespace opmap::rules {

using SamplingOps = JoinOps<TensorOps, ops::Floor, ops::Abs>;
using SamplingTerm = Term<SamplingOps>;

/// The last axis counts the taps of a point.
struct WeightedTaps {
  TensorTerm index;
  TensorTerm weight;
};

/// ceil(x), for a target that has only Floor.
inline SamplingTerm ceil_by_floor(const SamplingTerm& x) { return 0 - floor(0 - x); }

inline TensorTerm linear_falloff(const TensorTerm& distance) { return max(1 - distance, 0); }

/// Keys's cubic convolution kernel, in factors, so that it is zero exactly at 1 and from 2 on.
inline TensorTerm cubic_falloff(const TensorTerm& distance, double a) {
  const auto d = min(distance, 2);
  const auto inner = (((d * (a + 2)) - 1) * d) - 1;
  const auto outer = square(d - 2) * a;
  return (d - 1) * where(d < 1, inner, outer);
}

/// The 2 `reach` elements around each coordinate, perhaps outside the image. `falloff` weighs their distances.
inline WeightedTaps taps_around(const SamplingTerm& x, const Operand& reach,
                                FunctionRef<TensorTerm(TensorTerm)> falloff) {
  Builder<SamplingOps> b = x.builder();
  const auto point = x.unsqueeze({x.rank()});
  const auto below = floor(point);
  const auto offsets = b.count_to(b.integer(reach) * 2) + 1 - reach;
  const auto weight = falloff(abs(point - below - offsets.to(x.dtype())));
  return {where(equal(below, below), below, 0).to(i64) + offsets, weight};
}

/// The taps outside the image get no weight, unless it is NaN.
inline WeightedTaps zero_outside(const WeightedTaps& taps, const TensorTerm& size) {
  const auto index = clamped(taps.index, 0, size - 1);
  return {index, taps.weight * equal(index, taps.index).to(taps.weight.dtype())};
}

/// Extends taps over the outer axes of an image by the next axis, which has `size` elements.
inline WeightedTaps crossed_taps(const WeightedTaps& outer, const WeightedTaps& inner, const TensorTerm& size) {
  const auto all_pairs = [](const auto& op, const TensorTerm& x, const TensorTerm& y) {
    const auto rows = x.unsqueeze({x.rank()});
    const auto pairs = rows.through(op, y.unsqueeze({y.rank() - 1}));
    return pairs.merge(pairs.rank() - 2, pairs.rank());
  };
  return {all_pairs(ops::Add{}, outer.index * size, inner.index), all_pairs(ops::Mul{}, outer.weight, inner.weight)};
}

/// An image [batch, channels, ...] with a row of channels for each pixel, and a last row of zeros.
class PixelRows {
 public:
  explicit PixelRows(const TensorTerm& x)
      : plane_(x.extent(2)),
        blank_(x.size(0) * plane_),
        rows_(x.merge(2, x.rank()).transpose({0, 2, 1}).merge(0, 2).pad(0, {0}, {1})) {}

  /// [points, taps, channels]: the weighted pixels. `item` says for each point which image of the batch it reads.
  [[nodiscard]] TensorTerm weighted(const WeightedTaps& taps, const TensorTerm& item) const {
    const std::int64_t last = taps.weight.rank() - 1;
    const auto index = where(equal(taps.weight, 0), blank_, taps.index + (item * plane_));
    const auto pixels = rows_.gather(0, index.merge(0, last));
    return pixels * taps.weight.to(rows_.dtype()).merge(0, last).unsqueeze({2});
  }

 private:
  TensorTerm plane_;
  TensorTerm blank_;
  TensorTerm rows_;
};

}  // namespace opmap::rules
