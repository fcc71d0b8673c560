#pragma once

// Sets of inputs as people save them, for calibration and verification. It needs opmap::onnx and libzip.

#include <filesystem>

#include "opmap/samples/detail/fitting.hpp"
#include "opmap/samples/detail/input_files.hpp"

namespace opmap {

struct SampleSets {
  std::vector<std::vector<Tensor>> sets{};
  Strings names{};                              ///< The file or folder of each, and its place in a stack.
  std::vector<std::filesystem::path> unused{};  ///< What lies beside them and gives no input, perhaps by mistake.
};

namespace detail::sample_files {

inline void add_sets(const Graph<>& graph, const std::vector<Tensor>& tensors, const std::string& name,
                     SampleSets& all) {
  try {
    const std::vector<std::vector<Tensor>> sets = sets_in(graph.inputs(), tensors);
    for (std::size_t place = 0; place < sets.size(); ++place) {
      all.sets.push_back(sets[place]);
      all.names.push_back(sets.size() > 1 ? cat(name, '[', place, ']') : name);
    }
  } catch (const Error& error) {
    throw error.within(quote(name));
  }
}

inline bool is_of_test_case(const fs::path& file) {
  return file.extension() == ".onnx" || (file.extension() == ".pb" && file.stem().string().starts_with("output_"));
}

}  // namespace detail::sample_files

/// From a .npy or .npz file, a folder of input_K.pb or NAME.npy, or a folder of such. A file may hold a stack of
/// samples.
inline SampleSets load_samples(const Graph<>& graph, const std::filesystem::path& path) {
  using namespace detail::sample_files;
  SampleSets all;
  for (const fs::path& file : files_of_samples(graph, path, all.unused))
    add_sets(graph, read_tensors(graph, file, all.unused), file.string(), all);
  std::erase_if(all.unused, is_of_test_case);
  return all;
}

/// The same for tensors in memory, of which one without a name goes by its position. Messages call the sets `label`.
inline SampleSets bind_samples(const Graph<>& graph, const std::vector<std::vector<onnx::NamedTensor>>& sets,
                               const std::string& label) {
  using namespace detail::sample_files;
  if (sets.empty()) throw_invalid(label, " has no sample");
  SampleSets all;
  for (std::size_t k = 0; k < sets.size(); ++k) {
    const std::string name = wording::cat(label, '[', k, ']');
    add_sets(graph, bind_tensors(graph, sets[k], name), name, all);
  }
  return all;
}

}  // namespace opmap
