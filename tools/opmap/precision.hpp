#pragma once

#include "commands.hpp"
#include "opmap/lower/convert.hpp"

namespace opmap::command {

/// What `--precision` and the flags that go with it ask for.
Precision precision_for(const Graph<>& graph, const Source& source);

}  // namespace opmap::command
