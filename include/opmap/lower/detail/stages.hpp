#pragma once

// Groups the nodes of a graph into stages that take turns between a device and its host.

#include <algorithm>
#include <cstdint>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/eval/detail/work.hpp"
#include "opmap/graph/node.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap::detail {

/// Where a node can run.
enum class Place : std::uint8_t { host, either, device };

struct Stage {
  bool on_device = false;
  std::vector<NodeId> nodes{};  ///< In execution order.
  double flops = 0;
  double transferred_bytes = 0;  ///< Of what it takes in and hands out, without constants.
};

/// Puts each node in the first stage of its side after all that it reads. That gives the fewest stages.
inline std::vector<Stage> earliest_stages(const Store& store, const std::vector<Place>& places, bool device_first) {
  std::vector<std::size_t> stage_of(store.node_limit());
  std::vector<Stage> stages;
  const auto is_device_stage = [&](std::size_t stage) { return (stage % 2 == 0) == device_first; };
  for (const NodeId id : store.node_ids()) {
    std::size_t stage = 0;
    for (const Operand operand : store.node(id).operands) {
      if (operand.value != no_value) stage = std::max(stage, stage_of[store.value(operand.value).producer]);
    }
    if (is_device_stage(stage) != (places[id] != Place::host)) ++stage;
    while (stages.size() <= stage) stages.push_back({is_device_stage(stages.size())});
    stages[stage].nodes.push_back(id);
    stage_of[id] = stage;
  }
  drop_if(stages, [](const Stage& stage) { return stage.nodes.empty(); });
  return stages;
}

inline std::vector<Stage> fewest_stages(const Store& store, const std::vector<Place>& places) {
  const auto size = [](const std::vector<Stage>& stages) {
    const auto on_device = [](const Stage& stage) { return stage.on_device; };
    return std::pair(std::count_if(stages.begin(), stages.end(), on_device), stages.size());
  };
  std::vector<Stage> device_first = earliest_stages(store, places, true);
  std::vector<Stage> host_first = earliest_stages(store, places, false);
  return size(host_first) < size(device_first) ? host_first : device_first;
}

/// Dynamic sizes count as small numbers.
inline std::vector<Stage> weighed(const Store& store, std::vector<Stage> stages) {
  const DimBindings sizes = checking::nominal_sizes(Graph<>(store));
  const checking::WorkCounter counter(sizes);
  std::vector<const Stage*> stage_of(store.node_limit());
  for (const Stage& stage : stages) {
    for (const NodeId id : stage.nodes) stage_of[id] = &stage;
  }
  for (Stage& stage : stages) {
    std::set<ValueId> crossing;
    const auto is_elsewhere = [&](Use use) { return stage_of[use.node] != &stage; };
    for (const NodeId id : stage.nodes) {
      const AnyNode node(store, id);
      stage.flops += counter.of(node).flops;
      for (const Value x : node.operands()) {
        if (x && !x.is_constant() && stage_of[store.value(x.id()).producer] != &stage) crossing.insert(x.id());
      }
      for (const Value y : node.outputs()) {
        if (y && any_of(store.value(y.id()).uses, is_elsewhere)) crossing.insert(y.id());
      }
    }
    for (const ValueId id : crossing) stage.transferred_bytes += counter.bytes({Value(store, id)});
  }
  return stages;
}

/// A part's inputs need types, so a value of unknown dtype stays on the host with its users.
inline void keep_untyped_values_on_host(const Store& store, std::vector<Place>& places) {
  for (const NodeId id : store.node_ids()) {
    for (const Operand operand : store.node(id).operands) {
      if (operand.value == no_value || places[id] != Place::either) continue;
      const ValueData& value = store.value(operand.value);
      if (value.type.dtype == DType::unknown && value.producer != boundary && places[value.producer] == Place::host)
        places[id] = Place::host;
    }
  }
}

/// `places` is indexed by node. A device stage with fewer FLOPs than bytes to transfer joins the host, unless it does
/// the most work of all, or has an op that the host lacks.
inline std::vector<Stage> plan_stages(const Store& store, std::vector<Place> places) {
  keep_untyped_values_on_host(store, places);
  const std::vector<Stage> stages = weighed(store, fewest_stages(store, places));
  const auto heaviest = std::ranges::max_element(
      stages, {}, [](const Stage& stage) { return std::tuple(stage.on_device, stage.flops, stage.nodes.size()); });
  for (const Stage& stage : stages) {
    const bool needs_device = any_of(stage.nodes, [&](NodeId id) { return places[id] == Place::device; });
    if (needs_device || &stage == &*heaviest || stage.flops >= stage.transferred_bytes) continue;
    for (const NodeId id : stage.nodes) places[id] = Place::host;
  }
  return weighed(store, fewest_stages(store, places));
}

}  // namespace opmap::detail
