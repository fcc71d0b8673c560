#pragma once

// The levels of single ops and boundaries.

#include <map>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/rewrite/queries.hpp"
#include "opmap/verify/convert_function.hpp"
#include "opmap/verify/detail/inquiry.hpp"
#include "opmap/verify/detail/layers.hpp"
#include "opmap/verify/detail/matching_nodes.hpp"
#include "opmap/verify/detail/patterns.hpp"

namespace opmap::detail::checking {

class SingleOpLevel {
 public:
  explicit SingleOpLevel(Inquiry& inquiry)
      : inquiry_(inquiry),
        ours_(Access::store(inquiry.pairing.reference)),
        theirs_(Access::store(inquiry.pairing.result)) {}

  /// The layers start from the reference's values in that run of the whole model.
  void check(const LayerRun& whole) {
    const std::vector<Pair>& pairs = inquiry_.pairing.pairs;
    find_partners();
    const std::map<std::size_t, Trial> trials = layers_to_try();
    LayerInputs held(ours_, whole.inputs());
    for (const auto& [k, trial] : trials) held.will_read(k, trial.cone);
    const PairedValues real = whole.reference_values();
    const std::size_t end = trials.empty() ? 0 : trials.rbegin()->first + 1;
    for (std::size_t k = 0; k < end && !inquiry_.found.fault; ++k) {
      const Tensor value = real(k);
      held.offer(pairs[k].reference, value);
      if (!trials.contains(k)) continue;
      const auto& [cone, matching] = trials.at(k);
      const TestCase layer{
          graph_of_cone(module_of(inquiry_.pairing.reference), ours_, cone), held.take(k, cone), {value}};
      if (is_in(layer.inputs, Tensor())) continue;  // an optional input was left out
      ProgressScope::begin("verify single ops");
      !matching ? try_converted(cone, layer) : try_matching_node(cone, *matching, layer);
    }
  }

 private:
  struct Trial {
    Cone cone;
    std::optional<Cone> matching;  ///< In the result. Absent if the layer is converted alone.
  };

  [[nodiscard]] bool is_converted_anew() const { return inquiry_.recipe != nullptr; }

  void find_partners() {
    for (const Pair& pair : inquiry_.pairing.pairs) partners_.try_emplace(pair.reference, pair.result);
    for (std::size_t k = 0; k < inquiry_.pairing.inputs.size(); ++k) {
      if (inquiry_.pairing.inputs[k] < ours_.inputs().size())
        partners_[ours_.inputs()[inquiry_.pairing.inputs[k]]] = theirs_.inputs()[k];
    }
    for (const ValueId namesake : inquiry_.namesakes) partners_.erase(namesake);
  }

  /// By pair.
  std::map<std::size_t, Trial> layers_to_try() {
    FixedValues fixed(ours_);
    const auto stops = [&](ValueId id) {
      return partners_.contains(id) && (!is_converted_anew() || fixed.may_cut_at(id));
    };
    const auto is_steady = [&](NodeId id) { return can_evaluate({ours_, id}); };
    std::map<std::size_t, Trial> trials;
    for (std::size_t k = 0; k < inquiry_.pairing.pairs.size(); ++k) {
      const ValueId value = inquiry_.pairing.pairs[k].reference;
      if (ours_.value(value).producer == boundary || !partners_.contains(value)) continue;
      if (is_converted_anew() && fixed.contains(value)) continue;
      Cone cone = cone_of(ours_, {value}, stops);
      if (!all_of(cone.nodes, is_steady)) continue;
      std::optional<Cone> matching = is_converted_anew() ? std::nullopt : matching_cone(cone);
      const bool is_new_kind = is_converted_anew() && tried_.insert(signature_of(ours_, cone)).second;
      if (matching || is_new_kind) trials.emplace(k, Trial{std::move(cone), std::move(matching)});
    }
    return trials;
  }

  /// Converted on its own, a layer has no neighbours whose values a rule could have relied on.
  void try_converted(const Cone& cone, const TestCase& layer) {
    ConvertOptions conversion = inquiry_.recipe->options;
    conversion.precision = {};  // it fits only the real values
    conversion.explained.clear();
    if (conversion.stop_after) return;  // alone, it would get rewrites that the model did not
    const std::optional<Graph<>> result = inquiry_.recipe->convert(layer.graph, conversion);
    if (!result) {
      inquiry_.unchecked.insert(cat("the boundaries of ",
                                    printable(source_node_of(Value(ours_, cone.outputs[0])).second),
                                    ", which does not convert alone"));
      return;
    }
    const Store& store = Access::store(*result);
    if (store.context().history.size() == module_of(layer.graph).context.history.size() && !inquiry_.options.result.run)
      return;
    ++inquiry_.found.single_ops;
    const LossyRecords lossy(store.context().history, inquiry_.approximate_rules);
    const Tolerance tolerance(Arithmetic(ours_, cone),
                              Arithmetic(store, {store.node_ids(), {}, {store.output(0)}}, &lossy), false);
    for (SingleOpFault& fault : try_alone(layer, *result, tolerance, inquiry_.options)) {
      std::optional<Culprit> culprit =
          inquiry_.audit(layer.graph, conversion, {fault.test_case.inputs, {}, fault.tolerance});
      if (is_excused(fault, culprit)) continue;
      report_single(cone, std::move(fault));
      return inquiry_.accuse(std::move(culprit));
    }
  }

  static bool sums_products(const AnyNode& node) {
    if (node.schema().standard_index >= 0) return is_any<ops::MatMul, ops::Conv>(node);
    const std::optional<Graph<>> reference = reference_of(node);
    return reference && any_of(reference->nodes(), sums_products);
  }

  /// Whether the rule never claimed to hold on such inputs. If so, it warns.
  bool is_excused(const SingleOpFault& fault, const std::optional<Culprit>& culprit) {
    const Fill fill = fault.tolerance.fill;
    if (fill == Fill::random) return false;
    const std::string inputs = cat(fill, " inputs");
    if (inquiry_.excuses(culprit, broken_by(fill), inputs)) return true;
    const bool is_finite = is_finite_fill(fill);
    const bool is_approximate = fault.tolerance.is_lossy && !(fault.objection.is_gross && is_finite);
    const bool spreads = !is_finite && culprit && any_of(culprit->rewritten.nodes(), sums_products);
    if (!is_approximate && !spreads) return false;
    inquiry_.warnings.insert(
        cat(culprit ? printable(culprit->rule) : "a rule", " is off on ", inputs, ", as ",
            is_approximate ? "it is approximate" : "its sums of products also multiply them by zeros"));
    return true;
  }

  /// Between two graphs, only a node that has the same op and reads the same values can be held against another.
  /// Absent if there is none, or if nothing is to be learned from it.
  std::optional<Cone> matching_cone(const Cone& cone) {
    const ValueId partner = partners_.at(cone.outputs[0]);
    if (cone.nodes.size() != 1 || theirs_.value(partner).producer == boundary) return std::nullopt;
    const AnyNode matching(theirs_, theirs_.value(partner).producer);
    Cone theirs{{matching.id()}, {}, {partner}};
    for (const ValueId input : cone.inputs) {
      if (!partners_.contains(input)) return std::nullopt;
      theirs.inputs.push_back(partners_.at(input));
    }
    const auto is_read = [&](Operand operand) {
      return operand.value == no_value || theirs_.value(operand.value).constant ||
             count_of(theirs.inputs, operand.value) == 1;
    };
    const NodeDifferences differences({ours_, cone.nodes[0]}, matching);
    if (!differences.nodes_match() || !all_of(Access::data(matching).operands, is_read)) return std::nullopt;
    const bool has_engine = inquiry_.options.reference.run || inquiry_.options.result.run;
    if (!differences.any() && (!has_engine || !tried_.insert(signature_of(ours_, cone)).second)) return std::nullopt;
    return theirs;
  }

  void try_matching_node(const Cone& cone, const Cone& theirs, const TestCase& layer) {
    const NodeDifferences differences({ours_, cone.nodes[0]}, {theirs_, theirs.nodes[0]});
    ++inquiry_.found.single_ops;
    const Tolerance tolerance(Arithmetic(ours_, cone), Arithmetic(theirs_, theirs), true);
    std::vector<SingleOpFault> faults = try_alone(
        layer, graph_of_cone(module_of(inquiry_.pairing.result), theirs_, theirs), tolerance, inquiry_.options);
    if (!faults.empty()) return report_single(cone, std::move(faults[0]));
    if (const auto weight = differences.lone_weight(); weight && !are_set(inquiry_.options.thresholds)) {
      const auto [name, op] = source_node_of(Value(ours_, cone.outputs[0]));
      inquiry_.found.fault = {.node = name, .op = op, .detail = *weight, .minimal = layer};
    } else if (differences.inner_node()) {
      inquiry_.unchecked.insert(cat(*differences.inner_node(), ", which differs, with no effect on these inputs"));
    }
  }

  void report_single(const Cone& cone, SingleOpFault fault) {
    const auto [node, op] = source_node_of(Value(ours_, cone.outputs[0]));
    inquiry_.found.fault = {node,
                            op,
                            cat(fault.tolerance.fill, " inputs to that layer alone"),
                            std::move(fault.objection.detail),
                            {},
                            std::move(fault.test_case),
                            {},
                            std::move(fault.objection.threshold)};
  }

  Inquiry& inquiry_;
  const Store& ours_;
  const Store& theirs_;
  std::unordered_map<ValueId, ValueId> partners_;
  std::unordered_set<std::string> tried_;  ///< The signatures of the layers.
};

}  // namespace opmap::detail::checking
