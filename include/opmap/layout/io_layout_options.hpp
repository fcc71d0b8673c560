#pragma once

#include <string>

#include "opmap/core/detail/config.hpp"
#include "opmap/graph/graph.hpp"

namespace opmap {

struct IoLayout {
  Layout layout;
  std::string name{};  ///< Without one, it is for all others of the layout's rank, but for inputs with a default.
};

}  // namespace opmap
