#pragma once

#include <algorithm>
#include <memory>
#include <unordered_map>
#include <vector>

#include "opmap/detail/core/lists.hpp"
#include "opmap/detail/graph/queries.hpp"
#include "opmap/detail/rules/simplify/body_inliner.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap {
namespace detail {

/// The part of a subgraph of If or Loop that some of the node's results need.
class NeededPart {
 public:
  NeededPart(const AnyNode& owner, std::size_t index)
      : owner_(owner),
        index_(index),
        body_(*Access::data(owner).bodies.at(index).store),
        first_(owner.is<ops::Loop>() ? 1 : 0),
        results_(owner.output_count()),
        nodes_(body_.node_limit()) {
    if (body_.output_count() != first_ + results_.size()) throw_unsupported("its subgraph does not fit its outputs");
    for (std::size_t k = 2; k < body_.inputs().size(); ++k) carried_[body_.inputs()[k]] = k - 2;
    if (first_ > 0) pending_.push_back(body_.output(0));
    for (std::size_t k = 0; k < results_.size(); ++k) {
      if (owner.output(k) && owner.output(k).use_count() > 0) need(k);
    }
    follow_pending();
    if (!carried_.empty() && std::count(results_.begin(), results_.begin() + std::ssize(carried_), true) == 0) {
      need(0);  // before opset 11 a Loop must carry something
      follow_pending();
    }
  }

  /// By the node's outputs.
  [[nodiscard]] const std::vector<bool>& results() const { return results_; }

  /// The subgraph without the other results, and without the carried values that only they need.
  Body copy(Builder<AnyOp>& b) const {
    std::vector<std::size_t> inputs;
    std::vector<std::size_t> outputs;
    std::vector<Type> types;
    for (std::size_t k = 0; k < body_.inputs().size(); ++k) {
      if (k >= 2 && !results_[k - 2]) continue;
      inputs.push_back(k);
      types.push_back(body_.value(body_.inputs()[k]).type);
    }
    for (std::size_t k = 0; k < body_.output_count(); ++k) {
      if (k < first_ || results_[k - first_]) outputs.push_back(k);
    }
    Body body = b.body(types, [&](Builder<AnyOp>& inner, const Values& parameters) {
      Values given(body_.inputs().size());
      for (std::size_t k = 0; k < inputs.size(); ++k) given[inputs[k]] = parameters[k];
      const Values all = BodyInliner(inner, owner_, index_).run(given, nodes_);
      Values kept;
      for (const std::size_t k : outputs) kept.push_back(all[k]);
      return kept;
    });
    Store& made = *std::const_pointer_cast<Store>(body.store);  // nothing else holds it yet
    made.name = body_.name;
    made.extras = body_.extras;
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      made.input_terminals[k] = body_.input_terminals[inputs[k]];
      made.value(made.inputs()[k]).name = made.input_terminals[k].name;
    }
    for (std::size_t k = 0; k < outputs.size(); ++k) made.output_terminals[k] = body_.output_terminals[outputs[k]];
    return body;
  }

 private:
  void need(std::size_t result) {
    if (!results_.at(result)) pending_.push_back(body_.output(first_ + result));
    results_[result] = true;
  }

  void follow_pending() {
    while (!pending_.empty()) {
      const ValueId value = pending_.back();
      pending_.pop_back();
      if (value == no_value) continue;
      if (const auto found = carried_.find(value); found != carried_.end()) need(found->second);
      const NodeId producer = body_.value(value).producer;
      if (producer == boundary || nodes_[producer]) continue;
      nodes_[producer] = true;
      for (const Operand operand : body_.node(producer).operands) pending_.push_back(operand.value);
    }
  }

  AnyNode owner_;
  std::size_t index_;
  const Store& body_;
  std::size_t first_;  ///< A Loop's subgraph gives its condition before the results.
  std::vector<bool> results_;
  std::vector<bool> nodes_;
  std::unordered_map<ValueId, std::size_t> carried_;
  std::vector<ValueId> pending_;
};

inline bool is_unused(Value output) { return !output || output.use_count() == 0; }

}  // namespace detail

namespace rules {

/// If and Loop do not compute the results, nor carry the values, that nothing needs.
struct RemoveUnusedBodyResults {
  static constexpr auto pattern = any_node<"node">;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = AnyOp;

  static bool applies(const AnyNode& node) {
    if (!node.is<ops::If>() && !node.is<ops::Loop>()) return false;
    const Values outputs = node.outputs();
    return detail::any_of(outputs, detail::is_unused);
  }

  static Replacement apply(Builder<emits>& b, const auto& match) { return prune(b, get<"node">(match)); }

  static Replacement prune(Builder<emits>& b, const AnyNode& node) {
    if (!applies(node)) return refuse("it is no If or Loop with an unused result");
    const detail::NeededPart part(node, 0);
    const std::vector<bool>& needed = part.results();
    const auto kept = static_cast<std::size_t>(detail::count_of(needed, true));
    if (kept == needed.size()) return refuse("later iterations need the unused results");
    Values inputs;
    for (std::size_t k = 0; k < node.input_count(); ++k) {
      if (k < 2 || needed.at(k - 2)) inputs.push_back(node.input(k));
    }
    const Body first = part.copy(b);
    const Values made = node.is<ops::Loop>()
                            ? b.outputs(kept, ops::Loop{}, inputs, first)
                            : b.outputs(kept, ops::If{}, inputs, first, detail::NeededPart(node, 1).copy(b));
    Values results;
    auto next = made.begin();
    for (const bool is_needed : needed) results.push_back(is_needed ? *next++ : none);
    return results;
  }
};

/// A node does not compute the optional last outputs that nothing uses, such as MaxPool's indices.
struct RemoveUnusedOutputs {
  static constexpr auto pattern = any_node<"node">;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = AnyOp;

  /// For others, such as BatchNormalization, Split and Attention, the outputs are part of the meaning.
  static bool applies(const AnyNode& node) {
    return node.output_count() > 1 && detail::is_unused(node.output(node.output_count() - 1)) &&
           detail::is_any<ops::MaxPool, ops::LayerNormalization, ops::Unique, ops::RNN, ops::GRU, ops::LSTM,
                          ops::SoftmaxCrossEntropyLoss>(node);
  }

  static Replacement apply(Builder<emits>& b, const auto& match) { return prune(b, get<"node">(match)); }

  static Replacement prune(Builder<emits>& b, const AnyNode& node) {
    if (!applies(node)) return refuse("its last output is used, or is part of its meaning");
    return Pruner(b).copy(node);
  }

 private:
  struct Pruner : Builder<emits> {
    explicit Pruner(const Builder<emits>& builder) : Builder(builder) {}

    Values copy(const AnyNode& node) {
      std::size_t kept = node.output_count();
      while (kept > 1 && detail::is_unused(node.output(kept - 1))) --kept;
      detail::Arguments inputs;
      inputs.add(node.inputs());
      const detail::NodeData& data = detail::Access::data(node);
      Values results = add(*data.row, data.op, inputs, kept);
      detail::NodeData& made = store_->node(store_->value(results[0].id()).producer);
      for (std::size_t k = 0; k + 1 < kept; ++k) {
        if (!node.output(k)) made.outputs[k] = detail::no_value;
      }
      return results;
    }
  };
};

}  // namespace rules
}  // namespace opmap
