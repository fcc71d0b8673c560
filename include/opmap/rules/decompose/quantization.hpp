#pragma once

// Quantization, and products of quantized numbers, by float and integer arithmetic.

#include <cmath>
#include <optional>
#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/math_terms.hpp"

namespace opmap::rules::math {

inline bool is_single(Value x) {
  const std::optional<Ints> sizes = static_sizes(x.shape());
  return sizes && element_count(*sizes) == 1;
}

/// A parameter for a whole tensor, as a scalar, or for each index along `axis`. Emits Reshape and Unsqueeze.
inline Term whole_or_along(Term given, std::int64_t axis, std::int64_t rank) {
  if (given.rank() == 0) return given;
  if (is_single(given)) return given.through(ops::Reshape{}, Ints{});
  if (given.rank() != 1) throw_unsupported("a scale or zero point has rank ", given.rank());
  return lined_up(given, positive_axis(axis, rank), rank);
}

/// A scale or zero point that broadcasts to x. Emits those and Shape, Gather, Range and Div.
inline Term spread_over(Term x, Term given, std::int64_t axis, std::int64_t block) {
  if (given.rank() == 0) return given;
  if (block == 0 || (given.rank() == 1 && is_single(given))) return whole_or_along(given, axis, x.rank());
  const std::int64_t along = positive_axis(axis, x.rank());
  return given.through(ops::Gather{.axis = along}, (positions_along(x, along) / static_cast<double>(block)).value());
}

inline bool is_zero_or_omitted(Value zero_point) {
  return !zero_point ||
         (is_computable(zero_point.dtype()) && constant_where(zero_point, [](double n) { return n == 0; }));
}

/// round(steps) + zero, saturated. Floats are rounded by the cast. Emits Round, Add, Clip and Cast.
inline Term stored_as(DType dtype, Term steps, Value zero, std::int64_t saturate = 1) {
  const bool is_signed = is_signed_integer(dtype) || dtype == DType::i4 || dtype == DType::i2;
  if (!is_signed && !is_unsigned_integer(dtype) && dtype != DType::u4 && dtype != DType::u2)
    return (zero ? steps + zero : steps).through(ops::Cast{.to = dtype, .saturate = saturate});
  const double levels = std::ldexp(1.0, static_cast<int>(bit_width(dtype))), lowest = is_signed ? -levels / 2 : 0;
  const Term whole = steps.through(ops::Round{});
  return clip(zero ? whole + zero : whole, lowest, lowest + levels - 1).as(dtype);
}

/// A scale or zero point of the left factor, by row, or of the right one, by column. Emits Reshape and Unsqueeze.
inline Term of_matrix(Term given, const AnyNode& product, std::size_t right, bool by_row) {
  if (is_single(given)) return whole_or_along(given, 0, 0);
  if (product.input(0).rank() < 2 || product.input(right).rank() < 2)
    throw_unsupported("a vector's product has a scale or zero point for each row or column");
  return given.rank() == 1 && by_row ? lined_up(given, 0, 2) : given;
}

/// A factor of MatMulInteger, less its zero point. Emits those and Cast and Sub.
inline Term centered_factor(BuilderBase& b, const AnyNode& product, std::size_t side, DType dtype) {
  const Term x = Term(b, product.input(side)).as(dtype);
  const Value zero = product.input(side + 2);
  return is_zero_or_omitted(zero) ? x : x - of_matrix(x.beside(zero).as(dtype), product, 1, side == 0);
}

/// product(x) as i32, where x holds whole f32 up to 255 in size, and each result sums `depth` products with such.
/// f32 is exact only up to 2^24, so for a deep sum x is split into digits. Emits Floor, Mul, Sub, Add and Cast.
template <class Product>
Term exact_in_floats(Term x, std::optional<std::int64_t> depth, const Product& product) {
  if (!depth) throw_unsupported("the length of its sums is dynamic");
  int bits = 8;
  while (bits > 0 && std::ldexp(255.0 * static_cast<double>(*depth), bits) > 0x1p24) --bits;
  if (bits == 0) throw_unsupported("a sum of ", *depth, " products is not exact in f32");
  const double base = std::ldexp(1.0, bits);
  std::vector<Term> lower;
  for (int taken = bits; taken < 8; taken += bits) {
    const Term above = floor(x * (1 / base));
    lower.push_back(product(x - above * base).as(i32));
    x = above;
  }
  Term sum = product(x).as(i32);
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

/// Brings sums to the scale and zero point in inputs 6 and 7.
inline Term requantized(Term sums, Term scale, const AnyNode& node) {
  const auto output = [&](std::size_t k) { return whole_or_along(sums.beside(node.input(k)).as(f32), 0, 0); };
  const Term factor = scale / output(6), steps = sums.as(f32) * factor;
  return stored_as(node.input(7).dtype(), steps, is_zero_or_omitted(node.input(7)) ? none : output(7).value());
}

}  // namespace opmap::rules::math

namespace opmap::rules {

/// quantize(x) = saturate(round(x / scale) + zero)
struct QuantizeByDefinition {
  using emits = OpSet<ops::Div, ops::Round, ops::Add, ops::Clip, ops::Cast, ops::Reshape, ops::Unsqueeze, ops::Shape,
                      ops::Gather, ops::Range>;
  static Replacement apply(Builder<emits>& b, Node<ops::QuantizeLinear> node) {
    using namespace math;
    const Term x(b, node.input(0)), scale(b, node.input(1));
    const DType precision = node->precision != DType::unknown ? node->precision
                            : is_float(scale.dtype())         ? scale.dtype()
                            : is_integer(scale.dtype())       ? f64
                                                              : f32;
    const auto spread = [&](Term given) { return spread_over(x, given, node->axis, node->block_size); };
    const auto divisor = spread(scale.as(precision));
    const auto steps = (x.as(precision) / divisor).wide();
    const Value zero =
        is_zero_or_omitted(node.input(2)) ? none : spread(x.beside(node.input(2)).as(steps.dtype())).value();
    return stored_as(node.output().dtype(), steps, zero, node->saturate);
  }
};

/// dequantize(x) = (x - zero) scale
struct DequantizeByDefinition {
  using emits =
      OpSet<ops::Sub, ops::Mul, ops::Div, ops::Cast, ops::Reshape, ops::Unsqueeze, ops::Shape, ops::Gather, ops::Range>;
  static Replacement apply(Builder<emits>& b, Node<ops::DequantizeLinear> node) {
    using namespace math;
    const auto x = Term(b, node.input(0)).as(f32);
    const auto spread = [&](std::size_t k) {
      return spread_over(x, x.beside(node.input(k)).as(f32), node->axis, node->block_size);
    };
    const auto steps = is_zero_or_omitted(node.input(2)) ? x : x - spread(2);
    return (steps * spread(1)).as(node.output().dtype());
  }
};

/// dynamic_quantize(x) = quantize(x, (high - low) / 255, round(-low / scale)), where [low, high] holds x and 0
struct DynamicQuantizeByDefinition {
  using emits =
      OpSet<ops::QuantizeLinear, ops::ReduceMax, ops::Relu, ops::Neg, ops::Add, ops::Div, ops::Less, ops::Where>;
  static Replacement apply(Builder<emits>& b, Node<ops::DynamicQuantizeLinear> node) {
    const auto x = term_of(b, node.input(0));
    // The choice leaves NaN out, and Relu is for a tensor without elements.
    const auto reach = [](auto side) { return relu(pick(0 < side, side, 0).through(ops::ReduceMax{.keepdims = 0})); };
    const auto below = reach(-x), width = reach(x) + below, step = width / 255;
    const auto scale = pick(0 < width, step, 1);
    const Value zero = below.through(ops::QuantizeLinear{}, scale.value());
    return {x.through(ops::QuantizeLinear{}, scale.value(), zero), scale, zero};
  }
};

/// matmul_integer(a, b) = (a - a_zero)(b - b_zero), in i32
struct MatMulIntegerAsMatMul {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::MatMul, ops::Sub, ops::Cast, ops::Reshape, ops::Unsqueeze>;
  static Replacement apply(Builder<emits>& b, Node<ops::MatMulInteger> node) {
    const auto left = math::centered_factor(b, node, 0, i32);
    return left.with<ops::MatMul>(math::centered_factor(b, node, 1, i32));
  }
};

/// matmul_integer(a, b) = (a - a_zero)(b - b_zero), in f32, digit by digit where the sums could pass 2^24
struct MatMulIntegerInFloats {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::MatMul, ops::Sub, ops::Add, ops::Mul, ops::Floor, ops::Cast, ops::Reshape, ops::Unsqueeze>;
  static Replacement apply(Builder<emits>& b, Node<ops::MatMulInteger> node) {
    using namespace math;
    const auto left = centered_factor(b, node, 0, f32), right = centered_factor(b, node, 1, f32);
    return exact_in_floats(left, right.dim(right.rank() > 1 ? -2 : 0).constant(),
                           [&](Term digit) { return digit.with<ops::MatMul>(right); });
  }
};

/// conv_integer(x, w) = conv(x - x_zero, w - w_zero), in f32, digit by digit where the sums could pass 2^24
struct ConvIntegerInFloats {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Conv, ops::Sub, ops::Add, ops::Mul, ops::Floor, ops::Cast, ops::Reshape, ops::Unsqueeze>;
  static Replacement apply(Builder<emits>& b, Node<ops::ConvInteger> node) {
    using namespace math;
    const auto centered = [&](std::size_t k, std::int64_t rank) {
      const auto x = Term(b, node.input(k)).as(f32);
      const Value zero = node.input(k + 2);
      return is_zero_or_omitted(zero) ? x : x - whole_or_along(x.beside(zero).as(f32), 0, rank);
    };
    const auto x = centered(0, 0), w = centered(1, node.input(1).rank());
    return exact_in_floats(x, static_extent(w, axis_range(1, w.rank())),
                           [&](Term digit) { return digit.through(with_window_of<ops::Conv>(*node), w.value()); });
  }
};

/// qlinear_matmul(a, b) = saturate(round(matmul_integer(a, b) a_scale b_scale / y_scale) + y_zero)
struct QLinearMatMulViaInteger {
  using emits = OpSet<ops::MatMulInteger, ops::Mul, ops::Div, ops::Round, ops::Add, ops::Clip, ops::Cast, ops::Reshape,
                      ops::Unsqueeze>;
  static Replacement apply(Builder<emits>& b, Node<ops::QLinearMatMul> node) {
    using namespace math;
    const auto sums = Term(b, node.input(0)).through(ops::MatMulInteger{}, node.input(3), node.input(2), node.input(5));
    const auto by_row = of_matrix(sums.beside(node.input(1)).as(f32), node, 3, true);
    return requantized(sums, by_row * of_matrix(sums.beside(node.input(4)).as(f32), node, 3, false), node);
  }
};

/// qlinear_conv(x, w) = saturate(round((conv_integer(x, w) + bias) x_scale w_scale / y_scale) + y_zero)
struct QLinearConvViaInteger {
  using emits = OpSet<ops::ConvInteger, ops::Mul, ops::Div, ops::Round, ops::Add, ops::Clip, ops::Cast, ops::Reshape,
                      ops::Unsqueeze>;
  static Replacement apply(Builder<emits>& b, Node<ops::QLinearConv> node) {
    using namespace math;
    const Term x(b, node.input(0));
    auto sums = x.through(with_window_of<ops::ConvInteger>(*node), node.input(3), node.input(2), node.input(5));
    if (node.input(8)) sums = sums + lined_up(x.beside(node.input(8)), 1, x.rank());
    const auto by_channel = whole_or_along(x.beside(node.input(4)), 1, x.rank());
    return requantized(sums, whole_or_along(x.beside(node.input(1)), 0, 0) * by_channel, node);
  }
};

}  // namespace opmap::rules
