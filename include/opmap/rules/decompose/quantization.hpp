#pragma once

// Quantization, and products of quantized numbers, by float and integer arithmetic.

#include <cmath>
#include <optional>
#include <utility>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/along_axes.hpp"

namespace opmap::rules {

inline bool is_per_tensor_parameter(Value parameter) {
  const std::optional<Ints> sizes = static_sizes(parameter.shape());
  return sizes && element_count(*sizes) == 1;
}

inline bool needs_zero_point(Value zero_point) {
  return zero_point &&
         !(is_computable(zero_point.dtype()) && constant_where(zero_point, [](double n) { return n == 0; }));
}

/// A scale or zero point as a scalar, or else lined up with `axis` of a tensor of that rank.
template <class Ops>
Term<Ops> per_tensor_or_axis(const Term<Ops>& parameter, std::int64_t axis, std::int64_t rank) {
  if (parameter.rank() == 0) return parameter;
  if (is_per_tensor_parameter(parameter)) return parameter.through(ops::Reshape{}, Ints{});
  if (parameter.rank() != 1) throw_unsupported("a scale or zero point has rank ", parameter.rank());
  return lined_up(parameter, positive_axis(axis, rank), rank);
}

/// A scale or zero point as a scalar. Throws, and so refuses, if it has several elements.
template <class Ops>
Term<Ops> per_tensor_only(const Term<Ops>& parameter) {
  return per_tensor_or_axis(parameter, 0, 0);
}

/// A per-tensor, per-axis or blocked scale or zero point, shaped so that it broadcasts to x.
template <class Ops>
Term<Ops> spread_parameter(const Term<Ops>& parameter, const Term<Ops>& x, std::int64_t axis, std::int64_t block) {
  if (parameter.rank() == 0) return parameter;
  if (block == 0 || (parameter.rank() == 1 && is_per_tensor_parameter(parameter)))
    return per_tensor_or_axis(parameter, axis, x.rank());
  const std::int64_t along = positive_axis(axis, x.rank());
  return parameter.gather(along, x.builder().count_to(x.size(along)) / block);
}

/// A scale or zero point of the left factor, per row, or of the right one, per column.
template <class Ops>
Term<Ops> factor_parameter(const Term<Ops>& parameter, Value left, Value right, bool per_row) {
  if (is_per_tensor_parameter(parameter)) return per_tensor_only(parameter);
  if (left.rank() < 2 || right.rank() < 2)
    throw_unsupported("a vector's product has a scale or zero point for each row or column");
  return parameter.rank() == 1 && per_row ? lined_up(parameter, 0, 2) : parameter;
}

/// 8-bit numbers in a wider dtype. A Cast of a weight would be folded, and the weight stored in four times the bytes.
template <class Ops>
Term<Ops> widened_levels(const Term<Ops>& x, DType dtype) {
  if constexpr (Ops::template contains<ops::DequantizeLinear>) {
    if (x.is_constant() && dtype == f32) return x.through(ops::DequantizeLinear{}, Tensor::scalar(f32, 1));
  }
  return x.to(dtype);
}

/// A factor of MatMulInteger, less its zero point.
template <class Ops>
Term<Ops> centered_factor(Builder<Ops>& b, const AnyNode& product, std::size_t side, DType dtype) {
  const auto x = widened_levels(b.term(product.input(side)), dtype), zero = b.term(product.input(side + 2));
  if (!needs_zero_point(zero)) return x;
  return x - factor_parameter(zero.to(dtype), product.input(0), product.input(1), side == 0);
}

/// The dtype in which QuantizeLinear divides by the scale.
inline DType division_dtype(Node<ops::QuantizeLinear> node) {
  const DType scale = node.input(1).dtype();
  if (node->precision != DType::unknown) return node->precision;
  if (is_float(scale)) return scale;
  return is_integer(scale) ? f64 : f32;
}

/// round(steps) + zero, saturated to an integer dtype, but still as floats.
template <class Ops>
Term<Ops> saturated_levels(DType dtype, const Term<Ops>& steps, Value zero) {
  const bool is_signed = is_signed_integer(dtype) || dtype == DType::i4 || dtype == DType::i2;
  const double levels = std::ldexp(1.0, static_cast<int>(bit_width(dtype)));
  const double lowest = is_signed ? -levels / 2 : 0;
  const auto whole = steps.through(ops::Round{});
  return clip(zero ? whole + zero : whole, lowest, lowest + levels - 1);
}

/// round(steps) + zero, saturated. Floats are rounded by the cast.
template <class Ops>
Term<Ops> saturated_to(DType dtype, const Term<Ops>& steps, Value zero, std::int64_t saturate = 1) {
  if (is_integer(dtype) || DTypeSet{DType::i4, DType::u4, DType::i2, DType::u2}.contains(dtype))
    return saturated_levels(dtype, steps, zero).to(dtype);
  return (zero ? steps + zero : steps).through(ops::Cast{.to = dtype, .saturate = saturate});
}

/// x / scale of a QuantizeLinear, and its zero point in the dtype of that, if it needs one.
template <class Ops>
std::pair<Term<Ops>, Value> steps_and_zero(Builder<Ops>& b, Node<ops::QuantizeLinear> node) {
  const auto x = b.term(node.input(0)).to(division_dtype(node));
  const auto parameter = [&](std::size_t k, DType dtype) {
    return spread_parameter(b.term(node.input(k)).to(dtype), x, node->axis, node->block_size);
  };
  const auto steps = (x / parameter(1, x.dtype())).widened();
  return {steps, needs_zero_point(node.input(2)) ? parameter(2, steps.dtype()) : none};
}

/// (x - zero) scale, from the numbers that a DequantizeLinear reads, in f32.
template <class Ops>
Term<Ops> scaled_levels(const Term<Ops>& x, Node<ops::DequantizeLinear> node) {
  const auto parameter = [&](std::size_t k) {
    return spread_parameter(x.beside(node.input(k)).to(f32), x, node->axis, node->block_size);
  };
  const auto steps = needs_zero_point(node.input(2)) ? x - parameter(2) : x;
  return (steps * parameter(1)).to(node.output().dtype());
}

/// Brings sums that have this scale to the quantization parameters in inputs 6 and 7.
template <class Ops>
Term<Ops> requantized_sums(const Term<Ops>& sums, const Term<Ops>& scale, const AnyNode& node) {
  const auto parameter = [&](std::size_t k) { return per_tensor_only(sums.beside(node.input(k)).to(f32)); };
  const auto steps = sums.to(f32) * (scale / parameter(6));
  return saturated_to(node.input(7).dtype(), steps, needs_zero_point(node.input(7)) ? parameter(7) : none);
}

/// product(x) as i32, where x holds whole f32 up to 255 in size, and each result sums `depth` products with such.
/// f32 is exact only up to 2^24, so for a deep sum x is split into digits.
template <class Ops, class Product>
Term<Ops> exact_in_floats(Term<Ops> x, std::optional<std::int64_t> depth, const Product& product) {
  if (!depth) throw_unsupported("the length of its sums is dynamic");
  int bits = 8;
  while (bits > 0 && std::ldexp(255.0 * static_cast<double>(*depth), bits) > 0x1p24) --bits;
  if (bits == 0) throw_unsupported("a sum of ", *depth, " products is not exact in f32");
  const double base = std::ldexp(1.0, bits);
  Values lower;
  for (int taken = bits; taken < 8; taken += bits) {
    const auto above = floor(x * (1 / base));
    lower.push_back(product(x - above * base).to(i32));
    x = above;
  }
  auto sum = product(x).to(i32);
  for (auto digit = lower.rbegin(); digit != lower.rend(); ++digit) sum = sum * base + *digit;
  return sum;
}

template <class To, class From>
To with_window_of(const From& op) {
  return {.auto_pad = op.auto_pad,
          .dilations = op.dilations,
          .group = op.group,
          .kernel_shape = op.kernel_shape,
          .pads = op.pads,
          .strides = op.strides};
}

/// quantize(x) = saturate(round(x / scale) + zero)
struct QuantizeByDefinition {
  using emits = OpSet<ops::Div, ops::Round, ops::Add, ops::Clip, ops::Cast, ops::Reshape, ops::Unsqueeze, ops::Shape,
                      ops::Gather, ops::Range>;
  static Replacement apply(Builder<emits>& b, Node<ops::QuantizeLinear> node) {
    const auto [steps, zero] = steps_and_zero(b, node);
    return saturated_to(node.output().dtype(), steps, zero, node->saturate);
  }
};

/// dequantize(x) = (x - zero) scale
struct DequantizeByDefinition {
  using emits =
      OpSet<ops::Sub, ops::Mul, ops::Div, ops::Cast, ops::Reshape, ops::Unsqueeze, ops::Shape, ops::Gather, ops::Range>;
  static Replacement apply(Builder<emits>& b, Node<ops::DequantizeLinear> node) {
    return scaled_levels(b.term(node.input(0)).to(f32), node);
  }
};

/// dynamic_quantize(x) = quantize(x, (high - low) / 255, round(-low / scale)), where [low, high] holds x and 0
struct DynamicQuantizeByDefinition {
  using emits =
      OpSet<ops::QuantizeLinear, ops::ReduceMax, ops::Relu, ops::Neg, ops::Add, ops::Div, ops::Less, ops::Where>;
  static Replacement apply(Builder<emits>& b, Node<ops::DynamicQuantizeLinear> node) {
    const auto x = b.term(node.input(0));
    // The choice leaves NaN out, and Relu is for a tensor without elements.
    const auto reach = [](const Term<emits>& side) {
      return relu(where(side > 0, side, 0).through(ops::ReduceMax{.keepdims = 0}));
    };
    const auto below = reach(-x);
    const auto width = reach(x) + below;
    const auto scale = where(width > 0, width / 255, 1);
    const auto zero = below.through(ops::QuantizeLinear{}, scale);
    return {x.through(ops::QuantizeLinear{}, scale, zero), scale, zero};
  }
};

/// matmul_integer(a, b) = (a - a_zero)(b - b_zero), in i32
struct MatMulIntegerAsMatMul {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::MatMul, ops::Sub, ops::Cast, ops::Reshape, ops::Unsqueeze>;
  static Replacement apply(Builder<emits>& b, Node<ops::MatMulInteger> node) {
    return matmul(centered_factor(b, node, 0, i32), centered_factor(b, node, 1, i32));
  }
};

/// matmul_integer(a, b) = (a - a_zero)(b - b_zero), in f32, digit by digit where the sums could pass 2^24
struct MatMulIntegerInFloats {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::MatMul, ops::Sub, ops::Add, ops::Mul, ops::Floor, ops::Cast, ops::Reshape, ops::Unsqueeze,
                      ops::DequantizeLinear>;
  static Replacement apply(Builder<emits>& b, Node<ops::MatMulInteger> node) {
    const auto left = centered_factor(b, node, 0, f32), right = centered_factor(b, node, 1, f32);
    const Dim& depth = right.dim(right.rank() > 1 ? -2 : 0);
    return exact_in_floats(left, depth.constant(), [&](const Term<emits>& digit) { return matmul(digit, right); });
  }
};

/// conv_integer(x, w) = conv(x - x_zero, w - w_zero), in f32, digit by digit where the sums could pass 2^24
struct ConvIntegerInFloats {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Conv, ops::Sub, ops::Add, ops::Mul, ops::Floor, ops::Cast, ops::Reshape, ops::Unsqueeze,
                      ops::DequantizeLinear>;
  static Replacement apply(Builder<emits>& b, Node<ops::ConvInteger> node) {
    const auto centered = [&](std::size_t k, std::int64_t rank) {
      const auto x = widened_levels(b.term(node.input(k)), f32), zero = b.term(node.input(k + 2));
      return needs_zero_point(zero) ? x - per_tensor_or_axis(zero.to(f32), 0, rank) : x;
    };
    const auto x = centered(0, 0), w = centered(1, node.input(1).rank());
    const auto convolved = [&](const Term<emits>& digit) { return digit.through(with_window_of<ops::Conv>(*node), w); };
    return exact_in_floats(x, static_extent(w, axis_range(1, w.rank())), convolved);
  }
};

/// qlinear_matmul(a, b) = saturate(round(matmul_integer(a, b) a_scale b_scale / y_scale) + y_zero)
struct QLinearMatMulViaInteger {
  using emits = OpSet<ops::MatMulInteger, ops::Mul, ops::Div, ops::Round, ops::Add, ops::Clip, ops::Cast, ops::Reshape,
                      ops::Unsqueeze>;
  static Replacement apply(Builder<emits>& b, Node<ops::QLinearMatMul> node) {
    const Value left = node.input(0), right = node.input(3);
    const auto sums = b.term(ops::MatMulInteger{}, left, right, node.input(2), node.input(5));
    const auto left_scale = factor_parameter(b.term(node.input(1)).to(f32), left, right, true);
    const auto right_scale = factor_parameter(b.term(node.input(4)).to(f32), left, right, false);
    return requantized_sums(sums, left_scale * right_scale, node);
  }
};

/// qlinear_conv(x, w) = saturate(round((conv_integer(x, w) + bias) x_scale w_scale / y_scale) + y_zero)
struct QLinearConvViaInteger {
  using emits = OpSet<ops::ConvInteger, ops::Mul, ops::Div, ops::Round, ops::Add, ops::Clip, ops::Cast, ops::Reshape,
                      ops::Unsqueeze>;
  static Replacement apply(Builder<emits>& b, Node<ops::QLinearConv> node) {
    const auto x = b.term(node.input(0)), bias = b.term(node.input(8));
    auto sums = x.through(with_window_of<ops::ConvInteger>(*node), node.input(3), node.input(2), node.input(5));
    if (bias) sums = sums + lined_up(bias, 1, x.rank());
    const auto x_scale = per_tensor_only(b.term(node.input(1)));
    const auto w_scale = per_tensor_or_axis(b.term(node.input(4)), 1, x.rank());
    return requantized_sums(sums, x_scale * w_scale, node);
  }
};

}  // namespace opmap::rules
