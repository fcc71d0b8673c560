#pragma once

#include "opmap/lower/detail/shipped/groups.hpp"
#include "opmap/rules/fuse/activations.hpp"
#include "opmap/rules/fuse/norm_parameters.hpp"
#include "opmap/rules/fuse/normalizations.hpp"

namespace opmap::detail {

OPMAP_COMPILED_ONCE void add_layer_fusions(ShippedRules& shipped) {
  using namespace rules;
  add_rules(shipped.fusions,
            Rules<FuseGelu, FuseTanhGelu, FuseSwish, FuseMish, FuseHardSwish, FuseHardSigmoid, FuseLayerNorm,
                  FuseRmsNorm, FuseGroupNorm, FoldScaleIntoNorm, FoldBiasIntoNorm, FoldCastsIntoLayer>(),
            Step::fused);
}

}  // namespace opmap::detail
