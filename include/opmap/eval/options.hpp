#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "opmap/graph/graph.hpp"

namespace opmap {

/// Memory and loop trips are bounded by the caps of the graph.
struct EvalOptions {
  /// It is called after each node of the main graph. A node's time includes its subgraphs and its decomposition.
  /// A result that is omitted, or is no tensor, is absent.
  std::function<void(const AnyNode& node, const std::vector<Tensor>& results, double seconds)> observer{};

  /// Of the random ops. Equal seeds give equal runs.
  std::uint64_t seed = 0;
};

}  // namespace opmap
