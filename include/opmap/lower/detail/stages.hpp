#pragma once

// Groups the nodes of a graph into stages that take turns between a device and its host.

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/node.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap::detail {

/// Where a node can run.
enum class Place : std::uint8_t { host, either, device };

struct Stage {
  bool on_device = false;
  std::vector<NodeId> nodes{};  ///< In execution order.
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

/// Whether it does far more arithmetic than it moves data.
inline bool is_worth_a_transfer(const AnyNode& node) {
  constexpr std::array products{op_id<ops::Conv>,          op_id<ops::ConvTranspose>,
                                op_id<ops::ConvInteger>,   op_id<ops::DeformConv>,
                                op_id<ops::QLinearConv>,   op_id<ops::MatMul>,
                                op_id<ops::MatMulInteger>, op_id<ops::QLinearMatMul>,
                                op_id<ops::Gemm>,          op_id<ops::Einsum>,
                                op_id<ops::Attention>,     op_id<ops::LSTM>,
                                op_id<ops::GRU>,           op_id<ops::RNN>};
  bool worth = is_in(products, Access::data(node).descriptor->id);
  for (const BodyData& body : Access::data(node).bodies) {
    for (const NodeId id : body.store->node_ids()) worth = worth || is_worth_a_transfer(AnyNode(*body.store, id));
  }
  return worth;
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

/// `places` is indexed by node. A device stage that is not worth its transfers joins the host, unless it is the
/// device's largest and none is worth them.
inline std::vector<Stage> plan_stages(const Store& store, std::vector<Place> places) {
  keep_untyped_values_on_host(store, places);
  const std::vector<Stage> stages = fewest_stages(store, places);
  std::vector<const Stage*> light;
  bool has_heavy = false;
  for (const Stage& stage : stages) {
    if (!stage.on_device) continue;
    const bool is_heavy = any_of(
        stage.nodes, [&](NodeId id) { return places[id] == Place::device || is_worth_a_transfer(AnyNode(store, id)); });
    has_heavy = has_heavy || is_heavy;
    if (!is_heavy) light.push_back(&stage);
  }
  if (!has_heavy && !light.empty()) {
    light.erase(std::max_element(light.begin(), light.end(),
                                 [](const Stage* a, const Stage* b) { return a->nodes.size() < b->nodes.size(); }));
  }
  for (const Stage* stage : light) {
    for (const NodeId id : stage->nodes) places[id] = Place::host;
  }
  return fewest_stages(store, places);
}

}  // namespace opmap::detail
