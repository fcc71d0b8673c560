#pragma once

#include <utility>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/folds.hpp"

namespace opmap::rules::math {

template <class... More>
using Eliminating = OpSet<ops::Slice, ops::Squeeze, ops::Hardmax, ops::ReduceSum, ops::Abs, ops::Less, ops::Equal,
                          ops::Where, ops::Neg, ops::Sub, ops::Mul, ops::Div, ops::Cast, More...>;

/// The size of a matrix whose elimination is spelled out step by step, or else 0.
inline std::int64_t small_matrix_size(Value x) {
  const std::int64_t size = x.dim(-1).constant().value_or(0);
  return size <= 16 ? size : 0;
}

/// One step of Gaussian elimination: the signed pivot, and the matrix without the pivot's row and column.
inline std::pair<Term, Term> eliminate_first_column(Term x) {
  const std::int64_t rows = x.rank() - 2, columns = rows + 1;
  // The row with the largest first element changes places with the first row.
  const auto is_chosen = 0.5 < abs(part_of(x, columns, 0, 1)).through(ops::Hardmax{.axis = rows});
  const auto row = pick(is_chosen, x, 0).through(ops::ReduceSum{}, Ints{rows});
  const auto others = part_of(pick(is_chosen, part_of(x, rows, 0, 1), x), rows, 1);
  const auto pivot = part_of(row, columns, 0, 1), negated = -pivot;
  const auto signed_pivot = pick(part_of(is_chosen, rows, 0, 1), pivot, negated);
  const auto divisor = pick(equals(pivot, 0), 1, pivot);
  const auto factors = part_of(others, columns, 0, 1) / divisor;
  const auto removed = factors * part_of(row, columns, 1);
  return {signed_pivot, part_of(others, columns, 1) - removed};
}

}  // namespace opmap::rules::math

namespace opmap::rules {

/// det(x) = the signed product of the pivots of Gaussian elimination, for a static size up to 16
struct DetByElimination {
  using emits = math::Eliminating<>;
  static Replacement apply(Builder<emits>& b, Node<ops::Det> node) {
    auto x = term_of(b, node.input(0)).wide();
    const std::int64_t size = math::small_matrix_size(x);
    if (size == 0) return refuse("its size is not one of 1 to 16");
    Values pivots;
    for (std::int64_t left = size; left > 1; --left) {
      const auto [pivot, rest] = eliminate_first_column(x);
      pivots.push_back(pivot);
      x = rest;
    }
    for (const Value pivot : pivots) x = x * pivot;
    return x.through(ops::Squeeze{}, Ints{x.rank() - 2, x.rank() - 1}).as(node.input(0).dtype());
  }
};

/// det(x) = the same with one trip of a Loop for each pivot, for any other size
struct DetInLoop {
  using emits = math::Eliminating<ops::Loop, ops::Pad, ops::Shape, ops::Gather, ops::Expand, ops::Add>;
  static Replacement apply(Builder<emits>& b, Node<ops::Det> node) {
    using namespace math;
    const auto x = Term(b, node.input(0)).wide();
    if (small_matrix_size(x) > 0) return refuse("its size is one of 1 to 16");
    const std::int64_t rows = x.rank() - 2, columns = rows + 1;
    const Tensor one = Tensor::scalar(x.dtype(), 1);
    const auto ones = one_layer_of(one, one_layer_of(one, x, rows), columns);
    // Zeros behind the rest keep its shape. Of equal rows the first is chosen, so they never give a pivot.
    Ints pads((2 * x.shape().size()) - 2);
    pads.insert(pads.end(), {1, 1});
    const Body step =
        b.body({Type(i64, {}), Type(boolean, {}), Type(x.dtype(), ones.shape()), Type(x.dtype(), x.shape())},
               [&](Builder<emits>& in, const Values& state) {
                 const auto [pivot, rest] = eliminate_first_column(Term(in, state[3]));
                 return Values{state[1], pivot * state[2], rest.through(ops::Pad{}, pads)};
               });
    const Value trips = size_along(x, columns);
    const Values last = b.outputs(2, ops::Loop{}, trips, Tensor::scalar(boolean, 1), ones.value(), x.value(), step);
    return x.beside(last[0]).through(ops::Squeeze{}, Ints{rows, columns}).as(node.input(0).dtype());
  }
};

}  // namespace opmap::rules
