#pragma once

#include <optional>
#include <string>

#include "opmap/describe/detail/report/json.hpp"
#include "opmap/describe/detail/report/page.hpp"
#include "opmap/describe/report_contents.hpp"
#include "opmap/lower/report.hpp"
#include "opmap/verify/verification.hpp"

namespace opmap {
namespace detail::reporting {

inline std::optional<Costs> costs_in(const ReportFile& file) {
  return file.before && file.after ? std::optional(Costs(*file.before, *file.after)) : std::nullopt;
}

inline Json as_json(const checking::Effort& work) {
  return {{"flops", work.flops},
          {"bytes", work.bytes},
          {"transpose_bytes", work.transpose_bytes},
          {"cast_bytes", work.cast_bytes}};
}

inline Json as_json(const Costs& costs) {
  Json sizes = Json::object();
  for (const auto& [symbol, size] : costs.sizes) sizes[to_string(symbol)] = size.constant().value_or(1);
  const auto warning = costs.warning();
  return {{"sizes", sizes},
          {"before", as_json(costs.before)},
          {"after", as_json(costs.after)},
          {"warning", warning ? Json(*warning) : Json()}};
}

}  // namespace detail::reporting

OPMAP_COMPILED_ONCE std::string to_json(const ReportFile& report) {
  using namespace detail::reporting;
  Json json{{"format", report_format}, {"title", report.title}};
  if (report.failure) json["error"] = as_json(*report.failure);
  if (report.conversion) {
    json.update(as_json(*report.conversion));
    Json& nodes = json["nodes"] = Json::array();
    for (const auto& [node, op, fate, rule] : report.conversion->nodes)
      nodes.push_back({{"node", node}, {"op", op}, {"fate", fate}, {"rule", rule}});
  }
  if (const auto costs = costs_in(report)) json["cost"] = as_json(*costs);
  if (report.verification) json["verification"] = as_json(*report.verification);
  return dump(json);
}

OPMAP_COMPILED_ONCE std::string to_html(const ReportFile& report) {
  return detail::reporting::page_of(report, detail::reporting::costs_in(report));
}

namespace detail {

OPMAP_COMPILED_ONCE std::optional<std::string> cost_warning(const Graph<>& before, const Graph<>& after) {
  return detail::reporting::Costs(before, after).warning();
}

}  // namespace detail
}  // namespace opmap
