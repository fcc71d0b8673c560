#pragma once

// Sets of inputs, as people save them: a folder or a file for each, or all stacked in one.

#include <filesystem>
#include <vector>

#include "commands.hpp"
#include "opmap/graph/graph.hpp"

namespace opmap::command {

struct SampleSets {
  std::vector<std::vector<Tensor>> sets;
  Strings names;  ///< The file or folder of each, and its place in a stack.
};

/// `path` is only a label if the sets are `given`.
SampleSets read_sample_sets(const Graph<>& graph, const std::filesystem::path& path,
                            const std::optional<GivenSets>& given);

/// The files fit the model's own inputs, and the result fits those of `graph`, which is `load(source)`.
SampleSets read_sample_sets(const Graph<>& graph, const Source& source, const std::filesystem::path& path,
                            const std::optional<GivenSets>& sets);

/// The same for `--calibration`, in which a NaN is an error unless the model tests for it.
SampleSets read_calibration(const Graph<>& graph, const Source& source);

}  // namespace opmap::command
