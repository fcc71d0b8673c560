#pragma once

// What a target asks of the layouts of a standard op.

#include <algorithm>

#include "opmap/layout/packing.hpp"

namespace opmap::detail::layouts {

/// Whether a standard op is replaced by a form of it that has layouts: never, where that saves conversions, where it
/// can be, or always.
enum class LayoutNeed : std::uint8_t { never, optional, preferred, required };

struct LayoutRequest {
  LayoutNeed need = LayoutNeed::never;
  std::vector<Layout> ports{};  ///< Inputs first.
};

inline std::optional<std::size_t> filter_port(OpId op) {
  if (op == op_id<ops::QLinearConv>) return 3;
  const bool has_one = op == op_id<ops::Conv> || op == op_id<ops::ConvTranspose> || op == op_id<ops::ConvInteger>;
  return has_one ? std::optional<std::size_t>(1) : std::nullopt;
}

/// For each port of the op, inputs first. Without `weights`, those of a convolution get what is usual beside `images`.
inline std::vector<Layout> usual_port_layouts(const OpDescriptor& descriptor, const Layout& images,
                                              const std::optional<Layout>& weights = {}) {
  std::vector<Layout> ports(descriptor.schema->inputs.size() + descriptor.schema->outputs.size());
  ports[0] = ports[descriptor.schema->inputs.size()] = images;
  if (const auto filter = filter_port(descriptor.id)) {
    const bool blocks_channels = images.blocks.size() == 1 && images.blocks[0].axis == 1;
    ports[*filter] = weights.value_or(blocks_channels          ? layout::fractal_z(images.blocks[0].lanes)
                                      : is_permutation(images) ? images
                                                               : Layout());
  }
  return ports;
}

/// Whether it is a layout of images that keeps H and W together and whole, and so has forms for 1 and 3 such axes.
inline bool stretches(const Layout& layout) {
  const auto height = std::find(layout.axes.begin(), layout.axes.end(), 2) - layout.axes.begin();
  const auto is_spatial = [](const Block& block) { return block.axis >= 2; };
  return !layout.batched && layout.axes.size() == 4 && height < 3 && layout.axes[std::size_t(height) + 1] == 3 &&
         layout.merged != height + 1 && !any_of(layout.blocks, is_spatial);
}

}  // namespace opmap::detail::layouts
