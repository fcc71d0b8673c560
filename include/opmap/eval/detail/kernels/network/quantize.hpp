#pragma once

#include <algorithm>
#include <cmath>

#include "opmap/eval/detail/kernels/network/dequantized_weights.hpp"
#include "opmap/eval/detail/kernels/network/operands.hpp"
#include "opmap/eval/detail/kernels/support/low_bit.hpp"

namespace opmap::detail::network {

inline Reals read_widened(const KernelCall& call, std::size_t input) {
  return read(kernels::widened(call.input(input)));
}

/// Rounds `steps` to nearest even, moves them by their zero points, and stores them as `dtype`, saturated.
inline Tensor quantized(Reals steps, const Reals& zero_points, DType dtype, bool saturate = true) {
  const bool is_signed = is_signed_integer(dtype) || dtype == DType::i4 || dtype == DType::i2;
  const bool is_whole = is_signed || is_unsigned_integer(dtype) || dtype == DType::u4 || dtype == DType::u2;
  const double levels = std::ldexp(1, static_cast<int>(bit_width(dtype))), lowest = is_signed ? -levels / 2 : 0;
  for (Index k = 0; k < steps.size(); ++k) {
    if (is_whole)
      steps[k] = std::clamp(std::nearbyint(steps[k]) + zero_points[k], lowest, lowest + levels - 1);
    else if (zero_points[k] != 0)
      steps[k] += zero_points[k];
  }
  return kernels::narrowed(tensor_of(steps), dtype, saturate);
}

/// A scale or zero point for each element of `shape`, from one per tensor, per index along `axis`, or per block.
inline Reals spread(const KernelCall& call, const Reals& given, const Ints& shape, Index axis_number, Index block) {
  if (given.size() == 1 && (block == 0 || given.shape.size() <= 1)) return filled(call, shape, given[0]);
  const std::size_t axis = checked_axis(axis_number, shape.size());
  Ints expected{shape[axis]};
  if (block != 0) {
    expected = shape;
    expected[axis] = divide_up(shape[axis], bounded("block_size", block));
  }
  if (given.shape != expected) throw_invalid("a scale or zero point has the shape ", given.shape, ", not ", expected);
  const Lanes to(shape, axis), from(expected, block != 0 ? axis : 0);
  Reals all = filled(call, shape);
  for (Index lane = 0; lane < to.count; ++lane) {
    double* target = all.from(to.start(lane));
    const double* source = given.from(block != 0 ? from.start(lane) : 0);
    for (Index k = 0; k < to.length; ++k) target[k * to.inner] = source[k / std::max<Index>(block, 1) * from.inner];
  }
  return all;
}

inline Reals zero_points(const KernelCall& call, Index axis, Index block) {
  const Ints& shape = call.input(0).shape();
  return call.has_input(2) ? spread(call, read_widened(call, 2), shape, axis, block) : filled(call, shape);
}

inline void quantize_linear(const ops::QuantizeLinear& op, KernelCall& call) {
  const DType named = op.output_dtype, dtype = call.has_input(2)         ? call.input(2).dtype()
                                               : named != DType::unknown ? named
                                                                         : u8;
  if (named != DType::unknown && named != dtype)
    throw_invalid("output_dtype is ", named, ", but the zero point is ", dtype);
  const Tensor scale = kernels::widened(call.input(1));
  const DType precision = op.precision != DType::unknown ? op.precision : is_float(scale.dtype()) ? scale.dtype() : f64;
  Reals steps = read(converted(call.input(0), precision));
  const Reals scales = spread(call, read(converted(scale, precision)), steps.shape, op.axis, op.block_size);
  for (Index k = 0; k < steps.size(); ++k) steps[k] /= scales[k];
  call.set_output(0, quantized(read(tensor_of(steps, precision)), zero_points(call, op.axis, op.block_size), dtype,
                               op.saturate != 0));
}

inline void dequantize_linear(const ops::DequantizeLinear& op, KernelCall& call) {
  if (Tensor reals = dequantized_in_f32(op, call)) return call.set_output(0, std::move(reals));
  Reals x = read_widened(call, 0);
  const Tensor scale = kernels::widened(call.input(1));
  const Reals scales = spread(call, read(scale), x.shape, op.axis, op.block_size),
              zeros = zero_points(call, op.axis, op.block_size);
  for (Index k = 0; k < x.size(); ++k) x[k] = (x[k] - zeros[k]) * scales[k];
  write(call, 0, op.output_dtype != DType::unknown ? op.output_dtype : scale.dtype(), x);
}

inline void dynamic_quantize_linear(const ops::DynamicQuantizeLinear&, KernelCall& call) {
  Reals x = read(call.input(0));
  double least = 0, most = 0;
  for (const double value : x.values) {
    least = std::min(least, value);
    most = std::max(most, value);
  }
  const float scale = most == least ? 1 : static_cast<float>(most - least) / 255;
  const float zero_point = std::nearbyint(std::clamp(static_cast<float>(-least) / scale, 0.0F, 255.0F));
  for (double& value : x.values) value = static_cast<float>(value) / scale;
  call.set_output(0, quantized(x, filled(call, x.shape, zero_point), u8));
  call.set_output(1, Tensor::scalar(f32, scale));
  call.set_output(2, Tensor::scalar(u8, zero_point));
}

}  // namespace opmap::detail::network

namespace opmap {

template <>
struct Kernel<ops::QuantizeLinear> : detail::network::Calls<detail::network::quantize_linear> {};
template <>
struct Kernel<ops::DequantizeLinear> : detail::network::Calls<detail::network::dequantize_linear> {};
template <>
struct Kernel<ops::DynamicQuantizeLinear> : detail::network::Calls<detail::network::dynamic_quantize_linear> {};

}  // namespace opmap
