#pragma once

// The conditions that a profile can name under `requires`.

#include <algorithm>
#include <array>
#include <string_view>
#include <variant>

#include "opmap/graph/graph.hpp"
#include "opmap/lower/form_limits.hpp"

namespace opmap::detail {

/// Whether the second half of a list attribute repeats the first. True if it is not given.
template <class List>
bool halves_are_equal(const AnyNode& node, std::string_view attribute) {
  const Attributes attributes = node.attributes();
  const auto* list = std::get_if<List>(find_attribute(attributes, attribute));
  if (list == nullptr) return true;
  const auto middle = list->begin() + (std::ssize(*list) / 2);
  return std::equal(list->begin(), middle, middle, list->end());
}

inline bool attribute_is(const AnyNode& node, std::string_view attribute, std::string_view word) {
  const Attributes attributes = node.attributes();
  const auto* text = std::get_if<std::string>(find_attribute(attributes, attribute));
  return text != nullptr && *text == word;
}

inline bool has_symmetric_pads(const AnyNode& node) {
  return halves_are_equal<Ints>(node, "pads") && !attribute_is(node, "auto_pad", "SAME_UPPER") &&
         !attribute_is(node, "auto_pad", "SAME_LOWER");
}

inline bool activates_alike_both_ways(const AnyNode& node) {
  return !attribute_is(node, "direction", "bidirectional") ||
         (halves_are_equal<Strings>(node, "activations") && halves_are_equal<Floats>(node, "activation_alpha") &&
          halves_are_equal<Floats>(node, "activation_beta"));
}

inline bool is_depthwise_or_ungrouped(const AnyNode& node) {
  const Attributes attributes = node.attributes();
  const auto* group = std::get_if<std::int64_t>(find_attribute(attributes, "group"));
  return group == nullptr || *group == 1 || node.input(0).dim(1) == Dim(*group);
}

/// Of a reduction or a Squeeze.
inline bool drops_few_computed_axes(const AnyNode& node) {
  const Attributes attributes = node.attributes();
  const auto* keeps = std::get_if<std::int64_t>(find_attribute(attributes, "keepdims"));
  const Value axes = node.input(1);
  return (keeps != nullptr && *keeps != 0) || !axes || axes.is_constant() || axes.dim(0) == Dim(1) ||
         axes.dim(0) == Dim(0);
}

inline bool is_not_nested(const AnyNode& node) {
  for (std::size_t k = 0; k < node.body_count(); ++k) {
    for (const AnyNode& inner : node.body(k).nodes()) {
      if (inner.op_name() == node.op_name()) return false;
    }
  }
  return true;
}

/// Whether no value that a Loop carries is joined to more elements on each trip.
inline bool carries_nothing_that_grows(const AnyNode& node) {
  if (!node.is<ops::Loop>()) return true;
  const Graph<> body = node.body(0);
  const Values parameters = body.inputs();
  for (std::size_t k = 2; k < parameters.size(); ++k) {
    const auto is_carried = [&](Value part) {
      const auto expand = part.produced_by<ops::Expand>();
      return (expand ? expand->input(0) : part) == parameters[k];
    };
    const auto concat = body.outputs().at(k - 1).value.produced_by<ops::Concat>();
    if (concat && concat->input_count() > 1 && any_of(concat->inputs(), is_carried)) return false;
  }
  return true;
}

struct NamedPredicate {
  std::string_view name;
  std::string_view wording;
  bool (*holds)(const AnyNode& node);
};

constexpr NamedPredicate predicate_of(std::string_view name, const Limit& limit) {
  return {name, limit.subject, limit.holds};
}

inline constexpr std::array<NamedPredicate, 11> named_predicates{{
    {"symmetric_pads", "each axis is padded alike at both ends", &has_symmetric_pads},
    {"same_activations", "both directions have the same activations", &activates_alike_both_ways},
    {"depthwise_or_ungrouped", "it has one group, or one for each channel", &is_depthwise_or_ungrouped},
    {"one_computed_axis", "it drops at most one axis, unless its axes are constant", &drops_few_computed_axes},
    {"not_nested", "no node of its subgraphs has the same op", &is_not_nested},
    {"no_growing_state", "no tensor that it carries grows", &carries_nothing_that_grows},
    predicate_of("literal_sizes", limit::literal_sizes),
    predicate_of("every_axis", limit::every_axis),
    predicate_of("one_way_broadcast", limit::one_way_broadcast),
    predicate_of("nonnegative_indices", limit::nonnegative_indices),
    predicate_of("same_or_valid_padding", limit::same_or_valid_padding),
}};

}  // namespace opmap::detail
