#pragma once

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/tensor_steps.hpp"

namespace opmap::rules {

/// grouped_matmul(x, w, groups, bias)[m, s] = (x w + bias)[groups[m, s], m]. Every group takes every row, which costs
/// products that are dropped, but copies no weights.
struct GroupedMatMulAsMatMul {
  using emits = TensorOps;
  static Replacement apply(Builder<emits>& b, Node<ops::GroupedMatMul> node) {
    const Value y = node.output();
    if (static_extent(y, axis_range(0, y.rank())) == 0)
      return b.constant(Tensor::of(y.dtype(), *static_sizes(y.shape()), Floats()));
    const auto x = b.term(node.input(0));
    const auto w = b.term(node.input(1));
    auto products = matmul(x, node->transB != 0 ? w.transpose({0, 2, 1}) : w);
    if (const auto bias = b.term(node.input(3))) products = products + bias.unsqueeze({1});
    const auto first_rows = b.term(node.input(2)).to(i64) * x.size(0);
    const auto places = first_rows + b.count_to(x.size(0)).unsqueeze({1});
    return products.merge(0, 2).gather(0, places);
  }
};

}  // namespace opmap::rules
