#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "opmap/describe/profile.hpp"

namespace opmap::command {

Profile litert_target();

decltype(ProfileOptions::predicates) ethos_predicates();

bool is_tflite(const std::filesystem::path& path);

bool has_litert_ops(const Graph<>& graph);
bool has_litert_ops(const Profile& target);

struct TfliteExtras {
  std::map<std::string, DType> integer_ends{};
  std::optional<Graph<>> prompt{};  ///< With it, the signatures are "decode" and "prefill".
};

/// Throws if a node is neither a builtin of LiteRT, nor a plugin in the report.
void save_tflite(const Graph<>& graph, const std::filesystem::path& path, const Report& report,
                 const TfliteExtras& extras = {});

}  // namespace opmap::command
