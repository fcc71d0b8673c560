#pragma once

#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <string>

#include "opmap/core/lists.hpp"
#include "opmap/describe/detail/report/costs.hpp"
#include "opmap/describe/detail/report/error_plot.hpp"
#include "opmap/describe/detail/report/problems.hpp"
#include "opmap/describe/detail/report/style.hpp"
#include "opmap/describe/detail/report/summary.hpp"
#include "opmap/describe/report_contents.hpp"

namespace opmap::detail::reporting {

inline Markup node_list(const Strings& nodes) {
  Markup list;
  for (const std::string& node : nodes) list += tag("div", name(node));
  return nodes.size() > 3 ? folded(counted(nodes.size(), "node"), list) : list;
}

inline Markup assumptions_section(const Report& report) {
  Rows rows;
  for (const auto& [text, nodes] : report.assumptions) rows.push_back({"assumed", text, node_list(nodes)});
  for (const Report::Gain& gain : report.gains) rows.push_back({"not assumed", show_gain(gain), ""});
  return rows.empty() ? Markup() : tag("h2", "Assumptions") + table({"", "what", "nodes"}, rows);
}

inline Markup precision_section(const Report& report) {
  Markup lines;
  for (const Report::OutputError& measured : report.output_errors)
    lines += tag("div", cat("Output error: ", show_output_error(measured), "."));
  return report.output_errors.empty() ? lines : tag("h2", "Precision") + lines;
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
  return tag("h2", "Error by layer") + tag("p", cat("On ", show_input_sets(verification.inputs), ".")) +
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
  Markup body = tag("h1", file.title) + verdict(file) + figures(file, costs) + notes(file, costs);
  if (file.conversion) body += parts_section(file);
  body += Problems(file).markup();
  if (file.conversion) body += assumptions_section(*file.conversion) + precision_section(*file.conversion);
  if (file.verification) body += errors_section(*file.verification);
  if (costs) body += costs_section(*costs, file.verification);
  if (file.conversion) body += ops_section(*file.conversion);
  return cat(page_head, tag("title", "opmap: " + file.title).html(), tag("body", body).html(), "</html>\n");
}

}  // namespace opmap::detail::reporting
