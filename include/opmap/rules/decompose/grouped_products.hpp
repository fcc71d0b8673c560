#pragma once

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/formula.hpp"

namespace opmap::rules {

/// grouped_matmul(x, w, groups, bias)[m, s] = (x w + bias)[groups[m, s], m]. Every group takes every row, which costs
/// products that are dropped, but copies no weights.
struct GroupedMatMulAsMatMul {
  using emits = formula::Emits<>;
  static Replacement apply(Builder<emits>& b, Node<ops::GroupedMatMul> node) {
    using namespace formula;
    Formula f(b);
    const Term x = f.of(node.input(0)), w = f.of(node.input(1));
    Term products = matmul(x, node->transB != 0 ? w.transpose({0, 2, 1}) : w);
    if (node.input(3)) products = products + f.of(node.input(3)).unsqueeze({1});
    const Term rows = x.size(0), first_rows = f.of(node.input(2)).to(i64) * rows;
    const Term places = first_rows + f.count_to(rows).unsqueeze({1});
    return products.merge(0, 2).gather(0, places);
  }
};

}  // namespace opmap::rules
