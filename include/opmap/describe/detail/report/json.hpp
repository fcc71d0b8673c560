#pragma once

#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "opmap/describe/report_contents.hpp"
#include "opmap/lower/report.hpp"
#include "opmap/verify/verification.hpp"

namespace opmap::detail::reporting {

using Json = nlohmann::ordered_json;

inline constexpr int report_format = 1;

/// Escapes all but ASCII, and replaces the broken UTF-8 that a model's names may hold.
inline std::string dump(const Json& json) { return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n"; }

inline Json findings_as_json(const std::vector<Report::Finding>& findings, const char* key) {
  Json list = Json::array();
  for (const auto& [text, nodes] : findings) list.push_back({{key, text}, {"nodes", nodes}});
  return list;
}

inline Json as_json(const std::vector<Report::Cause>& causes) {
  Json list = Json::array();
  for (const auto& [text, obstacles, option] : causes) {
    Json nodes = Json::array();
    for (const Report::Obstacle& each : obstacles)
      nodes.push_back({{"node", each.node}, {"op", each.op}, {"source", each.source}, {"detail", each.detail}});
    list.push_back({{"cause", text}, {"option", option}, {"nodes", nodes}});
  }
  return list;
}

inline Json as_json(const ReportFile::Failure& failure) {
  return {{"kind", failure.kind}, {"message", failure.message}};
}

inline Json as_json(const Report& report) {
  Json remedies = Json::array();
  for (const auto& [text, options] : report.remedies) remedies.push_back({{"text", text}, {"options", options}});
  Json rewrites = Json::array();
  for (const auto& [step, rule, count, unchecked] : report.rewrites) {
    rewrites.push_back(
        {{"step", std::string(to_string(step))}, {"rule", rule}, {"count", count}, {"unchecked", unchecked}});
  }
  Json fates = Json::array();
  for (const auto& [op, fate, rule, count] : report.fates)
    fates.push_back({{"op", op}, {"fate", fate}, {"rule", rule}, {"count", count}});
  Json misses = Json::array();
  for (const auto& [rule, node, reason] : report.misses)
    misses.push_back({{"rule", rule}, {"node", node}, {"reason", reason}});
  Json kept_wide = Json::array();
  for (const auto& [node, reason, sensitivity] : report.kept_wide)
    kept_wide.push_back(
        {{"node", node}, {"reason", reason}, {"sensitivity", sensitivity ? Json(*sensitivity) : Json()}});
  Json gains = Json::array();
  for (const auto& [assumption, text, nodes, converts] : report.gains)
    gains.push_back({{"assume", assumption}, {"assumption", text}, {"nodes", nodes}, {"converts", converts}});
  Json errors = Json::array();
  for (const auto& [error, output, samples, are_held_out, are_generated] : report.output_errors) {
    errors.push_back({{"error", error},
                      {"output", output},
                      {"samples", samples},
                      {"held_out", are_held_out},
                      {"generated", are_generated}});
  }
  Json parts = Json::array();
  for (const auto& [on_device, nodes, flops, bytes] : report.parts)
    parts.push_back(
        {{"runs_on", on_device ? "device" : "host"}, {"nodes", nodes}, {"flops", flops}, {"transferred_bytes", bytes}});
  return {{"target", report.target},
          {"opset", report.opset},
          {"converts", report.refusals.empty()},
          {"remedies", remedies},
          {"causes", as_json(report.causes)},
          {"host_causes", as_json(report.host_causes)},
          {"ops_before", report.ops_before},
          {"ops_after", report.ops_after},
          {"rewrites", rewrites},
          {"fates", fates},
          {"refusals", findings_as_json(report.refusals, "reason")},
          {"fallbacks", findings_as_json(report.fallbacks, "reason")},
          {"assumptions", findings_as_json(report.assumptions, "assumption")},
          {"parts", parts},
          {"device_share", report.parts.empty() ? Json() : Json(report.device_share())},
          {"gains", gains},
          {"misses", misses},
          {"kept_wide", kept_wide},
          {"output_errors", errors},
          {"passes", report.passes},
          {"warnings", report.warnings}};
}

/// JSON has no infinity, so such an error is null.
inline Json as_json(const Difference& difference) {
  return {{"max_relative", difference.relative},
          {"mean_relative", difference.mean},
          {"max_absolute", difference.absolute},
          {"cosine", difference.cosine}};
}

inline Json as_json(const Verification::Threshold& threshold) {
  const auto& [metric, measured, bound, option, is_default] = threshold;
  return {{"metric", metric}, {"measured", measured}, {"bound", bound}, {"option", option}, {"is_default", is_default}};
}

inline Json as_json(const Verification& verification) {
  Json layers = Json::array();
  for (const Verification::Layer& layer : verification.layers) {
    layers.push_back({{"node", layer.node},
                      {"op", layer.op},
                      {"value", layer.value},
                      {"is_output", layer.is_output},
                      {"passed", layer.passed},
                      {"is_checked", layer.is_checked},
                      {"own", as_json(layer.own)},
                      {"accumulated", as_json(layer.accumulated)}});
  }
  Json json{{"passed", !verification.fault},
            {"fault", nullptr},
            {"inputs", verification.inputs},
            {"corners", verification.corners},
            {"single_ops", verification.single_ops},
            {"unchecked", verification.unchecked},
            {"warnings", verification.warnings},
            {"seconds", nullptr},
            {"layers", layers}};
  if (const auto& fault = verification.fault)
    json["fault"] = {{"node", fault->node},     {"op", fault->op},
                     {"rule", fault->rule},     {"inputs", fault->inputs},
                     {"detail", fault->detail}, {"threshold", fault->threshold ? as_json(*fault->threshold) : Json()}};
  if (const auto& timing = verification.timing)
    json["seconds"] = {{"before", timing->reference_seconds}, {"after", timing->result_seconds}};
  return json;
}

}  // namespace opmap::detail::reporting
