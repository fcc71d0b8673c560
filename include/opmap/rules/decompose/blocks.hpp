#pragma once

// Ops that cut, repeat or rearrange blocks of elements.

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/lengths.hpp"

namespace opmap::rules {

/// split(x, [a, b, ...]) = x[0 : a], x[a : a + b], ...
struct SplitAsSlices {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::SizingAnd<ops::Slice>;
  static Replacement apply(Builder<emits>& b, Node<ops::Split> split) {
    using namespace arrays;
    Sizer s(b);
    const Value x = split.input(0);
    const Value given = split.input(1);
    const auto count = static_cast<std::int64_t>(split.output_count());
    const bool is_even = !given || (given.has_rank() && given.shape() == Shape{0});
    // Slice itself shortens the last of uneven parts.
    const Lengths sizes = is_even ? Lengths(split.output_count(), (s.size(x, split->axis) + (count - 1)) / count)
                                  : s.elements(given, count);
    Values parts;
    Length start = 0;
    for (const Length& size : sizes) {
      const Length end = start + size;
      parts.push_back(b(ops::Slice{}, x, s.list({start}), s.list({end}), Ints{split->axis}));
      start = end;
    }
    return parts;
  }
};

/// tile(x, r) = reshape(expand(reshape(x, [1, n, ...]), [r, 1, ...]), [r * n, ...])
struct TileAsExpand {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::SizingAnd<ops::Expand>;
  static Replacement apply(Builder<emits>& b, Node<ops::Tile> tile) {
    using namespace arrays;
    Sizer s(b);
    const Value x = tile.input(0);
    const Lengths repeats = s.elements(tile.input(1), x.rank());
    Lengths once, copies, tiled;
    for (const std::int64_t axis : axis_range(0, x.rank())) {
      const Length size = s.size(x, axis);
      const Length& times = nth(repeats, axis);
      const bool needs_an_axis = !times.is(1) && !size.is(1);
      once = joined(once, needs_an_axis ? Lengths{1, size} : Lengths{size});
      copies = joined(copies, needs_an_axis ? Lengths{times, 1} : Lengths{times});
      tiled.push_back(times * size);
    }
    const Value spaced = s.reshape(x, once);
    return s.reshape(b(ops::Expand{}, spaced, s.list(copies)), tiled);
  }
};

/// tile(x, r) = concat(x, x, ...), along each axis in turn
struct TileAsConcat {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Concat>;
  static constexpr std::int64_t max_inputs = 32;
  static Replacement apply(Builder<emits>& b, Node<ops::Tile> tile) {
    Value x = tile.input(0);
    for (std::int64_t axis = 0; std::int64_t times : constant_ints(tile.input(1))) {
      if (times < 1) return refuse("it makes no copy");
      // The digits of the count in base `max_inputs` say how many copies there are of ever longer blocks.
      Values parts;
      for (Value block = x; times > 0; times /= max_inputs) {
        parts.insert(parts.end(), static_cast<std::size_t>(times % max_inputs), block);
        if (times >= max_inputs) block = b(ops::Concat{.axis = axis}, Values(std::size_t{max_inputs}, block));
      }
      x = parts.size() == 1 ? parts[0] : b(ops::Concat{.axis = axis}, parts);
      ++axis;
    }
    return x;
  }
};

/// depth_to_space(x) = reshape(transpose(reshape(x, [n, k, k, c, h, w])), [n, c, h * k, w * k]); with CRD, c is first
struct DepthToSpaceAsTranspose {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::SizingAnd<ops::Transpose>;
  static Replacement apply(Builder<emits>& b, Node<ops::DepthToSpace> node) {
    using namespace arrays;
    if (node->mode != "DCR" && node->mode != "CRD") return refuse("the mode ", quote(node->mode), " is unknown");
    Sizer s(b);
    const Value x = node.input(0);
    const Length k = node->blocksize;
    const Length n = s.size(x, 0), c = s.size(x, 1) / (k * k), h = s.size(x, 2), w = s.size(x, 3);
    const Value moved = node->mode == "DCR" ? permuted(b, s.reshape(x, {n, k, k, c, h, w}), {0, 3, 4, 1, 5, 2})
                                            : permuted(b, s.reshape(x, {n, c, k, k, h, w}), {0, 1, 4, 2, 5, 3});
    return s.reshape(moved, {n, c, h * k, w * k});
  }
};

/// space_to_depth(x) = reshape(transpose(reshape(x, [n, c, h, k, w, k])), [n, k * k * c, h, w]); with CRD, c is first
struct SpaceToDepthAsTranspose {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::SizingAnd<ops::Transpose>;
  static Replacement apply(Builder<emits>& b, Node<ops::SpaceToDepth> node) {
    using namespace arrays;
    Sizer s(b);
    const Value x = node.input(0);
    const Length k = node->blocksize;
    const Length n = s.size(x, 0), c = s.size(x, 1), h = s.size(x, 2) / k, w = s.size(x, 3) / k;
    const Ints perm = node->mode == "DCR" ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4};
    const Value moved = permuted(b, s.reshape(x, {n, c, h, k, w, k}), perm);
    return s.reshape(moved, {n, k * k * c, h, w});
  }
};

}  // namespace opmap::rules
