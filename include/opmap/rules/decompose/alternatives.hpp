#pragma once

// Ops that nearly every engine has, by each other, for the engine that lacks one.

#include <algorithm>
#include <cmath>
#include <limits>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/lengths.hpp"

namespace opmap {
namespace rules::arrays {

/// The elements that a Slice takes along one axis: from `first` in steps up to but not including `end`.
struct SlicedAxis {
  std::int64_t axis;
  Length first;
  Length end;
  std::int64_t step;
};

inline Ints sliced_axes(Node<ops::Slice> slice) {
  Ints axes = slice.input(3) ? constant_ints(slice.input(3)) : axis_range(0, static_size(slice.input(1), 0));
  for (std::int64_t& axis : axes) axis = positive_axis(axis, slice.input(0).rank());
  return axes;
}

inline std::vector<SlicedAxis> clamped_slices(Sizer& s, Node<ops::Slice> slice) {
  const Ints axes = sliced_axes(slice);
  const Lengths starts = s.elements(slice.input(1), std::ssize(axes));
  const Lengths ends = s.elements(slice.input(2), std::ssize(axes));
  const Lengths steps = slice.input(4) ? s.elements(slice.input(4), std::ssize(axes)) : Lengths(axes.size(), 1);
  std::vector<SlicedAxis> all;
  for (std::size_t k = 0; k < axes.size(); ++k) {
    const std::int64_t step = steps[k].known().value_or(0);
    if (step == 0) throw_unsupported("a step is not a constant");
    const bool is_open = ends[k].is(to_the_end) || ends[k].is(std::numeric_limits<std::int32_t>::max());
    if (step < 0 && is_open) throw_unsupported("runtimes differ on a backward slice that ends at ", ends[k].dim());
    const Length size = s.size(slice.input(0), axes[k]);
    const Length last = step > 0 ? size : size - 1;
    const Length first = at_most(at_least(s.from_front(starts[k], size), 0), last);
    const Length end = is_open ? size : at_most(at_least(s.from_front(ends[k], size), step > 0 ? 0 : -1), last);
    all.push_back({axes[k], first, end, step});
  }
  return all;
}

/// For each axis of an Expand's result, how many copies it makes.
inline Lengths expansion_factors(Sizer& s, Node<ops::Expand> expand) {
  const Value x = expand.input(0);
  const Value y = expand.output();
  const std::int64_t given = static_size(expand.input(1), 0);
  const Lengths wanted =
      joined(Lengths(static_cast<std::size_t>(y.rank() - given), 1), s.elements(expand.input(1), given));
  Lengths factors;
  for (std::int64_t axis = -y.rank(); const Length& size : wanted) {
    if (axis < -x.rank() || x.dim(axis) == 1) {
      factors.push_back(size);
    } else if (same_size(x, x.dim(axis), y.dim(axis))) {
      factors.emplace_back(1);
    } else {  // `size` where x has one element, and 1 elsewhere
      const Length excess = s.size(x, axis) - 1;
      factors.push_back(size + (at_most(excess * excess, 1) * (1 - size)));
    }
    ++axis;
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

}  // namespace rules::arrays

namespace rules {

/// x[a : b : c] = gather(x, range(a, b, c))
struct SliceAsGather {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::Sizing;
  static Replacement apply(Builder<emits>& b, Node<ops::Slice> slice) {
    arrays::Sizer s(b);
    Value x = slice.input(0);
    for (const auto& [axis, first, end, step] : clamped_slices(s, slice)) {
      const Value start = s.scalar(first);
      x = b(ops::Gather{.axis = axis}, x, b(ops::Range{}, start, s.scalar(end), step));
    }
    return x;
  }
};

/// x[a : b] = the middle of split(x, [a, b - a, n - b])
struct SliceAsSplit {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::SizingAnd<ops::Split>;
  static Replacement apply(Builder<emits>& b, Node<ops::Slice> slice) {
    using namespace arrays;
    Sizer s(b);
    Value x = slice.input(0);
    for (const auto& [axis, first, end, step] : clamped_slices(s, slice)) {
      if (step != 1) return refuse("a step is not 1");
      const Length stop = at_least(end, first);
      const Length rest = s.size(x, axis) - stop;
      Lengths sizes{stop - first};
      if (!first.is(0)) sizes.insert(sizes.begin(), first);
      if (!rest.is(0)) sizes.push_back(rest);
      if (sizes.size() > 1)
        x = b.outputs(sizes.size(), ops::Split{.axis = axis}, x, s.list(sizes))[first.is(0) ? 0 : 1];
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
    using namespace arrays;
    const Value x = gather.input(0);
    const Value indices = gather.input(1);
    const std::int64_t axis = positive_axis(gather->axis, x.rank());
    const Ints list = constant_ints(indices);
    Values parts;
    for (auto run = list.begin(); run != list.end();) {
      if (parts.size() == max_runs) return refuse("its indices form more than ", max_runs, " runs");
      const auto last = std::adjacent_find(run, list.end(), [](std::int64_t i, std::int64_t next) {
        return i == -1 || i == to_the_end || next != i + 1;
      });
      const std::int64_t final_index = last == list.end() ? list.back() : *last;
      const std::int64_t end = final_index == -1 || final_index == to_the_end ? to_the_end : final_index + 1;
      parts.push_back(b(ops::Slice{}, x, Ints{*run}, Ints{end}, Ints{axis}));
      run = last == list.end() ? last : last + 1;
    }
    if (parts.empty()) return refuse("it has no indices");
    const Value y = parts.size() == 1 ? parts[0] : b(ops::Concat{.axis = axis}, parts);
    if (indices.rank() < 2) return indices.rank() == 1 ? y : b(ops::Squeeze{}, y, Ints{axis});
    Ints target = joined(Ints(static_cast<std::size_t>(axis), 0), indices.constant().shape());
    for (const std::int64_t later : axis_range(axis + 1, x.rank())) {
      target.push_back(static_size(x, later));
      if (target.back() == 0) return refuse("a size is zero");
    }
    return b(ops::Reshape{}, y, target);
  }
};

/// gather(table, i) = one_hot(i) table, for a constant matrix of finite floats
struct GatherAsMatMul {
  using emits = OpSet<ops::OneHot, ops::MatMul, ops::Reshape>;
  static Replacement apply(Builder<emits>& b, Node<ops::Gather> gather) {
    const Value table = gather.input(0);
    if (gather->axis != 0 || table.rank() != 2 || !is_float(table.dtype()))
      return refuse("it does not take rows of a matrix of floats");
    for (std::size_t k = 0; k < table.constant().size(); ++k) {
      if (!std::isfinite(table.constant().at(k))) return refuse("zero times an element that is not finite is NaN");
    }
    const Value indices = gather.input(1);
    if (!indices.has_rank()) return refuse("the rank of its indices is unknown");
    const Ints rows{table.constant().shape()[0]};
    // ONNX Runtime has kernels only for a depth of the indices' dtype, and ONNX takes no scalar indices.
    const Tensor depth = Tensor::of(indices.dtype(), {}, rows);
    const bool is_scalar = indices.rank() == 0;
    Value hot = indices;
    if (is_scalar) hot = b(ops::Reshape{}, hot, Ints{1});
    hot = b(ops::OneHot{}, hot, depth, Tensor::of(table.dtype(), {2}, {0, 1}));
    if (is_scalar) hot = b(ops::Reshape{}, hot, rows);
    return b(ops::MatMul{}, hot, table);
  }
};

/// expand(x, sizes) = tile(x, the sizes of the axes that grow)
struct ExpandAsTile {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::SizingAnd<ops::Unsqueeze, ops::Tile>;
  static Replacement apply(Builder<emits>& b, Node<ops::Expand> expand) {
    using namespace arrays;
    Sizer s(b);
    const Lengths factors = expansion_factors(s, expand);
    Value x = expand.input(0);
    if (x.rank() < std::ssize(factors)) x = b(ops::Unsqueeze{}, x, axis_range(0, std::ssize(factors) - x.rank()));
    return volume_of(factors).is(1) ? x : b(ops::Tile{}, x, s.list(factors));
  }
};

/// expand(x, sizes) = x * ones(the sizes of the axes that grow), or `and` for bool
struct ExpandAsProduct {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::SizingAnd<ops::ConstantOfShape, ops::And>;
  static Replacement apply(Builder<emits>& b, Node<ops::Expand> expand) {
    const Value x = expand.input(0);
    if (!is_computable(x.dtype())) return refuse("there is no arithmetic on ", x.dtype());
    arrays::Sizer s(b);
    const Value sizes = expand.input(1).is_constant() ? s.list(expansion_factors(s, expand)) : expand.input(1);
    const Value ones = b(ops::ConstantOfShape{.value = Tensor::of(x.dtype(), {1}, {1})}, sizes);
    return x.dtype() == boolean ? b(ops::And{}, x, ones) : b(ops::Mul{}, x, ones);
  }
};

/// reshape(x) = unsqueeze(squeeze(x)), where only axes of size 1 come and go
struct ReshapeAsSqueezes {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Squeeze, ops::Unsqueeze>;
  static Replacement apply(Builder<emits>& b, Node<ops::Reshape> reshape) {
    Value x = reshape.input(0);
    if (same_shape(x, reshape.output())) return x;
    const arrays::UnitAxes from(x), to(reshape.output());
    if (from.others != to.others) return refuse("it merges or splits axes");
    if (!from.ones.empty()) x = b(ops::Squeeze{}, x, from.ones);
    return to.ones.empty() ? x : b(ops::Unsqueeze{}, x, to.ones);
  }
};

/// reshape(x, [a * b, c * d]) = flatten<axis=2>(x), and reshape(x, [-1]) = squeeze(flatten<axis=0>(x))
struct ReshapeAsFlatten {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Flatten, ops::Squeeze>;
  static Replacement apply(Builder<emits>& b, Node<ops::Reshape> reshape) {
    const Value x = reshape.input(0);
    const Value y = reshape.output();
    if (y.rank() == 1) return b(ops::Squeeze{}, b(ops::Flatten{.axis = 0}, x), Ints{0});
    for (std::int64_t axis = 0; y.rank() == 2 && axis <= x.rank(); ++axis) {
      const Value matrix = b(ops::Flatten{.axis = axis}, x);
      if (same_shape(matrix, y)) return matrix;
    }
    return refuse("it does not merge the axes into one or two");
  }
};

/// transpose(x) = reshape(x), where only axes of size 1 move
struct TransposeOfOnesAsReshape {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::Sizing;
  static Replacement apply(Builder<emits>& b, Node<ops::Transpose> transpose) {
    const Value x = transpose.input(0);
    if (!transpose->perm) return refuse("the rank is unknown");
    Ints moved = *transpose->perm;
    drop_if(moved, [&](std::int64_t axis) { return x.dim(axis) == 1; });
    if (!std::is_sorted(moved.begin(), moved.end())) return refuse("it changes the order of the elements");
    arrays::Sizer s(b);
    arrays::Lengths sizes;
    for (const std::int64_t axis : *transpose->perm) sizes.push_back(s.size(x, axis));
    return s.reshape(x, sizes);
  }
};

}  // namespace rules
}  // namespace opmap
