// Header-only, the gate includes this file in turn; so it comes before the guard.
#include "opmap/verify/verify.hpp"

#ifndef OPMAP_DETAIL_VERIFY_WHOLE_MODEL_HPP
#define OPMAP_DETAIL_VERIFY_WHOLE_MODEL_HPP

// The level of the whole model.

#include <map>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "opmap/detail/core/lists.hpp"
#include "opmap/detail/verify/inquiry.hpp"
#include "opmap/detail/verify/layers.hpp"
#include "opmap/detail/verify/twins.hpp"

namespace opmap::detail::checking {

class WholeModelLevel {
 public:
  explicit WholeModelLevel(Inquiry& inquiry)
      : inquiry_(inquiry),
        ours_(Access::store(inquiry.pairing.reference)),
        theirs_(Access::store(inquiry.pairing.result)) {}

  void check(LayerRun& layers, const Tensors& inputs) {
    Verification& found = inquiry_.found;
    found.inputs.push_back(describe(inputs));
    Outcomes outcomes = layers.compare_layers();
    const bool is_by_name = inquiry_.recipe == nullptr && &ours_ != &theirs_;
    if (is_by_name && !layers.failure()) drop_namesakes(layers, outcomes);
    bool is_narrowed = false;
    for (std::size_t k = 0; k < outcomes.size(); ++k) {
      if (!outcomes[k]) continue;
      const Verification::Layer& layer = outcomes[k]->layer;
      keep_worst(k, layer);
      is_narrowed = is_narrowed || outcomes[k]->is_narrowed;
      if (!layer.is_checked) inquiry_.unchecked.insert(outcomes[k]->detail);
      if (layer.is_output) warn_if_vacuous(layer, layers.right_values().at(inquiry_.pairing.pairs[k].reference));
      if (!layer.passed && !found.fault) report(inquiry_.pairing.pairs[k], std::move(*outcomes[k]), inputs);
    }
    if (is_by_name && is_narrowed && !are_set(inquiry_.options.thresholds))
      inquiry_.warnings.insert("the second model computes in a lower precision, and is only held to that");
    if (found.fault || !layers.failure()) return;
    found.fault = {.inputs = describe(inputs), .detail = "the result does not run: " + *layers.failure()};
    inquiry_.blame_whole(inputs, {});
  }

  [[nodiscard]] std::vector<Verification::Layer> layers() const {
    std::vector<Verification::Layer> all;
    for (const auto& [index, layer] : worst_) all.push_back(layer);
    return all;
  }

 private:
  using Outcomes = std::vector<std::optional<LayerRun::Outcome>>;

  void report(const Pair& pair, LayerRun::Outcome outcome, const Tensors& inputs) {
    const Verification::Layer& layer = outcome.layer;
    std::optional<Verification::Fault>& fault = inquiry_.found.fault;
    fault = {layer.node, layer.op, describe(inputs), outcome.detail, {}, std::move(outcome.test_case)};
    const std::optional<AnyNode> node = Value(ours_, pair.reference).producer();
    const std::optional<AnyNode> twin = Value(theirs_, pair.result).producer();
    if (node && node->op_name() != layer.op)
      fault->detail += cat("\n  within it, at ", printable(node->op_name()), ' ',
                           quote(node->name().empty() ? layer.value : node->name()));
    if (const auto inner =
            node && twin && inquiry_.recipe == nullptr ? TwinDifferences(*node, *twin).inner_node() : std::nullopt)
      fault->detail += cat("\n  in its subgraphs, ", *inner, " differs");
    std::vector<RecordId> sources;
    for_each_nested(ours_, outcome.cone.nodes,
                    [&](const AnyNode& each) { sources.push_back(Access::data(each).origin); });
    if (fault->minimal) inquiry_.blame_whole(inputs, std::move(sources));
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

  void warn_if_vacuous(const Verification::Layer& layer, const Tensor& expected) {
    const std::vector<double> elements = is_float(expected.dtype()) ? expected.to_vector() : std::vector<double>();
    if (!elements.empty() && all_of(elements, [](double x) { return std::isnan(x); }))
      inquiry_.warnings.insert(
          cat("the reference's output ", quote(layer.value), " is all NaN on some inputs, which proves little"));
  }

  /// Another tool may give a name to another value. Then its readers fail too, and pass once it is left out.
  void drop_namesakes(LayerRun& layers, Outcomes& outcomes) {
    const auto fails = [](const auto& outcome) { return outcome && !outcome->layer.passed; };
    std::unordered_set<ValueId> read_by_failures;
    for (const auto& outcome : outcomes) {
      if (fails(outcome)) read_by_failures.insert(outcome->cone.inputs.begin(), outcome->cone.inputs.end());
    }
    std::unordered_set<std::size_t> namesakes;
    for (std::size_t k = 0; k < outcomes.size(); ++k) {
      if (fails(outcomes[k]) && !outcomes[k]->layer.is_output &&
          read_by_failures.contains(inquiry_.pairing.pairs[k].reference))
        namesakes.insert(k);
    }
    if (namesakes.empty()) return;
    Outcomes without = layers.compare_layers(namesakes);
    if (any_of(without, fails)) return;
    for (std::size_t k = 0; k < without.size(); ++k) {
      if (without[k] && without[k]->is_lossy && !outcomes[k]->is_lossy) return;  // it passes only by a wider bound
    }
    for (const std::size_t k : namesakes) inquiry_.namesakes.insert(inquiry_.pairing.pairs[k].reference);
    inquiry_.warnings.insert(cat(counted(namesakes.size(), "name"),
                                 " stood for other values in the two models, such as ",
                                 quote(outcomes[*std::min_element(namesakes.begin(), namesakes.end())]->layer.value)));
    outcomes = std::move(without);
  }

  Inquiry& inquiry_;
  const Store& ours_;
  const Store& theirs_;
  std::map<std::size_t, Verification::Layer> worst_;  ///< By pair.
};

}  // namespace opmap::detail::checking

#endif
