#pragma once

// The parts of a partition, as strips and as a chain of boxes.

#include <map>

#include "opmap/describe/detail/report/markup.hpp"
#include "opmap/describe/report_contents.hpp"

namespace opmap::detail::reporting {

inline std::map<std::string, std::size_t> op_counts_in(const Graph<>& graph) {
  std::map<std::string, std::size_t> counts;
  for_each_node_in(Access::store(graph), [&](const AnyNode& node) { ++counts[node.op_name()]; });
  return counts;
}

/// Each part is as wide as its `size`. One path holds all of the device's, so that thousands cost little.
inline Markup strip_of(const std::vector<Report::Part>& parts, const char* caption,
                       double (*size)(const Report::Part&)) {
  double total = 0;
  for (const Report::Part& part : parts) total += size(part);
  if (total <= 0) return {};
  std::string path;
  double start = 0;
  for (const Report::Part& part : parts) {
    const double end = start + (size(part) / total);
    if (part.on_device)
      path +=
          cat('M', static_cast<float>(start), " 0H", static_cast<float>(end), "V1H", static_cast<float>(start), 'z');
    start = end;
  }
  return tag("figure",
             tag("small", caption) + tag("svg class=strip role=img viewBox='0 0 1 1' preserveAspectRatio=none",
                                         tag(cat("path d='", path, "'"))));
}

inline Markup parts_section(const ReportFile& file) {
  constexpr std::size_t most_boxes = 12;
  const std::vector<Report::Part>& parts = file.conversion->parts;
  if (parts.empty()) return {};
  Markup boxes;
  Rows rows;
  for (std::size_t k = 0; k < parts.size(); ++k) {
    const auto& [on_device, nodes, flops, bytes] = parts[k];
    const char* const side = on_device ? "device" : "host";
    const auto ops = k < file.parts.size() ? op_counts_in(file.parts[k]) : std::map<std::string, std::size_t>();
    const auto contents = [&, count = nodes](std::size_t most) {
      return ops.empty() ? counted(count, "node") : show_main_ops(ops, most);
    };
    rows.push_back({cat(k), side, with_prefix(flops, "FLOP"), with_prefix(bytes, "B"), contents(ops.size())});
    if (k >= most_boxes) continue;
    const std::string load = cat(with_prefix(flops, "FLOP"), ", ", with_prefix(bytes, "B"), " in and out");
    boxes += tag(cat("li class=", side),
                 tag("b", cat("Part ", k, ", ", side)) + tag("div", contents(4)) + tag("small", load));
  }
  if (parts.size() > most_boxes) boxes += tag("li", counted(parts.size() - most_boxes, "more part"));
  const auto by_flops = [](const Report::Part& part) { return part.flops; };
  const auto by_nodes = [](const Report::Part& part) { return static_cast<double>(part.nodes); };
  return tag("h2", "Parts") +
         strip_of(parts, "By FLOPs, in execution order: green runs on the device, amber on the host", by_flops) +
         strip_of(parts, "By nodes", by_nodes) + tag("ol class=flow", boxes) +
         folded("All parts, as a table", table({"#part", "runs on", "#arithmetic", "#in and out", "ops"}, rows));
}

}  // namespace opmap::detail::reporting
