#pragma once

#include <set>
#include <string>

#include "opmap/core/lists.hpp"
#include "opmap/lower/detail/casts.hpp"
#include "opmap/lower/detail/shipped.hpp"
#include "opmap/lower/options.hpp"
#include "opmap/precision/detail/integer_products.hpp"

namespace opmap::detail {

/// A misspelt name would otherwise be ignored in silence.
inline void check_rule_names(const TargetTable& target, const ShippedRules& shipped, const ConvertOptions& options) {
  const std::array lists{&options.rules.skipped, &options.rules.allowed, &options.explained};
  if (all_of(lists, [](const Strings* list) { return list->empty(); })) return;
  std::set<std::string> names;
  for (const auto* rules : {&target.fusions, &target.rules, &shipped.simplifications, &shipped.fusions, &shipped.late,
                            &shipped.cleanups, &shipped.layout_cleanups}) {
    for (const RuleDescriptor& rule : *rules) names.insert(rule.info.name);
  }
  for (const std::string& name : options.explained) {
    if (!names.contains(name)) throw_invalid(quote(name), " is no rule with a pattern; those are ", join(names));
  }
  names.emplace(cast_around);
  names.emplace(cast_around_move);
  names.emplace(integers::map_quantized_group);
  names.emplace(layouts::choose_layout_rule);
  for (const auto& [id, entry] : target.ops) {
    for (const auto& tier : entry.routes) {
      for (const LoweringPattern& route : tier) names.insert(route.info.name);
    }
  }
  for (const Strings* list : lists) {
    for (const std::string& name : *list) {
      if (!names.contains(name)) throw_invalid("there is no rule ", quote(name), "; the rules are ", join(names));
    }
  }
}

}  // namespace opmap::detail
