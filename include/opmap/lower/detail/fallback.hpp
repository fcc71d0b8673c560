#pragma once

// What a target cannot take stays as standard ops, for a host.

#include <algorithm>
#include <vector>

#include "opmap/lower/detail/legalizer.hpp"
#include "opmap/lower/detail/stages.hpp"

namespace opmap::detail {

/// The host has every standard op, perhaps the device's own, and the decompositions that do not depend on the device.
inline TargetTable host_table(const TargetTable& device, bool keeps_own_ops) {
  TargetTable host;
  host.keeps_unknown_ops = true;
  for (const auto& [id, entry] : device.ops) {
    OpEntry& copy = host.ops[id];
    const bool is_standard = id < ops::count;
    copy.is_supported = is_standard || (keeps_own_ops && entry.is_supported);
    for (const Limit& limit : entry.limits) {
      if (!is_standard || limit.only_for_new_nodes) copy.limits.push_back(limit);
    }
    if (const auto own = device.host_limits.find(id); own != device.host_limits.end() && !entry.is_supported)
      copy.limits.insert(copy.limits.end(), own->second.begin(), own->second.end());
    copy.patterns[general_tier] = entry.patterns[general_tier];
    copy.patterns[shipped_tier] = entry.patterns[shipped_tier];
  }
  const RuleInfo reference{"ReferenceDecomposition", Accuracy::rounding, Step::decomposed};
  for (const TargetReference& supplied : device.references)
    host.ops[supplied.op].patterns[general_tier].push_back({reference, supplied.op, supplied.apply});
  return host;
}

/// A node goes to the device only with all of its subgraphs.
inline Place place_of(Legalizer& device, const AnyNode& node) {
  if (device.why_unsupported(node)) return Place::host;
  Place place = node.schema().standard_index >= 0 || is_legacy(node) ? Place::either : Place::device;
  for (const BodyData& body : Access::data(node).bodies) {
    for (const NodeId id : body.store->node_ids()) {
      const Place inner = place_of(device, AnyNode(*body.store, id));
      if (inner == Place::host) return inner;
      place = std::max(place, inner);
    }
  }
  return place;
}

/// Legalizes the host's nodes to standard ops of the opset, as far as there are decompositions.
inline void lower_for_host(Module& module, const TargetTable& target, Legalizer& device, int opset,
                           const RuleOptions& options) {
  const auto stays = [](const AnyNode&, const Outcome&) {};
  const auto is_on_device = [&](const AnyNode& node) {
    return device.has_deferred() && place_of(device, node) != Place::host;
  };
  const TargetTable shared = host_table(target, true);
  Legalizer(shared, opset, module.opset, options).run(module.main, stays, is_on_device);

  const TargetTable alone = host_table(target, false);
  Legalizer in_bodies(alone, opset, module.opset, options);
  for (const NodeId id : module.main.node_ids()) {
    const NodeData& node = module.main.node(id);
    if (node.bodies.empty() || place_of(device, AnyNode(module.main, id)) != Place::host) continue;
    for (const BodyData& body : node.bodies) in_bodies.run(*body.store);
  }
  remove_dead_code(module.main);
}

/// There is always one, if only to hand inputs on.
inline std::vector<Stage> stages_for(Legalizer& device, const Store& store) {
  std::vector<Place> places(store.node_limit(), Place::host);
  for (const NodeId id : store.node_ids()) places[id] = place_of(device, AnyNode(store, id));
  std::vector<Stage> stages = plan_stages(store, std::move(places));
  if (stages.empty()) stages.push_back({true});
  return stages;
}

}  // namespace opmap::detail
