#pragma once

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

/// The part of a subgraph of If or Loop that some of the node's results need.
class NeededPart {
 public:
  NeededPart(const AnyNode& owner, std::size_t index)
      : owner_(owner), index_(index), first_(owner.is<ops::Loop>() ? 1 : 0), results_(owner.output_count()) {
    const Values inputs = owner.body(index).inputs();
    for (const auto& output : owner.body(index).outputs()) outputs_.push_back(output.value);
    if (outputs_.size() != first_ + results_.size()) throw_unsupported("its subgraph does not fit its outputs");
    for (std::size_t k = 2; k < inputs.size(); ++k) carried_[inputs[k].id()] = k - 2;
    if (first_ > 0) pending_.push_back(outputs_[0]);
    for (std::size_t k = 0; k < results_.size(); ++k) {
      if (is_used(owner.output(k))) need(k);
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
    for (std::size_t k = 0; k < owner_.body(index_).inputs().size(); ++k) {
      if (k < 2 || results_[k - 2]) inputs.push_back(k);
    }
    for (std::size_t k = 0; k < outputs_.size(); ++k) {
      if (k < first_ || results_[k - first_]) outputs.push_back(k);
    }
    return BodyInliner::excerpt(b, owner_, index_, inputs, outputs);
  }

 private:
  void need(std::size_t result) {
    if (!results_.at(result)) pending_.push_back(outputs_[first_ + result]);
    results_[result] = true;
  }

  void follow_pending() {
    while (!pending_.empty()) {
      const Value value = pending_.back();
      pending_.pop_back();
      if (!value) continue;
      if (const auto found = carried_.find(value.id()); found != carried_.end()) need(found->second);
      const std::optional<AnyNode> producer = value.producer();
      if (producer && visited_.insert(producer->id()).second)
        pending_ = joined(std::move(pending_), producer->operands());
    }
  }

  AnyNode owner_;
  std::size_t index_;
  std::size_t first_;  ///< A Loop's subgraph gives its condition before the results.
  Values outputs_;
  std::vector<bool> results_;
  std::unordered_set<std::uint32_t> visited_;
  std::unordered_map<std::uint32_t, std::size_t> carried_;
  Values pending_;
};

/// If and Loop do not compute the results, nor carry the values, that nothing needs.
struct RemoveUnusedBodyResults {
  static constexpr auto pattern = any_node<"node">;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = AnyOp;

  static bool applies(const AnyNode& node) {
    return is_any<ops::If, ops::Loop>(node) && !all_of(node.outputs(), is_used);
  }

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode node = get<"node">(match);
    if (!applies(node)) return refuse("it is no If or Loop with an unused result");
    const NeededPart part(node, 0);
    const std::vector<bool>& needed = part.results();
    const auto kept = static_cast<std::size_t>(count_of(needed, true));
    if (kept == needed.size()) return refuse("later iterations need the unused results");
    Values inputs;
    for (std::size_t k = 0; k < node.input_count(); ++k) {
      if (k < 2 || needed.at(k - 2)) inputs.push_back(node.input(k));
    }
    const Body first = part.copy(b);
    const Values made = node.is<ops::Loop>() ? b.outputs(kept, ops::Loop{}, inputs, first)
                                             : b.outputs(kept, ops::If{}, inputs, first, NeededPart(node, 1).copy(b));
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

  /// What other ops compute depends on their outputs, as with BatchNormalization, Split and Attention.
  static bool applies(const AnyNode& node) {
    return node.output_count() > 1 && !is_used(node.output(node.output_count() - 1)) &&
           is_any<ops::MaxPool, ops::LayerNormalization, ops::Unique, ops::RNN, ops::GRU, ops::LSTM,
                  ops::SoftmaxCrossEntropyLoss>(node);
  }

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode node = get<"node">(match);
    if (!applies(node)) return refuse("its last output is used, or changes what it computes");
    std::size_t kept = node.output_count();
    while (kept > 1 && !is_used(node.output(kept - 1))) --kept;
    return b.like(node, node.inputs(), kept);
  }
};

}  // namespace opmap::rules
