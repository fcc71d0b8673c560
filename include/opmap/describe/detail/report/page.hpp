#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/describe/detail/report/costs.hpp"
#include "opmap/describe/detail/report/error_plot.hpp"
#include "opmap/describe/report_contents.hpp"

namespace opmap::detail::reporting {

using Rows = std::vector<std::vector<Markup>>;

inline constexpr std::string_view page_head = R"(<!doctype html>
<html lang=en>
<meta charset=utf-8>
<meta name=viewport content="width=device-width, initial-scale=1">
<meta http-equiv=Content-Security-Policy content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --line: #8884; --own: #3b82c4; --sum: #c98a1b; --bad: #d9453a; --good: #2f9457 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; overflow-wrap: anywhere }
h2 { font-size: 1.15rem; margin-top: 2rem }
.scroll { overflow-x: auto }
table { border-collapse: collapse; margin: .5rem 0 }
th, td { text-align: left; vertical-align: top; padding: .2rem 1.2rem .2rem 0; border-bottom: 1px solid var(--line) }
.name { font-family: ui-monospace, monospace; font-size: .9em; overflow-wrap: anywhere }
.number { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap }
.good, .bad, .note { border-left: 4px solid var(--sum); padding: .4rem .8rem; margin: .6rem 0; background: #8881; overflow-wrap: anywhere }
.good { border-color: var(--good) }
.bad { border-color: var(--bad) }
summary { cursor: pointer; margin: .5rem 0 }
figure { margin: 1rem 0 }
figcaption span { margin-right: 1rem }
svg { width: 100% }
svg line { stroke: var(--line) }
svg text { fill: currentColor; font-size: 12px }
.own { color: var(--own); fill: var(--own) }
.fault { color: var(--bad); fill: var(--bad) }
.accumulated { color: var(--sum); stroke: var(--sum); stroke-width: 1.5; fill: none }
</style>
)";

inline Markup name(const std::string& text) { return tag("span class=name", text); }

inline Markup lines_of(const std::string& text) {
  Markup lines;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find('\n', start), text.size());
    lines += tag("div", text.substr(start, end - start));
    start = end + 1;
  }
  return lines;
}

inline std::string with_prefix(double number, std::string_view unit) {
  constexpr std::array prefixes{"", "k", "M", "G", "T", "P"};
  std::size_t power = 0;
  for (; number >= 999.5 && power + 1 < prefixes.size(); ++power) number /= 1000;
  return cat(number < 99.95 ? std::round(number * 10) / 10 : std::round(number), ' ', prefixes[power], unit);
}

inline Markup verdicts(const ReportFile& file, const std::optional<Costs>& costs) {
  Markup boxes;
  Strings warnings;
  if (const auto& report = file.conversion) {
    const std::string target =
        cat("the target ", quote(report->target), report->opset > 0 ? cat(" at opset ", report->opset) : "");
    if (report->refusals.empty()) {
      boxes += tag("div class=good", cat("Every node has a place on ", target,
                                         file.verification ? "." : ". The result was not verified."));
    } else if (refuses_whole_result(*report)) {
      boxes += tag("div class=bad", lines_of("Refused: " + show_refusals(*report)));
    } else {
      boxes += tag("div class=bad", cat("Refused: ", counted(report->obstacles.size(), "node"),
                                        " cannot be converted for ", target, "."));
    }
    for (const Report::OutputError& measured : report->output_errors)
      boxes += tag("div class=note", cat("Output error: ", show_output_error(measured), "."));
    warnings = report->warnings;
  }
  if (const auto& verification = file.verification) {
    boxes += verification->fault
                 ? tag("div class=bad", lines_of("The " + show_fault(*verification->fault)))
                 : tag("div class=good",
                       cat(verification->unchecked.empty() ? "Verified: " : "Verified, but for what is unchecked: ",
                           counted(checked_layers(*verification), "layer"), " agree."));
    warnings.insert(warnings.end(), verification->warnings.begin(), verification->warnings.end());
    for (const std::string& line : verification->unchecked) boxes += tag("div class=note", "Unchecked: " + line);
  }
  if (const auto warning = costs ? costs->warning() : std::nullopt; warning && count_of(warnings, *warning) == 0)
    warnings.push_back(*warning);
  for (const std::string& warning : warnings) boxes += tag("div class=note", "Warning: " + warning);
  return boxes;
}

inline Markup node_list(const Strings& nodes) {
  Markup list;
  for (const std::string& node : nodes) list += tag("div", name(node));
  return nodes.size() > 3 ? folded(counted(nodes.size(), "node"), list) : list;
}

inline Markup problems_section(const Report& report) {
  std::map<std::pair<std::string_view, std::string_view>, std::pair<const Report::Obstacle*, Strings>> refused;
  for (const Report::Obstacle& obstacle : report.obstacles)
    refused.try_emplace({obstacle.op, obstacle.reason}, &obstacle, Strings())
        .first->second.second.push_back(obstacle.node);
  Rows rows;
  for (const auto& [key, group] : refused) {
    Markup why = group.first->reason;
    for (const auto& [way, how] : group.first->ways_out) why += tag("div", tag("b", way + ":") + how);
    rows.push_back({tag("b class=fault", "refused"), node_list(group.second), why});
  }
  for (const auto& [text, nodes] : report.fallbacks) rows.push_back({"on the host", node_list(nodes), text});
  for (const auto& [text, nodes] : report.assumptions) rows.push_back({"assumed", node_list(nodes), text});
  for (const Report::Gain& gain : report.gains) rows.push_back({"not assumed", "", show_gain(gain)});
  std::map<std::string, Strings> kept_wide;
  for (const auto& [node, reason, sensitivity] : report.kept_wide)
    kept_wide[reason].push_back(node + (sensitivity ? cat(" (sensitivity ", rough(*sensitivity), ")") : ""));
  for (const auto& [reason, nodes] : kept_wide) rows.push_back({"kept wide", node_list(nodes), reason});
  return rows.empty() ? Markup() : tag("h2", "Problem ops and assumptions") + table({"", "nodes", "why"}, rows);
}

inline Markup parts_section(const Report& report) {
  if (report.parts.empty()) return {};
  Rows rows;
  for (const auto& [on_device, nodes, flops, bytes] : report.parts)
    rows.push_back({on_device ? "device" : "host", cat(nodes), rough(flops), rough(bytes)});
  return tag("h2", "Parts") + tag("p", show_device_share(report)) +
         table({"runs on", "nodes", "FLOPs", "bytes in and out"}, rows);
}

inline Markup errors_section(const Verification& verification) {
  if (verification.layers.empty()) return {};
  Rows all;
  Rows outputs;
  for (const Verification::Layer& layer : verification.layers) {
    const Difference& sum = layer.accumulated;
    all.push_back({cat(all.size() + 1), name(layer.node), layer.op,
                   layer.passed ? rough(layer.own.relative) : tag("b class=fault", rough(layer.own.relative)),
                   rough(sum.relative)});
    if (layer.is_output)
      outputs.push_back(
          {name(layer.value), rough(sum.relative), rough(sum.mean), rough(sum.absolute), rough(1 - sum.cosine)});
  }
  return tag("h2", "Error by layer") + tag("p", cat("On ", join(verification.inputs, "; and on "), ".")) +
         (verification.corners.empty() ? Markup()
                                       : tag("p", cat("Also compared with ", join(verification.corners), "."))) +
         ErrorPlot(verification.layers).markup() +
         table({"output", "#largest relative", "#mean relative", "#largest absolute", "#1 − cosine"}, outputs) +
         folded(cat("All ", counted(all.size(), "layer")), table({"#", "node", "op", "#own", "#accumulated"}, all));
}

inline Markup costs_section(const Costs& costs, const std::optional<Verification>& verification) {
  const auto share = [](double part, const checking::Effort& work) {
    return cat(work.bytes > 0 ? std::round(1000 * part / work.bytes) / 10 : 0.0, '%');
  };
  const auto& [sizes, before, after] = costs;
  Rows rows{{"arithmetic", with_prefix(before.flops, "FLOP"), with_prefix(after.flops, "FLOP")},
            {"bytes moved", with_prefix(before.bytes, "B"), with_prefix(after.bytes, "B")},
            {"of those, by Transposes", share(before.transpose_bytes, before), share(after.transpose_bytes, after)},
            {"of those, by Casts", share(before.cast_bytes, before), share(after.cast_bytes, after)}};
  if (verification && verification->timing)
    rows.push_back({"time", rough(verification->timing->reference_seconds) + " s",
                    rough(verification->timing->result_seconds) + " s"});
  Strings bindings;
  for (const auto& [symbol, size] : sizes) bindings.push_back(cat(symbol, " = ", size));
  return tag("h2", "Cost") + table({"", "#before", "#after"}, rows) +
         (sizes.empty() ? Markup() : tag("p", cat("Counted at ", join(bindings), ".")));
}

inline Markup ops_section(const Report& report) {
  std::map<std::string, std::array<std::size_t, 2>> counts;
  std::array<std::size_t, 2> totals{};
  for (const auto& [op, count] : report.ops_before) totals[0] += counts[op][0] = count;
  for (const auto& [op, count] : report.ops_after) totals[1] += counts[op][1] = count;
  Rows rows;
  for (const auto& [op, both] : counts) {
    Strings fates;
    for (const Report::Fate& fate : report.fates) {
      if (fate.op == op) fates.push_back(cat(fate.count, ' ', fate.fate, fate.rule.empty() ? "" : " by ", fate.rule));
    }
    rows.push_back({op, both[0] > 0 ? cat(both[0]) : "", both[1] > 0 ? cat(both[1]) : "", join(fates)});
  }
  rows.push_back({tag("b", "all"), tag("b", cat(totals[0])), tag("b", cat(totals[1])), ""});
  Rows nodes;
  for (const auto& [node, op, fate, rule] : report.nodes) nodes.push_back({name(node), op, fate, rule});
  return tag("h2", "Ops") + table({"op", "#before", "#after", "fates of the source nodes"}, rows) +
         folded(cat("Each of the ", counted(nodes.size(), "source node")),
                table({"node", "op", "fate", "rule"}, nodes));
}

inline std::string page_of(const ReportFile& file, const std::optional<Costs>& costs) {
  Markup body = tag("h1", file.title) + verdicts(file, costs);
  if (file.conversion) body += problems_section(*file.conversion) + parts_section(*file.conversion);
  if (file.verification) body += errors_section(*file.verification);
  if (costs) body += costs_section(*costs, file.verification);
  if (file.conversion) body += ops_section(*file.conversion);
  return cat(page_head, tag("title", "opmap: " + file.title).html(), tag("body", body).html(), "</html>\n");
}

}  // namespace opmap::detail::reporting
