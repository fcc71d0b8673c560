#pragma once

#include <functional>
#include <vector>

#include "support/graphs.hpp"

using ChainLink = std::function<Value(GraphBuilder<>&, Value)>;

/// The links one after another, on one input x.
inline Graph<> chain_of(const opmap::Shape& shape, const std::vector<ChainLink>& links, DType dtype = f32) {
  return graph([&](GraphBuilder<>& b) {
    Value y = b.input("x", dtype, shape);
    for (const ChainLink& link : links) y = link(b, y);
    return y;
  });
}
