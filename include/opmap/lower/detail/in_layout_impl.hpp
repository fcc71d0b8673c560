#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/layout/detail/variant_choice.hpp"
#include "opmap/lower/detail/pass_state.hpp"

namespace opmap::detail {
namespace layouts {

/// They have the layout wherever they can.
using Anchors = OpSet<ops::Conv, ops::ConvTranspose, ops::ConvInteger, ops::QLinearConv, ops::MaxPool, ops::AveragePool,
                      ops::LpPool, ops::GlobalAveragePool, ops::GlobalMaxPool, ops::GlobalLpPool>;

/// They have it where that saves conversions, and where no other axes or attributes make the standard op do.
using Followers =
    OpSet<ops::BatchNormalization, ops::InstanceNormalization, ops::GroupNormalization, ops::LRN, ops::DepthToSpace,
          ops::SpaceToDepth, ops::Resize, ops::GridSample, ops::QuantizeLinear, ops::DequantizeLinear>;

inline void lay_out_variants(PassState& state) {
  const auto request_of = [&](const AnyNode& node) {
    const OpEntry* entry = state.legalizer.find_entry(node);
    return entry != nullptr ? &entry->layout : nullptr;
  };
  std::map<std::pair<std::string, std::string>, std::size_t> left;  // by op and reason
  const auto stays = [&](const AnyNode& node, LayoutNeed need, const std::string& reason) {
    if (need == LayoutNeed::preferred) {
      ++left[{node.op_name(), reason}];
      return;
    }
    const std::string limit = "it must have the target's layout";
    Report::Obstacle obstacle{node.label(), node.op_name(), node.name(), limit, {}, cat(limit, ", but ", reason)};
    obstacle.ways_out.push_back({"re-export", "fix its sizes, or let the target take the conversions of its tensors"});
    state.reporter.refuse(node, std::move(obstacle));
  };
  choose_variants(state.module, state.device(), request_of, stays);
  for (const auto& [reason, count] : left)
    state.reporter.warn(cat(reason.first, " keeps ONNX's layout (", counted(count, "node"), "): ", reason.second));
  state.optimizer.apply_target_rules();
}

inline void admit_packing(TargetTable& target) {
  for (const OpDescriptor* descriptor :
       {&descriptor_of<layout::Pack>(), &descriptor_of<layout::Unpack>(), &descriptor_of<layout::ClearPadding>()}) {
    if (!target.ops.contains(descriptor->id)) target.custom_ops.push_back(descriptor);
    target.ops[descriptor->id].is_supported = true;
  }
}

inline void admit_variant(TargetTable& target, OpId op, LayoutNeed need, std::vector<Layout> ports) {
  std::for_each(ports.begin(), ports.end(), check_layout);
  if (!all_of(ports, is_permutation)) admit_packing(target);
  target.ops[variant_id(op)].is_supported = true;
  target.ops[op].layout = {need, std::move(ports)};
  target.has_layouts = true;
  target.lay_out_variants = &lay_out_variants;
}

template <class... Op>
std::vector<const OpDescriptor*> descriptors_in(OpSet<Op...>) {
  return {&descriptor_of<Op>()...};
}

}  // namespace layouts

OPMAP_COMPILED_ONCE void require_layouts(TargetTable& target, const OpDescriptor& descriptor,
                                         std::vector<Layout> ports) {
  // As limits, these let the legalizer and fallback deal with the nodes that could not have the layouts.
  std::vector<Limit>& limits = target.ops[descriptor.id].limits;
  for (std::size_t k = 0; k < ports.size(); ++k) {
    if (ports[k].is_plain()) continue;
    const auto rank = static_cast<double>(ports[k].axes.size());
    const double slack = layouts::stretches(ports[k]) ? 1 : 0;
    limits.push_back({.kind = Limit::Kind::rank,
                      .subject = nth_port(*descriptor.schema, k).name,
                      .low = rank - slack,
                      .high = ports[k].batched ? Limit::unbounded : rank + slack});
  }
  if (descriptor.id == op_id<ops::MaxPool>) limits.push_back(limit::unused<"Indices">);
  layouts::admit_variant(target, descriptor.id, layouts::LayoutNeed::required, std::move(ports));
}

OPMAP_COMPILED_ONCE void prefer_layout(TargetTable& target, const Layout& images,
                                       const std::optional<Layout>& weights) {
  if (images.is_plain()) return;
  if (target.choose_layouts != nullptr && target.lay_out_variants == nullptr) {
    target.lay_out_variants = [](PassState& context) {
      context.reporter.warn("the target's own ops have layouts, so the one that was asked for is ignored");
    };
    return;
  }
  const auto admit = [&](const std::vector<const OpDescriptor*>& descriptors, layouts::LayoutNeed need) {
    for (const OpDescriptor* descriptor : descriptors) {
      if (target.ops[descriptor->id].layout.need != layouts::LayoutNeed::required)
        layouts::admit_variant(target, descriptor->id, need, layouts::usual_port_layouts(*descriptor, images, weights));
    }
  };
  admit(layouts::descriptors_in(layouts::Anchors()), layouts::LayoutNeed::preferred);
  admit(layouts::descriptors_in(layouts::Followers()), layouts::LayoutNeed::optional);
}

}  // namespace opmap::detail
