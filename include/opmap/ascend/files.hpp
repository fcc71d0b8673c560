#pragma once

// Ascend's op files. See docs/ascend.md. Header-only, this needs nlohmann/json.

#include <filesystem>
#include <string>

#include "opmap/ascend/results.hpp"
#include "opmap/core/detail/config.hpp"

namespace opmap::ascend {

/// Reads msopgen prototypes or an ATC single-op file, and writes nothing. Throws an Error that names the file and the
/// key.
OPMAP_COMPILED_ONCE Imported import_ops(const std::filesystem::path& path, const std::string& domain = "ascend");

/// An ATC single-op file for a graph of one node, as `extract_node` gives. Throws if no op of Ascend's is known to
/// equal it.
OPMAP_COMPILED_ONCE Exported export_node(const Graph<>& graph);

}  // namespace opmap::ascend

#ifndef OPMAP_COMPILED
#include "opmap/ascend/detail/files_impl.hpp"
#endif
