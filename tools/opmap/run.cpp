// `opmap run`

#include <filesystem>
#include <map>

#include "commands.hpp"
#include "descriptions.hpp"
#include "file_plan.hpp"
#include "jobs.hpp"
#include "opmap/core/progress.hpp"
#include "opmap/eval/evaluate.hpp"
#include "opmap/onnx.hpp"
#include "opmap/verify/plausible_inputs.hpp"
#include "output.hpp"
#include "sample_sets.hpp"

namespace opmap::command {
namespace {

namespace fs = std::filesystem;
using detail::cat, detail::printable;

class Timings {
 public:
  void add(const AnyNode& node, double seconds) {
    by_op_[node.op_name()].add(seconds);
    by_node_[node.label()].add(seconds);
  }

  [[nodiscard]] Json as_json() const { return {{"ops", as_json(by_op_, "op")}, {"nodes", as_json(by_node_, "node")}}; }

  void print_tables() const {
    for (const auto& [title, times] : {std::pair("op", &by_op_), std::pair("node", &by_node_)}) {
      Table rows{{"ms", "calls", title}};
      for (const auto& [name, time] : slowest_first(*times))
        rows.push_back({cat(std::round(time.seconds * 1e6) / 1e3), cat(time.calls), printable(name)});
      print("\n");
      print_table(rows);
    }
  }

 private:
  struct Time {
    double seconds = 0;
    std::size_t calls = 0;

    void add(double more) { seconds += more, ++calls; }
  };
  using Times = std::map<std::string, Time>;

  static std::vector<std::pair<std::string, Time>> slowest_first(const Times& times) {
    std::vector<std::pair<std::string, Time>> sorted(times.begin(), times.end());
    std::sort(sorted.begin(), sorted.end(),
              [](const auto& a, const auto& b) { return a.second.seconds > b.second.seconds; });
    return sorted;
  }

  static Json as_json(const Times& times, const char* key) {
    Json list = Json::array();
    for (const auto& [name, time] : slowest_first(times))
      list.push_back({{key, name}, {"seconds", time.seconds}, {"calls", time.calls}});
    return list;
  }

  Times by_op_;
  Times by_node_;
};

OutputFolder outputs_folder(const std::string& folder) { return {folder, "outputs", {"output_*.pb"}}; }

void save_outputs(const std::vector<onnx::NamedTensor>& outputs, const std::string& folder) {
  ProgressScope::begin("write");
  outputs_folder(folder).write([&](const fs::path& staging) {
    for (std::size_t k = 0; k < outputs.size(); ++k) onnx::save_tensor(outputs[k], staging / cat("output_", k, ".pb"));
  });
}

std::vector<Tensor> inputs_for(const Graph<>& graph, const Run& command) {
  if (command.set) return detail::sample_files::bind_tensors(graph, *command.set, "inputs");
  return command.inputs.empty() ? plausible_inputs(graph) : read_inputs(graph, command.inputs);
}

}  // namespace

std::vector<onnx::NamedTensor> run_model(const Run& command, const EvalOptions& options) {
  const Graph<> graph = load_bound(command.model, command.op_descriptions, command.caps, command.bytes);
  ProgressScope::begin("run");
  const std::vector<Tensor> results = evaluate(graph, inputs_for(graph, command), options);
  std::vector<onnx::NamedTensor> outputs;
  for (const auto& output : graph.outputs()) outputs.push_back({output.name, results[outputs.size()]});
  return outputs;
}

ExitStatus execute(const Run& command) {
  if (!command.out.empty()) {
    FilePlan plan;
    plan.reads_model(command.model);
    plan.reads_samples(command.inputs);
    plan.writes(outputs_folder(command.out));
  }
  Timings profile;
  EvalOptions options;
  if (command.profile)
    options.observer = [&](const AnyNode& node, const auto& /*results*/, double seconds) {
      profile.add(node, seconds);
    };
  const std::vector<onnx::NamedTensor> outputs = run_model(command, options);

  if (!command.out.empty()) save_outputs(outputs, command.out);
  Json json{{"outputs", Json::array()}};
  Table rows;
  for (const auto& [name, tensor] : outputs) {
    json["outputs"].push_back({{"name", name}, {"type", to_string(Type(tensor))}});
    rows.push_back({"output", printable(name), to_string(Type(tensor))});
  }
  if (command.json) {
    if (command.profile) json["profile"] = profile.as_json();
    print_json(json);
  } else {
    print_table(rows);
    if (command.profile) profile.print_tables();
  }
  return done;
}

}  // namespace opmap::command
