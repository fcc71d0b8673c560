#pragma once

// Ops that write at indices.

#include <string>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/gathers.hpp"
#include "opmap/rules/decompose/math_terms.hpp"

namespace opmap {
namespace rules::arrays {

/// A ScatterND with its indexed axes merged: `updates[k]` goes to `rows[places[k]]`.
struct RowScatter {
  RowScatter(const Builder<Sizing>& b, Sizer& s, Node<ops::ScatterND> scatter) : sizes(s.sizes(scatter.input(0))) {
    const std::int64_t depth = static_size(scatter.input(1), -1);
    const Lengths slice = span_of(sizes, depth);
    places = s.upright(slice_numbers(b, s, scatter.input(1), span_of(sizes, 0, depth)), 0);
    rows = s.reshape(scatter.input(0), joined({volume_of(sizes, 0, depth)}, slice));
    updates = s.reshape(scatter.input(2), joined({s.size(places, 0)}, slice));
  }

  Lengths sizes;
  Value places;
  Value rows;
  Value updates;
};

}  // namespace rules::arrays

namespace rules {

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
  using emits = arrays::SizingAnd<ops::ScatterND>;
  static Replacement apply(Builder<emits>& b, Node<ops::ScatterElements> scatter) {
    using namespace arrays;
    Sizer s(b);
    const Value x = scatter.input(0);
    const Value places = s.upright(element_offsets(narrowed_to(Sizing(), b), s, x, scatter.input(1), scatter->axis), 1);
    const Value flat = s.upright(x, 0);
    const Value y = b(ops::ScatterND{.reduction = scatter->reduction}, flat, places, s.upright(scatter.input(2), 0));
    return s.reshape(y, s.sizes(x));
  }
};

/// scatter_nd(x, tuples, updates) = scatter_elements(the slices of x, the number of each slice, updates)
struct ScatterNDAsScatterElements {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::SizingAnd<ops::ScatterElements, ops::Expand>;
  static Replacement apply(Builder<emits>& b, Node<ops::ScatterND> scatter) {
    using namespace arrays;
    Sizer s(b);
    const RowScatter flat(narrowed_to(Sizing(), b), s, scatter);
    Value places = s.upright(flat.places, flat.rows.rank() - 1);
    if (flat.rows.rank() > 1) places = b(ops::Expand{}, places, b(ops::Shape{}, flat.updates));
    return s.reshape(b(ops::ScatterElements{.reduction = scatter->reduction}, flat.rows, places, flat.updates),
                     flat.sizes);
  }
};

/// scatter_nd(x, tuples, updates) = concat(x, updates)[where each slice comes from], for constant tuples
struct ScatterNDAsGather {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::Sizing;
  static Replacement apply(Builder<emits>& b, Node<ops::ScatterND> scatter) {
    using namespace arrays;
    constexpr std::int64_t max_slices = std::int64_t{1} << 22;
    if (scatter->reduction != "none") return refuse("it has a reduction");
    const Value x = scatter.input(0);
    const Ints tuples = constant_ints(scatter.input(1));
    const std::int64_t depth = static_size(scatter.input(1), -1);
    const auto count = static_extent(x, axis_range(0, depth));
    if (!count || *count > max_slices) return refuse("the indexed axes are dynamic or too long");
    Sizer s(b);
    const RowScatter flat(narrowed_to(Sizing(), b), s, scatter);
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
    return s.reshape(b(ops::Gather{}, b(ops::Concat{.axis = 0}, flat.rows, flat.updates), sources), flat.sizes);
  }
};

/// scatter_nd(x, tuples, updates) = concat(x, updates)[the last update that names each slice, or else the slice], for
/// few enough of both to compare all pairs
struct ScatterNDByComparison {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::SizingAnd<ops::Equal, ops::ReduceMax>;
  static Replacement apply(Builder<emits>& b, Node<ops::ScatterND> scatter) {
    using namespace arrays;
    constexpr std::int64_t max_pairs = std::int64_t{1} << 22;
    if (scatter->reduction != "none") return refuse("it has a reduction");
    Sizer s(b);
    const RowScatter flat(narrowed_to(Sizing(), b), s, scatter);
    const std::int64_t slices = static_size(flat.rows, 0);
    const std::int64_t updates = static_size(flat.places, 0);
    if (updates == 0 || slices == 0) return scatter.input(0);
    if (slices > max_pairs / updates) return refuse("there are over ", max_pairs, " pairs to compare");
    const Value own = s.count_to(slices, 1);
    const Value hits = b(ops::Equal{}, own, flat.places);
    const Value theirs = b(ops::Cast{.to = i32}, s.plus(s.count_to(updates), slices));
    const Value candidates = b(ops::Where{}, hits, theirs, b(ops::Cast{.to = i32}, own));
    const Value sources = b(ops::ReduceMax{.keepdims = 0}, candidates, Ints{1});
    return s.reshape(b(ops::Gather{}, b(ops::Concat{.axis = 0}, flat.rows, flat.updates), sources), flat.sizes);
  }
};

/// scatter_nd<f>(x, i, u) = scatter_nd(x, i, f(x[i], f over the updates with that index)). Sorting brings those
/// together, and log2(n) steps of doubling combine them.
struct ScatterReductionBySorting {
  using emits = arrays::SizingAnd<ops::TopK, ops::Equal, ops::And, ops::Loop, ops::ScatterND, ops::Slice>;

  static Replacement apply(Builder<emits>& b, Node<ops::ScatterND> scatter) {
    using namespace arrays;
    const std::string& reduction = scatter->reduction;
    if (reduction == "none") return refuse("it has no reduction");
    if (reduction == "mean") return refuse("a mean is not taken in pairs");
    Sizer s(b);
    const RowScatter flat(narrowed_to(Sizing(), b), s, scatter);
    const Length n = s.size(flat.places, 0);
    const auto sorted = b.outputs<2>(ops::TopK{.largest = 0}, flat.places, s.list({n}));
    const Runs runs{reduction, sorted[0], s.count_to(n)};
    const Value totals = running_totals(b, s, runs, b(ops::Gather{}, flat.updates, sorted[1]), n);
    const Value results = reduced(b, reduction, b(ops::Gather{}, flat.rows, runs.places), totals);

    // Only the last of a run is complete. The others go to spare rows behind the data.
    const Length count = s.size(flat.rows, 0);
    const Value next = s.plus(runs.positions, 1 - n);  // counted from the back
    const Value goes_on = continues(b, runs, next, b(ops::Less{}, next, 0));
    const Value places = s.upright(b(ops::Where{}, goes_on, s.plus(runs.positions, count), runs.places), 1);
    const Value written = b(ops::ScatterND{}, b(ops::Concat{.axis = 0}, flat.rows, results), places, results);
    return s.reshape(b(ops::Slice{}, written, Ints{0}, s.list({count}), Ints{0}), flat.sizes);
  }

 private:
  struct Runs {
    std::string reduction;
    Value places;  ///< Sorted.
    Value positions;
  };

  static Value reduced(Builder<emits>& b, const std::string& reduction, Value x, Value y) {
    if (reduction == "add") return b(ops::Add{}, x, y);
    if (reduction == "mul") return b(ops::Mul{}, x, y);
    return reduction == "max" ? b(ops::Max{}, x, y) : b(ops::Min{}, x, y);
  }

  /// Whether each update has its place in common with the one at `other`, if that `exists`.
  static Value continues(Builder<emits>& b, const Runs& runs, Value other, Value exists) {
    return b(ops::And{}, exists, b(ops::Equal{}, b(ops::Gather{}, runs.places, other), runs.places));
  }

  static Value doubled(Builder<emits>& b, const Runs& runs, Value totals, Value distance, std::int64_t rank) {
    const Value earlier = b(ops::Sub{}, runs.positions, distance);
    const Value joins = continues(b, runs, earlier, b(ops::Less{}, -1, earlier));
    const Value joined = reduced(b, runs.reduction, b(ops::Gather{}, totals, earlier), totals);
    return b(ops::Where{}, arrays::Sizer(b).upright(joins, rank - 1), joined, totals);
  }

  static Value running_totals(Builder<emits>& b, arrays::Sizer& s, const Runs& runs, Value totals,
                              const arrays::Length& n) {
    const std::int64_t rank = totals.rank();
    if (n.known()) {
      for (std::int64_t distance = 1; distance < *n.known(); distance *= 2)
        totals = doubled(b, runs, totals, s.scalar(distance), rank);
      return totals;
    }
    const Value count = s.scalar(n);
    const std::vector<Type> types{Type(i64, {}), Type(boolean, {}), Type(totals.dtype(), totals.shape()),
                                  Type(i64, {})};
    const Body step = b.body(types, [&](Builder<emits>& inner, const Values& state) {
      const Value longer = doubled(inner, runs, state[2], state[3], rank);
      const Value distance = inner(ops::Add{}, state[3], state[3]);
      return Values{inner(ops::Less{}, distance, count), longer, distance};
    });
    const Value one = s.scalar(1);
    return b.outputs<2>(ops::Loop{}, count, b(ops::Less{}, one, count), totals, one, step)[0];
  }
};

/// scatter_nd<mean>(x, i, u) = scatter_nd<add>(x / n, i, u / n[i]), where n counts the terms of each slice. For
/// integers the remainders are summed apart. So no sum overflows.
struct ScatterMeanViaSums {
  using emits = arrays::SizingAnd<ops::ScatterND, ops::Expand, ops::Mod>;
  static Replacement apply(Builder<emits>& b, Node<ops::ScatterND> scatter) {
    using namespace arrays;
    using math::Term;
    if (scatter->reduction != "mean") return refuse("it takes no mean");
    const DType dtype = scatter.input(0).dtype();
    if (!is_float(dtype) && (!is_integer(dtype) || dtype == u64)) return refuse("it is for floats, and what i64 holds");
    const DType carrier = is_integer(dtype) ? i64 : dtype == f64 ? f64 : f32;
    Sizer s(b);
    const RowScatter flat(narrowed_to(Sizing(), b), s, scatter);
    const Value tuples = s.upright(flat.places, 1);
    const auto sum = [&](const Term& rows, Value updates) {
      return rows.through(ops::ScatterND{.reduction = "add"}, tuples, updates);
    };
    const auto ones_for = [&](Value list) {
      return Term(b, b(ops::Expand{}, Tensor::scalar(i64, 1), s.list({s.size(list, 0)})));
    };
    const Term ones = ones_for(flat.rows);
    const Term n(b, s.upright(sum(ones, ones_for(flat.places)).as(carrier), flat.rows.rank() - 1));
    const Term n_of_update = n.through(ops::Gather{}, flat.places);
    const Term x = Term(b, flat.rows).as(carrier), u = Term(b, flat.updates).as(carrier);
    const Term x_share = x / n, u_share = u / n_of_update;
    Term mean = sum(x_share, u_share);
    if (is_integer(dtype)) {
      const Term x_rest = x - x_share * n;
      const Term rest = sum(x_rest, u - u_share * n_of_update);
      mean = mean + (rest - rest.with<ops::Mod>(n)) / n;
    }
    return s.reshape(mean.as(dtype), flat.sizes);
  }
};

/// tensor_scatter(cache, update, start)[k, ..., start[k] + t] = update[k, ..., t], modulo the length if circular
struct TensorScatterAsScatterND {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::SizingAnd<ops::Mod, ops::ScatterND>;
  static Replacement apply(Builder<emits>& b, Node<ops::TensorScatter> scatter) {
    using namespace arrays;
    Sizer s(b);
    const Value cache = scatter.input(0);
    const Value update = scatter.input(1);
    const std::int64_t axis = positive_axis(scatter->axis, cache.rank());
    if (axis == 0) return refuse("axis 0 is the batch");
    const Lengths sizes = s.sizes(cache);
    const Length& capacity = nth(sizes, axis);
    const Length heads = volume_of(sizes, 1, axis);
    const Length written = s.size(update, axis);

    Value t = s.count_to(written);
    if (scatter.input(2)) t = b(ops::Add{}, s.upright(scatter.input(2), 2), t);
    if (scatter->mode == "circular") t = b(ops::Mod{}, t, s.scalar(capacity));
    const Value batches = s.times(s.count_to(sizes[0], 2), heads);
    const Value lines = b(ops::Add{}, batches, s.count_to(heads, 1));
    const Value places = s.upright(b(ops::Add{}, s.times(lines, capacity), t), 1);

    const Lengths slice = span_of(sizes, axis + 1);
    const Value rows = s.reshape(cache, joined({sizes[0] * heads * capacity}, slice));
    const Value updates = s.reshape(update, joined({sizes[0] * heads * written}, slice));
    return s.reshape(b(ops::ScatterND{}, rows, places, updates), sizes);
  }
};

}  // namespace rules
}  // namespace opmap
