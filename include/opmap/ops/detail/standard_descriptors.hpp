#pragma once

#include <string_view>

#include "opmap/ops/ops.hpp"

namespace opmap::detail {

/// Returns the descriptor of the standard op with this index.
OPMAP_COMPILED_ONCE const OpDescriptor& standard_descriptor(OpId index);

/// Null if ONNX has no such op.
OPMAP_COMPILED_ONCE const OpDescriptor* find_standard_descriptor(std::string_view name);

}  // namespace opmap::detail

#ifndef OPMAP_COMPILED
#include "opmap/ops/detail/standard_descriptors_impl.hpp"
#endif
