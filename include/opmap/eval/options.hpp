#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "opmap/graph/graph.hpp"

namespace opmap {

struct EvalOptions {
  /// For all results that are alive at once. Inputs and constants do not count.
  std::size_t max_bytes = static_cast<std::size_t>(std::min<std::uint64_t>(std::uint64_t{8} << 30U, SIZE_MAX));

  /// For all Loop, Scan and SequenceMap nodes together.
  std::int64_t max_loop_trips = 1'000'000;

  /// Called after each node of the main graph; a node's time includes its subgraphs and its meaning.
  /// A result that is omitted, or is no tensor, is absent.
  std::function<void(const AnyNode& node, const std::vector<Tensor>& results, double seconds)> observer{};

  /// Of the random ops. Equal seeds give equal runs.
  std::uint64_t seed = 0;
};

}  // namespace opmap
