#pragma once

// Without XNNPACK, ADD, SUB, MUL and DIV turn infinity into the largest float, and MAXIMUM drops NaN. Where a model
// shows that it counts on them, its nodes take forms that keep them, such as SUM and REDUCE_PROD.

#include <cmath>
#include <string>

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
  if (value.is_constant()) return value.constant().has_infinity();
  const std::optional<AnyNode> node = value.producer();
  if (!node) return false;
  if (query::is_any<ops::Reciprocal, ops::Pow, Pow, ops::Log, Log>(*node)) return has_zero(node->input(0));
  const bool hands_on =
      query::only(Work::merges, *node) || query::stands_for<ops::Where>(*node) ||
      query::is_any<ops::Cast, Cast, ops::Neg, Neg, ops::Add, ops::ReduceSum, Sum, ops::ReduceProd, ReduceProd>(*node);
  const int step = node->input_count() > 1 && query::is_elementwise(*node) ? 3 : 1;  // The search branches there.
  return hands_on && depth >= step &&
         lists::any_of(node->inputs(), [&](Value input) { return has_infinity(input, depth - step); });
}

/// As IsInf does, or a comparison with the largest float.
inline bool tests_for_infinity(const AnyNode& node, Value) {
  const auto is_extreme = [](Value x) {
    return is_float(x.dtype()) && std::fabs(query::single_number(x).value_or(0)) >= query::largest_finite(f32);
  };
  const bool compares = query::is_any<ops::Equal, ops::Less, ops::Greater, Equal, Less, Greater>(node);
  return node.is<ops::IsInf>() || (compares && lists::any_of(node.inputs(), is_extreme));
}

/// These ops are defined at their poles, through which their decompositions go.
inline bool has_poles(const AnyNode& node) {
  const std::string op = node.source_op_name();
  return op == ops::Log1p::schema.name || op == ops::Expm1::schema.name || op == ops::LogCumSumExp::schema.name;
}

inline bool meets_infinity(const AnyNode& node) {
  if (!is_float(node.output().dtype())) return false;
  if (node.is<ops::Div>() && has_zero(node.input(1))) return true;
  return lists::any_of(node.inputs(), [](Value input) { return has_infinity(input); }) || has_poles(node) ||
         query::flows_into(
             node.output(), [](const AnyNode& step) { return query::is_any<ops::Abs, ops::Neg>(step); },
             &tests_for_infinity);
}

inline constexpr Limit finite =
    limit::where("it does not meet infinity", [](const AnyNode& node) { return !meets_infinity(node); });

/// x + y = reduce_sum(stack(x, y)), and x y = reduce_prod(stack(x, y)), where they meet infinity
template <class Op, class Reduce>
struct AsReduction {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<OpSet<Reduce, ops::Expand, ops::Unsqueeze>, SizeOps>;
  static Replacement apply(Builder<emits>& b, Node<Op> node) {
    if (!meets_infinity(node)) return refuse("it does not meet infinity");
    const Value y = node.output();
    const auto layer_of = [&](Value x) {
      return b.term(same_shape(x, y) ? x : b(ops::Expand{}, x, b.shape(y.shape()))).unsqueeze({0});
    };
    return concat(0, {layer_of(node.input(0)), layer_of(node.input(1))}).through(Reduce{.keepdims = 0}, Ints{0});
  }
};

}  // namespace opmap::litert
