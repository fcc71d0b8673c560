#pragma once

#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include "opmap/graph/detail/store.hpp"

namespace opmap::detail {

/// Copies nodes from one store to the end of another, with the constants that they read.
class NodeCopier {
 public:
  NodeCopier(const Store& source, Store& target) : source_(source), target_(target) {}

  [[nodiscard]] bool has_copy(ValueId id) const {
    return id == no_value || source_.value(id).constant || copies_.contains(id);
  }

  void add_input(ValueId id, Terminal terminal) {
    const ValueId copy = copies_[id] = target_.add_input(std::move(terminal));
    target_.value(copy).extras = source_.value(id).extras;
  }

  ValueId copy_of(ValueId id) {
    if (id == no_value) return no_value;
    if (const auto found = copies_.find(id); found != copies_.end()) return found->second;
    const ValueData& value = source_.value(id);
    const ValueId copy = copies_[id] = target_.add_constant(value.constant, value.name);
    target_.value(copy).extras = value.extras;
    target_.value(copy).annotation = value.annotation;
    return copy;
  }

  /// Each of its operands must have a copy.
  void copy_node(NodeId id) {
    const NodeData& node = source_.node(id);
    NewNode made{.descriptor = node.descriptor,
                 .op = node.op,
                 .outputs = {},
                 .name = node.name,
                 .origin = node.origin,
                 .extras = node.extras};
    for (std::size_t slot = 0; slot < node.input_count; ++slot)
      made.inputs.push_back(copy_of(node.operands[slot].value));
    for (const BodyData& body : node.bodies) {
      NewBody copy{body.name, std::make_shared<Store>(*body.store, target_.context()), {}, body.in_list};
      for (std::size_t k = 0; k < body.store->captures().size(); ++k)
        copy.captured.push_back(copy_of(node.operands[body.first_capture + k].value));
      made.bodies.push_back(std::move(copy));
    }
    for (const ValueId output : node.outputs) made.outputs.push_back(output != no_value);
    const std::vector<ValueId>& results = target_.node(target_.add_node(std::move(made))).outputs;
    for (std::size_t k = 0; k < results.size(); ++k) {
      if (results[k] == no_value) continue;
      target_.value(results[k]).inherit(source_.value(node.outputs[k]));
      target_.value(results[k]).type = source_.value(node.outputs[k]).type;
      copies_.try_emplace(node.outputs[k], results[k]);
    }
  }

 private:
  const Store& source_;
  Store& target_;
  std::unordered_map<ValueId, ValueId> copies_;
};

}  // namespace opmap::detail
