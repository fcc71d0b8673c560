#pragma once

#include <algorithm>
#include <filesystem>
#include <vector>

#include "opmap/core/detail/config.hpp"
#include "opmap/onnx.hpp"
#include "opmap/onnx/detail/output_folder.hpp"
#include "opmap/verify/verification.hpp"

namespace opmap {
namespace detail {

/// A file must declare each terminal's dtype and rank. The case's tensors tell what the graph does not know.
inline void declare_by_example(Terminal& terminal, const Tensor& tensor, Symbols& symbols) {
  if (!tensor || terminal.encoded_type || (terminal.declared.shape && terminal.declared.dtype != DType::unknown))
    return;
  Shape shape(tensor.rank());
  for (Dim& dim : shape) dim = symbols.fresh();
  refine(terminal.declared, Type(tensor.dtype(), std::move(shape)));
}

/// Reads SIDE_0.pb, SIDE_1.pb and so on into the places of `names`: by a tensor's name, or else by its position among
/// the `needed` places.
inline std::vector<Tensor> load_side(const std::filesystem::path& data, const char* side, const Strings& names,
                                     const std::vector<std::size_t>& needed) {
  std::vector<Tensor> tensors(names.size());
  const auto path = [&](std::size_t k) { return data / cat(side, '_', k, ".pb"); };
  for (std::size_t k = 0; std::filesystem::exists(path(k)); ++k) {
    const onnx::NamedTensor stored = onnx::load_tensor(path(k));
    auto place = static_cast<std::size_t>(std::find(names.begin(), names.end(), stored.name) - names.begin());
    if (place == names.size() && k < needed.size()) place = needed[k];
    if (place == names.size() || tensors[place])
      throw_invalid(quote(path(k).string()), " fits no ", side, " that is left, by name or by position");
    tensors[place] = stored.tensor;
  }
  for (const std::size_t place : needed) {
    if (!tensors[place]) throw_invalid(quote(data.string()), " has no file for the ", side, ' ', quote(names[place]));
  }
  return tensors;
}

OPMAP_COMPILED_ONCE void write_case_files(const TestCase& test_case, const std::filesystem::path& empty_folder) {
  const auto module = take_module(test_case.graph);
  const std::filesystem::path data = empty_folder / "test_data_set_0";
  wire::make_folder(data);
  const auto save_side = [&](const char* side, std::vector<Terminal>& terminals, const std::vector<Tensor>& tensors) {
    std::size_t files = 0;
    for (std::size_t k = 0; k < tensors.size(); ++k) {
      if (!tensors[k] && terminals.at(k).default_value) continue;
      declare_by_example(terminals.at(k), tensors[k], module->context.symbols);
      onnx::save_tensor({terminals[k].name, tensors[k]}, data / cat(side, '_', files++, ".pb"));
    }
  };
  save_side("input", module->main.input_terminals, test_case.inputs);
  save_side("output", module->main.output_terminals, test_case.outputs);
  onnx::save(Graph<>(module), empty_folder / "model.onnx");
}

}  // namespace detail

namespace onnx {

OPMAP_COMPILED_ONCE void save_case(const TestCase& test_case, const std::filesystem::path& folder) {
  detail::wire::case_folder(folder).write(
      [&](const std::filesystem::path& staging) { detail::write_case_files(test_case, staging); });
}

OPMAP_COMPILED_ONCE std::vector<TestCase> load_cases(const std::filesystem::path& folder, const LoadOptions& options) {
  const Graph<> graph = load(folder / "model.onnx", options);
  Strings inputs, outputs;
  std::vector<std::size_t> needed_inputs, needed_outputs;
  for (const Value input : graph.inputs()) {
    if (!graph.input_default(inputs.size())) needed_inputs.push_back(inputs.size());
    inputs.push_back(input.name());
  }
  for (const auto& output : graph.outputs()) {
    needed_outputs.push_back(outputs.size());
    outputs.push_back(output.name);
  }
  std::vector<TestCase> cases;
  const auto next = [&] { return folder / detail::cat("test_data_set_", cases.size()); };
  while (std::filesystem::is_directory(next())) {
    cases.push_back({graph, detail::load_side(next(), "input", inputs, needed_inputs),
                     detail::load_side(next(), "output", outputs, needed_outputs)});
  }
  if (cases.empty()) throw_invalid(detail::quote(folder.string()), " has no folder test_data_set_0");
  return cases;
}

}  // namespace onnx
}  // namespace opmap
