#pragma once

// A model's inputs, from a .npy or .npz file, or from a folder of input_K.pb and NAME.npy.

#include <algorithm>
#include <filesystem>

#include "opmap/core/detail/parse_number.hpp"
#include "opmap/onnx.hpp"
#include "opmap/samples/detail/npy.hpp"
#include "opmap/samples/detail/npz.hpp"

namespace opmap::detail::sample_files {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

/// K, if the text is the prefix and then K.
inline std::optional<std::size_t> number_after(std::string_view prefix, std::string_view text) {
  if (!text.starts_with(prefix)) return std::nullopt;
  return detail::parse_number<std::size_t>(text.substr(prefix.size()));
}

inline std::optional<std::size_t> input_number(const fs::path& file) {
  return file.extension() == ".pb" ? number_after("input_", file.stem().string()) : std::nullopt;
}

/// Collects one tensor for each input.
class InputBinder {
 public:
  InputBinder(const Graph<>& graph, const fs::path& path) : inputs_(graph.inputs()), path_(quote(path.string())) {
    for (std::size_t k = 0; k < inputs_.size(); ++k) {
      if (const Type::Kind kind = inputs_[k].type().kind; kind != Type::Kind::tensor && kind != Type::Kind::unknown)
        throw_unsupported("input ", inputs_[k].label(), " is ", inputs_[k].type(), ", and only tensors can be read");
      if (!graph.input_default(k)) required_.push_back(k);
    }
  }

  [[nodiscard]] bool needs_only_one() const { return required_.size() == 1; }

  void give(const std::string& name, std::optional<std::size_t> position, Tensor tensor, const std::string& origin) {
    auto input = static_cast<std::size_t>(std::ranges::find(inputs_, name, &Value::name) - inputs_.begin());
    if (input == inputs_.size() && position.value_or(input) >= required_.size())
      throw_invalid(origin, " fits no input, by name or by position");
    if (input == inputs_.size()) input = required_[*position];
    if (tensors_[input]) throw_invalid("two files in ", path_, " give the input ", inputs_[input].label());
    tensors_[input] = std::move(tensor);
  }

  std::vector<Tensor> finish(std::string_view wanted) && {
    for (const std::size_t input : required_) {
      if (!tensors_[input]) throw_invalid(path_, " has no ", wanted, " for the input ", inputs_[input].label());
    }
    return std::move(tensors_);
  }

 private:
  Values inputs_;
  std::string path_;
  std::vector<std::size_t> required_;
  std::vector<Tensor> tensors_ = std::vector<Tensor>(inputs_.size());
};

/// In the order of their names.
inline Paths sorted_entries(const fs::path& folder) {
  Paths entries(fs::directory_iterator(folder), {});
  std::sort(entries.begin(), entries.end());
  return entries;
}

/// Whether it is an input_K.pb, or a .npy file that is named after an input.
inline bool is_input_file(const Graph<>& graph, const fs::path& file) {
  const auto is_its = [&](Value input) { return input.name() == file.stem().string(); };
  return input_number(file) || (file.extension() == ".npy" && lists::any_of(graph.inputs(), is_its));
}

/// The path itself if it is one set or a stack, or else what it holds.
inline Paths files_of_samples(const Graph<>& graph, const fs::path& path, Paths& unused) {
  const auto holds_inputs = [&](const fs::path& folder) {
    return fs::is_directory(folder) &&
           lists::any_of(sorted_entries(folder), [&](const fs::path& file) { return is_input_file(graph, file); });
  };
  if (!fs::is_directory(path) || holds_inputs(path)) return {path};
  Paths samples, others;
  for (const fs::path& entry : sorted_entries(path)) {
    const bool is_array = entry.extension() == ".npy" || entry.extension() == ".npz";
    const bool is_hidden = entry.filename().string().starts_with('.');
    ((is_array || holds_inputs(entry)) && !is_hidden ? samples : others).push_back(entry);
  }
  if (samples.empty()) return {path};
  unused = std::move(others);
  return samples;
}

/// A tensor binds by its name, or else by its position among the inputs that have no default. What a folder holds
/// beside them is added to `unused`.
inline std::vector<Tensor> read_tensors(const Graph<>& graph, const fs::path& path, Paths& unused) {
  InputBinder binder(graph, path);
  const std::string label = quote(path.string());
  if (fs::is_directory(path)) {
    for (const fs::path& file : sorted_entries(path)) {
      if (!is_input_file(graph, file)) {
        unused.push_back(file);
        continue;
      }
      const auto number = input_number(file);
      auto [name, tensor] =
          number ? onnx::load_tensor(file) : decltype(onnx::load_tensor(file)){file.stem().string(), load_npy(file)};
      binder.give(name, number, std::move(tensor), quote(file.string()));
    }
    return std::move(binder).finish("input_K.pb or NAME.npy");
  }
  if (path.extension() == ".npz") {
    const auto arrays = load_npz(path);
    const bool is_plain = arrays.size() == 1 && binder.needs_only_one();
    for (const auto& [name, tensor] : arrays)
      binder.give(name, is_plain ? 0 : number_after("arr_", name), tensor,
                  cat("the array ", quote(name), " of ", label));
    return std::move(binder).finish("array");
  }
  if (path.extension() != ".npy") throw_invalid(label, " is not a folder, a .npy file or a .npz file");
  if (!binder.needs_only_one())
    throw_invalid(label,
                  " holds one array, so it cannot give all inputs; save them by name in a .npz file, or as NAME.npy");
  binder.give({}, 0, load_npy(path), label);
  return std::move(binder).finish("array");
}

/// The same for tensors in memory.
inline std::vector<Tensor> bind_tensors(const Graph<>& graph, const std::vector<onnx::NamedTensor>& given,
                                        const std::string& label) {
  InputBinder binder(graph, label);
  for (std::size_t k = 0; k < given.size(); ++k) {
    const auto& [name, tensor] = given[k];
    binder.give(name, name.empty() ? std::optional(k) : std::nullopt, tensor,
                cat("the array ", name.empty() ? cat(k) : quote(name), " of ", quote(label)));
  }
  return std::move(binder).finish("array");
}

}  // namespace opmap::detail::sample_files
