#include "litert.hpp"

#include "opmap/litert.hpp"

namespace opmap::command {

Profile litert_target() { return profile_of<LiteRt>("LiteRT's builtin ops, for a .tflite file."); }

decltype(ProfileOptions::predicates) ethos_predicates() { return litert::ethos::predicates(); }

bool is_tflite(const std::filesystem::path& path) { return path.extension() == ".tflite"; }

bool has_litert_ops(const Graph<>& graph) {
  return lists::any_of(graph.nodes(), [](const AnyNode& node) { return node.schema().domain == litert::domain; });
}

bool has_litert_ops(const Profile& target) {
  return lists::any_of(detail::Access::data(target).custom_ops,
                       [](const detail::OpDescriptor* op) { return op->schema->domain == litert::domain; });
}

void save_tflite(const Graph<>& graph, const std::filesystem::path& path, const Report& report,
                 const TfliteExtras& extras) {
  try {
    const litert::SaveOptions options{.plugins = report.plugins, .integer_ends = extras.integer_ends};
    if (extras.prompt)
      litert::save({{"decode", graph}, {"prefill", *extras.prompt}}, path, options);
    else
      litert::save(graph, path, options);
  } catch (const Error& error) {
    throw error.within("the .tflite file is not written");
  }
}

}  // namespace opmap::command
