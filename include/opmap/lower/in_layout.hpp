#pragma once

// Layouts for a target that has no ops of its own for them. See docs/layout.md.

#include <optional>
#include <vector>

#include "opmap/lower/convert.hpp"

namespace opmap {
namespace detail {

/// The target takes this standard op only with these layouts at its ports.
OPMAP_COMPILED_ONCE void require_layouts(TargetTable& target, const OpDescriptor& descriptor,
                                         std::vector<Layout> ports);

OPMAP_COMPILED_ONCE void prefer_layout(TargetTable& target, const Layout& images, const std::optional<Layout>& weights);

}  // namespace detail

/// `convert<Target>(graph, {.layout = in_layout(layout::nhwc)})` makes convolutions and pools ops of the domain
/// opmap.layout, which have that layout, and moves their neighbours into it where that saves conversions.
inline PreferredLayout in_layout(const Layout& images, const std::optional<Layout>& weights = {}) {
  return {[=](detail::TargetTable& target) { detail::prefer_layout(target, images, weights); }};
}

}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/lower/detail/in_layout_impl.hpp"
#endif
