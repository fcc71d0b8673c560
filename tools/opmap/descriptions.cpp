#include "descriptions.hpp"

#include "conversion.hpp"
#include "opmap/core/progress.hpp"
#include "opmap/eval/evaluate.hpp"
#include "opmap/onnx.hpp"
#include "opmap/ops/detail/file/bind.hpp"

namespace opmap::command {

bool is_json_text(const std::string& word) {
  std::error_code error;
  return word.starts_with('{') && word.ends_with('}') && !std::filesystem::exists(word, error);
}

Graph<> load_model(const std::string& path, const ModelBytes& given, const Caps& caps) {
  ProgressScope::begin("load");
  const onnx::LoadOptions options{.caps = caps, .data_files = given.data_files, .copies_file = given.is_copied};
  return given.owner ? onnx::from_bytes(given.bytes, given.owner, options) : onnx::load(path, options);
}

OpDescriptions load_descriptions(const std::vector<std::string>& files_or_folders) {
  std::vector<std::filesystem::path> paths;
  Strings texts;
  for (const std::string& each : files_or_folders) {
    if (is_json_text(each))
      texts.push_back(each);
    else
      paths.emplace_back(each);
  }
  return load_op_descriptions(paths, texts);
}

void warn_of_near_misses(const Graph<>& graph, const OpDescriptions& described) {
  for (const std::string& warning : near_misses(graph, described)) warn(warning);
}

Graph<> bound(Graph<> graph, const OpDescriptions& described) {
  warn_of_near_misses(graph, described);
  const auto module = detail::take_module(std::move(graph));
  detail::TargetTable all;
  std::vector<detail::TargetReference>& references = module->context.references;
  for (const Profile& target : compiled_targets()) {
    const detail::TargetTable& table = detail::Access::data(target);
    all.custom_ops.insert(all.custom_ops.end(), table.custom_ops.begin(), table.custom_ops.end());
    references.insert(references.end(), table.references.begin(), table.references.end());
  }
  detail::add_described_ops(all, described);
  module->context.folding = &detail::standard_folding();
  detail::bind(*module, all.custom_ops);
  return Graph<>(module);
}

Graph<> load_bound(const std::string& model, const std::vector<std::string>& op_descriptions, const Caps& caps,
                   const ModelBytes& bytes) {
  const OpDescriptions described = load_descriptions(op_descriptions);
  return bound(load_model(model, bytes, caps), described);
}

}  // namespace opmap::command
