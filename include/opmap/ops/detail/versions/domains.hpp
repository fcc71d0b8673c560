#pragma once

// The opsets and domains that adapters know.

#include <cstdint>
#include <string_view>

#include "opmap/core/detail/config.hpp"
#include "opmap/ops/detail/versions/draft.hpp"

namespace opmap::detail {

/// Adapters reach back to the versions in force at this opset.
inline constexpr int oldest_opset = 6;

/// This domain holds old forms of standard ops that no single newer node equals. Each has a reference decomposition.
inline constexpr std::string_view legacy_domain = "opmap.legacy";

inline bool is_legacy(const AnyNode& node) { return node.schema().domain == legacy_domain; }

/// ONNX Runtime has kernels for the ops of its own domain, and for the few that it adds to ONNX's.
inline bool is_of_onnx_runtime(const Schema& schema) {
  return schema.domain == "com.microsoft" || (schema.domain.empty() && schema.standard_index < 0);
}

}  // namespace opmap::detail
