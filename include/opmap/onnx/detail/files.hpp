#pragma once

// Between the bytes of ONNX files and FileModel.

#include <filesystem>
#include <optional>

#include "opmap/core/detail/config.hpp"
#include "opmap/onnx/options.hpp"
#include "opmap/ops/detail/file/file_model.hpp"

namespace opmap::detail {

OPMAP_COMPILED_ONCE FileModel read_model_file(const std::filesystem::path& path, const onnx::LoadOptions& options = {});
OPMAP_COMPILED_ONCE void write_model_file(const FileModel& model, const std::filesystem::path& path,
                                          std::optional<bool> external_data = {});

/// The tensors of both stay in the bytes, and keep their `owner`.
OPMAP_COMPILED_ONCE FileModel read_model_bytes(std::string_view bytes, const std::shared_ptr<const void>& owner,
                                               const onnx::LoadOptions& options);
OPMAP_COMPILED_ONCE FileTensor read_tensor_bytes(std::string_view bytes, const std::shared_ptr<const void>& owner);
OPMAP_COMPILED_ONCE std::string model_bytes(const FileModel& model);
OPMAP_COMPILED_ONCE std::string tensor_bytes(const FileTensor& tensor);

OPMAP_COMPILED_ONCE FileTensor read_tensor_file(const std::filesystem::path& path);
OPMAP_COMPILED_ONCE void write_tensor_file(const FileTensor& tensor, const std::filesystem::path& path);

}  // namespace opmap::detail

#ifndef OPMAP_COMPILED
#include "opmap/onnx/detail/files_impl.hpp"
#endif
