#pragma once

// The rules that ship are compiled in groups, each behind a gate.

#include <array>
#include <vector>

#include "opmap/detail/core/config.hpp"
#include "opmap/detail/rewrite/rule_row.hpp"

namespace opmap {
namespace rules {}

namespace detail {

struct ShippedRules {
  std::vector<RuleRow>
      repairs;  ///< Without them a result would not load, so they run even where nothing is simplified.
  std::vector<RuleRow> simplifications;  ///< They run first, and again after the fusions.
  std::vector<RuleRow> fusions;
  std::vector<RuleRow> late;             ///< They would hide a fusion's pattern, or make an op that a target may lack.
  std::vector<RuleRow> cleanups;         ///< They run after lowering, beside a target's own rules.
  std::vector<RuleRow> layout_cleanups;  ///< So do these, if its ops have layouts, to bring the conversions together.
  std::vector<RouteRow> routes;
};

template <class... Rule>
void add_rules(std::vector<RuleRow>& rows, Rules<Rule...>, Step step = Step::simplified) {
  add_rows(rows, rule_entries<Rule...>, step);
}

template <class... Route>
void add_routes(std::vector<RouteRow>& rows, Routes<Route...>) {
  static constexpr std::array entries{&route_entry<Route>...};
  for (const RouteEntry* entry : entries) rows.push_back(entry->row(Step::decomposed));
}

OPMAP_GATE void add_shape_rules(ShippedRules& shipped);
OPMAP_GATE void add_algebra_rules(ShippedRules& shipped);
OPMAP_GATE void add_layer_fusions(ShippedRules& shipped);
OPMAP_GATE void add_attention_fusions(ShippedRules& shipped);
OPMAP_GATE void add_math_routes(ShippedRules& shipped);
OPMAP_GATE void add_array_routes(ShippedRules& shipped);
OPMAP_GATE void add_network_routes(ShippedRules& shipped);

}  // namespace detail
}  // namespace opmap
