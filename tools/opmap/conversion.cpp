#include "conversion.hpp"

#include <utility>

#include "descriptions.hpp"
#include "litert.hpp"
#include "opmap/core/parse_dim.hpp"
#include "opmap/describe/detail/layout_names.hpp"
#include "opmap/describe/detail/words.hpp"
#include "opmap/layout/io_layout.hpp"
#include "opmap/lower/in_layout.hpp"
#include "opmap/onnx.hpp"
#include "opmap/rewrite/interface.hpp"
#include "precision.hpp"

namespace opmap::command {
namespace {

using detail::quote;

/// A name may hold '=', and a value cannot.
std::pair<std::string, std::string> split_assignment(const std::string& text, std::string_view form) {
  const std::size_t sign = text.rfind('=');
  if (sign == std::string::npos || sign == 0) throw_invalid("expected ", form, ", not ", quote(text));
  return {text.substr(0, sign), text.substr(sign + 1)};
}

Shape parse_shape(std::string_view text) {
  Shape shape;
  for (std::size_t start = 0; !text.empty() && start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    shape.push_back(parse_dim(text.substr(start, end - start)));
    start = end + 1;
  }
  return shape;
}

/// LO:HI, where either may be left out.
DimBounds parse_range(const std::string& text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string::npos) throw_invalid("expected a range LO:HI, not ", quote(text));
  const auto parse_end = [&](const std::string& end, std::int64_t otherwise) {
    const std::int64_t size = end.empty() ? otherwise : parse_dim(end).constant().value_or(-1);
    if (size < 0) throw_invalid("the ends of a range are sizes, unlike ", quote(end));
    return size;
  };
  return {parse_end(text.substr(0, colon), 0), parse_end(text.substr(colon + 1), DimBounds().high)};
}

DType parse_io_type(const std::string& text) {
  const DType dtype = detail::parse_dtype(text);
  if (!is_computable(dtype)) throw_invalid("an input or output cannot be changed to ", dtype);
  return dtype;
}

PreferredLayout layout_request(const std::string& name) {
  return name.empty() ? PreferredLayout() : in_layout(detail::parse_layout(name));
}

}  // namespace

Graph<> load(const Source& source) {
  Graph<> graph = onnx::load(source.model, {.caps = source.caps});
  warn_of_near_misses(graph, load_descriptions(source.op_descriptions));
  if (source.freezes_initializers) graph = with_frozen_initializers(std::move(graph));
  if (!source.outputs.empty()) graph = with_outputs(std::move(graph), source.outputs);
  for (const std::string& assignment : source.dim_ranges) {
    const auto [name, range] = split_assignment(assignment, "--dim-range NAME=LO:HI");
    graph = with_dim_range(std::move(graph), name, parse_range(range));
  }
  for (const std::string& assignment : source.dims) {
    const auto [name, value] = split_assignment(assignment, "--dim NAME=EXPRESSION");
    graph = with_dim(std::move(graph), name, parse_dim(value));
  }
  std::vector<std::pair<std::string, Shape>> shapes;
  for (const std::string& assignment : source.input_shapes) {
    const auto [name, shape] = split_assignment(assignment, "--input-shape NAME=1,3,224,224");
    shapes.emplace_back(name, parse_shape(shape));
  }
  if (!shapes.empty()) graph = with_input_shapes(std::move(graph), shapes);
  for (const std::string& assignment : source.io_types) {
    const auto [name, dtype] = split_assignment(assignment, "--io-type NAME=DTYPE");
    graph = with_io_type(std::move(graph), name, parse_io_type(dtype));
  }
  std::vector<IoLayout> layouts;
  for (const std::string& text : source.layout.io) {
    const bool is_named = text.find('=') != std::string::npos;
    const auto [name, layout] =
        is_named ? split_assignment(text, "--io-layout NAME=LAYOUT") : std::pair(std::string(), text);
    layouts.push_back({detail::parse_layout(layout), name});
  }
  return layouts.empty() ? std::move(graph) : with_io_layouts(std::move(graph), layouts);
}

ConvertOptions options_for(const Graph<>& graph, const Source& source) {
  const ConvertOptions options{
      .opset = source.opset,
      .simplify = !source.no_simplify,
      .rules = {.skipped = source.skipped_rules, .allowed = source.allowed_rules, .assumed = source.assumptions},
      .stop_after = source.stop_after,
      .explained = source.explained_rules,
      .precision = precision_for(graph, source.precision),
      .layout = layout_request(source.layout.name),
      .weighs_assumptions = source.weighs_assumptions};
  return options;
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
