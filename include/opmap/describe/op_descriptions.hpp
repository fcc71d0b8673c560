#pragma once

// Custom ops that JSON files describe. See docs/custom_ops.md. Header-only, this needs nlohmann/json.

#include <concepts>
#include <filesystem>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "opmap/describe/described_ops.hpp"
#include "opmap/lower/convert.hpp"

namespace opmap {
/// A folder stands for its .json and .jsonc files. `texts` are further descriptions, in JSON. Throws an Error that
/// names the file, and the key or column.
OPMAP_COMPILED_ONCE OpDescriptions load_op_descriptions(const std::vector<std::filesystem::path>& files_or_folders,
                                                        const Strings& texts = {});

/// `path` is not read. It stands in messages, and test folders are found beside it.
OPMAP_COMPILED_ONCE OpDescriptions parse_op_descriptions(std::string_view text, const std::filesystem::path& path);

/// The graph, ready to run: the nodes of these ops are checked and typed, and the remaining functions are inlined.
OPMAP_COMPILED_ONCE Graph<> with_ops(Graph<> graph, const OpDescriptions& described);

/// A warning for each description that differs only a little, in name, domain or version, from an unknown op of the
/// graph.
OPMAP_COMPILED_ONCE Strings near_misses(const Graph<>& graph, const OpDescriptions& described);

namespace detail {
/// The target then reads these ops, in place of any of its own with the same name.
OPMAP_COMPILED_ONCE void add_described_ops(TargetTable& table, const OpDescriptions& described);
}  // namespace detail

/// For a target in C++, whose source ops these join. As a template parameter, it is never taken for braced options.
template <class Target, std::same_as<OpDescriptions> Described>
Conversion<typename Target::op_set> convert(Graph<> source, const Described& described,
                                            const ConvertOptions& options = {}) {
  static_assert(valid<Target>);
  detail::TargetTable table = detail::table_for<Target>(options);
  detail::add_described_ops(table, described);
  const std::shared_ptr<detail::Module> module = detail::take_module(std::move(source));
  Report report = detail::convert_module(*module, std::move(table), options);
  return {module, std::move(report)};
}

}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/describe/detail/op_descriptions_impl.hpp"
#endif
