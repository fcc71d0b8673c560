#pragma once

#include <cstdint>
#include <vector>

#include "opmap/verify/verification.hpp"

namespace opmap {

/// Inputs on which the model runs: token ids within their tables, masks as of a padded batch, and small dynamic sizes
/// that fit each other. Odd and even seeds give different sizes. An input with a default gets that.
/// It tries them out on `engine`, and throws if it finds none.
OPMAP_COMPILED_ONCE std::vector<Tensor> plausible_inputs(const Graph<>& graph, std::uint64_t seed = 0,
                                                         const Engine& engine = {});

}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/verify/detail/plausible_inputs_impl.hpp"
#endif
