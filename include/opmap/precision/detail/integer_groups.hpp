#pragma once

// Brings groups of DequantizeLinear, a product and QuantizeLinear onto a target's integer ops.

#include <functional>
#include <optional>
#include <vector>

#include "opmap/graph/queries.hpp"
#include "opmap/lower/detail/legalizer.hpp"
#include "opmap/lower/detail/rule_names.hpp"
#include "opmap/precision/detail/integer_products.hpp"

namespace opmap::detail::integers {

/// A target that takes any op has not asked for them: what runs its result fuses the groups itself.
inline bool wants_integer_ops(const TargetTable& target) {
  if (target.keeps_unknown_ops && target.has_or_maps(op_id<ops::DequantizeLinear>)) return false;
  return target.has_or_maps(op_id<ops::QLinearConv>) || target.has_or_maps(op_id<ops::QLinearMatMul>) ||
         target.has_or_maps(op_id<ops::ConvInteger>) || target.has_or_maps(op_id<ops::MatMulInteger>);
}

class GroupMapper {
 public:
  GroupMapper(Store& store, Legalizer& legalizer) : store_(store), legalizer_(legalizer) {}

  /// Returns the number of products that it has mapped.
  std::size_t run() {
    std::size_t mapped = 0;
    for (const NodeId id : store_.node_ids()) {
      const auto product = store_.node(id).erased ? std::nullopt : quantized_product({store_, id});
      if (product && map_product(*product)) ++mapped;
    }
    for (const NodeId id : mapped > 0 ? store_.node_ids() : std::vector<NodeId>()) {
      if (!store_.node(id).erased) map_moves({store_, id});
    }
    return mapped;
  }

 private:
  using Build = std::function<Replacement(Builder<AnyOp>&)>;

  bool map_product(const Product& product) {
    const AnyNode node = product.node;
    std::vector<NodeId> group{node.id()};
    const std::optional<AnyNode> clamp = clamp_after(node);
    if (clamp) group.insert(group.begin(), clamp->id());
    const std::optional<AnyNode> quantize = next_in_chain(clamp.value_or(node));
    const auto y = quantize && quantize->is<ops::QuantizeLinear>() ? quantization_of(*quantize) : std::nullopt;
    const bool has_result = y && y->is_single();
    if (has_result) group.insert(group.begin(), quantize->id());

    const double limit = cost_as_it_is(node);
    const Build at_once = [&](Builder<AnyOp>& b) { return clamped(b, requantized_product(b, product, *y), clamp, *y); };
    const Build by_sums = [&](Builder<AnyOp>& b) { return scaled_sums(b, product); };
    const bool is_detour = node.is<ops::Gemm>() && node.input(2);
    return (has_result && !is_detour && replace(group, limit, at_once)) || replace({node.id()}, limit, by_sums) ||
           (has_result && is_detour && replace(group, limit, at_once));
  }

  /// Infinite unless the target takes the product with its dequantized factors.
  [[nodiscard]] double cost_as_it_is(const AnyNode& product) const {
    double total = 0;
    for (const AnyNode& node : {product, *product.input(0).producer(), *product.input(1).producer()})
      total += legalizer_.violation(node) ? Limit::unbounded : legalizer_.cost(node);
    return total;
  }

  /// quantize(move(dequantize(x))) = move(x), if both have the same quantization parameters.
  void map_moves(const AnyNode& quantize) {
    constexpr std::size_t longest_chain = 16;
    const auto y = quantize.is<ops::QuantizeLinear>() ? quantization_of(quantize) : std::nullopt;
    if (!y || !y->is_single()) return;
    std::vector<NodeId> chain{quantize.id()};
    Value value = quantize.input(0);
    for (auto node = value.producer(); node && chain.size() <= longest_chain; node = value.producer()) {
      if (!keeps_quantization(*node) && !(node->is<ops::Relu>() && y->zero.at(0) == 0)) break;
      chain.push_back(node->id());
      value = node->input(0);
    }
    const auto x = dequantized(value);
    if (!x || !x->is_single() || x->dtype != y->dtype || x->scale.at(0) != y->scale.at(0) ||
        x->zero.at(0) != y->zero.at(0))
      return;
    replace(chain, Limit::unbounded, [&](Builder<AnyOp>& b) {
      Value moved = x->stored;
      for (std::size_t k = chain.size(); --k > 0;) moved = like_on(b, {store_, chain[k]}, moved);
      return moved;
    });
  }

  /// What works on 8-bit numbers must be legal or mapped, or else lowering would only take it back to floats.
  bool replace(std::vector<NodeId> matched, double cost_limit, const Build& build) {
    Attempt attempt(store_, std::move(matched),
                    {std::string(map_quantized_group), Accuracy::rounding, Step::quantized});
    const auto refusal = attempt.build([&](BuilderBase& base) {
      Builder<AnyOp> b(base);
      return build(b);
    });
    if (refusal) return false;
    for (const NodeId id : attempt.new_nodes()) {
      const AnyNode node(store_, id);
      if (store_.node(id).erased || legalizer_.fold_node(store_, id)) continue;
      const bool is_product = is_any<ops::QLinearConv, ops::QLinearMatMul, ops::ConvInteger, ops::MatMulInteger>(node);
      const bool is_essential = is_product || (is_any<ops::MaxPool, ops::Relu>(node) && node.output().dtype() != f32);
      if (legalizer_.why_unplaceable(store_, id, is_essential ? general_tier : tier_count)) return false;
      if (is_product && legalizer_.cost(node) > cost_limit) return false;
    }
    attempt.commit();
    return true;
  }

  Store& store_;
  Legalizer& legalizer_;
};

/// Call this before lowering. Returns the number of products that it has mapped.
inline std::size_t map_groups(Module& module, const TargetTable& target, Legalizer& legalizer,
                              const RuleOptions& options) {
  if (!wants_integer_ops(target) || !RuleInfo{std::string(map_quantized_group)}.is_enabled(options)) return 0;
  std::size_t mapped = 0;
  for_each_store(module.main, [&](Store& store) { mapped += GroupMapper(store, legalizer).run(); });
  remove_dead_code(module.main);
  return mapped;
}

}  // namespace opmap::detail::integers
