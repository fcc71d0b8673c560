#pragma once

#include <algorithm>
#include <cmath>

#include "opmap/eval/detail/kernels/network/gemm.hpp"
#include "opmap/eval/detail/kernels/network/taps.hpp"

namespace opmap::detail::network {

/// Turns GridSample's coordinates into taps.
class GridSampler {
 public:
  GridSampler(const ops::GridSample& op, DType grid_dtype)
      : mode_(interpolation(op.mode)),
        padding_(choose<Padding>("padding_mode", op.padding_mode, {"zeros", "border", "reflection"})),
        corners_(op.align_corners != 0),
        grid_dtype_(grid_dtype) {}

  /// Extends taps over the outer axes by the next axis.
  [[nodiscard]] Taps extend(const Taps& outer, double coordinate, Index size) const {
    Taps taps;
    for (const Tap& inner : along(coordinate, size)) {
      for (const Tap& tap : outer) taps.push_back({(tap.index * size) + inner.index, tap.weight * inner.weight});
    }
    return taps;
  }

 private:
  enum class Padding : std::uint8_t { zeros, border, reflection };

  [[nodiscard]] Taps along(double coordinate, Index size) const {
    if (std::isnan(coordinate)) return {{0, coordinate}};
    constexpr double far = 1e6;
    const double unit = as_computed(grid_dtype_, std::clamp(coordinate, -far, far) + 1);
    const double scaled = as_computed(grid_dtype_, unit * static_cast<double>(corners_ ? size - 1 : size));
    const double x = (corners_ ? scaled : scaled - 1) / 2;
    const Index reach = mode_ == Interpolation::nearest ? 0 : mode_ == Interpolation::linear ? 1 : 2;
    const Index first = static_cast<Index>(reach == 0 ? std::nearbyint(x) : std::floor(x) + 1) - reach;
    Taps taps;
    for (Index k = first; k < first + std::max<Index>(2 * reach, 1); ++k) {
      const double distance = x - static_cast<double>(k);
      const double weight = reach == 0 ? 1 : reach == 1 ? linear_weight(distance) : cubic_weight(distance, -0.75);
      const Index index = padding_ == Padding::reflection ? reflected(k, size) : std::clamp<Index>(k, 0, size - 1);
      if (weight != 0 && (index == k || padding_ != Padding::zeros)) taps.push_back({index, weight});
    }
    return taps;
  }

  /// The mirrors stand on the outermost elements if corners align, and else just beyond them.
  [[nodiscard]] Index reflected(Index index, Index size) const {
    const Index period = std::max<Index>(corners_ ? 2 * (size - 1) : 2 * size, 1);
    const Index phase = ((index % period) + period) % period;
    return phase < size ? phase : period - phase - (corners_ ? 0 : 1);
  }

  Interpolation mode_;
  Padding padding_;
  bool corners_;
  DType grid_dtype_;
};

inline void grid_sample(const ops::GridSample& op, KernelCall& call) {
  const Reals x = read(input_of_rank(call, 0, 3)), grid = read(call.input(1));
  const Ints image = tail(x.shape, 2);
  const Index rank = std::ssize(image), channels = x.dim(1), plane = volume(image);
  if (grid.shape.size() != x.shape.size() || grid.dim(0) != x.dim(0) || grid.shape.back() != rank) {
    throw_invalid("the grid ", grid.shape, " does not fit the input ", x.shape);
  }
  call.reserve(DType::c128, Ints(image.size(), 4));  // The taps of one point.
  const GridSampler sampler(op, call.input(1).dtype());
  const Ints places(grid.shape.begin() + 1, grid.shape.end() - 1);
  Reals y = filled(call, joined({x.dim(0), channels}, places));
  if (plane == 0 && y.size() != 0) throw_invalid("the empty image ", x.shape, " cannot be sampled");
  const Index count = volume(places);
  for (Index point = 0; point * channels < y.size(); ++point) {
    Taps taps{{0, 1}};
    Index coordinate = (point + 1) * rank;  // The last belongs to the first axis.
    for (const Index size : image) taps = sampler.extend(taps, grid[--coordinate], bounded("an image's size", size));
    call.spend(taps.size(), channels + (2 * static_cast<Index>(steps_per_function)));
    for (Index channel = point / count * channels, end = channel + channels; channel < end; ++channel) {
      for (const Tap& tap : taps)
        y[(channel * count) + (point % count)] += tap.weight * x[(channel * plane) + tap.index];
    }
  }
  call.set_output(0, interpolated(std::move(y), call.input(0).dtype()));
}

inline void affine_grid(const ops::AffineGrid& op, KernelCall& call) {
  const Ints size = input_of_rank(call, 1, 1, 1).to_vector<Index>();
  if (size.size() != 4 && size.size() != 5) throw_invalid("size must have 4 or 5 elements, but is ", size);
  const Ints image = tail(size, 2);
  const Index rank = std::ssize(image);
  const Reals theta = read_shaped(call, 0, {size[0], rank, rank + 1});
  Reals y = filled(call, joined(joined({size[0]}, image), {rank}));
  const Index count = y.size() == 0 ? 0 : volume(image);
  Reals points = filled(call, {count, rank + 1}, 1);  // (x, y, [z,] 1)
  for (Index point = 0; point < count; ++point) {
    Index rest = point, place = point * (rank + 1);
    for (auto length = image.rbegin(); length != image.rend(); rest /= *length++) {
      const auto k = static_cast<double>(rest % *length), n = static_cast<double>(*length);
      points[place++] = (op.align_corners != 0 ? 2 * k / std::max(n - 1, 1.0) : ((2 * k) + 1) / n) - 1;
    }
  }
  for (Index item = 0; item < size[0]; ++item) {
    add_product(call, {count, rank + 1, rank, true}, points.from(0), theta.from(item * rank * (rank + 1)),
                y.from(item * count * rank));
  }
  write(call, 0, call.input(0).dtype(), y);
}

}  // namespace opmap::detail::network

namespace opmap {

template <>
struct Kernel<ops::GridSample> : detail::network::Calls<detail::network::grid_sample> {};
template <>
struct Kernel<ops::AffineGrid> : detail::network::Calls<detail::network::affine_grid> {};

}  // namespace opmap
