#pragma once

#include <string_view>

#include "opmap/ops/ops.hpp"

namespace opmap::detail {

/// The row of the standard op with this index.
OPMAP_GATE const OpRow& standard_row(OpId index);

/// Null if ONNX has no such op.
OPMAP_GATE const OpRow* find_standard_row(std::string_view name);

}  // namespace opmap::detail

#ifndef OPMAP_COMPILED
#include "opmap/detail/ops/standard_rows_impl.hpp"
#endif
