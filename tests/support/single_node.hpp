#pragma once

// Graphs of one node, for decompositions whose results are too long to spell out.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "support/graphs.hpp"

/// An input of the graph, a constant, or omitted.
struct Feed {
  Feed() = default;
  Feed(opmap::Type input) : type(std::move(input)) {}
  Feed(opmap::Tensor value) : constant(std::move(value)) {}

  std::optional<opmap::Type> type;
  opmap::Tensor constant;
};

using Feeds = std::vector<Feed>;

inline Feed fed(const opmap::Shape& shape, DType dtype = f32) { return opmap::Type(dtype, shape); }
inline Feed drawn(const opmap::Ints& shape) { return generate_tensor(f32, shape, 7); }
inline Feed int_list(const opmap::Ints& values, DType dtype = i64) {
  return opmap::Tensor::of(dtype, {std::ssize(values)}, values);
}
inline Feed float_list(const std::vector<double>& values) {
  return opmap::Tensor::of(f32, {std::ssize(values)}, values);
}
inline Feed one_number(double value, DType dtype = i64) { return opmap::Tensor::scalar(dtype, value); }

inline opmap::Values declare_feeds(GraphBuilder<>& b, const Feeds& feeds) {
  opmap::Values inputs;
  for (const Feed& feed : feeds) {
    const std::string name = inputs.empty() ? "x" : "x" + std::to_string(inputs.size());
    inputs.push_back(feed.type ? b.input(name, *feed.type) : feed.constant ? b.constant(feed.constant) : Value());
  }
  return inputs;
}

template <class Op>
Graph<> single_node(const Op& op, const Feeds& feeds, std::size_t outputs = 1) {
  return graph([&](GraphBuilder<>& b) { return b.outputs(outputs, op, declare_feeds(b, feeds)); });
}
