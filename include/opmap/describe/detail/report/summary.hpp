#pragma once

// The first screen of the page: one verdict, the main figures, and the notes in folded lists.

#include <cmath>
#include <set>

#include "opmap/describe/detail/report/costs.hpp"
#include "opmap/describe/detail/report/neighbourhood.hpp"
#include "opmap/describe/detail/report/parts.hpp"
#include "opmap/describe/report_contents.hpp"

namespace opmap::detail::reporting {

/// How much of the model the device runs, or could run if the model is refused.
struct DeviceShare {
  std::size_t nodes = 0;
  std::size_t all_nodes = 0;
  double of_flops = 1;

  explicit DeviceShare(const ReportFile& file) {
    const Report& report = *file.conversion;
    if (!report.causes.empty()) {
      count_unrefused(file);
    } else if (report.parts.empty()) {
      nodes = all_nodes = total_of(report.ops_after);
    } else {
      for (const Report::Part& part : report.parts) {
        all_nodes += part.nodes;
        nodes += part.on_device ? part.nodes : 0;
      }
      of_flops = report.device_share();
    }
  }

 private:
  void count_unrefused(const ReportFile& file) {
    std::set<std::string> refused;
    for (const Report::NodeFate& each : file.conversion->nodes) {
      ++all_nodes;
      if (each.fate == "unsupported") refused.insert(each.node);
      nodes += each.fate == "unsupported" ? 0U : 1U;
    }
    double all_flops = 0, refused_flops = 0;
    if (file.before) {
      const DimBindings sizes = checking::nominal_sizes(*file.before);
      for_each_node_in(Access::store(*file.before), [&](const AnyNode& node) {
        const double flops = node.body_count() == 0 ? checking::WorkCounter(sizes).of(node).flops : 0;
        all_flops += flops;
        refused_flops += refused.contains(source_name(node)) ? flops : 0;
      });
    }
    of_flops = all_flops > 0 ? 1 - (refused_flops / all_flops) : 0;
  }
};

inline Markup banner(std::string_view tone, const std::string& headline, const Markup& more) {
  return tag(cat("header class=", tone), tag("b", headline) + more);
}

inline std::string show_coverage(const std::optional<Verification>& verification) {
  if (!verification) return "The result was not verified; --verify holds it against the model.";
  return cat(verification->unchecked.empty() ? "Verified: " : "Verified, but for what is unchecked: ",
             counted(checked_layers(*verification), "layer"), " agree.");
}

inline Markup refusal_banner(const Report& report) {
  if (refuses_whole_result(report)) return banner("bad", "Refused for its error", lines_of(show_refusals(report)));
  Markup remedies;
  for (const auto& [text, options] : report.remedies)
    remedies += tag("p", text) + (options.empty() ? Markup() : tag("pre", options));
  return banner(
      "bad",
      cat("Refused: ", counted(report.obstacles.size(), "node"), " cannot be converted for ", show_target(report)),
      remedies);
}

/// It is green only if all runs on the device, and a verification, if there was one, has compared something.
inline Markup verdict(const ReportFile& file) {
  const auto& verification = file.verification;
  if (file.failure) return banner("bad", "The run failed", lines_of(file.failure->message));
  if (file.conversion && !file.conversion->refusals.empty()) return refusal_banner(*file.conversion);
  if (verification && verification->fault)
    return banner("bad", "The result fails verification", lines_of("The " + show_fault(*verification->fault)));
  const std::string_view tone = verification && checked_layers(*verification) == 0 ? "mixed" : "good";
  const Markup coverage = show_coverage(verification);
  if (!file.conversion) return banner(tone, verification ? "The models agree" : "Nothing was checked", coverage);
  const DeviceShare share(file);
  const std::string target = show_target(*file.conversion);
  if (share.nodes == share.all_nodes) return banner(tone, "Converted for " + target, coverage);
  if (share.nodes == 0) return banner("bad", cat("No node runs on ", target, ": all fall back to the host"), coverage);
  return banner(
      "mixed", cat("Converted for ", target, ", with ", counted(share.all_nodes - share.nodes, "node"), " on the host"),
      coverage);
}

inline Markup tile(const char* label, const std::string& value, const Markup& note) {
  return tag("div", tag("small", label) + tag("b", value) + note);
}

/// Without a result, it has only the figure before.
inline Markup change_tile(const char* label, double before, std::optional<double> after, std::string (*show)(double)) {
  if (!after) return tile(label, show(before), tag("small", "in the model"));
  const long percent = before > 0 ? std::lround(100 * (*after - before) / before) : 0;
  const std::string change = percent == 0 ? "" : cat(" (", percent > 0 ? "+" : "−", std::abs(percent), "%)");
  return tile(label, show(*after), tag("small", cat("from ", show(before), change)));
}

inline Markup device_tile(const ReportFile& file) {
  const DeviceShare share(file);
  const bool is_refused = !file.conversion->refusals.empty();
  const Markup bar = tag(cat("div class='bar ", is_refused ? "bad" : "host", "'"),
                         tag(cat("div style='width:", as_percent(share.of_flops), "'")));
  return tile(is_refused ? "FLOPs not refused" : "FLOPs on the device", as_percent(share.of_flops),
              bar + tag("small", cat(share.nodes, " of ", counted(share.all_nodes, "node"))));
}

/// That of a lower precision, or else the worst that a verification has seen at an output.
inline Markup error_tile(const ReportFile& file) {
  constexpr const char* label = "Output error";
  if (file.conversion && !file.conversion->output_errors.empty()) {
    const Report::OutputError& measured = file.conversion->output_errors[0];
    return tile(label, show_error(measured.error),
                tag("small", cat("against f32, on ", counted(measured.samples, "sample"))));
  }
  if (!file.verification) return tile(label, "not measured", {});
  std::optional<double> worst;
  for (const Verification::Layer& layer : file.verification->layers) {
    if (layer.is_output && !(layer.accumulated.relative <= worst.value_or(-1))) worst = layer.accumulated.relative;
  }
  return worst ? tile(label, rough(*worst), tag("small", "the largest relative one")) : tile(label, "not measured", {});
}

inline Markup figures(const ReportFile& file, const std::optional<Costs>& costs) {
  const auto of_both = [&](const char* label, double (*measure)(const Graph<>&), std::string (*show)(double)) {
    return change_tile(label, measure(*file.before), file.after ? std::optional(measure(*file.after)) : std::nullopt,
                       show);
  };
  const auto nodes_in = [](const Graph<>& graph) { return static_cast<double>(total_of(op_counts_in(graph))); };
  const auto weights_in = [](const Graph<>& graph) { return static_cast<double>(weight_bytes(Access::store(graph))); };
  const auto show_count = [](double count) { return cat(std::llround(count)); };
  Markup tiles;
  if (file.conversion && !refuses_whole_result(*file.conversion)) tiles += device_tile(file);
  if (file.before) {
    tiles += of_both("Nodes", nodes_in, show_count);
    tiles += of_both("Weights", weights_in, [](double bytes) { return with_prefix(bytes, "B"); });
  }
  if (costs)
    tiles += change_tile("FLOPs", costs->before.flops, costs->after.flops,
                         [](double flops) { return with_prefix(flops, ""); });
  if (file.conversion || file.verification) tiles += error_tile(file);
  return tag("div class=tiles", tiles);
}

inline Markup note_list(const char* heading, const Strings& notes, bool may_be_open) {
  Markup items;
  for (const std::string& note : notes) items += tag("li", note);
  return notes.empty() ? items
                       : folded(cat(heading, " (", notes.size(), ')'), tag("ul class=scroll", items),
                                may_be_open && notes.size() <= 3);
}

inline Markup notes(const ReportFile& file, const std::optional<Costs>& costs) {
  Strings warnings = joined(file.conversion ? file.conversion->warnings : Strings(),
                            file.verification ? file.verification->warnings : Strings());
  if (const auto warning = costs ? costs->warning() : std::nullopt; warning && !is_in(warnings, *warning))
    warnings.push_back(*warning);
  return note_list("Warnings", warnings, true) + note_list("Unchecked by the verification",
                                                           file.verification ? file.verification->unchecked : Strings(),
                                                           false);
}

}  // namespace opmap::detail::reporting
