#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "opmap/lower/detail/stages.hpp"
#include "opmap/lower/integer_nodes.hpp"
#include "opmap/rewrite/detail/dead_code.hpp"

namespace opmap::detail {

/// An integer kernel is one with the pairs around it, so no cut may part them. A stage gets its own copy of each half
/// that feeds its kernels.
class PairKeeper {
 public:
  explicit PairKeeper(Store& store) : store_(store) {}

  std::vector<Stage> with_own_pairs(const std::vector<Stage>& stages) {
    std::vector<Stage> complete;
    for (const Stage& stage : stages) {
      own_ = {stage.nodes.begin(), stage.nodes.end()};
      copies_.clear();
      std::vector<NodeId>& nodes = complete.emplace_back(Stage{stage.on_device}).nodes;
      for (const NodeId id : stage.nodes) {
        const AnyNode node(store_, id);
        for (std::uint32_t k = 0; k < node.input_count() && node.step() == Step::quantized; ++k) {
          if (node.input(k)) store_.set_operand(id, k, own_copy(node.input(k), id, nodes));
        }
        nodes.push_back(id);
      }
    }
    remove_dead_code(store_);
    for (Stage& stage : complete) drop_if(stage.nodes, [&](NodeId id) { return store_.node(id).erased; });
    if (complete.size() > 1) drop_if(complete, [](const Stage& stage) { return stage.nodes.empty(); });
    return weighed(store_, std::move(complete));
  }

 private:
  static bool feeds_kernels(const AnyNode& node) {
    if (!is_half_of_pair(node) || node.step() != Step::quantized) return false;
    const std::optional<AnyNode> before = node.input(0).producer();
    return !before || !runs_on_integers(*before);
  }

  ValueId own_copy(Value x, NodeId reader, std::vector<NodeId>& nodes) {
    const std::optional<AnyNode> half = x.producer();
    if (!half || own_.contains(half->id()) || !feeds_kernels(*half)) return x.id();
    if (const auto found = copies_.find(x.id()); found != copies_.end()) return found->second;
    const NodeData& data = Access::data(*half);
    NewNode copy{.descriptor = data.descriptor, .op = data.op, .outputs = {true}, .origin = data.origin};
    for (const Value input : half->inputs()) copy.inputs.push_back(input ? own_copy(input, reader, nodes) : no_value);
    const NodeId id = nodes.emplace_back(store_.add_node(std::move(copy), reader));
    const ValueId result = copies_[x.id()] = store_.node(id).outputs[0];
    store_.value(result).type = x.type();
    return result;
  }

  Store& store_;
  std::unordered_set<NodeId> own_;
  std::unordered_map<ValueId, ValueId> copies_;
};

}  // namespace opmap::detail
