#pragma once

// Makes a model of each stage of a model.

#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "opmap/lower/stages.hpp"
#include "opmap/ops/file/unique_names.hpp"

namespace opmap::detail {

/// The parts pass values by name. The model's inputs and outputs keep theirs.
class Cutter {
 public:
  Cutter(const Module& whole, const std::vector<Stage>& stages)
      : whole_(whole), source_(whole.main), stages_(stages), stage_of_(source_.node_limit(), stages.size() - 1) {
    for (std::size_t stage = 0; stage < stages.size(); ++stage) {
      for (const NodeId id : stages[stage].nodes) stage_of_[id] = stage;
    }
    for (std::size_t k = 0; k < source_.inputs().size(); ++k)
      add_terminal(source_.inputs()[k], source_.input_terminals[k]);
    for (std::size_t k = 0; k < source_.output_count(); ++k) {
      const Terminal& terminal = source_.output_terminals[k];
      add_terminal(source_.output(k), {.name = terminal.name, .declared = seam_type(source_.output(k))});
    }
  }

  std::shared_ptr<Module> part(std::size_t stage) {
    auto module = std::make_shared<Module>();
    module->context = whole_.context;
    module->file = whole_.file;
    module->opset = whole_.opset;
    Store& store = module->main;
    store.name = source_.name;
    copies_.clear();
    for (const NodeId id : stages_[stage].nodes) copy_node(store, id);
    add_outputs(store, stage);
    return module;
  }

 private:
  void add_terminal(ValueId id, const Terminal& terminal) {
    names_.take(terminal.name);
    terminals_.try_emplace(id, terminal);
  }

  [[nodiscard]] Type seam_type(ValueId id) const {
    Type type = source_.value(id).type;
    type.contents.reset();
    return type;
  }

  ValueId copy_of(Store& store, ValueId id) {
    if (id == no_value) return no_value;
    if (const auto found = copies_.find(id); found != copies_.end()) return found->second;
    const ValueData& value = source_.value(id);
    const ValueId copy =
        value.constant ? store.add_constant(value.constant, value.name) : store.add_input(terminals_.at(id));
    store.value(copy).extras = value.extras;
    return copies_[id] = copy;
  }

  void copy_node(Store& store, NodeId id) {
    const NodeData& node = source_.node(id);
    NewNode made{
        .row = node.row, .op = node.op, .outputs = {}, .name = node.name, .origin = node.origin, .extras = node.extras};
    for (std::size_t slot = 0; slot < node.input_count; ++slot)
      made.inputs.push_back(copy_of(store, node.operands[slot].value));
    for (const BodyData& body : node.bodies) {
      NewBody copy{body.name, std::make_shared<Store>(*body.store, store.context()), {}, body.in_list};
      for (std::size_t k = 0; k < body.store->captures().size(); ++k)
        copy.captured.push_back(copy_of(store, node.operands[body.first_capture + k].value));
      made.bodies.push_back(std::move(copy));
    }
    for (const ValueId output : node.outputs) made.outputs.push_back(output != no_value);
    const std::vector<ValueId>& results = store.node(store.add_node(std::move(made))).outputs;
    for (std::size_t k = 0; k < results.size(); ++k) {
      if (results[k] == no_value) continue;
      store.value(results[k]).name = source_.value(node.outputs[k]).name;
      store.value(results[k]).type = source_.value(node.outputs[k]).type;
      copies_[node.outputs[k]] = results[k];
    }
  }

  /// The last part also gives those of the model's outputs that are inputs or constants.
  void add_outputs(Store& store, std::size_t stage) {
    for (std::size_t k = 0; k < source_.output_count(); ++k) {
      if (stage_of_[source_.value(source_.output(k)).producer] == stage)
        store.add_output(source_.output_terminals[k], copy_of(store, source_.output(k)));
    }
    const auto is_later = [&](Use use) { return stage_of_[use.node] != stage; };
    for (const NodeId id : stages_[stage].nodes) {
      for (const ValueId output : source_.node(id).outputs) {
        if (output == no_value || terminals_.contains(output)) continue;
        const ValueData& value = source_.value(output);
        if (std::none_of(value.uses.begin(), value.uses.end(), is_later)) continue;
        const Terminal terminal{.name = names_.take(value.name.empty() ? "seam" : value.name),
                                .declared = seam_type(output)};
        terminals_.emplace(output, terminal);
        store.add_output(terminal, copies_.at(output));
      }
    }
  }

  const Module& whole_;
  const Store& source_;
  const std::vector<Stage>& stages_;
  std::vector<std::size_t> stage_of_;
  std::unordered_map<ValueId, Terminal> terminals_;  ///< How a part declares each value that it takes in.
  std::unordered_map<ValueId, ValueId> copies_;
  file::UniqueNames names_;
};

}  // namespace opmap::detail
