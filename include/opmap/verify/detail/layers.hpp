#pragma once

// The whole model, layer by layer.

#include <cmath>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "opmap/eval/detail/samples/input_plan.hpp"
#include "opmap/verify/detail/judge.hpp"
#include "opmap/verify/detail/paired_values.hpp"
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

inline bool is_all_nan(const Tensor& tensor) {
  const auto is_nan = [](double x) { return std::isnan(x); };
  return is_float(tensor.dtype()) && tensor.size() > 0 && is_nan(tensor.at(0)) && all_of(tensor.to_vector(), is_nan);
}

/// Both sides of a Pairing, run on one set of inputs. The evaluator runs them in step, a layer at a time. An engine
/// gives all layers at once, and gets only inputs on which the whole reference has run.
class LayerRun {
 public:
  struct Outcome {
    Verification::Layer layer;
    Cone cone{};  ///< In the reference.
    bool is_lossy = false;
    bool is_narrowed = false;
    bool is_vacuous = false;  ///< It is an output of which the reference gives only NaN.
    std::string detail{};     ///< Why it does not pass, or is not checked.
    std::optional<Threshold> threshold{};
    std::optional<TestCase> test_case{};  ///< Only of the first layer that fails.
  };

  /// By pair. Absent ones are ignored, have a view that could not be taken, or lie past where the result fails.
  using Outcomes = std::vector<std::optional<Outcome>>;

  /// Inputs that `are_generated` may be invalid: if the reference `gives_nan` on them, any answer will do in place
  /// of a NaN. This or `compare_layers` throws if the reference does not run.
  LayerRun(const Pairing& pairing, const Tensors& inputs, bool are_generated, const VerifyOptions& options,
           const Strings& approximate_rules, bool may_narrow)
      : pairing_(pairing),
        options_(options),
        ours_(Access::store(pairing.reference)),
        theirs_(Access::store(pairing.result)),
        lossy_(theirs_.context().history, approximate_rules),
        may_narrow_(may_narrow),
        are_generated_(are_generated),
        inputs_(inputs) {
    for (std::size_t k = 0; k < inputs.size(); ++k) sizes_.learn(ours_.value(ours_.inputs()[k]).type, inputs[k]);
    if (!has_engine()) return;
    all_expected_ = run_on(options.reference, exposed_reference(), inputs);
    for (std::size_t k = 0; k < all_expected_.size(); ++k) note_nan(k, all_expected_[k]);
  }

  /// Whether an output of the reference holds one, as far as it has run.
  [[nodiscard]] bool gives_nan() const { return gives_nan_; }

  [[nodiscard]] const Tensors& inputs() const { return inputs_; }

  /// Why the result does not run, if so. The layers before that are compared all the same.
  [[nodiscard]] const std::optional<std::string>& failure() const { return failure_; }

  /// Why the result's engine gives no inner values, if so.
  [[nodiscard]] const std::optional<std::string>& why_only_outputs() const { return why_only_outputs_; }

  [[nodiscard]] PairedValues reference_values() const {
    if (!has_engine()) return streamed(exposed_reference(), inputs_);
    return [this](std::size_t pair) { return all_expected_[pair]; };
  }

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

  /// Compares as if the `ignored` values had no partners.
  Outcomes compare_layers(const std::unordered_set<ValueId>& ignored) {
    const bool knew_of_nan = gives_nan_;
    Outcomes outcomes = compare_in_step(ignored, are_generated_ && knew_of_nan);
    if (are_generated_ && gives_nan_ && !knew_of_nan) return compare_in_step(ignored, true);
    return outcomes;
  }

 private:
  /// One layer's values.
  struct Met {
    Tensors inputs;  ///< As the result has them.
    bool inputs_are_right;
    Tensor expected;
    Tensor got;
  };

  [[nodiscard]] bool has_engine() const { return options_.reference.run || options_.result.run; }

  /// One side, with its values of the first pairs as its outputs.
  [[nodiscard]] Graph<> exposed(const Graph<>& graph, ValueId Pair::* side, std::size_t pairs) const {
    ValueIds values;
    for (std::size_t k = 0; k < pairs; ++k) values.push_back(pairing_.pairs[k].*side);
    return exposing(graph, values);
  }

  [[nodiscard]] Graph<> exposed_reference() const {
    return exposed(pairing_.reference, &Pair::reference, pairing_.pairs.size());
  }

  void note_nan(std::size_t pair, const Tensor& expected) {
    gives_nan_ = gives_nan_ || (pairing_.pairs[pair].output && samples::holds_nan(expected));
  }

  /// Sets the values of so many pairs, if the result gets that far.
  bool run_first(std::size_t pairs) {
    try {
      all_got_ = run_on(options_.result, exposed(pairing_.result, &Pair::result, pairs), result_inputs());
      return true;
    } catch (const Error& error) {
      if (!failure_) failure_ = error.what();
      return false;
    }
  }

  /// Sets the values of the outputs alone, if the result gives those. The layers then reach from the inputs to them.
  bool run_for_outputs() {
    ValueIds outputs;
    for (const Pair& pair : pairing_.pairs) {
      if (pair.output) outputs.push_back(pair.result);
    }
    try {
      const Tensors got = run_on(options_.result, exposing(pairing_.result, outputs), result_inputs());
      auto next = got.begin();
      for (const Pair& pair : pairing_.pairs) all_got_->push_back(pair.output ? *next++ : Tensor());
      why_only_outputs_ = std::exchange(failure_, std::nullopt);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  /// Finds by bisection how far the result's engine gets.
  void run_result_engine() {
    all_got_.emplace();
    std::size_t fails = pairing_.pairs.size();
    if (run_first(fails) || (options_.result.is_third_party && run_for_outputs())) return;
    for (std::size_t runs = 0; runs + 1 < fails;) {
      const std::size_t middle = (runs + fails) / 2;
      (run_first(middle) ? runs : fails) = middle;
    }
  }

  /// From where the result fails on, its values are absent.
  PairedValues result_values() {
    if (options_.result.run) {
      if (!all_got_) run_result_engine();
      return [&all = *all_got_](std::size_t pair) { return pair < all.size() ? all[pair] : Tensor(); };
    }
    failure_.reset();
    return [this, stream = streamed(exposed(pairing_.result, &Pair::result, pairing_.pairs.size()), result_inputs())](
               std::size_t pair) {
      try {
        if (!failure_) return stream(pair);
      } catch (const Error& error) {
        failure_ = error.what();
      }
      return Tensor();
    };
  }

  /// Absent if a view cannot be taken.
  [[nodiscard]] Tensor in_form_of_reference(Tensor got, const Pair& pair) const {
    try {
      for (const View& view : pair.views) got = view.of(got, theirs_.context(), sizes_);
      return got;
    } catch (const Error&) {
      return {};
    }
  }

  Outcomes compare_in_step(const std::unordered_set<ValueId>& ignored, bool ignores_nan) {
    const std::vector<Pair>& pairs = pairing_.pairs;
    std::unordered_set<ValueId> our_cuts;
    std::unordered_multiset<ValueId> their_cuts;
    for (const Pair& pair : pairs) {
      if (!ignored.contains(pair.reference)) our_cuts.insert(pair.reference), their_cuts.insert(pair.result);
    }
    const auto our_cone = [&](const Pair& pair) {
      return cone_of(ours_, {pair.reference}, [&](ValueId id) { return our_cuts.contains(id); });
    };
    const auto their_cone = [&](const Pair& pair) {
      return cone_of(theirs_, {pair.result}, [&](ValueId id) { return their_cuts.contains(id); });
    };
    LayerInputs held(ours_, inputs_);
    for (std::size_t k = 0; k < pairs.size(); ++k) {
      if (!ignored.contains(pairs[k].reference)) held.will_read(k, our_cone(pairs[k]));
    }

    const PairedValues our_values = reference_values(), their_values = result_values();
    std::unordered_set<ValueId> inexact;
    Outcomes outcomes(pairs.size());
    bool result_runs = true;
    bool has_failed = false;
    for (std::size_t k = 0; k < pairs.size(); ++k) {
      ProgressScope::go_on();
      const Pair& pair = pairs[k];
      const Tensor expected = our_values(k), theirs = their_values(k);
      note_nan(k, expected);
      result_runs = result_runs && (theirs || !failure_);
      if (!result_runs || ignored.contains(pair.reference)) continue;
      const Tensor got = theirs ? in_form_of_reference(theirs, pair) : theirs;
      const Cone cone = our_cone(pair);
      if (!got) {  // The layers after it then cover it too.
        our_cuts.erase(pair.reference), their_cuts.erase(their_cuts.find(pair.result));
        held.will_read(pairs.size(), cone);
        continue;
      }
      const bool inputs_are_right = !any_of(cone.inputs, [&](ValueId id) { return inexact.contains(id); });
      outcomes[k] = compare_layer(pair, {held.take(k, cone), inputs_are_right, expected, got}, cone, their_cone(pair),
                                  ignores_nan);
      if (has_failed) outcomes[k]->test_case.reset();
      has_failed = has_failed || !outcomes[k]->layer.passed;
      const Tensor met = as_float_dtype(got, expected.dtype());
      if (held.offer(pair.reference, met) && met != expected) inexact.insert(pair.reference);
    }
    return outcomes;
  }

  [[nodiscard]] std::optional<AnyNode> random_node(const Store& store, const Cone& cone) const {
    for (const NodeId id : cone.nodes) {
      const AnyNode node(store, id);
      if (has_engine() ? node.schema().random && node.opaque() == nullptr : !can_evaluate(node)) return node;
    }
    return std::nullopt;
  }

  /// A length that has changed before the layer is not the layer's fault.
  [[nodiscard]] bool has_right_shape(const Met& met, const Cone& cone) const {
    if (met.got.shape() == met.expected.shape()) return true;
    try {
      const Graph<> layer = graph_of_cone(module_of(pairing_.reference), ours_, cone);
      return met.got.shape() == run_on(options_.reference, layer, met.inputs)[0].shape();
    } catch (const Error&) {
      return false;
    }
  }

  [[nodiscard]] Outcome compare_layer(const Pair& pair, const Met& met, const Cone& cone, const Cone& their_cone,
                                      bool ignores_nan) const {
    const Value value(ours_, pair.reference);
    auto [node, op] = source_node_of(value);
    Outcome outcome{{std::move(node), std::move(op),
                     pair.output ? ours_.output_terminals[*pair.output].name : value.name(), pair.output.has_value()},
                    cone};
    Verification::Layer& layer = outcome.layer;
    Tolerance tolerance(Arithmetic(ours_, cone), Arithmetic(theirs_, their_cone, &lossy_), may_narrow_);
    tolerance.ignores_nan = ignores_nan;
    outcome.is_lossy = tolerance.is_lossy;
    outcome.is_narrowed = tolerance.is_narrowed;
    outcome.is_vacuous = layer.is_output && is_all_nan(met.expected);
    layer.accumulated = measure(met.got, met.expected, tolerance);
    if (layer.is_output) layer.accumulated = new_nan_or_infinity(met.got, met.expected).value_or(layer.accumulated);

    const auto random = random_node(ours_, cone);
    if (random && random_node(theirs_, their_cone) && has_right_shape(met, cone)) {
      layer.is_checked = false;
      outcome.detail =
          cat(random->label(), ", which is random",
              cone.nodes.size() > 1 ? cat(", and ", cone.nodes.size() - 1, " more nodes of its layer") : "");
    }
    if (!layer.is_checked || (met.inputs_are_right && layer.accumulated.relative == 0)) return outcome;

    try {
      const Judge judge(options_.reference, graph_of_cone(module_of(pairing_.reference), ours_, cone), met.inputs,
                        tolerance);
      layer.own = judge.difference(0, met.got);
      const bool by_thresholds = are_set(options_.thresholds) && is_float(met.got.dtype());
      const Ruling ruling = !by_thresholds                          ? judge.rule_on(0, met.got, layer.own)
                            : meets(layer.own, options_.thresholds) ? Ruling::right
                                                                    : Ruling::wrong;
      layer.passed = ruling != Ruling::wrong;
      layer.is_checked = ruling != Ruling::unknowable;
      if (!layer.is_checked)
        outcome.detail = cat(printable(layer.op), ' ', quote(layer.node),
                             ", where rounding alone may explain an error of ", rough(layer.own.relative));
      if (!layer.passed) {
        fail(outcome, judge.explain(0, met.got, layer.own, options_.thresholds));
        outcome.test_case = judge.test_case();
      } else if (by_thresholds && layer.is_output && !meets(layer.accumulated, options_.thresholds)) {
        fail(outcome, objection_to(layer.accumulated, first_passed(layer.accumulated, options_.thresholds)));
        outcome.detail = cat("at the output ", quote(layer.value), ", accumulated over all layers, ", outcome.detail);
      }
    } catch (const Error& error) {
      layer.passed = false;
      layer.own = mismatch(outcome.detail = cat("the reference cannot go on from the result's values: ", error.what()));
    }
    return outcome;
  }

  static void fail(Outcome& outcome, Objection objection) {
    outcome.layer.passed = false;
    outcome.detail = std::move(objection.detail);
    outcome.threshold = std::move(objection.threshold);
  }

  const Pairing& pairing_;
  const VerifyOptions& options_;
  const Store& ours_;
  const Store& theirs_;
  LossyRecords lossy_;
  bool may_narrow_;
  bool are_generated_;
  Tensors inputs_;
  SymbolSizes sizes_;
  bool gives_nan_ = false;
  Tensors all_expected_;  ///< By pair, and only where an engine takes part.
  std::optional<Tensors> all_got_;
  std::optional<std::string> failure_;
  std::optional<std::string> why_only_outputs_;
};

}  // namespace opmap::detail::checking
