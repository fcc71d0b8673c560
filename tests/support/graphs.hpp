#pragma once

#include "opmap/dsl.hpp"
#include "opmap/testing/catch2.hpp"
#include "support/catch.hpp"

using namespace opmap::dsl;
using namespace opmap::testing;
using opmap::generate_tensor;
using opmap::Graph;
using opmap::GraphBuilder;

inline Dim sym(const char* name) { return Dim::symbol(name); }

/// op(x, more...), for one input x.
template <DType Element = f32, class Op, class... More>
Graph<> unary(const Op& op, const opmap::Shape& shape, const More&... more) {
  return graph<Element>(shape, [&](auto& b, Value x) { return b(op, x, more...); });
}

/// op(x, u)
template <DType Element = f32, class Op>
Graph<> binary(const Op& op, const opmap::Shape& x_shape, const opmap::Shape& u_shape) {
  return graph<Element>(x_shape, u_shape, [&](auto& b, Value x, Value u) { return b(op, x, u); });
}
