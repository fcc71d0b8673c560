#pragma once

// Other forms of an op, for engines that take only those. The limits in lower/form_limits.hpp ask for them.

#include "opmap/rewrite/forms.hpp"
#include "opmap/rewrite/indices.hpp"
#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

/// Valid sizes fit the target's index dtype. The Casts there and back let it compare them in that.
inline Value valid_sizes(Builder<OpSet<ops::Cast>> b, Value sizes) {
  return b.term(as_index(b, sizes, Port::Role::sizes)).to(i64);
}

/// reshape(x, sizes) = reshape<allowzero=1>(x, where(sizes == 0, shape(x), sizes))
struct ReshapeWithLiteralSizes {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Reshape, ops::Shape, ops::Gather, ops::Concat, ops::Equal, ops::Where, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Reshape> reshape) {
    if (reshape->allowzero != 0) return refuse("its sizes are literal");
    const auto x = b.term(reshape.input(0));
    const auto given = b.term(reshape.input(1));
    Terms<emits> sizes;
    bool changes = false;
    for (std::int64_t axis = 0; axis < static_size(given, 0); ++axis) {
      const auto size = given.gather(0, axis);
      const Dim known = size.as_dim();
      const bool is_literal =
          known == -1 || never_zero(x, known) || axis >= x.rank() || same_size(x, known, x.dim(axis));
      changes = changes || !is_literal;
      if (is_literal)
        sizes.push_back(size);
      else
        sizes.push_back(known == 0 ? x.size(axis) : where(equal(b.term(valid_sizes(b, size)), 0), x.size(axis), size));
    }
    return x.through(ops::Reshape{.allowzero = 1}, changes ? b.list(sizes) : given);
  }
};

/// slice(x, starts, ends, axes, steps) = the slice with [0 : size : 1] on every other axis
struct SliceOnEveryAxis {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Slice, ops::Shape, ops::Gather, ops::Concat, ops::Reshape, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Slice> slice) {
    if (slices_every_axis(slice)) return refuse("it lists every axis");
    const auto x = b.term(slice.input(0));
    const Ints axes = slice.input(3) ? constant_ints(slice.input(3)) : axis_range(0, static_size(slice.input(1), 0));
    const auto spread = [&](Value list, Operands entries) {
      for (std::int64_t k = 0; list && k < std::ssize(axes); ++k)
        nth(entries, positive_axis(nth(axes, k), x.rank())) = b.term(list).to(i64).gather(0, k);
      return b.list(entries);
    };
    const auto on_all_axes = [&](std::int64_t number) { return Ints(x.shape().size(), number); };

    // Beside computed ends, "to the end" would keep the list from fitting i32.
    Operands whole = on_all_axes(axis_end);
    for (const std::int64_t axis : axis_range(0, x.rank())) {
      if (x.dim(axis).is_constant() || !slice.input(2).is_constant()) nth(whole, axis) = x.size(axis);
    }
    const auto starts = spread(slice.input(1), on_all_axes(0));
    const auto ends = spread(slice.input(2), whole);
    return x.through(ops::Slice{}, starts, ends, none, spread(slice.input(4), on_all_axes(1)));
  }
};

/// expand(x, sizes) = expand(x, where(sizes == 1, shape(x), sizes)), with both lists as long as the result's rank
struct ExpandOneWay {
  static constexpr auto accuracy = Accuracy::exact;
  using emits =
      OpSet<ops::Expand, ops::Shape, ops::Gather, ops::Concat, ops::Reshape, ops::Equal, ops::Where, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Expand> expand) {
    if (expands_one_way(expand)) return refuse("its target is the shape of its result");
    const auto x = b.term(expand.input(0));
    const auto given = b.term(expand.input(1));
    const Value y = expand.output();
    Operands own, wanted, result;
    for (std::int64_t axis = -y.rank(); axis < 0; ++axis) {
      own.push_back(axis < -x.rank() ? b.integer(1) : x.size(axis));
      wanted.push_back(axis < -static_size(given, 0) ? b.integer(1) : given.gather(0, static_size(given, 0) + axis));
      if (own.back().is(1) || same_size(y, wanted.back().as_dim(), y.dim(axis)))
        result.push_back(wanted.back());
      else if (same_size(y, own.back().as_dim(), y.dim(axis)))
        result.push_back(own.back());
    }
    if (std::ssize(result) == y.rank()) return x.expand(result);
    const auto sizes = b.term(valid_sizes(b, given.dim(0) == y.rank() ? given : b.list(wanted)));
    return x.through(ops::Expand{}, where(equal(sizes, 1), b.list(own), sizes));
  }
};

using IndexWrapping = OpSet<ops::Shape, ops::Gather, ops::Concat, ops::Reshape, ops::Cast>;

/// A gather or a scatter on `wrap(its indices, the sizes that they count in)`.
template <class Ops, class Indexing>
Replacement with_wrapped_indices(Builder<Ops>& b, Node<Indexing> node, const auto& wrap) {
  if (has_nonnegative_indices(node)) return refuse("no index is negative");
  const auto x = b.term(node.input(0));
  const auto i = b.term(as_index(b, node.input(1), Port::Role::indices));
  Terms<Ops> sizes;
  for (const std::int64_t axis : indexed_axes(node)) sizes.push_back(x.size(axis));
  Values inputs = node.inputs();
  inputs[1] = wrap(i, (sizes.size() == 1 ? sizes[0] : b.list(sizes)).to(i.dtype())).to(inputs[1].dtype());
  return b(*node, inputs);
}

/// f(x, i) = f(x, where(i < 0, i + size, i)), for a gather or a scatter
template <class Indexing>
struct NonNegativeIndices {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<Indexing, IndexWrapping, ops::Less, ops::Add, ops::Where>;
  static Replacement apply(Builder<emits>& b, Node<Indexing> node) {
    return with_wrapped_indices(b, node, [](const auto& i, const auto& size) { return where(i < 0, i + size, i); });
  }
};

/// gather(x, i) = gather(x, max(i mod size, i)). The maximum leaves an index past the end an error.
struct GatherModSize {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<IndexWrapping, ops::Mod, ops::Max>;
  static Replacement apply(Builder<emits>& b, Node<ops::Gather> node) {
    if (!never_zero(node.input(0), node.input(0).dim(node->axis))) return refuse("the axis may be empty");
    return with_wrapped_indices(b, node,
                                [](const auto& i, const auto& size) { return max(i.through(ops::Mod{}, size), i); });
  }
};

using Forms = Routes<ReshapeWithLiteralSizes, SliceOnEveryAxis, ExpandOneWay, NonNegativeIndices<ops::Gather>,
                     GatherModSize, NonNegativeIndices<ops::GatherElements>, NonNegativeIndices<ops::GatherND>,
                     NonNegativeIndices<ops::ScatterElements>, NonNegativeIndices<ops::ScatterND>>;

}  // namespace opmap::rules
