#pragma once

// An obstacle tells why the target refuses a node, and what the user can do about it.

#include <optional>
#include <string>

#include "opmap/core/lists.hpp"
#include "opmap/eval/detail/samples/input_sizes.hpp"
#include "opmap/lower/detail/diagnosis.hpp"
#include "opmap/lower/detail/legality.hpp"
#include "opmap/lower/report.hpp"

namespace opmap::detail {

inline std::string how_to_decompose(const AnyNode& node, const OpEntry* entry) {
  const std::string op = printable(node.op_name());
  if (node.opaque() != nullptr)
    return cat("describe ", op, " for --ops, starting with `opmap op new`; or in C++ give it a Decomposition");
  bool has_patterns = false;
  for (std::size_t tier = 0; entry != nullptr && tier < tier_count; ++tier) {
    for (const LoweringPattern& pattern : entry->patterns[tier]) {
      if (pattern.info.accuracy == Accuracy::approximate)
        return cat("try the approximate decomposition with --allow ", pattern.info.name,
                   ", or write a Decomposition of ", op);
      has_patterns = true;
    }
  }
  return cat(has_patterns ? "give the target what a decomposition needs, or " : "", "write a Decomposition of ", op);
}

inline std::string how_to_export(const AnyNode& node, const Violation& violation) {
  const auto is_dynamic = [](Value value) { return value && (!value.has_rank() || !static_sizes(value.shape())); };
  const Values inputs = node.inputs();
  switch (violation.cause) {
    case Violation::Cause::op: return cat("replace ", printable(node.op_name()), " in the source model");
    case Violation::Cause::opset: return "choose another --opset, or export for this one";
    case Violation::Cause::dtype:
      return "export with a dtype that the target takes, or change an input's with --io-type";
    case Violation::Cause::constant:
      return "export with that input as a constant, or fix the sizes behind it with --dim";
    case Violation::Cause::shape:
      if (any_of(inputs, is_dynamic)) return "export with static shapes, or fix them with --dim or --input-shape";
      break;
    case Violation::Cause::other: break;
  }
  return "change the layer in the source model so that it keeps the limit";
}

/// Quotes it, unless a shell takes it as it is.
inline std::string shell_word(std::string_view text) {
  constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/@=";
  std::string word = printable(text);
  if (word.find_first_not_of(plain) == std::string::npos) return word;
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return quoted + "'";
}

/// Examples of the inputs' dynamic sizes, with a batch of 1. The likeliest to suit the model come first.
inline std::vector<DimBindings> example_sizes(const Store& store) {
  return samples::InputSizes(Graph<>(store), 1).candidates();
}

/// The options that give the inputs these sizes: --dim for those with a name, and else --input-shape.
inline Strings options_to_fix_sizes(const Store& store, const DimBindings& sizes) {
  Strings options;
  for (std::size_t k = 0; k < store.inputs().size(); ++k) {
    const Value input(store, store.inputs()[k]);
    if (input.type().kind == Type::Kind::tensor && !input.has_rank())
      options.push_back("--input-shape " + shell_word(input.name() + "=..."));
    Shape fixed;
    Strings by_name;
    bool lacks_name = false;
    // These options apply before the input gets its layout.
    for (const Dim& dim : store.input_terminals[k].logical_shape.value_or(input.type().shape.value_or(Shape()))) {
      fixed.push_back(substitute(dim, sizes));
      for (const Dim& symbol : symbols_in(dim)) {
        const auto name = symbol.symbol_name();
        lacks_name = lacks_name || !name;
        if (name) by_name.push_back("--dim " + shell_word(cat(*name, '=', substitute(symbol, sizes))));
      }
    }
    const Strings whole{"--input-shape " + shell_word(cat(input.name(), '=', join(fixed, ",")))};
    for (const std::string& option : lacks_name ? whole : by_name) {
      if (!is_in(options, option)) options.push_back(option);
    }
  }
  return options;
}

inline bool demands(const TargetTable& target, Limit::Kind kind) {
  return any_of(target.limits, [&](const Limit& limit) { return limit.kind == kind; });
}

inline bool has_unknown_rank(const Store& store) {
  const auto lacks_rank = [](Value value) {
    return value && value.type().kind == Type::Kind::tensor && !value.has_rank();
  };
  return any_of(store.node_ids(), [&](NodeId id) {
    return any_of(AnyNode(store, id).outputs(), lacks_rank) ||
           any_of(store.node(id).bodies, [](const BodyData& body) { return has_unknown_rank(*body.store); });
  });
}

/// One line in place of the same advice for every node, if the target demands static sizes or known ranks.
inline std::optional<std::string> advice_on_dynamic_inputs(const TargetTable& target, const Store& store) {
  const std::string options = join(options_to_fix_sizes(store, example_sizes(store)[0]), " ");
  if (demands(target, Limit::Kind::static_shape) && !options.empty())
    return "the target takes only static shapes, but the inputs have dynamic sizes; fix them, as with " + options;
  if (!demands(target, Limit::Kind::rank) || !has_unknown_rank(store)) return std::nullopt;
  return cat("the target needs to know every rank; let simplification run, and fix ",
             options.empty() ? "" : cat("the sizes, as with ", options, ", or "),
             "an input that decides a rank with --input-value");
}

/// An empty output is mostly a constant by now, and so has no node that could break a limit.
inline void check_empty_outputs(const TargetTable& target, Store& store) {
  if (target.takes_empty_outputs) return;
  for (const auto& output : Graph<>(store).outputs()) {
    if (output.value.has_rank() && count_of(output.value.shape(), Dim(0)) > 0)
      throw_unsupported("the target takes no empty outputs, but ", quote(output.name), " is ", output.value.type(),
                        "; choose the others with --output");
  }
}

/// It has nothing that is particular to one node, so that nodes can be grouped by it.
inline std::string show_root_cause(const RootCause& root, const AnyNode& node, int opset) {
  const std::string op = printable(root.op);
  const Violation& violation = root.violation;
  if (node.opaque() != nullptr) return violation.limit;
  if (root.kind == RootCause::Kind::no_mapping)
    return cat("the target's lowering patterns do not take this form of ", op);
  if (root.kind == RootCause::Kind::missing_op && root.op == node.op_name())
    return cat("the target has no ", op, ", and no decomposition applies");
  if (root.kind == RootCause::Kind::missing_op)
    return cat("the target has no ", printable(node.op_name()), ", nor the ", op, " that its decomposition needs");
  if (violation.cause == Violation::Cause::opset) return cat("opset ", opset, " cannot express this ", op);
  const std::string hint = violation.hint.empty() ? "" : cat(" (try ", violation.hint, ")");
  if (violation.on_all_ports != nullptr) return show_demand(*violation.on_all_ports, "each tensor") + hint;
  return cat("the target limits ", op, ": ", violation.limit, hint);
}

inline std::string show_detail(const RootCause& root, const AnyNode& node) {
  const Violation& violation = root.violation;
  if (root.kind == RootCause::Kind::missing_op) return root.declined;
  std::string needs = root.op == node.op_name() ? "" : cat("it needs ", printable(root.op));
  if (root.kind == RootCause::Kind::no_mapping || violation.cause == Violation::Cause::opset)
    return cat(needs, needs.empty() ? "" : "; ", root.declined.empty() ? violation.limit : root.declined);
  if (violation.found.empty()) return needs;
  return cat(needs.empty() ? "it has " : needs + ", which would have ", violation.found);
}

/// `failure` is that of the search for a decomposition, if there was one.
inline Report::Obstacle obstacle_at(const Legality& target, const AnyNode& node, const Outcome& failure) {
  const std::optional<Violation> violated = target.violation(node);
  if (!violated || target.why_kept_on_host(node))
    return {node.label(), node.op_name(), "", failure.reason, "", failure.reason};
  const Violation& violation = *violated;
  const auto kind = violation.cause == Violation::Cause::op ? RootCause::Kind::missing_op : RootCause::Kind::limit;
  const RootCause root = failure.root ? *failure.root : RootCause{kind, node.op_name(), violation};
  Report::Obstacle obstacle{.node = node.label(),
                            .op = node.op_name(),
                            .source = {},
                            .limit = violation.limit,
                            .found = violation.found,
                            .reason = failure.reason,
                            .cause = show_root_cause(root, node, target.opset()),
                            .detail = show_detail(root, node),
                            .is_unknown_op = node.opaque() != nullptr};
  if (!violation.hint.empty()) obstacle.ways_out.push_back({"narrow", "convert it with " + violation.hint});
  obstacle.ways_out.push_back({"decompose", how_to_decompose(node, target.find_entry(node))});
  if (violation.cause != Violation::Cause::opset) {
    obstacle.ways_out.push_back(
        {"plugin", cat("mark ", printable(node.op_name()), " as a plugin of the target, and run it in your own code")});
    obstacle.ways_out.push_back({"fall back", "leave it to the host with --fallback"});
  }
  obstacle.ways_out.push_back({"re-export", how_to_export(node, violation)});
  return obstacle;
}

}  // namespace opmap::detail
