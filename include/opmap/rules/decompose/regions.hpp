#pragma once

// The ops of object detection.

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/interpolation.hpp"
#include "opmap/rules/decompose/repetition.hpp"

namespace opmap::rules {

using RegionOps = JoinOps<SamplingOps, ops::ReduceMax, ops::Loop>;

/// Ties go away from zero.
inline SamplingTerm rounded_outwards(const SamplingTerm& x) {
  const auto below = floor(x);
  const auto part = x - below;
  const auto is_positive_tie = equal(part, 0.5) & (x > 0);
  const auto stays_below = ~(part > 0.5) & ~is_positive_tie;
  return below + (~stays_below).to(x.dtype());
}

/// [regions, bins, taps] along one axis. `from` and `to` are [regions, 1, 1]; for adaptive sampling there is one
/// region.
inline WeightedTaps aligned_taps(const ops::RoiAlign& op, const SamplingTerm& from, const SamplingTerm& to,
                                 std::int64_t bins, const TensorTerm& size) {
  Builder<SamplingOps> b = from.builder();
  const DType dtype = from.dtype();
  const double shift = op.coordinate_transformation_mode == "half_pixel" ? 0.5 : 0;
  const auto start = (from * op.spatial_scale) - shift;
  const auto length = (to * op.spatial_scale) - shift - start;
  const auto bin = (shift != 0 ? length : max(length, 1)) / bins;
  const bool adapts = op.sampling_ratio <= 0;
  const auto samples = adapts ? max(ceil_by_floor(bin).reshape({}), 1) : b.term(op.sampling_ratio, dtype);
  const auto first = start + (b.count_to(bins).to(dtype).unsqueeze({1}) * bin);
  const auto at = first + ((b.count_to(samples.to(i64)).to(dtype) + 0.5) * bin / samples);
  const auto limit = size.to(dtype);
  const auto near = equal(at, clamped(at, -1, limit));
  const auto inside = where(adapts ? near & (bin > 0) : near, clamped(at, 0, limit - 1), -1);
  const WeightedTaps taps = zero_outside(taps_around(inside, 1, &linear_falloff), size);
  return {taps.index.merge(2, 4), (op.mode == "avg" ? taps.weight / samples : taps.weight).merge(2, 4)};
}

/// [1, bins, taps] along one axis of one region. A short bin repeats its last element, and an empty one has no weight.
inline WeightedTaps pooled_taps(const Term<RegionOps>& from, const Term<RegionOps>& to, std::int64_t bins,
                                const TensorTerm& size) {
  Builder<RegionOps> b = from.builder();
  const auto step = max(to - from + 1, 1) / bins;
  const auto bin = b.count_to(bins).to(f32).reshape({1, bins, 1});
  const auto first = clamped(from + floor(bin * step), 0, size.to(f32));
  const auto end = clamped(from + ceil_by_floor((bin + 1) * step), 0, size.to(f32));
  const auto longest = max((end - first).through(ops::ReduceMax{.keepdims = 0}, Ints{0, 1, 2}), 1).to(i64);
  const auto index = min(first + b.count_to(longest).to(f32), end - 1);
  return {index.to(i64), (~(index < first)).to(f32)};
}

/// [regions * rows * columns, taps, channels]
inline TensorTerm pixels_of_bins(const PixelRows& pixels, const TensorTerm& items, const WeightedTaps& down,
                                 const WeightedTaps& across, const TensorTerm& width) {
  const WeightedTaps rows{down.index.unsqueeze({2}), down.weight.unsqueeze({2})};
  const WeightedTaps columns{across.index.unsqueeze({1}), across.weight.unsqueeze({1})};
  return pixels.weighted(crossed_taps(rows, columns, width), with_trailing_axes(items, 3));
}

/// Boxes as their least and greatest corners, each [..., 2].
struct BoxCorners {
  TensorTerm low;
  TensorTerm high;

  /// These two keep `a` beside a NaN, as the runtimes do.
  static TensorTerm lesser(const TensorTerm& a, const TensorTerm& b) { return where(b < a, b, a); }
  static TensorTerm greater(const TensorTerm& a, const TensorTerm& b) { return where(a < b, b, a); }

  /// From two opposite corners, or from a center and the sides.
  static BoxCorners of(const TensorTerm& boxes, bool is_centered) {
    const auto first = boxes.slice(2, 0, 2);
    const auto second = boxes.slice(2, 2, 4);
    if (is_centered) return {first - (second / 2), first + (second / 2)};
    return {lesser(first, second), greater(first, second)};
  }

  static TensorTerm area_of(const TensorTerm& sides) { return sides.gather(3, 0) * sides.gather(3, 1); }
  [[nodiscard]] TensorTerm area() const { return area_of(high - low); }

  /// Intersection over union, or else NaN or a number that is not positive.
  [[nodiscard]] TensorTerm overlap(const BoxCorners& other, const TensorTerm& own_area) const {
    const auto shared = area_of(max(lesser(high, other.high) - greater(low, other.low), 0));
    return shared / (own_area + other.area() - shared);
  }
};

/// roi_align(x) = for each bin, the mean or maximum of its weighted gathered pixels. Adaptive sampling needs a Loop.
struct RoiAlignAsGather {
  using emits = RegionOps;
  static Replacement apply(Builder<emits>& b, Node<ops::RoiAlign> node) {
    const auto x = b.term(node.input(0)).widened();
    const auto boxes = b.term(node.input(1)).widened();
    const auto items = b.term(node.input(2));
    const auto height = x.size(2);
    const auto width = x.size(3);
    const PixelRows pixels(x);
    const auto pool = [&](const SamplingTerm& regions, const TensorTerm& images) -> TensorTerm {
      const auto side = [&](std::int64_t k) { return regions.slice(1, k, k + 1).unsqueeze({2}); };
      const WeightedTaps down = aligned_taps(*node, side(1), side(3), node->output_height, height);
      const WeightedTaps across = aligned_taps(*node, side(0), side(2), node->output_width, width);
      const auto taps = b.term(pixels_of_bins(pixels, images, down, across, width));
      return node->mode == "avg" ? taps.sum({1}) : taps.through(ops::ReduceMax{.keepdims = 0}, Ints{1});
    };
    const auto pool_one = [&](const TensorTerm& k, const TensorTerms&) {
      return Trip{.collected = {pool(boxes.gather(0, k).unsqueeze({0}), items.gather(0, k))}};
    };
    const auto bins = node->sampling_ratio > 0 ? pool(boxes, items) : repeat_in_loop(b, boxes.size(0), {}, pool_one)[0];
    const auto y = bins.reshape({boxes.size(0), node->output_height, node->output_width, x.size(1)});
    return y.transpose({0, 3, 1, 2}).to(node.input(0).dtype());
  }
};

/// max_roi_pool(x) = region by region, the maximum of each bin's gathered pixels
struct MaxRoiPoolAsLoop {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = RegionOps;
  static Replacement apply(Builder<emits>& b, Node<ops::MaxRoiPool> node) {
    const Ints& bins = node->pooled_shape;
    if (bins.size() != 2) return refuse("pooled_shape must have 2 elements");
    const auto x = b.term(node.input(0));
    const auto regions = b.term(node.input(1)).to(f32);
    const auto boxes = b.term(rounded_outwards(regions * node->spatial_scale));
    const auto items = regions.gather(1, 0).to(i64);
    const auto height = x.size(2);
    const auto width = x.size(3);
    const PixelRows pixels(x);
    const TensorTerms y = repeat_in_loop(b, boxes.size(0), {}, [&](const TensorTerm& k, const TensorTerms&) {
      const auto box = boxes.gather(0, k);
      const WeightedTaps down = pooled_taps(box.gather(0, 2), box.gather(0, 4), bins[0], height);
      const WeightedTaps across = pooled_taps(box.gather(0, 1), box.gather(0, 3), bins[1], width);
      const auto taps = pixels_of_bins(pixels, items.gather(0, k), down, across, width);
      return Trip{.collected = {b.term(ops::ReduceMax{.keepdims = 0}, taps, Ints{1})}};
    });
    return y[0].reshape({boxes.size(0), bins[0], bins[1], x.size(1)}).transpose({0, 3, 1, 2});
  }
};

/// non_max_suppression = a Loop in which each class of each image takes its best box, and drops those that overlap it
struct NonMaxSuppressionAsLoop {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<TensorOps, ops::ReduceMax, ops::Loop, ops::NonZero>;
  static Replacement apply(Builder<emits>& b, Node<ops::NonMaxSuppression> node) {
    const auto input = [&](std::size_t index) -> TensorTerm { return b.term(node.input(index)); };
    const auto scores = input(1);
    const auto batch = scores.size(0);
    const auto classes = scores.size(1);
    const auto count = scores.size(2);
    const BoxCorners given = BoxCorners::of(input(0), node->center_point_box != 0);
    const BoxCorners boxes{given.low.unsqueeze({1}), given.high.unsqueeze({1})};
    const BoxCorners listed{given.low.merge(0, 2), given.high.merge(0, 2)};
    const auto areas = boxes.area();
    const auto most_overlap = scalar_input(input(3), f32);
    const auto places = b.count_to(count);
    const auto earliness = (count - places).to(i32);
    const auto list_starts = (b.count_to(batch) * count).unsqueeze({1, 2});
    const auto candidates = input(4) ? scores > scalar_input(input(4), f32) : equal(scores, scores);

    const auto rounds = clamped(scalar_input(input(2), i64), 0, count);
    const TensorTerms last =
        repeat_in_loop(b, rounds, {candidates}, [&](const TensorTerm&, const TensorTerms& carried) {
          const TensorTerm& alive = carried[0];
          const auto top = b.term(ops::ReduceMax{}, where(alive, scores, -endless), Ints{2});
          const auto earliest = b.term(ops::ReduceMax{}, where(alive & equal(scores, top), earliness, 0), Ints{2});
          const auto taken = count - earliest.to(i64);  // It is `count` if the class has no box left.
          const auto row = list_starts + min(taken, count - 1);
          const auto overlap = boxes.overlap({listed.low.gather(0, row), listed.high.gather(0, row)}, areas);
          const auto left = alive & (~(overlap > most_overlap) & ~equal(places, taken));
          return Trip{.carried = {left}, .collected = {taken}, .goes_on = left.to(f32).sum({0, 1, 2}) > 0};
        });
    const auto taken = last[1].reshape({last[1].size(0), batch, classes}).transpose({1, 2, 0});
    const TensorTerm found = b.term(ops::NonZero{}, taken < count);
    const auto list = (found.gather(0, 0) * classes) + found.gather(0, 1);
    const auto chosen = taken.merge(0, 3).gather(0, (list * taken.size(2)) + found.gather(0, 2));
    return concat(0, {found.slice(0, 0, 2), chosen.unsqueeze({0})}).transpose({1, 0});
  }
};

}  // namespace opmap::rules
