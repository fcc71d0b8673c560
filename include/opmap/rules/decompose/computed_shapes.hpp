#pragma once

// Sizes as values, and reshapes whose axes or rank only the run tells.

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/indices.hpp"

namespace opmap::rules {

using AxisListing = JoinOps<IndexArithmetic, ops::Expand, ops::ScatterND>;
using AxisMarking = JoinOps<AxisListing, ops::CumSum, ops::Compress, ops::Equal, ops::Not>;

/// For each of `rank` axes: 0 if `axes` lists it, or else 1.
inline Term<AxisListing> unlisted_axes(Builder<AxisListing> b, Value axes, const Operand& rank) {
  const auto ones = b.integer(1).expand({rank});
  const auto listed = ravel(b.term(axes));
  const auto places = as_column(counted_from_front(listed, rank));
  return ones.through(ops::ScatterND{}, places, listed * 0);
}

/// x with two axes for each of its own: [size, 1] if `axes` lists that, or else [1, size].
inline Value with_listed_axes_apart(Builder<AxisListing> b, Value x, Value axes) {
  if (!axes || axes.is_constant()) throw_unsupported("its axes are known");
  if (x.rank() == 0 || !never_zero(x, axes.dim(0))) throw_unsupported("its list of axes may be empty");
  const auto shape = b.term(ops::Shape{}, x);
  const auto unlisted = unlisted_axes(b, axes, x.rank());
  const auto excess = (shape - 1) * unlisted;
  const auto sizes = concat(0, {shape - excess, excess + 1});
  Ints order;
  for (const std::int64_t axis : axis_range(0, x.rank())) order.insert(order.end(), {axis, x.rank() + axis});
  return b(ops::Reshape{.allowzero = 1}, x, sizes.through(ops::Gather{}, order));
}

/// [1, ..., 1, -1], as long as the computed target of a Reshape with allowzero.
inline Ints single_row_for(Node<ops::Reshape> reshape) {
  if (reshape->allowzero == 0) throw_unsupported("it does not use allowzero");
  if (reshape.input(1).is_constant() || reshape.output().rank() == 0) throw_unsupported("its sizes are known");
  Ints row(reshape.output().shape().size(), 1);
  row.back() = -1;
  return row;
}

/// shape<start, end>(x) = shape(x)[start : end]
struct ShapeAsSlice {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Shape, ops::Slice>;
  static Replacement apply(Builder<emits>& b, Node<ops::Shape> shape) {
    if (shape->start == 0 && !shape->end) return refuse("it is the whole shape");
    return b.term(ops::Shape{}, shape.input(0)).slice(0, shape->start, shape->end.value_or(axis_end));
  }
};

/// size(x) = shape(reshape(x, [-1]))[0]
struct SizeViaShape {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Reshape, ops::Shape, ops::Gather>;
  static Replacement apply(Builder<emits>& b, Node<ops::Size> size) {
    return ravel(b.term(size.input(0))).through(ops::Shape{}).gather(0, 0);
  }
};

/// flatten(x) = reshape(x, [prod(shape(x)[: axis]), prod(shape(x)[axis :])]), at an unknown rank
struct FlattenByComputedShape {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Shape, ops::ReduceProd, ops::Concat, ops::Reshape>;
  static Replacement apply(Builder<emits>& b, Node<ops::Flatten> flatten) {
    const auto x = b.term(flatten.input(0));
    if (x.has_rank()) return refuse("the rank is known");
    const auto rows = x.through(ops::Shape{.end = flatten->axis}).through(ops::ReduceProd{}, Ints{0});
    const auto columns = x.through(ops::Shape{.start = flatten->axis}).through(ops::ReduceProd{}, Ints{0});
    return x.through(ops::Reshape{.allowzero = 1}, concat(0, {rows, columns}));
  }
};

/// unsqueeze(x, axes) = reshape(x, [1, shape(x)...][cumsum(old) * old]), where `old` is 1 at the axes that are not new
struct UnsqueezeByComputedShape {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = AxisMarking;
  static Replacement apply(Builder<emits>& b, Node<ops::Unsqueeze> unsqueeze) {
    const auto x = b.term(unsqueeze.input(0));
    if (x.has_rank() && unsqueeze.input(1).is_constant()) return refuse("its rank and axes are known");
    const auto axes = ravel(b.term(unsqueeze.input(1)));
    const auto shape = x.through(ops::Shape{});
    const auto old = b.term(unlisted_axes(b, axes, shape.size(0) + axes.size(0)));
    const auto sources = old.through(ops::CumSum{}, 0) * old;
    return x.through(ops::Reshape{.allowzero = 1}, concat(0, {b.list({1}), shape}).gather(0, sources));
  }
};

/// squeeze(x, axes) = reshape(x, compress(shape(x), the axis stays))
struct SqueezeByComputedShape {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = AxisMarking;
  static Replacement apply(Builder<emits>& b, Node<ops::Squeeze> squeeze) {
    const auto x = b.term(squeeze.input(0));
    const Value axes = squeeze.input(1);
    if (x.has_rank() && (axes ? axes.is_constant() : static_sizes(x.shape()).has_value()))
      return refuse("its rank and axes are known");
    if (axes && axes.rank() > 0 && !never_zero(x, axes.dim(0)))
      return refuse("runtimes disagree on an empty list of axes");
    const auto shape = x.through(ops::Shape{});
    const auto stays = axes ? b.term(unlisted_axes(b, axes, shape.size(0))).to(boolean) : ~equal(shape, 1);
    auto sizes = shape.through(ops::Compress{.axis = 0}, stays);
    // A runtime may need the result's rank before it runs.
    const auto dropped = axes && axes.rank() == 1 && x.has_rank() ? axes.dim(0).constant() : std::nullopt;
    if (dropped && *dropped < x.rank()) sizes = sizes.reshape({x.rank() - *dropped});
    return x.through(ops::Reshape{.allowzero = 1}, sizes);
  }
};

/// reduce(x, axes) = reduce(reshape(x, [size, 1] for each listed axis and [1, size] for any other), [0, 2, ...]), for
/// axes that are computed
template <class Reduce>
struct ReduceOverComputedAxes {
  using emits = JoinOps<AxisListing, ops::Squeeze, Reduce>;
  static Replacement apply(Builder<emits>& b, Node<Reduce> node) {
    const Value apart = with_listed_axes_apart(b, node.input(0), node.input(1));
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
    const Ints row = single_row_for(reshape);
    const auto sizes = b.term(reshape.input(1));
    auto x = b.term(ops::Reshape{}, reshape.input(0), row);
    // The ends are squared, since a size of -1 must cut nothing.
    if (row.size() > 1) x = x.through(ops::Slice{}, Ints(row.size() - 1, 0), square(sizes.slice(0, 0, -1)));
    return x.through(ops::Reshape{}, sizes);
  }
};

/// reshape<allowzero=1>(x, sizes) = reshape(expand(flatten(x), sizes != 0), sizes), which empties the same axes
struct ReshapeAfterEmptyExpand {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Reshape, ops::Expand, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Reshape> reshape) {
    const auto row = b.term(ops::Reshape{}, reshape.input(0), single_row_for(reshape));
    const auto sizes = b.term(reshape.input(1));
    return row.through(ops::Expand{}, sizes.to(boolean).to(i64)).through(ops::Reshape{}, sizes);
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
    return b(ops::Expand{}, zero_element(reshape.input(0).dtype()), sizes);
  }
};

}  // namespace opmap::rules
