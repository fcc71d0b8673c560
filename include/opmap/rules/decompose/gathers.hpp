#pragma once

// Ops that read at indices, as a Gather along one merged axis.

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/lengths.hpp"

namespace opmap {
namespace rules::arrays {

/// Where the elements that GatherElements or ScatterElements names lie in the flattened `x`.
inline Value element_offsets(Builder<Sizing> b, Sizer& s, Value x, Value indices, std::int64_t axis) {
  const Lengths sizes = s.sizes(x);
  axis = positive_axis(axis, x.rank());
  Value corners;  // the offsets at index 0, which are constants where the shapes are
  for (const std::int64_t other : axis_range(0, x.rank())) {
    if (other == axis || indices.dim(other) == 1) continue;
    const Value positions = s.count_to(s.size(indices, other), x.rank() - 1 - other);
    const Value steps = s.times(positions, volume_of(sizes, other + 1));
    corners = corners ? b(ops::Add{}, corners, steps) : steps;
  }
  const Value positions = s.from_front(indices, nth(sizes, axis));
  const Value steps = s.times(positions, volume_of(sizes, axis + 1));
  return corners ? b(ops::Add{}, steps, corners) : steps;
}

/// Which slice each tuple of GatherND or ScatterND names, once the axes of these `sizes` are merged.
inline Value slice_numbers(Builder<Sizing> b, Sizer& s, Value tuples, const Lengths& sizes) {
  if (sizes.empty()) throw_unsupported("its indices have no coordinates");
  Value number;
  for (std::int64_t k = 0; const Length& size : sizes) {
    const Value coordinate = s.from_front(b(ops::Gather{.axis = tuples.rank() - 1}, tuples, k++), size);
    number = number ? b(ops::Add{}, s.times(number, size), coordinate) : coordinate;
  }
  return number;
}

}  // namespace rules::arrays

namespace rules {

/// gather_elements(x, indices) = flatten(x)[the offset of each element]
struct GatherElementsAsGather {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::Sizing;
  static Replacement apply(Builder<emits>& b, Node<ops::GatherElements> gather) {
    using namespace arrays;
    const Value x = gather.input(0);
    if (x.rank() == 1) return b(ops::Gather{}, x, gather.input(1));
    Sizer s(b);
    const Value offsets = element_offsets(b, s, x, gather.input(1), gather->axis);
    return b(ops::Gather{}, s.upright(x, 0), offsets);
  }
};

/// gather_nd(x, tuples) = reshape(x, [the batch and indexed axes, the rest...])[the number of each slice]
struct GatherNDAsGather {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::Sizing;
  static Replacement apply(Builder<emits>& b, Node<ops::GatherND> gather) {
    using namespace arrays;
    const Value x = gather.input(0);
    const Value tuples = gather.input(1);
    const std::int64_t first = gather->batch_dims;
    const std::int64_t end = first + static_size(tuples, -1);
    if (first == 0 && end == 1) return b(ops::Gather{}, x, b(ops::Gather{.axis = tuples.rank() - 1}, tuples, 0));
    Sizer s(b);
    const Lengths sizes = s.sizes(x);
    Value numbers = slice_numbers(b, s, tuples, span_of(sizes, first, end));
    for (const std::int64_t axis : axis_range(0, first)) {
      const Value batches = s.count_to(nth(sizes, axis), tuples.rank() - 2 - axis);
      numbers = b(ops::Add{}, numbers, s.times(batches, volume_of(sizes, axis + 1, end)));
    }
    return b(ops::Gather{}, s.reshape(x, joined({volume_of(sizes, 0, end)}, span_of(sizes, end))), numbers);
  }
};

/// compress(x, condition) = gather(x, nonzero(condition))
struct CompressAsGather {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::NonZero, ops::Reshape, ops::Gather>;
  static Replacement apply(Builder<emits>& b, Node<ops::Compress> compress) {
    const Value x = compress->axis ? compress.input(0) : b(ops::Reshape{}, compress.input(0), Ints{-1});
    const Value chosen = b(ops::Reshape{}, b(ops::NonZero{}, compress.input(1)), Ints{-1});
    return b(ops::Gather{.axis = compress->axis.value_or(0)}, x, chosen);
  }
};

/// reverse_sequence(x, n)[t, k] = x[t < n[k] ? n[k] - 1 - t : t, k]
struct ReverseSequenceAsGather {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::Sizing;
  static Replacement apply(Builder<emits>& b, Node<ops::ReverseSequence> reverse) {
    using namespace arrays;
    Sizer s(b);
    const Value x = reverse.input(0);
    const Lengths sizes = s.sizes(x);
    const bool time_is_first = reverse->time_axis == 0;
    const Value row = s.count_to(nth(sizes, 0), 1);
    const Value column = s.count_to(nth(sizes, 1));
    const Value t = time_is_first ? row : column;
    const Value n = s.upright(reverse.input(1), time_is_first ? 0 : 1);
    const Value mirrored = b(ops::Sub{}, s.plus(n, -1), t);
    const Value source = b(ops::Where{}, b(ops::Less{}, t, n), mirrored, t);
    const Value numbers =
        b(ops::Add{}, s.times(time_is_first ? source : row, sizes[1]), time_is_first ? column : source);
    return b(ops::Gather{}, s.reshape(x, joined({volume_of(sizes, 0, 2)}, span_of(sizes, 2))), numbers);
  }
};

/// unique(x) = the slices that differ from the one before, once they are sorted
struct UniqueBySorting {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::SizingAnd<ops::Transpose, ops::TopK, ops::Equal, ops::And, ops::Not, ops::NonZero, ops::CumSum,
                                  ops::ScatterND, ops::Slice>;
  static constexpr std::int64_t max_slice_size = 64;

  static Replacement apply(Builder<emits>& b, Node<ops::Unique> unique) {
    using namespace arrays;
    Sizer s(b);
    const Value x = unique->axis ? unique.input(0) : s.upright(unique.input(0), 0);
    if (!is_computable(x.dtype())) return refuse("TopK cannot sort ", x.dtype());
    const std::int64_t axis = positive_axis(unique->axis.value_or(0), x.rank());
    const Values keys = keys_of(b, x, axis);
    const Length n = s.size(x, axis);
    const Value positions = s.count_to(n);
    const auto at = [&](Value list, Value indices) { return b(ops::Gather{}, list, indices); };

    // TopK is stable, so sorting by the last key first gives the lexicographic order.
    Value order = ascending(b, s, keys.back());
    for (auto key = keys.rbegin() + 1; key != keys.rend(); ++key) order = at(order, ascending(b, s, at(*key, order)));
    const Value previous = at(order, s.plus(positions, -1));
    Value repeats = b(ops::Less{}, 0, positions);
    for (const Value key : keys) {
      const Value own = at(key, order);
      repeats = b(ops::And{}, repeats, b(ops::Equal{}, own, at(key, previous)));
    }
    const Value is_new = b(ops::Not{}, repeats);
    const Value starts = s.upright(b(ops::NonZero{}, is_new), 0);
    const Value ends = b(ops::Slice{}, b(ops::Concat{.axis = 0}, starts, s.list({n})), Ints{1}, Ints{to_the_end});
    const Value groups = s.plus(b(ops::CumSum{}, b(ops::Cast{.to = i64}, is_new), 0), -1);

    Value firsts = at(order, starts);
    Value inverse = b(ops::ScatterND{}, positions, s.upright(order, 1), groups);
    Value counts = b(ops::Sub{}, ends, starts);
    if (unique->sorted == 0) {
      const Value as_met = ascending(b, s, firsts);
      firsts = at(firsts, as_met);
      inverse = at(ascending(b, s, as_met), inverse);
      counts = at(counts, as_met);
    }
    const Values results{b(ops::Gather{.axis = axis}, x, firsts), firsts, inverse, counts};
    return Values(results.begin(), results.begin() + static_cast<std::ptrdiff_t>(unique.output_count()));
  }

 private:
  static Value ascending(Builder<emits>& b, arrays::Sizer& s, Value list) {
    return b.outputs<2>(ops::TopK{.largest = 0}, list, s.list({s.size(list, 0)}))[1];
  }

  /// One list for each position in a slice, in a dtype that runtimes sort.
  static Values keys_of(Builder<emits>& b, Value x, std::int64_t axis) {
    using namespace arrays;
    if (!is_float(x.dtype()) && x.dtype() != i32 && x.dtype() != u64) x = cast_to(b, i64, x);
    if (x.rank() == 1) return {x};
    x = permuted(b, x, moving_axis(x.rank(), axis, 0));
    const std::int64_t width = static_extent(x, axis_range(1, x.rank())).value_or(0);
    if (width < 1 || width > max_slice_size)
      throw_unsupported("a slice must have a static size from 1 to ", max_slice_size);
    const Value rows = b(ops::Reshape{}, x, Ints{-1, width});
    Values keys;
    for (const std::int64_t k : axis_range(0, width)) keys.push_back(b(ops::Gather{.axis = 1}, rows, k));
    return keys;
  }
};

}  // namespace rules
}  // namespace opmap
