#pragma once

// Ops that read or change a shape, and share the elements.

#include <algorithm>
#include <utility>

#include "opmap/core/lists.hpp"
#include "opmap/eval/detail/kernels/support/results.hpp"
#include "opmap/ops/detail/op_structs.hpp"

namespace opmap {

template <>
struct Kernel<ops::Identity> {
  static void apply(const ops::Identity& /*op*/, KernelCall& call) {
    call.outputs()[0] = std::move(call.operands()[0]);
  }
};

template <>
struct Kernel<ops::Shape> {
  static void apply(const ops::Shape& op, KernelCall& call) {
    const Ints& shape = call.input(0).shape();
    const std::int64_t rank = std::ssize(shape);
    const auto place = [&](std::int64_t axis) {
      return std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
    };
    const std::int64_t start = place(op.start);
    const std::int64_t end = std::max(start, place(op.end.value_or(rank)));
    call.set_output(0, Tensor::list({shape.begin() + start, shape.begin() + end}));
  }
};

template <>
struct Kernel<ops::Size> {
  static void apply(const ops::Size& /*op*/, KernelCall& call) {
    call.set_output(0, Tensor::of<std::size_t>(i64, {}, {call.input(0).size()}));
  }
};

template <>
struct Kernel<ops::Reshape> {
  static void apply(const ops::Reshape& op, KernelCall& call) {
    const Tensor& x = call.input(0);
    const Ints wanted = detail::kernels::ints_of(call.input(1));
    const auto refuse = [&] { throw_invalid("cannot reshape ", x.shape(), " to ", wanted); };
    Ints shape = wanted;
    for (std::size_t k = 0; k < shape.size(); ++k) {
      if (shape[k] != 0 || op.allowzero != 0) continue;
      if (k >= x.rank()) refuse();
      shape[k] = x.shape()[k];
    }
    if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
      *open = 1;
      if (std::ranges::min(shape) <= 0) refuse();
      *open = static_cast<std::int64_t>(x.size() / element_count(shape));
    }
    if (element_count(shape) != x.size()) refuse();
    call.set_output(0, x.reshaped(std::move(shape)));
  }
};

template <>
struct Kernel<ops::Flatten> {
  static void apply(const ops::Flatten& op, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor& x = call.input(0);
    const std::size_t axis = std::cmp_equal(op.axis, x.rank()) ? x.rank() : checked_axis(op.axis, x.rank());
    call.set_output(0, x.reshaped({product(x.shape(), 0, axis), product(x.shape(), axis, x.rank())}));
  }
};

template <>
struct Kernel<ops::Squeeze> {
  static void apply(const ops::Squeeze& /*op*/, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor& x = call.input(0);
    Ints shape = x.shape();
    constexpr std::int64_t gone = -1;
    if (!call.has_input(1)) {
      std::ranges::replace(shape, 1, gone);
    } else if (call.input(1).size() == 0 && detail::count_of(shape, 1) > 0) {
      throw_unsupported("runtimes differ on what an empty list of axes squeezes");
    }
    for (const std::int64_t axis : ints_or(call, 1, {})) {
      const std::size_t at = checked_axis(axis, x.rank());
      if (x.shape()[at] != 1) throw_invalid("axis ", axis, " of ", x.shape(), " is not 1");
      shape[at] = gone;
    }
    std::erase(shape, gone);
    call.set_output(0, x.reshaped(std::move(shape)));
  }
};

template <>
struct Kernel<ops::Unsqueeze> {
  static void apply(const ops::Unsqueeze& /*op*/, KernelCall& call) {
    const Tensor& x = call.input(0);
    const Ints axes = detail::kernels::ints_of(call.input(1));
    Ints shape(x.rank() + axes.size());
    for (const std::size_t axis : detail::kernels::checked_axes(axes, shape.size())) shape[axis] = 1;
    auto next = x.shape().begin();
    for (std::int64_t& size : shape) size = size == 1 ? 1 : *next++;
    call.set_output(0, x.reshaped(std::move(shape)));
  }
};

}  // namespace opmap
