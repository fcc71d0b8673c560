// `opmap inspect`, a dry run.

#include <map>
#include <utility>

#include "conversion.hpp"
#include "jobs.hpp"
#include "modules.hpp"
#include "opmap/describe/detail/report/json.hpp"
#include "opmap/lower/detail/legality.hpp"

namespace opmap::command {
namespace {

using detail::cat, detail::printable;
using Modules = std::map<std::string, std::string>;

/// How well shape inference knows a graph's results.
struct ShapeCensus {
  std::size_t dynamic = 0;
  std::size_t unresolved = 0;  ///< Of those, the ones that are no expression in the inputs' dimensions.
  std::size_t unranked = 0;

  explicit ShapeCensus(const Graph<>& graph) {
    std::int64_t newest_of_inputs = 0;
    for (const Value input : graph.inputs()) {
      for (const Dim& size : input.type().shape.value_or(Shape()))
        newest_of_inputs = std::max(newest_of_inputs, detail::newest_unnamed(size));
    }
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
          unresolved += detail::newest_unnamed(dim) > newest_of_inputs ? 1 : 0;
        }
      }
    }
  }
};

/// As the model's author would write it: batch, and not batch#2.
Type with_plain_names(Type type) {
  for (std::size_t axis = 0; type.shape && axis < type.shape->size(); ++axis) {
    Dim& size = (*type.shape)[axis];
    DimBindings plain;
    for (const Dim& symbol : symbols_in(size)) {
      if (const auto name = symbol.symbol_name()) plain.emplace_back(symbol, Dim::symbol(*name));
    }
    size = substitute(size, plain);
  }
  return type;
}

/// An entry for the refused nodes of one op that are refused for one reason.
Json obstacles_as_json(const Report& report, const Modules& modules) {
  Json list = Json::array();
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> index;
  for (const Report::Obstacle& obstacle : report.obstacles) {
    const auto [entry, is_first] = index.try_emplace({obstacle.op, obstacle.reason}, list.size());
    if (is_first) {
      Json ways = Json::object();
      for (const auto& [way, how] : obstacle.ways_out) ways[way] = how;
      list.push_back({{"op", obstacle.op},
                      {"nodes", Json::array()},
                      {"limit", obstacle.limit},
                      {"found", obstacle.found},
                      {"reason", obstacle.reason},
                      {"ways_out", ways}});
    }
    const auto module = modules.find(obstacle.source);
    list[entry->second]["nodes"].push_back(
        {{"node", obstacle.node}, {"module", module != modules.end() ? module->second : ""}});
  }
  return list;
}

/// A few of its nodes with their modules. Where no option helps, it also tells how to change the target or the model.
void print_cause(const Report::Cause& cause, const Modules& modules) {
  constexpr std::size_t most_nodes = 3;
  Table rows;
  for (const Report::Obstacle& example : detail::examples_of(cause, most_nodes)) {
    const auto module = modules.find(example.source);
    const bool is_news = module != modules.end() && example.source.find(module->second) == std::string::npos;
    const std::string place = is_news ? " in " + printable(module->second) : "";
    rows.push_back({"", "node", detail::shortened(example.node + place, 160)});
  }
  const Report::Obstacle& first = cause.nodes[0];
  if (!first.detail.empty()) rows.push_back({"", "detail", detail::shortened(first.detail, 240)});
  for (const auto& [way, how] : first.ways_out) {
    if (cause.option.empty() && (way == "decompose" || way == "re-export")) rows.push_back({"", way, how});
  }
  print("  " + detail::show_cause(cause) + "\n");
  print_table(rows);
}

void print_refusal(const Report& report, const Modules& modules) {
  constexpr std::size_t most_causes = 4;
  if (detail::refuses_whole_result(report)) return print("does not convert: " + detail::show_refusals(report) + "\n");
  print(cat("does not convert; it refuses ", detail::counted(report.obstacles.size(), "node"),
            detail::show_remedies(report), "\nWhy:\n"));
  for (std::size_t k = 0; k < std::min(report.causes.size(), most_causes); ++k) print_cause(report.causes[k], modules);
  if (report.causes.size() > most_causes) print("  " + detail::show_further_causes(report.causes, most_causes) + "\n");
  print("--json lists every node, with what was tried for it.\n");
}

/// The nodes of the result that cost the target more than 1, by op and dtype.
struct SlowNodes {
  double cost = 0;
  Strings nodes{};
};
using Slow = std::map<std::pair<std::string, DType>, SlowNodes>;

void add_slow_nodes(const Graph<>& graph, const detail::Legality& target, Slow& slow) {
  for (const AnyNode& node : graph.nodes()) {
    for (std::size_t k = 0; k < node.body_count(); ++k) add_slow_nodes(node.body(k), target, slow);
    if (target.cost(node) <= 1 || target.violation(node)) continue;
    SlowNodes& alike = slow[{node.op_name(), detail::main_dtype(node)}];
    alike.cost = target.cost(node);
    alike.nodes.push_back(node.label());
  }
}

Slow slow_nodes(const Outcome& outcome, const Profile& target) {
  const int opset = outcome.report.opset;
  Slow slow;
  if (outcome.graph) add_slow_nodes(*outcome.graph, {detail::Access::data(target), opset, opset}, slow);
  return slow;
}

Json slow_as_json(const Slow& slow) {
  Json list = Json::array();
  for (const auto& [kind, alike] : slow)
    list.push_back({{"op", kind.first}, {"dtype", cat(kind.second)}, {"cost", alike.cost}, {"nodes", alike.nodes}});
  return list;
}

std::string show_slow(const Slow& slow) {
  std::string text;
  for (const auto& [kind, alike] : slow) {
    text += cat("slow: ", printable(kind.first), " on ", kind.second, " costs ", alike.cost, ", for ", alike.nodes[0],
                alike.nodes.size() > 1 ? cat(" and ", alike.nodes.size() - 1, " more") : "", "\n");
  }
  return text;
}

/// A line for each fate of an op, with its count where the op has several.
Strings matrix_cell(const Report& report, const std::string& op, std::size_t count) {
  Strings lines;
  for (const Report::Fate& fate : report.fates) {
    if (fate.op != op) continue;
    lines.push_back(cat(fate.count < count ? cat(fate.count, ' ') : "", fate.fate, fate.rule.empty() ? "" : " by ",
                        printable(fate.rule)));
  }
  return lines;
}

void print_matrix(const std::vector<Report>& reports) {
  Table rows{{"op", "nodes"}};
  for (const Report& report : reports) rows[0].push_back(printable(report.target));
  for (const auto& [op, count] : reports[0].ops_before) {
    const std::size_t first = rows.size();
    rows.push_back({printable(op), cat(count)});
    for (std::size_t column = 0; column < reports.size(); ++column) {
      const Strings lines = matrix_cell(reports[column], op, count);
      rows.resize(std::max(rows.size(), first + lines.size()));
      for (std::size_t k = 0; k < lines.size(); ++k) {
        rows[first + k].resize(column + 2);
        rows[first + k].push_back(lines[k]);
      }
    }
  }
  print("\n");
  print_table(rows);
}

void print_verdict(const Report& report, const Slow& slow, const Modules& modules) {
  print(cat("\ntarget ", printable(report.target), report.opset > 0 ? cat(" at opset ", report.opset) : "", ": "));
  if (report.refusals.empty())
    print("converts to " + detail::show_op_counts(report.ops_after) + "\n");
  else
    print_refusal(report, modules);
  print(show_slow(slow) + detail::show_caveats(report) + detail::show_gains(report));
}

struct Inspection {
  int opset = 0;
  std::size_t node_count = 0;
  Graph<> simplified;
  Modules modules;
  std::vector<Report> reports{};  ///< These two go by target.
  std::vector<Slow> slow{};
};

Inspection inspect(const Inspect& command) {
  std::vector<Profile> chosen;
  for (const std::string& name : command.targets.empty() ? Strings{""} : command.targets)
    chosen.push_back(target_for(name, command.source));
  const Graph<> graph = load(command.source);

  Source plain = command.source;
  if (!command.targets.empty() &&
      !detail::is_in(command.targets, std::string("onnx")))  // they may be rules of a target
    plain.skipped_rules = plain.allowed_rules = plain.explained_rules = {};
  const Outcome standard = convert_for(graph, target_for(command.targets.empty() ? "" : "onnx", plain), plain);
  Inspection found{detail::module_of(graph).opset, detail::total_of(standard.report.ops_before),
                   standard.graph.value_or(graph), modules_of(graph)};
  for (std::size_t k = 0; k < chosen.size(); ++k) {
    const bool is_standard = command.targets.empty() || command.targets[k] == "onnx";
    const Outcome outcome = is_standard ? standard : convert_for(graph, chosen[k], command.source);
    found.reports.push_back(outcome.report);
    found.slow.push_back(slow_nodes(outcome, chosen[k]));
  }
  return found;
}

/// Calls `visit(side, name, type)` for each input and output.
void for_each_end(const Graph<>& graph, const auto& visit) {
  for (const Value input : graph.inputs()) visit("input", input.name(), to_string(with_plain_names(input.type())));
  for (const auto& [name, value] : graph.outputs()) visit("output", name, to_string(with_plain_names(value.type())));
}

Json inspection_as_json(const Inspection& found) {
  const ShapeCensus census(found.simplified);
  Json json{{"opset", found.opset},
            {"inputs", Json::array()},
            {"outputs", Json::array()},
            {"dimensions",
             {{"dynamic", census.dynamic}, {"unresolved", census.unresolved}, {"unranked_values", census.unranked}}},
            {"targets", Json::array()}};
  for_each_end(found.simplified, [&](const std::string& side, const std::string& name, const std::string& type) {
    json[side + "s"].push_back({{"name", name}, {"type", type}});
  });
  for (std::size_t k = 0; k < found.reports.size(); ++k) {
    json["targets"].push_back(detail::reporting::as_json(found.reports[k]));
    json["targets"].back()["obstacles"] = obstacles_as_json(found.reports[k], found.modules);
    json["targets"].back()["slow"] = slow_as_json(found.slow[k]);
  }
  return json;
}

void print_inspection(const Inspection& found) {
  print(cat("opset ", found.opset, ", ", detail::counted(found.node_count, "node"), "\n"));
  Table ends;
  for_each_end(found.simplified, [&](const std::string& side, const std::string& name, const std::string& type) {
    ends.push_back({side, printable(name), type});
  });
  print_table(ends);
  const ShapeCensus census(found.simplified);
  print(cat(detail::counted(census.dynamic, "dynamic dimension"), ", of which ", census.unresolved,
            " are no expression in the inputs'; ", detail::counted(census.unranked, "value"), " of unknown rank\n"));
  print_matrix(found.reports);
  for (std::size_t k = 0; k < found.reports.size(); ++k) print_verdict(found.reports[k], found.slow[k], found.modules);
}

}  // namespace

Json inspect_model(const Inspect& command) { return inspection_as_json(inspect(command)); }

ExitStatus execute(const Inspect& command) {
  const Inspection found = inspect(command);
  command.json ? print_json(inspection_as_json(found)) : print_inspection(found);
  return lists::all_of(found.reports, [](const Report& report) { return report.refusals.empty(); }) ? done : refused;
}

}  // namespace opmap::command
