#pragma once

// The inputs that a lower precision is calibrated and measured on.

#include <cstdint>
#include <numbers>
#include <vector>

#include "opmap/core/function_ref.hpp"
#include "opmap/core/lists.hpp"
#include "opmap/core/progress.hpp"
#include "opmap/eval/detail/samples/input_plan.hpp"
#include "opmap/lower/report.hpp"
#include "opmap/precision/detail/calibration.hpp"

namespace opmap::detail::precision {

struct Sample {
  std::vector<Tensor> inputs;
  std::string name;
  bool is_held_out = false;            ///< Of calibration, so that its error tells of inputs to come.
  std::vector<Tensor> outputs{};       ///< In f32. They are all that is kept of the model as it was.
  std::vector<double> least_scales{};  ///< For each output: its root mean square counts as at least this.
};

using Samples = std::vector<Sample>;

/// From five sets on, the middle one of each five is held out.
inline Samples given_samples(const TensorSets& sets, const Strings& names) {
  constexpr std::size_t period = 5;
  Samples all;
  for (std::size_t k = 0; k < sets.size(); ++k)
    all.push_back({sets[k], cat("calibration set ", k < names.size() ? quote(names[k]) : cat(k)),
                   sets.size() >= period && k % period == period / 2});
  return all;
}

inline std::string how_to_calibrate(const Store& store) {
  Strings names;
  for (const Terminal& input : store.input_terminals) {
    if (!input.default_value) names.push_back(quote(input.name));
  }
  return cat("int8 needs calibration data. Convert it with:\n  --calibration DIR\n",
             "DIR holds a .npz file for each sample, with arrays named ", shortened(join(names), 200));
}

/// Throws if the model runs on no generated inputs. A sample has its outputs if the search has just computed them.
inline Samples generated_samples(const Store& store) {
  const Graph<> graph(store);
  Sample latest;
  const auto run = [&](const std::vector<Tensor>& inputs) {
    latest = {.inputs = inputs, .name = {}, .outputs = evaluate(graph, inputs)};
    return latest.outputs;
  };
  constexpr double reach = std::numbers::sqrt3;  // a variance of 1, as models are trained
  Samples all;
  for (std::size_t k = 0; k < 2; ++k) {
    const samples::Style style{.reach = reach, .takes_largest_row = k == 0};
    const samples::InputPlan plan = samples::find_input_plan(graph, k, run, style);
    all.push_back({samples::draw_inputs(graph, plan), "generated inputs", k == 1});
    if (all.back().inputs == latest.inputs) all.back().outputs = latest.outputs;
  }
  return all;
}

/// A detector gives next to 0 on a blank page. That its 1e-7 becomes 0 is no error of 100%.
inline double least_scale_of(const Samples& all, std::size_t output) {
  Extent extent;
  for (const Sample& sample : all) {
    if (sample.outputs[output].dtype() == f32) extent.add(sample.outputs[output]);
  }
  const bool holds_probabilities = extent.low == 0 && extent.high > 0.5F && extent.high <= 1;
  return holds_probabilities ? 1e-3 : 0;
}

/// Sets the outputs of each sample to what `run` gives. Those that are held out come last.
inline void run_samples(Samples& all, FunctionRef<std::vector<Tensor>(Sample&)> run) {
  put_first(all, [](const Sample& sample) { return !sample.is_held_out; });
  ProgressScope::begin("calibrate");
  for (Sample& sample : all) {
    ProgressScope::count({"samples", static_cast<std::size_t>(&sample - all.data()), all.size()});
    try {
      sample.outputs = run(sample);
    } catch (const Error& error) {
      throw error.within(sample.name);
    }
  }
  ProgressScope::count({});
  for (std::size_t k = 0; !all.empty() && k < all[0].outputs.size(); ++k) {
    const double scale = least_scale_of(all, k);
    for (Sample& sample : all) sample.least_scales.push_back(scale);
  }
}

}  // namespace opmap::detail::precision
