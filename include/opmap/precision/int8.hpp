#pragma once

// Quantizes a model to 8-bit integers. See docs/int8.md.

#include "opmap/lower/convert.hpp"
#include "opmap/precision/options.hpp"

namespace opmap {

/// `convert<Npu>(graph, {.precision = in_int8({.calibration = samples, .max_error = 0.05})})`
OPMAP_COMPILED_ONCE Precision in_int8(Int8Options options);

/// The same, with the other floats in fp16.
OPMAP_COMPILED_ONCE Precision in_int8_and_fp16(Int8Options options);

/// Only the weights, in 8 bits or in blocks of 4. They need no samples.
OPMAP_COMPILED_ONCE Precision in_w8(HalfOptions options = {});
OPMAP_COMPILED_ONCE Precision in_w4(HalfOptions options = {});

}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/precision/detail/int8_impl.hpp"
#endif
