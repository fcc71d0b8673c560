#pragma once

// Between the bytes of ONNX files and FileModel.

#include <filesystem>
#include <optional>

#include "opmap/core/caps.hpp"
#include "opmap/core/detail/config.hpp"
#include "opmap/ops/detail/file/file_model.hpp"

namespace opmap::detail {

OPMAP_COMPILED_ONCE FileModel read_model_file(const std::filesystem::path& path, const Caps& caps = {});
OPMAP_COMPILED_ONCE void write_model_file(const FileModel& model, const std::filesystem::path& path,
                                          std::optional<bool> external_data = {});

OPMAP_COMPILED_ONCE FileTensor read_tensor_file(const std::filesystem::path& path);
OPMAP_COMPILED_ONCE void write_tensor_file(const FileTensor& tensor, const std::filesystem::path& path);

}  // namespace opmap::detail

#ifndef OPMAP_COMPILED
#include "opmap/onnx/detail/files_impl.hpp"
#endif
