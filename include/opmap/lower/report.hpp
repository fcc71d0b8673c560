#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "opmap/graph/graph.hpp"
#include "opmap/graph/step.hpp"

namespace opmap {

/// What a conversion did. Ops and nodes go by their names in the source model.
struct Report {
  struct Rewrite {
    Step step;
    std::string rule;
    std::size_t count = 0;
    bool unchecked = false;  ///< It is the reference decomposition of one side, so no comparison can test it.
  };

  /// What became of the source nodes of one op.
  struct Fate {
    std::string op;
    std::string fate;  ///< A Step, or "dead", "unknown" (and kept), "plugin", "host" or "unsupported".
    std::string rule;
    std::size_t count = 0;
  };

  /// What became of one source node.
  struct NodeFate {
    std::string node;
    std::string op;
    std::string fate;
    std::string rule;
  };

  /// Something that holds for some nodes: why they are refused, or what is assumed of them.
  struct Finding {
    std::string text;
    Strings nodes;
  };

  struct WayOut {
    std::string way;  ///< "narrow", "decompose", "plugin", "fall back" or "re-export".
    std::string how;
  };

  /// One refused node, in detail.
  struct Obstacle {
    std::string node;
    std::string op;
    std::string source;  ///< The name of the source node that it came from.
    std::string limit;
    std::string found;   ///< What the node has instead. Empty if there is no value to show.
    std::string reason;  ///< It gives both of those, and why the lowering patterns failed.
    std::vector<WayOut> ways_out{};
  };

  /// Where a rule came nearest to firing, among the places where it did not.
  struct Miss {
    std::string rule;
    std::string node;  ///< Empty if it was tried nowhere.
    std::string reason;
  };

  /// A stretch of a partition. Dynamic sizes count as small numbers.
  struct Part {
    bool on_device = false;
    std::size_t nodes = 0;
    double flops = 0;
    double transferred_bytes = 0;  ///< Of its inputs and outputs.
  };

  /// A node that stays in f32, though a lower precision was asked for.
  struct KeptWide {
    std::string node;
    std::string reason;
    std::optional<double> sensitivity{};  ///< The outputs' error with only its layer narrowed, if that was measured.
  };

  /// How far the outputs are from those in f32, at worst, on some sets of inputs. See docs/precision.md.
  struct OutputError {
    double error = 0;  ///< Infinite for another shape, a new NaN or a new infinity.
    std::string output;
    std::size_t samples = 0;
    bool are_held_out = false;  ///< Calibration has not seen them.
    bool are_generated = false;
  };

  /// What an assumption that was not asked for would have changed.
  struct Gain {
    std::string assumption;  ///< Its name, or "all".
    std::string text;
    std::int64_t nodes = 0;  ///< How many fewer the result would have.
    bool converts = false;   ///< The model is refused without it, and not with it.
  };

  std::string target;
  int opset = 0;  ///< 0 if the target does not limit it.
  std::map<std::string, std::size_t> ops_before;
  std::map<std::string, std::size_t> ops_after;
  std::vector<Rewrite> rewrites;
  std::vector<Fate> fates;
  std::vector<NodeFate> nodes;
  std::vector<Finding> refusals;    ///< One without nodes is of the whole result, for its error.
  std::vector<Obstacle> obstacles;  ///< One for each node of the refusals, or for the whole result.
  std::vector<Finding> fallbacks;   ///< Why the nodes that a partition leaves to the host could not be converted.
  std::vector<Part> parts;
  std::vector<Finding> assumptions;
  Strings plugins;  ///< The ops of the result that the engine's own code runs.
  Strings warnings;
  std::vector<Miss> misses;
  std::vector<KeptWide> kept_wide;
  std::vector<Gain> gains;                 ///< Only with `ConvertOptions::weighs_assumptions`.
  std::vector<OutputError> output_errors;  ///< Of a lower precision. The one on held-out samples comes first.
  Strings passes;                          ///< Those that ran, in order.

  /// The share of a partition's FLOPs that is on the device, from 0 to 1.
  [[nodiscard]] double device_share() const {
    double on_device = 0, all = 0;
    for (const Part& part : parts) {
      all += part.flops;
      on_device += part.on_device ? part.flops : 0;
    }
    if (all > 0) return on_device / all;
    return std::ranges::all_of(parts, &Part::on_device) ? 1 : 0;
  }
};

namespace detail {

inline std::string counted(std::size_t count, std::string_view noun) {
  return cat(count, ' ', noun, count == 1 ? "" : "s");
}

inline std::size_t total_of(const std::map<std::string, std::size_t>& counts) {
  std::size_t total = 0;
  for (const auto& [op, count] : counts) total += count;
  return total;
}

inline std::string show_op_counts(const std::map<std::string, std::size_t>& counts) {
  Strings parts;
  for (const auto& [op, count] : counts) parts.push_back(cat(printable(op), ' ', count));
  return counted(total_of(counts), "node") + (parts.empty() ? "" : ": " + join(parts));
}

/// To three significant digits.
inline std::string show_error(double error) {
  const double unit = std::isnormal(error) ? std::pow(10, std::floor(std::log10(error)) - 2) : 0;
  return cat(static_cast<float>(unit > 0 ? std::round(error / unit) * unit : error));
}

inline std::string show_output_error(const Report::OutputError& measured) {
  return cat(show_error(measured.error), " at ", quote(measured.output), ", on ",
             counted(measured.samples, measured.are_generated ? "generated sample" : "sample"),
             measured.are_held_out ? " held out of" : " used for", " calibration");
}

inline std::string show_device_share(const Report& report) {
  return cat(std::floor(1000 * report.device_share()) / 10, "% of the FLOPs are on the device");
}

inline bool refuses_whole_result(const Report& report) {
  return !report.refusals.empty() && report.refusals[0].nodes.empty();
}

/// Every refused node, by reason.
inline std::string show_refusals(const Report& report) {
  if (refuses_whole_result(report)) return report.refusals[0].text;
  std::size_t count = 0;
  std::string list;
  for (const Report::Finding& refusal : report.refusals) {
    count += refusal.nodes.size();
    list += cat("\n  ", join(refusal.nodes, ",\n  "), ":\n    ", refusal.text);
  }
  return cat(counted(count, "node"), " cannot be converted for the target ", quote(report.target),
             report.opset > 0 ? cat(" at opset ", report.opset) : "", ":", list);
}

/// A line for each fallback, assumption, miss and warning.
inline std::string show_caveats(const Report& report) {
  std::string text;
  for (const auto& [reason, nodes] : report.fallbacks)
    text += cat("on the host: ", nodes[0], nodes.size() > 1 ? cat(" and ", nodes.size() - 1, " more") : "", ": ",
                reason, "\n");
  for (const auto& [assumption, nodes] : report.assumptions) {
    text += cat("assumed: ", assumption, ", for ", nodes[0],
                nodes.size() > 1 ? cat(" and ", nodes.size() - 1, " more") : "", "\n");
  }
  for (const auto& [rule, node, reason] : report.misses)
    text += cat("nearest miss of ", rule, node.empty() ? "" : " at ", node, ": ", reason, "\n");
  for (const std::string& warning : report.warnings) text += "warning: " + warning + "\n";
  return text;
}

inline std::string show_gain(const Report::Gain& gain) {
  return cat("--assume ", gain.assumption, " would ",
             gain.converts ? "let it convert" : "save " + counted(static_cast<std::size_t>(gain.nodes), "node"),
             gain.text.empty() ? "" : ", if ", gain.text);
}

inline std::string show_gains(const Report& report) {
  std::string text;
  for (const Report::Gain& gain : report.gains) text += show_gain(gain) + "\n";
  return text;
}

/// A line for each node with a sensitivity, and for each reason of the others.
inline std::string show_kept_wide(const Report& report) {
  std::map<std::string, std::size_t> counts;
  for (const Report::KeptWide& kept : report.kept_wide) counts[kept.reason] += kept.sensitivity ? 0U : 1U;
  std::string text;
  for (const auto& [node, reason, sensitivity] : report.kept_wide) {
    if (sensitivity) {
      text += cat("kept wide: ", node, ": ", reason, " (sensitivity ", static_cast<float>(*sensitivity), ")\n");
    } else if (const std::size_t count = counts[reason]; count > 0) {
      text += cat("kept wide: ", node, count > 1 ? cat(" and ", count - 1, " more") : "", ": ", reason, "\n");
      counts[reason] = 0;
    }
  }
  return text;
}

inline std::string show_changes(const Report& report) {
  std::string text =
      cat("before: ", show_op_counts(report.ops_before), "\nafter:  ", show_op_counts(report.ops_after), "\n");
  for (const Step step : {Step::inlined, Step::simplified, Step::fused, Step::mapped, Step::decomposed, Step::retyped,
                          Step::quantized, Step::laid_out}) {
    Strings parts;
    for (const Report::Rewrite& rewrite : report.rewrites) {
      if (rewrite.step == step) parts.push_back(cat(printable(rewrite.rule), ' ', rewrite.count));
    }
    if (!parts.empty()) text += cat(step, ": ", join(parts), "\n");
  }
  text += show_kept_wide(report);
  for (const Report::OutputError& measured : report.output_errors)
    text += "output error: " + show_output_error(measured) + "\n";
  return text;
}

}  // namespace detail

inline std::string to_string(const Report& report) {
  return detail::show_changes(report) + detail::show_caveats(report) + detail::show_gains(report) +
         (report.refusals.empty() ? "" : detail::show_refusals(report) + "\n");
}

}  // namespace opmap
