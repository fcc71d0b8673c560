#pragma once

#include <array>
#include <string>
#include <unordered_map>
#include <vector>

#include "opmap/lower/limits.hpp"
#include "opmap/rewrite/rule.hpp"

namespace opmap {

/// As a target's `opset`: its ops must be expressible at the opset of the model that is converted.
inline constexpr int source_opset = -1;

namespace detail {

/// Where a route comes from. Earlier tiers are tried first.
enum Tier : std::uint8_t { mapping_tier, target_tier, general_tier, shipped_tier, tier_count };

struct OpEntry {
  bool is_supported = false;
  double cost = 1;
  std::vector<Limit> limits;
  std::array<std::vector<RouteRow>, tier_count> routes;
};

/// All that plain code knows of a target.
struct TargetTable {
  std::string name;
  int opset = 0;  ///< 0 if it does not limit the opset.
  bool keeps_unknown_ops = false;
  bool has_layouts = false;
  std::unordered_map<OpId, OpEntry> ops;
  std::vector<const OpRow*> custom_rows;  ///< The ops that a model's unknown nodes may be.
  std::vector<LentMeaning> meanings;
  std::vector<RuleRow> fusions;
  std::vector<RuleRow> rules;
};

}  // namespace detail
}  // namespace opmap
