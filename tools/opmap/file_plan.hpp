#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "opmap/onnx/detail/output_folder.hpp"

namespace opmap::command {

using detail::wire::OutputFolder;

/// What a command will read and write, so that it can refuse before the work. Tell it what is read first, then the
/// folders, then the files. An input that is missing or broken is left for its reader to report.
class FilePlan {
 public:
  /// With its data files.
  void reads_model(const std::string& path);
  /// With the profiles that it extends.
  void reads_target(const std::string& name);
  void reads_descriptions(const std::vector<std::string>& files_or_folders);
  /// A file of sample inputs, or a folder of such files or of such folders.
  void reads_samples(const std::string& path);

  void writes(const OutputFolder& folder);
  /// It may be the model `in_place`, but nothing else that is read.
  void writes(const std::filesystem::path& file, const std::string& in_place = {});

 private:
  void reads(const std::filesystem::path& file);
  void require_unread(const std::filesystem::path& file) const;

  std::map<detail::wire::FileId, std::filesystem::path> inputs_;  ///< Each with its absolute path.
  std::vector<OutputFolder> folders_;
  std::vector<std::filesystem::path> files_;
};

}  // namespace opmap::command
