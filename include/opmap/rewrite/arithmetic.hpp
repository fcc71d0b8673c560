#pragma once

// The part of the matcher that finds where an `arithmetic` expression may end.

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "opmap/rewrite/expression.hpp"
#include "opmap/rewrite/match.hpp"

namespace opmap::detail {

inline constexpr std::array arithmetic_op_ids{op_id<ops::Add>,  op_id<ops::Sub>, op_id<ops::Mul>,
                                              op_id<ops::Div>,  op_id<ops::Neg>, op_id<ops::Reciprocal>,
                                              op_id<ops::Sqrt>, op_id<ops::Pow>, op_id<ops::Cast>};

/// A quick look for the op that a pattern starts with. It spares most sums and products the search below.
/// False proves that there is no match; when `looks` run out, it gives true.
inline bool leads_to_first_op(const PatternStep* step, Value value, std::size_t depth, int& looks) {
  using Kind = PatternStep::Kind;
  if (--looks < 0 || !value || (step->kind != Kind::op && step->children == 0)) return true;
  if (step->kind == Kind::either) {
    for (const PatternStep* child = step + 1; child != step + step->size; child += child->size) {
      if (leads_to_first_op(child, value, depth, looks)) return true;
    }
    return false;
  }
  const std::optional<AnyNode> node = value.producer();
  if (step->kind == Kind::op) return node && Access::data(*node).row->id == step->op;
  if (leads_to_first_op(step + 1, value, max_arithmetic_nodes, looks)) return true;
  if (step->kind != Kind::arithmetic && step->kind != Kind::casts) return false;
  if (depth == 0 || !node || !is_arithmetic_node(*node)) return false;
  const Value second = node->input(1);
  return leads_to_first_op(step, node->input(0), depth - 1, looks) ||
         (second && leads_to_first_op(step, second, depth - 1, looks));
}

/// The ways to see a value as arithmetic on a few operands, the longest expression first.
class ArithmeticCuts {
 public:
  /// `accept(operands)` finds the expression's nodes in the match, and returns true to end the search.
  ArithmeticCuts(const PatternStep& step, Value result, MatchData& match, std::function<bool(Values)> accept)
      : step_(step), result_(result), match_(match), accept_(std::move(accept)), first_node_(match.nodes.size()) {}

  bool search() {
    int looks = 128;
    return leads_to_first_op(&step_, result_, max_arithmetic_nodes, looks) && search({result_}, {});
  }

 private:
  /// The latest value goes first, so that all its users in the expression are known by then.
  bool search(Values pending, Values operands) {
    if (pending.empty()) return accept_(std::move(operands));
    const auto latest = std::max_element(pending.begin(), pending.end(), [&](Value a, Value b) {
      return b.producer() && (!a.producer() || Access::data(*a.producer()).order < Access::data(*b.producer()).order);
    });
    const Value value = *latest;
    pending.erase(latest);
    if (may_take_in(value)) {
      const AnyNode node = *value.producer();
      Values more = pending;
      for (const Value input : node.inputs()) {
        if (!is_lone_number(input) && std::find(more.begin(), more.end(), input) == more.end()) more.push_back(input);
      }
      match_.nodes.push_back({node.id(), step_.may_be_shared});
      if (search(std::move(more), operands)) return true;
      match_.nodes.pop_back();
    }
    if (operands.size() == step_.children || match_.nodes.empty()) return false;  // the root is no operand
    operands.push_back(value);
    return search(std::move(pending), std::move(operands));
  }

  [[nodiscard]] bool may_take_in(Value value) const {
    const std::optional<AnyNode> node = value.producer();
    if (!node || !is_arithmetic_node(*node) || match_.nodes.size() - first_node_ == max_arithmetic_nodes) return false;
    const std::vector<Use>& uses = Access::data(value).uses;
    return value == result_ || step_.may_be_shared || std::all_of(uses.begin(), uses.end(), [&](Use use) {
             return std::any_of(match_.nodes.begin(), match_.nodes.end(),
                                [&](const MatchData::Matched& matched) { return matched.id == use.node; });
           });
  }

  const PatternStep& step_;
  Value result_;
  MatchData& match_;
  std::function<bool(Values)> accept_;
  std::size_t first_node_;
};

}  // namespace opmap::detail
