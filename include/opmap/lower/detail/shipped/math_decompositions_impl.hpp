#pragma once

#include "opmap/lower/detail/shipped/groups.hpp"
#include "opmap/rules/decompose/math_decompositions.hpp"

namespace opmap::detail {

OPMAP_COMPILED_ONCE void add_math_decompositions(ShippedRules& shipped) {
  using namespace rules;
  add_patterns(shipped.patterns, MathDecompositions());
}

}  // namespace opmap::detail
