#pragma once

#include <set>
#include <string>

#include "opmap/core/lists.hpp"
#include "opmap/lower/detail/branch_ranks.hpp"
#include "opmap/lower/detail/casts.hpp"
#include "opmap/lower/detail/float_widening.hpp"
#include "opmap/lower/detail/index_narrowing.hpp"
#include "opmap/lower/detail/shipped.hpp"
#include "opmap/lower/options.hpp"

namespace opmap::detail {

inline constexpr std::string_view map_quantized_group = "MapQuantizedGroup";
inline constexpr std::string_view equalize_channels = "EqualizeChannels";

/// A misspelt name would otherwise be ignored in silence. `names` are those that an embedder's passes have used.
inline void check_rule_names(const TargetTable& target, const ShippedRules& shipped, const ConvertOptions& options,
                             std::set<std::string> names) {
  const std::array lists{&options.rules.skipped, &options.rules.allowed, &options.explained};
  if (all_of(lists, [](const Strings* list) { return list->empty(); })) return;
  for (const auto* rules :
       {&target.fusions, &target.rules, &shipped.simplifications, &shipped.idioms, &shipped.fusions, &shipped.late,
        &shipped.without_layouts, &shipped.cleanups, &shipped.layout_cleanups, &shipped.last_cleanups,
        &shipped.for_half_floats, &shipped.last_resorts, &shipped.for_quantized_models}) {
    for (const RuleDescriptor& rule : *rules) names.insert(rule.info.name);
  }
  for (const LoweringPattern& form : shipped.forms) names.insert(form.info.name);
  for (const auto& [id, entry] : target.ops) {
    for (const auto& tier : entry.patterns) {
      for (const LoweringPattern& pattern : tier) names.insert(pattern.info.name);
    }
  }
  for (const std::string_view step :
       {cast_around, cast_around_move, map_quantized_group, equalize_channels, layouts::choose_layout_rule,
        narrow_indices_rule, widen_floats_rule, remove_branch_of_wrong_rank}) {
    if (is_in(options.explained, step))
      throw_invalid(quote(step), " is a step of the conversion, and has no misses to explain");
    names.emplace(step);
  }
  for (const Strings* list : lists) {
    for (const std::string& name : *list) {
      if (!names.contains(name)) throw_invalid("there is no rule ", quote(name), "; the rules are ", join(names));
    }
  }
}

}  // namespace opmap::detail
