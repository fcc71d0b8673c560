#pragma once

// Products of 8-bit numbers. They are summed in double, which is exact for any depth that fits in memory.

#include "opmap/eval/detail/kernels/network/convolution.hpp"
#include "opmap/eval/detail/kernels/network/matrix.hpp"
#include "opmap/eval/detail/kernels/network/quantize.hpp"

namespace opmap::detail::network {

/// A scale or zero point as a scalar, or, if it is a list of `count`, with `trailing` axes of size 1. 0 if left out.
inline Reals read_parameter(const KernelCall& call, std::size_t input, Index count = 1, std::size_t trailing = 0) {
  if (!call.has_input(input)) return filled(call, {});
  Reals given = read_widened(call, input);
  if (given.size() != 1) input_of_shape(call, input, {count});
  given.shape = given.size() == 1 ? Ints() : joined({count}, Ints(trailing, 1));
  return given;
}

inline Reals centered(const KernelCall& call, std::size_t input, const Reals& zero_point) {
  Reals x = read_widened(call, input);
  for (kernels::Rows row(x.shape, kernels::broadcast_strides(zero_point.shape, x.shape)); row; row.next()) {
    for (Index k = 0; k < row.length; ++k) x[row.position + k] -= zero_point[row.offset[0] + (k * row.step[0])];
  }
  return x;
}

inline Reals integer_convolution(const KernelCall& call, const Convolution& plan, std::size_t weights,
                                 std::size_t x_zero_point, std::size_t w_zero_point) {
  const Reals x = centered(call, 0, read_parameter(call, x_zero_point));
  const Reals w = centered(call, weights, read_parameter(call, w_zero_point, plan.result[1], plan.result.size() - 1));
  Reals y = filled(call, plan.result);
  add_convolution(call, plan, x.from(0), w.from(0), y.from(0));
  return y;
}

/// A scale or zero point of input 0, by row, or of input `right`, by column.
inline Reals matrix_parameter(const KernelCall& call, std::size_t input, std::size_t right, bool by_row) {
  const Ints &a = call.input(0).shape(), &b = call.input(right).shape();
  if (a.size() < 2 || b.size() < 2) return read_parameter(call, input);
  if (!call.has_input(input) || call.input(input).rank() < 2) {
    return by_row ? read_parameter(call, input, a[a.size() - 2], 1) : read_parameter(call, input, b.back());
  }
  Reals given = read_widened(call, input);
  if (given.dim(given.shape.size() - (by_row ? 1 : 2)) != 1) {
    throw_invalid(port_name(call, input), " has the shape ", given.shape, ", but must not vary along the summed axis");
  }
  return given;
}

inline Reals integer_product(const KernelCall& call, std::size_t right, std::size_t a_zero_point,
                             std::size_t b_zero_point) {
  const MatrixStacks stacks(call.input(0).shape(), call.input(right).shape());
  const Reals a = centered(call, 0, matrix_parameter(call, a_zero_point, right, true));
  const Reals b = centered(call, right, matrix_parameter(call, b_zero_point, right, false));
  Reals y = filled(call, stacks.result());
  stacks.add_products(call, a.from(0), b.from(0), y.from(0));
  return y;
}

/// Wraps around, as a 32-bit accumulator does.
inline void write_sums(KernelCall& call, const Reals& sums) {
  call.set_output(0, converted(tensor_of(sums, i64), i32));
}

/// Brings sums to the scale and zero point in inputs 6 and 7, in float as the runtimes do.
inline void requantize(KernelCall& call, Reals sums, const Reals& a_scale, const Reals& b_scale) {
  const Reals a = expanded(call, a_scale, sums.shape), b = expanded(call, b_scale, sums.shape);
  const auto y_scale = read_one<float>(call, 6);
  for (Index k = 0; k < sums.size(); ++k)
    sums[k] = static_cast<float>(sums[k]) * (static_cast<float>(a[k] * b[k]) / y_scale);
  call.set_output(0, quantized(sums, expanded(call, read_parameter(call, 7), sums.shape), call.input(7).dtype()));
}

inline void conv_integer(const ops::ConvInteger& op, KernelCall& call) {
  write_sums(call, integer_convolution(call, {op, call.input(0).shape(), call.input(1).shape()}, 1, 2, 3));
}

inline void mat_mul_integer(const ops::MatMulInteger&, KernelCall& call) {
  write_sums(call, integer_product(call, 1, 2, 3));
}

inline void q_linear_conv(const ops::QLinearConv& op, KernelCall& call) {
  const Convolution plan(op, call.input(0).shape(), call.input(3).shape());
  Reals sums = integer_convolution(call, plan, 3, 2, 5), biases = filled(call, plan.result);
  fill_with_bias(read_shaped(call, 8, {plan.result[1]}), plan.result, biases.from(0));
  for (Index k = 0; k < sums.size(); ++k) sums[k] += biases[k];
  requantize(call, std::move(sums), read_parameter(call, 1),
             read_parameter(call, 4, plan.result[1], plan.result.size() - 2));
}

inline void q_linear_mat_mul(const ops::QLinearMatMul&, KernelCall& call) {
  Reals sums = integer_product(call, 3, 2, 5);
  requantize(call, std::move(sums), matrix_parameter(call, 1, 3, true), matrix_parameter(call, 4, 3, false));
}

}  // namespace opmap::detail::network

namespace opmap {

template <>
struct Kernel<ops::ConvInteger> : detail::network::Calls<detail::network::conv_integer> {};
template <>
struct Kernel<ops::MatMulInteger> : detail::network::Calls<detail::network::mat_mul_integer> {};
template <>
struct Kernel<ops::QLinearConv> : detail::network::Calls<detail::network::q_linear_conv> {};
template <>
struct Kernel<ops::QLinearMatMul> : detail::network::Calls<detail::network::q_linear_mat_mul> {};

}  // namespace opmap
