#pragma once

// Moves nodes between the versions of their ops. See docs/files.md.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "opmap/detail/core/config.hpp"
#include "opmap/detail/ops/versions/draft.hpp"

namespace opmap::detail {

/// Adapters reach back to the versions in force at this opset.
inline constexpr int oldest_opset = 6;

/// The domain of old forms of standard ops that no single newer node equals. Each has a meaning.
inline constexpr std::string_view legacy_domain = "opmap.legacy";

inline bool is_legacy(const AnyNode& node) { return node.schema().domain == legacy_domain; }

/// ONNX Runtime has kernels for the ops of its own domain, and for the few that it adds to ONNX's.
inline bool is_of_onnx_runtime(const Schema& schema) {
  return schema.domain == "com.microsoft" || (schema.domain.empty() && schema.standard_index < 0);
}

/// Why the node cannot be written at this opset, if so. The nodes in its subgraphs are not looked at.
OPMAP_GATE std::optional<std::string> why_inexpressible(const AnyNode& node, int opset);

/// Null if ONNX has no such op at that opset.
OPMAP_GATE const OpVersion* find_version(std::string_view op, std::int64_t opset);

/// Takes a node of a file to its op's newest form, or to a legacy op, and returns the row of that.
/// Throws `invalid` if the node breaks the schema of `draft.version`, and `unsupported` if it must stay opaque.
OPMAP_GATE const OpRow& lift(Draft& draft);

/// The old node that a legacy node stands for.
OPMAP_GATE Draft legacy_draft(const AnyNode& node);

/// A standard or legacy node as it is written at this opset. Throws if it cannot be.
OPMAP_GATE Draft lower(const AnyNode& node, int opset);

/// Whether Identity takes this type at this opset.
OPMAP_GATE bool identity_takes(const Type& type, int opset);

/// The body of the function that is written for a node of a custom op. Null if it gets none.
OPMAP_GATE std::shared_ptr<Module> function_body_of(const AnyNode& node);

/// Replaces each legacy node that this opset cannot express by its meaning.
OPMAP_GATE void expand_legacy_nodes(Store& store, int opset);

}  // namespace opmap::detail

#ifndef OPMAP_COMPILED
#include "opmap/detail/ops/versions/versions_impl.hpp"
#endif
