#include "parts.hpp"

#include <filesystem>

#include "conversion.hpp"
#include "litert.hpp"
#include "opmap/onnx.hpp"
#include "output.hpp"

namespace opmap::command {
namespace {

const char* side_of(const Part<AnyOp>& part) { return part.device ? "device" : "host"; }

Json describe_part(const Part<AnyOp>& part, const std::string& file) {
  Strings inputs;
  Strings outputs;
  for (const Value input : part.graph.inputs()) inputs.push_back(input.name());
  for (const auto& output : part.graph.outputs()) outputs.push_back(output.name);
  return {{"file", file}, {"runs_on", side_of(part)}, {"inputs", inputs}, {"outputs", outputs}};
}

}  // namespace

std::string show_parts(const std::vector<Part<AnyOp>>& parts) {
  std::string text;
  for (std::size_t k = 0; k < parts.size(); ++k) {
    std::map<std::string, std::size_t> counts;
    for (const AnyNode& node : parts[k].graph.nodes()) ++counts[node.op_name()];
    text += detail::cat("part ", k, ", ", side_of(parts[k]), ", ", detail::show_op_counts(counts), "\n");
  }
  return text;
}

OutputFolder parts_folder(const std::string& folder) {
  return {folder,
          "parts",
          {"[0-9]*_device.onnx", "[0-9]*_device.onnx.data", "[0-9]*_device.tflite", "[0-9]*_host.onnx",
           "[0-9]*_host.onnx.data", "parts.json"}};
}

void save_parts(const std::vector<Part<AnyOp>>& parts, const std::string& folder, const Report& report) {
  parts_folder(folder).write([&](const std::filesystem::path& staging) {
    Json list = Json::array();
    for (std::size_t k = 0; k < parts.size(); ++k) {
      const bool is_for_litert = parts[k].device && has_litert_ops(parts[k].graph);
      const std::string file = detail::cat(k, '_', side_of(parts[k]), is_for_litert ? ".tflite" : ".onnx");
      save_graph(parts[k].graph, staging / file, report);
      list.push_back(describe_part(parts[k], file));
    }
    detail::wire::write_text_file(staging / "parts.json", dump_versioned({{"parts", list}}));
  });
}

}  // namespace opmap::command
