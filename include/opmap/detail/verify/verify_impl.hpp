#pragma once

#include <string>
#include <utility>
#include <vector>

#include "opmap/detail/core/lists.hpp"
#include "opmap/detail/verify/single_ops.hpp"
#include "opmap/detail/verify/timing.hpp"
#include "opmap/detail/verify/whole_model.hpp"
#include "opmap/verify/plausible_inputs.hpp"
#include "opmap/verify/verify.hpp"

namespace opmap {
namespace detail::checking {

inline void note_what_is_unchecked(Inquiry& inquiry) {
  const Store& theirs = Access::store(inquiry.pairing.result);
  const bool has_engine = inquiry.options.result.run || inquiry.options.reference.run;
  for (const Record& record : theirs.context().history.records()) {
    if (record.unchecked && inquiry.recipe != nullptr && !has_engine)
      inquiry.unchecked.insert(cat(printable(record.name), ", which is itself the only meaning of one of its sides"));
  }
  for_each_nested(theirs, theirs.node_ids(), [&](const AnyNode& node) {
    if (node.is<ops::If>()) inquiry.unchecked.insert("any branch of an If that these inputs do not take");
  });
  for (const auto& [name, value] : inquiry.pairing.reference.outputs()) {
    if (value.type().kind != Type::Kind::tensor && value.type().kind != Type::Kind::unknown)
      inquiry.unchecked.insert(cat("the output ", quote(name), ", which is no tensor"));
  }
}

/// With the defaults filled in.
inline std::vector<Tensors> input_sets(const Pairing& pairing, const VerifyOptions& options) {
  std::vector<Tensors> sets = options.inputs;
  ValueIds outputs;
  for (const Pair& pair : pairing.pairs) {
    if (pair.output) outputs.push_back(pair.reference);
  }
  for (std::uint64_t round = 0; round < 2 && options.inputs.empty(); ++round)
    sets.push_back(
        plausible_inputs(exposing(pairing.reference, outputs), (2 * options.seed) + round, options.reference));
  for (Tensors& set : sets) {
    const std::vector<Datum> checked = checked_inputs(pairing.reference, set);
    set.clear();
    for (const Datum& datum : checked) set.push_back(datum.tensor);
  }
  return sets;
}

inline void check_speed(Inquiry& inquiry, const Tensors& inputs, const Tensors& result_inputs) {
  const double bound = *inquiry.options.max_slowdown;
  const auto timing =
      time_both(inquiry.pairing.reference, inputs, inquiry.pairing.result, result_inputs, inquiry.options);
  const double slowdown = 100 * ((timing.result_seconds / timing.reference_seconds) - 1);
  inquiry.found.timing = timing;
  if (slowdown > bound)
    inquiry.found.fault = {.detail =
                               cat("the result is ", std::round(slowdown), "% slower, and the bound is ", bound, "%")};
}

/// It ends at the first fault.
inline Verification verify_pairs(Pairing pairing, const VerifyOptions& options, const Recipe* recipe) {
  if (!options.reference.run) require_known_ops(pairing.reference);
  if (!options.result.run) require_known_ops(pairing.result);
  Inquiry inquiry{std::move(pairing), options, recipe};
  Verification& found = inquiry.found;
  note_what_is_unchecked(inquiry);
  WholeModelLevel whole(inquiry);
  const std::vector<Tensors> sets = input_sets(inquiry.pairing, options);
  for (std::size_t k = 0; k < sets.size() && !found.fault; ++k) {
    if (options.progress) options.progress("inputs", k, sets.size());
    LayerRun layers(inquiry.pairing, sets[k], options, inquiry.approximate_rules,
                    recipe == nullptr || recipe->options.precision.request.start != nullptr);
    whole.check(layers, sets[k]);
    if (k + 1 < sets.size()) continue;
    if (!found.fault && options.single_ops) SingleOpLevel(inquiry).check(layers.right_values());
    if (!found.fault && options.max_slowdown) check_speed(inquiry, sets[k], layers.result_inputs(sets[k]));
  }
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

OPMAP_GATE Verification verify(const Graph<>& reference, const Graph<>& result, const VerifyOptions& options) {
  using namespace detail::checking;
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

OPMAP_GATE std::optional<Verification> verify_conversion(const Graph<>& source, const ConvertFunction& convert,
                                                         const ConvertOptions& conversion,
                                                         const VerifyOptions& options) {
  using namespace detail::checking;
  Provenance provenance;
  ConvertOptions watched = conversion;
  watched.when_bound = [&](detail::Module& module) { provenance.watch(module); };
  const std::optional<Graph<>> result = convert(source, watched);
  if (!result) return std::nullopt;
  const Recipe recipe{source, convert, conversion};
  return verify_pairs(provenance.pair_with(*result), options, &recipe);
}

}  // namespace opmap
