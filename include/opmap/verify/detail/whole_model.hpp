#pragma once

// The level of the whole model.

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/verify/convert_function.hpp"
#include "opmap/verify/detail/corners.hpp"
#include "opmap/verify/detail/inquiry.hpp"
#include "opmap/verify/detail/layers.hpp"
#include "opmap/verify/detail/matching_nodes.hpp"

namespace opmap::detail::checking {

class WholeModelLevel {
 public:
  using Outcomes = LayerRun::Outcomes;
  explicit WholeModelLevel(Inquiry& inquiry)
      : inquiry_(inquiry),
        ours_(Access::store(inquiry.pairing.reference)),
        theirs_(Access::store(inquiry.pairing.result)) {}

  void check(LayerRun& layers) {
    inquiry_.found.inputs.push_back(describe(layers.inputs()));
    const Outcomes outcomes = refined(layers, layers.compare_layers(inquiry_.namesakes));
    if (const auto& why = layers.why_only_outputs())
      inquiry_.unchecked.insert("each layer by itself, as the engine gives only the outputs: " + *why);
    bool is_narrowed = false;
    for (std::size_t k = 0; k < outcomes.size(); ++k) {
      if (!outcomes[k]) continue;
      const Verification::Layer& layer = outcomes[k]->layer;
      keep_worst(k, layer);
      is_narrowed = is_narrowed || outcomes[k]->is_narrowed;
      if (!layer.is_checked && layer.passed) inquiry_.unchecked.insert(outcomes[k]->detail);
      if (outcomes[k]->is_vacuous)
        inquiry_.warnings.insert(
            cat("the reference's output ", quote(layer.value), " is all NaN on some inputs, which proves little"));
    }
    if (is_by_name() && is_narrowed && !are_set(inquiry_.options.thresholds))
      inquiry_.warnings.insert("the second model computes in a lower precision, and is only held to that");
    report_first_fault(layers, outcomes, nullptr);
  }

  /// Only a fault counts here. The errors on such inputs say little about those on ordinary ones.
  void check(LayerRun& layers, Outcomes compared, const Corner& corner) {
    const Outcomes outcomes = refined(layers, std::move(compared));
    report_first_fault(layers, outcomes, &corner);
    for (std::size_t k = 0; k < outcomes.size() && inquiry_.found.fault; ++k) {
      if (outcomes[k]) keep_worst(k, outcomes[k]->layer);
    }
  }

  [[nodiscard]] std::vector<Verification::Layer> layers() const {
    std::vector<Verification::Layer> all;
    for (const auto& [index, layer] : worst_) all.push_back(layer);
    return all;
  }

 private:
  [[nodiscard]] bool is_by_name() const { return inquiry_.recipe == nullptr && &ours_ != &theirs_; }

  static bool fails(const std::optional<LayerRun::Outcome>& outcome) { return outcome && !outcome->layer.passed; }

  Outcomes refined(LayerRun& layers, Outcomes outcomes) {
    if (is_by_name() && !layers.failure()) drop_namesakes(layers, outcomes);
    if (!any_of(outcomes, &fails)) trace_broken_output(outcomes);
    return outcomes;
  }

  /// Layers that are each within their tolerance may together give an output another shape, a NaN or an infinity.
  /// That fails the first layer on the way there which has one of those, or another integer.
  void trace_broken_output(Outcomes& outcomes) const {
    std::unordered_map<ValueId, LayerRun::Outcome*> diverged;
    const Verification::Layer* output = nullptr;
    LayerRun::Outcome* origin = nullptr;
    for (std::size_t k = 0; k < outcomes.size() && output == nullptr; ++k) {
      if (!outcomes[k] || std::isfinite(outcomes[k]->layer.accumulated.relative)) continue;
      const ValueIds& inputs = outcomes[k]->cone.inputs;
      const auto earlier =
          std::find_if(inputs.begin(), inputs.end(), [&](ValueId id) { return diverged.contains(id); });
      origin = earlier == inputs.end() ? &*outcomes[k] : diverged.at(*earlier);
      diverged[inquiry_.pairing.pairs[k].reference] = origin;
      const Verification::Layer& layer = outcomes[k]->layer;
      if (layer.is_output && !std::isfinite(layer.accumulated.absolute)) output = &layer;
    }
    if (output == nullptr) return;
    origin->layer.passed = false;
    origin->detail = cat("at the output ", quote(output->value), ", ", output->accumulated.where);
    if (&origin->layer != output) origin->detail += "\n  that starts here, where " + origin->layer.accumulated.where;
    origin->detail += "\n  no layer alone is off by more than its tolerance";
  }

  void report_first_fault(const LayerRun& layers, const Outcomes& outcomes, const Corner* corner) {
    const auto first = std::find_if(outcomes.begin(), outcomes.end(), &fails);
    if (first == outcomes.end() && !layers.failure()) return;
    Verification::Fault fault;
    std::vector<RecordId> sources;
    if (first == outcomes.end()) {
      fault.detail = "the result does not run: " + *layers.failure();
    } else {
      fault = fault_at(inquiry_.pairing.pairs[static_cast<std::size_t>(first - outcomes.begin())], **first);
      for_each_nested(ours_, (*first)->cone.nodes,
                      [&](const AnyNode& each) { sources.push_back(Access::data(each).origin); });
    }
    fault.inputs = describe(layers.inputs()) + (corner != nullptr ? cat(", with ", corner->name) : "");
    const bool has_rule_to_blame = inquiry_.recipe != nullptr && (first == outcomes.end() || fault.minimal);
    std::optional<Culprit> culprit;
    if (has_rule_to_blame) culprit = inquiry_.audit_whole(layers.inputs(), std::move(sources));
    if (corner != nullptr && inquiry_.excuses(culprit, corner->broken, cat("inputs with ", corner->name))) return;
    inquiry_.found.fault = std::move(fault);
    if (has_rule_to_blame) inquiry_.accuse(std::move(culprit));
  }

  [[nodiscard]] Verification::Fault fault_at(const Pair& pair, const LayerRun::Outcome& outcome) const {
    const Verification::Layer& layer = outcome.layer;
    Verification::Fault fault{layer.node, layer.op, {}, outcome.detail, {}, outcome.test_case, {}, outcome.threshold};
    const std::optional<AnyNode> node = Value(ours_, pair.reference).producer();
    const std::optional<AnyNode> matching = Value(theirs_, pair.result).producer();
    if (node && node->op_name() != layer.op)
      fault.detail += cat("\n  within it, at ", printable(node->op_name()), ' ',
                          quote(node->name().empty() ? layer.value : node->name()));
    if (const auto inner = node && matching && inquiry_.recipe == nullptr
                               ? NodeDifferences(*node, *matching).inner_node()
                               : std::nullopt)
      fault.detail += cat("\n  in its subgraphs, ", *inner, " differs");
    return fault;
  }

  [[nodiscard]] std::string describe(const Tensors& inputs) const {
    constexpr std::size_t most = 3;
    Strings parts;
    for (std::size_t k = 0; k < std::min(inputs.size(), most); ++k)
      parts.push_back(cat(printable(ours_.input_terminals[k].name), inputs[k].shape()));
    if (inputs.size() > most) parts.emplace_back("...");
    return inputs.empty() ? "no inputs"
                          : cat(inquiry_.options.inputs.empty() ? "generated " : "the given ", join(parts));
  }

  void keep_worst(std::size_t index, const Verification::Layer& layer) {
    Verification::Layer& worst = worst_.try_emplace(index, layer).first->second;
    if (layer.accumulated.relative > worst.accumulated.relative) worst.accumulated = layer.accumulated;
    if (layer.own.relative > worst.own.relative) worst.own = layer.own;
    worst.is_checked = worst.is_checked && layer.is_checked;
    worst.passed = worst.passed && layer.passed;
  }

  /// Another tool may give a name to another value. Then its readers fail too, and pass once it is left out.
  void drop_namesakes(LayerRun& layers, Outcomes& outcomes) {
    std::unordered_set<ValueId> read_by_failures;
    for (const auto& outcome : outcomes) {
      if (fails(outcome)) read_by_failures.insert(outcome->cone.inputs.begin(), outcome->cone.inputs.end());
    }
    std::unordered_set<ValueId> namesakes = inquiry_.namesakes;
    Strings names;
    for (std::size_t k = 0; k < outcomes.size(); ++k) {
      const ValueId value = inquiry_.pairing.pairs[k].reference;
      if (!fails(outcomes[k]) || outcomes[k]->layer.is_output || !read_by_failures.contains(value)) continue;
      namesakes.insert(value);
      names.push_back(outcomes[k]->layer.value);
    }
    if (names.empty()) return;
    Outcomes without = layers.compare_layers(namesakes);
    if (any_of(without, &fails)) return;
    for (std::size_t k = 0; k < without.size(); ++k) {
      if (without[k] && without[k]->is_lossy && !outcomes[k]->is_lossy) return;  // it passes only by a wider bound
    }
    inquiry_.namesakes = std::move(namesakes);
    inquiry_.warnings.insert(
        cat(counted(names.size(), "name"), " stood for other values in the two models, such as ", quote(names[0])));
    outcomes = std::move(without);
  }

  Inquiry& inquiry_;
  const Store& ours_;
  const Store& theirs_;
  std::map<std::size_t, Verification::Layer> worst_;  ///< By pair.
};

}  // namespace opmap::detail::checking
