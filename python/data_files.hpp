#pragma once

#include <filesystem>
#include <optional>
#include <system_error>
#include <vector>

#include "opmap/onnx/detail/data_references.hpp"

namespace opmap::python {

/// The data files of a model as they are now. A result reads its weights from them for as long as it lives.
class DataFileStamps {
 public:
  explicit DataFileStamps(const std::filesystem::path& model) {
    for (const std::filesystem::path& file : detail::wire::data_files_of(model)) stamps_.push_back(stamp_of(file));
  }

  /// A file that was removed or replaced stays whole in its mapping.
  void require_unchanged() const {
    for (const Stamp& then : stamps_) {
      const Stamp now = stamp_of(then.path);
      if (now.id == then.id && (now.size != then.size || now.time != then.time))
        throw_invalid(detail::wire::cite(then.path), " has changed since it was read, so convert the model again");
    }
  }

 private:
  struct Stamp {
    std::filesystem::path path;
    std::optional<detail::wire::FileId> id;
    std::uintmax_t size;
    std::filesystem::file_time_type time;
  };

  static Stamp stamp_of(const std::filesystem::path& path) {
    std::error_code absent;
    return {absolute(path), detail::wire::id_of(path), file_size(path, absent), last_write_time(path, absent)};
  }

  std::vector<Stamp> stamps_;
};

}  // namespace opmap::python
