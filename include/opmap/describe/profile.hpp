#pragma once

// Targets as values, and as JSON files. See docs/profiles.md. Header-only, this needs nlohmann/json.

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "opmap/describe/op_descriptions.hpp"
#include "opmap/describe/profile_options.hpp"
#include "opmap/lower/partition.hpp"

namespace opmap {

/// A target that is written in C++, so that profiles can extend it.
template <class Target>
Profile profile_of(std::string description = {}) {
  static_assert(valid<Target>);
  return Profile(detail::table_of<Target>(), std::move(description));
}

/// Throws an Error that names the file and the key.
OPMAP_COMPILED_ONCE Profile load_profile(const std::filesystem::path& path, const ProfileOptions& options = {});

/// `path` is not read. It stands in messages, and `extends` finds files beside it.
OPMAP_COMPILED_ONCE Profile parse_profile(std::string_view text, const std::filesystem::path& path,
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
#include "opmap/describe/detail/profile_impl.hpp"
#endif
