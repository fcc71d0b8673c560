#pragma once

// The sets of inputs that options name.

#include <filesystem>
#include <vector>

#include "commands.hpp"
#include "opmap/samples.hpp"

namespace opmap::command {

/// One set, as it is stored, with a warning for each .npy file that is not used.
std::vector<Tensor> read_inputs(const Graph<>& graph, const std::filesystem::path& path);

/// `path` is only a label if the sets are `given`.
SampleSets read_sample_sets(const Graph<>& graph, const std::filesystem::path& path,
                            const std::optional<GivenSets>& given);

/// The files fit the model's own inputs, and the result fits those of `graph`, which is `load(source)`.
SampleSets read_sample_sets(const Graph<>& graph, const Source& source, const std::filesystem::path& path,
                            const std::optional<GivenSets>& sets);

/// The same for `--calibration`, in which a NaN is an error unless the model tests for it.
SampleSets read_calibration(const Graph<>& graph, const Source& source);

}  // namespace opmap::command
