// `opmap convert`, and its dry run, `opmap inspect`.

#include <utility>

#include "commands.hpp"
#include "opmap/core/parse_dim.hpp"
#include "opmap/lower/convert.hpp"
#include "opmap/onnx.hpp"
#include "opmap/rewrite/interface.hpp"
#include "opmap/rewrite/io_type.hpp"
#include "opmap/targets/core.hpp"
#include "opmap/targets/onnx.hpp"
#include "output.hpp"
#include "parts.hpp"

namespace opmap::command {
namespace {

using detail::cat, detail::printable, detail::quote;

/// The graph is absent if the report has refusals.
struct Outcome {
  std::optional<Graph<>> graph;
  Report report;
  std::vector<Part<AnyOp>> parts{};
};

Outcome convert_for_table(Graph<> graph, detail::TargetTable target, const Source& source) {
  const ConvertOptions options{.opset = source.opset,
                               .simplify = !source.no_simplify,
                               .rules = {.skipped = source.skipped_rules, .allowed = source.allowed_rules},
                               .stop_after = source.stop_after,
                               .explained = source.explained_rules};
  if (source.fallback) {
    const auto cut = detail::partition_for<AnyOp>(std::move(graph), std::move(target), options);
    return cut ? Outcome{cut.whole(), cut.report(), cut.parts()} : Outcome{std::nullopt, cut.report()};
  }
  const auto module = detail::take_module(std::move(graph));
  Report report = detail::convert_module(*module, std::move(target), options);
  return {report.refusals.empty() ? std::optional(Graph<>(module)) : std::nullopt, std::move(report)};
}

template <class Target>
Outcome convert_for(Graph<> graph, const Source& source) {
  return convert_for_table(std::move(graph), detail::table_of<Target>(), source);
}

auto converter_for(const std::string& target) {
  if (target == targets::Onnx::name) return &convert_for<targets::Onnx>;
  if (target == targets::Core::name) return &convert_for<targets::Core>;
  detail::throw_invalid("there is no target ", quote(target), "; the targets are onnx and core");
}

/// A name may hold '=', and a value cannot.
std::pair<std::string, std::string> split_assignment(const std::string& text, std::string_view form) {
  const std::size_t sign = text.rfind('=');
  if (sign == std::string::npos || sign == 0) detail::throw_invalid("expected ", form, ", not ", quote(text));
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

DType parse_io_type(const std::string& text) {
  const std::vector<std::pair<DType, Strings>> names{{f32, {"float32", "fp32", "float"}},
                                                     {f16, {"float16", "fp16"}},
                                                     {bf16, {"bfloat16"}},
                                                     {f64, {"float64", "double"}},
                                                     {i8, {"int8"}},
                                                     {i16, {"int16"}},
                                                     {i32, {"int32"}},
                                                     {i64, {"int64"}},
                                                     {u8, {"uint8"}},
                                                     {u16, {"uint16"}},
                                                     {u32, {"uint32"}},
                                                     {u64, {"uint64"}},
                                                     {boolean, {"bool"}}};
  Strings usual;
  for (const auto& [dtype, spellings] : names) {
    if (text == to_string(dtype) || std::count(spellings.begin(), spellings.end(), text) > 0) return dtype;
    usual.push_back(spellings[0]);
  }
  detail::throw_invalid("there is no dtype ", quote(text), " for an input or output; those are ", detail::join(usual));
}

Graph<> load(const Source& source) {
  Graph<> graph = onnx::load(source.model);
  if (!source.outputs.empty()) graph = with_outputs(std::move(graph), source.outputs);
  for (const std::string& assignment : source.dims) {
    const auto [name, value] = split_assignment(assignment, "--dim NAME=EXPRESSION");
    graph = with_dim(std::move(graph), name, parse_dim(value));
  }
  for (const std::string& assignment : source.input_shapes) {
    const auto [name, shape] = split_assignment(assignment, "--input-shape NAME=1,3,224,224");
    graph = with_input_shape(std::move(graph), name, parse_shape(shape));
  }
  for (const std::string& assignment : source.io_types) {
    const auto [name, dtype] = split_assignment(assignment, "--io-type NAME=DTYPE");
    graph = with_io_type(std::move(graph), name, parse_io_type(dtype));
  }
  return graph;
}

Json as_json(const std::vector<Report::Finding>& findings, const char* key) {
  Json list = Json::array();
  for (const auto& [text, nodes] : findings) list.push_back({{key, text}, {"nodes", nodes}});
  return list;
}

Json as_json(const Report& report) {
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
  return {{"target", report.target},
          {"opset", report.opset},
          {"converts", report.refusals.empty()},
          {"ops_before", report.ops_before},
          {"ops_after", report.ops_after},
          {"rewrites", rewrites},
          {"fates", fates},
          {"refusals", as_json(report.refusals, "reason")},
          {"fallbacks", as_json(report.fallbacks, "reason")},
          {"assumptions", as_json(report.assumptions, "assumption")},
          {"misses", misses},
          {"warnings", report.warnings}};
}

/// How well shape inference knows a graph's results.
struct ShapeCensus {
  std::size_t dynamic = 0;
  std::size_t unresolved = 0;  ///< Of those, the ones that are no expression in the inputs' dimensions.
  std::size_t unranked = 0;

  explicit ShapeCensus(const Graph<>& graph) {
    std::int64_t newest_of_inputs = 0;
    for (const Dim& symbol : detail::input_symbols(detail::Access::store(graph)))
      newest_of_inputs = std::max(newest_of_inputs, symbol.newest_unnamed());
    add(graph, newest_of_inputs);
  }

  void add(const Graph<>& graph, std::int64_t newest_of_inputs) {
    for (const AnyNode& node : graph.nodes()) {
      for (std::size_t k = 0; k < node.body_count(); ++k) add(node.body(k), newest_of_inputs);
      for (const Value output : node.outputs()) {
        if (!output || (output.type().kind != Type::Kind::tensor && output.type().kind != Type::Kind::unknown))
          continue;
        unranked += output.has_rank() ? 0 : 1;
        for (const Dim& dim : output.type().shape.value_or(Shape())) {
          dynamic += dim.is_constant() ? 0 : 1;
          unresolved += dim.newest_unnamed() > newest_of_inputs ? 1 : 0;
        }
      }
    }
  }
};

void print_fates(const Report& report) {
  print(cat("\ntarget ", report.target, report.refusals.empty() ? ": converts\n" : ": does not convert\n"));
  Table rows;
  for (const auto& [op, fate, rule, count] : report.fates)
    rows.push_back({printable(op), cat(count), fate, printable(rule)});
  print_table(rows);
  if (report.refusals.empty()) print("result: " + detail::show_op_counts(report.ops_after) + "\n");
  print(detail::show_caveats(report) + (report.refusals.empty() ? "" : detail::show_refusals(report) + "\n"));
}

}  // namespace

ExitStatus execute(const Convert& command) {
  const auto converter = converter_for(command.target);
  const auto [graph, report, parts] = converter(load(command.source), command.source);
  if (graph) onnx::save(*graph, command.out, {.opset = report.opset});
  if (graph && !command.parts.empty()) save_parts(parts, command.parts, report.opset);
  if (command.json) print_json(as_json(report));
  if (!graph) detail::throw_unsupported(detail::show_refusals(report));
  if (!command.json) print(detail::show_changes(report) + show_parts(parts));
  print(detail::show_caveats(report), stderr);
  return done;
}

ExitStatus execute(const Inspect& command) {
  const Graph<> graph = load(command.source);
  const Outcome standard = convert_for<targets::Onnx>(graph, command.source);
  const Graph<>& simplified = standard.graph ? *standard.graph : graph;
  const ShapeCensus census(simplified);
  std::vector<Report> reports;
  for (const std::string& target : command.targets.empty() ? Strings{targets::Onnx::name} : command.targets) {
    reports.push_back(target == targets::Onnx::name ? standard.report
                                                    : converter_for(target)(graph, command.source).report);
  }

  Json json{{"opset", detail::module_of(graph).opset},
            {"inputs", Json::array()},
            {"outputs", Json::array()},
            {"dimensions",
             {{"dynamic", census.dynamic}, {"unresolved", census.unresolved}, {"unranked_values", census.unranked}}},
            {"targets", Json::array()}};
  Table ends;
  const auto add_end = [&](const std::string& side, const std::string& name, Value value) {
    json[side + "s"].push_back({{"name", name}, {"type", to_string(value.type())}});
    ends.push_back({side, printable(name), to_string(value.type())});
  };
  for (const Value input : simplified.inputs()) add_end("input", input.name(), input);
  for (const auto& [name, value] : simplified.outputs()) add_end("output", name, value);
  for (const Report& report : reports) json["targets"].push_back(as_json(report));

  if (command.json) {
    print_json(json);
  } else {
    print(
        cat("opset ", detail::module_of(graph).opset, ", ", detail::show_op_counts(standard.report.ops_before), "\n"));
    print_table(ends);
    print(cat(detail::counted(census.dynamic, "dynamic dimension"), ", of which ", census.unresolved,
              " are no expression in the inputs'; ", detail::counted(census.unranked, "value"), " of unknown rank\n"));
    for (const Report& report : reports) print_fates(report);
  }
  return std::all_of(reports.begin(), reports.end(), [](const Report& report) { return report.refusals.empty(); })
             ? done
             : refused;
}

}  // namespace opmap::command
