#pragma once

#include "opmap/detail/rules/fuse/activations.hpp"
#include "opmap/detail/rules/fuse/norm_parameters.hpp"
#include "opmap/detail/rules/fuse/normalizations.hpp"
#include "opmap/detail/rules/shipped/groups.hpp"

namespace opmap::detail {

OPMAP_GATE void add_layer_fusions(ShippedRules& shipped) {
  using namespace rules;
  add_rules(shipped.fusions,
            Rules<FuseGelu, FuseTanhGelu, FuseSwish, FuseMish, FuseHardSwish, FuseHardSigmoid, FuseLayerNorm,
                  FuseRmsNorm, FuseGroupNorm, FoldScaleIntoNorm, FoldBiasIntoNorm, FoldCastsIntoLayer>(),
            Step::fused);
}

}  // namespace opmap::detail
