#pragma once

// Lets the choice of layouts ask a target what it takes.

#include "opmap/layout/detail/arrange.hpp"
#include "opmap/lower/detail/fallback.hpp"
#include "opmap/lower/detail/pass.hpp"
#include "opmap/lower/options.hpp"

namespace opmap::detail {

inline layouts::Device device_of(const Lowering& lowering) {
  return {[&lowering](const AnyNode& node) -> std::optional<std::string> {
    if (node.body_count() > 0 && place_of(lowering, node) == Place::host) return "it runs on the host";
    return lowering.why_illegal(node);
  }};
}

inline void arrange_layouts(PassContext& context, const layouts::Device& device) {
  const bool moves_nodes = RuleInfo{std::string(layouts::choose_layout_rule)}.is_enabled(context.options.rules);
  layouts::for_each_device_store(context.module.main, device,
                                 [&](Store& store) { layouts::arrange(store, device, moves_nodes); });
  remove_dead_code(context.module.main);
}

}  // namespace opmap::detail
