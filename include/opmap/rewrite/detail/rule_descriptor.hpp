#pragma once

// This header compiles rules and lowering patterns into descriptors.

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/builder.hpp"
#include "opmap/rewrite/match.hpp"
#include "opmap/rewrite/rule.hpp"

namespace opmap::detail {

struct RuleInfo {
  std::string name;
  Accuracy accuracy = Accuracy::rounding;
  Step step = Step::simplified;

  [[nodiscard, gnu::noinline]] bool is_enabled(const RuleOptions& options) const {
    const auto listed = [&](const Strings& names) { return is_in(names, name); };
    return !listed(options.skipped) && (accuracy != Accuracy::approximate || listed(options.allowed));
  }
};

/// All that plain code knows of a rule.
struct RuleDescriptor {
  RuleInfo info;
  const PatternStep* pattern = nullptr;
  Replacement (*apply)(BuilderBase& builder, const MatchData& match, const RuleOptions& options,
                       void* memory) = nullptr;
  bool (*applies)(const AnyNode& root, void* memory) = nullptr;
  std::shared_ptr<void> (*make_memory)(const Graph<>& graph) = nullptr;
  std::optional<OpId> product{};
  std::shared_ptr<void> state{};  ///< Of a rule that is made at run time: its `memory`, which owns its pattern.
};

/// A lowering pattern replaces a single node.
struct LoweringPattern {
  RuleInfo info;
  OpId op = 0;
  LoweringFn apply = nullptr;
  bool has_inverse = false;
  std::span<const OpId> emits{};
  bool is_special_case = false;  ///< It takes only a few forms of its op, such as Where on bool.
};

/// "acme::Fuse<opmap::ops::Relu>" gives "Fuse<Relu>".
inline std::string without_namespaces(std::string_view type) {
  std::string name;
  std::size_t word = 0;
  for (std::size_t k = 0; k < type.size(); ++k) {
    if (type.substr(k, 2) == "::") {
      name.resize(word);
      ++k;
    } else {
      name += type[k];
      if (type[k] == '<' || (type[k] == ' ' && k > 0 && type[k - 1] == ',')) word = name.size();
    }
  }
  return name;
}

template <class Rule>
constexpr Accuracy accuracy_of() {
  if constexpr (requires { Rule::accuracy; })
    return Rule::accuracy;
  else
    return Accuracy::rounding;
}

/// What rule_info needs, as a constant.
struct RuleLabel {
  std::string_view name;  ///< Empty for a rule that is named after its type.
  const char* signature;
  Accuracy accuracy;

  [[nodiscard, gnu::noinline]] RuleInfo info(Step step) const {
    return {name.empty() ? without_namespaces(type_in(signature)) : std::string(name), accuracy, step};
  }
};

template <class Rule>
constexpr RuleLabel label_of() {
  if constexpr (requires { Rule::name; })
    return {Rule::name, signature_with<void>(), accuracy_of<Rule>()};
  else
    return {{}, signature_with<Rule>(), accuracy_of<Rule>()};
}

template <class Rule>
RuleInfo rule_info(Step step) {
  return label_of<Rule>().info(step);
}

template <class Rule>
Replacement run_rule(BuilderBase& base, const MatchData& data, const RuleOptions&, [[maybe_unused]] void* memory) {
  Builder<typename Rule::emits> builder(base);
  const Match<typename decltype(Rule::pattern)::captures> match{data};
  if constexpr (requires { typename Rule::memory; })
    return Rule::apply(builder, match, *static_cast<typename Rule::memory*>(memory));
  else
    return Rule::apply(builder, match);
}

template <class Rule>
bool rule_applies(const AnyNode& root, [[maybe_unused]] void* memory) {
  if constexpr (requires { typename Rule::memory; })
    return Rule::applies(root, *static_cast<typename Rule::memory*>(memory));
  else
    return Rule::applies(root);
}

template <class Memory>
std::shared_ptr<void> make_rule_memory(const Graph<>& graph) {
  return std::make_shared<Memory>(graph);
}

constexpr bool names_a_node_and_a_value(std::span<const PatternStep> steps) {
  const auto is_node = [](const PatternStep& step) {
    return step.kind == PatternStep::Kind::op || step.kind == PatternStep::Kind::any_op;
  };
  for (const PatternStep& a : steps) {
    if (a.capture.empty() || !is_node(a)) continue;
    for (const PatternStep& b : steps) {
      if (!is_node(b) && a.capture == b.capture) return true;
    }
  }
  return false;
}

constexpr bool starts_with_a_node(const PatternStep* step) {
  if (step->kind == PatternStep::Kind::op || step->kind == PatternStep::Kind::any_op) return step->result == 0;
  if (step->kind == PatternStep::Kind::arithmetic) return true;
  for (const PatternStep* child = step + 1; child != step + step->size; child += child->size) {
    if (!starts_with_a_node(child)) return false;
  }
  return step->children > 0 && step->kind != PatternStep::Kind::maybe;
}

/// A RuleDescriptor as a constant: a list of rules is then data, and not code.
struct RuleEntry {
  RuleLabel label;
  const PatternStep* pattern;
  decltype(RuleDescriptor::apply) apply;
  decltype(RuleDescriptor::applies) applies = nullptr;
  decltype(RuleDescriptor::make_memory) make_memory = nullptr;
  std::optional<OpId> product{};
};

template <class Rule>
constexpr RuleEntry rule_entry() {
  static_assert(requires { typename Rule::emits; }, "opmap: a rule needs `using emits = OpSet<...>`");
  constexpr const auto& steps = Rule::pattern.steps;
  static_assert(starts_with_a_node(steps.data()), "opmap: a pattern starts with a node, such as is<Op>(...)");
  static_assert(
      accuracy_of<Rule>() != Accuracy::exact || !any_of(steps, [](const PatternStep& each) { return each.regroups; }),
      "opmap: a rule that regroups a sum or product changes the rounding, so it is not exact");
  static_assert(!names_a_node_and_a_value(steps), "opmap: the pattern gives a node and a value the same name");
  RuleEntry entry{label_of<Rule>(), steps.data(), &run_rule<Rule>};
  if constexpr (requires { Rule::applies; }) entry.applies = &rule_applies<Rule>;
  if constexpr (requires { typename Rule::memory; }) entry.make_memory = &make_rule_memory<typename Rule::memory>;
  if constexpr (requires { typename Rule::product; }) entry.product = op_id<typename Rule::product>;
  return entry;
}

template <class... Rule>
inline constexpr std::array<RuleEntry, sizeof...(Rule)> rule_entries{rule_entry<Rule>()...};

[[gnu::noinline]] inline void add_descriptors(std::vector<RuleDescriptor>& descriptors,
                                              std::span<const RuleEntry> entries, Step step) {
  for (const RuleEntry& each : entries)
    descriptors.push_back(
        {each.label.info(step), each.pattern, each.apply, each.applies, each.make_memory, each.product});
}

template <class... Rule>
std::vector<RuleDescriptor> rule_descriptors(Rules<Rule...>, Step step) {
  std::vector<RuleDescriptor> descriptors;
  add_descriptors(descriptors, rule_entries<Rule...>, step);
  return descriptors;
}

template <class Rule>
RuleDescriptor rule_descriptor(Step step) {
  return rule_descriptors(Rules<Rule>(), step)[0];
}

template <class Ops, class Op>
Op source_op_of(Replacement (*)(Builder<Ops>&, Node<Op>));

template <class Ops>
AnyOp source_op_of(Replacement (*)(Builder<Ops>&, const AnyNode&));

/// The signature of `apply` tells which op a lowering pattern replaces. It is AnyOp if that takes any node.
template <class Lowering>
using SourceOp = decltype(source_op_of(&Lowering::apply));

template <class Lowering>
concept SpecialCase = requires { requires Lowering::is_special_case; };

/// A LoweringPattern as a constant.
struct LoweringEntry {
  RuleLabel label;
  OpId op;
  LoweringFn apply;
  std::span<const OpId> emits;
  bool is_special_case = false;

  [[nodiscard, gnu::noinline]] LoweringPattern to_pattern(Step step) const {
    return {label.info(step), op, apply, false, emits, is_special_case};
  }
};

template <class Lowering, class Op = SourceOp<Lowering>>
inline constexpr LoweringEntry lowering_entry{label_of<Lowering>(), op_id<Op>, &run_lowering<Op, Lowering>,
                                              ids_in<typename Lowering::emits>, SpecialCase<Lowering>};

template <class Op, class Lowering>
LoweringPattern lowering_pattern(Step step) {
  LoweringPattern pattern = lowering_entry<Lowering, Op>.to_pattern(step);
  if constexpr (requires { Lowering::template invert<Op>; }) {
    pattern.has_inverse = true;
    pattern.info.name = cat(Op::schema.name, "To", Lowering::target_op::schema.name);
  }
  return pattern;
}

}  // namespace opmap::detail
