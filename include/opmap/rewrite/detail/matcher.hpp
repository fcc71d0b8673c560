#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/detail/infer_types.hpp"
#include "opmap/ops/ops.hpp"
#include "opmap/rewrite/detail/arithmetic.hpp"
#include "opmap/rewrite/detail/outline.hpp"
#include "opmap/rewrite/match.hpp"

namespace opmap::detail {

/// Where the attempt that came furthest failed.
struct NearestMiss {
  std::size_t progress = 0;
  std::string reason;
  std::string root;  ///< The node at which it started.

  [[nodiscard]] bool is_beaten_by(std::size_t reached) const { return reason.empty() || reached > progress; }

  void offer(std::size_t reached, const AnyNode& start, std::string why) {
    if (is_beaten_by(reached)) *this = {reached, std::move(why), start.label()};
  }
};

/// Adds the ops at which a pattern can start. False if that is any op.
inline bool list_root_ops(const PatternStep* step, std::vector<OpId>& roots) {
  using Kind = PatternStep::Kind;
  if (step->kind == Kind::any_op) return false;
  const auto add = [&](OpId op) {
    if (!is_in(roots, op)) roots.push_back(op);
    return true;
  };
  if (step->kind == Kind::op) return add(step->op);
  if (step->kind == Kind::arithmetic) return all_of(arithmetic_op_ids, add);
  if (step->kind == Kind::casts) add(op_id<ops::Cast>);
  for (const PatternStep* child = step + 1; child != step + step->size; child += child->size) {
    if (!list_root_ops(child, roots)) return false;
  }
  return true;
}

/// Finds each way in which a pattern matches at a node, by backtracking. It recurses only as deep as the pattern.
class Matcher {
 public:
  /// Returns true to end the search. It may change the graph only then.
  using Accept = std::function<bool(const MatchData&)>;

  Matcher(const Store& store, Accept accept) : accept_(std::move(accept)) { match_.store = &store; }

  bool search(const PatternStep* pattern, NodeId root, NearestMiss* nearest) {
    const AnyNode node(*match_.store, root);
    const bool is_node = pattern->kind == Kind::op || pattern->kind == Kind::any_op;
    if (nearest == nullptr && !(is_node ? fits_outline(*pattern, *match_.store, Access::data(node))
                                        : fits_outline(*pattern, *match_.store, node.output().id())))
      return false;
    match_.bindings.clear();
    match_.nodes.clear();
    match_.exported.clear();
    root_ = root;
    miss_ = nearest;
    progress_ = 0;
    return is_node ? match_node(pattern, node, nullptr) : match_value({pattern, node.output()});
  }

 private:
  using Kind = PatternStep::Kind;
  static constexpr int max_casts = 4;

  /// A value that a step has yet to match. The goals form a list on the call stack.
  struct Goal {
    const PatternStep* step = nullptr;
    Value value;
    std::int64_t sibling_rank = 0;  ///< A rank that the operands beside it are known to reach.
    const Goal* next = nullptr;
    bool only_checks = false;  ///< The step is a predicate whose pattern has matched.
    mutable bool is_reached = false;
  };

  template <class Describe>
  bool miss(const Describe& describe) {
    if (miss_ != nullptr && miss_->is_beaten_by(progress_))
      miss_->offer(progress_, AnyNode(*match_.store, root_), describe());
    return false;
  }

  bool solve(const Goal* goal) {
    if (goal == nullptr) return is_exclusive() && accept_(match_);
    goal->is_reached = true;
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
    const Goal inner{goal.step + 1, value, goal.sibling_rank, goal.next};
    if (step.kind == Kind::either) return match_any_alternative(step, inner);
    if (!value) return miss([] { return "an input that the pattern needs is omitted"; });
    if (step.kind == Kind::attribute) return match_value(inner);
    if (step.kind == Kind::named) return match_named(step, inner);
    if (step.kind == Kind::casts) return match_behind_casts(step, inner, max_casts);
    if (step.kind == Kind::arithmetic) return match_arithmetic(goal);
    if (step.kind == Kind::predicate) {
      if (goal.only_checks) return holds(step, value) && solve(goal.next);
      const Goal check{goal.step, value, 0, goal.next, true};
      return match_value({inner.step, value, goal.sibling_rank, &check});
    }
    if (step.kind == Kind::scalar) return is_scalar(goal) && solve(goal.next);
    if (step.kind == Kind::constant && !value.is_constant()) {
      return miss([&] { return cat('"', step.capture, "\" is not a constant"); });
    }
    if (step.kind == Kind::constant && repeats_constant(step.capture, value)) return solve(goal.next);
    if (step.kind == Kind::value || step.kind == Kind::constant) {
      return bind(step.capture, value.id(), [&] { return solve(goal.next); });
    }
    const auto producer = value.producer();
    if (!producer || producer->output(step.result) != value) {
      return miss([&] {
        return cat(value.label(), " is not ", step.result == 0 ? "the first result" : cat("result ", step.result),
                   " of ", step.kind == Kind::op ? step.subject : "a node");
      });
    }
    return match_node(goal.step, *producer, goal.next);
  }

  bool match_any_alternative(const PatternStep& step, Goal goal) {
    const NodeId producer = goal.value ? match_.store->value(goal.value.id()).producer : boundary;
    const OpId op = match_.store->node(producer).descriptor->id;
    for (; goal.step != &step + step.size; goal.step += goal.step->size) {
      if (miss_ == nullptr && goal.step->kind == Kind::op && goal.step->op != op) continue;
      if (match_value(goal)) return true;
    }
    return false;
  }

  bool match_named(const PatternStep& step, const Goal& inner) {
    if (step.exports) match_.exported.push_back(inner.value.id());
    if (bind(step.capture, inner.value.id(), [&] { return match_value(inner); })) return true;
    if (step.exports) match_.exported.pop_back();
    return false;
  }

  bool match_arithmetic(const Goal& goal) {
    const PatternStep* step = goal.step;
    std::size_t fewest = 0;
    for (const PatternStep* child = step + 1; child != step + step->size; child += child->size)
      fewest += child->kind == Kind::maybe ? 0 : 1;
    const auto match_operands = [&](const Values& found) {
      if (found.size() < fewest) return false;
      const auto id_at = [&](std::size_t k) { return k < found.size() ? found[k].id() : no_value; };
      if (miss_ == nullptr && !each_child_fits_some(*step, *match_.store, step->children, id_at)) return false;
      Values operands = found;
      operands.resize(step->children);
      return assign(step, step->children, operands, true, goal.next);
    };
    return (landmarks_.is_near(*step, goal.value) &&
            ArithmeticCuts(*step, goal.value, match_, match_operands).search()) ||
           miss([&] { return cat(goal.value.label(), " is no arithmetic on the pattern's operands"); });
  }

  /// Behind as many as there are first.
  bool match_behind_casts(const PatternStep& step, const Goal& inner, int casts_left) {
    const auto cast = inner.value.produced_by<ops::Cast>();
    if (cast && casts_left > 0 && is_float(inner.value.dtype()) && is_float(cast->input(0).dtype())) {
      match_.nodes.push_back({cast->id(), step.may_be_shared});
      if (match_behind_casts(step, {inner.step, cast->input(0), inner.sibling_rank, inner.next}, casts_left - 1))
        return true;
      match_.nodes.pop_back();
    }
    return match_value(inner);
  }

  bool holds(const PatternStep& step, Value value) {
    const auto requirement = [&] { return cat("of ", value.label(), " the pattern requires that ", step.subject); };
    try {
      return step.holds(value) || miss(requirement);
    } catch (const Error& error) {
      return miss([&] { return cat(requirement(), ", but ", error.what()); });
    }
  }

  bool has_tested_attributes(const PatternStep* op, const AnyNode& node) {
    if (op->tested_attributes == 0) return true;
    const Attributes attributes = node.attributes();
    for (const PatternStep* test = op - op->tested_attributes; test != op; ++test) {
      const AttributeValue* found = find_attribute(attributes, test->subject);
      if (found == nullptr) return miss([&] { return cat(node.label(), " has no ", test->subject); });
      const Attribute wanted{{}, wanted_value(*test, kind_of(*found))};
      if (wanted == Attribute{{}, *found}) continue;
      return miss(
          [&] { return cat(node.label(), " has ", test->subject, '=', show(*found), ", not ", show(wanted.value)); });
    }
    return true;
  }

  static AttributeValue wanted_value(const PatternStep& test, AttributeKind kind) {
    if (kind == AttributeKind::integer) return static_cast<std::int64_t>(test.number);
    if (kind == AttributeKind::real) return static_cast<float>(test.number);
    if (kind == AttributeKind::string) return std::string(test.text);
    return Ints(test.list.begin(), test.list.end());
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

  /// Exporters often store one number once for each use.
  [[nodiscard]] bool repeats_constant(std::string_view name, Value value) const {
    const Value earlier(*match_.store, name.empty() ? no_value : match_.id_of(name));
    return earlier.is_constant() && earlier.constant() == value.constant();
  }

  bool match_node(const PatternStep* step, const AnyNode& node, const Goal* next) {
    if (step->kind == Kind::op && Access::data(node).descriptor->id != step->op) {
      return miss([&] { return cat(node.label(), " is not ", step->subject); });
    }
    ++progress_;
    match_.nodes.push_back({node.id(), step->may_be_shared});
    const bool solved = has_tested_attributes(step, node) && (!step->capture.empty() || is_closed(*step, node)) &&
                        bind(step->capture, node.id(), [&] { return match_inputs(step, node, next); });
    --progress_;
    if (!solved) match_.nodes.pop_back();
    return solved;
  }

  bool is_closed(const PatternStep& step, const AnyNode& node) {
    const auto unexpected = [&](const std::string& what) {
      return miss([&] { return cat(node.label(), " has ", what, ", and the pattern does not capture it"); });
    };
    if (node.input_count() > step.children && rest_of(&step) == nullptr) return unexpected("more inputs");
    if (node.body_count() > 0) return unexpected("subgraphs");
    for (std::size_t k = 1; k < node.output_count(); ++k) {
      if (node.output(k) || node.schema().outputs.back().repeats()) return unexpected("more outputs");
    }
    Attributes changed = changed_attributes(node);
    for (const PatternStep* test = &step - step.tested_attributes; test != &step; ++test) {
      drop_if(changed, [&](const Attribute& attribute) { return attribute.name == test->subject; });
    }
    return changed.empty() || unexpected(changed[0].name + "=" + show(changed[0].value));
  }

  bool match_inputs(const PatternStep* step, const AnyNode& node, const Goal* next) {
    if (step->children == 0) return solve(next);
    Values operands = node.inputs();
    if (const PatternStep* rest = rest_of(step)) return match_with_rest(step, *rest, node, next);
    if (step->regroups) return regroup(step, operands, 0, next);
    const bool permutes = node.schema().commutative && operands.size() == step->children;
    if (operands.size() < step->children) operands.resize(step->children);
    return assign(step, step->children, operands, permutes && operands.size() <= max_regrouped_operands, next);
  }

  static const PatternStep* rest_of(const PatternStep* op) {
    const PatternStep* last = op + 1;
    for (std::size_t k = 1; k < op->children; ++k) last += last->size;
    return op->children > 0 && last->kind == Kind::rest ? last : nullptr;
  }

  bool match_with_rest(const PatternStep* step, const PatternStep& rest, const AnyNode& node, const Goal* next) {
    const MatchData::Binding binding{rest.capture, node.id(), step->children - 1};
    const MatchData::Binding* earlier = match_.find(rest.capture);
    if (earlier != nullptr && match_.rest_of(earlier) != match_.rest_of(&binding))
      return miss([&] { return cat('"', rest.capture, "\" stands for two different things"); });
    Values leading = node.inputs();
    leading.resize(binding.first);
    match_.bindings.push_back(binding);
    if (leading.empty() ? solve(next) : assign(step, leading.size(), leading, false, next)) return true;
    match_.bindings.pop_back();
    return false;
  }

  /// Tries each way to open operands from `first` on that are the same op, until there are as many as the step has.
  bool regroup(const PatternStep* step, const Values& operands, std::size_t first, const Goal* next) {
    if (operands.size() == step->children) return assign(step, step->children, operands, true, next);
    for (std::size_t k = first; k < operands.size(); ++k) {
      const auto inner = operands[k].producer();
      if (!inner || Access::data(*inner).descriptor->id != step->op || inner->input_count() != 2) continue;
      Values opened = operands;
      opened[k] = inner->input(1);
      opened.insert(opened.begin() + static_cast<std::ptrdiff_t>(k), inner->input(0));
      match_.nodes.push_back({inner->id(), step->may_be_shared});
      if (regroup(step, opened, k, next)) return true;
      match_.nodes.pop_back();
    }
    return miss([&] { return cat("the ", step->subject, " has fewer than ", step->children, " operands"); });
  }

  /// Matches the first `count` children of the step.
  bool assign(const PatternStep* step, std::size_t count, const Values& operands, bool permutes, const Goal* next) {
    std::int64_t rank = 0;
    for (const Value operand : operands) {
      const bool is_one_number = operand.is_constant() && operand.constant().size() == 1;
      if (operand && operand.has_rank() && !is_one_number) rank = std::max(rank, operand.rank());
    }
    std::vector<std::size_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::vector<Goal> goals(count);
    do {
      const PatternStep* child = step + 1;
      for (std::size_t k = 0; k < goals.size(); ++k, child += child->size) {
        goals[k] = {child, operands[order[k]], rank, k + 1 < goals.size() ? &goals[k + 1] : next};
      }
      // Orders that only swap omitted operands among themselves are the same.
      if (!keeps_omitted_in_order(operands, order)) continue;
      if (solve(goals.data())) return true;
      // Orders that differ only at goals which were not reached fail alike, so it skips to the last of them.
      const auto unreached =
          std::find_if(goals.begin(), goals.end(), [](const Goal& goal) { return !goal.is_reached; });
      std::sort(order.begin() + (unreached - goals.begin()), order.end(), std::greater());
    } while (permutes && std::next_permutation(order.begin(), order.end()));
    return false;
  }

  static bool keeps_omitted_in_order(const Values& operands, const std::vector<std::size_t>& order) {
    std::size_t last = 0;
    for (const std::size_t k : order) {
      if (!operands[k] && std::exchange(last, k) > k) return false;
    }
    return true;
  }

  /// Whether the nodes below the root die with it. Otherwise their work would be done twice.
  bool is_exclusive() {
    const auto is_matched = [&](Use use) {
      return any_of(match_.nodes, [&](const auto& node) { return node.id == use.node; });
    };
    for (std::size_t k = 1; k < match_.nodes.size(); ++k) {
      if (match_.nodes[k].may_be_shared) continue;
      const AnyNode node(*match_.store, match_.nodes[k].id);
      for (const Value output : node.outputs()) {
        if (!output || count_of(match_.exported, output.id()) > 0) continue;
        const std::vector<Use>& uses = Access::data(output).uses;
        if (all_of(uses, is_matched)) continue;
        ++progress_;
        miss([&] { return cat("the result of ", node.label(), " is also used elsewhere"); });
        --progress_;
        return false;
      }
    }
    return true;
  }

  Accept accept_;
  Landmarks landmarks_;
  NearestMiss* miss_ = nullptr;
  NodeId root_ = boundary;
  MatchData match_;
  std::size_t progress_ = 0;
};

}  // namespace opmap::detail
