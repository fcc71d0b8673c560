#pragma once

// Converts a model to 16-bit floats. See docs/precision.md.

#include "opmap/lower/convert.hpp"
#include "opmap/precision/options.hpp"

namespace opmap {

/// `convert<Npu>(graph, {.precision = in_fp16()})`
OPMAP_COMPILED_ONCE Precision in_fp16(HalfOptions options = {});
OPMAP_COMPILED_ONCE Precision in_bf16(HalfOptions options = {});

}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/precision/detail/half_impl.hpp"
#endif
