#include "file_plan.hpp"

#include <algorithm>
#include <system_error>

#include "opmap/describe/detail/json_text.hpp"
#include "opmap/describe/detail/words.hpp"

namespace opmap::command {
namespace {

namespace fs = std::filesystem;
namespace wire = detail::wire;
using wire::cite;

/// None if it is no folder.
std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code no_folder;
  return {fs::directory_iterator(folder, no_folder), fs::directory_iterator()};
}

bool is_description(const fs::path& file) {
  std::string extension = file.extension().string();
  std::ranges::transform(extension, extension.begin(), detail::to_lower);
  return extension == ".json" || extension == ".jsonc";
}

bool is_sample(const fs::path& file) {
  const fs::path extension = file.extension();
  return extension == ".npy" || extension == ".npz" ||
         (extension == ".pb" && file.filename().string().starts_with("input_"));
}

/// Empty if the file extends nothing, or is no profile. A pipe can be read only once, so it is not looked into.
fs::path base_of(const fs::path& profile) {
  try {
    if (!fs::is_regular_file(profile)) return {};
    const nlohmann::json json = detail::parse_json(detail::read_json_file(profile));
    const auto base = json.find("extends");
    return base != json.end() && base->is_string() ? profile.parent_path() / base->get<std::string>() : fs::path();
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

void FilePlan::reads(const fs::path& file) {
  if (const auto id = wire::id_of(file)) inputs_.emplace(*id, fs::absolute(file));
}

void FilePlan::reads_model(const std::string& path) {
  reads(path);
  for (const fs::path& data : wire::data_files_of(path)) reads(data);
}

void FilePlan::reads_target(const std::string& name) {
  for (fs::path profile = name;; profile = base_of(profile)) {
    const auto id = wire::id_of(profile);
    if (!id || !inputs_.emplace(*id, fs::absolute(profile)).second) return;
  }
}

void FilePlan::reads_descriptions(const std::vector<std::string>& files_or_folders) {
  for (const std::string& path : files_or_folders) {
    reads(path);
    for (const fs::path& file : entries_of(path)) {
      if (is_description(file)) reads(file);
    }
  }
}

void FilePlan::reads_samples(const std::string& path) {
  const auto reads_if_sample = [&](const fs::path& file) {
    if (!is_sample(file)) return;
    reads(file);
    if (file.extension() != ".pb") return;
    for (const fs::path& data : wire::data_files_in(file, wire::Message::tensor)) reads(data);
  };
  reads(path);
  for (const fs::path& entry : entries_of(path)) {
    reads_if_sample(entry);
    for (const fs::path& file : entries_of(entry)) reads_if_sample(file);
  }
}

void FilePlan::require_unread(const fs::path& file) const {
  const auto id = wire::id_of(file);
  // The id of an input that was removed since may have passed to another file.
  if (id && inputs_.contains(*id) && wire::id_of(inputs_.at(*id)) == id && !fs::is_directory(file))
    throw_invalid("cannot write ", cite(file), ": this command reads it; choose another name");
}

void FilePlan::writes(const OutputFolder& folder) {
  for (const fs::path& file : folder.old_files()) require_unread(file);
  folders_.push_back(folder);
}

void FilePlan::writes(const fs::path& file, const std::string& in_place) {
  if (in_place.empty() || !wire::is_same_file(file, in_place)) require_unread(file);
  const auto is_it = [&](const fs::path& other) { return wire::is_same_entry(file, other); };
  const auto claims_it = [&](const OutputFolder& folder) {
    return folder.claims(file) || wire::resolved(folder.path()) == wire::resolved(file);
  };
  if (detail::any_of(files_, is_it) || detail::any_of(folders_, claims_it))
    throw_invalid("cannot write ", cite(file), ": another output of this command has that name");
  files_.push_back(file);

  const fs::path parent = wire::resolved(wire::folder_of(file));
  const auto makes_parent = [&](const OutputFolder& folder) { return wire::resolved(folder.path()) == parent; };
  if (!wire::is_taken(parent) && detail::any_of(folders_, makes_parent)) return;
  const wire::OutputFile trial(file);
  wire::require_no_weights_in(file);
}

}  // namespace opmap::command
