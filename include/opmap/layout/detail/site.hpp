#pragma once

// What the steps of the layout choice share.

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>

#include "opmap/layout/packing.hpp"
#include "opmap/rewrite/detail/attempt.hpp"

namespace opmap::detail::layouts {

/// What the choice knows of a target.
struct Device {
  std::function<std::optional<std::string>(const AnyNode&)> why_illegal;

  /// Replaces a node by a form of its op whose first input and output have the layout, if the target has one.
  std::function<Replacement(BuilderBase&, const AnyNode&, const Layout&)> add_variant{};
  bool moves_nodes = true;                  ///< Otherwise conversions are only merged.
  bool (*stays)(const AnyNode&) = nullptr;  ///< If set, the nodes that are not moved.
};

/// One graph or subgraph that is being laid out.
class Site {
 public:
  using Rule = std::function<Replacement(BuilderBase&)>;

  Site(Store& graph, const Device& target) : store(graph), device(target) {}

  /// Replaces a node if the device takes all that this adds, or only tries to. Returns why not.
  std::optional<std::string> replace(NodeId id, std::string_view name, const Rule& rule, bool commits = true) {
    if (device.stays != nullptr && device.stays({store, id})) return "it is to keep the order of its axes";
    Attempt attempt(store, {id}, {std::string(name), Accuracy::rounding, Step::laid_out});
    if (auto refusal = attempt.build(rule)) return refusal;
    for (const NodeId added : attempt.new_nodes()) {
      const AnyNode node(store, added);
      if (const auto reason = device.why_illegal(node)) return cat("it needs ", node.op_name(), ": ", *reason);
    }
    if (commits) attempt.commit();
    return std::nullopt;
  }

  /// The one number that all padding lanes of a blocked value hold. Absent if that is not known.
  [[nodiscard]] Tensor padding_of(Value stored, const Format& format) const {
    if (const auto known = paddings.find(stored.id()); known != paddings.end()) return known->second;
    const std::optional<AnyNode> node = stored.producer();
    for (std::size_t k = 0; node && node->opaque() == nullptr && k < node->output_count(); ++k) {
      const Layout& layout = port_at(node->schema().outputs, k)->layout;
      const bool promises_zeros = node->output(k) == stored && fits_rank(layout, format.order.size()) &&
                                  Format(layout, format.order.size(), stored.dtype()) == format;
      if (promises_zeros) return zero_of(stored.dtype());
    }
    return {};
  }

  static Tensor zero_of(DType dtype) { return is_computable(dtype) ? Tensor::scalar(dtype, 0) : Tensor(); }
  static bool is_zero(const Tensor& padding) { return padding && is_computable(padding.dtype()) && padding.at(0) == 0; }

  Store& store;
  const Device& device;
  std::unordered_map<ValueId, Tensor> paddings;  ///< Of the results of moved nodes.
};

/// Calls `visit(store)` on a graph and on those of its subgraphs that run on the device.
inline void for_each_device_store(Store& store, const Device& device, const std::function<void(Store&)>& visit) {
  for (const NodeId id : store.node_ids()) {
    if (store.node(id).bodies.empty() || device.why_illegal(AnyNode(store, id))) continue;
    for (const BodyData& body : store.node(id).bodies) for_each_device_store(*body.store, device, visit);
  }
  visit(store);
}

}  // namespace opmap::detail::layouts
