#pragma once

#include <filesystem>
#include <utility>

#include "opmap/onnx/detail/files.hpp"
#include "opmap/onnx/options.hpp"
#include "opmap/ops/detail/file/export.hpp"
#include "opmap/ops/detail/file/import.hpp"

namespace opmap::onnx {

OPMAP_COMPILED_ONCE Graph<> load(const std::filesystem::path& path, const LoadOptions& options) {
  const Caps caps = detail::checked(options.caps);
  detail::FileModel file = detail::read_model_file(path, options);
  try {
    return Graph<>(detail::import_model(std::move(file), caps));
  } catch (const Error& error) {
    throw error.within(detail::quote(path.string()));
  }
}

OPMAP_COMPILED_ONCE void save(const Graph<>& graph, const std::filesystem::path& path, const SaveOptions& options) {
  detail::write_model_file(detail::export_model(detail::module_of(graph), options.opset), path, options.external_data);
}

OPMAP_COMPILED_ONCE Graph<> from_bytes(std::string_view bytes, const std::shared_ptr<const void>& owner,
                                       const LoadOptions& options) {
  const Caps caps = detail::checked(options.caps);
  return Graph<>(detail::import_model(detail::read_model_bytes(bytes, owner, options), caps));
}

OPMAP_COMPILED_ONCE Graph<> from_bytes(std::string bytes, const LoadOptions& options) {
  const auto kept = std::make_shared<const std::string>(std::move(bytes));
  return from_bytes(*kept, kept, options);
}

OPMAP_COMPILED_ONCE std::string to_bytes(const Graph<>& graph, std::optional<int> opset) {
  return detail::model_bytes(detail::export_model(detail::module_of(graph), opset));
}

OPMAP_COMPILED_ONCE NamedTensor load_tensor(const std::filesystem::path& path) {
  detail::FileTensor file = detail::read_tensor_file(path);
  return {std::move(file.name), std::move(file.tensor)};
}

OPMAP_COMPILED_ONCE void save_tensor(const NamedTensor& named, const std::filesystem::path& path) {
  detail::write_tensor_file({.name = named.name, .tensor = named.tensor}, path);
}

}  // namespace opmap::onnx
