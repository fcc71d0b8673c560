#pragma once

#include <string>
#include <vector>

#include "file_plan.hpp"
#include "opmap/lower/partition.hpp"

namespace opmap::command {

/// A line for each part.
std::string show_parts(const std::vector<Part<AnyOp>>& parts);

OutputFolder parts_folder(const std::string& folder);

/// Writes a model for each part, and parts.json, which lists them in their order.
void save_parts(const std::vector<Part<AnyOp>>& parts, const std::string& folder, const Report& report);

}  // namespace opmap::command
