#pragma once

// Tells whether two paths mean the same, however they are spelled.

#include <filesystem>
#include <optional>
#include <string_view>
#include <system_error>
#include <utility>

#include <sys/stat.h>

namespace opmap::detail::wire {

/// How the names of opmap's locks, manifests and unfinished files begin.
inline constexpr std::string_view scratch_prefix = ".opmap-";

inline bool is_scratch(const std::filesystem::path& path) {
  return path.filename().string().starts_with(scratch_prefix);
}

inline std::filesystem::path folder_of(const std::filesystem::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

/// Whether anything has this name, even a link to nothing.
inline bool is_taken(const std::filesystem::path& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0;
}

using FileId = std::pair<dev_t, ino_t>;

inline FileId id_of(const struct stat& status) { return {status.st_dev, status.st_ino}; }

/// Of the file that the path leads to, if any.
inline std::optional<FileId> id_of(const std::filesystem::path& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? std::optional(id_of(status)) : std::nullopt;
}

/// Absolute and without links, as far as it exists.
inline std::filesystem::path resolved(const std::filesystem::path& path) {
  std::error_code ignored;
  const std::filesystem::path real =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
  return real.has_filename() ? real : real.parent_path();
}

/// Whether a rename to one replaces the other. They need not exist.
inline bool is_same_entry(const std::filesystem::path& a, const std::filesystem::path& b) {
  return a.filename() == b.filename() && resolved(folder_of(a)) == resolved(folder_of(b));
}

inline bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b) {
  const std::optional<FileId> id = id_of(a);
  return id ? id == id_of(b) : is_same_entry(a, b);
}

}  // namespace opmap::detail::wire
