#pragma once

// Ops that copy blocks of elements.

#include <algorithm>
#include <limits>
#include <vector>

#include "opmap/eval/detail/evaluator.hpp"
#include "opmap/eval/detail/kernels/support/cells.hpp"
#include "opmap/eval/detail/kernels/support/results.hpp"
#include "opmap/ops/detail/op_structs.hpp"

namespace opmap {
namespace detail::kernels {

inline std::vector<Tensor> split_into(const Tensor& x, std::size_t axis, const Ints& sizes) {
  const auto refuse = [&] { throw_invalid("the sizes ", sizes, " do not split axis ", axis, " of ", x.shape()); };
  std::vector<Tensor> parts;
  std::int64_t first = 0;
  for (const std::int64_t size : sizes) {
    if (size < 0 || size > x.shape()[axis] - first) refuse();
    parts.push_back(sliced(x, axis, first, size));
    first += size;
  }
  if (first != x.shape()[axis]) refuse();
  return parts;
}

inline Tensor joined(const KernelCall& call, const std::vector<Tensor>& parts, std::int64_t axis) {
  const Ints shape = concatenated_shape(parts, axis);
  reserve_growth(call, parts[0].dtype(), shape);
  return concatenated(parts, axis);
}

/// Joins them along a new axis.
inline Tensor stacked(const KernelCall& call, std::vector<Tensor> parts, std::int64_t axis) {
  for (Tensor& part : parts) {
    Ints shape = part.shape();
    shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(checked_axis(axis, shape.size() + 1)), 1);
    part = part.reshaped(std::move(shape));
  }
  return joined(call, parts, axis);
}

/// The positions that Slice takes along one axis.
struct SliceRange {
  SliceRange(std::int64_t size, std::int64_t start, std::int64_t end, std::int64_t step) {
    if (step == 0) throw_invalid("a step is 0");
    if (size == 0) return;
    const bool is_open = end == std::numeric_limits<std::int64_t>::max() || end == std::numeric_limits<int>::max();
    if (step < 0 && is_open) throw_unsupported("runtimes differ on a backward slice that ends at ", end);
    const std::int64_t last = step > 0 ? size : size - 1;
    first = std::clamp<std::int64_t>(start < 0 ? start + size : start, 0, last);
    const std::int64_t distance = std::clamp<std::int64_t>(end < 0 ? end + size : end, step > 0 ? 0 : -1, last) - first;
    if (step > 0 ? distance > 0 : distance < 0) count = ((distance + (step > 0 ? -1 : 1)) / step) + 1;
  }

  std::int64_t first = 0;
  std::int64_t count = 0;
};

/// The sizes of an NCHW tensor whose blocks move between depth and space.
struct BlockedImage {
  BlockedImage(const Tensor& x, std::int64_t block) : area(checked_product(block, block)) {
    if (x.rank() != 4 || block <= 0) throw_invalid("blocks of ", block, " do not fit ", x.shape());
    n = x.shape()[0], c = x.shape()[1], h = x.shape()[2], w = x.shape()[3];
  }

  std::int64_t area, n = 0, c = 0, h = 0, w = 0;
};

}  // namespace detail::kernels

template <>
struct Kernel<ops::Transpose> {
  static void apply(const ops::Transpose& op, KernelCall& call) {
    const Tensor& x = call.input(0);
    Ints reversed = detail::kernels::count_up(x.rank());
    std::ranges::reverse(reversed);
    call.set_output(0, detail::kernels::transposed(x, op.perm.value_or(reversed)));
  }
};

template <>
struct Kernel<ops::Expand> {
  static void apply(const ops::Expand& /*op*/, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor& x = call.input(0);
    const Ints shape = broadcast_shape(x.shape(), ints_of(call.input(1)));
    reserve_growth(call, x.dtype(), shape);
    call.set_output(0, expanded(x, shape));
  }
};

template <>
struct Kernel<ops::Tile> {
  static void apply(const ops::Tile& /*op*/, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor& x = call.input(0);
    const Ints repeats = ints_of(call.input(1));
    if (repeats.size() != x.rank()) throw_invalid("the repeats ", repeats, " do not fit ", x.shape());
    Ints once;
    Ints repeated;
    Ints shape;
    for (std::size_t k = 0; k < x.rank(); ++k) {
      once.insert(once.end(), {1, x.shape()[k]});
      repeated.insert(repeated.end(), {repeats[k], x.shape()[k]});
      shape.push_back(checked_product(repeats[k], x.shape()[k]));
    }
    reserve_growth(call, x.dtype(), shape);
    call.set_output(0, expanded(x.reshaped(once), repeated).reshaped(shape));
  }
};

template <>
struct Kernel<ops::Concat> {
  static void apply(const ops::Concat& op, KernelCall& call) {
    call.set_output(0, detail::kernels::joined(call, detail::kernels::all_inputs(call), op.axis));
  }
};

template <>
struct Kernel<ops::Split> {
  static void apply(const ops::Split& op, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor& x = call.input(0);
    const std::size_t axis = checked_axis(op.axis, x.rank());
    const auto count = static_cast<std::int64_t>(call.output_count());
    const std::int64_t size = x.shape()[axis];
    Ints even(call.output_count(), (size + count - 1) / count);
    if (op.num_outputs) even.back() = size - (even[0] * (count - 1));
    const std::vector<Tensor> parts = split_into(x, axis, ints_or(call, 1, even));
    if (std::ssize(parts) != count || op.num_outputs.value_or(count) != count) {
      throw_invalid("the number of parts differs from its ", count, " outputs");
    }
    for (std::size_t k = 0; k < parts.size(); ++k) call.set_output(k, parts[k]);
  }
};

template <>
struct Kernel<ops::Slice> {
  static void apply(const ops::Slice& /*op*/, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor& x = call.input(0);
    const Ints starts = ints_of(call.input(1));
    const Ints ends = ints_of(call.input(2));
    const std::vector<std::size_t> axes = checked_axes(ints_or(call, 3, count_up(starts.size())), x.rank());
    const Ints steps = ints_or(call, 4, Ints(starts.size(), 1));
    if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size()) {
      throw_invalid("starts, ends, axes and steps differ in length");
    }
    Ints shape = x.shape();
    Ints strides = strides_of(shape);
    std::int64_t first = 0;
    for (std::size_t k = 0; k < axes.size(); ++k) {
      const SliceRange range(shape[axes[k]], starts[k], ends[k], steps[k]);
      shape[axes[k]] = range.count;
      first += range.first * strides[axes[k]];
      if (range.count > 1) strides[axes[k]] *= steps[k];
    }
    call.set_output(0, strided(x, shape, strides, first));
  }
};

template <>
struct Kernel<ops::DepthToSpace> {
  static void apply(const ops::DepthToSpace& op, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor& x = call.input(0);
    const std::int64_t b = op.blocksize;
    const auto [area, n, c, h, w] = BlockedImage(x, b);
    if (c % area != 0) throw_invalid("blocks of ", b, " do not fit ", x.shape());
    if (op.mode != "DCR" && op.mode != "CRD") throw_invalid("the mode ", detail::quote(op.mode), " is unknown");
    const Tensor moved = op.mode == "DCR" ? transposed(x.reshaped({n, b, b, c / area, h, w}), {0, 3, 4, 1, 5, 2})
                                          : transposed(x.reshaped({n, c / area, b, b, h, w}), {0, 1, 4, 2, 5, 3});
    call.set_output(0, moved.reshaped({n, c / area, h * b, w * b}));
  }
};

template <>
struct Kernel<ops::SpaceToDepth> {
  static void apply(const ops::SpaceToDepth& op, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor& x = call.input(0);
    const std::int64_t b = op.blocksize;
    const auto [area, n, c, h, w] = BlockedImage(x, b);
    if (h % b != 0 || w % b != 0) throw_invalid("blocks of ", b, " do not fit ", x.shape());
    if (op.mode != "DCR" && op.mode != "CRD") throw_invalid("the mode ", detail::quote(op.mode), " is unknown");
    const Ints perm = op.mode == "DCR" ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4};
    const Tensor moved = transposed(x.reshaped({n, c, h / b, b, w / b, b}), perm);
    call.set_output(0, moved.reshaped({n, c * area, h / b, w / b}));
  }
};

template <>
struct Kernel<ops::Trilu> {
  static void apply(const ops::Trilu& op, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor& x = call.input(0);
    if (x.rank() < 2) throw_invalid("it needs matrices, not ", x.shape());
    const std::int64_t rows = x.shape()[x.rank() - 2];
    const std::int64_t columns = x.shape().back();
    const std::int64_t k = std::clamp(call.has_input(1) ? scalar_of(call.input(1), "k") : 0, -rows, columns);
    const Cells cells(x);
    const Canvas out(x.dtype(), x.shape());
    out.fill({});
    for (std::int64_t row = 0; std::cmp_less(row * columns, x.size()); ++row) {
      const std::int64_t cut = std::clamp<std::int64_t>((row % rows) + k + (op.upper != 0 ? 0 : 1), 0, columns);
      const std::int64_t first = (row * columns) + (op.upper != 0 ? cut : 0);
      out.copy(first, cells.at(first), op.upper != 0 ? columns - cut : cut);
    }
    call.set_output(0, out.finish());
  }
};

template <>
struct Kernel<ops::ReverseSequence> {
  static void apply(const ops::ReverseSequence& op, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor& x = call.input(0);
    const Ints lengths = ints_of(call.input(1));
    const std::vector<std::size_t> axes = checked_axes({op.batch_axis, op.time_axis}, x.rank());
    if (std::ssize(lengths) != x.shape()[axes[0]]) throw_invalid("the lengths ", lengths, " do not fit ", x.shape());
    const Cells cells(x);
    const Canvas out(x.dtype(), x.shape());
    out.copy(0, cells.at(0), static_cast<std::int64_t>(x.size()));
    const Ints strides = strides_of(x.shape());
    Ints backwards = strides;
    backwards[axes[1]] *= -1;
    Ints block = x.shape();
    block[axes[0]] = 1;
    for (std::int64_t first = 0; const std::int64_t length : lengths) {
      if (length < 0 || length > x.shape()[axes[1]]) throw_invalid("the length ", length, " does not fit ", x.shape());
      if (length == 0 && call.evaluator().is_folding()) throw_unsupported("runtimes differ on a length of 0");
      block[axes[1]] = length;
      if (length > 1 && x.size() != 0)
        out.copy(first, strides, cells.at(first + ((length - 1) * strides[axes[1]])), backwards, block);
      first += strides[axes[0]];
    }
    call.set_output(0, out.finish());
  }
};

}  // namespace opmap
