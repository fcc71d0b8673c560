#pragma once

#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/folds.hpp"

namespace opmap::rules {

using EliminationOps = OpSet<ops::Slice, ops::Squeeze, ops::Hardmax, ops::ReduceSum, ops::Abs, ops::Less, ops::Equal,
                             ops::Where, ops::Neg, ops::Sub, ops::Mul, ops::Div, ops::Cast>;

/// The size of a matrix whose elimination is spelled out step by step, or else 0.
inline std::int64_t small_matrix_size(Value x) {
  const std::int64_t size = x.dim(-1).constant().value_or(0);
  return size <= 16 ? size : 0;
}

struct EliminationStep {
  Term<EliminationOps> signed_pivot;
  Term<EliminationOps> rest;  ///< The matrix without the pivot's row and column.
};

/// One step of Gaussian elimination.
inline EliminationStep eliminate_first_column(const Term<EliminationOps>& x) {
  const std::int64_t rows = x.rank() - 2, columns = rows + 1;
  // The row with the largest first element changes places with the first row.
  const auto is_chosen = abs(x.slice(columns, 0, 1)).through(ops::Hardmax{.axis = rows}) > 0.5;
  const auto row = where(is_chosen, x, 0).sum({rows}, true);
  const auto others = where(is_chosen, x.slice(rows, 0, 1), x).slice(rows, 1);
  const auto pivot = row.slice(columns, 0, 1);
  const auto signed_pivot = where(is_chosen.slice(rows, 0, 1), pivot, -pivot);
  const auto factors = others.slice(columns, 0, 1) / where(equal(pivot, 0), 1, pivot);
  return {signed_pivot, others.slice(columns, 1) - factors * row.slice(columns, 1)};
}

/// det(x) = the signed product of the pivots of Gaussian elimination, for a static size up to 16
struct DetByElimination {
  using emits = EliminationOps;
  static Replacement apply(Builder<emits>& b, Node<ops::Det> node) {
    auto x = b.term(node.input(0)).widened();
    const std::int64_t size = small_matrix_size(x);
    if (size == 0) return refuse("its size is not one of 1 to 16");
    Values pivots;
    for (std::int64_t left = size; left > 1; --left) {
      const auto [pivot, rest] = eliminate_first_column(x);
      pivots.push_back(pivot);
      x = rest;
    }
    for (const Value pivot : pivots) x = x * pivot;
    return x.squeeze({x.rank() - 2, x.rank() - 1}).to(node.input(0).dtype());
  }
};

/// det(x) = the signed product of the pivots, one for each trip of a Loop, for a size that is dynamic, 0 or over 16
struct DetInLoop {
  using emits = JoinOps<EliminationOps, ops::Loop, ops::Pad, ops::Shape, ops::Gather, ops::Expand, ops::Add>;
  static Replacement apply(Builder<emits>& b, Node<ops::Det> node) {
    const auto x = b.term(node.input(0)).widened();
    if (small_matrix_size(x) > 0) return refuse("its size is one of 1 to 16");
    const std::int64_t rows = x.rank() - 2, columns = rows + 1;
    const Tensor one = Tensor::scalar(x.dtype(), 1);
    const auto ones = one_layer_of(one, one_layer_of(one, x, rows), columns);
    // Zeros behind the rest keep its shape. Of equal rows the first is chosen, so they never give a pivot.
    Ints pads((2 * x.shape().size()) - 2);
    pads.insert(pads.end(), {1, 1});
    const std::vector carried{Type(i64, {}), Type(boolean, {}), Type(x.dtype(), ones.shape()),
                              Type(x.dtype(), x.shape())};
    const Body step = b.body(carried, [&](Builder<emits>& in, const Values& state) {
      const auto [pivot, rest] = eliminate_first_column(in.term(state[3]));
      return Values{state[1], pivot * state[2], in.term(ops::Pad{}, rest, pads)};
    });
    const Value product = b.outputs<2>(ops::Loop{}, x.size(columns), Tensor::scalar(boolean, 1), ones, x, step)[0];
    return b.term(product).squeeze({rows, columns}).to(node.input(0).dtype());
  }
};

}  // namespace opmap::rules
