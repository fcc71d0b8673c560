#pragma once

// Saving spells each node anew for the file's opset, so what would be in the file is held against the result too.

#include <set>

#include "opmap/graph/graph.hpp"
#include "opmap/ops/detail/file/bind.hpp"
#include "opmap/ops/detail/file/export.hpp"
#include "opmap/ops/detail/file/import.hpp"

namespace opmap::detail::checking {

/// What a runtime would load. An op that is saved with a function runs as that.
inline Graph<> as_saved(const Graph<>& graph, std::optional<int> opset) {
  const Module& module = module_of(graph);
  const auto saved = import_model(export_model(module, opset), graph.caps());
  std::set<const OpDescriptor*> descriptors;
  for_each_store(module.main, [&](const Store& store) {
    for (const NodeId id : store.node_ids()) descriptors.insert(store.node(id).descriptor);
  });
  std::erase_if(descriptors, [&](const OpDescriptor* descriptor) {
    const auto is_its = [&](const FileFunction& function) { return function.domain == descriptor->schema->domain; };
    return descriptor->schema->standard_index >= 0 || any_of(saved->file->functions, is_its);
  });
  saved->context.references = module.context.references;
  saved->context.folding = module.context.folding;
  saved->context.index_dtype = module.context.index_dtype;
  detail::bind(*saved, std::vector(descriptors.begin(), descriptors.end()));
  return Graph<>(saved);
}

}  // namespace opmap::detail::checking
