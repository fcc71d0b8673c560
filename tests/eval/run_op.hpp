#pragma once

#include <limits>
#include <string>
#include <vector>

#include "opmap/eval/evaluate.hpp"
#include "opmap/ops/ops.hpp"
#include "support/catch.hpp"

template <>
struct Catch::StringMaker<opmap::Tensor> {
  static std::string convert(const opmap::Tensor& tensor) {
    using opmap::detail::cat;
    return cat(tensor.dtype(), tensor.shape(), ' ',
               is_computable(tensor.dtype()) ? cat(tensor.to_vector()) : cat(tensor.strings()));
  }
};

namespace opmap::test {

inline constexpr std::int64_t lowest = std::numeric_limits<std::int64_t>::min();
inline constexpr std::int64_t highest = std::numeric_limits<std::int64_t>::max();

inline Tensor floats(const std::vector<double>& values, DType dtype = f32) {
  return Tensor::of(dtype, {std::ssize(values)}, values);
}
inline Tensor ints(const Ints& values, DType dtype = i64) { return Tensor::of(dtype, {std::ssize(values)}, values); }
inline Tensor zeros(const Ints& shape, DType dtype = f32) {
  return Tensor::of(dtype, shape, std::vector<double>(opmap::element_count(shape)));
}

/// Runs one node. Its inputs have no declared shapes, so that the kernel, not a shape rule, judges them.
template <class Op>
std::vector<Tensor> run_for(std::size_t outputs, const Op& op, const std::vector<Tensor>& inputs,
                            const Caps& caps = {}) {
  GraphBuilder<> b;
  Values values;
  std::vector<Tensor> given;
  for (const Tensor& input : inputs) {
    values.push_back(input ? b.input(detail::cat('x', values.size()), Type(input.dtype())) : none);
    if (input) given.push_back(input);
  }
  for (int k = 0; const Value result : b.outputs(outputs, op, values)) b.output(detail::cat('y', k++), result);
  return evaluate(with_caps(b.finish(), caps), given);
}

template <class Op>
Tensor run(const Op& op, const std::vector<Tensor>& inputs, const Caps& caps = {}) {
  return run_for(1, op, inputs, caps)[0];
}

/// Evaluates one node as constant folding does.
template <class Op>
Tensor fold(const Op& op, const std::vector<Tensor>& inputs) {
  GraphBuilder<> b;
  Values values;
  for (const Tensor& input : inputs) values.push_back(b.constant(input));
  return detail::evaluate_constant_node(*b(op, values).producer(), {})[0];
}

}  // namespace opmap::test
