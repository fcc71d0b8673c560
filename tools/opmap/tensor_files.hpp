#pragma once

// A model's inputs, from a .npy or .npz file, or from a folder of input_K.pb and NAME.npy.

#include <filesystem>
#include <vector>

#include "opmap/graph/graph.hpp"
#include "opmap/onnx/options.hpp"

namespace opmap::command {

using Paths = std::vector<std::filesystem::path>;

/// In the order of their names.
Paths sorted_entries(const std::filesystem::path& folder);

/// Whether it is an input_K.pb, or a .npy file that is named after an input.
bool is_input_file(const Graph<>& graph, const std::filesystem::path& file);

/// A tensor binds by its name, or else by its position among the inputs that have no default. What a folder holds
/// beside them is added to `unused`.
std::vector<Tensor> read_tensors(const Graph<>& graph, const std::filesystem::path& path, Paths& unused);

/// The same, with a warning for each .npy file that is not used.
std::vector<Tensor> read_inputs(const Graph<>& graph, const std::filesystem::path& path);

/// One for each input, from tensors in memory.
std::vector<Tensor> bind_tensors(const Graph<>& graph, const std::vector<onnx::NamedTensor>& given,
                                 const std::string& label);

}  // namespace opmap::command
