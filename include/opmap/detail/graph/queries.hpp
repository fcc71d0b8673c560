#pragma once

// Small questions about nodes and values, which every layer asks.

#include <cstdint>

#include "opmap/graph/node.hpp"

namespace opmap::detail {

template <class... Op>
bool is_any(const AnyNode& node, OpSet<Op...> = {}) {
  return (node.is<Op>() || ...);
}

/// Throws, and so refuses, unless it is a constant.
inline Ints constant_ints(Value value) { return value.constant().to_vector<std::int64_t>(); }

/// The type with which an input or output can stand for a value of this one.
inline Type without_contents(Type type) {
  type.contents.reset();
  return type;
}

}  // namespace opmap::detail
