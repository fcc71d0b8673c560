#pragma once

#include "opmap/detail/rules/fuse/attention.hpp"
#include "opmap/detail/rules/fuse/attention_operands.hpp"
#include "opmap/detail/rules/fuse/rotary.hpp"
#include "opmap/detail/rules/shipped/groups.hpp"

namespace opmap::detail {

OPMAP_GATE void add_attention_fusions(ShippedRules& shipped) {
  using namespace rules;
  add_rules(shipped.fusions, Rules<FuseAttention, FuseRotaryEmbedding, FuseRotaryPairs, FusePartialRotary>(),
            Step::fused);
  // These count on the simplifications beside them, to merge Transposes and to move Shape reads off the cache.
  add_rules(shipped.late, Rules<GroupAttentionHeads, FuseAttentionCache, PackAttentionHeads>(), Step::fused);
}

}  // namespace opmap::detail
