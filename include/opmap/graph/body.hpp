#pragma once

#include <memory>

#include "opmap/graph/node.hpp"

namespace opmap {

/// A finished subgraph, to be passed to an op such as If after its inputs.
struct Body {
  std::shared_ptr<const detail::Store> store;
  Values captured;
};

}  // namespace opmap
