#pragma once

// A quantized graph as an engine with quantized tensors sees it: without the pairs of QuantizeLinear and
// DequantizeLinear that stand around each integer kernel. See docs/int8.md.

#include "opmap/graph/queries.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap {

/// real = scale (stored - zero point), with one of each for the tensor, or for each position along `axis`.
struct Quantization {
  Floats scales;
  Ints zero_points;
  std::int64_t axis = 0;
  std::int64_t block_size = 0;  ///< If not 0, each block of so many elements along `axis` has its own.

  friend bool operator==(const Quantization&, const Quantization&) = default;
};

/// A node, with the tensors that its kernel reads and writes.
struct FoldedNode {
  AnyNode node;
  Values inputs;
  Values outputs;
};

/// The rules that make integer kernels: for all of a node's floats, or only for its weights.
inline constexpr std::string_view quantize_to_int8 = "QuantizeToInt8";
inline constexpr std::string_view quantize_weights = "QuantizeWeights";

namespace query {

inline bool is_half_of_pair(const AnyNode& node) { return is_any<ops::QuantizeLinear, ops::DequantizeLinear>(node); }

/// Whether it stands for the target's integer kernel, together with the pairs around it.
inline bool runs_on_integers(const AnyNode& node) {
  return node.made_by() == quantize_to_int8 && !is_half_of_pair(node);
}

/// Of a QuantizeLinear or DequantizeLinear with constant parameters.
inline Quantization parameters_of(const AnyNode& half) {
  Floats scales = half.input(1).constant().to_vector<float>();
  Ints zero_points = half.input(2) ? constant_ints(half.input(2)) : Ints(scales.size());
  const auto dequantize = half.as<ops::DequantizeLinear>();
  const std::int64_t axis = scales.size() > 1 && dequantize ? (*dequantize)->axis : 0;
  return {std::move(scales), std::move(zero_points), axis, dequantize ? (*dequantize)->block_size : 0};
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

/// The kernels to run, in order. One that `runs_on_integers` has integer tensors in place of its floats, and a hybrid
/// one in place of its weights. A QuantizeLinear may read integers too, and then changes their parameters. It and
/// DequantizeLinear have only their input 0.
inline std::vector<FoldedNode> folded_nodes(const Graph<>& graph) {
  const auto reads_stored = [](const AnyNode& node, const AnyNode& dequantize) {
    if (node.made_by() == quantize_weights) return dequantize.made_by() == quantize_weights;
    return query::runs_on_integers(node) || (node.is<ops::QuantizeLinear>() && node.step() == Step::quantized);
  };
  Values outputs;
  for (const auto& output : graph.outputs()) outputs.push_back(output.value);
  const auto is_folded = [&](const AnyNode& node) {
    if (node.is<ops::QuantizeLinear>())
      return node.input(0).producer() && query::runs_on_integers(*node.input(0).producer());
    if (!node.is<ops::DequantizeLinear>() || lists::is_in(outputs, node.output())) return false;
    return lists::all_of(node.output().users(), [&](const AnyNode& user) { return reads_stored(user, node); });
  };
  std::vector<FoldedNode> folded;
  for (const AnyNode& node : graph.nodes()) {
    if (is_folded(node)) continue;
    FoldedNode own{node, query::is_half_of_pair(node) ? Values{node.input(0)} : node.inputs(), node.outputs()};
    for (Value& input : own.inputs) {
      const auto dequantize = input ? input.produced_by<ops::DequantizeLinear>() : std::nullopt;
      if (dequantize && reads_stored(node, *dequantize)) input = dequantize->input(0);
    }
    if (query::runs_on_integers(node) && is_float(node.output().dtype()))
      own.outputs = {node.output().users().at(0).output()};
    folded.push_back(std::move(own));
  }
  return folded;
}

}  // namespace opmap
