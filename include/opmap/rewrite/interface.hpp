#pragma once

// Changes to a model's inputs and outputs.

#include <string>
#include <utility>
#include <vector>

#include "opmap/core/detail/config.hpp"
#include "opmap/graph/graph.hpp"

namespace opmap {

/// The graph, where the inputs' dimension `name` is a number, another name, or an expression in their other names.
/// Each name in `value` then stands for one size, wherever the inputs have it.
OPMAP_COMPILED_ONCE Graph<> with_dim(Graph<> graph, const std::string& name, const Dim& value);

/// The graph, where the caller vouches that each axis of the inputs that has this name lies in `range`.
OPMAP_COMPILED_ONCE Graph<> with_dim_range(Graph<> graph, const std::string& name, DimBounds range);

/// The graph, where an input has this shape. It fixes dynamic sizes, in the inputs that share them too.
/// It changes a static size too, but throws at the first node that may have that size built in.
OPMAP_COMPILED_ONCE Graph<> with_input_shape(Graph<> graph, const std::string& name, const Shape& shape);

/// The same for several inputs, which may give one name different sizes. It then stays dynamic in the others.
OPMAP_COMPILED_ONCE Graph<> with_input_shapes(Graph<> graph, const std::vector<std::pair<std::string, Shape>>& shapes);

/// The graph, where the caller vouches that all elements of an input lie from `low` to `high`.
OPMAP_COMPILED_ONCE Graph<> with_input_range(Graph<> graph, const std::string& name, double low, double high);

/// The graph, where a caller may leave an input out, which then has this value.
OPMAP_COMPILED_ONCE Graph<> with_input_default(Graph<> graph, const std::string& name, const Tensor& value);

/// The graph, where an input is this constant.
OPMAP_COMPILED_ONCE Graph<> with_input_value(Graph<> graph, const std::string& name, const Tensor& value);

/// The graph, where each input that has a default is that constant.
OPMAP_COMPILED_ONCE Graph<> with_frozen_initializers(Graph<> graph);

/// The graph up to these values, which become its outputs. Its inputs stay as they are.
OPMAP_COMPILED_ONCE Graph<> with_outputs(Graph<> graph, const Strings& names);

/// The graph, where the input or output `name` has another dtype. The caller vouches that its values fit.
/// Simplification then carries a narrow integer input through the index arithmetic behind it.
OPMAP_COMPILED_ONCE Graph<> with_io_type(Graph<> graph, const std::string& name, DType dtype);

}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/rewrite/detail/interface_impl.hpp"
#include "opmap/rewrite/detail/io_type_impl.hpp"
#endif
