#pragma once

#include <algorithm>
#include <cmath>

#include "opmap/core/function_ref.hpp"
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

/// A scale or zero point for each element of a tensor, from one per tensor, per index along an axis, or per block.
class Spread {
 public:
  Spread(Reals given, const Ints& shape, Index axis_number, Index block) : given_(std::move(given)) {
    if (given_.size() == 1 && (block == 0 || given_.shape.size() <= 1)) return;
    const std::size_t axis = checked_axis(axis_number, shape.size());
    Ints expected{shape[axis]};
    if (block != 0) {
      expected = shape;
      expected[axis] = divide_up(shape[axis], bounded("block_size", block));
    }
    if (given_.shape != expected)
      throw_invalid("a scale or zero point has the shape ", given_.shape, ", not ", expected);
    length_ = shape[axis];
    inner_ = volume(std::span(shape).subspan(axis + 1));
    block_ = block;
  }

  /// For so many elements from `first` on.
  [[nodiscard]] Reals of(Index first, Index count) const {
    Reals all{{count}, std::vector(static_cast<std::size_t>(count), given_[0])};
    if (given_.size() == 1) return all;
    Index lane = first % inner_, along = first / inner_ % length_, outer = first / inner_ / length_;
    for (Index k = 0; k < count; lane = 0) {
      const Index run = std::min(inner_ - lane, count - k);
      if (block_ == 0)
        std::fill_n(all.from(k), run, given_[along]);
      else
        std::copy_n(given_.from((((outer * divide_up(length_, block_)) + (along / block_)) * inner_) + lane), run,
                    all.from(k));
      k += run;
      if (++along == length_) along = 0, ++outer;
    }
    return all;
  }

 private:
  Reals given_;
  Index length_ = 1;
  Index inner_ = 1;
  Index block_ = 0;
};

inline Spread zero_points(const KernelCall& call, Index axis, Index block) {
  return {call.has_input(2) ? read_widened(call, 2) : filled(call, {}), call.input(0).shape(), axis, block};
}

/// Joins `compute(some elements of x, the place of the first)`, so that a weight is never whole in doubles.
inline Tensor piece_by_piece(const KernelCall& call, const Tensor& x, DType dtype,
                             FunctionRef<Tensor(const Tensor&, Index)> compute) {
  constexpr Index piece = 4096;
  call.reserve(dtype, x.shape());
  const auto size = static_cast<Index>(x.size());
  const Tensor flat = kernels::widened(x).reshaped({size});
  const kernels::Canvas y(dtype, x.shape());
  for (Index first = 0; first < size; first += piece) {
    const Index count = std::min(piece, size - first);
    const Tensor computed = compute(kernels::sliced(flat, 0, first, count), first);
    y.copy(first, kernels::Cells(computed).at(0), count);
  }
  return y.finish();
}

inline void quantize_linear(const ops::QuantizeLinear& op, KernelCall& call) {
  const DType named = op.output_dtype, dtype = call.has_input(2)         ? call.input(2).dtype()
                                               : named != DType::unknown ? named
                                                                         : u8;
  if (named != DType::unknown && named != dtype)
    throw_invalid("output_dtype is ", named, ", but the zero point is ", dtype);
  const Tensor scale = kernels::widened(call.input(1));
  const DType precision = op.precision != DType::unknown ? op.precision : is_float(scale.dtype()) ? scale.dtype() : f64;
  const Spread scale_of(read(converted(scale, precision)), call.input(0).shape(), op.axis, op.block_size);
  const Spread zero_point_of = zero_points(call, op.axis, op.block_size);
  call.set_output(0, piece_by_piece(call, call.input(0), dtype, [&](const Tensor& x, Index first) {
                    Reals steps = read(converted(x, precision));
                    const Reals scales = scale_of.of(first, steps.size());
                    for (Index k = 0; k < steps.size(); ++k) steps[k] /= scales[k];
                    return quantized(read(tensor_of(steps, precision)), zero_point_of.of(first, steps.size()), dtype,
                                     op.saturate != 0);
                  }));
}

inline void dequantize_linear(const ops::DequantizeLinear& op, KernelCall& call) {
  if (Tensor reals = dequantized_in_f32(op, call)) return call.set_output(0, std::move(reals));
  const Tensor scale = kernels::widened(call.input(1));
  const DType dtype = op.output_dtype != DType::unknown ? op.output_dtype : scale.dtype();
  const Spread scale_of(read(scale), call.input(0).shape(), op.axis, op.block_size);
  const Spread zero_point_of = zero_points(call, op.axis, op.block_size);
  call.set_output(0, piece_by_piece(call, call.input(0), dtype, [&](const Tensor& codes, Index first) {
                    Reals x = read(codes);
                    const Reals scales = scale_of.of(first, x.size()), zeros = zero_point_of.of(first, x.size());
                    for (Index k = 0; k < x.size(); ++k) x[k] = (x[k] - zeros[k]) * scales[k];
                    return tensor_of(x, dtype);
                  }));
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
