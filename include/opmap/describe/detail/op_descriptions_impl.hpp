#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/describe/described_ops.hpp"
#include "opmap/describe/detail/ops/description_reader.hpp"
#include "opmap/describe/detail/ops/fusion.hpp"
#include "opmap/describe/detail/ops/linker.hpp"
#include "opmap/describe/detail/ops/near_misses.hpp"
#include "opmap/lower/convert.hpp"
#include "opmap/ops/detail/file/bind.hpp"

namespace opmap {
namespace detail::described {

using Unlinked = std::vector<std::shared_ptr<Description>>;

inline void read_descriptions(std::string_view text, const std::filesystem::path& path, Unlinked& all) {
  at_place(quote(path.string()), [&] {
    const nlohmann::json json = parse_json(text);
    for (const JsonEntry& entry : JsonEntry(json).elements()) all.push_back(DescriptionReader::read(entry, path));
  });
}

inline OpDescriptions linked(const Unlinked& all) {
  Linker linker(all);
  for (const std::shared_ptr<Description>& op : all) {
    linker.link(*op);
    if (op->fuses) at_place(op->place + ": fuse", [&] { const FusionPattern trial(*op); });
  }
  return OpDescriptions({all.begin(), all.end()});
}

/// Hidden files are passed over: macOS leaves such beside the real ones.
inline std::vector<std::filesystem::path> description_files(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) return {path};
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    std::string name = entry.path().filename().string();
    std::transform(name.begin(), name.end(), name.begin(), to_lower);
    if (!name.starts_with('.') && (name.ends_with(".json") || name.ends_with(".jsonc"))) files.push_back(entry.path());
  }
  if (files.empty()) throw_invalid(quote(path.string()), error ? " cannot be read" : " holds no .json or .jsonc file");
  std::sort(files.begin(), files.end());
  return files;
}

inline void add_described_op(TargetTable& table, const std::shared_ptr<const Description>& op) {
  const bool is_known = count_of(table.custom_ops, &op->descriptor) > 0;
  if (is_known) return;
  if (table.ops.contains(op->descriptor.id))
    throw_invalid(op->place, ": the target already has another description of ", quote(op->op_name()));
  table.texts.emplace_back(op, &op->name);
  table.custom_ops.insert(table.custom_ops.begin(), &op->descriptor);

  OpEntry& entry = table.ops[op->descriptor.id];
  entry.is_plugin = std::erase(table.unknown_plugins, op->op_name()) > 0;
  entry.is_supported = entry.is_plugin || (table.keeps_unknown_ops && op->decomposition.empty());
  if (op->decomposition.empty()) return;
  const RuleInfo info{cat(op->is_mapping ? "Mapping<" : "Decomposition<", op->name, ">"), Accuracy::rounding,
                      op->is_mapping ? Step::mapped : Step::decomposed};
  entry.patterns[general_tier].push_back({info, op->descriptor.id, op->descriptor.reference, false, op->emits});
  if (op->fuses) table.fusions.push_back(Fusion::rule_for(op));
}

}  // namespace detail::described

OPMAP_COMPILED_ONCE OpDescriptions load_op_descriptions(const std::vector<std::filesystem::path>& files_or_folders,
                                                        const Strings& texts) {
  detail::described::Unlinked all;
  for (const std::string& text : texts) detail::described::read_descriptions(text, "ops", all);
  std::set<std::filesystem::path> seen;
  for (const std::filesystem::path& given : files_or_folders) {
    for (const std::filesystem::path& file : detail::described::description_files(given)) {
      std::error_code error;
      if (seen.insert(std::filesystem::weakly_canonical(file, error)).second || error)
        detail::described::read_descriptions(detail::read_json_file(file), file, all);
    }
  }
  return detail::described::linked(all);
}

OPMAP_COMPILED_ONCE OpDescriptions parse_op_descriptions(std::string_view text, const std::filesystem::path& path) {
  detail::described::Unlinked all;
  detail::described::read_descriptions(text, path, all);
  return detail::described::linked(all);
}

OPMAP_COMPILED_ONCE Graph<> with_ops(Graph<> graph, const OpDescriptions& described) {
  const std::shared_ptr<detail::Module> module = detail::take_module(std::move(graph));
  std::vector<const detail::OpDescriptor*> descriptors;
  for (const auto& op : detail::Access::data(described)) descriptors.push_back(&op->descriptor);
  detail::bind(*module, descriptors);
  return Graph<>(module);
}

OPMAP_COMPILED_ONCE Strings near_misses(const Graph<>& graph, const OpDescriptions& described) {
  if (described.size() == 0) return {};
  return detail::described::find_near_misses(detail::module_of(graph), detail::Access::data(described));
}

namespace detail {

OPMAP_COMPILED_ONCE void add_described_ops(TargetTable& table, const OpDescriptions& described) {
  for (const auto& op : Access::data(described)) described::add_described_op(table, op);
}

}  // namespace detail
}  // namespace opmap
