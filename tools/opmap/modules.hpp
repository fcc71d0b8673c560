#pragma once

// The module of the source framework that a node came from, as far as its exporter tells.

#include <map>
#include <string>
#include <string_view>

#include "opmap/graph/graph.hpp"
#include "opmap/onnx/detail/decoder.hpp"

namespace opmap::command {

/// PyTorch's newer exporter notes "name: class" of each module around a node, and then of the node, between slashes.
inline std::string module_in_metadata(const detail::Extras& extras) {
  constexpr detail::wire::Number metadata_props = 9;
  if (!extras) return {};
  try {
    for (detail::wire::Decoder field(*extras); field.next();) {
      if (field.number != metadata_props) continue;
      const auto [key, scopes] = detail::wire::decode_entry(field.bytes());
      if (key != "namespace" || scopes.find('/') == std::string_view::npos) continue;
      const std::string_view around = scopes.substr(0, scopes.rfind('/'));
      const std::string_view innermost = around.substr(around.rfind('/') + 1);
      const std::size_t colon = innermost.find(": ");
      if (colon == std::string_view::npos) return std::string(innermost);
      const std::string_view type = innermost.substr(colon + 2);
      return detail::cat(innermost.substr(0, colon), colon > 0 ? " (" : "(", type.substr(type.rfind('.') + 1), ')');
    }
  } catch (const Error&) {
    return {};  // metadata is only carried, so it may be damaged
  }
  return {};
}

/// "/layers.0/attn/Softmax" gives "layers.0/attn".
inline std::string module_in_name(std::string_view name) {
  if (name.starts_with('/')) name.remove_prefix(1);
  const std::size_t end = name.rfind('/');
  return end == std::string_view::npos ? std::string() : std::string(name.substr(0, end));
}

/// By the names of the source nodes. Those that tell nothing are left out.
inline std::map<std::string, std::string> modules_of(const Graph<>& graph) {
  std::map<std::string, std::string> modules;
  detail::for_each_store(detail::Access::store(graph), [&](const detail::Store& store) {
    for (const detail::NodeId id : store.node_ids()) {
      const detail::NodeData& node = store.node(id);
      if (node.origin == detail::no_record) continue;
      const std::string& name = store.context().history[node.origin].name;
      std::string module = module_in_metadata(node.extras);
      if (module.empty()) module = module_in_name(name);
      if (!module.empty()) modules.emplace(name, std::move(module));
    }
  });
  return modules;
}

}  // namespace opmap::command
