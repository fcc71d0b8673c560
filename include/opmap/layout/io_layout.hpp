#pragma once

#include <vector>

#include "opmap/core/detail/config.hpp"
#include "opmap/graph/graph.hpp"
#include "opmap/layout/io_layout_options.hpp"

namespace opmap {

/// The graph, where these inputs and outputs have a layout. The padding of a blocked input may hold anything.
OPMAP_COMPILED_ONCE Graph<> with_io_layouts(Graph<> graph, const std::vector<IoLayout>& wanted);

}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/layout/detail/io_layout_impl.hpp"
#endif
