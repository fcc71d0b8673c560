#pragma once

// An obstacle tells why the target refuses a node, and what the user can do about it.

#include <optional>
#include <string>

#include "opmap/core/lists.hpp"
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

/// The options that would make all sizes of the inputs static.
inline Strings options_to_fix_sizes(const Store& store) {
  Strings options;
  for (const ValueId id : store.inputs()) {
    const Value input(store, id);
    const std::string whole_shape = cat("--input-shape ", printable(input.name()), "=...");
    if (input.type().kind == Type::Kind::tensor && !input.has_rank()) options.push_back(whole_shape);
    for (const Dim& dim : input.type().shape.value_or(Shape())) {
      if (dim.is_constant()) continue;
      const std::string option = dim.symbol_name() ? cat("--dim ", printable(*dim.symbol_name()), "=N") : whole_shape;
      if (count_of(options, option) == 0) options.push_back(option);
    }
  }
  return options;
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
  const auto demands = [&](Limit::Kind kind) {
    return any_of(target.limits, [&](const Limit& limit) { return limit.kind == kind; });
  };
  const std::string options = join(options_to_fix_sizes(store), " ");
  if (demands(Limit::Kind::static_shape) && !options.empty())
    return "the target takes only static shapes, but the inputs have dynamic sizes; fix them with " + options;
  if (!demands(Limit::Kind::rank) || !has_unknown_rank(store)) return std::nullopt;
  return cat("the target needs to know every rank; let simplification run, and fix ",
             options.empty() ? "" : cat("the sizes with ", options, ", or "),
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

/// `reason` also tells why the node's lowering patterns failed.
inline Report::Obstacle obstacle_at(const Legality& target, const AnyNode& node, const std::string& reason) {
  const Violation violation = target.violation(node).value();
  const History& history = Access::store(node).context().history;
  const RecordId source = history.first_source(Access::data(node).origin);
  Report::Obstacle obstacle{node.label(),    node.op_name(),  source != no_record ? history[source].name : node.name(),
                            violation.limit, violation.found, reason};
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
