#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/eval/detail/kernels/network/windows.hpp"

namespace opmap::detail::network {

struct Pool {
  Reals x;
  Windows windows;
  Reals y;

  template <class Op>
  Pool(const Op& op, const KernelCall& call, double start)
      : x(read(input_of_rank(call, 0, 3))),
        windows(Windows::over(tail(x.shape, 2), op.kernel_shape, window_attributes(op))),
        y(filled(call, joined({x.dim(0), x.dim(1)}, windows.window_shape()), start)) {
    const auto is_dilated = [](const WindowAxis& axis) { return axis.dilation != 1; };
    if (op.auto_pad.starts_with("SAME") && any_of(windows.axes(), is_dilated)) {
      never_fold(call, "the automatic padding of a dilated pool");
    }
    if (windows.image_size() == 0 && x.dim(0) != 0) throw_invalid("the image ", x.shape, " is empty");
  }

  /// Calls `visit(index in y, index in x)` for each tap that is inside the image; a window's come in row-major order.
  template <class Visit>
  void for_each_tap(const KernelCall& call, const Visit& visit) const {
    if (y.size() == 0) return;
    call.spend(y.size(), windows.taps());
    const std::vector<Run> runs = windows.runs(call);
    const Index count = windows.count(), image = windows.image_size(), step = windows.step();
    for (Index plane = 0; plane * count < y.size(); ++plane) {
      for (const Run& run : runs) {
        const Index window = (plane * count) + run.window, element = (plane * image) + run.element;
        for (Index k = 0; k < run.count; ++k) visit(window + k, element + (k * step));
      }
    }
  }
};

/// The flat index of the same element when the spatial axes are stored in reverse order.
inline Index column_major(Index index, const Windows& windows) {
  const auto& [z, y, x] = windows.axes();
  const Index within = index % (z.image * y.image * x.image), row = within / x.image;
  return index - within + (((within % x.image * y.image) + (row % y.image)) * z.image) + (row / y.image);
}

inline void max_pool(const ops::MaxPool& op, KernelCall& call) {
  Pool pool(op, call, -infinity);
  pool.for_each_tap(call, [&](Index to, Index from) { pool.y[to] = larger(pool.y[to], pool.x[from]); });
  write(call, 0, call.input(0).dtype(), pool.y);
  if (!call.has_output(1)) return;
  Indices indices = filled<Index>(call, pool.y.shape, -1);
  pool.for_each_tap(call, [&](Index to, Index from) {
    if (indices[to] >= 0 || (pool.x[from] != pool.y[to] && !std::isnan(pool.x[from]))) return;
    indices[to] = op.storage_order != 0 ? column_major(from, pool.windows) : from;
  });
  write(call, 1, i64, indices);
}

inline void average_pool(const ops::AveragePool& op, KernelCall& call) {
  Pool pool(op, call, 0);
  pool.for_each_tap(call, [&](Index to, Index from) { pool.y[to] += pool.x[from]; });
  // What ceil_mode lets a window overhang is not padding, and never counts.
  const auto counted = [&](const WindowAxis& axis, Index window) {
    return op.count_include_pad != 0 ? axis.taps_within(window, -axis.before, axis.image + axis.after)
                                     : axis.taps_within(window, 0, axis.image);
  };
  const auto& [z, y, x] = pool.windows.axes();
  const Index count = std::min(pool.windows.count(), pool.y.size());
  const bool is_dilated = z.dilation * y.dilation * x.dilation > 1;
  for (Index window = 0; window < count; ++window) {
    const Index row = window / x.windows;
    const Index taps = counted(z, row / y.windows) * counted(y, row % y.windows) * counted(x, window % x.windows);
    if (is_dilated && op.ceil_mode != 0 && op.count_include_pad != 0 && taps < z.kernel * y.kernel * x.kernel)
      throw_unsupported("ONNX's tests count what a dilated window overhangs, and runtimes do not");
    for (Index k = window; taps != 0 && k < pool.y.size(); k += count) pool.y[k] /= static_cast<double>(taps);
  }
  write(call, 0, call.input(0).dtype(), pool.y);
}

inline void lp_pool(const ops::LpPool& op, KernelCall& call) {
  const auto p = static_cast<double>(bounded("p", op.p));
  Pool pool(op, call, 0);
  for (double& value : pool.x.values) value = std::pow(std::fabs(value), p);
  pool.for_each_tap(call, [&](Index to, Index from) { pool.y[to] += pool.x[from]; });
  for (double& sum : pool.y.values) sum = std::pow(sum, 1 / p);
  write(call, 0, call.input(0).dtype(), pool.y);
}

/// Reduces each channel by `reduce(its elements)`.
template <class Reduce>
void pool_globally(KernelCall& call, const Reduce& reduce) {
  const Reals x = read(input_of_rank(call, 0, 2));
  Reals y = filled(call, joined({x.dim(0), x.dim(1)}, Ints(x.shape.size() - 2, 1)));
  const Index plane = volume(tail(x.shape, 2));
  if (plane == 0 && x.dim(0) != 0) throw_invalid("the image ", x.shape, " is empty");
  for (Index k = 0; k < y.size(); ++k) y[k] = reduce(std::span(x.from(k * plane), x.from((k + 1) * plane)));
  write(call, 0, call.input(0).dtype(), y);
}

inline void global_max_pool(const ops::GlobalMaxPool&, KernelCall& call) {
  pool_globally(call, [](std::span<const double> plane) {
    return std::accumulate(plane.begin(), plane.end(), -infinity, larger);
  });
}

inline void global_average_pool(const ops::GlobalAveragePool&, KernelCall& call) {
  pool_globally(call, [](std::span<const double> plane) {
    return std::accumulate(plane.begin(), plane.end(), 0.0) / static_cast<double>(plane.size());
  });
}

inline void global_lp_pool(const ops::GlobalLpPool& op, KernelCall& call) {
  pool_globally(call, [p = static_cast<double>(bounded("p", op.p))](std::span<const double> plane) {
    double sum = 0;
    for (const double value : plane) sum += std::pow(std::fabs(value), p);
    return std::pow(sum, 1 / p);
  });
}

/// The indices count in the shape of the result.
inline void max_unpool(const ops::MaxUnpool& op, KernelCall& call) {
  const Reals x = read(input_of_rank(call, 0, 3));
  const Indices indices = read<Index>(input_of_shape(call, 1, x.shape));
  const auto implied_shape = [&] {
    const Windows windows = Windows::under(tail(x.shape, 2), op.kernel_shape, window_attributes(op));
    return joined({x.dim(0), x.dim(1)}, windows.image_shape());
  };
  Reals y = filled(
      call, call.has_input(2) ? input_of_shape(call, 2, {std::ssize(x.shape)}).to_vector<Index>() : implied_shape());
  for (Index k = 0; k < x.size(); ++k) {
    if (indices[k] < 0 || indices[k] >= y.size()) throw_invalid("index ", indices[k], " is outside ", y.shape);
    y[indices[k]] = x[k];
  }
  write(call, 0, call.input(0).dtype(), y);
}

}  // namespace opmap::detail::network

namespace opmap {

template <>
struct Kernel<ops::MaxPool> : detail::network::Calls<detail::network::max_pool> {};
template <>
struct Kernel<ops::AveragePool> : detail::network::Calls<detail::network::average_pool> {};
template <>
struct Kernel<ops::LpPool> : detail::network::Calls<detail::network::lp_pool> {};
template <>
struct Kernel<ops::GlobalMaxPool> : detail::network::Calls<detail::network::global_max_pool> {};
template <>
struct Kernel<ops::GlobalAveragePool> : detail::network::Calls<detail::network::global_average_pool> {};
template <>
struct Kernel<ops::GlobalLpPool> : detail::network::Calls<detail::network::global_lp_pool> {};
template <>
struct Kernel<ops::MaxUnpool> : detail::network::Calls<detail::network::max_unpool> {};

}  // namespace opmap
