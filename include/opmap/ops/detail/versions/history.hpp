#pragma once

// Looks things up in the table of every version of every standard op.

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "opmap/ops/detail/op_history.hpp"

namespace opmap::detail {

/// Calls `visit(word)` on each of the words between single spaces.
template <class Visit>
constexpr void for_each_word(std::string_view text, const Visit& visit) {
  for (std::size_t start = 0, end = 0; start < text.size(); start = ++end) {
    while (end < text.size() && text[end] != ' ') ++end;
    visit(text.substr(start, end - start));
  }
}

/// Oldest first.
constexpr std::span<const OpVersion> versions_of(std::size_t op_index) {
  const std::size_t first = first_op_version[op_index];
  return std::span(op_versions).subspan(first, first_op_version[op_index + 1] - first);
}

/// Empty if ONNX has no such op.
constexpr std::span<const OpVersion> versions_of(std::string_view name) {
  const auto* end = first_op_version.end() - 1;
  const auto* found = std::partition_point(first_op_version.begin(), end,
                                           [&](std::size_t first) { return op_versions[first].name < name; });
  if (found == end || op_versions[*found].name != name) return {};
  return versions_of(op_versions[*found].op_index);
}

/// Null if the op does not exist at that opset.
inline const OpVersion* version_in_force(std::span<const OpVersion> versions, std::int64_t opset) {
  const OpVersion* found = nullptr;
  for (const OpVersion& version : versions) {
    if (version.since <= opset) found = &version;
  }
  return found;
}

inline std::span<const Port> inputs_of(const OpVersion& version) {
  return std::span(version_ports).subspan(version.inputs.first, version.inputs.count);
}

inline std::span<const Port> outputs_of(const OpVersion& version) {
  return std::span(version_ports).subspan(version.outputs.first, version.outputs.count);
}

inline std::span<const VersionAttribute> attributes_of(const OpVersion& version) {
  return std::span(version_attributes).subspan(version.attributes.first, version.attributes.count);
}

inline const VersionAttribute* find_attribute(const OpVersion& version, std::string_view name) {
  for (const VersionAttribute& attribute : attributes_of(version)) {
    if (attribute.name == name) return &attribute;
  }
  return nullptr;
}

inline std::optional<AttributeValue> default_of(const VersionAttribute& attribute) {
  if (attribute.presence != Presence::defaulted) return std::nullopt;
  if (attribute.kind == AttributeKind::integer) return static_cast<std::int64_t>(attribute.number);
  if (attribute.kind == AttributeKind::real) return static_cast<float>(attribute.number);
  if (attribute.kind == AttributeKind::string) return std::string(attribute.text);
  Strings words;
  for_each_word(attribute.text, [&](std::string_view word) { words.emplace_back(word); });
  if (attribute.kind == AttributeKind::strings) return words;
  Ints numbers;
  for (const std::string& word : words) numbers.push_back(std::stoll(word));
  return numbers;
}

inline bool has_default_value(const OpVersion& version, const Attribute& attribute) {
  const VersionAttribute* declared = find_attribute(version, attribute.name);
  const std::optional<AttributeValue> usual = declared != nullptr ? default_of(*declared) : std::nullopt;
  return usual && attribute == Attribute{attribute.name, *usual};
}

}  // namespace opmap::detail
