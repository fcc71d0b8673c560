#pragma once

#include "opmap/rules/decompose/tensor_steps.hpp"
#include "opmap/targets/microsoft/decompositions.hpp"

namespace opmap::microsoft {

OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::GridSample>>& b, Node<GridSample> node) {
  const std::string mode = node->mode.value_or("bilinear");
  if (mode != "bilinear" && mode != "bicubic" && mode != "nearest") return refuse("its mode is unknown");
  const ops::GridSample standard{.align_corners = node->align_corners.value_or(0),
                                 .mode = mode == "nearest" ? mode : mode.substr(2),
                                 .padding_mode = node->padding_mode.value_or("zeros")};
  return b(standard, node.inputs());
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<TensorOpsAnd<ops::Trilu>>& b, Node<Trilu> node) {
  const auto diagonal = rules::scalar_input(b.term(node.input(1)), i64);
  return b(ops::Trilu{.upper = node->upper.value_or(1)}, node.input(0), diagonal);
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<TensorOpsAnd<>>& b, Node<Range> node) {
  const auto number = [&](std::size_t k) {
    return rules::scalar_input(b.term(node.input(k)), node.input(0).dtype(), 1);
  };
  const auto start = number(0), limit = number(1), delta = number(2);
  return b(ops::Range{}, start, limit, delta);
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<TensorOpsAnd<>>& b, Node<Pad> node) {
  const auto pads = b.term(node.input(1)).reshape({-1});
  const auto fill = rules::scalar_input(b.term(node.input(2)), node.input(0).dtype());
  return b(ops::Pad{.mode = node->mode.value_or("constant")}, node.input(0), pads, fill);
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::GatherND, ops::Cast>>& b, Node<GatherND> node) {
  return b(ops::GatherND{}, node.input(0), b.term(node.input(1)).to(i64));
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::Unsqueeze>>& b, Node<ExpandDims> node) {
  return b.term(node.input(0)).unsqueeze({node.input(1).constant().at<std::int64_t>(0)});
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::Unique>>& b, Node<Unique> node) {
  const auto [distinct, first_places, places, counts] = b.outputs<4>(ops::Unique{.sorted = 0}, node.input(0));
  return {distinct, places, counts};
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::QuantizeLinear>>& b, Node<QuantizeLinear> node) {
  return b(ops::QuantizeLinear{.axis = node->axis.value_or(1)}, node.inputs());
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::DequantizeLinear>>& b, Node<DequantizeLinear> node) {
  return b(ops::DequantizeLinear{.axis = node->axis.value_or(1)}, node.inputs());
}

}  // namespace opmap::microsoft
