#include "descriptions.hpp"

#include "conversion.hpp"
#include "opmap/detail/ops/file/bind.hpp"
#include "opmap/onnx.hpp"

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
  std::vector<detail::LentMeaning>& meanings = module->context.meanings;
  for (const Profile& target : compiled_targets()) {
    const detail::TargetTable& table = detail::Access::data(target);
    all.custom_rows.insert(all.custom_rows.end(), table.custom_rows.begin(), table.custom_rows.end());
    meanings.insert(meanings.end(), table.meanings.begin(), table.meanings.end());
  }
  detail::add_described_ops(all, described);
  detail::bind(*module, all.custom_rows);
  return Graph<>(module);
}

Graph<> load_bound(const std::string& model, const std::vector<std::string>& op_descriptions, const Caps& caps) {
  const OpDescriptions described = load_descriptions(op_descriptions);
  return bound(onnx::load(model, {.caps = caps}), described);
}

}  // namespace opmap::command
