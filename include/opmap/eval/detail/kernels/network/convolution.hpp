#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "opmap/eval/detail/kernels/network/gemm.hpp"
#include "opmap/eval/detail/kernels/network/taps.hpp"
#include "opmap/eval/detail/kernels/network/windows.hpp"

namespace opmap::detail::network {

/// The kernel's shape, from the weights'.
inline Ints kernel_of(const Ints& x, const Ints& w, const std::optional<Ints>& declared) {
  if (x.size() < 3 || w.size() != x.size()) {
    throw_invalid("the input ", x, " and the weights ", w, " need one rank, of 3 or more");
  }
  if (declared && !declared->empty() && *declared != tail(w, 2))
    throw_invalid("kernel_shape is ", *declared, ", but the weights are ", w);
  return tail(w, 2);
}

struct Convolution {
  Windows windows;
  Index groups;
  Index channels;  ///< Of the input, in one group.
  Index filters;   ///< In one group.
  Ints result;

  template <class Op>
  Convolution(const Op& op, const Ints& x, const Ints& w)
      : Convolution(x, w, kernel_of(x, w, op.kernel_shape), window_attributes(op), op.group) {}

  Convolution(const Ints& x, const Ints& w, const Ints& kernel, const WindowAttributes& attributes, Index group)
      : windows(Windows::over(tail(x, 2), kernel, attributes)),
        groups(bounded("group", group)),
        channels(w[1]),
        filters(w[0] / groups),
        result(joined({x[0], w[0]}, windows.window_shape())) {
    if (x[1] % groups != 0 || x[1] / groups != channels || w[0] % groups != 0) {
      throw_invalid("the input ", x, " and the weights ", w, " do not match in ", groups, " groups");
    }
  }
};

/// Sets each channel of y[batch, channels, ...] to its bias.
template <class T>
void fill_with_bias(const Reals& bias, const Ints& shape, T* y) {
  const Index plane = volume(tail(shape, 2)), planes = plane == 0 ? 0 : shape[0] * shape[1];
  for (Index k = 0; k < planes; ++k) std::fill_n(y + (k * plane), plane, static_cast<T>(bias[k % shape[1]]));
}

/// y += x * w. The image is unfolded a band of rows at a time, which keeps the columns in the cache.
template <class T>
void add_convolution(const KernelCall& call, const Convolution& plan, const T* x, const T* w, T* y) {
  if (volume(plan.result) == 0 || plan.channels == 0) return;
  const Windows& windows = plan.windows;
  const Index taps = windows.taps(), count = windows.count(), image = windows.image_size();
  const Index depth = plan.channels * taps, parts = plan.result[0] * plan.groups;
  const auto multiply = [&](Index part, const T* columns, Index first, Index width) {
    add_product(call, {.rows = plan.filters, .depth = depth, .columns = width, .c_stride = count},
                w + (part % plan.groups * plan.filters * depth), columns, y + (part * plan.filters * count) + first);
  };
  if (windows.is_pointwise()) {
    for (Index part = 0; part < parts; ++part) multiply(part, x + (part * depth * image), 0, count);
    return;
  }
  constexpr Index windows_per_band = 1024;
  const Index band = divide_up(windows_per_band, windows.row_length());
  for (Index row = 0; row < windows.rows(); row += band) {
    const Index end = std::min(row + band, windows.rows()), width = (end - row) * windows.row_length();
    const std::vector<Run> runs = windows.runs(call, row, end);
    Buffer<T> columns = filled<T>(call, {depth, width});
    for (Index part = 0; part < parts; ++part) {
      for (Index channel = 0; channel < plan.channels; ++channel) {
        unfold(runs, windows.step(), x + (((part * plan.channels) + channel) * image),
               columns.from(channel * taps * width), width);
      }
      multiply(part, columns.from(0), row * windows.row_length(), width);
    }
  }
}

template <class T>
Tensor convolve(const KernelCall& call, const Convolution& plan) {
  const Tensor x = converted(call.input(0), dtype_of<T>), w = converted(call.input(1), dtype_of<T>);
  const Reals bias = read_shaped(call, 2, {plan.result[1]});
  call.reserve(dtype_of<T>, plan.result);
  return Tensor::make<T>(plan.result, [&](std::span<T> y) {
    fill_with_bias(bias, plan.result, y.data());
    add_convolution(call, plan, x.elements<T>().data(), w.elements<T>().data(), y.data());
  });
}

inline void conv(const ops::Conv& op, KernelCall& call) {
  const Convolution plan(op, call.input(0).shape(), call.input(1).shape());
  const DType dtype = call.input(0).dtype();
  call.set_output(0, converted(dtype == f64 ? convolve<double>(call, plan) : convolve<float>(call, plan), dtype));
}

inline void conv_transpose(const ops::ConvTranspose& op, KernelCall& call) {
  const Reals x = read(call.input(0)), w = read(call.input(1));
  const Ints kernel = kernel_of(x.shape, w.shape, op.kernel_shape);
  std::optional<Ints> image = op.output_shape;
  if (image && image->empty()) image.reset();
  if (image && image->size() == x.shape.size()) image = tail(*image, 2);  // Exporters write both forms.
  const Windows windows = Windows::under(tail(x.shape, 2), kernel, window_attributes(op), op.output_padding, image);
  const Index groups = bounded("group", op.group), channels = x.dim(1) / groups, filters = w.dim(1);
  if (x.dim(1) != w.dim(0) || x.dim(1) % groups != 0) {
    throw_invalid("the input ", x.shape, " and the weights ", w.shape, " do not match in ", groups, " groups");
  }
  Reals y = filled(call, joined({x.dim(0), volume(Ints{groups, filters})}, windows.image_shape()));
  fill_with_bias(read_shaped(call, 2, {y.dim(1)}), y.shape, y.from(0));
  if (x.size() != 0 && y.size() != 0) {
    const Index taps = windows.taps(), count = windows.count(), plane = windows.image_size(), rows = filters * taps;
    const Reals transposed = swap_middle_axes(call, {{groups, channels, rows, 1}, w.values});
    const std::vector<Run> runs = windows.runs(call);
    for (Index part = 0; part < x.dim(0) * groups; ++part) {
      Reals columns = filled(call, {rows, count});
      add_product(call, {rows, channels, count}, transposed.from(part % groups * rows * channels),
                  x.from(part * channels * count), columns.from(0));
      for (Index filter = 0; filter < filters; ++filter) {
        fold(runs, windows.step(), columns.from(filter * taps * count), count,
             y.from(((part * filters) + filter) * plane));
      }
    }
  }
  write(call, 0, call.input(0).dtype(), y);
}

inline void deform_conv(const ops::DeformConv& op, KernelCall& call) {
  const Reals x = read(call.input(0)), w = read(call.input(1));
  const Convolution plan(op, x.shape, w.shape);
  if (x.shape.size() != 4) throw_unsupported("only 2-D images are supported, not ", x.shape);
  const Index batch = x.dim(0), channels = x.dim(1), offset_groups = bounded("offset_group", op.offset_group);
  if (channels % offset_groups != 0) throw_invalid("offset_group does not divide ", channels, " channels");
  const WindowAxis &down = plan.windows.axes()[1], &across = plan.windows.axes()[2];
  const Index taps = plan.windows.taps(), count = plan.windows.count(), shifts = volume(Ints{offset_groups, taps});
  const Reals offsets = read_shaped(call, 2, {batch, 2 * shifts, down.windows, across.windows});
  const Reals mask = read_shaped(call, 4, {batch, shifts, down.windows, across.windows}, 1);
  Reals y = filled(call, plan.result);
  fill_with_bias(read_shaped(call, 3, {y.dim(1)}), y.shape, y.from(0));
  const Index depth = plan.channels * taps;
  for (Index part = 0; y.size() != 0 && part < batch * plan.groups; ++part) {
    Reals columns = filled(call, {depth, count});
    for (Index row = 0; row < depth; ++row) {
      const Index plane = (part * plan.channels) + (row / taps), tap = row % taps;
      const Index shift = (plane / (channels / offset_groups) * taps) + tap;
      for (Index k = 0; k < count; ++k) {
        const auto at_y = static_cast<double>(down.position(k / across.windows, tap / across.kernel));
        const auto at_x = static_cast<double>(across.position(k % across.windows, tap % across.kernel));
        columns[(row * count) + k] =
            mask[(shift * count) + k] * bilinear(x.from(plane * down.image * across.image), down.image, across.image,
                                                 at_y + offsets[(2 * shift * count) + k],
                                                 at_x + offsets[(((2 * shift) + 1) * count) + k]);
      }
    }
    add_product(call, {plan.filters, depth, count}, w.from(part % plan.groups * plan.filters * depth), columns.from(0),
                y.from(part * plan.filters * count));
  }
  write(call, 0, call.input(0).dtype(), y);
}

inline void causal_conv(const ops::CausalConvWithState& op, KernelCall& call) {
  const bool swish = choose<int>("activation", op.activation, {"none", "silu", "swish"}) != 0;
  const Reals x = read(input_of_rank(call, 0, 3, 3));
  const Index channels = x.dim(1), length = x.dim(2);
  const Index taps = bounded("the kernel's size", input_of_rank(call, 1, 3, 3).shape()[2]);
  const Reals w = read_shaped(call, 1, {channels, 1, taps}), bias = read_shaped(call, 2, {channels});
  const Index history = (taps - 1) * bounded("dilation", op.dilation);
  Reals state = read_shaped(call, 3, {x.dim(0), channels, history}), y = x;
  const Index lanes = x.size() == 0 ? 0 : x.dim(0) * channels;
  call.spend(x.size(), taps);
  Reals line = filled(call, {lanes == 0 ? 0 : history + length});
  for (Index lane = 0; lane < lanes; ++lane) {
    double* past = state.from(lane * history);
    std::copy_n(x.from(lane * length), length, std::copy_n(past, history, line.from(0)));
    for (Index t = 0; t < length; ++t) {
      double sum = bias[lane % channels];
      for (Index tap = 0; tap < taps; ++tap) sum += line[t + (tap * op.dilation)] * w[(lane % channels * taps) + tap];
      y[(lane * length) + t] = swish ? sum * sigmoid(sum) : sum;
    }
    std::copy_n(line.from(length), history, past);
  }
  write(call, 0, call.input(0).dtype(), y);
  write(call, 1, call.input(0).dtype(), state);
}

template <class T>
void fold_columns(KernelCall& call, const Windows& windows) {
  const Buffer<T> columns = read<T>(call.input(0));
  const Index taps = windows.taps(), count = windows.count(), plane = windows.image_size();
  if (columns.dim(1) % taps != 0 || columns.dim(2) != count) {
    throw_invalid("the input ", columns.shape, " does not hold ", count, " blocks of ", taps, " elements a channel");
  }
  Buffer<T> y = filled<T>(call, joined({columns.dim(0), columns.dim(1) / taps}, windows.image_shape()));
  const std::vector<Run> runs = windows.runs(call);
  for (Index k = 0; k * plane < y.size(); ++k) {
    fold(runs, windows.step(), columns.from(k * taps * count), count, y.from(k * plane));
  }
  write(call, 0, call.input(0).dtype(), y);
}

inline void col2im(const ops::Col2Im& op, KernelCall& call) {
  const Ints image = input_of_rank(call, 1, 1, 1).to_vector<Index>();
  for (const Index size : image) bounded("image_shape", size, 0);
  const Windows windows = Windows::over(image, call.input(2).to_vector<Index>(), window_attributes(op));
  if (is_float(input_of_rank(call, 0, 3, 3).dtype()))
    fold_columns<double>(call, windows);
  else
    fold_columns<Index>(call, windows);
}

}  // namespace opmap::detail::network

namespace opmap {

template <>
struct Kernel<ops::Conv> : detail::network::Calls<detail::network::conv> {};
template <>
struct Kernel<ops::ConvTranspose> : detail::network::Calls<detail::network::conv_transpose> {};
template <>
struct Kernel<ops::DeformConv> : detail::network::Calls<detail::network::deform_conv> {};
template <>
struct Kernel<ops::CausalConvWithState> : detail::network::Calls<detail::network::causal_conv> {};
template <>
struct Kernel<ops::Col2Im> : detail::network::Calls<detail::network::col2im> {};

}  // namespace opmap
