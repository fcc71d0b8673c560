#include "parts.hpp"

#include <filesystem>
#include <fstream>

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

void save_parts(const std::vector<Part<AnyOp>>& parts, const std::string& folder, int opset) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) detail::throw_invalid("cannot make the folder ", detail::quote(folder), ": ", error.message());
  const std::filesystem::path list_path = std::filesystem::path(folder) / "parts.json";
  std::filesystem::remove(list_path, error);  // it must never list a mix of old and new parts

  Json list = Json::array();
  for (std::size_t k = 0; k < parts.size(); ++k) {
    const std::string file = detail::cat(k, '_', side_of(parts[k]), ".onnx");
    onnx::save(parts[k].graph, std::filesystem::path(folder) / file,
               {.opset = opset > 0 ? std::optional(opset) : std::nullopt});
    list.push_back(describe_part(parts[k], file));
  }
  std::ofstream out(list_path);
  out << dump_versioned({{"parts", list}});
  if (!out.flush()) detail::throw_invalid("cannot write ", detail::quote(list_path.string()));
}

}  // namespace opmap::command
