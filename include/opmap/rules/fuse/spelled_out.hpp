#pragma once

// What the fusions of spelled-out layers share: how close a number must be, and which Casts may go.

#include "opmap/rewrite/language.hpp"

namespace opmap::rules::spelled {

/// The layer's input, which a model in 16-bit floats may widen anew for each use.
inline constexpr auto layer_input = through_casts(var<"x">);

/// The relative error of a product of two rounded numbers. The constants of an f64 model have often been f32.
constexpr double rounding_of(DType dtype) {
  if (dtype == f16) return 1e-3;
  return dtype == bf16 ? 8e-3 : 2e-7;
}

/// The relative error of a number that is written with five decimals, such as 1.41421 or 0.79788.
constexpr double few_digits_of(DType dtype) { return dtype == f32 ? 8e-6 : rounding_of(dtype); }

inline Expression or_number(Value value, double number) { return value ? Expression(value) : Expression(number); }

/// The result of the first of the matched nodes. Throws if a step rounds more than its dtype does, which one op would
/// not do.
inline Value result_without_rounding(const std::vector<AnyNode>& matched, const Values& operands) {
  const Value result = matched[0].output();
  for (const AnyNode& step : matched) {
    const DType dtype = step.output().dtype();
    if (is_float(dtype) && !holds_all_of(dtype, result.dtype()))
      throw_unsupported("it rounds to ", dtype, " on the way");
  }
  for (const Value operand : operands) {
    if (operand && !holds_all_of(result.dtype(), operand.dtype()))
      throw_unsupported("it rounds ", operand.label(), " to ", result.dtype());
  }
  return result;
}

}  // namespace opmap::rules::spelled
