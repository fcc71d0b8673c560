#pragma once

// Ops that read at indices, as a Gather along one merged axis.

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/indices.hpp"

namespace opmap::rules {

/// Where the elements that GatherElements or ScatterElements names lie in the flattened `x`.
inline IndexTerm element_offsets(const IndexTerm& x, const IndexTerm& indices, std::int64_t axis) {
  auto b = x.builder();
  axis = positive_axis(axis, x.rank());
  // The offsets at index 0 are summed first, since they are constants where the shapes are.
  auto corners = b.integer(0);
  for (const std::int64_t other : axis_range(0, x.rank())) {
    if (other == axis || indices.dim(other) == 1) continue;
    const auto positions = as_column(b.count_to(indices.size(other)), x.rank() - 1 - other);
    corners = corners + positions * x.extent(other + 1);
  }
  const auto positions = counted_from_front(indices, x.size(axis));
  return positions * x.extent(axis + 1) + corners;
}

/// Which slice each tuple of GatherND or ScatterND names, once the axes of `x` from `first` up to `end` are merged.
inline IndexTerm slice_numbers(const IndexTerm& x, const IndexTerm& tuples, std::int64_t first, std::int64_t end) {
  if (first == end) throw_unsupported("its indices have no coordinates");
  IndexTerm number;
  for (const std::int64_t axis : axis_range(first, end)) {
    const auto size = x.size(axis);
    const auto coordinate = counted_from_front(tuples.gather(tuples.rank() - 1, axis - first), size);
    number = number ? number * size + coordinate : coordinate;
  }
  return number;
}

/// gather_elements(x, indices) = flatten(x)[the offset of each element]
struct GatherElementsAsGather {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = IndexArithmetic;
  static Replacement apply(Builder<emits>& b, Node<ops::GatherElements> gather) {
    const auto x = b.term(gather.input(0));
    const auto indices = b.term(gather.input(1));
    const auto offsets = x.rank() == 1 ? indices : element_offsets(x, indices, gather->axis);
    return ravel(x).gather(0, offsets);
  }
};

/// gather_nd(x, tuples) = reshape(x, [the batch and indexed axes, the rest...])[the number of each slice]
struct GatherNDAsGather {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = IndexArithmetic;
  static Replacement apply(Builder<emits>& b, Node<ops::GatherND> gather) {
    const auto x = b.term(gather.input(0));
    const auto tuples = b.term(gather.input(1));
    const std::int64_t first = gather->batch_dims;
    const std::int64_t end = first + static_size(tuples, -1);
    if (first == 0 && end == 1) return x.gather(0, tuples.gather(tuples.rank() - 1, 0));
    auto numbers = slice_numbers(x, tuples, first, end);
    for (const std::int64_t axis : axis_range(0, first)) {
      const auto batches = as_column(b.count_to(x.size(axis)), tuples.rank() - 2 - axis);
      numbers = numbers + batches * x.extent(axis + 1, end);
    }
    return x.merge(0, end).gather(0, numbers);
  }
};

/// compress(x, condition) = gather(x, nonzero(condition))
struct CompressAsGather {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::NonZero, ops::Reshape, ops::Gather>;
  static Replacement apply(Builder<emits>& b, Node<ops::Compress> compress) {
    const auto x = b.term(compress.input(0));
    const auto chosen = ravel(b.term(ops::NonZero{}, compress.input(1)));
    return compress->axis ? x.gather(*compress->axis, chosen) : ravel(x).gather(0, chosen);
  }
};

/// reverse_sequence(x, n)[t, k] = x[t < n[k] ? n[k] - 1 - t : t, k]
struct ReverseSequenceAsGather {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = IndexArithmetic;
  static Replacement apply(Builder<emits>& b, Node<ops::ReverseSequence> reverse) {
    const auto x = b.term(reverse.input(0));
    const bool time_is_first = reverse->time_axis == 0;
    const auto row = as_column(b.count_to(x.size(0)));
    const auto column = b.count_to(x.size(1));
    const auto t = time_is_first ? row : column;
    const auto n = as_column(b.term(reverse.input(1)), time_is_first ? 0 : 1);
    const auto mirrored = n - 1 - t;
    const auto source = where(t < n, mirrored, t);
    const auto numbers = time_is_first ? source * x.size(1) + column : row * x.size(1) + source;
    return x.merge(0, 2).gather(0, numbers);
  }
};

/// unique(x) = the slices that differ from the one before, once they are sorted
struct UniqueBySorting {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<IndexArithmetic, ops::Transpose, ops::TopK, ops::Equal, ops::And, ops::Not, ops::NonZero,
                        ops::CumSum, ops::ScatterND, ops::Slice>;
  static constexpr std::int64_t max_slice_size = 64;

  static Replacement apply(Builder<emits>& b, Node<ops::Unique> unique) {
    const auto x = unique->axis ? b.term(unique.input(0)) : ravel(b.term(unique.input(0)));
    if (!is_computable(x.dtype())) return refuse("TopK cannot sort ", x.dtype());
    const std::int64_t axis = positive_axis(unique->axis.value_or(0), x.rank());
    const auto keys = keys_of(x, axis);
    const auto n = x.size(axis);
    const auto positions = b.count_to(n);

    // TopK is stable, so sorting by the last key first gives the lexicographic order.
    auto order = argsort(keys.back());
    for (auto key = keys.rbegin() + 1; key != keys.rend(); ++key)
      order = order.gather(0, argsort(key->gather(0, order)));
    const auto previous = order.gather(0, positions - 1);
    auto repeats = positions > 0;
    for (const auto& key : keys) {
      const auto own = key.gather(0, order);
      repeats = repeats & equal(own, key.gather(0, previous));
    }
    const auto is_new = ~repeats;
    const auto starts = ravel(is_new.through(ops::NonZero{}));
    const auto ends = concat(0, {starts, b.list({n})}).slice(0, 1);
    const auto groups = is_new.to(i64).through(ops::CumSum{}, 0) - 1;

    auto firsts = order.gather(0, starts);
    auto inverse = positions.through(ops::ScatterND{}, as_column(order), groups);
    auto counts = ends - starts;
    if (unique->sorted == 0) {
      const auto as_met = argsort(firsts);
      firsts = firsts.gather(0, as_met);
      inverse = argsort(as_met).gather(0, inverse);
      counts = counts.gather(0, as_met);
    }
    Values results{x.gather(axis, firsts), firsts, inverse, counts};
    results.resize(unique.output_count());
    return results;
  }

 private:
  static Term<emits> argsort(const Term<emits>& list) {
    auto b = list.builder();
    return b.term(b.outputs<2>(ops::TopK{.largest = 0}, list, b.list({list.size(0)}))[1]);
  }

  /// One list for each position in a slice, in a dtype that TopK sorts.
  static Terms<emits> keys_of(Term<emits> x, std::int64_t axis) {
    const bool is_rare = !is_float(x.dtype()) && x.dtype() != i32 && x.dtype() != u64;
    if (x.dtype() == boolean || (is_rare && has_quirk(x, Quirk::lacks_rare_dtypes))) x = x.to(i64);
    if (x.rank() == 1) return {x};
    x = x.transpose(moving_axis(x.rank(), axis, 0));
    const std::int64_t width = static_extent(x, axis_range(1, x.rank())).value_or(0);
    if (width < 1 || width > max_slice_size)
      throw_unsupported("a slice must have a static size from 1 to ", max_slice_size);
    const auto rows = x.merge(1, x.rank());
    Terms<emits> keys;
    for (const std::int64_t k : axis_range(0, width)) keys.push_back(rows.gather(1, k));
    return keys;
  }
};

}  // namespace opmap::rules
