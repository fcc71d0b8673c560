#pragma once

// Interpolation as a weighted sum of gathered elements. A tap of weight zero reads a zero, not the image, whose NaN or
// infinity would spread otherwise.

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/formula.hpp"

namespace opmap::rules::formula {

template <class... More>
using Interpolating = Emits<ops::Floor, ops::Abs, More...>;

/// The last axis counts the taps of a point.
struct WeightedTaps {
  Term index;
  Term weight;
};

inline Term is_not_zero(const Term& x) { return negated(equals(x, 0)); }

inline Term linear_falloff(const Term& distance) { return at_least(1 - distance, 0); }

/// Keys's cubic convolution kernel, in factors, so that it is zero exactly at 1 and from 2 on.
inline Term cubic_falloff(const Term& distance, double a) {
  const Term d = at_most(distance, 2);
  const Term rest = d - 2;
  return (d - 1) * if_else(d < 1, (((d * (a + 2)) - 1) * d) - 1, rest * rest * a);
}

/// The 2 `reach` elements around each coordinate, perhaps outside the image. `falloff` weighs their distances.
inline WeightedTaps taps_around(Formula& f, const Term& x, const Amount& reach, FunctionRef<Term(Term)> falloff) {
  const Term point = x.unsqueeze({x.rank()});
  const Term below = f(ops::Floor{}, point);
  const Term offsets = f.count_to(f.integer(reach) * 2) + 1 - reach;
  const Term weight = falloff(f(ops::Abs{}, point - below - offsets.to(x.dtype())));
  return {if_else(equals(below, below), below, 0).to(i64) + offsets, weight};
}

/// The taps outside the image get no weight, unless it is NaN.
inline WeightedTaps zero_outside(const WeightedTaps& taps, const Term& size) {
  const Term index = clamped(taps.index, 0, size - 1);
  return {index, taps.weight * equals(index, taps.index).to(taps.weight.dtype())};
}

/// Pairs each element along the last axis of `outer` with each of `inner`.
inline Term for_all_pairs(const Term& outer, const Term& inner, FunctionRef<Term(Term, Term)> combine) {
  const Term rows = outer.unsqueeze({outer.rank()});
  const Term pairs = combine(rows, inner.unsqueeze({inner.rank() - 1}));
  return pairs.merge(pairs.rank() - 2, pairs.rank());
}

/// Extends taps over the outer axes of an image by the next axis, which has `size` elements.
inline WeightedTaps crossed(const WeightedTaps& outer, const WeightedTaps& inner, const Term& size) {
  return {for_all_pairs(outer.index * size, inner.index, [](const Term& a, const Term& b) { return a + b; }),
          for_all_pairs(outer.weight, inner.weight, [](const Term& a, const Term& b) { return a * b; })};
}

/// An image [batch, channels, ...] with a row of channels for each pixel, and a last row of zeros.
class PixelRows {
 public:
  explicit PixelRows(const Term& x)
      : plane_(product_of(x.algebra(), x.sizes(2))),
        blank_(x.size(0) * plane_),
        rows_(x.merge(2, x.rank()).transpose({0, 2, 1}).merge(0, 2).pad(0, {0}, {1})) {}

  /// [points, taps, channels]: the weighted pixels. `item` says for each point which image of the batch it reads.
  [[nodiscard]] Term weighted(const WeightedTaps& taps, const Term& item) const {
    const std::int64_t last = taps.weight.rank() - 1;
    const Term index = if_else(equals(taps.weight, 0), blank_, taps.index + (item * plane_));
    const Term pixels = rows_.gather(0, index.merge(0, last));
    return pixels * taps.weight.to(rows_.dtype()).merge(0, last).unsqueeze({2});
  }

 private:
  Term plane_;
  Term blank_;
  Term rows_;
};

}  // namespace opmap::rules::formula
