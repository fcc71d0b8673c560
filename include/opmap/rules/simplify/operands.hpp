#pragma once

// What rules ask about a value: what it holds, where it comes from and where it goes.

#include <cmath>

#include "opmap/rewrite/language.hpp"

namespace opmap::rules::algebra {

/// From here on a float's steps are a sixteenth or more, so adding such a number is a way to round.
inline double coarse_magnitude(DType dtype) {
  return std::ldexp(1.0, static_cast<int>(significant_bits(is_float(dtype) ? dtype : f64)) - 5);
}

/// Whether it is soon rounded or compared, so that its last digit may decide a whole step, as in floor(n / 3 * 3).
inline bool last_digit_shows(Value value) {
  const auto passes = [](const AnyNode& user) { return is_elementwise(user) || user.is<ops::Concat>(); };
  return flows_into(value, passes, [](const AnyNode& user, Value) {
    return is_any<ops::Floor, ops::Ceil, ops::Round, ops::Mod, ops::Resize, ops::Range>(user) ||
           (is_elementwise(user) && user.output() && !is_float(user.output().dtype()));
  });
}

/// Whether it is cut to a whole number, at most scaled and shifted by constants, so that 3.9999998 for 4 gives 3.
inline bool is_soon_truncated(Value value) {
  const auto passes = [](const AnyNode& user) {
    return is_any<ops::Cast, ops::Neg, ops::Concat>(user) ||
           (is_any<ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Min, ops::Max, ops::Clip>(user) &&
            (user.input(0).is_constant() || user.input(1).is_constant()));
  };
  return flows_into(value, passes, [](const AnyNode& user, Value) {
    return is_any<ops::Floor, ops::Ceil, ops::Range>(user) ||
           (user.is<ops::Cast>() && is_integer(user.output().dtype()));
  });
}

inline bool reshapes_or_transposes(const AnyNode& node) {
  return only(Work::reshapes, node) || node.is<ops::Transpose>();
}

/// The product of x's sizes on the axes from `first` up to but not including `end`.
inline Dim symbolic_extent(Value x, std::int64_t first, std::int64_t end) {
  Dim product = 1;
  for (std::int64_t axis = first; axis < end; ++axis) product = product * x.dim(axis);
  return product;
}

/// The one integer of a constant scalar or list, such as a bound of a Slice.
inline std::optional<std::int64_t> single_integer(Value input, std::int64_t if_omitted) {
  if (!input) return if_omitted;
  if (!is_lone_number(input) || input.rank() > 1) return std::nullopt;
  return input.constant().at<std::int64_t>(0);
}

/// The number, if `operand` is a constant of one element that cannot raise the rank of `other`.
inline std::optional<double> scalar_beside(Value operand, Value other) {
  return is_lone_number(operand) && broadcasts_into(operand, other) ? single_number(operand) : std::nullopt;
}

/// Runtimes and later steps find a quantized op by the DequantizeLinear nodes that feed it.
inline bool is_dequantized(Value value) {
  if (comes_from<ops::Transpose>(value)) value = value.producer()->input(0);
  return comes_from<ops::DequantizeLinear>(value);
}

/// Whether a changed copy of this constant replaces it, or is small.
inline bool is_cheap_to_change(Value value) {
  return has_one_reader(value) || value.constant().byte_size() <= caps_of(value).max_folding_growth;
}

template <int Number>
struct IsAll {
  bool operator()(Value value) const { return uniform_value(value) == Number; }
};

inline constexpr auto all_zeros = where(var<"e">, "all of its elements are 0", IsAll<0>());
inline constexpr auto all_ones = where(var<"e">, "all of its elements are 1", IsAll<1>());

}  // namespace opmap::rules::algebra
