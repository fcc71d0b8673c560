#pragma once

#include "opmap/lower/detail/shipped/groups.hpp"
#include "opmap/rules/decompose/forms.hpp"
#include "opmap/rules/decompose/quantized_pairs.hpp"

namespace opmap::detail {

OPMAP_COMPILED_ONCE void add_forms(ShippedRules& shipped) {
  using namespace rules;
  add_patterns(shipped.forms, Forms());
  add_patterns(shipped.forms, Routes<DequantizeSignedWeight, DequantizeWeightApart>());
  add_rules(shipped.for_quantized_models,
            Rules<OperatorFormAsPairs, PairsAroundMove, PairOfOtherSign, CastOfQuantized>(), Step::decomposed);
}

}  // namespace opmap::detail
