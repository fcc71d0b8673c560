#pragma once

#include <functional>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/layout/detail/choice.hpp"
#include "opmap/layout/detail/merging.hpp"

namespace opmap::detail::layouts {

/// Calls `visit(layout, value)` for each port with a layout, but for those that hold constants.
inline void for_each_laid_out_port(const Store& store, const std::function<void(const Layout&, Value)>& visit) {
  const auto visit_ports = [&](std::span<const Port> ports, const Values& values) {
    for (std::size_t k = 0; k < values.size(); ++k) {
      const Layout& layout = port_at(ports, k)->layout;
      if (values[k] && !values[k].is_constant() && !layout.is_plain()) visit(layout, values[k]);
    }
  };
  for (const NodeId id : store.node_ids()) {
    const AnyNode node(store, id);
    if (node.schema().standard_index >= 0 || !has_layouts(node.schema())) continue;
    visit_ports(node.schema().inputs, node.inputs());
    visit_ports(node.schema().outputs, node.outputs());
  }
}

/// Chooses for each layout in turn, and removes the conversions that become no-ops.
inline void arrange(Store& store, const Device& device) {
  std::vector<Layout> found;
  for_each_laid_out_port(store, [&](const Layout& layout, Value) {
    if (!is_in(found, layout)) found.push_back(layout);
  });
  Site site(store, device);
  ConversionMerger(site).run();
  for (const Layout& layout : device.moves_nodes ? found : std::vector<Layout>()) {
    Values ports;
    for_each_laid_out_port(store, [&](const Layout& own, Value value) {
      if (own == layout) ports.push_back(value);
    });
    LayoutChoice(site, layout).run(ports);
    ConversionMerger(site).run();
  }
}

/// In the graph, and in those of its subgraphs that run on the device.
inline void arrange_all(Store& graph, const Device& device) {
  for_each_device_store(graph, device, [&](Store& store) { arrange(store, device); });
  remove_dead_code(graph);
}

}  // namespace opmap::detail::layouts
