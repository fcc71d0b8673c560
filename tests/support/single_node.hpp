#pragma once

// Graphs of one node, for routes whose results are too long to spell out.

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "opmap/graph/validate.hpp"
#include "opmap/rewrite/detail/driver.hpp"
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

/// Follows a route from the graph's last node. It is a failure if the route refuses.
inline Graph<> after_route_row(const Graph<>& before, const opmap::detail::LoweringPattern& route) {
  const auto module = std::make_shared<opmap::detail::Module>(opmap::detail::module_of(before));
  module->context.assumed.insert(opmap::Assumption::onnx_semantics);  // the evaluator is the judge
  opmap::detail::prepare_for_rewriting(*module);
  {
    opmap::detail::Attempt attempt(module->main, {module->main.node_ids().back()}, route.info);
    const auto refusal = attempt.build([&](opmap::detail::BuilderBase& b) { return route.apply(b, attempt.root()); });
    if (refusal) FAIL(route.info.name << " refuses " << structure(before) << ": " << *refusal);
    attempt.commit();
  }
  const Graph<> after(module);
  opmap::validate(after);
  return after;
}

template <class Route>
Graph<> after_route(const Graph<>& before) {
  using namespace opmap::detail;
  return after_route_row(before, lowering_pattern<SourceOp<Route>, Route>(opmap::Step::decomposed));
}

/// Checks that the route fires, and keeps the numbers.
template <class Route>
void check_route(const Graph<>& before, std::optional<double> tolerance = {}) {
  if (opmap::detail::accuracy_of<Route>() == opmap::Accuracy::exact) tolerance = 0;
  CHECK_THAT(after_route<Route>(before), ComputesTheSameAs(before, tolerance));
}
