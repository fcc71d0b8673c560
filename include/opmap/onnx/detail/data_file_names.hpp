#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <utility>

#include <sys/stat.h>
#include <unistd.h>

#include "opmap/core/lists.hpp"
#include "opmap/onnx/detail/data_references.hpp"
#include "opmap/onnx/detail/external_data.hpp"
#include "opmap/ops/detail/file/file_model.hpp"

namespace opmap::detail::wire {

/// Chooses among OUT.data, OUT.1.data and so on. Such a file is replaced or removed only if the old OUT points at it,
/// and no other model does.
class DataFileNames {
 public:
  /// Hold the OutputLock of `out` while this lives.
  DataFileNames(std::filesystem::path out, const FileModel& model) : out_(std::move(out)), model_(model) {
    for (const std::filesystem::path& file : data_files_of(out_)) {
      if (is_in_series(file) && !serves_another_model(file)) old_.push_back(file.filename().string());
    }
  }

  struct Choice {
    std::filesystem::path path;
    bool is_written;  ///< It holds these very weights already.
  };

  Choice choose(const DataLayout& data) {
    for (std::size_t k = 0;; ++k) {
      const std::filesystem::path file = k == 0 ? cat(out_.string(), ".data") : cat(out_.string(), '.', k, ".data");
      if (is_in(old_, file.filename().string())) return {file, false};
      if (!is_taken(file) && !serves_another_model(file)) return {file, false};
      if (is_plain_file(file) && data.equals(MappedFile(file).bytes())) return {file, true};
    }
  }

  /// Call this once the new model is in place.
  void remove_old(const std::filesystem::path& kept = {}) const {
    std::error_code ignored;
    for (const std::string& name : old_) {
      if (name != kept.filename()) std::filesystem::remove(out_.parent_path() / name, ignored);
    }
  }

 private:
  /// ONNX's own loader refuses links of either kind.
  static bool is_plain_file(const std::filesystem::path& file) {
    struct stat status{};
    return ::lstat(file.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1 &&
           ::access(file.c_str(), R_OK) == 0;
  }

  [[nodiscard]] bool is_in_series(const std::filesystem::path& file) const {
    const std::filesystem::path stem = file.parent_path() / file.stem();
    const bool is_numbered = stem.extension().string().find_first_not_of(".0123456789") == std::string::npos;
    return file.extension() == ".data" &&
           (is_same_entry(stem, out_) || (is_numbered && is_same_entry(file.parent_path() / stem.stem(), out_)));
  }

  bool serves_another_model(const std::filesystem::path& file) {
    if (is_scratch(folder_of(out_))) return false;  // A folder that is being filled holds no older model.
    const auto is_out = [&](const std::filesystem::path& other) { return is_same_entry(other, out_); };
    const auto is_file = [&](const std::string& other) { return is_same_file(other, file); };
    if (!is_out(model_.path) && any_of(model_.data_files, is_file)) return true;
    if (!others_) others_.emplace(folder_of(out_), is_out);
    return others_->user_of(file) != nullptr;
  }

  std::filesystem::path out_;
  const FileModel& model_;
  Strings old_;
  std::optional<DataReferences> others_;
};

}  // namespace opmap::detail::wire
