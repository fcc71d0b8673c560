#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "opmap/eval/detail/kernels/support/cells.hpp"
#include "opmap/eval/detail/kernels/support/results.hpp"
#include "opmap/ops/detail/op_structs.hpp"

namespace opmap {
namespace detail::kernels {

/// Where a position outside `size` elements reads from.
inline std::int64_t padding_source(const std::string& mode, std::int64_t position, std::int64_t size) {
  if (mode == "edge" || size == 1) return std::clamp<std::int64_t>(position, 0, size - 1);
  const std::int64_t period = mode == "wrap" ? size : 2 * (size - 1);
  const std::int64_t phase = ((position % period) + period) % period;
  return phase < size ? phase : period - phase;
}

/// Negative amounts crop, and do so first. `value` is absent for zero.
inline Tensor padded(const KernelCall& call, Tensor x, const Ints& before, const Ints& after, const std::string& mode,
                     const Tensor& value) {
  Ints shape = x.shape();
  for (std::size_t k = 0; k < shape.size(); ++k) shape[k] = checked_sum(checked_sum(shape[k], before[k]), after[k]);
  reserve_growth(call, x.dtype(), shape);
  if (element_count(shape) == 0) return filled(x.dtype(), shape);
  for (std::size_t k = 0; k < shape.size(); ++k) {
    const std::int64_t size = x.shape()[k];
    const std::int64_t first = -std::clamp<std::int64_t>(before[k], -size, 0);
    const std::int64_t count = size - first + std::clamp<std::int64_t>(after[k], first - size, 0);
    if (count != size) x = sliced(x, k, first, count);
  }
  if (mode == "constant") {
    const Canvas out(x.dtype(), shape);
    out.fill(value);
    if (x.size() == 0) return out.finish();
    const Ints strides = strides_of(shape);
    std::int64_t first = 0;
    for (std::size_t k = 0; k < shape.size(); ++k) first += std::max<std::int64_t>(before[k], 0) * strides[k];
    out.copy(first, strides, Cells(x).at(0), strides_of(x.shape()), x.shape());
    return out.finish();
  }
  if (x.size() == 0) throw_invalid("there is nothing to repeat in ", x.shape());
  for (std::size_t k = 0; k < shape.size(); ++k) {
    if (shape[k] == x.shape()[k]) continue;
    reserve_growth(call, i64, {shape[k]});
    Ints sources = count_up(static_cast<std::size_t>(shape[k]));
    for (std::int64_t& at : sources) at = padding_source(mode, at - std::max<std::int64_t>(before[k], 0), x.shape()[k]);
    x = taken(x, k, sources);
  }
  return x;
}

}  // namespace detail::kernels

template <>
struct Kernel<ops::Pad> {
  static void apply(const ops::Pad& op, KernelCall& call) {
    using namespace detail::kernels;
    if (op.mode != "constant" && op.mode != "reflect" && op.mode != "edge" && op.mode != "wrap") {
      throw_invalid("the mode ", detail::quote(op.mode), " is unknown");
    }
    const Tensor& x = call.input(0);
    const Ints pads = ints_of(call.input(1));
    const std::vector<std::size_t> axes = checked_axes(ints_or(call, 3, count_up(x.rank())), x.rank());
    if (pads.size() != 2 * axes.size()) throw_invalid("the pads ", pads, " do not fit ", axes.size(), " axes");
    Ints before(x.rank());
    Ints after(x.rank());
    for (std::size_t k = 0; k < axes.size(); ++k) {
      before[axes[k]] = pads[k];
      after[axes[k]] = pads[axes.size() + k];
    }
    call.set_output(0, padded(call, x, before, after, op.mode, call.has_input(2) ? call.input(2) : Tensor()));
  }
};

template <>
struct Kernel<ops::CenterCropPad> {
  static void apply(const ops::CenterCropPad& op, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor& x = call.input(0);
    const Ints sizes = ints_of(call.input(1));
    const std::vector<std::size_t> axes = checked_axes(op.axes.value_or(count_up(x.rank())), x.rank());
    if (sizes.size() != axes.size()) throw_invalid("the shape ", sizes, " does not fit ", axes.size(), " axes");
    Ints before(x.rank());
    Ints after(x.rank());
    for (std::size_t k = 0; k < axes.size(); ++k) {
      const std::int64_t growth = checked_sum(sizes[k], -x.shape()[axes[k]]);
      before[axes[k]] = growth / 2;
      after[axes[k]] = growth - (growth / 2);
    }
    call.set_output(0, padded(call, x, before, after, "constant", {}));
  }
};

}  // namespace opmap
