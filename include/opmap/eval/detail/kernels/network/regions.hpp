#pragma once

// The ops of object detection.

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/eval/detail/kernels/network/taps.hpp"
#include "opmap/eval/detail/kernels/support/results.hpp"

namespace opmap::detail::network {

/// Input 1, as [regions, `width`].
inline Reals read_regions(const KernelCall& call, Index width) {
  Reals regions = read_shaped(call, 1, {input_of_rank(call, 1, 2, 2).shape()[0], width});
  for (const double value : regions.values) {
    if (!std::isfinite(value)) throw_invalid("a region has the coordinate ", value);
  }
  return regions;
}

/// The first channel of an image in x[batch, channels, height, width].
inline const double* image_at(const Reals& x, Index item) {
  if (item < 0 || item >= x.dim(0)) throw_invalid("image ", item, " is outside a batch of ", x.dim(0));
  return x.from(item * x.dim(1) * x.dim(2) * x.dim(3));
}

/// Where RoiAlign samples along one axis: [bins, samples]. One that is too far outside the image lies at -1.
inline Reals sample_points(const ops::RoiAlign& op, const KernelCall& call, double from, double to, Index bins,
                           Index size) {
  const bool centered = choose<int>("coordinate_transformation_mode", op.coordinate_transformation_mode,
                                    {"half_pixel", "output_half_pixel"}) == 0;
  const auto rounded = [dtype = call.input(0).dtype()](double value) { return as_computed(dtype, value); };
  const auto scaled = [&](double value) { return rounded(rounded(value * op.spatial_scale) - (centered ? 0.5 : 0)); };
  const double start = scaled(from), length = rounded(scaled(to) - start);
  const double bin = rounded((centered ? length : std::max(length, 1.0)) / static_cast<double>(bins));
  const Index samples =
      op.sampling_ratio > 0 ? op.sampling_ratio : std::max<Index>(convert_element<Index>(std::ceil(bin)), 0);
  Reals points = filled(call, {bins, samples});
  for (Index k = 0; k < points.size(); ++k) {
    const double at = start + ((static_cast<double>(k) + 0.5) * bin / static_cast<double>(samples));
    const auto limit = static_cast<double>(size);
    points[k] = at < -1 || at > limit ? -1 : std::min(std::max(at, 0.0), limit - 1);
  }
  return points;
}

inline void roi_align(const ops::RoiAlign& op, KernelCall& call) {
  const bool average = choose<int>("mode", op.mode, {"avg", "max"}) == 0;
  const Reals x = read(input_of_rank(call, 0, 4, 4)), regions = read_regions(call, 4);
  const Indices items = read<Index>(input_of_shape(call, 2, {regions.dim(0)}));
  const Index height = x.dim(2), width = x.dim(3);
  const Index rows = bounded("output_height", op.output_height), columns = bounded("output_width", op.output_width);
  Reals y = filled(call, {regions.dim(0), x.dim(1), rows, columns});
  for (Index region = 0, next = 0; next < y.size(); ++region) {
    const double *image = image_at(x, items[region]), *box = regions.from(4 * region);
    const Reals ys = sample_points(op, call, box[1], box[3], rows, height),
                xs = sample_points(op, call, box[0], box[2], columns, width);
    call.reserve(u8, {ys.size(), xs.size()});  // Nothing is allocated, but this bounds the work.
    const Index down = ys.dim(1), across = xs.dim(1), samples = down * across;
    call.spend(x.dim(1), ys.size(), xs.size(), 2 * steps_per_function);
    for (Index bin = 0; bin < x.dim(1) * rows * columns; ++bin) {
      const double* plane = image + (bin / (rows * columns) * height * width);
      double sum = 0, most = -infinity;
      for (Index k = 0; k < samples; ++k) {
        // ONNX's maximum is over the weighted terms, not over their sums.
        for (const double term : bilinear_terms(plane, height, width, ys[(bin / columns % rows * down) + (k / across)],
                                                xs[(bin % columns * across) + (k % across)])) {
          sum += term;
          most = larger(most, term);
        }
      }
      y[next++] = samples == 0 ? 0 : average ? sum / static_cast<double>(samples) : most;
    }
  }
  write(call, 0, call.input(0).dtype(), y);
}

inline void max_roi_pool(const ops::MaxRoiPool& op, KernelCall& call) {
  if (op.pooled_shape.size() != 2) throw_invalid("pooled_shape must have 2 elements, but is ", op.pooled_shape);
  const Reals x = read(input_of_rank(call, 0, 4, 4)), regions = read_regions(call, 5);
  const Index rows = bounded("pooled_shape", op.pooled_shape[0]), columns = bounded("pooled_shape", op.pooled_shape[1]);
  // The elements [first, last) of one bin along an axis.
  const auto extent = [&](double from, double to, Index bin, Index bins, Index size) {
    const auto scaled = [&](double value) { return std::round(static_cast<float>(value) * op.spatial_scale); };
    const float start = scaled(from), step = std::max(scaled(to) - start + 1, 1.0F) / static_cast<float>(bins);
    const auto inside = [&](float at) { return std::clamp<Index>(convert_element<Index>(start + at), 0, size); };
    return std::pair(inside(std::floor(static_cast<float>(bin) * step)),
                     inside(std::ceil(static_cast<float>(bin + 1) * step)));
  };
  Reals y = filled(call, {regions.dim(0), x.dim(1), rows, columns});
  for (Index k = 0; k < y.size(); ++k) {
    const Index channel = k / (rows * columns);
    const double* box = regions.from(channel / x.dim(1) * 5);
    const double* plane = image_at(x, convert_element<Index>(box[0])) + (channel % x.dim(1) * x.dim(2) * x.dim(3));
    const auto [top, bottom] = extent(box[2], box[4], k / columns % rows, rows, x.dim(2));
    const auto [left, right] = extent(box[1], box[3], k % columns, columns, x.dim(3));
    if (top < bottom && left < right) y[k] = -infinity;
    call.spend(std::max<Index>(bottom - top, 0), std::max<Index>(right - left, 1));
    for (Index row = top; row < bottom; ++row) {
      for (Index column = left; column < right; ++column) y[k] = larger(y[k], plane[(row * x.dim(3)) + column]);
    }
  }
  write(call, 0, call.input(0).dtype(), y);
}

/// In float, the op's only dtype, so that an overlap right at the threshold is judged as the runtimes judge it.
struct Box {
  std::array<float, 2> low{};
  std::array<float, 2> high{};

  Box(const float* numbers, bool centered) {
    for (std::size_t axis = 0; axis < 2; ++axis) {
      const float a = numbers[axis], b = numbers[axis + 2];
      low[axis] = centered ? a - (b / 2) : std::min(a, b);
      high[axis] = centered ? a + (b / 2) : std::max(a, b);
    }
  }

  [[nodiscard]] float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  /// Intersection over union.
  [[nodiscard]] float overlap(const Box& other) const {
    float shared = 1;
    for (std::size_t axis = 0; axis < 2; ++axis) {
      shared *= std::max(std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]), 0.0F);
    }
    return shared > 0 ? shared / (area() + other.area() - shared) : 0;
  }
};

inline void non_max_suppression(const ops::NonMaxSuppression& op, KernelCall& call) {
  const Buffer<float> scores = read<float>(input_of_rank(call, 1, 3, 3));
  const Index classes = scores.dim(1), count = scores.dim(2);
  const Buffer<float> boxes = read<float>(input_of_shape(call, 0, {scores.dim(0), count, 4}));
  const Index limit = call.has_input(2) ? read_one<Index>(call, 2) : 0;
  const float most_overlap = call.has_input(3) ? read_one<float>(call, 3) : 0;
  if (!(most_overlap >= 0 && most_overlap <= 1)) throw_invalid("iou_threshold must be from 0 to 1, not ", most_overlap);
  const bool filters = call.has_input(4);
  const float threshold = filters ? read_one<float>(call, 4) : 0;
  Ints selected;
  for (Index list = 0; list * count < scores.size(); ++list) {
    const float* score = scores.from(list * count);
    Ints candidates;
    for (Index k = 0; k < count; ++k) {
      if (filters ? score[k] > threshold : !std::isnan(score[k])) candidates.push_back(k);
    }
    call.spend(candidates.size(), kernels::steps_to_sort);
    sort_by(candidates, [&](Index a, Index b) { return score[a] != score[b] ? score[a] > score[b] : a < b; });
    std::vector<Box> kept;
    for (const Index k : candidates) {
      if (std::ssize(kept) >= limit) break;
      call.spend(kept.size() + 16, 4);
      const Box box(boxes.from(((list / classes * count) + k) * 4), op.center_point_box != 0);
      if (any_of(kept, [&](const Box& other) { return box.overlap(other) > most_overlap; })) continue;
      kept.push_back(box);
      selected = joined(std::move(selected), {list / classes, list % classes, k});
    }
  }
  write(call, 0, i64, Indices{{std::ssize(selected) / 3, 3}, selected});
}

}  // namespace opmap::detail::network

namespace opmap {

template <>
struct Kernel<ops::RoiAlign> : detail::network::Calls<detail::network::roi_align> {};
template <>
struct Kernel<ops::MaxRoiPool> : detail::network::Calls<detail::network::max_roi_pool> {};
template <>
struct Kernel<ops::NonMaxSuppression> : detail::network::Calls<detail::network::non_max_suppression> {};

}  // namespace opmap
