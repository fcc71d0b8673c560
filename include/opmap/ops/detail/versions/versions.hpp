#pragma once

// Moves nodes between the versions of their ops. See docs/files.md.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "opmap/core/detail/config.hpp"
#include "opmap/ops/detail/versions/domains.hpp"
#include "opmap/ops/detail/versions/draft.hpp"

namespace opmap::detail {

/// Why the node cannot be written at this opset, if so. The nodes in its subgraphs are not looked at.
OPMAP_COMPILED_ONCE std::optional<std::string> why_inexpressible(const AnyNode& node, int opset);

/// Null if ONNX has no such op at that opset.
OPMAP_COMPILED_ONCE const OpVersion* find_version(std::string_view op, std::int64_t opset);

/// Takes a node of a file to its op's newest form, or to a legacy op, and returns the descriptor of that.
/// Throws `invalid` if the node breaks the schema of `draft.version`, and `unsupported` if it must stay opaque.
OPMAP_COMPILED_ONCE const OpDescriptor& lift(Draft& draft);

/// The old node that a legacy node stands for.
OPMAP_COMPILED_ONCE Draft legacy_draft(const AnyNode& node);

/// A standard or legacy node as it is written at this opset. Throws if it cannot be.
OPMAP_COMPILED_ONCE Draft lower(const AnyNode& node, int opset);

/// Whether Identity takes this type at this opset.
OPMAP_COMPILED_ONCE bool identity_takes(const Type& type, int opset);

/// The body of the function that is written for a node of a custom op. Null if it gets none.
OPMAP_COMPILED_ONCE std::shared_ptr<Module> function_body_of(const AnyNode& node);

/// Replaces each legacy node that this opset cannot express by its reference decomposition.
OPMAP_COMPILED_ONCE void expand_legacy_nodes(Store& store, int opset);

}  // namespace opmap::detail

#ifndef OPMAP_COMPILED
#include "opmap/ops/detail/versions/versions_impl.hpp"
#endif
