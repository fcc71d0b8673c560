#pragma once

// The part of the matcher that finds where an `arithmetic` expression may end.

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "opmap/core/function_ref.hpp"
#include "opmap/core/lists.hpp"
#include "opmap/rewrite/expression.hpp"
#include "opmap/rewrite/match.hpp"

namespace opmap::detail {

inline constexpr std::array arithmetic_op_ids{op_id<ops::Add>,  op_id<ops::Sub>, op_id<ops::Mul>,
                                              op_id<ops::Div>,  op_id<ops::Neg>, op_id<ops::Reciprocal>,
                                              op_id<ops::Sqrt>, op_id<ops::Pow>, op_id<ops::Cast>};

/// Adds the ops that a pattern's first operand may start with, once past all arithmetic. False if that is any op.
inline bool list_landmarks(const PatternStep* step, std::vector<OpId>& landmarks) {
  using Kind = PatternStep::Kind;
  const bool is_binary_arithmetic = step->op == op_id<ops::Add> || step->op == op_id<ops::Sub> ||
                                    step->op == op_id<ops::Mul> || step->op == op_id<ops::Div>;
  if (step->kind == Kind::op && (step->children == 0 || !is_binary_arithmetic)) {
    landmarks.push_back(step->op);
    return true;
  }
  if (step->children == 0 || step->kind == Kind::maybe) return false;
  if (step->kind != Kind::either) return list_landmarks(step + 1, landmarks);
  for (const PatternStep* child = step + 1; child != step + step->size; child += child->size) {
    if (!list_landmarks(child, landmarks)) return false;
  }
  return true;
}

/// Whether such an op is near, breadth first through arithmetic. This spares most sums and products the search below.
inline bool is_near_a_landmark(const std::vector<OpId>& landmarks, Value value) {
  const Store& store = Access::store(value);
  constexpr std::size_t most = 48;
  std::array<NodeId, most> queue{store.value(value.id()).producer};
  std::size_t size = queue[0] == boundary ? 0 : 1;
  for (std::size_t k = 0, depth = 0, level_end = size; k < size && depth <= max_arithmetic_nodes;) {
    const NodeData& node = store.node(queue[k]);
    if (is_in(landmarks, node.descriptor->id)) return true;
    if (is_in(arithmetic_op_ids, node.descriptor->id)) {
      for (const Operand operand : node.operands) {
        const NodeId next = operand.value == no_value ? boundary : store.value(operand.value).producer;
        const NodeId* first = queue.data();
        if (next != boundary && size < most && std::find(first, first + size, next) == first + size)
          queue[size++] = next;
      }
    }
    if (++k < level_end) continue;
    level_end = size;
    ++depth;
  }
  return false;
}

/// The landmarks of the steps that were asked about, for one sweep. An op that it brings in counts from the next on.
class Landmarks {
 public:
  bool is_near(const PatternStep& step, Value value) {
    auto known = lists_.begin();
    while (known != lists_.end() && known->step != &step) ++known;
    if (known == lists_.end()) {
      known = lists_.insert(known, List{&step});
      known->is_any_op = !list_landmarks(&step, known->ops);
      if (ops_in_graph_.empty()) list_ops(Access::store(value));
      drop_if(known->ops, [&](OpId op) { return !is_in(ops_in_graph_, op); });
    }
    return known->is_any_op || (!known->ops.empty() && is_near_a_landmark(known->ops, value));
  }

 private:
  struct List {
    const PatternStep* step;
    std::vector<OpId> ops{};
    bool is_any_op = false;
  };

  void list_ops(const Store& store) {
    for (const NodeId id : store.node_ids()) {
      if (!is_in(ops_in_graph_, store.node(id).descriptor->id)) ops_in_graph_.push_back(store.node(id).descriptor->id);
    }
  }

  std::vector<OpId> ops_in_graph_;
  std::vector<List> lists_;
};

/// The ways to see a value as arithmetic on a few operands, the longest expression first.
class ArithmeticCuts {
 public:
  /// `accept(operands)` finds the expression's nodes in the match, and returns true to end the search.
  ArithmeticCuts(const PatternStep& step, Value result, MatchData& match, FunctionRef<bool(const Values&)> accept)
      : step_(step), result_(result), match_(match), accept_(accept), first_node_(match.nodes.size()) {}

  bool search() { return search({result_}, {}); }

 private:
  /// The latest value goes first, so that all its users in the expression are known by then.
  bool search(Values pending, Values operands) {
    if (pending.empty()) return accept_(operands);
    const Store& store = *match_.store;
    const auto order_of = [&](Value each) { return store.node(store.value(each.id()).producer).order; };
    const auto latest =
        std::max_element(pending.begin(), pending.end(), [&](Value a, Value b) { return order_of(a) < order_of(b); });
    const Value value = *latest;
    pending.erase(latest);
    if (may_take_in(value)) {
      const AnyNode node = *value.producer();
      Values more = pending;
      for (const Value input : node.inputs()) {
        if (!is_lone_number(input) && !is_in(more, input)) more.push_back(input);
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
    return value == result_ || step_.may_be_shared || all_of(uses, [&](Use use) {
             return any_of(match_.nodes, [&](const MatchData::Matched& matched) { return matched.id == use.node; });
           });
  }

  const PatternStep& step_;
  Value result_;
  MatchData& match_;
  FunctionRef<bool(const Values&)> accept_;
  std::size_t first_node_;
};

}  // namespace opmap::detail
