#pragma once

// What the formula of a value tells about its elements.

#include <cmath>

#include "opmap/core/lists.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/precision/detail/roles.hpp"

namespace opmap::detail::precision {

inline bool is_positive_constant(Value value) {
  return constant_where(value, [](double x) { return x > 0; });
}

/// A constant factor that leaves what has overflowed large enough to saturate a sigmoid.
inline bool is_sizable_constant(Value value) {
  return constant_where(value, [](double x) { return std::fabs(x) >= 0x1p-6; });
}

/// Whether it is made of `base` and constants, and so overflows only where that is far from 0.
inline bool is_polynomial_in(Value value, Value base, int depth = 0) {
  if (value == base || value.is_constant()) return true;
  const auto node = value.producer();
  if (!node || depth > 5) return false;
  if (!is_any<ops::Add, ops::Mul>(*node) && !(node->is<ops::Pow>() && is_positive_constant(node->input(1))))
    return false;
  return is_polynomial_in(node->input(0), base, depth + 1) && is_polynomial_in(node->input(1), base, depth + 1);
}

/// Whether an overflow of this input of an Add or Mul gives an infinity of the right sign: no inf * 0, no inf - inf.
inline bool passes_overflow_on(const AnyNode& node, std::size_t input) {
  if (!is_any<ops::Add, ops::Mul>(node)) return false;
  const Value x = node.input(input), other = node.input(1 - input);
  if (other.is_constant()) return node.is<ops::Add>() || is_sizable_constant(other);
  if (const auto scaled = other.produced_by<ops::Mul>(); scaled && node.is<ops::Mul>()) {
    for (std::size_t k = 0; k < 2; ++k) {
      if (is_sizable_constant(scaled->input(k)) && is_polynomial_in(x, scaled->input(1 - k))) return true;
    }
  }
  return is_polynomial_in(x, other);
}

/// Whether a 0 in this input gives an infinity or a NaN, or has an infinite slope.
inline bool has_pole_at_zero(const AnyNode& node, Role role, std::size_t input) {
  if (role.is<ops::Div, ops::Mod>()) return input == 1;
  if (role.is<ops::Pow>()) return input == 0 && (!is_positive_constant(node.input(1)) || is_root(node));
  return input == 0 && role.is<ops::Log, ops::Log1p, ops::Reciprocal, ops::ReduceLogSum, ops::Sqrt>();
}

inline bool is_square(const AnyNode& node) {
  if (node.is<ops::Mul>()) return node.input(0) == node.input(1);
  return node.is<ops::Pow>() && constant_where(node.input(1), [](double x) { return x == 2; });
}

inline bool is_never_negative(Value value, int depth = 0) {
  if (value.is_constant()) return constant_where(value, [](double x) { return x >= 0; });
  const auto node = value.producer();
  if (!node || depth > 5) return false;
  if (is_square(*node) || is_any<ops::Abs, ops::Exp, ops::ReduceL1, ops::ReduceL2, ops::ReduceSumSquare, ops::Relu,
                                 ops::Sigmoid, ops::Softmax, ops::Softplus, ops::Sqrt>(*node))
    return true;
  const auto holds_for = [&](std::size_t input) { return is_never_negative(node->input(input), depth + 1); };
  if (is_any<ops::Add, ops::Div, ops::Mul>(*node)) return holds_for(0) && holds_for(1);
  const bool pools =
      is_any<ops::AveragePool, ops::GlobalAveragePool, ops::ReduceMax, ops::ReduceMean, ops::ReduceSum>(*node);
  return (pools || only(Work::permutes, *node)) && holds_for(0);
}

/// Whether its terms may nearly cancel, which leaves only their last digits, as in 1 - x.
inline bool may_cancel(const AnyNode& node, Role role) {
  const auto is_magnitude = [](Value x) { return is_never_negative(x); };
  return role.is<ops::Sub>() || (role.is<ops::Add, ops::Sum>() && !all_of(node.inputs(), is_magnitude));
}

/// A layer without a negative weight, such as a mel filter bank. Unlike others, it keeps small elements small.
inline bool is_filter_bank(const AnyNode& node) {
  const auto is_filter = [](Value w) { return w.is_constant() && is_never_negative(w); };
  return is_any<ops::Conv, ops::Gemm, ops::MatMul>(node) && (is_filter(node.input(0)) || is_filter(node.input(1)));
}

/// Whether it is a step of a filter bank or the like, with no activation: noise in its input is still in its result.
inline bool is_part_of_a_filter(const AnyNode& node, Role role) {
  if (is_any<ops::Div, ops::Mul>(node))
    return is_square(node) || node.input(0).is_constant() || node.input(1).is_constant();
  return role.is_layer() || only(Work::measures, node) ||
         role.is<ops::Abs, ops::Add, ops::AveragePool, ops::Cast, ops::DFT, ops::LogSoftmax, ops::Neg, ops::Pow,
                 ops::ReduceL2, ops::ReduceMean, ops::ReduceSum, ops::ReduceSumSquare, ops::STFT, ops::Softmax,
                 ops::Sqrt, ops::Sub>();
}

/// Whether an epsilon in an input may be all that keeps the result from 0. A square is a risk of its own.
inline bool passes_epsilons_on(const AnyNode& node, Role role) {
  return is_neutral(node) ||
         (role.is<ops::Add, ops::AveragePool, ops::Div, ops::GlobalAveragePool, ops::Mean, ops::Mul, ops::Pow,
                  ops::ReduceMax, ops::ReduceMean, ops::ReduceMin, ops::ReduceSum, ops::Sqrt, ops::Sub, ops::Sum>() &&
          !is_power(node, role));
}

/// Whether whole numbers in give whole numbers out.
inline bool keeps_numbers_whole(const AnyNode& node, Role role) {
  return is_neutral(node) ||
         role.is<ops::Add, ops::Conv, ops::ConvTranspose, ops::CumSum, ops::Einsum, ops::Gemm, ops::MatMul, ops::Mul,
                 ops::OneHot, ops::Range, ops::ReduceSum, ops::Sub, ops::Sum>();
}

}  // namespace opmap::detail::precision
