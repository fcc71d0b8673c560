#pragma once

#include <string>
#include <vector>

#include "commands.hpp"
#include "opmap/graph/graph.hpp"

namespace opmap {
class OpDescriptions;
}

namespace opmap::command {

/// Whether an option holds an object itself, in place of its file's name.
bool is_json_text(const std::string& word);

Graph<> load_model(const std::string& path, const ModelBytes& given, const Caps& caps);

/// What `--ops` names.
OpDescriptions load_descriptions(const std::vector<std::string>& files_or_folders);

/// Prints where the descriptions nearly fit the graph, which must not be bound yet.
void warn_of_near_misses(const Graph<>& graph, const OpDescriptions& described);

/// The graph, ready to run: the described ops, and the custom ops that the shipped targets read or write, have their
/// types, and the remaining functions are inlined.
Graph<> bound(Graph<> graph, const OpDescriptions& described);

/// Loads a model and these description files or folders, and binds them.
Graph<> load_bound(const std::string& model, const std::vector<std::string>& op_descriptions, const Caps& caps,
                   const ModelBytes& bytes = {});

}  // namespace opmap::command
