#pragma once

#include "opmap/lower/detail/shipped/groups.hpp"
#include "opmap/rules/decompose/forms.hpp"
#include "opmap/rules/decompose/quantized_pairs.hpp"
#include "opmap/rules/decompose/resize_modes.hpp"

namespace opmap::detail {

OPMAP_COMPILED_ONCE void add_forms(ShippedRules& shipped) {
  using namespace rules;
  add_patterns(shipped.forms, Forms());
  add_patterns(shipped.forms, Routes<DequantizeSignedWeight, DequantizeWeightApart>());
  add_rules(shipped.for_quantized_models,
            Rules<OperatorFormAsPairs, PairsAroundMove, ArgExtremeOfDequantized, PairOfOtherSign, CastOfQuantized>(),
            Step::decomposed);
  add_patterns(shipped.forms, ResizeInEqualModes());
  // They also help where an opset lacks a mode, which is no limit of the target.
  add_patterns(shipped.patterns, ResizeInEqualModes());
}

}  // namespace opmap::detail
