#pragma once

// A quantized graph as an engine with quantized tensors sees it: without the pairs of QuantizeLinear and
// DequantizeLinear that stand around each integer kernel. See docs/precision.md.

#include "opmap/graph/queries.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap {

/// real = scale (stored - zero point), with one of each for the tensor, or for each position along `axis`.
struct Quantization {
  Floats scales;
  Ints zero_points;
  std::int64_t axis = 0;

  friend bool operator==(const Quantization&, const Quantization&) = default;
};

/// A node, with the tensors that its kernel reads and writes.
struct FoldedNode {
  AnyNode node;
  Values inputs;
  Values outputs;
};

namespace query {

inline bool is_half_of_pair(const AnyNode& node) { return is_any<ops::QuantizeLinear, ops::DequantizeLinear>(node); }

/// Whether it stands for the target's integer kernel, together with the pairs around it.
inline bool runs_on_integers(const AnyNode& node) { return node.step() == Step::quantized && !is_half_of_pair(node); }

/// Of a QuantizeLinear or DequantizeLinear with constant parameters.
inline Quantization parameters_of(const AnyNode& half) {
  Floats scales = half.input(1).constant().to_vector<float>();
  Ints zero_points = half.input(2) ? constant_ints(half.input(2)) : Ints(scales.size());
  const auto dequantize = half.as<ops::DequantizeLinear>();
  const std::int64_t axis = scales.size() > 1 && dequantize ? (*dequantize)->axis : 0;
  return {std::move(scales), std::move(zero_points), axis};
}

/// Of an integer tensor that a QuantizeLinear makes, or a DequantizeLinear reads.
inline std::optional<Quantization> quantization_of(Value stored) {
  if (const auto quantize = stored.produced_by<ops::QuantizeLinear>()) return parameters_of(*quantize);
  for (const AnyNode& user : stored.users()) {
    if (user.is<ops::DequantizeLinear>() && user.input(0) == stored) return parameters_of(user);
  }
  return std::nullopt;
}

}  // namespace query

/// The kernels to run, in order. One that `runs_on_integers` has integer tensors in place of its floats. A
/// QuantizeLinear may read integers too, and then changes their parameters. The halves of pairs have only their input
/// 0.
inline std::vector<FoldedNode> folded_nodes(const Graph<>& graph) {
  const auto reads_stored = [](const AnyNode& node) {
    return query::runs_on_integers(node) || (node.is<ops::QuantizeLinear>() && node.step() == Step::quantized);
  };
  Values outputs;
  for (const auto& output : graph.outputs()) outputs.push_back(output.value);
  std::vector<FoldedNode> folded;
  for (const AnyNode& node : graph.nodes()) {
    FoldedNode own{node, query::is_half_of_pair(node) ? Values{node.input(0)} : node.inputs(), node.outputs()};
    if (node.is<ops::QuantizeLinear>() && node.input(0).producer() &&
        query::runs_on_integers(*node.input(0).producer()))
      continue;
    if (node.is<ops::DequantizeLinear>()) {
      if (!lists::is_in(outputs, node.output()) && lists::all_of(node.output().users(), reads_stored)) continue;
    }
    for (Value& input : own.inputs) {
      const auto dequantize = input && reads_stored(node) ? input.produced_by<ops::DequantizeLinear>() : std::nullopt;
      if (dequantize) input = dequantize->input(0);
    }
    if (query::runs_on_integers(node)) own.outputs = {node.output().users().at(0).output()};
    folded.push_back(std::move(own));
  }
  return folded;
}

}  // namespace opmap
