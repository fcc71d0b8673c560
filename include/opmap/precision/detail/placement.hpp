#pragma once

// Decides which nodes are narrow. Those that compute are wherever they may be; those that only move or compare data go
// with their neighbours, so that the Casts are few.

#include <algorithm>
#include <optional>
#include <vector>

#include "opmap/precision/detail/narrower.hpp"

namespace opmap::detail::precision {

struct NodePlan {
  std::optional<NarrowForm> form{};  ///< Absent if it stays in f32 in any case.
  bool is_forced = false;            ///< The target does not take it in f32.
  bool follows = false;              ///< It goes with its neighbours.
  std::size_t layer = 0;             ///< For the error budget.
};

/// By node.
using GraphPlan = std::vector<NodePlan>;

class Placement {
 public:
  /// `kept` says by layer whether it stays in f32.
  Placement(const Store& store, const GraphPlan& plan, const std::vector<bool>& kept, DType narrow)
      : plan_(plan), narrow_(narrow), is_narrow_(store.node_limit()), readers_(store.value_limit()) {
    const std::vector<NodeId> ids = store.node_ids();
    const auto is_free = [&](NodeId id) { return plan[id].form && !plan[id].is_forced && plan[id].follows; };
    for (std::size_t k = 0; k < store.output_count(); ++k) ++readers_[store.output(k)].wide;
    for (const NodeId id : ids) {
      const NodePlan& own = plan[id];
      is_narrow_[id] = is_free(id) ? follows_its_inputs({store, id}) : own.form && (own.is_forced || !kept[own.layer]);
      count_reads({store, id}, 1);
    }
    for (auto id = ids.rbegin(); id != ids.rend(); ++id) {
      if (is_free(*id)) reconsider({store, *id});
    }
    for (const NodeId id : ids) {
      if (is_free(id) && !gives_floats({store, id})) is_narrow_[id] = follows_its_inputs({store, id});
    }
  }

  [[nodiscard]] bool is_narrow(NodeId id) const { return is_narrow_[id]; }

 private:
  struct Readers {
    int narrow = 0;
    int wide = 0;
  };

  static bool gives_floats(const AnyNode& node) { return is_f32_tensor(node.output()); }

  [[nodiscard]] bool comes_narrow(Value value) const {
    const auto producer = value.producer();
    return producer && (is_narrow_[producer->id()] || is_cast(*producer, narrow_, f32));
  }

  /// Those that would need a Cast on one side or the other, each once.
  [[nodiscard]] Values variable_inputs(const AnyNode& node) const {
    Values inputs;
    for (std::size_t k = 0; k < node.input_count(); ++k) {
      if ((*plan_[node.id()].form)[k] && !node.input(k).is_constant()) inputs.push_back(node.input(k));
    }
    std::sort(inputs.begin(), inputs.end(), [](Value a, Value b) { return a.id() < b.id(); });
    inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
    return inputs;
  }

  [[nodiscard]] bool follows_its_inputs(const AnyNode& node) const {
    const Values inputs = variable_inputs(node);
    const auto narrow = std::count_if(inputs.begin(), inputs.end(), [&](Value x) { return comes_narrow(x); });
    return narrow > 0 && (gives_floats(node) || narrow == std::ssize(inputs));
  }

  void count_reads(const AnyNode& node, int change) {
    if (work_of(node) == Work::measures) return;
    const std::vector<Operand>& operands = Access::data(node).operands;
    for (std::size_t k = 0; k < operands.size(); ++k) {
      if (operands[k].value == no_value) continue;
      const bool narrow = is_narrow_[node.id()] ? (*plan_[node.id()].form)[k] : is_cast(node, f32, narrow_);
      Readers& readers = readers_[operands[k].value];
      (narrow ? readers.narrow : readers.wide) += change;
    }
  }

  /// Takes the side with fewer Casts. A tie moves a narrowing Cast up, where it may meet a matching one.
  void reconsider(const AnyNode& node) {
    if (!gives_floats(node)) return;
    count_reads(node, -1);
    int if_narrow = 0, if_wide = 0;
    for (const Value y : node.outputs()) {
      if (!is_f32_tensor(y)) continue;
      if_narrow += readers_[y.id()].wide > 0 ? 1 : 0;
      if_wide += readers_[y.id()].narrow > 0 ? 1 : 0;
    }
    const bool is_only_read_narrow = if_narrow == 0 && if_wide > 0;
    for (const Value x : variable_inputs(node)) {
      if (comes_narrow(x))
        if_wide += readers_[x.id()].wide == 0 ? 1 : 0;
      else
        if_narrow += readers_[x.id()].narrow == 0 ? 1 : 0;
    }
    if (if_narrow != if_wide || is_only_read_narrow) is_narrow_[node.id()] = if_narrow <= if_wide;
    count_reads(node, 1);
  }

  const GraphPlan& plan_;
  DType narrow_;
  std::vector<bool> is_narrow_;
  std::vector<Readers> readers_;
};

}  // namespace opmap::detail::precision
