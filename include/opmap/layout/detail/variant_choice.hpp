#pragma once

// Replaces the standard ops that must or should have layouts by their variants, and then chooses for their neighbours.

#include "opmap/layout/detail/arrange.hpp"
#include "opmap/layout/detail/layout_request.hpp"
#include "opmap/layout/detail/variants.hpp"

namespace opmap::detail::layouts {

inline Layout stretched(const Layout& layout, Value x) {
  if (!x || !x.has_rank() || (x.rank() != 3 && x.rank() != 5) || !stretches(layout)) return layout;
  Layout result{.blocks = layout.blocks};
  for (std::size_t k = 0; k < 4; ++k) {
    if (layout.axes[k] < x.rank()) result.axes.push_back(layout.axes[k]);
    if (layout.axes[k] == 3 && x.rank() == 5) result.axes.push_back(4);
    if (k + 1 == layout.merged) result.merged = static_cast<std::uint8_t>(result.axes.size());
  }
  return result;
}

inline bool is_grouped(const AnyNode& node) {
  const Attributes attributes = node.attributes();
  const AttributeValue* groups = find_attribute(attributes, "group");
  return groups != nullptr && std::get<std::int64_t>(*groups) != 1;
}

inline Replacement add_variant(Variants& variants, BuilderBase& base, const AnyNode& node, std::vector<Layout> ports) {
  const std::size_t inputs = node.schema().inputs.size();
  for (std::size_t k = 0; k < ports.size(); ++k)
    ports[k] = stretched(ports[k], k < inputs ? node.input(k) : node.output(k - inputs));
  // The blocks of a filter would mix its groups.
  const auto filter = filter_port(Access::data(node).descriptor->id);
  if (filter && !is_permutation(ports[*filter]) && is_grouped(node)) ports[*filter] = {};
  return variants.add(base, node, ports);
}

/// Null for a node of which nothing is asked.
using RequestOf = FunctionRef<const LayoutRequest*(const AnyNode& node)>;

/// Calls `stays(node, need, reason)` for each node that should have had a layout, and cannot.
inline void choose_variants(Module& module, Device device, RequestOf request_of,
                            FunctionRef<void(const AnyNode&, LayoutNeed, const std::string&)> stays) {
  Variants variants(module.context);
  device.add_variant = [&](BuilderBase& base, const AnyNode& node, const Layout& layout) -> Replacement {
    const LayoutRequest* request = request_of(node);
    if (request == nullptr || request->need != LayoutNeed::optional) return refuse("its layout is fixed");
    return variants.add(base, node, usual_port_layouts(*Access::data(node).descriptor, layout));
  };
  for_each_device_store(module.main, device, [&](Store& store) {
    Site site(store, device);
    for (const NodeId id : store.node_ids()) {
      const AnyNode node(store, id);
      const LayoutRequest* request = request_of(node);
      if (request == nullptr || request->need < LayoutNeed::preferred || device.why_illegal(node)) continue;
      const auto as_variant = [&](BuilderBase& base) { return add_variant(variants, base, node, request->ports); };
      if (const auto reason = site.replace(id, "InLayout", as_variant)) stays(node, request->need, *reason);
    }
  });
  arrange_all(module.main, device);
}

}  // namespace opmap::detail::layouts
