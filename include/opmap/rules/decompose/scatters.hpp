#pragma once

// Ops that write at indices.

#include <string>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/gathers.hpp"

namespace opmap::rules {

/// A ScatterND into `x` with its indexed axes merged: `updates[k]` goes to `rows[places[k]]`.
template <class Ops>
struct RowScatter {
  RowScatter(Builder<Ops>& b, Node<ops::ScatterND> scatter) : x(b.term(scatter.input(0))) {
    const std::int64_t depth = static_size(scatter.input(1), -1);
    places = ravel(b.term(slice_numbers(x, b.term(scatter.input(1)), 0, depth)));
    rows = x.merge(0, depth);
    const Terms<Ops> count{places.size(0)};
    updates = b.term(scatter.input(2)).reshape(joined(count, x.sizes(depth)));
  }

  /// New rows in the shape of x.
  [[nodiscard]] Term<Ops> restore(const Term<Ops>& new_rows) const { return new_rows.reshape(x.sizes()); }

  Term<Ops> x;
  Term<Ops> places;
  Term<Ops> rows;
  Term<Ops> updates;
};

/// scatter(x, indices, updates) = scatter_elements(x, indices, updates)
struct ScatterAsScatterElements {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::ScatterElements>;
  static Replacement apply(Builder<emits>& b, Node<ops::Scatter> scatter) {
    return b(ops::ScatterElements{.axis = scatter->axis}, scatter.inputs());
  }
};

/// scatter_elements(x, indices, updates) = scatter_nd(flatten(x), the offset of each element, flatten(updates))
struct ScatterElementsAsScatterND {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<IndexArithmetic, ops::ScatterND>;
  static Replacement apply(Builder<emits>& b, Node<ops::ScatterElements> scatter) {
    const auto x = b.term(scatter.input(0));
    const auto places = as_column(element_offsets(x, b.term(scatter.input(1)), scatter->axis));
    const auto updates = ravel(b.term(scatter.input(2)));
    return ravel(x).through(ops::ScatterND{.reduction = scatter->reduction}, places, updates).reshape(x.sizes());
  }
};

/// scatter_nd(x, tuples, updates) = scatter_elements(the slices of x, the number of each slice, updates)
struct ScatterNDAsScatterElements {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<IndexArithmetic, ops::ScatterElements, ops::Expand>;
  static Replacement apply(Builder<emits>& b, Node<ops::ScatterND> scatter) {
    const RowScatter flat(b, scatter);
    auto places = as_column(flat.places, flat.rows.rank() - 1);
    if (flat.rows.rank() > 1) places = places.through(ops::Expand{}, flat.updates.through(ops::Shape{}));
    return flat.restore(flat.rows.through(ops::ScatterElements{.reduction = scatter->reduction}, places, flat.updates));
  }
};

/// scatter_nd(x, tuples, updates) = concat(x, updates)[where each slice comes from], for constant tuples
struct ScatterNDAsGather {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = IndexArithmetic;
  static Replacement apply(Builder<emits>& b, Node<ops::ScatterND> scatter) {
    constexpr std::int64_t max_slices = std::int64_t{1} << 22;
    if (scatter->reduction != "none") return refuse("it has a reduction");
    const Value x = scatter.input(0);
    const Ints tuples = constant_ints(scatter.input(1));
    const std::int64_t depth = static_size(scatter.input(1), -1);
    const auto count = static_extent(x, axis_range(0, depth));
    if (!count || *count > max_slices) return refuse("the indexed axes are dynamic or too long");
    const RowScatter flat(b, scatter);
    Ints sources = axis_range(0, *count);
    for (std::int64_t k = 0; k * depth < std::ssize(tuples); ++k) {
      std::int64_t place = 0;
      for (const std::int64_t axis : axis_range(0, depth)) {
        const std::int64_t size = static_size(x, axis);
        const std::int64_t index = nth(tuples, (k * depth) + axis);
        if (index < -size || index >= size) return refuse("index ", index, " is out of range for the size ", size);
        place = (place * size) + (index < 0 ? index + size : index);
      }
      nth(sources, place) = *count + k;
    }
    return flat.restore(concat(0, {flat.rows, flat.updates}).through(ops::Gather{}, sources));
  }
};

/// scatter_nd(x, tuples, updates) = concat(x, updates)[the last update that names each slice, or else the slice], for
/// few enough of both to compare all pairs
struct ScatterNDByComparison {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<IndexArithmetic, ops::Equal, ops::ReduceMax>;
  static Replacement apply(Builder<emits>& b, Node<ops::ScatterND> scatter) {
    constexpr std::int64_t max_pairs = std::int64_t{1} << 22;
    if (scatter->reduction != "none") return refuse("it has a reduction");
    const RowScatter flat(b, scatter);
    const std::int64_t slices = static_size(flat.rows, 0);
    const std::int64_t updates = static_size(flat.places, 0);
    if (updates == 0 || slices == 0) return flat.x;
    if (slices > max_pairs / updates) return refuse("there are over ", max_pairs, " pairs to compare");
    const auto own = as_column(b.count_to(slices));
    const auto theirs = (b.count_to(updates) + slices).to(i32);
    const auto hits = equal(own, flat.places);
    const auto sources = where(hits, theirs, own.to(i32)).through(ops::ReduceMax{.keepdims = 0}, Ints{1});
    return flat.restore(concat(0, {flat.rows, flat.updates}).gather(0, sources));
  }
};

/// scatter_nd(x, tuples, updates) = concat(x, updates)[the last of each run], once the slices and then the updates are
/// sorted by their places
struct ScatterNDBySorting {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<IndexArithmetic, ops::TopK, ops::Slice>;
  static Replacement apply(Builder<emits>& b, Node<ops::ScatterND> scatter) {
    if (scatter->reduction != "none") return refuse("it has a reduction");
    const RowScatter flat(b, scatter);
    const auto slices = flat.rows.size(0);
    const auto places = concat(0, {b.count_to(slices), flat.places});
    const auto [sorted, order] = b.outputs<2>(ops::TopK{.largest = 0}, places, b.list({places.size(0)}));
    const auto next = concat(0, {b.term(sorted), b.list({slices})}).slice(0, 1);
    // The next place is greater, by 1, just at the end of each run.
    const Value ends = b.outputs<2>(ops::TopK{}, next - sorted, b.list({slices}))[1];
    return flat.restore(concat(0, {flat.rows, flat.updates}).gather(0, b.term(order).gather(0, ends)));
  }
};

/// scatter_nd<f>(x, i, u) = scatter_nd(x, i, f(x[i], f over the updates with that index)). Sorting brings those
/// together, and log2(n) steps of doubling combine them.
struct ScatterReductionBySorting {
  using emits = JoinOps<IndexArithmetic, ops::TopK, ops::Equal, ops::And, ops::Loop, ops::ScatterND, ops::Slice>;

  static Replacement apply(Builder<emits>& b, Node<ops::ScatterND> scatter) {
    if (scatter->reduction == "none") return refuse("it has no reduction");
    if (scatter->reduction == "mean") return refuse("a mean is not taken in pairs");
    const RowScatter flat(b, scatter);
    const auto n = flat.places.size(0);
    const auto [sorted, order] = b.outputs<2>(ops::TopK{.largest = 0}, flat.places, b.list({n}));
    const Runs runs{scatter->reduction, b.term(sorted), b.count_to(n)};
    const auto totals = running_totals(b, runs, flat.updates.gather(0, order), n);
    const auto results = runs.combine(flat.rows.gather(0, runs.places), totals);

    // Only the last of a run is complete. The others go to spare rows behind the data.
    const auto count = flat.rows.size(0);
    const auto next = runs.positions + (1 - n);  // counted from the back
    const auto goes_on = runs.continues(next, next < 0);
    const auto places = as_column(where(goes_on, runs.positions + count, runs.places));
    const auto written = concat(0, {flat.rows, results}).through(ops::ScatterND{}, places, results);
    return flat.restore(written.slice(0, 0, count));
  }

 private:
  using Array = Term<emits>;

  /// The updates, sorted into runs that have their place in common.
  struct Runs {
    std::string reduction;
    Array places;
    Array positions;

    [[nodiscard]] Array combine(const Array& x, const Array& y) const {
      if (reduction == "add") return x + y;
      if (reduction == "mul") return x * y;
      return reduction == "max" ? max(x, y) : min(x, y);
    }

    /// Whether each update is in the same run as the one at `other`, if that `exists`.
    [[nodiscard]] Array continues(const Array& other, const Array& exists) const {
      return exists & equal(places.gather(0, other), places);
    }

    /// From the totals over `distance` updates, those over twice as many.
    [[nodiscard]] Array doubled(const Array& totals, const Array& distance) const {
      const auto earlier = positions - distance;
      const auto joins = as_column(continues(earlier, -1 < earlier), totals.rank() - 1);
      return where(joins, combine(totals.gather(0, earlier), totals), totals);
    }
  };

  static Array running_totals(Builder<emits>& b, const Runs& runs, Array totals, const Array& n) {
    if (const auto count = n.known()) {
      for (std::int64_t distance = 1; distance < *count; distance *= 2)
        totals = runs.doubled(totals, b.integer(distance));
      return totals;
    }
    const std::vector<Type> types{Type(i64, {}), Type(boolean, {}), Type(totals.dtype(), totals.shape()),
                                  Type(i64, {})};
    const Body step = b.body(types, [&](Builder<emits>& inner, const Values& state) {
      const auto distance = inner.term(state[3]);
      const auto longer = runs.doubled(inner.term(state[2]), distance);
      const auto twice = distance + distance;
      return Values{twice < n, longer, twice};
    });
    return b.term(b.outputs<2>(ops::Loop{}, n, 1 < n, totals, b.integer(1), step)[0]);
  }
};

/// scatter_nd<mean>(x, i, u) = scatter_nd<add>(x / n, i, u / n[i]), where n counts the terms of each slice. For
/// integers the remainders are summed apart. So no sum overflows.
struct ScatterMeanViaSums {
  using emits = JoinOps<IndexArithmetic, ops::ScatterND, ops::Expand, ops::Mod>;
  static Replacement apply(Builder<emits>& b, Node<ops::ScatterND> scatter) {
    if (scatter->reduction != "mean") return refuse("it takes no mean");
    const DType dtype = scatter.input(0).dtype();
    if (!is_float(dtype) && (!is_integer(dtype) || dtype == u64)) return refuse("it is for floats, and what i64 holds");
    const RowScatter flat(b, scatter);
    const auto x = is_integer(dtype) ? flat.rows.to(i64) : flat.rows.widened();
    const auto u = flat.updates.to(x.dtype());
    const auto tuples = as_column(flat.places);
    const auto sum = [&](const Term<emits>& rows, Value updates) {
      return rows.through(ops::ScatterND{.reduction = "add"}, tuples, updates);
    };
    const auto one = b.integer(1);
    const auto own_counts = one.expand({x.size(0)});
    const auto n = as_column(sum(own_counts, one.expand({flat.places.size(0)})).to(x.dtype()), x.rank() - 1);
    const auto n_of_update = n.gather(0, flat.places);
    const auto x_share = x / n;
    const auto u_share = u / n_of_update;
    auto mean = sum(x_share, u_share);
    if (is_integer(dtype)) {
      const auto x_rest = x - x_share * n;
      const auto rest = sum(x_rest, u - u_share * n_of_update);
      mean = mean + (rest - rest.through(ops::Mod{}, n)) / n;
    }
    return flat.restore(mean.to(dtype));
  }
};

/// tensor_scatter(cache, update, start)[k, ..., start[k] + t] = update[k, ..., t], modulo the length if circular
struct TensorScatterAsScatterND {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<IndexArithmetic, ops::Mod, ops::ScatterND>;
  static Replacement apply(Builder<emits>& b, Node<ops::TensorScatter> scatter) {
    const auto cache = b.term(scatter.input(0));
    const auto update = b.term(scatter.input(1));
    const std::int64_t axis = positive_axis(scatter->axis, cache.rank());
    if (axis == 0) return refuse("axis 0 is the batch");
    const auto capacity = cache.size(axis);
    const auto heads = cache.extent(1, axis);

    auto t = b.count_to(update.size(axis));
    if (scatter.input(2)) t = as_column(b.term(scatter.input(2)), 2) + t;
    if (scatter->mode == "circular") t = t.through(ops::Mod{}, capacity);
    const auto batches = as_column(b.count_to(cache.size(0)), 2) * heads;
    const auto lines = batches + as_column(b.count_to(heads));
    const auto places = as_column(lines * capacity + t);

    const auto line_count = cache.size(0) * heads;
    const auto slice = cache.sizes(axis + 1);
    const auto rows = cache.reshape(joined({line_count * capacity}, slice));
    const auto updates = update.reshape(joined({line_count * update.size(axis)}, slice));
    return rows.through(ops::ScatterND{}, places, updates).reshape(cache.sizes());
  }
};

}  // namespace opmap::rules
