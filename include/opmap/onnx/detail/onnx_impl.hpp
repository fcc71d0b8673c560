#pragma once

#include <filesystem>
#include <utility>

#include "opmap/onnx/detail/files.hpp"
#include "opmap/onnx/options.hpp"
#include "opmap/ops/detail/file/export.hpp"
#include "opmap/ops/detail/file/import.hpp"

namespace opmap::onnx {

OPMAP_COMPILED_ONCE Graph<> load(const std::filesystem::path& path, const LoadOptions& options) {
  detail::FileModel file = detail::read_model_file(path, detail::checked(options.caps));
  try {
    return Graph<>(detail::import_model(std::move(file), options.caps));
  } catch (const Error& error) {
    throw error.within(detail::quote(path.string()));
  }
}

OPMAP_COMPILED_ONCE void save(const Graph<>& graph, const std::filesystem::path& path, const SaveOptions& options) {
  detail::write_model_file(detail::export_model(detail::module_of(graph), options.opset), path, options.external_data);
}

OPMAP_COMPILED_ONCE NamedTensor load_tensor(const std::filesystem::path& path) {
  detail::FileTensor file = detail::read_tensor_file(path);
  return {std::move(file.name), std::move(file.tensor)};
}

OPMAP_COMPILED_ONCE void save_tensor(const NamedTensor& named, const std::filesystem::path& path) {
  detail::write_tensor_file({.name = named.name, .tensor = named.tensor}, path);
}

}  // namespace opmap::onnx
