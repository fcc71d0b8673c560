#pragma once

// What a graph costs to run, by its types alone.

#include <algorithm>
#include <array>
#include <string_view>

#include "opmap/eval/detail/samples/input_sizes.hpp"
#include "opmap/graph/detail/reference.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/ops/einsum_equation.hpp"

namespace opmap::detail::checking {

/// A subgraph counts once, and a size that depends on the data counts as 1.
struct Effort {
  double flops = 0;  ///< A multiply-add is two, and any other op's arithmetic one for each element.
  double bytes = 0;  ///< What the nodes read and write, each on its own.
  double transpose_bytes = 0;
  double cast_bytes = 0;
};

class WorkCounter {
 public:
  explicit WorkCounter(const DimBindings& sizes) : sizes_(sizes) {}

  [[nodiscard]] Effort of(const Graph<>& graph) const {
    Effort work;
    for (const AnyNode& node : graph.nodes()) add(node, work);
    return work;
  }

  [[nodiscard]] Effort of(const AnyNode& node) const {
    Effort work;
    add(node, work);
    return work;
  }

  [[nodiscard]] double bytes(const Values& values) const {
    double total = 0;
    for (const Value value : values)
      total += value ? elements(value) * static_cast<double>(bit_width(value.dtype())) / 8 : 0;
    return total;
  }

 private:
  static bool moves_nothing(const AnyNode& node) {
    return only(Work::reshapes, node) || work_of(node) == Work::measures;
  }

  /// It reads only as much as it writes.
  static bool selects(const AnyNode& node) {
    return is_any<ops::Slice, ops::Gather, ops::GatherElements, ops::GatherND>(node);
  }

  void add(const AnyNode& node, Effort& work) const {
    for (std::size_t k = 0; k < node.body_count(); ++k) {
      for (const AnyNode& inner : node.body(k).nodes()) add(inner, work);
    }
    if (node.body_count() > 0) return;
    const double bytes = bytes_moved(node);
    work.flops += flops(node);
    work.bytes += bytes;
    work.transpose_bytes += node.is<ops::Transpose>() ? bytes : 0;
    work.cast_bytes += node.is<ops::Cast>() || node.is<ops::CastLike>() ? bytes : 0;
  }

  [[nodiscard]] double size(Value value, std::int64_t axis) const {
    if (!value || !value.has_rank() || axis >= value.rank() || axis < -value.rank()) return 1;
    return static_cast<double>(std::max<std::int64_t>(0, substitute(value.dim(axis), sizes_).constant().value_or(1)));
  }

  /// Of the axes from `first` on.
  [[nodiscard]] double elements(Value value, std::int64_t first = 0) const {
    double count = value ? 1 : 0;
    for (std::int64_t axis = first; value && value.has_rank() && axis < value.rank(); ++axis)
      count *= size(value, axis);
    return count;
  }

  [[nodiscard]] double bytes_moved(const AnyNode& node) const {
    if (moves_nothing(node)) return 0;
    if (selects(node)) return 2 * bytes(node.outputs());
    return bytes(node.inputs()) + bytes(node.outputs());
  }

  [[nodiscard]] double flops(const AnyNode& node) const {
    const Value x = node.input(0);
    const double results = elements(node.output());
    if (node.schema().standard_index < 0) return flops_of_reference(node);
    if (is_any<ops::Conv, ops::ConvInteger, ops::DeformConv>(node)) return 2 * results * elements(node.input(1), 1);
    if (node.is<ops::QLinearConv>()) return 2 * results * elements(node.input(3), 1);
    if (node.is<ops::ConvTranspose>()) return 2 * elements(x) * elements(node.input(1), 1);
    if (is_any<ops::MatMul, ops::MatMulInteger, ops::QLinearMatMul>(node)) return 2 * results * size(x, -1);
    if (node.is<ops::Gemm>()) return 2 * elements(x) * size(node.output(), 1);
    if (node.is<ops::Attention>())
      return 2 * (elements(x) + results) * (size(node.input(1), -2) + (node.input(4) ? size(node.input(4), -2) : 0));
    if (is_any<ops::LSTM, ops::GRU, ops::RNN>(node))
      return 2 * size(x, 0) * size(x, 1) * (elements(node.input(1)) + elements(node.input(2)));
    if (const auto einsum = node.as<ops::Einsum>()) return flops_of_einsum(*einsum);
    if (is_any<ops::MaxPool, ops::AveragePool, ops::LpPool>(node)) return results * window_size(node);
    const std::string_view op = node.schema().name;
    if (op.ends_with("Normalization") || op.ends_with("Softmax")) return 5 * results;
    if (moves_nothing(node) || selects(node) ||
        is_any<ops::Transpose, ops::Concat, ops::Split, ops::Pad, ops::Expand, ops::Tile, ops::Cast, ops::CastLike,
               ops::ConstantOfShape, ops::DepthToSpace, ops::SpaceToDepth>(node))
      return 0;
    return std::max(results, elements(x));
  }

  static double window_size(const AnyNode& node) {
    const Attributes attributes = node.attributes();
    const AttributeValue* kernel = find_attribute(attributes, "kernel_shape");
    double count = 1;
    for (const std::int64_t side : kernel != nullptr ? std::get<Ints>(*kernel) : Ints())
      count *= static_cast<double>(side);
    return count;
  }

  /// One multiply-add for each combination of the letters' values. Axes under an ellipsis do not count.
  [[nodiscard]] double flops_of_einsum(const Node<ops::Einsum>& node) const {
    std::array<double, 128> letters{};
    for (const auto& [letter, input, axis] : EinsumEquation(node->equation, node.input_count()).letter_uses()) {
      double& largest = letters[static_cast<unsigned char>(letter)];
      largest = std::max(largest, size(node.input(input), axis));
    }
    double count = node.input_count() > 1 ? 2 : 1;
    for (const double letter : letters) count *= std::max(letter, 1.0);
    return count;
  }

  [[nodiscard]] double flops_of_reference(const AnyNode& node) const {
    try {
      return has_reference(node) ? of(Graph<>(reference_as_module(node))).flops : elements(node.output());
    } catch (const Error&) {
      return elements(node.output());
    }
  }

  const DimBindings& sizes_;
};

/// Small sizes for the dynamic dimensions of a graph's inputs.
inline DimBindings nominal_sizes(const Graph<>& graph) { return samples::InputSizes(graph, 0).candidates()[0]; }

inline Effort effort_of(const Graph<>& graph, const DimBindings& sizes) { return WorkCounter(sizes).of(graph); }

}  // namespace opmap::detail::checking
