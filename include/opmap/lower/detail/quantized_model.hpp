#pragma once

// A tensor of 8 bits ties the node that makes it to those that read it, while the legalizer places one node at a time.
// So where a target does not take a quantized model as it is, both sides are rewritten together first.

#include "opmap/lower/detail/pass_state.hpp"

namespace opmap::detail {

class QuantizedModel {
 public:
  /// A target that `runs_pairs` gets those wherever it lacks a node. For another, only what it would refuse is changed.
  QuantizedModel(PassState& context, const ShippedRules& shipped, bool runs_pairs)
      : context_(context), legalizer_(context.legalizer), shipped_(shipped), runs_pairs_(runs_pairs) {}

  void adapt() {
    bool is_quantized = false;
    for_each_node_in(context_.module.main, [&](const AnyNode& node) { is_quantized = is_quantized || is_tied(node); });
    if (!is_quantized) return;
    for (int round = 0; round < most_rounds; ++round) {
      apply_rules();
      if (!decompose_stuck(&is_compound) && !decompose_stuck(&ends_pair)) break;
    }
  }

 private:
  static constexpr int most_rounds = 6;

  static bool is_bytes(Value x) { return x && DTypeSet{i8, u8}.contains(x.dtype()); }
  static bool has_bytes(const AnyNode& node) { return any_of(joined(node.inputs(), node.outputs()), &is_bytes); }

  /// Whether it decomposes into pairs, or into Casts of what they store.
  static bool is_compound(const AnyNode& node) {
    return is_any<ops::ConvInteger, ops::DynamicQuantizeLinear, ops::MatMulInteger>(node) ||
           (node.schema().standard_index < 0 && has_bytes(node) && has_reference(node));
  }

  static bool ends_pair(const AnyNode& node) {
    return node.is<ops::DequantizeLinear>() && node.input(0).produced_by<ops::QuantizeLinear>();
  }

  /// Whether a later round may yet find a place for it.
  static bool is_tied(const AnyNode& node) {
    if (is_half_of_pair(node) || is_any<ops::QLinearConv, ops::QLinearMatMul>(node)) return true;
    return is_compound(node) || (node.is<ops::Cast>() && node.input(0).produced_by<ops::QuantizeLinear>());
  }

  /// Whether the patterns before `tiers` cannot legalize it, or the node that makes its bytes. A rank that is too high
  /// is for the legalizer, which looks through pairs.
  bool is_stuck(Store& store, const AnyNode& node, Tier tiers) {
    const auto is_unplaceable = [&](const AnyNode& each) {
      const auto violated = legalizer_.violation(each);
      if (!violated || violated->cause == Violation::Cause::shape || legalizer_.why_kept_on_host(each)) return false;
      return legalizer_.why_unplaceable(store, each.id(), tiers).has_value();
    };
    const Value x = node.input(0);
    return is_unplaceable(node) || (is_bytes(x) && x.producer() && is_unplaceable(*x.producer()));
  }

  bool places_the_rest(Attempt& attempt, Tier tiers) {
    Store& store = attempt.store();
    const bool must_place_pairs =
        ends_pair(attempt.root()) && attempt.new_nodes().size() == 2 && ends_pair({store, attempt.new_nodes()[1]});
    return all_of(attempt.new_nodes(), [&](NodeId id) {
      if (store.node(id).erased || legalizer_.fold_node(store, id)) return true;
      if (must_place_pairs) return !legalizer_.why_unplaceable(store, id, form_tier);
      const AnyNode node(store, id);
      return is_tied(node) || (keeps_quantization(node) && has_bytes(node)) ||
             !legalizer_.why_unplaceable(store, id, tiers);
    });
  }

  void apply_rules() {
    const auto vet = [&](Attempt& attempt, const RuleDescriptor&) -> std::optional<std::string> {
      if (!is_stuck(attempt.store(), attempt.root(), runs_pairs_ ? form_tier : tier_count))
        return "the target takes it as it is";
      if (!places_the_rest(attempt, tier_count)) return "the target does not take its result";
      return std::nullopt;
    };
    context_.optimizer.apply(shipped_.for_quantized_models, vet);
  }

  /// True if it has decomposed any node of that kind.
  bool decompose_stuck(bool (*is_of_kind)(const AnyNode&)) {
    bool has_changed = false;
    for_each_store(context_.module.main, [&](Store& store) {
      for (const NodeId id : store.node_ids()) {
        const AnyNode node(store, id);
        if (store.node(id).erased || !is_of_kind(node)) continue;
        const bool is_operator_form = node.schema().standard_index < 0 && is_bytes(node.output());
        if (!is_stuck(store, node, runs_pairs_ && is_operator_form ? form_tier : tier_count)) continue;
        if (decompose(store, node, target_tier) || decompose(store, node, tier_count)) has_changed = true;
      }
    });
    return has_changed;
  }

  /// By the first pattern whose other nodes those before `tiers` can legalize.
  bool decompose(Store& store, const AnyNode& node, Tier tiers) {
    const OpEntry* entry = legalizer_.find_entry(node);
    if (entry == nullptr) return false;
    for (const LoweringPattern& pattern : joined(entry->patterns[general_tier], entry->patterns[shipped_tier])) {
      if (!pattern.info.is_enabled(context_.options.rules)) continue;
      Attempt attempt(store, {node.id()}, pattern.info);
      if (attempt.build([&](BuilderBase& b) { return pattern.apply(b, node); })) continue;
      attempt.record().unchecked = is_own_reference(attempt, pattern);
      if (!places_the_rest(attempt, tiers)) continue;
      attempt.commit();
      return true;
    }
    return false;
  }

  PassState& context_;
  Legalizer& legalizer_;
  const ShippedRules& shipped_;
  bool runs_pairs_;
};

}  // namespace opmap::detail
