#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "opmap/rewrite/io_casts.hpp"
#include "opmap/rewrite/language.hpp"

namespace opmap::rules {
namespace narrowing {

inline constexpr std::string_view rule_name = "NarrowIndices";

/// The narrow value behind a Cast that restores an input's old dtype, or that this rule has moved along.
inline Value narrow_form(Value wide) {
  const auto cast = wide.produced_by<ops::Cast>();
  if (!cast || !is_signed_integer(wide.dtype())) return {};
  const Value narrow = cast->input(0);
  const bool widens = is_integer(narrow.dtype()) && bit_width(narrow.dtype()) < bit_width(wide.dtype());
  const bool restores_input = cast->step() == Step::source && cast->source_op_name() == io_type_op;
  return widens && (restores_input || cast->made_by() == rule_name) ? narrow : Value();
}

/// Whether each integer result is one of its operands' elements, or does not share their dtype.
inline bool keeps_range(const AnyNode& node) {
  return (only(Work::compares, node) && !is_any<ops::ReduceMax, ops::ReduceMin>(node)) ||
         is_any<ops::OneHot, ops::Cast>(node);
}

inline bool is_index_arithmetic(const AnyNode& node) {
  return is_any<ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Mod, ops::Neg, ops::Abs, ops::CumSum, ops::ReduceSum,
                ops::ReduceMax, ops::ReduceMin>(node);
}

/// A quotient overflows only for a divisor of -1, and the extreme of no elements depends on the dtype.
inline bool may_overflow(const AnyNode& node) {
  if (is_any<ops::ReduceMax, ops::ReduceMin>(node)) return !never_empty(node.input(0));
  if (!is_any<ops::Div, ops::Mod>(node)) return true;
  return !node.input(1).is_constant() || is_in(constant_ints(node.input(1)), std::int64_t{-1});
}

inline std::string_view variable_at(std::span<const Port> ports, std::size_t position) {
  return port_at(ports, position)->type_variable;
}

/// Whether each element is known to be a size, or a small multiple or a sum of sizes. Sizes are taken to fit i32.
inline bool holds_sizes(Value value) {
  if (const auto range = value.produced_by<ops::Range>())
    return holds_sizes(range->input(0)) && holds_sizes(range->input(1));
  constexpr std::int64_t small = 1 << 15;
  if (value.is_constant()) return all_of(constant_ints(value), [](std::int64_t n) { return n > -small && n < small; });
  const auto is_about_a_size = [&](const Dim& element) {
    constexpr std::int64_t long_axis = 1 << 20, most_terms = 16;
    DimBindings sizes;
    for (const Dim& symbol : symbols_in(element)) sizes.emplace_back(symbol, long_axis / (std::ssize(sizes) + 1));
    const std::optional<std::int64_t> reach = substitute(element, sizes).constant();
    return reach && *reach > -most_terms * long_axis && *reach < most_terms * long_axis;
  };
  return value.type().contents && all_of(*value.type().contents, is_about_a_size);
}

inline Value narrowed_constant(Builder<OpSet<>> b, Value wide, DType dtype, bool may_overflow) {
  const Value narrow = b.compute(ops::Cast{.to = dtype}, wide);
  if (b.compute(ops::Cast{.to = wide.dtype()}, narrow).constant() != wide.constant())
    throw_unsupported(wide.constant(), " does not fit ", dtype);
  if (may_overflow && !constant_where(wide, [](double each) { return std::fabs(each) <= 0x1p15; }))
    throw_unsupported(wide.constant(), " is too large for an offset or a stride");
  return narrow;
}

}  // namespace narrowing

/// f(widen(x), c) = widen(f(x, c)), behind an input whose dtype the user has narrowed
struct NarrowIndices {
  static constexpr auto name = narrowing::rule_name;
  static constexpr auto pattern = any_node<"f">;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = AnyOp;

  static bool applies(const AnyNode& f) {
    for (std::size_t k = 0; k < f.input_count(); ++k) {
      if (narrowing::narrow_form(f.input(k))) return true;
    }
    return false;
  }

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode f = get<"f">(match);
    if (!applies(f)) return refuse("it reads no narrowed input");
    const bool is_arithmetic = narrowing::is_index_arithmetic(f);
    if (!is_arithmetic && !narrowing::keeps_range(f)) return refuse("it is no index arithmetic");
    Values inputs = f.inputs();
    const auto first = std::find_if(inputs.begin(), inputs.end(), narrowing::narrow_form);
    const DType wide = first->dtype();
    const DType dtype = narrowing::narrow_form(*first).dtype();
    const auto position = static_cast<std::size_t>(first - inputs.begin());
    const std::string_view variable = narrowing::variable_at(f.schema().inputs, position);
    if (variable.empty() || !port_at(f.schema().inputs, position)->types.tensors.contains(dtype))
      return refuse("its port does not take ", dtype);
    if (is_arithmetic && dtype != i32) return refuse("arithmetic would overflow ", dtype);
    const bool overflows = is_arithmetic && narrowing::may_overflow(f);
    if (overflows) b.assume(Assumption::int32_arithmetic);

    for (std::size_t k = 0; k < inputs.size(); ++k) {
      Value& input = inputs[k];
      if (!input || narrowing::variable_at(f.schema().inputs, k) != variable) continue;
      if (const Value narrow = narrowing::narrow_form(input); narrow && narrow.dtype() == dtype) {
        input = narrow;
      } else if (input.is_constant()) {
        input = narrowing::narrowed_constant(b, input, dtype, overflows);
      } else {
        if (dtype != i32 || !narrowing::holds_sizes(input)) return refuse(input.label(), " may not fit ", dtype);
        input = b(ops::Cast{.to = i32}, input);
      }
    }
    if (f.is<ops::Cast>() && f.output().dtype() == dtype) return inputs[0];
    Values results = b.like(f, inputs);
    for (std::size_t k = 0; k < results.size(); ++k) {
      if (narrowing::variable_at(f.schema().outputs, k) == variable) results[k] = b(ops::Cast{.to = wide}, results[k]);
    }
    return results;
  }
};

}  // namespace opmap::rules
