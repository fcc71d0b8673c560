#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "opmap/graph/infer_types.hpp"
#include "opmap/rewrite/match.hpp"

namespace opmap::detail {

/// Where the attempt that came furthest failed.
struct NearestMiss {
  std::size_t progress = 0;
  std::string reason;

  void offer(std::size_t reached, std::string why) {
    if (!reason.empty() && reached <= progress) return;
    progress = reached;
    reason = std::move(why);
  }
};

/// Finds each way in which a pattern matches at a node, by backtracking. It recurses only as deep as the pattern.
class Matcher {
 public:
  /// Returns true to end the search. It may change the graph only then.
  using Accept = std::function<bool(const MatchData&)>;

  Matcher(const Store& store, Accept accept, NearestMiss* miss) : accept_(std::move(accept)), miss_(miss) {
    match_.store = &store;
  }

  bool search(const PatternStep* pattern, NodeId root) {
    match_.bindings.clear();
    match_.nodes.clear();
    progress_ = 0;
    return match_node(pattern, AnyNode(*match_.store, root), nullptr);
  }

 private:
  using Kind = PatternStep::Kind;

  /// A value that a step has yet to match. The goals form a list on the call stack.
  struct Goal {
    const PatternStep* step = nullptr;
    Value value;
    std::int64_t sibling_rank = 0;  ///< A rank that the operands beside it are known to reach.
    const Goal* next = nullptr;
  };

  template <class Describe>
  bool miss(const Describe& describe) {
    if (miss_ != nullptr) miss_->offer(progress_, describe());
    return false;
  }

  bool solve(const Goal* goal) {
    if (goal == nullptr) return is_exclusive() && accept_(match_);
    ++progress_;
    const bool solved = match_value(*goal);
    --progress_;
    return solved;
  }

  bool match_value(const Goal& goal) {
    const PatternStep& step = *goal.step;
    const Value value = goal.value;
    if (step.kind == Kind::maybe) {
      return value ? match_value({goal.step + 1, value, goal.sibling_rank, goal.next})
                   : omit(goal.step + 1, goal.step + step.size, goal.next);
    }
    if (!value) return miss([] { return "an input that the pattern needs is omitted"; });
    if (step.kind == Kind::scalar) return is_scalar(goal) && solve(goal.next);
    if (step.kind == Kind::constant && !value.is_constant()) {
      return miss([&] { return cat('"', step.capture, "\" is not a constant"); });
    }
    if (step.kind == Kind::value || step.kind == Kind::constant) {
      return bind(step.capture, value.id(), [&] { return solve(goal.next); });
    }
    const auto producer = value.producer();
    if (!producer || producer->output(0) != value) {
      return miss([&] {
        return cat(value.label(), " is not the first result of ", step.kind == Kind::op ? step.op_name : "a node");
      });
    }
    return match_node(goal.step, *producer, goal.next);
  }

  /// Binds the captures of these steps to nothing, so that a name cannot be omitted here and present elsewhere.
  bool omit(const PatternStep* step, const PatternStep* end, const Goal* next) {
    return step == end ? solve(next) : bind(step->capture, no_value, [&] { return omit(step + 1, end, next); });
  }

  bool is_scalar(const Goal& goal) {
    const double number = goal.step->number;
    if (!goal.value.is_constant())
      return miss([&] { return cat(goal.value.label(), " is not the constant ", number); });
    const Tensor& tensor = goal.value.constant();
    const DType dtype = tensor.dtype();
    if (tensor.size() != 1 || !is_computable(dtype))
      return miss([&] { return cat(tensor, " is not the scalar ", number); });
    // A number that the dtype rounds to zero or infinity is no longer that number.
    const double rounded = is_float(dtype) ? round_to(dtype, number) : number;
    const bool survives = (rounded == 0) == (number == 0) && std::isinf(rounded) == std::isinf(number);
    if (!survives || tensor.at(0) != rounded)
      return miss([&] { return cat("the constant ", tensor, " is not ", number); });
    return goal.value.rank() <= goal.sibling_rank ||
           miss([&] { return cat("the constant ", goal.value.type(), " may raise the rank of the result"); });
  }

  template <class Continue>
  bool bind(std::string_view name, std::uint32_t id, const Continue& proceed) {
    if (name.empty()) return proceed();
    if (const auto* earlier = match_.find(name)) {
      return earlier->id == id ? proceed() : miss([&] { return cat('"', name, "\" stands for two different things"); });
    }
    match_.bindings.push_back({name, id});
    if (proceed()) return true;
    match_.bindings.pop_back();
    return false;
  }

  bool match_node(const PatternStep* step, const AnyNode& node, const Goal* next) {
    if (step->kind == Kind::op && Access::data(node).row->id != step->op) {
      return miss([&] { return cat(node.label(), " is not ", step->op_name); });
    }
    ++progress_;
    match_.nodes.push_back({node.id(), step->may_be_shared});
    const bool solved = (!step->capture.empty() || is_closed(*step, node)) &&
                        bind(step->capture, node.id(), [&] { return match_inputs(step, node, next); });
    --progress_;
    if (!solved) match_.nodes.pop_back();
    return solved;
  }

  bool is_closed(const PatternStep& step, const AnyNode& node) {
    const auto unexpected = [&](const std::string& what) {
      return miss([&] { return cat(node.label(), " has ", what, ", and the pattern does not capture it"); });
    };
    if (node.input_count() > step.children) return unexpected("more inputs");
    if (node.body_count() > 0) return unexpected("subgraphs");
    for (std::size_t k = 1; k < node.output_count(); ++k) {
      if (node.output(k) || node.schema().outputs.back().repeats()) return unexpected("more outputs");
    }
    const Attributes changed = changed_attributes(node);
    return changed.empty() || unexpected(changed[0].name + "=" + show(changed[0].value));
  }

  bool match_inputs(const PatternStep* step, const AnyNode& node, const Goal* next) {
    if (step->children == 0) return solve(next);
    Values operands = node.inputs();
    if (step->regroups) return regroup(step, operands, 0, next);
    const bool permutes = node.schema().commutative && operands.size() == step->children;
    if (operands.size() < step->children) operands.resize(step->children);
    return assign(step, operands, permutes && operands.size() <= max_regrouped_operands, next);
  }

  /// Tries each way to open operands from `first` on that are the same op, until there are as many as the step has.
  bool regroup(const PatternStep* step, const Values& operands, std::size_t first, const Goal* next) {
    if (operands.size() == step->children) return assign(step, operands, true, next);
    for (std::size_t k = first; k < operands.size(); ++k) {
      const auto inner = operands[k].producer();
      if (!inner || Access::data(*inner).row->id != step->op || inner->input_count() != 2) continue;
      Values opened = operands;
      opened[k] = inner->input(1);
      opened.insert(opened.begin() + static_cast<std::ptrdiff_t>(k), inner->input(0));
      match_.nodes.push_back({inner->id(), step->may_be_shared});
      if (regroup(step, opened, k, next)) return true;
      match_.nodes.pop_back();
    }
    return miss([&] { return cat("the ", step->op_name, " has fewer than ", step->children, " operands"); });
  }

  bool assign(const PatternStep* step, const Values& operands, bool permutes, const Goal* next) {
    std::int64_t rank = 0;
    for (const Value operand : operands) {
      const bool is_one_number = operand.is_constant() && operand.constant().size() == 1;
      if (operand && operand.has_rank() && !is_one_number) rank = std::max(rank, operand.rank());
    }
    std::vector<std::size_t> order(step->children);
    std::iota(order.begin(), order.end(), 0);
    std::vector<Goal> goals(step->children);
    do {
      const PatternStep* child = step + 1;
      for (std::size_t k = 0; k < goals.size(); ++k, child += child->size) {
        goals[k] = {child, operands[order[k]], rank, k + 1 < goals.size() ? &goals[k + 1] : next};
      }
      if (solve(goals.data())) return true;
    } while (permutes && std::next_permutation(order.begin(), order.end()));
    return false;
  }

  /// Whether the nodes below the root die with it. Otherwise their work would be done twice.
  bool is_exclusive() {
    const auto is_matched = [&](Use use) {
      return std::any_of(match_.nodes.begin(), match_.nodes.end(),
                         [&](const auto& node) { return node.id == use.node; });
    };
    for (std::size_t k = 1; k < match_.nodes.size(); ++k) {
      if (match_.nodes[k].may_be_shared) continue;
      const AnyNode node(*match_.store, match_.nodes[k].id);
      for (const Value output : node.outputs()) {
        if (!output) continue;
        const std::vector<Use>& uses = Access::data(output).uses;
        if (std::all_of(uses.begin(), uses.end(), is_matched)) continue;
        ++progress_;
        miss([&] { return cat("the result of ", node.label(), " is also used elsewhere"); });
        --progress_;
        return false;
      }
    }
    return true;
  }

  Accept accept_;
  NearestMiss* miss_;
  MatchData match_;
  std::size_t progress_ = 0;
};

}  // namespace opmap::detail
