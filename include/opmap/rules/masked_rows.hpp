#pragma once

// Rows of attention scores in which a mask hides every key.

#include <cmath>
#include <optional>

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

/// True only if every element that x may have passes.
inline bool holds_only(Value x, FunctionRef<bool(double)> passes, int depth = 8) {
  if (x.is_constant()) return constant_where(x, passes);
  const std::optional<AnyNode> node = depth > 0 ? x.producer() : std::nullopt;
  if (!node) return false;
  if (node->is<ops::Where>())
    return holds_only(node->input(1), passes, depth - 1) && holds_only(node->input(2), passes, depth - 1);
  return only(Work::selects, *node) && holds_only(node->input(0), passes, depth - 1);
}

inline bool may_hold(Value x, double number) {
  return !holds_only(x, [&](double element) { return element != number; });
}

/// The mask, with the lowest float raised by one step. ONNX Runtime 1.32's Attention takes that float for minus
/// infinity, and gives zeros for a row of it, where the steps give the mean of the values.
inline Value above_lowest(Builder<OpSet<ops::Equal, ops::Where>> b, Value mask) {
  const double lowest = -largest_finite(mask.dtype());
  if (!b.has_quirk(Quirk::attention_hides_lowest) || !may_hold(mask, lowest) || b.may_assume(Assumption::visible_key))
    return mask;
  const double step = std::ldexp(lowest, -static_cast<int>(significant_bits(mask.dtype())));
  return where(equal(b.term(mask), lowest), lowest - step, mask);
}

}  // namespace opmap::rules
