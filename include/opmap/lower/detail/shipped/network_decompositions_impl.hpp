#pragma once

#include "opmap/lower/detail/shipped/groups.hpp"
#include "opmap/rules/decompose/network_decompositions.hpp"

namespace opmap::detail {

OPMAP_COMPILED_ONCE void add_network_decompositions(ShippedRules& shipped) {
  using namespace rules;
  add_patterns(shipped.patterns, NetworkDecompositions());
  add_rules(shipped.last_resorts,
            Rules<GlobalPoolAsWindow<ops::GlobalAveragePool, ops::AveragePool>,
                  GlobalPoolAsWindow<ops::GlobalMaxPool, ops::MaxPool>>(),
            Step::decomposed);
}

}  // namespace opmap::detail
