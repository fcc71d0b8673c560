#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <system_error>
#include <vector>

#include "opmap/onnx.hpp"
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

}  // namespace detail

namespace onnx {

/// Writes ONNX's test layout: model.onnx, and input_K.pb and output_K.pb in test_data_set_0.
inline void save_case(const TestCase& test_case, const std::filesystem::path& folder) {
  const auto module = detail::take_module(test_case.graph);
  detail::Store& store = module->main;
  const std::filesystem::path data = folder / "test_data_set_0";
  std::error_code error;
  std::filesystem::create_directories(data, error);
  if (error) detail::throw_invalid("cannot make the folder ", detail::quote(data.string()), ": ", error.message());

  const auto save_side = [&](const char* side, std::vector<detail::Terminal>& terminals,
                             const std::vector<Tensor>& tensors) {
    const auto path = [&](std::size_t k) { return data / detail::cat(side, '_', k, ".pb"); };
    for (std::size_t k = 0; k < tensors.size(); ++k) {
      detail::declare_by_example(terminals.at(k), tensors[k], module->context.symbols);
      save_tensor({terminals[k].name, tensors[k]}, path(k));
    }
    for (std::size_t stale = tensors.size(); std::filesystem::remove(path(stale), error);) ++stale;
  };
  save_side("input", store.input_terminals, test_case.inputs);
  save_side("output", store.output_terminals, test_case.outputs);
  save(Graph<>(module), folder / "model.onnx");
}

}  // namespace onnx
}  // namespace opmap
