#include "conversion.hpp"

#include <utility>

#include "litert.hpp"
#include "opmap/describe/detail/layout_names.hpp"
#include "opmap/lower/in_layout.hpp"
#include "opmap/onnx.hpp"
#include "precision.hpp"

namespace opmap::command {
namespace {

PreferredLayout layout_request(const std::string& name) {
  return name.empty() ? PreferredLayout() : in_layout(detail::parse_layout(name));
}

}  // namespace

ConvertOptions options_for(const Graph<>& graph, const Source& source, SampleSets* calibration) {
  if (!source.host_nodes.empty() && !source.fallback) throw_invalid("--on-host needs --fallback");
  return {.opset = source.opset,
          .simplify = !source.no_simplify,
          .rules = {.skipped = source.skipped_rules, .allowed = source.allowed_rules, .assumed = source.assumptions},
          .stop_after = source.stop_after,
          .explained = source.explained_rules,
          .precision = precision_for(graph, source, calibration),
          .layout = layout_request(source.layout.name),
          .weighs_assumptions = source.weighs_assumptions,
          .on_host = nodes_named(graph, source.host_nodes, "--on-host")};
}

Outcome convert_with(Graph<> graph, const Profile& target, const Source& source, const ConvertOptions& options) {
  if (source.fallback) {
    const auto cut = partition(std::move(graph), target, options);
    return cut ? Outcome{cut.whole(), cut.report(), cut.parts()} : Outcome{std::nullopt, cut.report()};
  }
  const auto conversion = convert(std::move(graph), target, options);
  return {conversion ? std::optional(conversion.value()) : std::nullopt, conversion.report()};
}

std::optional<int> opset_of(const Report& report) {
  return report.opset > 0 ? std::optional(report.opset) : std::nullopt;
}

void save_graph(const Graph<>& graph, const std::filesystem::path& path, const Report& report) {
  if (is_tflite(path)) return save_tflite(graph, path, report);
  onnx::save(graph, path, {.opset = opset_of(report)});
}

Outcome convert_for(Graph<> graph, const Profile& target, const Source& source) {
  const ConvertOptions options = options_for(graph, source);
  return convert_with(std::move(graph), target, source, options);
}

}  // namespace opmap::command
