#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "opmap/layout/detail/layout_request.hpp"
#include "opmap/lower/limits.hpp"
#include "opmap/lower/pass.hpp"
#include "opmap/lower/quantization_scheme.hpp"
#include "opmap/ops/ops.hpp"
#include "opmap/rewrite/detail/rule_descriptor.hpp"

namespace opmap::detail {

/// Where a lowering pattern comes from. Earlier tiers are tried first. Those of `form_tier` ship, and give a node
/// another form of its own op. As a bound, a tier stands for all before it.
enum Tier : std::uint8_t { mapping_tier, form_tier, target_tier, general_tier, shipped_tier, tier_count };

struct PassState;

struct OpEntry {
  bool is_supported = false;
  bool is_plugin = false;
  Cost cost;
  std::vector<Limit> limits;
  std::array<std::vector<LoweringPattern>, tier_count> patterns;
  layouts::LayoutRequest layout{};
  std::optional<IntegerKernel> quantized{};
};

/// All that plain code knows of a target.
struct TargetTable {
  std::string name;
  int opset = 0;         ///< 0 if it does not limit the opset.
  int oldest_opset = 0;  ///< These two bound what source_opset stands for; 0 does not.
  int newest_opset = 0;
  bool keeps_unknown_ops = false;
  bool takes_empty_outputs = true;
  bool has_layouts = false;
  bool computes_in_fp16 = true;  ///< If not, asking for fp16 narrows only the weights.
  bool computes_in_bf16 = true;
  std::optional<QuantizationScheme> quantization{};  ///< Set if its ops declare their integer kernels.
  std::optional<QuantizationScheme> fused_pairs{};   ///< Set instead if its runtime fuses pairs itself.
  Quirks quirks{};
  DType index_dtype = i64;
  void (*choose_layouts)(PassState&) = nullptr;    ///< Set if its own ops have layouts.
  void (*lay_out_variants)(PassState&) = nullptr;  ///< Set if standard ops are to get some.
  std::unordered_map<OpId, OpEntry> ops;
  std::vector<Limit> limits;  ///< They hold for every op.
  Strings unknown_plugins;    ///< Ops without a type that the engine's own code runs, as "domain::name".
  std::vector<std::shared_ptr<const std::string>> texts;  ///< What the limits of a profile point into.
  std::vector<const OpDescriptor*> custom_ops;            ///< The ops that a model's unknown nodes may be.
  std::vector<TargetReference> references;
  std::vector<RuleDescriptor> fusions;
  std::vector<RuleDescriptor> rules;
  std::vector<Pass> passes;
  NodeFilter on_host{};                                          ///< The nodes that the user keeps from the device.
  std::unordered_map<OpId, std::span<const Limit>> host_limits;  ///< Of standard ops that fall back.

  void declare(const QuantizationScheme& scheme) {
    quantization = fused_pairs = std::nullopt;
    (scheme.fuses_pairs ? fused_pairs : quantization) = scheme;
  }

  /// Whether its limits on all ops, or those on Mul, rule out f32.
  [[nodiscard]] bool lacks_f32() const {
    const auto rules_out_f32 = [](const Limit& limit) {
      return limit.kind == Limit::Kind::dtype_in && !limit.dtypes.contains(f32);
    };
    const auto product = ops.find(op_id<opmap::ops::Mul>);
    return any_of(limits, rules_out_f32) || (product != ops.end() && any_of(product->second.limits, rules_out_f32));
  }

  [[nodiscard]] bool has_or_maps(OpId op) const {
    const auto entry = ops.find(op);
    return entry != ops.end() && (entry->second.is_supported || !entry->second.patterns[mapping_tier].empty());
  }
};

}  // namespace opmap::detail
