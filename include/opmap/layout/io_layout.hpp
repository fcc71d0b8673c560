#pragma once

#include <string>
#include <vector>

#include "opmap/detail/core/config.hpp"
#include "opmap/graph/graph.hpp"

namespace opmap {

struct IoLayout {
  Layout layout;
  std::string name{};  ///< Without one, it is for all others of the layout's rank, but for inputs with a default.
};

/// The graph, where these inputs and outputs have a layout. The padding of a blocked input may hold anything.
OPMAP_GATE Graph<> with_io_layouts(Graph<> graph, const std::vector<IoLayout>& wanted);

}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/detail/layout/io_layout_impl.hpp"
#endif
