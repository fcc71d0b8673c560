#pragma once

// Without XNNPACK, ADD, SUB, MUL and DIV turn infinity into the largest float. SUM does not.

#include <cmath>

#include "opmap/litert/builtins.hpp"

namespace opmap::litert {

/// Whether it is a constant with a zero, however moved.
inline bool has_zero(Value value) {
  while (value.producer() && query::only(Work::selects, *value.producer())) value = value.producer()->input(0);
  return value.is_constant() && !query::constant_where(value, [](double x) { return x != 0; });
}

/// Whether it gets an infinity from a constant of the model, as a mask does.
inline bool has_infinity(Value value, int depth = 12) {
  if (!value || !is_float(value.dtype())) return false;
  if (value.is_constant()) return !query::constant_where(value, [](double x) { return !std::isinf(x); });
  const std::optional<AnyNode> node = value.producer();
  if (!node) return false;
  if (query::is_any<ops::Reciprocal, ops::Pow, Pow, ops::Log, Log>(*node)) return has_zero(node->input(0));
  const bool hands_on = query::only(Work::merges, *node) || query::stands_for<ops::Where>(*node) ||
                        query::is_any<ops::Cast, Cast, ops::Neg, Neg, ops::Add, ops::ReduceSum, Sum>(*node);
  const int step = node->input_count() > 1 && query::is_elementwise(*node) ? 3 : 1;  // The search branches there.
  return hands_on && depth >= step &&
         lists::any_of(node->inputs(), [&](Value input) { return has_infinity(input, depth - step); });
}

inline bool reads_infinity(const AnyNode& node) {
  return lists::any_of(node.inputs(), [](Value input) { return has_infinity(input); });
}

inline constexpr Limit finite_operands =
    limit::where("no operand holds infinity", [](const AnyNode& node) { return !reads_infinity(node); });

inline constexpr Limit finite_quotient =
    limit::where("it does not divide infinity, nor by zero", [](const AnyNode& node) {
      return !is_float(node.output().dtype()) || (!has_infinity(node.input(0)) && !has_zero(node.input(1)));
    });

/// x + y = reduce_sum(stack(x, y)), where one holds infinity
struct AddAsReduceSum {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<OpSet<ops::ReduceSum, ops::Expand, ops::Unsqueeze>, SizeOps>;
  static Replacement apply(Builder<emits>& b, Node<ops::Add> add) {
    if (!reads_infinity(add)) return refuse("no operand holds infinity");
    const Value y = add.output();
    const auto layer_of = [&](Value x) {
      return b.term(same_shape(x, y) ? x : b(ops::Expand{}, x, b.shape(y.shape()))).unsqueeze({0});
    };
    return concat(0, {layer_of(add.input(0)), layer_of(add.input(1))}).sum({0});
  }
};

}  // namespace opmap::litert
