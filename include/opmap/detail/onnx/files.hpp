#pragma once

// Between the bytes of ONNX files and FileModel.

#include <filesystem>
#include <optional>

#include "opmap/core/caps.hpp"
#include "opmap/detail/core/config.hpp"
#include "opmap/detail/ops/file/file_model.hpp"

namespace opmap::detail {

OPMAP_GATE FileModel read_model_file(const std::filesystem::path& path, const Caps& caps = {});
OPMAP_GATE void write_model_file(const FileModel& model, const std::filesystem::path& path,
                                 std::optional<bool> external_data = {});

OPMAP_GATE FileTensor read_tensor_file(const std::filesystem::path& path);
OPMAP_GATE void write_tensor_file(const FileTensor& tensor, const std::filesystem::path& path);

}  // namespace opmap::detail

#ifndef OPMAP_COMPILED
#include "opmap/detail/onnx/files_impl.hpp"
#endif
