#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "opmap/lower/limits.hpp"
#include "opmap/rewrite/detail/rule_descriptor.hpp"

namespace opmap::detail {

/// Where a route comes from. Earlier tiers are tried first.
enum Tier : std::uint8_t { mapping_tier, target_tier, general_tier, shipped_tier, tier_count };

struct PassContext;

/// Whether a standard op is replaced by a form of it that has layouts: never, where that saves conversions, where it
/// can be, or always.
enum class LayoutNeed : std::uint8_t { never, optional, preferred, required };

struct OpEntry {
  bool is_supported = false;
  bool is_plugin = false;
  Cost cost;
  std::vector<Limit> limits;
  std::array<std::vector<LoweringPattern>, tier_count> routes;
  LayoutNeed layout_need = LayoutNeed::never;
  std::vector<Layout> layouts{};  ///< For each port, inputs first.
};

/// All that plain code knows of a target.
struct TargetTable {
  std::string name;
  int opset = 0;         ///< 0 if it does not limit the opset.
  int oldest_opset = 0;  ///< These two bound what source_opset stands for; 0 does not.
  int newest_opset = 0;
  bool keeps_unknown_ops = false;
  bool has_layouts = false;
  bool computes_in_bf16 = true;  ///< If not, asking for bf16 narrows only the weights.
  Quirks quirks{};
  DType index_dtype = i64;
  void (*choose_layouts)(PassContext&) = nullptr;    ///< Set if its own ops have layouts.
  void (*lay_out_variants)(PassContext&) = nullptr;  ///< Set if standard ops are to get some.
  std::unordered_map<OpId, OpEntry> ops;
  std::vector<Limit> limits;  ///< They hold for every op.
  Strings unknown_plugins;    ///< Ops without a type that the engine's own code runs, as "domain::name".
  std::vector<std::shared_ptr<const std::string>> texts;  ///< What the limits of a profile point into.
  std::vector<const OpDescriptor*> custom_ops;            ///< The ops that a model's unknown nodes may be.
  std::vector<LentReference> references;
  std::vector<RuleDescriptor> fusions;
  std::vector<RuleDescriptor> rules;
  std::unordered_map<OpId, std::span<const Limit>> host_limits;  ///< Of standard ops that fall back.
};

}  // namespace opmap::detail
