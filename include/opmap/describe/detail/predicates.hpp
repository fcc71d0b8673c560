#pragma once

// The conditions that a profile can name under `requires`.

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>
#include <variant>

#include "opmap/graph/graph.hpp"
#include "opmap/lower/form_limits.hpp"
#include "opmap/rewrite/queries.hpp"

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

inline bool is_outside_subgraphs(const AnyNode& node) { return !Access::store(node).is_body(); }

/// A dynamic size passes, or no model with a dynamic batch would.
inline bool is_not_empty(const AnyNode& node) {
  const auto is_empty = [](Value value) { return value && value.has_rank() && count_of(value.shape(), Dim(0)) > 0; };
  return !is_empty(node.input(0)) && !is_empty(node.output());
}

inline bool keeps_sizes_before(const AnyNode& node, std::int64_t end) {
  const Value x = node.input(0), y = node.output();
  return all_of(axis_range(0, end), [&](std::int64_t axis) { return same_size(x, x.dim(axis), y.dim(axis)); });
}

inline bool keeps_batch_and_channels(const AnyNode& node) { return keeps_sizes_before(node, 2); }

/// Of a Resize.
inline bool interpolates_last_axes(const AnyNode& node) {
  if (attribute_is(node, "mode", "nearest")) return true;
  const std::int64_t most_axes = attribute_is(node, "mode", "cubic") ? 2 : 3;
  return keeps_sizes_before(node, std::max<std::int64_t>(node.input(0).rank() - most_axes, 0));
}

/// Whether an engine may take the ratio of a Resize's sizes for its scales.
inline bool has_exact_scales(const AnyNode& node) {
  const auto resize = node.as<ops::Resize>();
  const Value x = node.input(0), scales = node.input(2);
  if (!resize || !scales) return true;
  const Ints axes = (*resize)->axes.value_or(axis_range(0, x.rank()));
  for (std::size_t k = 0; k < std::min(axes.size(), scales.constant().size()); ++k) {
    const auto size = static_cast<double>(x.dim(axes[k]).constant().value_or(1));
    if (std::fmod(size * scales.constant().at(k), 1) != 0) return false;
  }
  return true;
}

/// Of a LayerNormalization or an RMSNormalization.
inline bool has_full_weights(const AnyNode& node) {
  const Attributes attributes = node.attributes();
  const auto* axis = std::get_if<std::int64_t>(find_attribute(attributes, "axis"));
  if (axis == nullptr) return true;
  const Shape& sizes = node.input(0).shape();
  const Shape normalized(sizes.begin() + positive_axis(*axis, std::ssize(sizes)), sizes.end());
  const auto is_full = [&](Value weight) { return !weight || has_sizes(weight, normalized); };
  return is_full(node.input(1)) && is_full(node.input(2));
}

inline bool has_lowercase_equation(const AnyNode& node) {
  const auto einsum = node.as<ops::Einsum>();
  return !einsum || !any_of((*einsum)->equation, [](char letter) { return letter >= 'A' && letter <= 'Z'; });
}

/// Where all that reads a u8 keeps this, a computed u8 can only be an output of the model.
inline bool reads_u8_only_from_inputs(const AnyNode& node) {
  const Value x = node.input(0);
  return !x || x.dtype() != u8 || (is_outside_subgraphs(node) && !x.producer() && !x.is_constant());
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

inline constexpr std::array<NamedPredicate, 19> named_predicates{{
    {"symmetric_pads", "each axis is padded alike at both ends", &has_symmetric_pads},
    {"same_activations", "both directions have the same activations", &activates_alike_both_ways},
    {"depthwise_or_ungrouped", "it has one group, or one for each channel", &is_depthwise_or_ungrouped},
    {"one_computed_axis", "it drops at most one axis, unless its axes are constant", &drops_few_computed_axes},
    {"not_nested", "no node of its subgraphs has the same op", &is_not_nested},
    {"no_growing_state", "no tensor that it carries grows", &carries_nothing_that_grows},
    {"outside_subgraphs", "it is not in a subgraph", &is_outside_subgraphs},
    {"not_empty", "neither its first input nor its result has a size of 0", &is_not_empty},
    {"keeps_batch_and_channels", "the first two axes keep their sizes", &keeps_batch_and_channels},
    {"interpolates_last_axes", "it interpolates only the last three axes, or two if cubic", &interpolates_last_axes},
    {"exact_scales", "each size times its scale is a whole number", &has_exact_scales},
    {"full_weights", "its scale and bias have the shape of the normalized axes", &has_full_weights},
    {"lowercase_equation", "its equation has no capital letters", &has_lowercase_equation},
    {"u8_only_from_inputs", "a u8 that it reads is an input of the model", &reads_u8_only_from_inputs},
    predicate_of("literal_sizes", limit::literal_sizes),
    predicate_of("every_axis", limit::every_axis),
    predicate_of("one_way_broadcast", limit::one_way_broadcast),
    predicate_of("nonnegative_indices", limit::nonnegative_indices),
    predicate_of("same_or_valid_padding", limit::same_or_valid_padding),
}};

}  // namespace opmap::detail
