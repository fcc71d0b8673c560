#pragma once

// A node or a slice of a model, as a test case.

#include <string>
#include <vector>

#include "opmap/verify/verification.hpp"

namespace opmap {

/// The nodes that lead from the values `from` to the values `to`. What else they need comes from the model's inputs.
/// The case has the values that they meet on `inputs`, or on generated ones. It has no outputs if the nodes cannot run.
OPMAP_COMPILED_ONCE TestCase extract_slice(const Graph<>& graph, const Strings& from, const Strings& to,
                                           const std::vector<Tensor>& inputs = {});

/// The node with this name, or else the one that gives the value with this name. For a call of a function, its body.
OPMAP_COMPILED_ONCE TestCase extract_node(const Graph<>& graph, const std::string& name,
                                          const std::vector<Tensor>& inputs = {});

}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/verify/detail/extract_impl.hpp"
#endif
