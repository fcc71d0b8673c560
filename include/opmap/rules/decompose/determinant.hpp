#pragma once

#include "opmap/rules/decompose/math_terms.hpp"

namespace opmap::rules {

/// det(x) = the signed product of the pivots of Gaussian elimination, for a static size up to 16
struct DetByElimination {
  using emits = OpSet<ops::Slice, ops::Squeeze, ops::Hardmax, ops::ReduceSum, ops::Abs, ops::Less, ops::Equal,
                      ops::Where, ops::Neg, ops::Sub, ops::Mul, ops::Div, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Det> node) {
    auto x = detail::term_of(b, node.input(0)).wide();
    const std::int64_t size = x.dim(-1).constant().value_or(0), rows = x.rank() - 2, columns = rows + 1;
    if (size < 1 || size > 16) return refuse("its size is not one of 1 to 16");
    Values pivots;
    for (std::int64_t left = size; left > 1; --left) {
      // The row with the largest first element changes places with the first row.
      const auto is_chosen = 0.5 < abs(part_of(x, columns, 0, 1)).through(ops::Hardmax{.axis = rows});
      const auto row = pick(is_chosen, x, 0).through(ops::ReduceSum{}, Ints{rows});
      const auto others = part_of(pick(is_chosen, part_of(x, rows, 0, 1), x), rows, 1);
      const auto pivot = part_of(row, columns, 0, 1), negated = -pivot;
      pivots.push_back(pick(part_of(is_chosen, rows, 0, 1), pivot, negated));
      const auto divisor = pick(equals(pivot, 0), 1, pivot);
      const auto factors = part_of(others, columns, 0, 1) / divisor;
      const auto removed = factors * part_of(row, columns, 1);
      x = part_of(others, columns, 1) - removed;
    }
    for (const Value pivot : pivots) x = x * pivot;
    return x.through(ops::Squeeze{}, Ints{rows, columns}).as(node.input(0).dtype());
  }
};

}  // namespace opmap::rules
