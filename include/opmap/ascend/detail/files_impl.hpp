#pragma once

#include <filesystem>
#include <map>
#include <set>

#include "opmap/ascend/detail/cases.hpp"
#include "opmap/ascend/detail/description.hpp"
#include "opmap/ascend/detail/reader.hpp"
#include "opmap/ascend/detail/writer.hpp"
#include "opmap/ascend/results.hpp"
#include "opmap/core/detail/config.hpp"

namespace opmap::ascend {

OPMAP_COMPILED_ONCE Imported import_ops(const std::filesystem::path& path, const std::string& domain) {
  namespace cann = detail::cann;
  if (domain.empty() || domain == "ai.onnx") throw_invalid("the ops' domain cannot be ONNX's own");
  const std::string text = detail::read_json_file(path);
  try {
    Imported imported;
    Strings notes;
    cann::NameGiver files, folders;
    std::map<std::string, std::vector<cann::OpEntry>> by_op;
    for (const cann::OpEntry& entry : cann::read_entries(text, notes)) {
      by_op[entry.op].push_back(entry);
      if (entry.is_instance)
        imported.cases.emplace(folders.give(entry.name, entry.op, notes), cann::case_of(entry, domain, notes));
    }
    for (const auto& [op, entries] : by_op)
      imported.descriptions.emplace(files.give(op, "op"), cann::description_of(entries, domain, notes));
    const std::set<std::string> distinct(notes.begin(), notes.end());
    imported.notes.assign(distinct.begin(), distinct.end());
    return imported;
  } catch (const Error& error) {
    throw error.within(wording::quote(path.string()));
  }
}

OPMAP_COMPILED_ONCE Exported export_node(const Graph<>& graph) {
  std::vector<AnyNode> nodes;
  for (const AnyNode& node : graph.nodes()) nodes.push_back(node);
  if (nodes.size() != 1) throw_unsupported("a single-op file holds one node, not ", nodes.size());
  try {
    detail::cann::Equivalent equivalent = detail::cann::equivalent_of(nodes[0]);
    std::string text = detail::cann::single_op_file(equivalent, equivalent.notes);
    return {std::move(text), std::move(equivalent.notes)};
  } catch (const Error& error) {
    throw_unsupported(nodes[0].label(), " has no known equivalent among Ascend's ops: ", error.what());
  }
}

}  // namespace opmap::ascend
