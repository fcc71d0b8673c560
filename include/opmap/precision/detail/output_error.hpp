#pragma once

// How far a lower precision takes a model's outputs, and whether that is accepted.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/lower/detail/pass_state.hpp"
#include "opmap/precision/detail/samples.hpp"
#include "opmap/precision/options.hpp"

namespace opmap::detail::precision {

inline constexpr double infinite_error = std::numeric_limits<double>::infinity();

/// Holds unless the user gives a bound. A result this far off is of no use to anyone.
inline constexpr double default_max_error = 0.5;

struct Deviation {
  double error = 0;
  std::string defect{};  ///< What no bound allows, if anything. The error is then infinite.
  std::size_t output = 0;
  std::string sample{};  ///< Its name, or empty for a mean over several.

  static Deviation by_defect(std::string what) { return {infinite_error, std::move(what)}; }

  [[nodiscard]] bool is_worse_than(const Deviation& other) const {
    return other.defect.empty() && (!defect.empty() || error > other.error);
  }
};

/// |got - expected| / |expected| in the Euclidean norm. Where a NaN is expected, any answer will do.
inline Deviation deviation_of_floats(const std::vector<double>& got, const std::vector<double>& expected,
                                     double least_scale) {
  constexpr double mask = -8192;
  constexpr auto underflow = static_cast<double>(std::numeric_limits<float>::min());
  double off = 0, length = 0, off_in_masks = 0;
  for (std::size_t k = 0; k < got.size(); ++k) {
    const double a = got[k], b = expected[k];
    if (std::isnan(b) || (std::isinf(b) && a == b)) continue;
    if (!std::isfinite(a) || !std::isfinite(b))
      return Deviation::by_defect(cat("has ", a, " in place of ", static_cast<float>(b)));
    if (b < mask) {  // in the norm, it would excuse any error of the others
      off_in_masks = std::max(off_in_masks, std::fabs((a / b) - 1));
    } else {
      off += std::fabs(a - b) > underflow ? (a - b) * (a - b) : 0;
      length += b * b;
    }
  }
  length = std::max(length, least_scale * least_scale * static_cast<double>(got.size()));
  return {std::max(off_in_masks, off == 0 ? 0 : length == 0 ? infinite_error : std::sqrt(off / length))};
}

/// Of integers, the error is the share that differ.
inline Deviation deviation_of(const Tensor& got, const Tensor& expected, double least_scale) {
  if (got == expected) return {};
  if (got.shape() != expected.shape())
    return Deviation::by_defect(cat("has the shape ", got.shape(), ", not ", expected.shape()));
  if (!is_computable(got.dtype())) return {infinite_error};
  const std::vector<double> a = got.to_vector(), b = expected.to_vector();
  if (is_float(got.dtype())) return deviation_of_floats(a, b, least_scale);
  double differing = 0;
  for (std::size_t k = 0; k < a.size(); ++k) differing += a[k] != b[k] ? 1 : 0;
  return {differing / static_cast<double>(a.size())};
}

/// One for each output; or a single one, by the user's metric or if the graph does not run.
inline std::vector<Deviation> deviations_on(const Store& store, const Sample& sample, const ErrorMetric& metric) {
  std::vector<Tensor> got;
  try {
    got = evaluate(Graph<>(store), sample.inputs);
  } catch (const Error& error) {
    return {{infinite_error, cat("cannot be computed: ", error.what()), 0, sample.name}};
  }
  std::vector<Deviation> all;
  for (std::size_t k = 0; k < got.size(); ++k) {
    Deviation& each = all.emplace_back(deviation_of(got[k], sample.outputs[k], sample.least_scales[k]));
    each.output = k;
    each.sample = sample.name;
  }
  if (!metric || any_of(all, [](const Deviation& each) { return !each.defect.empty(); })) return all;
  const double error = metric(got, sample.outputs);
  if (!(error >= 0)) throw_invalid("the metric gives ", error, " on ", sample.name, ", but an error is 0 or more");
  return {{.error = error, .sample = sample.name}};
}

inline Deviation worst_of(const std::vector<Deviation>& all) {
  Deviation worst;
  for (const Deviation& each : all) {
    if (each.is_worse_than(worst)) worst = each;
  }
  return worst;
}

/// One flipped label, or one target next to 0, is an error of 100% on its sample, and says little of the model.
/// So an output of a few elements counts with its mean error, of which each sample gives at most 1.
inline void average_small_outputs(std::vector<Deviation>& all, const Samples& samples) {
  constexpr std::size_t few = 16;
  for (std::size_t k = 0; k < samples[0].outputs.size(); ++k) {
    if (any_of(samples, [&](const Sample& sample) { return sample.outputs[k].size() >= few; })) continue;
    const auto is_averaged = [&](const Deviation& each) { return each.output == k && each.defect.empty(); };
    double sum = 0, count = 0;
    for (const Deviation& each : all) {
      if (!is_averaged(each)) continue;
      sum += std::min(each.error, 1.0);
      ++count;
    }
    if (count < 2) continue;
    std::erase_if(all, is_averaged);
    all.push_back({.error = sum / count, .output = k});
  }
}

/// Names an output that is no tensor, or a node without a kernel or a reference decomposition, if there is one.
inline std::optional<std::string> why_unrunnable(const Store& store) {
  for (std::size_t k = 0; k < store.output_count(); ++k) {
    if (Value(store, store.output(k)).type().kind != Type::Kind::tensor)
      return cat("the output ", quote(store.output_terminals[k].name), " is not a tensor");
  }
  std::optional<std::string> reason;
  for_each_node_in(store, [&](const AnyNode& node) {
    const bool draws = node.schema().random && node.opaque() == nullptr;
    if (!reason && !draws && node.body_count() == 0 && !can_evaluate(node))
      reason = node.label() + " cannot be run, as no description (--ops) gives its op a decomposition";
  });
  return reason;
}

/// Gives the user's samples or generated ones, or says why there are none.
inline std::optional<std::string> find_samples(const Store& store, const HalfOptions& options, Samples& samples) {
  if (auto reason = why_unrunnable(store)) return reason;
  try {
    samples = options.calibration.empty() ? generated_samples(store)
                                          : given_samples(options.calibration, options.sample_names);
  } catch (const Error& error) {
    return error.what();
  }
  return std::nullopt;
}

/// Names an output that is empty or all NaN on every sample, and so would hide any error.
inline std::optional<std::string> why_vacuous(const Store& store, const Samples& all) {
  for (std::size_t k = 0; k < store.output_count(); ++k) {
    const auto holds_a_number = [&](const Sample& sample) {
      const Tensor& output = sample.outputs[k];
      if (!is_float(output.dtype())) return output.size() > 0;
      return any_of(output.to_vector(), [](double x) { return !std::isnan(x); });
    };
    const Value output(store, store.output(k));
    const bool is_always_empty = output.has_rank() && is_in(output.shape(), Dim(0));
    if (!is_always_empty && !any_of(all, holds_a_number))
      return cat("in f32, the output ", quote(store.output_terminals[k].name), " is empty or NaN on all samples");
  }
  return std::nullopt;
}

/// Measures a finished graph, and refuses it unless its error is known to be within the bound.
class Acceptance {
 public:
  /// `as_run` stands in for the graph, if its kernels do more than it says.
  Acceptance(PassState& context, const std::optional<double>& max_error, const ErrorMetric& metric,
             const Store* as_run = nullptr)
      : store_(as_run != nullptr ? *as_run : context.module.main),
        reporter_(context.reporter),
        max_error_(max_error),
        metric_(metric),
        narrow_(context.options.precision.request.name),
        has_floats_(!context.target.quantization || context.target.quantization->has_floats) {}

  void judge(const Samples& all, bool are_generated, const std::optional<std::string>& why_no_samples = {}) {
    if (why_no_samples) return judge_unmeasured(*why_no_samples);
    if (const auto reason = why_unrunnable(store_)) return judge_unmeasured(*reason);
    Deviation worst;
    std::string where;
    for (const bool are_held_out : {true, false}) {
      std::vector<Deviation> found;
      std::size_t count = 0;
      for (const Sample& sample : all) {
        if (sample.is_held_out != are_held_out) continue;
        for (Deviation& each : deviations_on(store_, sample, metric_)) found.push_back(std::move(each));
        ++count;
      }
      if (found.empty()) continue;
      if (!max_error_ && !metric_) average_small_outputs(found, all);
      Deviation deviation = worst_of(found);
      reporter_.note_error({deviation.error, name_of(deviation), count, are_held_out, are_generated});
      if (!deviation.is_worse_than(worst)) continue;
      worst = std::move(deviation);
      where = are_generated ? "generated inputs" : name_of_sets(worst, are_held_out);
    }
    if (!worst.defect.empty() || worst.error > max_error_.value_or(default_max_error))
      return refuse(worst, where, are_generated);
    if (const auto reason = why_vacuous(store_, all)) judge_unmeasured(*reason);
  }

 private:
  /// Only a user who accepts any error gets a result whose error is unknown.
  void judge_unmeasured(const std::string& reason) {
    const std::string text = cat("the error in ", narrow_, " cannot be measured: ", reason);
    if (max_error_ == infinite_error) return reporter_.warn(text);
    reporter_.refuse_result(text, {"it takes a model that runs, on generated inputs or those of --calibration",
                                   "--max-error inf accepts the result unmeasured"});
  }

  [[nodiscard]] std::string name_of(const Deviation& deviation) const {
    return store_.output_terminals[deviation.output].name;
  }

  static std::string name_of_sets(const Deviation& deviation, bool are_held_out) {
    if (deviation.sample.empty()) return are_held_out ? "the sets that were held out" : "the calibration sets";
    return cat(deviation.sample, are_held_out ? ", which was held out" : "");
  }

  void refuse(const Deviation& worst, const std::string& where, bool are_generated) {
    const std::string finding = !worst.defect.empty()
                                    ? worst.defect
                                    : cat("has an error of ", show_error(worst.error), ", over the bound of ",
                                          max_error_.value_or(default_max_error));
    Strings hints;
    if (!max_error_ && has_floats_)
      hints.emplace_back("--max-error E keeps layers in f32 until the error is at most E");
    if (!has_floats_) {
      hints.emplace_back(
          "the target has no floats, so only a host can keep a layer in f32 (--fallback --on-host NODE)");
      hints.emplace_back("--max-error sets the bound; with a target that has floats, it finds the sensitive layers");
    }
    if (are_generated) hints.emplace_back("--calibration gives real inputs in place of generated ones");
    reporter_.refuse_result(cat("in ", narrow_, ", on ", where, ", the output ", quote(name_of(worst)), ' ', finding),
                            hints);
  }

  const Store& store_;
  Reporter& reporter_;
  std::optional<double> max_error_;
  const ErrorMetric& metric_;
  std::string_view narrow_;
  bool has_floats_;
};

}  // namespace opmap::detail::precision
