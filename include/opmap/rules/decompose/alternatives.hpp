#pragma once

// Ops that nearly every engine has, by each other, for the engine that lacks one.

#include <algorithm>
#include <cmath>
#include <limits>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/indices.hpp"

namespace opmap::rules {

/// The elements that a Slice takes along one axis: from `first` in steps up to but not including `end`.
struct SlicedAxis {
  std::int64_t axis;
  IndexTerm first;
  IndexTerm end;
  std::int64_t step;
};

inline Ints axes_of_slice(Node<ops::Slice> slice) {
  Ints axes = slice.input(3) ? constant_ints(slice.input(3)) : axis_range(0, static_size(slice.input(1), 0));
  for (std::int64_t& axis : axes) axis = positive_axis(axis, slice.input(0).rank());
  return axes;
}

inline std::vector<SlicedAxis> clamped_slices(Builder<IndexArithmetic> b, Node<ops::Slice> slice) {
  const Ints axes = axes_of_slice(slice);
  const auto starts = integers_in(b, slice.input(1), std::ssize(axes));
  const auto ends = integers_in(b, slice.input(2), std::ssize(axes));
  const auto steps =
      slice.input(4) ? integers_in(b, slice.input(4), std::ssize(axes)) : std::vector(axes.size(), b.integer(1));
  std::vector<SlicedAxis> all;
  for (std::size_t k = 0; k < axes.size(); ++k) {
    const std::int64_t step = steps[k].known().value_or(0);
    if (step == 0) throw_unsupported("a step is not a constant");
    const bool is_open = ends[k].is(axis_end) || ends[k].is(std::numeric_limits<std::int32_t>::max());
    if (step < 0 && is_open) throw_unsupported("runtimes differ on a backward slice that ends at ", ends[k].as_dim());
    const auto size = b.term(slice.input(0)).size(axes[k]);
    const auto highest = step > 0 ? size : size - 1;
    const int lowest_end = step > 0 ? 0 : -1;
    const auto first = min(max(counted_from_front(starts[k], size), 0), highest);
    const auto end = is_open ? size : min(max(counted_from_front(ends[k], size), lowest_end), highest);
    all.push_back({axes[k], first, end, step});
  }
  return all;
}

/// For each axis of an Expand's result, how many copies it makes.
inline Terms<IndexArithmetic> expansion_factors(Builder<IndexArithmetic> b, Node<ops::Expand> expand) {
  const auto x = b.term(expand.input(0));
  const Value y = expand.output();
  auto factors = integers_in(b, expand.input(1), static_size(expand.input(1), 0));
  factors.insert(factors.begin(), y.shape().size() - factors.size(), b.integer(1));
  for (const std::int64_t axis : axis_range(-x.rank(), 0)) {
    IndexTerm& factor = nth(factors, y.rank() + axis);
    if (x.dim(axis) == 1) continue;
    if (same_size(x, x.dim(axis), y.dim(axis))) {
      factor = b.integer(1);
    } else {
      const auto is_not_one = min(square(x.size(axis) - 1), 1);
      factor = factor + is_not_one * (1 - factor);
    }
  }
  return factors;
}

/// The axes whose size is 1, and the sizes of the others.
struct UnitAxes {
  explicit UnitAxes(Value x) {
    for (const std::int64_t axis : axis_range(0, x.rank())) {
      if (x.dim(axis) == 1)
        ones.push_back(axis);
      else
        others.push_back(x.dim(axis));
    }
  }

  Ints ones;
  Shape others;
};

/// x[a : b : c] = gather(x, range(a, b, c))
struct SliceAsGather {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = IndexArithmetic;
  static Replacement apply(Builder<emits>& b, Node<ops::Slice> slice) {
    auto x = b.term(slice.input(0));
    for (const auto& [axis, first, end, step] : clamped_slices(b, slice))
      x = x.gather(axis, b.term(ops::Range{}, first, end, step));
    return x;
  }
};

/// x[a : b] = the middle of split(x, [a, b - a, n - b])
struct SliceAsSplit {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<IndexArithmetic, ops::Split>;
  static Replacement apply(Builder<emits>& b, Node<ops::Slice> slice) {
    auto x = b.term(slice.input(0));
    for (const auto& [axis, first, end, step] : clamped_slices(b, slice)) {
      if (step != 1) return refuse("a step is not 1");
      const auto stop = max(end, first);
      const auto rest = x.size(axis) - stop;
      Operands sizes{stop - first};
      if (!first.is(0)) sizes.insert(sizes.begin(), first);
      if (!rest.is(0)) sizes.emplace_back(rest);
      if (sizes.size() == 1) continue;
      const Values parts = b.outputs(sizes.size(), ops::Split{.axis = axis}, x, b.list(sizes));
      x = b.term(parts[first.is(0) ? 0 : 1]);
    }
    return x;
  }
};

/// gather(x, [1, 2, 3, 0]) = concat(x[1 : 4], x[0 : 1]), for constant indices in few runs
struct GatherAsSlices {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Slice, ops::Concat, ops::Squeeze, ops::Reshape>;
  static constexpr std::size_t max_runs = 64;
  static Replacement apply(Builder<emits>& b, Node<ops::Gather> gather) {
    const auto x = b.term(gather.input(0));
    const Value indices = gather.input(1);
    const std::int64_t axis = positive_axis(gather->axis, x.rank());
    const Ints list = constant_ints(indices);
    if (list.empty()) return refuse("it has no indices");
    Terms<emits> runs;
    for (std::size_t first = 0, k = 0; k < list.size(); ++k) {
      const bool ends_axis = list[k] == -1 || list[k] == axis_end;
      if (!ends_axis && k + 1 < list.size() && list[k + 1] == list[k] + 1) continue;
      if (runs.size() == max_runs) return refuse("its indices form more than ", max_runs, " runs");
      runs.push_back(x.slice(axis, list[first], ends_axis ? axis_end : list[k] + 1));
      first = k + 1;
    }
    const auto y = concat(axis, runs);
    if (indices.rank() < 2) return indices.rank() == 1 ? y : y.squeeze({axis});
    Ints target = joined(Ints(static_cast<std::size_t>(axis), 0), indices.constant().shape());
    for (const std::int64_t later : axis_range(axis + 1, x.rank())) {
      target.push_back(static_size(x, later));
      if (target.back() == 0) return refuse("a size is zero");
    }
    return y.through(ops::Reshape{}, target);
  }
};

/// gather(table, i) = one_hot(i) table, for a constant matrix of finite floats
struct GatherAsMatMul {
  using emits = OpSet<ops::OneHot, ops::MatMul, ops::Reshape>;
  static Replacement apply(Builder<emits>& b, Node<ops::Gather> gather) {
    const Value table = gather.input(0);
    if (gather->axis != 0 || table.rank() != 2 || !is_float(table.dtype()))
      return refuse("it does not take rows of a matrix of floats");
    if (!table.constant().all_elements([](double x) { return std::isfinite(x); }))
      return refuse("zero times an element that is not finite is NaN");
    const auto i = b.term(gather.input(1));
    if (!i.has_rank()) return refuse("the rank of its indices is unknown");
    // ONNX Runtime has kernels only for a depth of the indices' dtype, and ONNX takes no scalar indices.
    const Tensor depth = Tensor::of(i.dtype(), {}, Ints{static_size(table, 0)});
    const Tensor off_and_on = Tensor::of(table.dtype(), {2}, {0, 1});
    if (i.rank() > 0) return matmul(i.through(ops::OneHot{}, depth, off_and_on), table);
    const auto row = ravel(i).through(ops::OneHot{}, depth, off_and_on);
    return matmul(row.through(ops::Reshape{}, Ints{static_size(table, 0)}), table);
  }
};

/// expand(x, sizes) = tile(x, the sizes of the axes that grow)
struct ExpandAsTile {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<IndexArithmetic, ops::Unsqueeze, ops::Tile>;
  static Replacement apply(Builder<emits>& b, Node<ops::Expand> expand) {
    const auto x = b.term(expand.input(0));
    const auto factors = expansion_factors(b, expand);
    const auto aligned = x.unsqueeze(axis_range(0, std::ssize(factors) - x.rank()));
    return b.product(factors).is(1) ? aligned : aligned.through(ops::Tile{}, b.list(factors));
  }
};

/// expand(x, sizes) = x * ones(the sizes of the axes that grow), or `and` for bool
struct ExpandAsProduct {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<IndexArithmetic, ops::ConstantOfShape, ops::And>;
  static Replacement apply(Builder<emits>& b, Node<ops::Expand> expand) {
    const auto x = b.term(expand.input(0));
    if (!is_computable(x.dtype())) return refuse("there is no arithmetic on ", x.dtype());
    const Value sizes = expand.input(1).is_constant() ? b.list(expansion_factors(b, expand)) : expand.input(1);
    const Value ones = b(ops::ConstantOfShape{.value = Tensor::of(x.dtype(), {1}, {1})}, sizes);
    return x.dtype() == boolean ? x & ones : x * ones;
  }
};

/// reshape(x) = unsqueeze(squeeze(x)), where only axes of size 1 come and go
struct ReshapeAsSqueezes {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Squeeze, ops::Unsqueeze>;
  static Replacement apply(Builder<emits>& b, Node<ops::Reshape> reshape) {
    const auto x = b.term(reshape.input(0));
    if (same_shape(x, reshape.output())) return x;
    const UnitAxes from(x);
    const UnitAxes to(reshape.output());
    if (from.others != to.others) return refuse("it merges or splits axes");
    return x.squeeze(from.ones).unsqueeze(to.ones);
  }
};

/// reshape(x, [a * b, c * d]) = flatten<axis=2>(x), and reshape(x, [-1]) = squeeze(flatten<axis=0>(x))
struct ReshapeAsFlatten {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Flatten, ops::Squeeze>;
  static Replacement apply(Builder<emits>& b, Node<ops::Reshape> reshape) {
    const auto x = b.term(reshape.input(0));
    const Value y = reshape.output();
    if (y.rank() == 1) return x.through(ops::Flatten{.axis = 0}).squeeze({0});
    for (std::int64_t axis = 0; y.rank() == 2 && axis <= x.rank(); ++axis) {
      const auto matrix = x.through(ops::Flatten{.axis = axis});
      if (same_shape(matrix, y)) return matrix;
    }
    return refuse("it does not merge the axes into one or two");
  }
};

/// transpose(x) = reshape(x), where only axes of size 1 move
struct TransposeOfOnesAsReshape {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = IndexArithmetic;
  static Replacement apply(Builder<emits>& b, Node<ops::Transpose> transpose) {
    const auto x = b.term(transpose.input(0));
    if (!transpose->perm) return refuse("the rank is unknown");
    Ints moved = *transpose->perm;
    drop_if(moved, [&](std::int64_t axis) { return x.dim(axis) == 1; });
    if (!std::is_sorted(moved.begin(), moved.end())) return refuse("it changes the order of the elements");
    Terms<emits> sizes;
    for (const std::int64_t axis : *transpose->perm) sizes.push_back(x.size(axis));
    return x.reshape(sizes);
  }
};

}  // namespace opmap::rules
