#pragma once

// Sizes as values, and reshapes whose axes or rank only the run tells.

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/lengths.hpp"

namespace opmap {
namespace rules::arrays {

using AxisListing = SizingAnd<ops::Expand, ops::ScatterND>;
using AxisMarking = SizingAnd<ops::Expand, ops::ScatterND, ops::CumSum, ops::Compress, ops::Equal, ops::Not>;

/// For each of `rank` axes: 0 if `axes` lists it, or else 1.
inline Value unlisted_axes(Builder<AxisListing> b, Sizer& s, Value axes, const Length& rank) {
  const Value ones = b(ops::Expand{}, s.scalar(1), s.list({rank}));
  const Value listed = s.upright(axes, 0);
  const Value places = s.upright(s.from_front(listed, rank), 1);
  return b(ops::ScatterND{}, ones, places, s.times(listed, 0));
}

/// x with two axes for each of its own: [size, 1] if `axes` lists that, or else [1, size].
inline Value with_listed_axes_apart(Builder<AxisListing> b, Value x, Value axes) {
  if (!axes || axes.is_constant()) throw_unsupported("its axes are known");
  if (x.rank() == 0 || !never_zero(x, axes.dim(0))) throw_unsupported("its list of axes may be empty");
  Sizer s(b);
  const Value shape = b(ops::Shape{}, x);
  const Value unlisted = unlisted_axes(b, s, axes, x.rank());
  const Value excess = b(ops::Mul{}, b(ops::Sub{}, shape, 1), unlisted);
  const Value firsts = b(ops::Sub{}, shape, excess);
  const Value sizes = b(ops::Concat{.axis = 0}, firsts, b(ops::Add{}, excess, 1));
  Ints order;
  for (const std::int64_t axis : axis_range(0, x.rank())) order.insert(order.end(), {axis, x.rank() + axis});
  return b(ops::Reshape{.allowzero = 1}, x, b(ops::Gather{}, sizes, order));
}

/// [1, ..., 1, -1], as long as the computed target of a Reshape with allowzero.
inline Ints single_row_for(Node<ops::Reshape> reshape) {
  if (reshape->allowzero == 0) throw_unsupported("it does not use allowzero");
  if (reshape.input(1).is_constant() || reshape.output().rank() == 0) throw_unsupported("its sizes are known");
  Ints row(reshape.output().shape().size(), 1);
  row.back() = -1;
  return row;
}

}  // namespace rules::arrays

namespace rules {

/// shape<start, end>(x) = shape(x)[start : end]
struct ShapeAsSlice {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Shape, ops::Slice>;
  static Replacement apply(Builder<emits>& b, Node<ops::Shape> shape) {
    if (shape->start == 0 && !shape->end) return refuse("it is the whole shape");
    return b(ops::Slice{}, b(ops::Shape{}, shape.input(0)), Ints{shape->start},
             Ints{shape->end.value_or(arrays::to_the_end)});
  }
};

/// size(x) = shape(reshape(x, [-1]))[0]
struct SizeViaShape {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Reshape, ops::Shape, ops::Gather>;
  static Replacement apply(Builder<emits>& b, Node<ops::Size> size) {
    return b(ops::Gather{}, b(ops::Shape{}, b(ops::Reshape{}, size.input(0), Ints{-1})), 0);
  }
};

/// flatten(x) = reshape(x, [prod(shape(x)[: axis]), prod(shape(x)[axis :])]), at an unknown rank
struct FlattenByComputedShape {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Shape, ops::ReduceProd, ops::Concat, ops::Reshape>;
  static Replacement apply(Builder<emits>& b, Node<ops::Flatten> flatten) {
    const Value x = flatten.input(0);
    if (x.has_rank()) return refuse("the rank is known");
    const Value rows = b(ops::ReduceProd{}, b(ops::Shape{.end = flatten->axis}, x), Ints{0});
    const Value columns = b(ops::ReduceProd{}, b(ops::Shape{.start = flatten->axis}, x), Ints{0});
    return b(ops::Reshape{.allowzero = 1}, x, b(ops::Concat{.axis = 0}, rows, columns));
  }
};

/// unsqueeze(x, axes) = reshape(x, [1, shape(x)...][cumsum(old) * old]), where `old` is 1 at the axes that are not new
struct UnsqueezeByComputedShape {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::AxisMarking;
  static Replacement apply(Builder<emits>& b, Node<ops::Unsqueeze> unsqueeze) {
    using namespace arrays;
    const Value x = unsqueeze.input(0);
    if (x.has_rank() && unsqueeze.input(1).is_constant()) return refuse("its rank and axes are known");
    Sizer s(b);
    const Value axes = s.upright(unsqueeze.input(1), 0);
    const Value shape = b(ops::Shape{}, x);
    const Length rank = s.size(shape, 0);
    const Value old = unlisted_axes(narrowed_to(AxisListing(), b), s, axes, rank + s.size(axes, 0));
    const Value sources = b(ops::Mul{}, b(ops::CumSum{}, old, 0), old);
    return b(ops::Reshape{.allowzero = 1}, x, b(ops::Gather{}, b(ops::Concat{.axis = 0}, Ints{1}, shape), sources));
  }
};

/// squeeze(x, axes) = reshape(x, compress(shape(x), the axis stays))
struct SqueezeByComputedShape {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::AxisMarking;
  static Replacement apply(Builder<emits>& b, Node<ops::Squeeze> squeeze) {
    using namespace arrays;
    const Value x = squeeze.input(0);
    const Value axes = squeeze.input(1);
    if (x.has_rank() && (axes ? axes.is_constant() : static_sizes(x.shape()).has_value()))
      return refuse("its rank and axes are known");
    if (axes && axes.rank() > 0 && !never_zero(x, axes.dim(0)))
      return refuse("runtimes disagree on an empty list of axes");
    Sizer s(b);
    const Value shape = b(ops::Shape{}, x);
    const Value stays =
        axes ? b(ops::Cast{.to = boolean}, unlisted_axes(narrowed_to(AxisListing(), b), s, axes, s.size(shape, 0)))
             : b(ops::Not{}, b(ops::Equal{}, shape, 1));
    Value sizes = b(ops::Compress{.axis = 0}, shape, stays);
    // A runtime may need the result's rank before it runs.
    const auto dropped = axes && axes.rank() == 1 && x.has_rank() ? axes.dim(0).constant() : std::nullopt;
    if (dropped && *dropped < x.rank()) sizes = b(ops::Reshape{}, sizes, Ints{x.rank() - *dropped});
    return b(ops::Reshape{.allowzero = 1}, x, sizes);
  }
};

/// reduce(x, axes) = reduce(reshape(x, [size, 1] for each listed axis and [1, size] for any other), [0, 2, ...]), for
/// axes that are computed
template <class Reduce>
struct ReduceOverComputedAxes {
  using emits = arrays::SizingAnd<ops::Expand, ops::ScatterND, ops::Squeeze, Reduce>;
  static Replacement apply(Builder<emits>& b, Node<Reduce> node) {
    using namespace arrays;
    const Value apart = with_listed_axes_apart(narrowed_to(AxisListing(), b), node.input(0), node.input(1));
    Ints even = axis_range(0, node.input(0).rank());
    for (std::int64_t& axis : even) axis *= 2;
    const Value y = b(Reduce{.keepdims = 0}, apart, even);
    return node->keepdims != 0 ? y : b(ops::Squeeze{}, y, node.input(1));
  }
};

/// reshape<allowzero=1>(x, sizes) = reshape(flatten(x)[: sizes[0], : sizes[1], ...], sizes). The slice leaves every
/// element, and makes each axis empty whose size a 0 will copy.
struct ReshapeAfterEmptySlice {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Reshape, ops::Slice, ops::Mul>;
  static Replacement apply(Builder<emits>& b, Node<ops::Reshape> reshape) {
    const Ints row = arrays::single_row_for(reshape);
    const Value sizes = reshape.input(1);
    Value x = b(ops::Reshape{}, reshape.input(0), row);
    if (row.size() > 1) {
      const Value outer = b(ops::Slice{}, sizes, Ints{0}, Ints{-1});
      x = b(ops::Slice{}, x, Ints(row.size() - 1, 0), b(ops::Mul{}, outer, outer));  // A size of -1 must cut nothing.
    }
    return b(ops::Reshape{}, x, sizes);
  }
};

/// reshape<allowzero=1>(x, sizes) = reshape(expand(flatten(x), sizes != 0), sizes), which empties the same axes
struct ReshapeAfterEmptyExpand {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Reshape, ops::Expand, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Reshape> reshape) {
    const Ints row = arrays::single_row_for(reshape);
    const Value sizes = reshape.input(1);
    const Value ones_or_zeros = b(ops::Cast{.to = i64}, b(ops::Cast{.to = boolean}, sizes));
    return b(ops::Reshape{}, b(ops::Expand{}, b(ops::Reshape{}, reshape.input(0), row), ones_or_zeros), sizes);
  }
};

/// reshape<allowzero=1>(x, sizes) = expand(0, sizes), where a size is zero
struct EmptyReshapeAsExpand {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Expand>;
  static Replacement apply(Builder<emits>& b, Node<ops::Reshape> reshape) {
    const Value sizes = reshape.input(1);
    Shape target = sizes.type().contents.value_or(Shape());
    if (sizes.is_constant()) {
      const Ints numbers = constant_ints(sizes);
      target.assign(numbers.begin(), numbers.end());
    }
    if (reshape->allowzero == 0 || count_of(target, Dim(0)) == 0) return refuse("no size is known to be zero");
    return b(ops::Expand{}, arrays::zero_of(reshape.input(0).dtype()), sizes);
  }
};

}  // namespace rules
}  // namespace opmap
