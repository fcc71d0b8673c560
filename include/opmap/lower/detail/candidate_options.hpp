#pragma once

// The options that may let a refused model convert.

#include <algorithm>
#include <functional>
#include <set>

#include "opmap/core/lists.hpp"
#include "opmap/lower/detail/obstacles.hpp"
#include "opmap/lower/options.hpp"
#include "opmap/rewrite/detail/input_symbols.hpp"
#include "opmap/rewrite/interface.hpp"

namespace opmap::detail {

/// What a trial conversion starts from.
struct TrialInput {
  Graph<> graph;
  ConvertOptions options;
};

struct CandidateOption {
  std::string name;   ///< Such as "--dim".
  std::string words;  ///< With its values, as a shell takes them.
  std::string cause;  ///< Why nodes need it.
  std::function<void(TrialInput&)> apply{};
  std::function<bool(const Report&)> is_used{};  ///< Set if a report can tell that it has made no difference.
  bool has_example_sizes = false;
  bool is_indirect = false;  ///< Its cause does not tell which limit a node meets, so each node adds that.
};

using CandidateOptions = std::vector<CandidateOption>;

inline bool lacks_floats(const TargetTable& target) { return target.quantization && !target.quantization->has_floats; }

inline CandidateOptions approximations(const TargetTable& target, const RuleOptions& rules) {
  std::set<std::string> names;
  for (const auto& [op, entry] : target.ops) {
    for (const auto& tier : entry.patterns) {
      for (const LoweringPattern& pattern : tier) {
        if (pattern.info.accuracy == Accuracy::approximate && !pattern.info.is_enabled(rules))
          names.insert(pattern.info.name);
      }
    }
  }
  CandidateOptions all;
  for (const std::string& name : names) {
    const auto is_its_rewrite = [name](const Report::Rewrite& rewrite) { return rewrite.rule == name; };
    all.push_back({"--allow", "--allow " + shell_word(name),
                   cat("only the approximate decomposition ", printable(name), " applies"),
                   [name](TrialInput& trial) { trial.options.rules.allowed.push_back(name); },
                   [=](const Report& report) { return any_of(report.rewrites, is_its_rewrite); }});
  }
  return all;
}

inline Graph<> with_sizes(Graph<> graph, const DimBindings& sizes) {
  const std::shared_ptr<Module> module = take_module(std::move(graph));
  substitute_in_inputs(module->main, sizes);
  retype(*module);
  return Graph<>(module);
}

/// With the first example sizes that the model's shapes admit.
inline CandidateOptions static_shapes_option(const Graph<>& graph, const TargetTable& target) {
  constexpr std::size_t most_tries = 16;
  const Store& store = Access::store(graph);
  const std::vector<DimBindings> examples = example_sizes(store);
  for (std::size_t k = 0; k < std::min(examples.size(), most_tries) && !examples[k].empty(); ++k) {
    const DimBindings& sizes = examples[k];
    try {
      with_sizes(graph, sizes);
    } catch (const Error&) {
      continue;
    }
    const Strings options = options_to_fix_sizes(store, sizes);
    const bool is_demanded = demands(target, Limit::Kind::static_shape);
    const char* const demand =
        is_demanded ? "the target takes only static shapes" : "legalization needs static shapes here";
    return {{.name = options[0].substr(0, options[0].find(' ')),
             .words = join(options, " "),
             .cause = cat(demand, ", but the inputs have dynamic sizes"),
             .apply = [sizes](TrialInput& trial) { trial.graph = with_sizes(std::move(trial.graph), sizes); },
             .has_example_sizes = true,
             .is_indirect = !is_demanded}};
  }
  return {};
}

inline CandidateOptions assumptions_beyond(AssumptionSet assumed) {
  CandidateOptions all;
  for (const Assumption assumption : all_assumptions) {
    const auto states_it = [=](const Report::Finding& finding) { return finding.text == statement_of(assumption); };
    if (assumed.contains(assumption)) continue;
    all.push_back({"--assume", cat("--assume ", assumption),
                   cat("the rewrite is right only if ", statement_of(assumption)),
                   [=](TrialInput& trial) { trial.options.rules.assumed.push_back(cat(assumption)); },
                   [=](const Report& report) { return any_of(report.assumptions, states_it); }});
    all.back().is_indirect = true;
  }
  return all;
}

inline CandidateOptions frozen_initializers_option(const Store& store) {
  if (!any_of(store.input_terminals, [](const Terminal& input) { return static_cast<bool>(input.default_value); }))
    return {};
  return {{"--freeze-initializers", "--freeze-initializers", "the model lists as inputs what must be constants",
           [](TrialInput& trial) { trial.graph = with_frozen_initializers(std::move(trial.graph)); }}};
}

/// Whether some limit of the target may take `narrow` where it does not take `wide`.
inline bool may_prefer(const TargetTable& target, DType narrow, DType wide) {
  const auto has_it = [&](const Limit::Row& row) { return is_in(row, narrow); };
  const auto prefers_it = [&](const Limit& limit) {
    return (limit.dtypes.contains(narrow) && !limit.dtypes.contains(wide)) || any_of(limit.rows, has_it);
  };
  const auto op_prefers_it = [&](const auto& op) { return any_of(op.second.limits, prefers_it); };
  return any_of(target.limits, prefers_it) || any_of(target.ops, op_prefers_it);
}

/// One for the inputs and one for the outputs, if there are any in i64.
inline CandidateOptions int32_io_options(const Graph<>& graph, const TargetTable& target) {
  if (!may_prefer(target, i32, i64)) return {};
  CandidateOptions all;
  const auto add = [&](std::string_view side, const Strings& names) {
    Strings options;
    for (const std::string& name : names) options.push_back("--io-type " + shell_word(name + "=int32"));
    const auto apply = [names](TrialInput& trial) {
      for (const std::string& name : names) trial.graph = with_io_type(std::move(trial.graph), name, i32);
    };
    const std::string cause = cat("the target does not take the i64 of the ", side, "; their values must fit i32");
    if (!names.empty()) all.push_back({"--io-type", join(options, " "), cause, apply});
  };
  Strings inputs;
  Strings outputs;
  for (const Terminal& input : Access::store(graph).input_terminals) {
    if (input.declared.dtype == i64 && !input.default_value) inputs.push_back(input.name);
  }
  for (const auto& [name, value] : graph.outputs()) {
    if (value.dtype() == i64) outputs.push_back(name);
  }
  add("inputs", inputs);
  add("outputs", outputs);
  return all;
}

inline CandidateOptions half_precision_option(const TargetTable& target, const PrecisionRequest& request) {
  if (request.floats != f32 || (request.start && !request.has_integer_layers) || lacks_floats(target)) return {};
  for (const DType narrow : {f16, bf16}) {
    if (!may_prefer(target, narrow, f32)) continue;
    if (request.has_integer_layers && narrow != f16) break;
    const char* const name = request.has_integer_layers ? "int8+fp16" : narrow == f16 ? "fp16" : "bf16";
    return {{"--precision", cat("--precision ", name), cat("the target computes them in ", narrow, ", but not in f32"),
             [=](TrialInput& trial) { trial.options.precision.request.floats = narrow; }}};
  }
  return {};
}

inline CandidateOption opset_option(int opset, int refused_opset) {
  return {"--opset", cat("--opset ", opset), cat("opset ", refused_opset, " cannot express them"),
          [=](TrialInput& trial) { trial.options.opset = opset; }};
}

}  // namespace opmap::detail
