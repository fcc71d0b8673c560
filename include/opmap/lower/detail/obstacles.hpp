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

/// One line in place of the same advice for every node: the inputs' dynamic sizes, if the target demands static ones.
inline std::optional<std::string> advice_on_dynamic_inputs(const TargetTable& target, const Store& store) {
  const auto is_static = [](const Limit& limit) { return limit.kind == Limit::Kind::static_shape; };
  if (!any_of(target.limits, is_static)) return std::nullopt;
  Strings options;
  for (const ValueId id : store.inputs()) {
    const Value input(store, id);
    for (const Dim& dim : input.type().shape.value_or(Shape())) {
      if (dim.is_constant()) continue;
      const std::string option = dim.symbol_name() ? cat("--dim ", printable(*dim.symbol_name()), "=N")
                                                   : cat("--input-shape ", printable(input.name()), "=...");
      if (count_of(options, option) == 0) options.push_back(option);
    }
  }
  if (options.empty()) return std::nullopt;
  return "the target takes only static shapes, but the inputs have dynamic sizes; fix them with " + join(options, " ");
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
