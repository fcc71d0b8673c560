#pragma once

#include <filesystem>

#include "opmap/describe/profile.hpp"

namespace opmap::command {

Profile litert_target();

decltype(ProfileOptions::predicates) ethos_predicates();

bool is_tflite(const std::filesystem::path& path);

bool has_litert_ops(const Graph<>& graph);

/// Throws if a node is neither a builtin of LiteRT, nor a plugin in the report.
void save_tflite(const Graph<>& graph, const std::filesystem::path& path, const Report& report);

}  // namespace opmap::command
