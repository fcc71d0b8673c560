#pragma once

#include "commands.hpp"
#include "opmap/lower/convert.hpp"
#include "sample_sets.hpp"

namespace opmap::command {

/// What `--precision` and the flags that go with it ask for. `samples` receives those of `--calibration`.
Precision precision_for(const Graph<>& graph, const Source& source, SampleSets* samples = nullptr);

}  // namespace opmap::command
