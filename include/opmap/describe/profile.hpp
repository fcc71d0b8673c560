#pragma once

// Targets as values, and as JSON files. See docs/profiles.md. Header-only, this needs nlohmann/json.

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "opmap/describe/op_descriptions.hpp"
#include "opmap/lower/partition.hpp"

namespace opmap {

/// A target that is chosen at run time. It is immutable, and cheap to copy.
class Profile {
 public:
  explicit Profile(detail::TargetTable table, std::string description = {})
      : table_(std::make_shared<const detail::TargetTable>(with_layout_choice(std::move(table)))),
        description_(std::move(description)) {}

  [[nodiscard]] const std::string& name() const { return table_->name; }
  [[nodiscard]] const std::string& description() const { return description_; }

 private:
  friend detail::Access;

  /// The ops that it takes may have been described only now.
  static detail::TargetTable with_layout_choice(detail::TargetTable table) {
    for (const detail::OpRow* row : table.custom_rows) {
      if (!table.ops[row->id].is_supported || !detail::layouts::has_layouts(*row->schema)) continue;
      table.has_layouts = true;
      table.choose_layouts = &detail::choose_layouts;
    }
    return table;
  }

  [[nodiscard]] const detail::TargetTable& data() const { return *table_; }

  std::shared_ptr<const detail::TargetTable> table_;
  std::string description_;
};

/// A target that is written in C++, so that profiles can extend it.
template <class Target>
Profile profile_of(std::string description = {}) {
  static_assert(valid<Target>);
  return Profile(detail::table_of<Target>(), std::move(description));
}

struct ProfileOptions {
  std::vector<Profile> bases{};  ///< What `extends` may name, beside files.
  /// What `requires` may name, beside those that ship.
  std::map<std::string, bool (*)(const AnyNode& node)> predicates{};
  OpDescriptions ops{};  ///< The profile reads these ops, and may list them with limits.
  /// A target whose custom ops every profile reads too. It decomposes those that it does not list.
  std::optional<Profile> source_ops_of{};
};

/// Throws an Error that names the file and the key.
OPMAP_GATE Profile load_profile(const std::filesystem::path& path, const ProfileOptions& options = {});

/// `path` is not read. It stands in messages, and `extends` finds files beside it.
OPMAP_GATE Profile parse_profile(std::string_view text, const std::filesystem::path& path,
                                 const ProfileOptions& options = {});

/// The target, reading these ops too. It takes those that it lists as plugins, and decomposes the others.
inline Profile with_ops(const Profile& target, const OpDescriptions& described) {
  detail::TargetTable table = detail::Access::data(target);
  detail::add_described_ops(table, described);
  return Profile(std::move(table), target.description());
}

inline Conversion<AnyOp> convert(Graph<> source, const Profile& target, const ConvertOptions& options = {}) {
  const std::shared_ptr<detail::Module> module = detail::take_module(std::move(source));
  Report report = detail::convert_module(*module, detail::Access::data(target), options);
  return {module, std::move(report)};
}

inline Partition<AnyOp> partition(Graph<> source, const Profile& target, const ConvertOptions& options = {}) {
  return detail::partition_for<AnyOp>(std::move(source), detail::Access::data(target), options);
}

}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/detail/describe/profile_impl.hpp"
#endif
