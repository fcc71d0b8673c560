#pragma once

// The ops of object detection.

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/interpolation.hpp"

namespace opmap {
namespace rules::formula {

using RegionOps = Interpolating<ops::ReduceMax, ops::Loop>;

inline Term rounded_up(Formula& f, const Term& x) { return 0 - f(ops::Floor{}, 0 - x); }

/// Ties go away from zero.
inline Term rounded_outwards(Formula& f, const Term& x) {
  const Term below = f(ops::Floor{}, x);
  const Term part = x - below;
  return below + one_of(part > 0.5, both(equals(part, 0.5), x > 0)).to(x.dtype());
}

/// [regions, bins, taps] along one axis. `from` and `to` are [regions, 1, 1]; for adaptive sampling there is one
/// region.
inline WeightedTaps aligned_taps(Formula& f, const ops::RoiAlign& op, const Term& from, const Term& to,
                                 std::int64_t bins, const Term& size) {
  const DType dtype = from.dtype();
  const double shift = op.coordinate_transformation_mode == "half_pixel" ? 0.5 : 0;
  const Term start = (from * op.spatial_scale) - shift;
  const Term length = (to * op.spatial_scale) - shift - start;
  const Term bin = (shift != 0 ? length : at_least(length, 1)) / bins;
  const bool adapts = op.sampling_ratio <= 0;
  const Term samples = adapts ? at_least(rounded_up(f, bin).reshape({}), 1) : f.of(op.sampling_ratio, dtype);
  const Term first = start + (f.count_to(bins).to(dtype).unsqueeze({1}) * bin);
  const Term at = first + ((f.count_to(samples.to(i64)).to(dtype) + 0.5) * bin / samples);
  const Term limit = size.to(dtype);
  const Term near = equals(at, clamped(at, -1, limit));
  const Term inside = if_else(adapts ? both(near, bin > 0) : near, clamped(at, 0, limit - 1), -1);
  const WeightedTaps taps = zero_outside(taps_around(f, inside, 1, &linear_falloff), size);
  return {taps.index.merge(2, 4), (op.mode == "avg" ? taps.weight / samples : taps.weight).merge(2, 4)};
}

/// [1, bins, taps] along one axis of one region. A short bin repeats its last element, and an empty one has no weight.
inline WeightedTaps pooled_taps(Formula& f, const Term& from, const Term& to, std::int64_t bins, const Term& size) {
  const Term step = at_least(to - from + 1, 1) / bins;
  const Term bin = f.count_to(bins).to(f32).reshape({1, bins, 1});
  const Term first = clamped(from + f(ops::Floor{}, bin * step), 0, size.to(f32));
  const Term end = clamped(from + rounded_up(f, (bin + 1) * step), 0, size.to(f32));
  const Term longest = at_least(f(ops::ReduceMax{.keepdims = 0}, end - first, Ints{0, 1, 2}), 1).to(i64);
  const Term index = at_most(first + f.count_to(longest).to(f32), end - 1);
  return {index.to(i64), negated(index < first).to(f32)};
}

/// [regions * rows * columns, channels]
inline Term reduce_bins(Formula& f, const PixelRows& pixels, const Term& items, const WeightedTaps& down,
                        const WeightedTaps& across, const Term& width, bool sums) {
  const WeightedTaps rows{down.index.unsqueeze({2}), down.weight.unsqueeze({2})};
  const WeightedTaps columns{across.index.unsqueeze({1}), across.weight.unsqueeze({1})};
  const Term terms = pixels.weighted(crossed(rows, columns, width), with_trailing_axes(items, 3));
  return sums ? terms.sum({1}) : f(ops::ReduceMax{.keepdims = 0}, terms, Ints{1});
}

/// Boxes as their least and greatest corners, each [..., 2].
struct Corners {
  Term low;
  Term high;

  /// These two keep `a` beside a NaN, as the runtimes do.
  static Term lesser(const Term& a, const Term& b) { return if_else(b < a, b, a); }
  static Term greater(const Term& a, const Term& b) { return if_else(a < b, b, a); }

  static Term area_of(const Term& sides) { return sides.gather(3, 0) * sides.gather(3, 1); }
  [[nodiscard]] Term area() const { return area_of(high - low); }

  /// Intersection over union, or else NaN or a number that is not positive.
  [[nodiscard]] Term overlap(const Corners& other, const Term& own_area) const {
    const Term shared = area_of(at_least(lesser(high, other.high) - greater(low, other.low), 0));
    return shared / (own_area + other.area() - shared);
  }
};

}  // namespace rules::formula

namespace rules {

/// roi_align(x) = for each bin, the mean or maximum of its weighted gathered pixels. Adaptive sampling needs a Loop.
struct RoiAlignAsGather {
  using emits = formula::RegionOps;
  static Replacement apply(Builder<emits>& b, Node<ops::RoiAlign> node) {
    using namespace formula;
    Formula f(b);
    const Term x = f.of(node.input(0)).widened();
    const Term boxes = f.of(node.input(1)).widened();
    const Term items = f.of(node.input(2));
    const Term height = x.size(2);
    const Term width = x.size(3);
    const PixelRows pixels(x);
    const auto pool = [&](const Term& regions, const Term& images) {
      const auto side = [&](std::int64_t k) { return regions.slice(1, k, k + 1).unsqueeze({2}); };
      const WeightedTaps down = aligned_taps(f, *node, side(1), side(3), node->output_height, height);
      const WeightedTaps across = aligned_taps(f, *node, side(0), side(2), node->output_width, width);
      return reduce_bins(f, pixels, images, down, across, width, node->mode == "avg");
    };
    const auto pool_one = [&](const Term& k, const Terms&) {
      return Trip{.collected = {pool(boxes.gather(0, k).unsqueeze({0}), items.gather(0, k))}};
    };
    const Term y = node->sampling_ratio > 0 ? pool(boxes, items) : f.loop(boxes.size(0), {}, pool_one)[0];
    return y.reshape({boxes.size(0), node->output_height, node->output_width, x.size(1)})
        .transpose({0, 3, 1, 2})
        .to(node.input(0).dtype());
  }
};

/// max_roi_pool(x) = region by region, the maximum of each bin's gathered pixels
struct MaxRoiPoolAsLoop {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = formula::RegionOps;
  static Replacement apply(Builder<emits>& b, Node<ops::MaxRoiPool> node) {
    using namespace formula;
    const Ints& bins = node->pooled_shape;
    if (bins.size() != 2) return refuse("pooled_shape must have 2 elements");
    Formula f(b);
    const Term x = f.of(node.input(0));
    const Term regions = f.of(node.input(1)).to(f32);
    const Term boxes = rounded_outwards(f, regions * node->spatial_scale);
    const Term items = regions.gather(1, 0).to(i64);
    const Term height = x.size(2);
    const Term width = x.size(3);
    const PixelRows pixels(x);
    const Terms y = f.loop(boxes.size(0), {}, [&](const Term& k, const Terms&) {
      const Term box = boxes.gather(0, k);
      const WeightedTaps down = pooled_taps(f, box.gather(0, 2), box.gather(0, 4), bins[0], height);
      const WeightedTaps across = pooled_taps(f, box.gather(0, 1), box.gather(0, 3), bins[1], width);
      return Trip{.collected = {reduce_bins(f, pixels, items.gather(0, k), down, across, width, false)}};
    });
    return y[0].reshape({boxes.size(0), bins[0], bins[1], x.size(1)}).transpose({0, 3, 1, 2});
  }
};

/// non_max_suppression = a Loop in which each class of each image takes its best box, and drops those that overlap it
struct NonMaxSuppressionAsLoop {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = formula::Emits<ops::ReduceMax, ops::Loop, ops::NonZero>;
  static Replacement apply(Builder<emits>& b, Node<ops::NonMaxSuppression> node) {
    using namespace formula;
    Formula f(b);
    const Term scores = f.of(node.input(1));
    const Term batch = scores.size(0);
    const Term classes = scores.size(1);
    const Term count = scores.size(2);
    const Term first = f.of(node.input(0)).slice(2, 0, 2);
    const Term second = f.of(node.input(0)).slice(2, 2, 4);
    const Corners given = node->center_point_box != 0
                              ? Corners{first - (second / 2), first + (second / 2)}
                              : Corners{Corners::lesser(first, second), Corners::greater(first, second)};
    const Corners boxes{given.low.unsqueeze({1}), given.high.unsqueeze({1})};
    const Corners listed{given.low.merge(0, 2), given.high.merge(0, 2)};
    const Term areas = boxes.area();
    const Term most_overlap = f.scalar(node.input(3), f32);
    const Term places = f.count_to(count);
    const Term earliness = (count - places).to(i32);
    const Term list_starts = (f.count_to(batch) * count).unsqueeze({1, 2});
    const Term candidates = node.input(4) ? scores > f.scalar(node.input(4), f32) : equals(scores, scores);

    const Term rounds = clamped(f.scalar(node.input(2), i64), 0, count);
    const Terms last = f.loop(rounds, {candidates}, [&](const Term&, const Terms& carried) {
      const Term& alive = carried[0];
      const Term top = f(ops::ReduceMax{}, if_else(alive, scores, -endless), Ints{2});
      const Term earliest = f(ops::ReduceMax{}, if_else(both(alive, equals(scores, top)), earliness, 0), Ints{2});
      const Term taken = count - earliest.to(i64);  // `count` if the class has no box left
      const Term row = list_starts + at_most(taken, count - 1);
      const Term overlap = boxes.overlap({listed.low.gather(0, row), listed.high.gather(0, row)}, areas);
      const Term left = both(alive, both(negated(overlap > most_overlap), negated(equals(places, taken))));
      return Trip{{left}, {taken}, left.to(f32).sum({0, 1, 2}) > 0};
    });
    const Term taken = last[1].reshape({last[1].size(0), batch, classes}).transpose({1, 2, 0});
    const Term found = f(ops::NonZero{}, taken < count);
    const Term lists = (found.gather(0, 0) * classes) + found.gather(0, 1);
    const Term chosen = taken.merge(0, 3).gather(0, (lists * taken.size(2)) + found.gather(0, 2));
    return concat(0, {found.slice(0, 0, 2), chosen.unsqueeze({0})}).transpose({1, 0});
  }
};

}  // namespace rules
}  // namespace opmap
