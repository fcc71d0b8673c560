#pragma once

// Makes a model of each stage of a model.

#include <memory>
#include <unordered_map>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/detail/node_copier.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/lower/detail/stages.hpp"
#include "opmap/ops/detail/file/unique_names.hpp"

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
      const ValueId output = source_.output(k);
      add_terminal(output, {.name = terminal.name, .declared = without_contents(source_.value(output).type)});
    }
  }

  std::shared_ptr<Module> part(std::size_t stage) {
    auto module = std::make_shared<Module>();
    module->context = whole_.context;
    module->file = whole_.file;
    module->opset = whole_.opset;
    Store& store = module->main;
    store.name = source_.name;
    NodeCopier copier(source_, store);
    for (const NodeId id : stages_[stage].nodes) {
      for (const Operand operand : source_.node(id).operands) take_in(copier, operand.value);
      copier.copy_node(id);
    }
    add_outputs(store, copier, stage);
    return module;
  }

 private:
  void add_terminal(ValueId id, const Terminal& terminal) {
    names_.take(terminal.name);
    terminals_.try_emplace(id, terminal);
  }

  /// Makes it an input of the part, unless the part has it.
  ValueId take_in(NodeCopier& copier, ValueId id) const {
    if (!copier.has_copy(id)) copier.add_input(id, terminals_.at(id));
    return copier.copy_of(id);
  }

  /// The last part also gives those of the model's outputs that are inputs or constants.
  void add_outputs(Store& store, NodeCopier& copier, std::size_t stage) {
    for (std::size_t k = 0; k < source_.output_count(); ++k) {
      if (stage_of_[source_.value(source_.output(k)).producer] == stage)
        store.add_output(source_.output_terminals[k], take_in(copier, source_.output(k)));
    }
    const auto is_later = [&](Use use) { return stage_of_[use.node] != stage; };
    for (const NodeId id : stages_[stage].nodes) {
      for (const ValueId output : source_.node(id).outputs) {
        if (output == no_value || terminals_.contains(output)) continue;
        const ValueData& value = source_.value(output);
        if (!any_of(value.uses, is_later)) continue;
        const Terminal terminal{.name = names_.take(value.name.empty() ? "seam" : value.name),
                                .declared = without_contents(value.type)};
        terminals_.emplace(output, terminal);
        store.add_output(terminal, copier.copy_of(output));
      }
    }
  }

  const Module& whole_;
  const Store& source_;
  const std::vector<Stage>& stages_;
  std::vector<std::size_t> stage_of_;
  std::unordered_map<ValueId, Terminal> terminals_;  ///< How a part declares each value that it takes in.
  file::UniqueNames names_;
};

}  // namespace opmap::detail
