#pragma once

// The model that a command starts from, with the interface that its options ask for.

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "commands.hpp"
#include "opmap/graph/graph.hpp"

namespace opmap::command {

/// With its dimensions fixed and its outputs chosen, but with all of its inputs, in their own dtypes and layouts.
Graph<> load_with_own_inputs(const Source& source);

/// The same, after `--input-value`, `--io-type` and `--io-layout`.
Graph<> load(const Source& source);

/// Removes the `--io-type` options that ask int8 for quantized inputs and outputs, and returns them.
std::map<std::string, DType> take_integer_ends(Source& source);

/// What `--input-value` says of the inputs of `own`.
std::vector<std::pair<std::string, Tensor>> pinned_inputs(const Graph<>& own, const Source& source);

/// A tensor for an input of the model, as `--io-layout` has it.
Tensor in_input_layout(const Tensor& tensor, const std::string& name, const Source& source);

/// The nodes that came from those which these patterns name. Throws if one names no node of the graph.
NodeFilter nodes_named(const Graph<>& graph, const Strings& patterns, std::string_view option);

}  // namespace opmap::command
