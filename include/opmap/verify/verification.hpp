#pragma once

// What a verification takes, and what it finds. See docs/verifying.md.

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/core/progress.hpp"
#include "opmap/graph/graph.hpp"
#include "opmap/verify/compare.hpp"

namespace opmap {

/// A model with inputs, and the outputs that it should give.
struct TestCase {
  Graph<> graph;
  std::vector<Tensor> inputs{};
  std::vector<Tensor> outputs{};
};

/// Runs one side of a comparison: the whole graph with further outputs, and slices of it.
/// What is left empty is done by the reference evaluator.
struct Engine {
  std::function<std::vector<Tensor>(const Graph<>&, const std::vector<Tensor>& inputs)> run{};

  /// The time of one run, without the preparation. By default, that of a call of `run`.
  std::function<double(const Graph<>&, const std::vector<Tensor>& inputs)> seconds{};

  /// Another party's runtime may refuse a slice, and treat NaN and infinity in its own way, as ONNX leaves that open.
  /// The evaluator then stands in for it.
  bool is_third_party = false;
};

/// An Engine from `run(const Graph<Ops>&, inputs)`, for the side that has only those ops.
template <class Ops, class Run>
Engine engine_for(Run run) {
  return {[run](const Graph<>& graph, const std::vector<Tensor>& inputs) -> std::vector<Tensor> {
    return run(as_typed<Ops>(graph), inputs);
  }};
}

/// If any is set, these alone judge each float layer's own error, and the outputs' accumulated error.
struct Thresholds {
  std::optional<double> max_absolute{};
  std::optional<double> max_relative{};
  std::optional<double> max_mean{};
  std::optional<double> min_cosine{};
};

struct VerifyOptions {
  std::vector<std::vector<Tensor>> inputs{};  ///< Sets of the reference's inputs. By default they are generated.
  Thresholds thresholds{};
  Engine reference{};
  Engine result{};
  bool single_ops = true;  ///< Also tries boundary inputs: on the whole model, and on each kind of layer alone.
  std::optional<double> max_slowdown{};  ///< In percent.
  std::uint64_t seed = 0;
  Progress progress{};  ///< If it returns false, the verification throws Cancelled.
};

struct Verification {
  /// A value of the reference that the result has too, with the nodes that lead to it from other such values.
  struct Layer {
    std::string node;  ///< The name of the reference's node that computes it.
    std::string op;
    std::string value;
    bool is_output = false;
    Difference accumulated{};
    Difference own{};  ///< Against the reference's layer on the result's own inputs to it.
    bool passed = true;
    bool is_checked = true;  ///< False if it is random, or rounding hides any fault.
  };

  /// The bound that a result has passed.
  struct Threshold {
    std::string metric;  ///< Such as "relative error".
    double measured = 0;
    double bound = 0;
    std::string option{};  ///< The command's option that sets it. Empty for integers, whose bounds are fixed.
    bool is_default = true;
  };

  struct Fault {
    std::string node{};  ///< The first source node that diverges. Empty if the result is slow or does not run.
    std::string op{};
    std::string inputs{};  ///< On which it shows.
    std::string detail{};
    std::string rule{};  ///< The one to blame, in a conversion. Empty if no single rewrite is wrong.

    /// The fewest nodes that show it, with the inputs that they met and the right outputs.
    std::optional<TestCase> minimal{};
    std::optional<Graph<>> rewritten{};    ///< What the rule made of those nodes.
    std::optional<Threshold> threshold{};  ///< Absent if none would help, as for a NaN or another shape.
  };

  struct Timing {
    double reference_seconds = 0;
    double result_seconds = 0;
  };

  Strings inputs;              ///< A line for each set that was run.
  std::vector<Layer> layers;   ///< In execution order, each at its worst.
  std::size_t single_ops = 0;  ///< How many layers were tried alone.
  Strings unchecked;           ///< What no comparison could test.
  Strings warnings;
  std::optional<Timing> timing;
  std::optional<Fault> fault;
  Strings corners;  ///< The kinds of boundary inputs on which the whole model was compared too.

  explicit operator bool() const { return !fault; }
};

namespace detail {

/// To so many significant digits.
inline std::string rough(double number, int precision = 2) {
  std::array<char, 32> digits{};
  return {
      digits.data(),
      std::to_chars(digits.data(), digits.data() + digits.size(), number, std::chars_format::general, precision).ptr};
}

inline std::string show_difference(const Difference& difference) {
  if (!std::isfinite(difference.relative)) return difference.where;
  return cat("relative error ", rough(difference.relative), " (mean ", rough(difference.mean), "), absolute ",
             rough(difference.absolute), ", cosine ",
             difference.cosine == 1 || difference.cosine < 0.99 ? rough(difference.cosine)
                                                                : "1 - " + rough(1 - difference.cosine));
}

inline std::string show_threshold(const Verification::Threshold& threshold) {
  const auto& [metric, measured, bound, option, is_default] = threshold;
  int digits = 3;
  while (digits < 17 && (rough(measured, digits) == rough(bound, digits) || measured >= std::pow(10, digits))) ++digits;
  const std::string setter =
      option.empty() ? ", which no option changes" : cat("; ", option, is_default ? " sets another" : " sets it");
  return cat("the ", metric, " is ", rough(measured, digits), measured < bound ? ", under the " : ", over the ",
             is_default ? "default " : "", "threshold of ", rough(bound, digits), setter);
}

inline std::size_t checked_layers(const Verification& verification) {
  return static_cast<std::size_t>(std::count_if(verification.layers.begin(), verification.layers.end(),
                                                [](const auto& layer) { return layer.is_checked; }));
}

inline std::string show_fault(const Verification::Fault& fault) {
  std::string text = "verification failed";
  if (!fault.op.empty()) text += cat(" at ", printable(fault.op), ' ', quote(fault.node));
  if (!fault.inputs.empty()) text += ", on " + fault.inputs;
  text += ":\n  " + fault.detail;
  if (!fault.rule.empty()) text += cat("\n  the rule to blame is ", printable(fault.rule));
  return text;
}

/// Sets that look alike are named once.
inline std::string show_input_sets(const Strings& sets) {
  Strings lines;
  for (const std::string& set : sets) {
    const std::size_t count = static_cast<std::size_t>(count_of(sets, set));
    const std::string line = count > 1 ? cat(set, " (", count, " sets)") : set;
    if (!is_in(lines, line)) lines.push_back(line);
  }
  return join(lines, "; and on ");
}

/// All but the fault.
inline std::string show_checks(const Verification& verification) {
  std::string text;
  if (verification) {
    text = cat(verification.unchecked.empty() ? "verified: " : "verified, but for what is unchecked: ",
               checked_layers(verification), " layers on ", show_input_sets(verification.inputs));
    if (!verification.corners.empty()) text += "; also with " + join(verification.corners);
    text += verification.single_ops > 0
                ? cat("; ", verification.single_ops, " alone, on patterned and boundary inputs\n")
                : "\n";
  }
  for (const Verification::Layer& layer : verification.layers) {
    if (layer.is_output) text += cat("output ", quote(layer.value), ": ", show_difference(layer.accumulated), "\n");
  }
  if (const auto& timing = verification.timing)
    text += cat("time: ", rough(timing->reference_seconds), " s before, ", rough(timing->result_seconds), " s after\n");
  for (const std::string& line : verification.unchecked) text += "unchecked: " + line + "\n";
  for (const std::string& line : verification.warnings) text += "warning: " + line + "\n";
  return text;
}

}  // namespace detail

inline std::string to_string(const Verification& verification) {
  return detail::show_checks(verification) + (verification.fault ? detail::show_fault(*verification.fault) + "\n" : "");
}

}  // namespace opmap
