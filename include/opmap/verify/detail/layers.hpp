#pragma once

// The whole model, layer by layer.

#include <cmath>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "opmap/eval/detail/samples/input_plan.hpp"
#include "opmap/verify/detail/judge.hpp"
#include "opmap/verify/detail/pairing.hpp"

namespace opmap::detail::checking {

/// The node that a value comes from, by its name and op in the source model.
inline std::pair<std::string, std::string> source_node_of(Value value) {
  const std::optional<AnyNode> node = value.producer();
  if (!node) return {value.name(), "output"};
  const History& history = Access::store(value).context().history;
  const RecordId source = history.first_source(Access::data(*node).origin);
  if (source == no_record) return {node->name(), node->op_name()};
  return {history[source].name, history[source].op};
}

/// Both sides of a Pairing, run on one set of inputs.
class LayerRun {
 public:
  struct Outcome {
    Verification::Layer layer;
    Cone cone{};  ///< In the reference.
    bool is_lossy = false;
    bool is_narrowed = false;
    std::string detail{};  ///< Why it does not pass, or is not checked.
    std::optional<TestCase> test_case{};
  };

  /// Throws if the reference does not run. Inputs that `are_generated` may be invalid: if it `gives_nan` on
  /// them, any answer will do in place of a NaN.
  LayerRun(const Pairing& pairing, const Tensors& inputs, bool are_generated, const VerifyOptions& options,
           const Strings& approximate_rules, bool may_narrow)
      : pairing_(pairing),
        options_(options),
        ours_(Access::store(pairing.reference)),
        theirs_(Access::store(pairing.result)),
        lossy_(theirs_.context().history, approximate_rules),
        may_narrow_(may_narrow),
        inputs_(inputs) {
    ValueIds values;
    for (const Pair& pair : pairing.pairs) values.push_back(pair.reference);
    expected_ = run_on(options.reference, exposing(pairing.reference, values), inputs);
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      right_[ours_.inputs()[k]] = met_[ours_.inputs()[k]] = inputs[k];
      sizes_.learn(ours_.value(ours_.inputs()[k]).type, inputs[k]);
    }
    for (std::size_t k = 0; k < values.size(); ++k) right_.try_emplace(values[k], expected_[k]);
    ignores_nan_ = are_generated && gives_nan();
  }

  /// Whether an output of the reference holds one.
  [[nodiscard]] bool gives_nan() const {
    return any_of(pairing_.pairs,
                  [&](const Pair& pair) { return pair.output && samples::holds_nan(right_.at(pair.reference)); });
  }

  [[nodiscard]] const Tensors& inputs() const { return inputs_; }

  /// Sets the result's values, as far as it gets. Call this once, before any comparison.
  void run_result() { run_result_on(result_inputs()); }

  /// Why the result does not run, if so. The layers before that are compared all the same.
  [[nodiscard]] const std::optional<std::string>& failure() const { return failure_; }

  /// The reference's own inputs and paired values.
  [[nodiscard]] const std::unordered_map<ValueId, Tensor>& right_values() const { return right_; }

  [[nodiscard]] Tensors result_inputs() const {
    Tensors theirs;
    for (const std::size_t place : pairing_.inputs) {
      const Terminal& terminal = theirs_.input_terminals[theirs.size()];
      const bool is_given = place < inputs_.size() &&
                            (!terminal.default_value || inputs_[place] != ours_.input_terminals[place].default_value);
      theirs.push_back(is_given ? as_float_dtype(inputs_[place], terminal.declared.dtype) : terminal.default_value);
    }
    return theirs;
  }

  /// Compares as if the `ignored` values had no partners. Absent outcomes are of those, and of views that could not be
  /// taken.
  std::vector<std::optional<Outcome>> compare_layers(const std::unordered_set<ValueId>& ignored) {
    std::unordered_set<ValueId> our_cuts;
    std::unordered_set<ValueId> their_cuts;
    const auto counts = [&](std::size_t k) { return got_[k] && !ignored.contains(pairing_.pairs[k].reference); };
    for (std::size_t k = 0; k < got_.size(); ++k) {
      if (counts(k)) our_cuts.insert(pairing_.pairs[k].reference), their_cuts.insert(pairing_.pairs[k].result);
    }
    std::vector<std::optional<Outcome>> outcomes(got_.size());
    for (std::size_t k = 0; k < got_.size(); ++k) {
      if (options_.progress) options_.progress("layers", k, got_.size());
      if (!counts(k)) continue;
      const Pair& pair = pairing_.pairs[k];
      outcomes[k] =
          compare_layer(k, cone_of(ours_, {pair.reference}, [&](ValueId id) { return our_cuts.contains(id); }),
                        cone_of(theirs_, {pair.result}, [&](ValueId id) { return their_cuts.contains(id); }));
    }
    return outcomes;
  }

 private:
  /// Sets the values of so many pairs, if the result gets that far.
  bool run_first(std::size_t pairs, const Tensors& inputs) {
    ValueIds values;
    for (std::size_t k = 0; k < pairs; ++k) values.push_back(pairing_.pairs[k].result);
    try {
      got_ = run_on(options_.result, exposing(pairing_.result, values), inputs);
      return true;
    } catch (const Error& error) {
      if (!failure_) failure_ = error.what();
      return false;
    }
  }

  void run_result_on(const Tensors& inputs) {
    std::size_t fails = pairing_.pairs.size();
    for (std::size_t runs = run_first(fails, inputs) ? fails : 0; runs + 1 < fails;) {
      const std::size_t middle = (runs + fails) / 2;
      (run_first(middle, inputs) ? runs : fails) = middle;
    }
    for (std::size_t k = 0; k < got_.size(); ++k) {
      try {
        for (const View& view : pairing_.pairs[k].views) got_[k] = view.of(got_[k], theirs_.context(), sizes_);
        met_.try_emplace(pairing_.pairs[k].reference, as_float_dtype(got_[k], expected_[k].dtype()));
      } catch (const Error&) {
        got_[k] = {};  // the layer after it then covers it too
      }
    }
  }

  [[nodiscard]] std::optional<AnyNode> random_node(const Store& store, const Cone& cone) const {
    const bool has_engine = options_.reference.run || options_.result.run;
    for (const NodeId id : cone.nodes) {
      const AnyNode node(store, id);
      if (has_engine ? node.schema().random && node.opaque() == nullptr : !can_evaluate(node)) return node;
    }
    return std::nullopt;
  }

  /// A length that has changed before the layer is not the layer's fault.
  [[nodiscard]] bool has_right_shape(std::size_t index, const Cone& cone, const Tensors& inputs) const {
    if (got_[index].shape() == expected_[index].shape()) return true;
    try {
      const Graph<> layer = graph_of_cone(module_of(pairing_.reference), ours_, cone);
      return got_[index].shape() == run_on(options_.reference, layer, inputs)[0].shape();
    } catch (const Error&) {
      return false;
    }
  }

  Outcome compare_layer(std::size_t index, Cone our_cone, const Cone& their_cone) {
    const Pair& pair = pairing_.pairs[index];
    const Value value(ours_, pair.reference);
    auto [node, op] = source_node_of(value);
    Outcome outcome{{std::move(node), std::move(op),
                     pair.output ? ours_.output_terminals[*pair.output].name : value.name(), pair.output.has_value()},
                    std::move(our_cone)};
    Verification::Layer& layer = outcome.layer;
    const Cone& cone = outcome.cone;
    Tolerance tolerance(Arithmetic(ours_, cone), Arithmetic(theirs_, their_cone, &lossy_), may_narrow_);
    tolerance.ignores_nan = ignores_nan_;
    outcome.is_lossy = tolerance.is_lossy;
    outcome.is_narrowed = tolerance.is_narrowed;
    layer.accumulated = measure(got_[index], expected_[index], tolerance);
    if (layer.is_output)
      layer.accumulated = new_nan_or_infinity(got_[index], expected_[index]).value_or(layer.accumulated);

    Tensors inputs;
    bool inputs_are_right = true;
    for (const ValueId input : cone.inputs) {
      inputs.push_back(met_.at(input));
      inputs_are_right = inputs_are_right && inputs.back() == right_.at(input);
    }
    const auto random = random_node(ours_, cone);
    if (random && random_node(theirs_, their_cone) && has_right_shape(index, cone, inputs)) {
      layer.is_checked = false;
      outcome.detail =
          cat(random->label(), ", which is random",
              cone.nodes.size() > 1 ? cat(", and ", cone.nodes.size() - 1, " more nodes of its layer") : "");
    }
    if (!layer.is_checked || (inputs_are_right && layer.accumulated.relative == 0)) return outcome;

    try {
      const Judge judge(options_.reference, graph_of_cone(module_of(pairing_.reference), ours_, cone), inputs,
                        tolerance);
      layer.own = judge.difference(0, got_[index]);
      const bool by_thresholds = are_set(options_.thresholds) && is_float(got_[index].dtype());
      const Ruling ruling = !by_thresholds                          ? judge.rule_on(0, got_[index], layer.own)
                            : meets(layer.own, options_.thresholds) ? Ruling::right
                                                                    : Ruling::wrong;
      layer.passed = ruling != Ruling::wrong;
      layer.is_checked = ruling != Ruling::unknowable;
      if (!layer.is_checked)
        outcome.detail = cat(printable(layer.op), ' ', quote(layer.node),
                             ", where rounding alone may explain an error of ", rough(layer.own.relative));
      if (!layer.passed) {
        outcome.detail = by_thresholds ? over_threshold(layer.own) : judge.explain(0, layer.own);
        outcome.test_case = judge.test_case();
      } else if (by_thresholds && layer.is_output && !meets(layer.accumulated, options_.thresholds)) {
        layer.passed = false;
        outcome.detail = cat("at the output ", quote(layer.value), ", accumulated over all layers, ",
                             over_threshold(layer.accumulated));
      }
    } catch (const Error& error) {
      layer.passed = false;
      layer.own = mismatch(outcome.detail = cat("the reference cannot go on from the result's values: ", error.what()));
    }
    return outcome;
  }

  static std::string over_threshold(const Difference& difference) {
    if (!std::isfinite(difference.relative)) return difference.where;
    return cat(difference.where, ": ", show_difference(difference), ", which is past a threshold");
  }

  const Pairing& pairing_;
  const VerifyOptions& options_;
  const Store& ours_;
  const Store& theirs_;
  LossyRecords lossy_;
  bool may_narrow_;
  Tensors inputs_;
  bool ignores_nan_ = false;
  SymbolSizes sizes_;
  Tensors expected_;  ///< By pair.
  Tensors got_;
  std::unordered_map<ValueId, Tensor> right_;  ///< By value of the reference.
  std::unordered_map<ValueId, Tensor> met_;    ///< The same, as the result has them.
  std::optional<std::string> failure_;
};

}  // namespace opmap::detail::checking
