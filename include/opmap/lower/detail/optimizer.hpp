#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/layout/detail/own_transposes.hpp"
#include "opmap/lower/detail/branch_ranks.hpp"
#include "opmap/lower/detail/float_widening.hpp"
#include "opmap/lower/detail/index_narrowing.hpp"
#include "opmap/lower/detail/legalizer.hpp"
#include "opmap/lower/detail/reporter.hpp"
#include "opmap/lower/detail/shipped.hpp"
#include "opmap/lower/options.hpp"
#include "opmap/ops/quirks.hpp"
#include "opmap/rewrite/detail/driver.hpp"
#include "opmap/rules/decompose/searches.hpp"
#include "opmap/rules/simplify/transposes.hpp"

namespace opmap::detail {

/// Runs the rules that have patterns, and keeps only those rewrites whose results the target can take.
class Optimizer {
 public:
  Optimizer(Module& module, const TargetTable& target, const ShippedRules& shipped, const ConvertOptions& options,
            Legalizer& legalizer, Reporter& reporter, Watch& watch)
      : module_(module),
        target_(target),
        shipped_(shipped),
        options_(options),
        legalizer_(legalizer),
        reporter_(reporter),
        watch_(watch) {
    if (options.stop_after) watch_.rewrites_left = *options.stop_after;
    for (const std::string& rule : options.explained) watch_.misses[rule] = {};
  }

  void simplify() {
    rewrite(shipped_.repairs, [](Attempt&, const RuleDescriptor&) { return std::optional<std::string>(); });
    simplify_fully();
    const RecordId records = module_.context.history.size();
    replace_idioms();
    if (module_.context.history.size() > records) simplify_fully();
  }

  /// Fusions know their constants at the precision of the model's dtype, so they run before it is widened too.
  void fuse() {
    apply_fusions();
    if (watch_.rewrites_left > 0 && widen_half_floats(module_.main, legalizer_, options_.rules)) apply_fusions();
    if (options_.simplify && cancel_transposes()) apply_fusions();
  }

  void prepare_for_half_floats() {
    if (module_.context.lacks_f32) apply(shipped_.for_half_floats);
  }

  /// Keeps only the rewrites of an obstacle, or of a node that reads one.
  void try_last_resorts() {
    if (target_.index_dtype == i64) narrow_stuck_indices(module_.main, legalizer_, options_.rules);
    rewrite(shipped_.last_resorts, [&](Attempt& attempt, const RuleDescriptor&) -> std::optional<std::string> {
      const auto is_stuck = [&](Value x) {
        return x && x.producer() && holds_an_obstacle(attempt.store(), x.producer()->id());
      };
      if (!is_stuck(attempt.root().output()) && !is_stuck(attempt.root().input(0)))
        return "the target takes it as it is";
      return why_unplaceable(attempt.store(), attempt.new_nodes(), tier_count);
    });
  }

  /// Removes what decompositions and layouts leave behind.
  void clean_up() { rewrite_supported(cleanups()); }

  /// Beside the same rules, which now see the target's own ops.
  void apply_target_rules() {
    const std::vector<RuleDescriptor> last = options_.simplify ? shipped_.last_cleanups : std::vector<RuleDescriptor>();
    rewrite_supported(joined(joined(target_.rules, cleanups()), last));
  }

  /// An embedder's rules, which are vetted as simplifications are.
  void apply(std::vector<RuleDescriptor> rules) {
    rewrite(std::move(rules), [&](Attempt& attempt, const RuleDescriptor&) { return why_harmful(attempt); });
  }

  void apply(std::vector<RuleDescriptor> rules, const Driver::Vet& vet) { rewrite(std::move(rules), vet); }

  /// A simplification must not turn what can be converted into what cannot.
  std::optional<std::string> why_harmful(Attempt& attempt) {
    auto reason = why_unplaceable(attempt.store(), attempt.new_nodes(), tier_count);
    return reason && holds_an_obstacle(attempt.store(), attempt.root().id()) ? std::nullopt : reason;
  }

  void report_watch() {
    if (options_.stop_after && watch_.rewrites_left == 0) {
      reporter_.warn(cat("stopped after ", counted(*options_.stop_after, "rewrite"),
                         watch_.last_rewrite.empty() ? "" : "; the last was ", watch_.last_rewrite));
    }
    for (const auto& [rule, miss] : watch_.misses)
      reporter_.explain({rule, miss.root, miss.reason.empty() ? "it failed at no node" : miss.reason});
  }

 private:
  void simplify_fully() {
    if (!options_.simplify) return;
    do {
      simplify_and_fuse(true, {});
    } while (watch_.rewrites_left > 0 && BranchRanks(shipped_.simplifications, options_.rules).run(module_.main));
  }

  /// Lowering takes one node at a time, and so would hide them. What the target itself says of an op goes first.
  void replace_idioms() {
    rewrite(shipped_.idioms, [&](Attempt& attempt, const RuleDescriptor&) -> std::optional<std::string> {
      Store& store = attempt.store();
      const NodeId root = attempt.root().id();
      const auto is_stuck = [&](const AnyNode& node) { return holds_an_obstacle(store, node.id()); };
      const bool helps = legalizer_.why_unplaceable(store, root, shipped_tier) || holds_an_obstacle(store, root) ||
                         any_of(rules::searches_behind(attempt.root().input(1)), is_stuck);
      return helps ? why_harmful(attempt) : "the target takes it as it is";
    });
  }

  /// A target's own fusions have the first choice, and see the results of the others too.
  void apply_fusions() {
    simplify_and_fuse(false, {&target_.fusions});
    if (options_.simplify) simplify_and_fuse(false, {&shipped_.fusions});
    fuse_around_obstacles();
    if (options_.simplify) simplify_and_fuse(true, {&target_.fusions, &shipped_.late});
  }

  /// True if that has changed the graph.
  bool cancel_transposes() {
    if (!RuleInfo{std::string(layouts::choose_layout_rule)}.is_enabled(options_.rules)) return false;
    if (!target_.has_layouts) apply(shipped_.without_layouts);
    const layouts::Device device{.why_illegal = [this](const AnyNode& node) { return why_out_of_place(node); },
                                 .stays = &rules::algebra::normalizes_last_axis};
    return watch_.rewrites_left > 0 && layouts::cancel_transposes(module_.main, device);
  }

  /// A moved node must need no other form and no decomposition, unless it would need the same in any order of the axes.
  std::optional<std::string> why_out_of_place(const AnyNode& node) {
    const bool is_lacking = !target_.has_or_maps(Access::data(node).descriptor->id);
    if (is_lacking && (is_elementwise(node) || node.is<ops::Transpose>())) return legalizer_.why_kept_on_host(node);
    return legalizer_.why_unplaceable(const_cast<Store&>(Access::store(node)), node.id(), form_tier);
  }

  [[nodiscard]] std::vector<RuleDescriptor> cleanups() const {
    if (!options_.simplify) return shipped_.repairs;
    const std::vector<RuleDescriptor> usual = joined(shipped_.repairs, shipped_.cleanups);
    return target_.has_layouts ? joined(usual, shipped_.layout_cleanups) : usual;
  }

  /// Keeps only the rewrites whose nodes need no decomposition.
  void rewrite_supported(std::vector<RuleDescriptor> rules) {
    rewrite(std::move(rules), [&](Attempt& attempt, const RuleDescriptor&) {
      return why_unplaceable(attempt.store(), attempt.new_nodes(), mapping_tier);
    });
  }

  /// A replacement without nodes of its own is a value that others read too. The writer copies a constant.
  static bool would_share_what_is_overwritten(const Attempt& attempt) {
    const AnyNode root = attempt.root();
    return has_overwritten_result(root) && attempt.new_nodes().empty() && !can_fold(root);
  }

  void rewrite(std::vector<RuleDescriptor> rules, const Driver::Vet& vet) {
    if (rules.empty()) return;
    const auto vet_all = [&](Attempt& attempt, const RuleDescriptor& rule) {
      return would_share_what_is_overwritten(attempt) ? "the runtime overwrites its result" : vet(attempt, rule);
    };
    if (auto stopped = Driver(std::move(rules), options_.rules, watch_, vet_all).run(module_.main))
      reporter_.warn(std::move(*stopped));
    remove_dead_code(module_.main);
  }

  /// Folds what it can of a replacement. The patterns before `tiers` must legalize the rest, in subgraphs too.
  std::optional<std::string> why_unplaceable(Store& store, const std::vector<NodeId>& ids, Tier tiers) {
    for (const NodeId id : ids) {
      if (store.node(id).erased || legalizer_.fold_node(store, id)) continue;
      for (const BodyData& body : store.node(id).bodies) {
        if (auto reason = why_unplaceable(*body.store, body.store->node_ids(), tiers)) return reason;
      }
      const bool must_be_supported = tiers == mapping_tier;
      if (auto reason = must_be_supported ? legalizer_.why_unsupported(AnyNode(store, id))
                                          : legalizer_.why_unplaceable(store, id, tiers))
        return reason;
    }
    return std::nullopt;
  }

  /// Whether the node cannot be placed, or one in its subgraphs. Changes nothing.
  bool holds_an_obstacle(Store& store, NodeId id) {
    if (legalizer_.why_unplaceable(store, id, tier_count)) return true;
    for (const BodyData& body : store.node(id).bodies) {
      for (const NodeId inner : body.store->node_ids()) {
        if (holds_an_obstacle(*body.store, inner)) return true;
      }
    }
    return false;
  }

  /// An op may be legalizable although its unfused steps are not: Mish needs no Log, but its Softplus does.
  /// Only then is a fusion kept whose product must be decomposed again.
  void fuse_around_obstacles() {
    std::set<RecordId> stuck;
    for_each_store(module_.main, [&](Store& store) {
      for (const NodeId id : store.node_ids()) {
        const AnyNode node(store, id);
        if (node.opaque() == nullptr && !legalizer_.op_reaches_target(node) &&
            legalizer_.why_unplaceable(store, id, tier_count))
          stuck.insert(store.node(id).origin);
      }
    });
    if (stuck.empty()) return;
    rewrite(shipped_.fusions, [&](Attempt& attempt, const RuleDescriptor& rule) {
      const std::vector<RecordId>& matched = attempt.record().parents;
      const bool helps = any_of(matched, [&](RecordId id) { return stuck.contains(id); });
      return helps ? why_unplaceable(attempt.store(), attempt.new_nodes(), tier_count) : why_undone(attempt, rule);
    });
  }

  /// A fusion's product must be legal or map onto something legal, so that no decomposition undoes it.
  std::optional<std::string> why_undone(Attempt& attempt, const RuleDescriptor& rule) {
    for (const NodeId id : attempt.new_nodes()) {
      const bool is_product = !rule.product || attempt.store().node(id).descriptor->id == *rule.product;
      const std::string op = AnyNode(attempt.store(), id).op_name();
      if (auto reason = why_unplaceable(attempt.store(), {id}, is_product ? target_tier : tier_count))
        return cat("the target does not take its ", op, ": ", *reason);
    }
    return std::nullopt;
  }

  /// Whether the target has a place for a rule's product at all. Matching it would otherwise be in vain.
  [[nodiscard]] bool may_take_product(const RuleDescriptor& rule) const {
    const auto entry = rule.product ? target_.ops.find(*rule.product) : target_.ops.end();
    return entry == target_.ops.end() ||
           (entry->second.is_supported && !is_newer_than(entry->first, legalizer_.opset())) ||
           !entry->second.patterns[mapping_tier].empty() || watch_.misses.contains(rule.info.name);
  }

  /// `careful` rules are vetted as fusions, and come after the simplifications, if those run too.
  void simplify_and_fuse(bool simplifies, std::initializer_list<const std::vector<RuleDescriptor>*> careful) {
    std::vector<RuleDescriptor> all = simplifies ? shipped_.simplifications : std::vector<RuleDescriptor>();
    std::set<const PatternStep*> is_careful;
    for (const std::vector<RuleDescriptor>* rules : careful) {
      for (const RuleDescriptor& rule : *rules) {
        if (!may_take_product(rule)) continue;
        all.push_back(rule);
        is_careful.insert(rule.pattern);
      }
    }
    rewrite(std::move(all), [&](Attempt& attempt, const RuleDescriptor& rule) {
      return is_careful.contains(rule.pattern) ? why_undone(attempt, rule) : why_harmful(attempt);
    });
  }

  Module& module_;
  const TargetTable& target_;
  const ShippedRules& shipped_;
  const ConvertOptions& options_;
  Legalizer& legalizer_;
  Reporter& reporter_;
  Watch& watch_;
};

}  // namespace opmap::detail
