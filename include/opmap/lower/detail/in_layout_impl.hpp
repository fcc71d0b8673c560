#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/layout/detail/variants.hpp"
#include "opmap/lower/convert.hpp"
#include "opmap/lower/detail/layout_device.hpp"

namespace opmap::detail {
namespace layouts {

/// They have the layout wherever they can.
using Anchors = OpSet<ops::Conv, ops::ConvTranspose, ops::ConvInteger, ops::QLinearConv, ops::MaxPool, ops::AveragePool,
                      ops::LpPool, ops::GlobalAveragePool, ops::GlobalMaxPool, ops::GlobalLpPool>;

/// They have it where that saves conversions, and where no other axes or attributes make the standard op do.
using Followers =
    OpSet<ops::BatchNormalization, ops::InstanceNormalization, ops::GroupNormalization, ops::LRN, ops::DepthToSpace,
          ops::SpaceToDepth, ops::Resize, ops::GridSample, ops::QuantizeLinear, ops::DequantizeLinear>;

inline std::optional<std::size_t> filter_port(OpId op) {
  if (op == op_id<ops::QLinearConv>) return 3;
  const bool has_one = op == op_id<ops::Conv> || op == op_id<ops::ConvTranspose> || op == op_id<ops::ConvInteger>;
  return has_one ? std::optional<std::size_t>(1) : std::nullopt;
}

}  // namespace layouts

OPMAP_COMPILED_ONCE std::vector<Layout> usual_port_layouts(const OpDescriptor& row, const Layout& images,
                                                           const std::optional<Layout>& weights) {
  std::vector<Layout> ports(port_count(*row.schema));
  ports[0] = ports[row.schema->inputs.size()] = images;
  if (const auto filter = layouts::filter_port(row.id)) {
    const bool blocks_channels = images.blocks.size() == 1 && images.blocks[0].axis == 1;
    ports[*filter] = weights.value_or(blocks_channels                   ? layout::fractal_z(images.blocks[0].lanes)
                                      : layouts::is_permutation(images) ? images
                                                                        : Layout());
  }
  return ports;
}

namespace layouts {

/// Whether it is a layout of images that keeps H and W together and whole, and so has forms for 1 and 3 such axes.
inline bool stretches(const Layout& layout) {
  const auto height = std::find(layout.axes.begin(), layout.axes.end(), 2) - layout.axes.begin();
  const auto is_spatial = [](const Block& block) { return block.axis >= 2; };
  return !layout.batched && layout.axes.size() == 4 && height < 3 && layout.axes[std::size_t(height) + 1] == 3 &&
         layout.merged != height + 1 && !any_of(layout.blocks, is_spatial);
}

inline Layout stretched(const Layout& layout, Value x) {
  if (!x || !x.has_rank() || (x.rank() != 3 && x.rank() != 5) || !stretches(layout)) return layout;
  Layout result{.blocks = layout.blocks};
  for (std::size_t k = 0; k < 4; ++k) {
    if (layout.axes[k] < x.rank()) result.axes.push_back(layout.axes[k]);
    if (layout.axes[k] == 3 && x.rank() == 5) result.axes.push_back(4);
    if (k + 1 == layout.merged) result.merged = static_cast<std::uint8_t>(result.axes.size());
  }
  return result;
}

inline bool is_grouped(const AnyNode& node) {
  const Attributes attributes = node.attributes();
  const AttributeValue* groups = find_attribute(attributes, "group");
  return groups != nullptr && std::get<std::int64_t>(*groups) != 1;
}

inline Replacement add_variant(Variants& variants, BuilderBase& base, const AnyNode& node, std::vector<Layout> ports) {
  const std::size_t inputs = node.schema().inputs.size();
  for (std::size_t k = 0; k < ports.size(); ++k)
    ports[k] = stretched(ports[k], k < inputs ? node.input(k) : node.output(k - inputs));
  // The blocks of a filter would mix its groups.
  const auto filter = filter_port(Access::data(node).descriptor->id);
  if (filter && !is_permutation(ports[*filter]) && is_grouped(node)) ports[*filter] = {};
  return variants.add(base, node, ports);
}

/// Replaces the ops that must or should have layouts, and then chooses for their neighbours.
class VariantPass {
 public:
  static void run(PassContext& context) {
    VariantPass pass(context);
    for_each_device_store(context.module.main, pass.device_, [&](Store& store) { pass.replace_anchors(store); });
    for (const auto& [reason, count] : pass.left_)
      context.reporter.warn(cat(reason.first, " keeps ONNX's layout (", counted(count, "node"), "): ", reason.second));
    arrange_layouts(context, pass.device_);
    context.optimizer.clean_up();
  }

 private:
  explicit VariantPass(PassContext& context)
      : context_(context), variants_(context.module.context), device_(device_of(context.lowering)) {
    device_.add_variant = [this](BuilderBase& base, const AnyNode& node, const Layout& layout) -> Replacement {
      const OpEntry* entry = context_.lowering.find_entry(node);
      if (entry == nullptr || entry->layout_need != LayoutNeed::optional) return refuse("its layout is fixed");
      return variants_.add(base, node, usual_port_layouts(*Access::data(node).descriptor, layout, {}));
    };
  }

  void replace_anchors(Store& store) {
    Site site(store, device_);
    for (const NodeId id : store.node_ids()) {
      const AnyNode node(store, id);
      const OpEntry* entry = context_.lowering.find_entry(node);
      if (entry == nullptr || entry->layout_need < LayoutNeed::preferred || device_.why_illegal(node)) continue;
      const auto reason = site.replace(
          id, "InLayout", [&](BuilderBase& base) { return add_variant(variants_, base, node, entry->layouts); });
      if (reason && entry->layout_need == LayoutNeed::preferred) ++left_[{node.op_name(), *reason}];
      if (reason && entry->layout_need == LayoutNeed::required) refuse_node(node, *reason);
    }
  }

  void refuse_node(const AnyNode& node, const std::string& reason) const {
    const std::string limit = "it must have the target's layout";
    Report::Obstacle obstacle{node.label(), node.op_name(), node.name(), limit, {}, cat(limit, ", but ", reason)};
    obstacle.ways_out.push_back({"re-export", "fix its sizes, or let the target take the conversions of its tensors"});
    context_.reporter.refuse(node, std::move(obstacle));
  }

  PassContext& context_;
  Variants variants_;
  Device device_;
  std::map<std::pair<std::string, std::string>, std::size_t> left_;  ///< By op and reason.
};

inline void admit_packing(TargetTable& target) {
  for (const OpDescriptor* row :
       {&descriptor_of<layout::Pack>(), &descriptor_of<layout::Unpack>(), &descriptor_of<layout::ClearPadding>()}) {
    if (!target.ops.contains(row->id)) target.custom_ops.push_back(row);
    target.ops[row->id].is_supported = true;
  }
}

inline void admit_variant(TargetTable& target, OpId op, LayoutNeed need, std::vector<Layout> ports) {
  std::for_each(ports.begin(), ports.end(), check_layout);
  if (!all_of(ports, is_permutation)) admit_packing(target);
  target.ops[variant_id(op)].is_supported = true;
  target.ops[op].layout_need = need;
  target.ops[op].layouts = std::move(ports);
  target.has_layouts = true;
  target.lay_out_variants = &VariantPass::run;
}

template <class... Op>
std::vector<const OpDescriptor*> rows_in(OpSet<Op...>) {
  return {&descriptor_of<Op>()...};
}

}  // namespace layouts

OPMAP_COMPILED_ONCE void require_layouts(TargetTable& target, const OpDescriptor& row, std::vector<Layout> ports) {
  // As limits, these let routes and fallback deal with the nodes that could not have the layouts.
  std::vector<Limit>& limits = target.ops[row.id].limits;
  for (std::size_t k = 0; k < ports.size(); ++k) {
    if (ports[k].is_plain()) continue;
    const auto rank = static_cast<double>(ports[k].axes.size());
    const double slack = layouts::stretches(ports[k]) ? 1 : 0;
    limits.push_back({.kind = Limit::Kind::rank,
                      .subject = nth_port(*row.schema, k).name,
                      .low = rank - slack,
                      .high = ports[k].batched ? Limit::unbounded : rank + slack});
  }
  if (row.id == op_id<ops::MaxPool>) limits.push_back(limit::unused<"Indices">);
  layouts::admit_variant(target, row.id, LayoutNeed::required, std::move(ports));
}

OPMAP_COMPILED_ONCE void prefer_layout(TargetTable& target, const Layout& images,
                                       const std::optional<Layout>& weights) {
  if (images.is_plain()) return;
  if (target.choose_layouts != nullptr && target.lay_out_variants == nullptr) {
    target.lay_out_variants = [](PassContext& context) {
      context.reporter.warn("the target's own ops have layouts, so the one that was asked for is ignored");
    };
    return;
  }
  const auto admit = [&](const std::vector<const OpDescriptor*>& rows, LayoutNeed need) {
    for (const OpDescriptor* row : rows) {
      if (target.ops[row->id].layout_need != LayoutNeed::required)
        layouts::admit_variant(target, row->id, need, usual_port_layouts(*row, images, weights));
    }
  };
  admit(layouts::rows_in(layouts::Anchors()), LayoutNeed::preferred);
  admit(layouts::rows_in(layouts::Followers()), LayoutNeed::optional);
}

}  // namespace opmap::detail
