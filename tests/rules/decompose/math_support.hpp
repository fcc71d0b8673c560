#pragma once

// For the mathematical routes whose structure is too long to spell out: that each fires, and keeps the numbers.

#include <functional>
#include <limits>
#include <stdexcept>

#include "opmap/lower/detail/shipped.hpp"
#include "opmap/rewrite/detail/attempt.hpp"
#include "opmap/rewrite/detail/driver.hpp"
#include "opmap/verify/compare.hpp"
#include "support/graphs.hpp"

namespace math_routes {

using namespace opmap::ops;
using opmap::detail::LoweringPattern;
using Sizes = opmap::Shape;

inline constexpr double infinite = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

inline const LoweringPattern& route_named(const std::string& name) {
  static const opmap::detail::ShippedRules shipped = [] {
    opmap::detail::ShippedRules all;
    opmap::detail::add_math_decompositions(all);
    return all;
  }();
  for (const LoweringPattern& route : shipped.routes) {
    if (route.info.name == name) return route;
  }
  throw std::invalid_argument("there is no route " + name);
}

struct Followed {
  Graph<> graph;
  std::optional<std::string> refusal;
};

/// Follows the route from the graph's last node of its op.
inline Followed follow(const LoweringPattern& route, const Graph<>& graph) {
  using namespace opmap::detail;
  const auto module = std::make_shared<Module>(module_of(graph));
  prepare_for_rewriting(*module);
  std::vector<NodeId> ids = module->main.node_ids();
  std::erase_if(ids, [&](NodeId id) { return module->main.node(id).descriptor->id != route.op; });
  Attempt attempt(module->main, {ids.at(ids.size() - 1)}, route.info);
  auto refusal = attempt.build([&](BuilderBase& b) { return route.apply(b, attempt.root()); });
  if (!refusal) attempt.commit();
  return {Graph<>(module), std::move(refusal)};
}

inline Graph<> fired(const std::string& name, const Graph<>& graph) {
  const Followed result = follow(route_named(name), graph);
  if (result.refusal) FAIL(name << " refuses " << structure(graph) << ": " << *result.refusal);
  return result.graph;
}

inline void keeps(const std::string& name, const Graph<>& graph, std::optional<double> tolerance = {}) {
  INFO(name);
  if (route_named(name).info.accuracy == opmap::Accuracy::exact) tolerance = 0;
  CHECK_THAT(fired(name, graph), ComputesTheSameAs(graph, tolerance));
}

inline void refuses(const std::string& name, const Graph<>& graph, const std::string& words) {
  const std::string reason = follow(route_named(name), graph).refusal.value_or("it fired");
  INFO(name << ": " << reason);
  CHECK(reason.find(words) != std::string::npos);
}

/// On exactly these inputs.
inline void keeps_on(const std::string& name, const Graph<>& graph, const std::vector<Tensor>& inputs,
                     double tolerance = 0) {
  const opmap::Difference difference =
      opmap::compare(opmap::evaluate(fired(name, graph), inputs)[0], opmap::evaluate(graph, inputs)[0]);
  INFO(name << " on " << to_string(inputs[0]) << ": " << difference.where);
  CHECK(difference.relative <= tolerance);
}

inline Tensor numbers(DType dtype, const std::vector<double>& elements) {
  return Tensor::of(dtype, {std::ssize(elements)}, elements);
}

inline std::vector<double> edge_numbers() {
  std::vector<double> all{not_a_number};
  for (const double size : {0.0,      1e-30, 1e-6, 1e-3, 0.1,  0.35, 0.36, 0.49999997, 0.5,  0.50000006, 0.999999, 1.0,
                            1.000001, 1.5,   2.5,  7.0,  20.0, 80.0, 1e4,  8388609.0,  1e10, 1e30,       infinite}) {
    all.insert(all.end(), {size, -size});
  }
  return all;
}

/// Also holds each edge number to a relative error, which no large neighbour excuses.
inline void keeps_every_digit(const std::string& name, const Graph<>& graph) {
  keeps(name, graph);
  const double tolerance = route_named(name).info.accuracy == opmap::Accuracy::exact ? 0 : 4e-6;
  for (const double x : edge_numbers()) keeps_on(name, graph, {numbers(graph.inputs()[0].dtype(), {x})}, tolerance);
}

template <class Op, class... More>
Graph<> of(DType dtype, const Op& op, const Sizes& shape, const More&... more) {
  GraphBuilder<> b;
  b.output("y", b(op, b.input("x", dtype, shape), more...));
  return b.finish();
}

template <class Op, class... More>
Graph<> each(const Op& op, const More&... more) {
  return of(f32, op, {sym("n")}, more...);
}

template <class Op>
Graph<> pair_of(DType dtype, const Op& op) {
  GraphBuilder<> b;
  const Value x = b.input("x", dtype, {sym("n"), 1, 16});
  b.output("y", b(op, x, b.input("u", dtype, {4, 16})));
  return b.finish();
}

inline Graph<> choice_of(DType dtype, const std::optional<Tensor>& yes = {}, const std::optional<Tensor>& no = {}) {
  GraphBuilder<> b;
  const Value c = b.input("c", boolean, {sym("n")});
  const Value x = yes ? b.constant(*yes) : b.input("x", dtype, {sym("n")});
  b.output("y", b(Where{}, c, x, no ? b.constant(*no) : b.input("u", dtype, {sym("n")})));
  return b.finish();
}

inline Graph<> built(const std::function<opmap::Replacement(GraphBuilder<>&)>& build) { return graph(build); }

}  // namespace math_routes
