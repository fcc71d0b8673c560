#pragma once

#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <fnmatch.h>
#include <unistd.h>

#include "opmap/core/lists.hpp"
#include "opmap/core/output_file.hpp"
#include "opmap/onnx/detail/data_references.hpp"
#include "opmap/onnx/detail/output_lock.hpp"

namespace opmap::detail::wire {

inline void make_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw_system_error("make the folder", folder, error.value());
}

/// Throws unless the folder takes files, or can be made.
inline void require_writable_folder(const std::filesystem::path& folder) {
  if (folder.empty()) throw_invalid("the name of a folder to write is empty");
  std::filesystem::path nearest = folder;
  while (!is_taken(nearest) && nearest != folder_of(nearest)) nearest = folder_of(nearest);
  if (::access((nearest / ".").c_str(), W_OK) != 0) throw_system_error("write to the folder", folder);
}

/// A folder that gets a set of files whose names the user did not choose. A manifest in it has the hash of each, so
/// that the next set replaces those, and nothing that someone else put there or changed.
class OutputFolder {
 public:
  /// The `patterns` match every name that such a set may have, at most one folder deep.
  OutputFolder(std::filesystem::path folder, std::string_view kind, Strings patterns)
      : folder_(std::move(folder)), manifest_(folder_ / cat(scratch_prefix, kind)), patterns_(std::move(patterns)) {}

  [[nodiscard]] const std::filesystem::path& path() const { return folder_; }

  /// Whether the set may have a file at this path.
  [[nodiscard]] bool claims(const std::filesystem::path& file) const {
    return matches((resolved(folder_of(file)) / file.filename()).lexically_relative(resolved(folder_)));
  }

  /// The files that `write` would replace or remove. Throws if it must not, or cannot.
  [[nodiscard]] std::vector<std::filesystem::path> old_files() const {
    require_writable_folder(folder_);
    if (!is_taken(folder_)) return {};
    std::set<std::string> listed;
    std::ifstream manifest;
    if (std::filesystem::is_regular_file(manifest_)) manifest.open(manifest_);
    for (std::string line; std::getline(manifest, line);) listed.insert(line);
    const DataReferences others(folder_, [&](const std::filesystem::path& model) { return claims(model); });
    std::vector<std::filesystem::path> files;
    for (const std::filesystem::path& name : claimed_in(folder_)) {
      const std::filesystem::path& file = files.emplace_back(folder_ / name);
      const bool is_plain = std::filesystem::is_regular_file(std::filesystem::symlink_status(file));
      if (!is_plain || !listed.contains(manifest_line(folder_, name))) {
        throw_invalid("cannot write to ", cite(folder_), ": it holds ", cite(name),
                      ", which this command did not write; remove that, or choose another folder");
      }
      others.require_unused(file);
    }
    return files;
  }

  /// `fill(empty_folder)` writes the set, which then takes the place of the old one. If it throws, the old one stays.
  void write(FunctionRef<void(const std::filesystem::path&)> fill) const {
    require_writable_folder(folder_);
    make_folder(folder_);
    const OutputLock lock(manifest_);
    const std::vector<std::filesystem::path> old = old_files();
    const Staging staging(manifest_.string() + ".tmp");
    fill(staging.path);
    try {
      replace(old, staging.path);
    } catch (const std::filesystem::filesystem_error& error) {
      throw_system_error("write", error.path1(), error.code().value());
    }
  }

 private:
  struct Staging {
    explicit Staging(std::filesystem::path at) : path(std::move(at)) {
      clear();  // A killed process may have left it.
      make_folder(path);
    }
    Staging(const Staging&) = delete;
    Staging& operator=(const Staging&) = delete;
    ~Staging() { clear(); }

    void clear() const {
      std::error_code ignored;
      std::filesystem::remove_all(path, ignored);
    }

    std::filesystem::path path;
  };

  static bool matches(const std::filesystem::path& name, const std::filesystem::path& pattern) {
    return ::fnmatch(pattern.c_str(), name.c_str(), FNM_PATHNAME) == 0;
  }

  [[nodiscard]] bool matches(const std::filesystem::path& name) const {
    return any_of(patterns_, [&](const std::string& pattern) { return matches(name, pattern); });
  }

  /// Sorted, and relative to `root`.
  [[nodiscard]] std::set<std::filesystem::path> claimed_in(const std::filesystem::path& root) const {
    std::set<std::filesystem::path> names;
    for (const auto& entry : std::filesystem::directory_iterator(root)) {
      const std::filesystem::path name = entry.path().filename();
      if (matches(name)) names.insert(name);
      const auto leads_into_it = [&](const std::filesystem::path& pattern) {
        return matches(name, pattern.parent_path());
      };
      if (!any_of(patterns_, leads_into_it)) continue;
      if (entry.is_symlink() || !entry.is_directory()) {  // It is in the way of a subfolder.
        names.insert(name);
        continue;
      }
      for (const auto& inner : std::filesystem::directory_iterator(entry)) {
        if (matches(name / inner.path().filename())) names.insert(name / inner.path().filename());
      }
    }
    return names;
  }

  static std::string manifest_line(const std::filesystem::path& root, const std::filesystem::path& name) {
    return cat(std::hash<std::string_view>()(MappedFile(root / name).bytes()), ' ', name.string());
  }

  /// At no time are old and new files mixed, and the manifest lists all that are there.
  void replace(const std::vector<std::filesystem::path>& old, const std::filesystem::path& staging) const {
    const std::set<std::filesystem::path> names = claimed_in(staging);
    OutputFile manifest(manifest_);
    for (const std::filesystem::path& name : names) {
      manifest.write(manifest_line(staging, name) + '\n');
      if (is_taken(folder_ / name))
        std::filesystem::permissions(staging / name, std::filesystem::status(folder_ / name).permissions());
    }
    manifest.finish();
    for (const auto& entry : std::filesystem::directory_iterator(staging)) {
      if (entry.is_directory()) make_folder(folder_ / entry.path().filename());
    }
    for (auto file = old.rbegin(); file != old.rend(); ++file) std::filesystem::remove(*file);
    manifest.commit();
    for (const std::filesystem::path& name : names) std::filesystem::rename(staging / name, folder_ / name);
  }

  std::filesystem::path folder_;
  std::filesystem::path manifest_;
  Strings patterns_;
};

/// ONNX's test layout, and what the command adds to a case.
inline OutputFolder case_folder(std::filesystem::path folder) {
  return {std::move(folder),
          "case",
          {"model.onnx", "model.onnx.data", "rewritten.onnx", "rewritten.onnx.data", "single_op.json",
           "test_data_set_*/input_*.pb", "test_data_set_*/output_*.pb"}};
}

}  // namespace opmap::detail::wire
