#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/describe/op_support.hpp"
#include "opmap/describe/profile.hpp"
#include "opmap/lower/detail/cost.hpp"
#include "opmap/lower/detail/legality.hpp"
#include "opmap/lower/detail/limit_wording.hpp"
#include "opmap/lower/detail/shipped.hpp"
#include "opmap/ops/detail/standard_descriptors.hpp"

namespace opmap {

namespace detail {

inline std::string describe_opset(const TargetTable& table) {
  if (table.opset != source_opset) return table.opset > 0 ? cat(table.opset) : "any";
  return cat("the model's own", table.oldest_opset > 0 ? cat(", at least ", table.oldest_opset) : "",
             table.newest_opset > 0 ? cat(", at most ", table.newest_opset) : "");
}

inline Strings describe_limits(const std::vector<Limit>& limits) {
  Strings texts;
  for (const Limit& limit : limits) {
    texts.push_back(
        cat(limit.first_opset > 0 ? cat("from opset ", limit.first_opset, ", ") : "",
            limit.waived_from > 0 ? cat("except at opsets ", limit.waived_from, " to ", limit.waived_until, ", ") : "",
            limit.only_for_new_nodes ? "in nodes that rules make, " : "", limit));
  }
  return texts;
}

/// As ONNX Runtime's LayerNormalization from before opset 17 is. A table has one row for a name.
inline bool is_named_like_a_standard_op(const OpDescriptor& op) {
  return op.schema->domain.empty() && find_standard_descriptor(op.schema->name) != nullptr;
}

inline std::string op_name_in(const TargetTable& table, OpId id) {
  if (id < ops::count) return std::string(standard_descriptor(id).schema->name);
  for (const OpDescriptor* op : table.custom_ops) {
    if (op->id == id && !is_named_like_a_standard_op(*op)) return qualified_name(op->schema->domain, op->schema->name);
  }
  return {};
}

inline OpSupport support_of(const TargetTable& table, const Estimates& estimates, OpId id) {
  const OpEntry& entry = table.ops.at(id);
  OpSupport row{op_name_in(table, id), entry.is_plugin ? "plugin" : "direct", describe_limits(entry.limits),
                entry.cost};
  if (entry.is_supported && entry.limits.empty() && table.limits.empty()) return row;
  const LoweringPattern* nearest = nullptr;
  for (std::vector<LoweringPattern> tier : entry.patterns) {
    std::erase_if(tier, [](const LoweringPattern& pattern) { return pattern.info.accuracy == Accuracy::approximate; });
    std::stable_sort(tier.begin(), tier.end(), [&](const LoweringPattern& a, const LoweringPattern& b) {
      return estimates.likely(a) < estimates.likely(b);
    });
    for (const LoweringPattern& pattern : tier) {
      const bool needs_itself = count_of(pattern.emits, id) > 0;
      if (estimates.likely(pattern) >= Estimates::unreachable || (needs_itself && !entry.is_supported)) continue;
      if (row.routes.empty() && !entry.is_supported) row.support = to_string(pattern.info.step);
      row.routes.push_back(pattern.info.name);
    }
  }
  if (entry.is_supported || !row.routes.empty()) return row;
  row.support = "unsupported";
  for (const auto& tier : entry.patterns) {
    for (const LoweringPattern& pattern : tier) {
      if (count_of(pattern.emits, id) > 0) continue;
      if (nearest == nullptr || estimates.likely(pattern) < estimates.likely(*nearest)) nearest = &pattern;
    }
  }
  for (const OpId emitted : nearest != nullptr ? nearest->emits : std::span<const OpId>()) {
    if (!estimates.reaches(emitted)) row.lacks.push_back(op_name_in(table, emitted));
  }
  return row;
}

/// An op that the target lists, but that is newer than any opset it takes, is as good as missing.
inline void drop_ops_past_the_opset(TargetTable& table) {
  const int opset = table.opset == source_opset ? table.newest_opset : table.opset;
  for (auto& [id, entry] : table.ops) {
    if (is_newer_than(id, opset)) entry = {.cost = {}, .limits = {}, .patterns = entry.patterns};
  }
}

/// As `support_of`, but an op that is unsupported on any shapes is judged again on static ones.
inline OpSupport best_support_of(const TargetTable& table, const Estimates& any, const Estimates& fixed, OpId id) {
  OpSupport row = support_of(table, any, id);
  if (row.support != "unsupported") return row;
  const bool is_constant = id == op_id<ops::Constant>;
  if (is_constant || count_of(ids_in<SizingOps>, id) > 0)
    row = {.op = row.op, .support = "decomposed", .routes = {"FoldConstants"}};
  else
    row = support_of(table, fixed, id);
  if (row.support != "unsupported" && !is_constant) row.limits.emplace_back("its shapes must be static");
  return row;
}

}  // namespace detail

OPMAP_COMPILED_ONCE SupportTable support_table(const Profile& target) {
  detail::TargetTable table = detail::Access::data(target);
  detail::add_shipped_patterns(table, detail::shipped_rules());
  detail::drop_ops_past_the_opset(table);
  const detail::Estimates any(table, {});
  const detail::Estimates fixed(table, {}, detail::ids_in<detail::SizingOps>);
  SupportTable result{detail::describe_opset(table), detail::describe_limits(table.limits), {}};
  for (const auto& [id, entry] : table.ops) {
    if (!detail::op_name_in(table, id).empty()) result.ops.push_back(detail::best_support_of(table, any, fixed, id));
  }
  for (const std::string& name : table.unknown_plugins) result.ops.push_back({name, "plugin"});
  std::sort(result.ops.begin(), result.ops.end(), [](const OpSupport& a, const OpSupport& b) { return a.op < b.op; });
  return result;
}

}  // namespace opmap
