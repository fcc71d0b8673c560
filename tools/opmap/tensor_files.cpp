#include "tensor_files.hpp"

#include <charconv>
#include <map>

#include "npy.hpp"
#include "opmap/onnx.hpp"
#include "output.hpp"

namespace opmap::command {
namespace {

namespace fs = std::filesystem;
using detail::cat, detail::quote;

/// K, if this is input_K.pb.
std::optional<std::size_t> input_number(const fs::path& file) {
  constexpr std::string_view prefix = "input_";
  const std::string stem = file.stem().string();
  if (file.extension() != ".pb" || !stem.starts_with(prefix)) return std::nullopt;
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(stem.data() + prefix.size(), stem.data() + stem.size(), number);
  return error == std::errc() && end == stem.data() + stem.size() ? std::optional(number) : std::nullopt;
}

}  // namespace

std::vector<Tensor> read_inputs(const Graph<>& graph, const fs::path& folder) {
  if (!fs::is_directory(folder)) throw_invalid(quote(folder.string()), " is not a folder");
  std::map<std::string, std::size_t> by_name;
  std::vector<std::size_t> by_position;
  const Values inputs = graph.inputs();
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (const Type::Kind kind = inputs[k].type().kind; kind != Type::Kind::tensor && kind != Type::Kind::unknown)
      throw_unsupported("input ", inputs[k].label(), " is ", inputs[k].type(), ", and only tensors can be read");
    by_name[inputs[k].name()] = k;
    if (!graph.input_default(k)) by_position.push_back(k);
  }
  std::vector<fs::path> files(fs::directory_iterator(folder), {});
  std::sort(files.begin(), files.end());

  std::vector<Tensor> tensors(inputs.size());
  const auto give = [&](std::size_t input, Tensor tensor) {
    if (tensors[input])
      throw_invalid("two files in ", quote(folder.string()), " give the input ", inputs[input].label());
    tensors[input] = std::move(tensor);
  };
  for (const fs::path& file : files) {
    if (const auto number = input_number(file)) {
      auto [name, tensor] = onnx::load_tensor(file);
      if (!by_name.contains(name) && *number >= by_position.size())
        throw_invalid(quote(file.string()), " fits no input, by name or by position");
      give(by_name.contains(name) ? by_name[name] : by_position[*number], std::move(tensor));
    } else if (file.extension() == ".npy") {
      if (const auto named = by_name.find(file.stem().string()); named != by_name.end())
        give(named->second, load_npy(file));
      else
        print(cat("warning: ", quote(file.filename().string()), " is named after no input\n"), stderr);
    }
  }
  for (const std::size_t input : by_position) {
    if (!tensors[input])
      throw_invalid(quote(folder.string()), " has no input_K.pb or NAME.npy for the input ", inputs[input].label());
  }
  return tensors;
}

std::vector<std::vector<Tensor>> read_input_sets(const Graph<>& graph, const fs::path& folder) {
  if (!fs::is_directory(folder)) throw_invalid(quote(folder.string()), " is not a folder");
  const auto holds_inputs = [](const fs::path& path) {
    const auto is_input = [](const fs::path& file) { return input_number(file) || file.extension() == ".npy"; };
    return fs::is_directory(path) && std::any_of(fs::directory_iterator(path), {}, is_input);
  };
  std::vector<fs::path> folders;
  if (!holds_inputs(folder))
    std::copy_if(fs::directory_iterator(folder), {}, std::back_inserter(folders), holds_inputs);
  if (folders.empty()) folders.push_back(folder);
  std::sort(folders.begin(), folders.end());
  std::vector<std::vector<Tensor>> sets;
  sets.reserve(folders.size());
  for (const fs::path& each : folders) sets.push_back(read_inputs(graph, each));
  return sets;
}

}  // namespace opmap::command
