#pragma once

#include "opmap/lower/detail/shipped/groups.hpp"
#include "opmap/rules/fuse/attention.hpp"
#include "opmap/rules/fuse/attention_operands.hpp"
#include "opmap/rules/fuse/rotary.hpp"

namespace opmap::detail {

OPMAP_COMPILED_ONCE void add_attention_fusions(ShippedRules& shipped) {
  using namespace rules;
  add_rules(shipped.fusions, Rules<FuseAttention, FuseRotaryEmbedding, FuseRotaryPairs, FusePartialRotary>(),
            Step::fused);
  // These count on the simplifications beside them, to merge Transposes and to move Shape reads off the cache.
  add_rules(shipped.late, Rules<GroupAttentionHeads, FuseAttentionCache, PackAttentionHeads>(), Step::fused);
}

}  // namespace opmap::detail
