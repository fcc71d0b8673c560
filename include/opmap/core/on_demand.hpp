#pragma once

#include "opmap/core/detail/config.hpp"
#include "opmap/core/row_formula.hpp"

namespace opmap {

/// The formula's result. Unless that is small, it is a recipe, and takes no memory.
OPMAP_COMPILED_ONCE Tensor computed_on_demand(DType dtype, const Ints& shape, RowFormula formula);

}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/core/detail/on_demand_impl.hpp"
#endif
