#pragma once

// A file stores a number for each dynamic size. Most bindings allocate the tensors at those before the caller can
// resize them, so the graph must be valid there.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "opmap/dsl.hpp"
#include "opmap/rewrite/interface.hpp"

namespace opmap::litert {

using InputShapes = std::vector<std::pair<std::string, opmap::Shape>>;

/// With 1 for the batch, and `size` for every other size that the graph leaves free.
inline InputShapes input_shapes_at(const Graph<>& graph, std::int64_t size) {
  DimBindings numbers;
  InputShapes shapes;
  for (const Value input : graph.inputs()) {
    opmap::Shape shape = query::resolved_shape(input);
    for (Dim& dim : shape) {
      const std::int64_t wanted = &dim == shape.data() && shape.size() > 1 ? 1 : size;
      for (const Dim& symbol : symbols_in(dim)) {
        const DimBounds range = bounds_of(symbol);
        if (substitute(symbol, numbers) == symbol)
          numbers.emplace_back(symbol, std::clamp(wanted, range.low, range.high));
      }
      dim = substitute(dim, numbers).constant().value_or(wanted);
    }
    shapes.emplace_back(input.name(), shape);
  }
  return shapes;
}

inline bool runs_at(const Graph<>& graph, const InputShapes& shapes) {
  const auto has_nothing = [](const AnyNode& node) {
    return node.output() && node.output().has_rank() && lists::is_in(node.output().shape(), Dim(0));
  };
  try {
    return !lists::any_of(with_input_shapes(graph, shapes).nodes(), has_nothing);
  } catch (const Error&) {
    return false;
  }
}

/// The smallest power of two at which the graph runs, or else 1.
inline InputShapes placeholder_shapes(const Graph<>& graph) {
  constexpr std::int64_t greatest_size = 4096;
  InputShapes smallest = input_shapes_at(graph, 1);
  const bool has_choice = smallest != input_shapes_at(graph, 2);
  for (std::int64_t size = 1; has_choice && size <= greatest_size; size *= 2) {
    InputShapes shapes = input_shapes_at(graph, size);
    if (runs_at(graph, shapes)) return shapes;
  }
  return smallest;
}

}  // namespace opmap::litert
