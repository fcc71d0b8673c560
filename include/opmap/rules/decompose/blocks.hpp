#pragma once

// Ops that cut, repeat or rearrange blocks of elements.

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/indices.hpp"

namespace opmap::rules {

/// split(x, [a, b, ...]) = x[0 : a], x[a : a + b], ...
struct SplitAsSlices {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<IndexArithmetic, ops::Slice>;
  static Replacement apply(Builder<emits>& b, Node<ops::Split> split) {
    const auto x = b.term(split.input(0));
    const Value given = split.input(1);
    const auto count = static_cast<std::int64_t>(split.output_count());
    const bool is_even = !given || (given.has_rank() && given.shape() == Shape{Dim(0)});
    // Slice itself shortens the last of uneven parts.
    const auto sizes = is_even
                           ? Terms<IndexArithmetic>(split.output_count(), (x.size(split->axis) + (count - 1)) / count)
                           : integers_in(b, given, count);
    Values parts;
    auto start = b.integer(0);
    for (const IndexTerm& size : sizes) {
      const auto end = start + b.list({size});
      parts.push_back(x.slice(split->axis, start, end));
      start = end;
    }
    return parts;
  }
};

/// tile(x, r) = reshape(expand(reshape(x, [1, n, ...]), [r, 1, ...]), [r * n, ...])
struct TileAsExpand {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<IndexArithmetic, ops::Expand>;
  static Replacement apply(Builder<emits>& b, Node<ops::Tile> tile) {
    const auto x = b.term(tile.input(0));
    const auto repeats = integers_in(b, tile.input(1), x.rank());
    Operands once, copies, tiled;
    for (const std::int64_t axis : axis_range(0, x.rank())) {
      const auto n = x.size(axis);
      const IndexTerm& r = nth(repeats, axis);
      const bool needs_an_axis = !r.is(1) && !n.is(1);
      once = joined(once, needs_an_axis ? Operands{1, n} : Operands{n});
      copies = joined(copies, needs_an_axis ? Operands{r, 1} : Operands{r});
      tiled.emplace_back(r * n);
    }
    return x.reshape(once).expand(copies).reshape(tiled);
  }
};

/// tile(x, r) = concat(x, x, ...), along each axis in turn
struct TileAsConcat {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Concat>;
  static constexpr std::int64_t max_inputs = 32;
  static Replacement apply(Builder<emits>& b, Node<ops::Tile> tile) {
    auto x = b.term(tile.input(0));
    for (std::int64_t axis = 0; std::int64_t times : constant_ints(tile.input(1))) {
      if (times < 1) return refuse("it makes no copy");
      // The digits of the count in base `max_inputs` say how many copies there are of ever longer blocks.
      Terms<emits> parts;
      for (auto block = x; times > 0; times /= max_inputs) {
        parts.insert(parts.end(), static_cast<std::size_t>(times % max_inputs), block);
        if (times >= max_inputs) block = concat(axis, Terms<emits>(std::size_t{max_inputs}, block));
      }
      x = concat(axis++, parts);
    }
    return x;
  }
};

/// depth_to_space(x) = reshape(transpose(reshape(x, [n, k, k, c, h, w])), [n, c, h * k, w * k]); with CRD, c is first
struct DepthToSpaceAsTranspose {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<IndexArithmetic, ops::Transpose>;
  static Replacement apply(Builder<emits>& b, Node<ops::DepthToSpace> node) {
    if (node->mode != "DCR" && node->mode != "CRD") return refuse("the mode ", quote(node->mode), " is unknown");
    const auto x = b.term(node.input(0));
    const auto k = b.integer(node->blocksize);
    const auto n = x.size(0), c = x.size(1) / (k * k), h = x.size(2), w = x.size(3);
    const auto moved = node->mode == "DCR" ? x.reshape({n, k, k, c, h, w}).transpose({0, 3, 4, 1, 5, 2})
                                           : x.reshape({n, c, k, k, h, w}).transpose({0, 1, 4, 2, 5, 3});
    return moved.reshape({n, c, h * k, w * k});
  }
};

/// space_to_depth(x) = reshape(transpose(reshape(x, [n, c, h, k, w, k])), [n, k * k * c, h, w]); with CRD, c is first
struct SpaceToDepthAsTranspose {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<IndexArithmetic, ops::Transpose>;
  static Replacement apply(Builder<emits>& b, Node<ops::SpaceToDepth> node) {
    const auto x = b.term(node.input(0));
    const auto k = b.integer(node->blocksize);
    const auto n = x.size(0), c = x.size(1), h = x.size(2) / k, w = x.size(3) / k;
    const Ints perm = node->mode == "DCR" ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4};
    return x.reshape({n, c, h, k, w, k}).transpose(perm).reshape({n, k * k * c, h, w});
  }
};

}  // namespace opmap::rules
