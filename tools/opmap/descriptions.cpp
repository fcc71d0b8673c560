#include "descriptions.hpp"

#include "conversion.hpp"
#include "opmap/onnx.hpp"
#include "opmap/ops/detail/file/bind.hpp"

namespace opmap::command {

OpDescriptions load_descriptions(const std::vector<std::string>& files_or_folders) {
  return load_op_descriptions({files_or_folders.begin(), files_or_folders.end()});
}

void warn_of_near_misses(const Graph<>& graph, const OpDescriptions& described) {
  for (const std::string& warning : near_misses(graph, described)) print("warning: " + warning + "\n", stderr);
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

Graph<> load_bound(const std::string& model, const std::vector<std::string>& op_descriptions, const Caps& caps) {
  const OpDescriptions described = load_descriptions(op_descriptions);
  return bound(onnx::load(model, {.caps = caps}), described);
}

}  // namespace opmap::command
