#pragma once

#include <filesystem>

#include "opmap/describe/profile.hpp"

namespace opmap::command {

Profile litert_target();

bool is_tflite(const std::filesystem::path& path);

/// Throws if a node is no builtin of LiteRT.
void save_tflite(const Graph<>& graph, const std::filesystem::path& path);

}  // namespace opmap::command
