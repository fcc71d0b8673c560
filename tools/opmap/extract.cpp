// `opmap extract`

#include "opmap/verify/extract.hpp"

#include "commands.hpp"
#include "descriptions.hpp"
#include "file_plan.hpp"
#include "opmap/ascend/files.hpp"
#include "opmap/core/progress.hpp"
#include "opmap/lower/report.hpp"
#include "opmap/onnx/test_case.hpp"
#include "output.hpp"
#include "sample_sets.hpp"

namespace opmap::command {

ExitStatus execute(const Extract& command) {
  if (command.node.empty() && command.to.empty()) throw_invalid("extract needs --node NAME, or --to VALUE");
  const OutputFolder folder = detail::wire::case_folder(command.out);
  FilePlan plan;
  plan.reads_model(command.model);
  plan.reads_descriptions(command.op_descriptions);
  plan.reads_samples(command.inputs);
  plan.writes(folder);

  const Graph<> graph = load_bound(command.model, command.op_descriptions, command.caps);
  const std::vector<Tensor> inputs =
      command.inputs.empty() ? std::vector<Tensor>() : read_inputs(graph, command.inputs);
  ProgressScope::begin("extract");
  const TestCase extracted = command.node.empty() ? extract_slice(graph, command.from, command.to, inputs)
                                                  : extract_node(graph, command.node, inputs);
  const ascend::Exported single_op = command.ascend ? ascend::export_node(extracted.graph) : ascend::Exported();
  ProgressScope::begin("write");
  folder.write([&](const std::filesystem::path& staging) {
    detail::write_case_files(extracted, staging);
    if (command.ascend) detail::wire::write_text_file(staging / "single_op.json", single_op.text);
  });
  for (const std::string& note : single_op.notes) print("note: " + note + "\n", stderr);

  std::map<std::string, std::size_t> ops;
  for (const AnyNode& node : extracted.graph.nodes()) ++ops[node.op_name()];
  Json json{{"ops", ops}, {"inputs", Json::array()}, {"outputs", Json::array()}};
  Table rows;
  const auto add = [&](const std::string& side, const std::string& name, const std::vector<Tensor>& tensors,
                       const Type& declared) {
    Json& list = json[side + "s"];
    const std::string type = to_string(list.size() < tensors.size() ? Type(tensors[list.size()]) : declared);
    list.push_back({{"name", name}, {"type", type}});
    rows.push_back({side, detail::printable(name), type});
  };
  for (const Value input : extracted.graph.inputs()) add("input", input.name(), extracted.inputs, input.type());
  for (const auto& [name, value] : extracted.graph.outputs()) add("output", name, extracted.outputs, value.type());
  if (extracted.outputs.empty())
    print("warning: the case has no expected outputs, as the evaluator cannot run it\n", stderr);
  if (!command.json) print(detail::show_op_counts(ops) + "\n");
  command.json ? print_json(json) : print_table(rows);
  return done;
}

}  // namespace opmap::command
