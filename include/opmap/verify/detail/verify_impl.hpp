#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/verify/convert_function.hpp"
#include "opmap/verify/detail/corners.hpp"
#include "opmap/verify/detail/saved_form.hpp"
#include "opmap/verify/detail/single_ops.hpp"
#include "opmap/verify/detail/timing.hpp"
#include "opmap/verify/detail/whole_model.hpp"

namespace opmap {
namespace detail::checking {

inline void note_what_is_unchecked(Inquiry& inquiry) {
  const Store& theirs = Access::store(inquiry.pairing.result);
  const bool has_engine = inquiry.options.result.run || inquiry.options.reference.run;
  Strings definitions;
  for (const Record& record : theirs.context().history.records()) {
    if (record.unchecked && !is_in(definitions, printable(record.name))) definitions.push_back(printable(record.name));
  }
  if (!definitions.empty() && inquiry.recipe != nullptr && !has_engine)
    inquiry.unchecked.insert(
        cat("the rules that alone define what an op computes, which only an engine can confirm: ", join(definitions)));
  for_each_nested(theirs, theirs.node_ids(), [&](const AnyNode& node) {
    if (node.is<ops::If>()) inquiry.unchecked.insert("any branch of an If that these inputs do not take");
  });
  for (const auto& [name, value] : inquiry.pairing.reference.outputs()) {
    if (value.type().kind != Type::Kind::tensor && value.type().kind != Type::Kind::unknown)
      inquiry.unchecked.insert(cat("the output ", quote(name), ", which is no tensor"));
  }
}

inline ValueIds paired_outputs(const Pairing& pairing) {
  ValueIds outputs;
  for (const Pair& pair : pairing.pairs) {
    if (pair.output) outputs.push_back(pair.reference);
  }
  return outputs;
}

/// With the defaults of the reference's inputs filled in.
inline LayerRun layers_on(const Inquiry& inquiry, const Tensors& given, bool excuses_nan) {
  Tensors inputs;
  for (const Datum& datum : checked_inputs(inquiry.pairing.reference, given)) inputs.push_back(datum.tensor);
  const bool may_narrow = inquiry.recipe == nullptr || inquiry.recipe->options.precision.request.start != nullptr;
  return {inquiry.pairing, inputs, excuses_nan, inquiry.options, inquiry.approximate_rules, may_narrow};
}

struct Compared {
  LayerRun layers;
  LayerRun::Outcomes outcomes{};  ///< They say nothing if the reference gives NaN.
};

/// Absent if these inputs prove nothing: the reference fails, or the result declares other sizes.
inline std::optional<Compared> compare_if_valid(const Inquiry& inquiry, const Tensors& inputs) {
  try {
    Compared compared{layers_on(inquiry, inputs, false)};
    checked_inputs(inquiry.pairing.result, compared.layers.result_inputs());
    if (!compared.layers.gives_nan()) compared.outcomes = compared.layers.compare_layers(inquiry.namesakes);
    return compared;
  } catch (const Error&) {
    return std::nullopt;
  }
}

inline void check_corners(Inquiry& inquiry, WholeModelLevel& whole, const samples::InputPlan& usual) {
  const Graph<>& reference = inquiry.pairing.reference;
  const Tensors usual_inputs = samples::draw_inputs(reference, usual);
  for (const Corner& corner : corners_of(reference, usual)) {
    ProgressScope::begin("verify boundaries");
    std::size_t compared = 0;
    bool gives_nan = false;
    for (const samples::InputPlan& plan : corner.plans) {
      if (inquiry.found.fault || compared == corner.enough) break;
      const Tensors inputs = samples::draw_inputs(reference, plan);
      std::optional<Compared> run = inputs == usual_inputs ? std::nullopt : compare_if_valid(inquiry, inputs);
      if (!run) continue;
      gives_nan = run->layers.gives_nan();
      if (gives_nan) continue;
      whole.check(run->layers, std::move(run->outcomes), corner);
      ++compared;
    }
    if (compared > 0)
      inquiry.found.corners.emplace_back(corner.name);
    else if (gives_nan)
      inquiry.warnings.insert(cat("the reference itself gives NaN on inputs with ", corner.name));
  }
}

inline void check_speed(Inquiry& inquiry, const Tensors& inputs, const Tensors& result_inputs) {
  const double bound = *inquiry.options.max_slowdown;
  const auto timing =
      time_both(inquiry.pairing.reference, inputs, inquiry.pairing.result, result_inputs, inquiry.options);
  const double slowdown = 100 * ((timing.result_seconds / timing.reference_seconds) - 1);
  inquiry.found.timing = timing;
  if (slowdown > bound) {
    const Threshold passed{"slowdown in percent", slowdown, bound, "--max-slowdown", false};
    inquiry.found.fault = {.detail = cat("the result is ", std::round(slowdown), "% slower, and the bound is ", bound,
                                         "% (", passed.option, ")"),
                           .threshold = passed};
  }
}

/// It ends at the first fault.
inline Verification verify_pairs(Pairing pairing, const VerifyOptions& options, const Conversions* recipe) {
  if (!options.reference.run) require_known_ops(pairing.reference);
  if (!options.result.run) require_known_ops(pairing.result);
  Inquiry inquiry{std::move(pairing), options, recipe};
  Verification& found = inquiry.found;
  note_what_is_unchecked(inquiry);
  ProgressScope::begin("verify");
  WholeModelLevel whole(inquiry);
  std::vector<Tensors> sets = options.inputs;
  std::vector<samples::InputPlan> plans;
  for (std::uint64_t round = 0; round < 2 && options.inputs.empty(); ++round) {
    const Graph<> reference = exposing(inquiry.pairing.reference, paired_outputs(inquiry.pairing));
    plans.push_back(usual_plan(reference, (2 * options.seed) + round, options.reference));
    sets.push_back(samples::draw_inputs(reference, plans.back()));
  }
  for (std::size_t k = 0; k < sets.size() && !found.fault; ++k) {
    ProgressScope::begin("verify");
    ProgressScope::count({"inputs", k, sets.size()});
    LayerRun layers = layers_on(inquiry, sets[k], options.inputs.empty());
    whole.check(layers);
    if (k + 1 < sets.size()) continue;
    if (!found.fault && options.single_ops) SingleOpLevel(inquiry).check(layers);
    if (!found.fault && options.max_slowdown) check_speed(inquiry, layers.inputs(), layers.result_inputs());
  }
  if (!found.fault && options.single_ops && !plans.empty()) check_corners(inquiry, whole, plans[0]);
  found.layers = whole.layers();
  found.unchecked.assign(inquiry.unchecked.begin(), inquiry.unchecked.end());
  found.warnings.assign(inquiry.warnings.begin(), inquiry.warnings.end());
  return std::move(found);
}

/// An input's default is a weight like any other, unless one of these inputs is given in its place.
inline Graph<> with_defaults_as_weights(const Graph<>& graph, const std::unordered_set<std::string>& given) {
  const auto is_weight = [&](const Terminal& input) { return input.default_value && !given.contains(input.name); };
  if (!any_of(Access::store(graph).input_terminals, is_weight)) return graph;
  const auto module = std::make_shared<Module>(module_of(graph));
  Store& store = module->main;
  for (std::size_t k = 0; k < store.inputs().size(); ++k) {
    if (is_weight(store.input_terminals[k]))
      store.value(store.inputs()[k]).constant = store.input_terminals[k].default_value;
  }
  return Graph<>(module);
}

}  // namespace detail::checking

OPMAP_COMPILED_ONCE Verification verify(const Graph<>& reference, const Graph<>& result, const VerifyOptions& options) {
  using namespace detail::checking;
  const ProgressScope scope(options.progress);
  std::unordered_set<std::string> given;
  const Values inputs = reference.inputs();
  for (const Tensors& set : options.inputs) {
    for (std::size_t k = 0; k < std::min(set.size(), inputs.size()); ++k) {
      if (set[k]) given.insert(inputs[k].name());
    }
  }
  const auto prepared = [&](const Graph<>& graph) {
    return with_defaults_as_weights(with_functions_inlined(graph), given);
  };
  const Graph<> ours = prepared(reference);
  const bool is_same = &detail::Access::store(reference) == &detail::Access::store(result);
  return verify_pairs(pair_by_name(ours, is_same ? ours : prepared(result)), options, nullptr);
}

OPMAP_COMPILED_ONCE Verification verify_saved_form(const Graph<>& graph, std::optional<int> opset,
                                                   const VerifyOptions& options) {
  const Graph<> saved = detail::checking::as_saved(graph, opset);
  Verification found =
      verify(graph, saved, {.inputs = options.inputs, .single_ops = false, .progress = options.progress});
  if (found.fault)
    found.fault->detail +=
        detail::cat("\n  the conversion is right, but not as it is spelled for opset ", detail::module_of(saved).opset);
  return found;
}

OPMAP_COMPILED_ONCE std::optional<Verification> verify_conversion(const Graph<>& source, const ConvertFunction& convert,
                                                                  const ConvertOptions& conversion,
                                                                  const VerifyOptions& options) {
  using namespace detail::checking;
  const ProgressScope scope(options.progress);
  Provenance provenance;
  ConvertOptions watched = conversion;
  watched.when_bound = [&](detail::Module& module) { provenance.watch(module); };
  const std::optional<Graph<>> result = convert(source, watched);
  if (!result) return std::nullopt;
  const Conversions recipe{source, convert, conversion};
  return verify_pairs(provenance.pair_with(*result), options, &recipe);
}

}  // namespace opmap
