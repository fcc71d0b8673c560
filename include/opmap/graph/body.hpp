#pragma once

#include <memory>

#include "opmap/graph/node.hpp"

namespace opmap {

/// A finished subgraph, to be passed to an op such as If after its inputs.
struct Body {
  std::shared_ptr<const detail::Store> store;
  Values captured;
};

/// One of a node's subgraphs, for another node to take over.
inline Body body_of(const AnyNode& node, std::size_t index) {
  return {detail::Access::data(node).bodies.at(index).store, node.captured_by(index)};
}

}  // namespace opmap
