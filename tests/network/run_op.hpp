#pragma once

#include <cmath>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "opmap/eval/evaluate.hpp"
#include "opmap/graph/builder.hpp"
#include "opmap/ops/ops.hpp"
#include "support/catch.hpp"

namespace opmap::test {

using Numbers = std::vector<double>;
using Tensors = std::vector<Tensor>;

inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// An omitted input.
inline const Tensor gap;

inline Tensor tensor(const Ints& shape, const Numbers& values, DType dtype = f32) {
  return Tensor::of(dtype, shape, values);
}

inline Tensor all(const Ints& shape, double value, DType dtype = f32) {
  return tensor(shape, Numbers(opmap::element_count(shape), value), dtype);
}

/// Small integers, whose sums and products are exact in any order.
inline Tensor seeded(const Ints& shape, DType dtype = f32) {
  Numbers values(opmap::element_count(shape));
  std::mt19937 random(static_cast<unsigned>(values.size()));
  for (double& value : values) value = static_cast<double>(random() % 9) - 4;
  return tensor(shape, values, dtype);
}

/// The inputs are declared without shapes, so that the kernel meets whatever is wrong with them.
template <class Op>
Tensors run_all(const Op& op, const Tensors& inputs, std::size_t output_count) {
  GraphBuilder<> b;
  Values operands;
  Tensors given;
  for (const Tensor& input : inputs) {
    operands.push_back(input ? b.input(detail::cat("x", given.size()), Type(input.dtype())) : none);
    if (input) given.push_back(input);
  }
  const Values results = b.outputs(output_count, op, operands);
  for (std::size_t k = 0; k < results.size(); ++k) b.output(detail::cat("y", k), results[k]);
  return evaluate(with_caps(b.finish(), {.max_memory = 1U << 26U}), given);
}

template <class Op>
Tensor run(const Op& op, const Tensors& inputs) {
  return run_all(op, inputs, 0)[0];
}

/// Computes the node as constant folding does.
template <class Op>
Tensor fold(const Op& op, const Tensors& inputs) {
  GraphBuilder<> b;
  Values operands;
  for (const Tensor& input : inputs) operands.push_back(input ? b.constant(input) : none);
  b.output("y", b(op, operands));
  const Graph<> graph = b.finish();
  return detail::evaluate_constant_node(graph.nodes().at(0), {})[0];
}

/// Empty if they agree to within float's rounding, NaN with NaN.
inline std::string difference(const Tensor& got, const Tensor& want) {
  if (got.dtype() != want.dtype() || got.shape() != want.shape()) return detail::cat("got ", got.dtype(), got.shape());
  for (std::size_t k = 0; k < got.size(); ++k) {
    const double a = got.at(k), b = want.at(k);
    const bool near = std::isfinite(b) && std::fabs(a - b) <= 1e-6 * (1 + std::fabs(b));
    if (!near && a != b && !(std::isnan(a) && std::isnan(b))) return detail::cat("element ", k, " is ", a, ", not ", b);
  }
  return "";
}

inline void check_same(const Tensor& got, const Tensor& want) {
  const std::string problem = difference(got, want);
  INFO(problem << "; wanted "
               << detail::cat(want.dtype(), want.shape(), want.size() <= 16 ? want.to_vector() : Numbers()));
  CHECK(problem.empty());
}

template <class Op>
void gives(const Op& op, const Tensors& inputs, const Tensor& want) {
  INFO(std::string(Op::schema.name));
  check_same(run(op, inputs), want);
}

template <class Op>
void refuses(const Op& op, const Tensors& inputs, const std::string& words) {
  INFO(std::string(Op::schema.name));
  CHECK_THROWS_WITH(run(op, inputs), ContainsSubstring(words));
}

template <class Op>
void runs_but_never_folds(const Op& op, const Tensors& inputs, const Tensor& want) {
  gives(op, inputs, want);
  CHECK_THROWS_WITH(fold(op, inputs), ContainsSubstring("runtimes differ"));
}

}  // namespace opmap::test
