#pragma once

#include <functional>

#include "opmap/lower/convert.hpp"
#include "opmap/verify/verification.hpp"

namespace opmap {

/// Converts a graph with these options, or a changed copy of them: they carry what watches the rewrites. Absent if it
/// is refused.
using ConvertFunction = std::function<std::optional<Graph<>>(Graph<>, const ConvertOptions&)>;

}  // namespace opmap
