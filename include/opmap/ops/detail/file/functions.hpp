#pragma once

// The local functions of a file, and its imports.

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "opmap/ops/detail/file/node_order.hpp"

namespace opmap::detail::file {

/// In a function's metadata, this key names the op, of the same domain, that the function defines.
inline constexpr std::string_view real_op_key = "opmap.op";

inline std::optional<std::string_view> real_op_of(const FileFunction& function) {
  for (const FileMetadata& entry : function.metadata) {
    if (entry.key == real_op_key) return entry.value;
  }
  return std::nullopt;
}

inline std::string label_of(const FileFunction& function) {
  return "the function " + quote(qualified_name(function.domain, function.name));
}

/// Of several imports of a domain the last counts, as in ONNX Runtime.
inline std::optional<std::int64_t> imported_version(std::span<const FileOpset> opsets, std::string_view domain) {
  std::optional<std::int64_t> version;
  for (const FileOpset& opset : opsets) {
    if (opset.domain == domain) version = opset.version;
  }
  return version;
}

inline std::vector<FileOpset> each_domain_once(std::span<const FileOpset> opsets) {
  std::map<std::string_view, std::int64_t> versions;
  for (const FileOpset& opset : opsets) versions[opset.domain] = opset.version;
  std::vector<FileOpset> once;
  for (const auto& [domain, version] : versions) once.push_back({std::string(domain), version});
  return once;
}

/// Calls `visit(node)` on these nodes and on those of their subgraphs.
template <class Visit>
void for_each_node(std::span<const FileNode> nodes, const Visit& visit) {
  for (const FileNode& node : nodes) {
    visit(node);
    for (const FileAttribute& attribute : node.attributes) {
      for (const FileGraph& graph : attribute.graphs) for_each_node(graph.nodes, visit);
    }
  }
}

template <class Visit>
void for_each_node(const FileFunction& function, const Visit& visit) {
  for_each_node(function.nodes, visit);
  for (const FileAttribute& attribute : function.attribute_defaults) {
    for (const FileGraph& graph : attribute.graphs) for_each_node(graph.nodes, visit);
  }
}

class Functions {
 public:
  /// Views the file, which may be null.
  explicit Functions(const FileModel* file) {
    if (file == nullptr) return;
    for (const FileFunction& function : file->functions) {
      if (!by_name_.emplace(Key(function.domain, function.name, function.overload), &function).second)
        throw_invalid(label_of(function), " is defined twice");
    }
  }

  [[nodiscard]] const FileFunction* find(std::string_view domain, std::string_view name,
                                         std::string_view overload) const {
    const auto found = by_name_.find(Key(domain, name, overload));
    return found == by_name_.end() ? nullptr : found->second;
  }
  [[nodiscard]] const FileFunction* find(const FileNode& node) const {
    return find(node.domain, node.op_type, node.overload);
  }
  [[nodiscard]] const FileFunction* find(const OpaqueOp& op) const {
    return op.why.empty() ? find(op.domain, op.name, op.overload) : nullptr;
  }

 private:
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;

  std::map<Key, const FileFunction*> by_name_;
};

}  // namespace opmap::detail::file
