#pragma once

// Quantizes a model to 8-bit integers. See docs/precision.md.

#include "opmap/lower/convert.hpp"
#include "opmap/precision/options.hpp"

namespace opmap {

/// `convert<Npu>(graph, {.precision = in_int8({.calibration = samples, .max_error = 0.05})})`
OPMAP_COMPILED_ONCE Precision in_int8(Int8Options options);

}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/precision/detail/int8_impl.hpp"
#endif
