#pragma once

// Loop as WHILE, which has no scan outputs and cannot carry an empty tensor.

#include <span>
#include <vector>

#include "opmap/litert/references.hpp"

namespace opmap::litert {

using LoopOps = JoinOps<OpSet<While, UpdateSlice, ops::Less, ops::And, ops::Add, ops::Max, ops::Cast>,
                        OpSet<ops::Unsqueeze, ops::Expand, ops::Slice>, SizeOps>;
using LoopTerm = Term<LoopOps>;

/// For a loop that makes all of its trips: each writes its row in place, and the shapes stay static.
struct RowsInPlace {
  static constexpr bool needs_count = true;

  static Values start(Builder<LoopOps>& b, Value row, const LoopTerm& trips) {
    const auto sizes = concat(0, {b.list({max(trips, 1)}), b.shape(row.shape())});
    return {b.term(0, row.dtype()).through(ops::Expand{}, sizes)};
  }

  static Values add(Builder<LoopOps>& b, const Values& rows, const LoopTerm& row, Value trip) {
    const auto place = b.list(terms::joined({trip}, Ints(row.shape().size())));
    return {b(UpdateSlice{}, rows[0], row.unsqueeze({0}), place.to(i32))};
  }

  static Value finish(Builder<LoopOps>& b, const Values& rows, Value, const LoopTerm& trips, Value made) {
    return provably_positive(trips.as_dim()) ? rows[0] : b.term(rows[0]).slice(0, 0, made);
  }
};

/// For any loop: the rows' elements are appended to one zero, and the last row's sizes are carried too.
struct AppendedRows {
  static constexpr bool needs_count = false;

  static Values start(Builder<LoopOps>& b, Value row, const LoopTerm&) {
    Ints sizes{1};
    for (const Dim& size : row.shape()) sizes.push_back(size.constant().value_or(0));
    return {b.term(0, row.dtype()).unsqueeze({0}), b.list(sizes)};
  }

  static Values add(Builder<LoopOps>& b, const Values& rows, const LoopTerm& row, Value) {
    return {concat(0, {b.term(rows[0]), row.reshape({row.extent()})}), b.list(terms::joined({1}, row.sizes()))};
  }

  static Value finish(Builder<LoopOps>& b, const Values& rows, Value row, const LoopTerm&, Value made) {
    Operands sizes{made};
    for (const Dim& size : row.shape())
      sizes.emplace_back(size.is_constant() ? b.size(size) : b.term(rows[1]).gather(0, sizes.size()));
    return b.term(rows[0]).slice(0, 1).reshape(sizes);
  }
};

/// loop(n, c, x) = while (i < n and c) (i, c, x, rows) = (i + 1, body(i, c, x), rows with its scan outputs)
template <class Rows>
struct LoopToWhile {
  using emits = LoopOps;
  static Replacement apply(Builder<emits>& b, Node<ops::Loop> loop) {
    const Graph<> body = loop.body(0);
    const Value goes_on = body.outputs()[0].value;
    const bool keeps_condition = goes_on == body.inputs()[1] || query::single_number(goes_on) == 1;
    if (!loop.input(1) && !keeps_condition)
      return refuse("it has no condition but computes one, which only some runtimes heed");
    const auto as_scalar = [&](Value x) { return x ? b.term(x).reshape({}) : b.term(x); };
    const auto trips = as_scalar(loop.input(0));
    const auto starts = loop.input(1) ? as_scalar(loop.input(1)) : b.term(1, boolean);
    const bool is_counted = trips && keeps_condition && query::single_number(starts) == 1;
    const std::size_t carried = body.inputs().size();
    Values rows;
    for (std::size_t k = carried - 1; k < body.outputs().size(); ++k) rows.push_back(body.outputs()[k].value);
    if (Rows::needs_count && !is_counted && !rows.empty()) return refuse("it may stop early");

    Values state{b.integer(0), starts};
    std::vector<Type> types{Type(i64, opmap::Shape()), Type(boolean, opmap::Shape())};
    for (std::size_t k = 2; k < carried; ++k) {
      state.push_back(loop.input(k));
      types.push_back(query::without_contents(body.inputs()[k].type()));
    }
    for (const Value row : rows) state = lists::joined(state, Rows::start(b, row, trips));
    for (const Value part : std::span(state).subspan(carried))
      types.emplace_back(part.dtype(), Rows::needs_count ? part.shape() : opmap::Shape{Dim::unknown()});
    const auto state_of_row = [&](const Values& all, std::size_t k) {
      const std::size_t parts = (all.size() - carried) / rows.size();
      const auto own = std::span(all).subspan(carried + (k * parts), parts);
      return Values(own.begin(), own.end());
    };

    const Body condition = b.body(types, [&](auto&, const Values& now) {
      if (!trips) return b.term(now[1]);
      return is_counted ? now[0] < trips : (now[0] < trips) & now[1];
    });
    const Body trip = b.body(types, [&](Builder<emits>& inner, const Values& now) {
      Values given = now;
      given.resize(carried);
      const Values results = lists::joined({b.term(now[0]) + 1}, BodyInliner(inner, loop, 0).run(given));
      Values next = results;
      next.resize(carried);
      next[1] = as_scalar(next[1]);
      for (std::size_t k = 0; k < rows.size(); ++k)
        next = lists::joined(next, Rows::add(inner, state_of_row(now, k), b.term(results[carried + k]), now[0]));
      return next;
    });

    const Values last = b.outputs(state.size(), While{}, state, condition, trip);
    Values results(last.begin() + 2, last.begin() + static_cast<std::ptrdiff_t>(carried));
    for (std::size_t k = 0; k < rows.size(); ++k)
      results.push_back(Rows::finish(b, state_of_row(last, k), rows[k], trips, last[0]));
    return results;
  }
};

}  // namespace opmap::litert
