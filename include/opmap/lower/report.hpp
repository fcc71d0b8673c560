#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "opmap/core/lists.hpp"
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
    std::string cause{};   ///< The root cause, in words that hold for all nodes that share it.
    std::string detail{};  ///< How it shows at this node. It may be empty.
    bool is_unknown_op = false;
  };

  /// The nodes that have one root cause.
  struct Cause {
    std::string text;
    std::vector<Obstacle> nodes{};
    std::string option{};  ///< The option that removes it, such as "--dim", if there is one.
  };

  /// What to do about a refusal.
  struct Remedy {
    std::string text;
    std::string options{};  ///< They are quoted for a shell.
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
  std::vector<Remedy> remedies;
  std::vector<Cause> causes;       ///< Of the refusals. A node that needs several options is listed under each.
  std::vector<Cause> host_causes;  ///< Of the fallbacks.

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

inline constexpr std::string_view how_to_describe_an_op =
    "To describe an unknown op, start with `opmap op new MODEL`, and pass the result with --ops.";

inline std::string counted(std::size_t count, std::string_view noun) {
  return cat(count, ' ', noun, count == 1 ? "" : "s");
}

inline std::size_t total_of(const std::map<std::string, std::size_t>& counts) {
  std::size_t total = 0;
  for (const auto& [op, count] : counts) total += count;
  return total;
}

inline std::size_t weight_bytes(const Store& root) {
  std::size_t bytes = 0;
  for_each_store(root, [&](const Store& store) {
    for (const Value constant : Graph<>(store).constants()) bytes += constant.constant().byte_size();
  });
  return bytes;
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

inline std::string show_target(const Report& report) {
  return cat("the target ", quote(report.target), report.opset > 0 ? cat(" at opset ", report.opset) : "");
}

/// Leaves out the middle of a long text, since the end of a name tells most. The text must be printable.
inline std::string shortened(const std::string& text, std::size_t most_bytes) {
  if (text.size() <= most_bytes) return text;
  const auto start_of_character = [&](std::size_t at) {
    while (at > 0 && (static_cast<unsigned char>(text[at]) & 0xC0U) == 0x80) --at;
    return at;
  };
  const std::size_t head = most_bytes / 3;
  return text.substr(0, start_of_character(head)) + "..." +
         text.substr(start_of_character(text.size() - (most_bytes - head - 3)));
}

inline std::map<std::string, std::size_t> op_counts(const std::vector<Report::Obstacle>& nodes) {
  std::map<std::string, std::size_t> counts;
  for (const Report::Obstacle& node : nodes) ++counts[node.op];
  return counts;
}

/// As show_op_counts, but with only the `most` commonest ops.
inline std::string show_main_ops(const std::map<std::string, std::size_t>& counts, std::size_t most) {
  std::vector<std::pair<std::string, std::size_t>> ranking(counts.begin(), counts.end());
  sort_by(ranking, [](const auto& a, const auto& b) { return a.second > b.second; });
  Strings parts;
  for (const auto& [op, count] : ranking) {
    if (parts.size() < most) parts.push_back(cat(shortened(printable(op), 60), ' ', count));
  }
  if (ranking.size() > most) parts.push_back(counted(ranking.size() - most, "more op"));
  return counted(total_of(counts), "node") + (parts.empty() ? "" : ": " + join(parts));
}

/// The first few of its nodes that come from different source nodes.
inline std::vector<Report::Obstacle> examples_of(const Report::Cause& cause, std::size_t most) {
  std::vector<Report::Obstacle> examples;
  for (const Report::Obstacle& node : cause.nodes) {
    const auto has_its_source = [&](const Report::Obstacle& example) { return example.source == node.source; };
    if (examples.size() < most && !any_of(examples, has_its_source)) examples.push_back(node);
  }
  return examples;
}

inline std::string show_cause(const Report::Cause& cause) {
  const std::size_t count = cause.nodes.size();
  const std::string need = cause.option.empty() ? "" : cat(count == 1 ? " needs " : " need ", cause.option);
  return cat(counted(count, "node"), need, ": ", cause.text);
}

/// One line for the causes from `first` on, which do not fit on a screen.
inline std::string show_further_causes(const std::vector<Report::Cause>& causes, std::size_t first) {
  std::vector<Report::Obstacle> nodes;
  for (std::size_t k = first; k < causes.size(); ++k)
    nodes.insert(nodes.end(), causes[k].nodes.begin(), causes[k].nodes.end());
  return cat(counted(causes.size() - first, "more cause"), ", for ", show_main_ops(op_counts(nodes), 8));
}

/// Each remedy starts a line, and its options have one of their own.
inline std::string show_remedies(const Report& report) {
  std::string text;
  for (const auto& [advice, options] : report.remedies)
    text += cat('\n', advice, options.empty() ? "" : "\n  ", options);
  return text;
}

/// The ways out, and then the main causes with a few nodes each. It fits on a screen.
inline std::string show_refusals(const Report& report) {
  if (refuses_whole_result(report)) return report.refusals[0].text;
  constexpr std::size_t most_causes = 5;
  const std::size_t most_nodes = report.causes.size() <= 3 ? 3 : 2;
  std::string text = cat(counted(report.obstacles.size(), "node"), " cannot be converted for ", show_target(report),
                         '.', show_remedies(report), "\nWhy:");
  bool omits_nodes = report.causes.size() > most_causes;
  for (std::size_t k = 0; k < std::min(report.causes.size(), most_causes); ++k) {
    const Report::Cause& cause = report.causes[k];
    text += "\n  " + show_cause(cause);
    const std::vector<Report::Obstacle> examples = examples_of(cause, most_nodes);
    omits_nodes = omits_nodes || cause.nodes.size() > examples.size();
    std::string_view told;
    for (const Report::Obstacle& example : examples) {
      const bool is_news = !example.detail.empty() && example.detail != told;
      text += cat("\n    ", shortened(example.node, 100), is_news ? ": " + shortened(example.detail, 240) : "");
      told = example.detail;
    }
  }
  if (report.causes.size() > most_causes) text += "\n  " + show_further_causes(report.causes, most_causes);
  return text + (omits_nodes ? "\nThe report lists every node (--json, --report)." : "");
}

/// A line for each of the main causes.
inline std::string show_fallbacks(const Report& report) {
  constexpr std::size_t most_causes = 8;
  const std::vector<Report::Cause>& causes = report.host_causes;
  std::string text;
  for (std::size_t k = 0; k < std::min(causes.size(), most_causes); ++k) {
    const std::vector<Report::Obstacle>& nodes = causes[k].nodes;
    text += cat("on the host: ", nodes[0].node, nodes.size() > 1 ? cat(" and ", nodes.size() - 1, " more") : "", ": ",
                causes[k].text, nodes[0].detail.empty() ? "" : "; ", shortened(nodes[0].detail, 240), "\n");
  }
  return causes.size() > most_causes ? cat(text, "on the host: ", show_further_causes(causes, most_causes), "\n")
                                     : text;
}

/// Lines for the fallbacks, and one for each assumption, miss and warning.
inline std::string show_caveats(const Report& report) {
  std::string text = show_fallbacks(report);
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
