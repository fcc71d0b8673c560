#pragma once

// Limits that most op sets unlike ONNX's need. Each has a decomposition that ships, and that meets it. They are for a
// standard op, whether the target has it or maps it.

#include "opmap/lower/limits.hpp"
#include "opmap/rewrite/forms.hpp"

namespace opmap::limit {

/// For Reshape.
inline constexpr Limit literal_sizes =
    where("no 0 in the target copies a size", [](Node<ops::Reshape> node) { return query::has_literal_sizes(node); });

/// For Slice.
inline constexpr Limit every_axis = where("it has a start, an end and a step for each axis, and no axes",
                                          [](Node<ops::Slice> node) { return query::slices_every_axis(node); });

/// For Expand.
inline constexpr Limit one_way_broadcast =
    where("the target is the shape of the result", [](Node<ops::Expand> node) { return query::expands_one_way(node); });

/// For Gather, GatherElements, GatherND, ScatterElements and ScatterND.
inline constexpr Limit nonnegative_indices =
    where("no index is negative", [](const AnyNode& node) { return query::has_nonnegative_indices(node); });

/// For Conv, MaxPool and AveragePool.
inline constexpr Limit same_or_valid_padding =
    where("the padding is SAME or VALID", [](const AnyNode& node) { return query::padding_of(node).has_value(); });

}  // namespace opmap::limit
