#pragma once

// What `opmap convert` and `opmap inspect` share.

#include <optional>
#include <string>
#include <vector>

#include "commands.hpp"
#include "opmap/describe/profile.hpp"
#include "output.hpp"
#include "sample_sets.hpp"
#include "source_model.hpp"

namespace opmap::command {

/// The graph is absent if the report has refusals.
struct Outcome {
  std::optional<Graph<>> graph;
  Report report;
  std::vector<Part<AnyOp>> parts{};
};

/// The targets that ship and are written in C++.
std::vector<Profile> compiled_targets();

/// A target that ships, or else a profile's file. It reads the ops of these description files or folders.
Profile find_target(const std::string& name, const std::vector<std::string>& op_descriptions = {});

/// As find_target. With no name and no opset, nobody has asked for standard ops, and the model's own stay.
Profile target_for(const std::string& name, const Source& source);

/// `calibration` receives the samples that it reads.
ConvertOptions options_for(const Graph<>& graph, const Source& source, SampleSets* calibration = nullptr);

Outcome convert_with(Graph<> graph, const Profile& target, const Source& source, const ConvertOptions& options);
Outcome convert_for(Graph<> graph, const Profile& target, const Source& source);

/// A target without an opset leaves the choice to the writer.
std::optional<int> opset_of(const Report& report);

/// In the format that its extension names.
void save_graph(const Graph<>& graph, const std::filesystem::path& path, const Report& report);

}  // namespace opmap::command
