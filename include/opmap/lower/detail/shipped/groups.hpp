#pragma once

// The rules that ship are split into groups, each of which can be compiled once.

#include <array>
#include <vector>

#include "opmap/core/detail/config.hpp"
#include "opmap/rewrite/detail/rule_descriptor.hpp"

namespace opmap {
namespace rules {}

namespace detail {

struct ShippedRules {
  std::vector<RuleDescriptor>
      repairs;  ///< Without them a result would not load, so they run even where nothing is simplified.
  std::vector<RuleDescriptor> simplifications;  ///< They run first, and again after the fusions.
  std::vector<RuleDescriptor> idioms;  ///< They replace several nodes as a whole, if the target lacks one of them.
  std::vector<RuleDescriptor> fusions;
  std::vector<RuleDescriptor> late;  ///< They would hide a fusion's pattern, or make an op that a target may lack.
  std::vector<RuleDescriptor> without_layouts;  ///< They run before Transposes cancel, if no op has a layout.
  std::vector<RuleDescriptor> cleanups;         ///< They run after lowering, beside a target's own rules.
  std::vector<RuleDescriptor>
      layout_cleanups;  ///< So do these, if its ops have layouts, to bring the conversions together.
  std::vector<RuleDescriptor> last_cleanups;    ///< They run only beside a target's own rules, and after those.
  std::vector<RuleDescriptor> for_half_floats;  ///< They run around lowering, for a target without f32.
  std::vector<RuleDescriptor> last_resorts;     ///< They run after lowering, at the nodes that it had to leave.
  std::vector<LoweringPattern> patterns;
  std::vector<RuleDescriptor> for_quantized_models;  ///< They run before lowering, at what the target does not take.
  std::vector<LoweringPattern> forms;                ///< They give a node another form of its own op.
};

template <class... Rule>
void add_rules(std::vector<RuleDescriptor>& list, Rules<Rule...>, Step step = Step::simplified) {
  add_descriptors(list, rule_entries<Rule...>, step);
}

template <class... Lowering>
void add_patterns(std::vector<LoweringPattern>& list, Routes<Lowering...>) {
  static constexpr std::array entries{&lowering_entry<Lowering>...};
  for (const LoweringEntry* entry : entries) list.push_back(entry->to_pattern(Step::decomposed));
}

OPMAP_COMPILED_ONCE void add_shape_rules(ShippedRules& shipped);
OPMAP_COMPILED_ONCE void add_algebra_rules(ShippedRules& shipped);
OPMAP_COMPILED_ONCE void add_layer_fusions(ShippedRules& shipped);
OPMAP_COMPILED_ONCE void add_attention_fusions(ShippedRules& shipped);
OPMAP_COMPILED_ONCE void add_forms(ShippedRules& shipped);
OPMAP_COMPILED_ONCE void add_math_decompositions(ShippedRules& shipped);
OPMAP_COMPILED_ONCE void add_array_decompositions(ShippedRules& shipped);
OPMAP_COMPILED_ONCE void add_network_decompositions(ShippedRules& shipped);

}  // namespace detail
}  // namespace opmap
