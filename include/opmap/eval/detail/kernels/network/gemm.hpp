#pragma once

#include <cstdint>

#include "opmap/core/detail/config.hpp"
#include "opmap/eval/detail/kernels/network/product.hpp"

namespace opmap::detail {

OPMAP_COMPILED_ONCE void add_product(const Product& product, const float* a, const float* b, float* c);
OPMAP_COMPILED_ONCE void add_product(const Product& product, const double* a, const double* b, double* c);

/// Wraps around on overflow.
OPMAP_COMPILED_ONCE void add_product(const Product& product, const std::int64_t* a, const std::int64_t* b,
                                     std::int64_t* c);

}  // namespace opmap::detail

#ifndef OPMAP_COMPILED
#include "opmap/eval/detail/kernels/network/gemm_impl.hpp"
#endif
