#pragma once

// For the mathematical decompositions whose structure is too long to spell out: that each fires, and keeps the numbers.

#include <functional>
#include <limits>

#include "opmap/rules/decompose/math_decompositions.hpp"
#include "opmap/verify/compare.hpp"
#include "support/graphs.hpp"

namespace math_tests {

using namespace opmap::ops;
using namespace opmap::rules;
using Sizes = opmap::Shape;

inline constexpr double infinite = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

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

// These call the kit's plain functions, since a matcher for each of so many rules would compile slowly.

inline void expect(const Verdict& verdict) {
  INFO(verdict.message);
  CHECK(verdict.passed);
}

template <class Rule>
void keeps(const Graph<>& graph, std::optional<double> tolerance = {}) {
  expect(keeps_numbers<Rule>(graph, {.tolerance = tolerance}));
}

/// On exactly these inputs.
template <class Rule>
void keeps_on(const Graph<>& graph, const std::vector<Tensor>& inputs, double tolerance = 0) {
  expect(keeps_numbers<Rule>(graph, {.tolerance = tolerance, .inputs = {inputs}}));
}

/// Also holds each edge number to a relative error, which no large neighbour excuses.
template <class Rule>
void keeps_every_digit(const Graph<>& graph) {
  keeps<Rule>(graph);
  constexpr bool is_exact = requires { requires Rule::accuracy == opmap::Accuracy::exact; };
  for (const double x : edge_numbers())
    keeps_on<Rule>(graph, {numbers(graph.inputs()[0].dtype(), {x})}, is_exact ? 0 : 4e-6);
}

template <class Rule>
void refuses(const Graph<>& graph, std::string_view words, const CheckOptions& options = {}) {
  expect(does_not_fire<Rule>(graph, words, options));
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

}  // namespace math_tests
