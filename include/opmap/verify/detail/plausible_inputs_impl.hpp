#pragma once

#include <cstdint>
#include <vector>

#include "opmap/verify/detail/corners.hpp"
#include "opmap/verify/verification.hpp"

namespace opmap {

OPMAP_COMPILED_ONCE std::vector<Tensor> plausible_inputs(const Graph<>& graph, std::uint64_t seed,
                                                         const Engine& engine) {
  if (!engine.run) detail::checking::require_known_ops(graph);
  return detail::samples::draw_inputs(graph, detail::checking::usual_plan(graph, seed, engine));
}

}  // namespace opmap
