#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "opmap/lower/convert.hpp"
#include "opmap/lower/cut.hpp"
#include "opmap/lower/fallback.hpp"
#include "opmap/lower/lowering.hpp"
#include "opmap/lower/obstacles.hpp"
#include "opmap/lower/reporter.hpp"
#include "opmap/ops/file/bind.hpp"
#include "opmap/rewrite/driver.hpp"
#include "opmap/rules/shipped.hpp"

namespace opmap::detail {

/// A misspelt name would otherwise be ignored in silence.
inline void check_rule_names(const TargetTable& target, const ShippedRules& shipped, const ConvertOptions& options) {
  const std::array lists{&options.rules.skipped, &options.rules.allowed, &options.explained};
  if (std::all_of(lists.begin(), lists.end(), [](const Strings* list) { return list->empty(); })) return;
  std::set<std::string> names;
  for (const auto* rules : {&target.fusions, &target.rules, &shipped.simplifications, &shipped.fusions, &shipped.late,
                            &shipped.cleanups, &shipped.layout_cleanups}) {
    for (const RuleRow& rule : *rules) names.insert(rule.info.name);
  }
  for (const std::string& name : options.explained) {
    if (!names.contains(name)) throw_invalid(quote(name), " is no rule with a pattern; those are ", join(names));
  }
  names.emplace(cast_around);
  names.emplace(cast_around_move);
  for (const auto& [id, entry] : target.ops) {
    for (const auto& tier : entry.routes) {
      for (const RouteRow& route : tier) names.insert(route.info.name);
    }
  }
  for (const Strings* list : lists) {
    for (const std::string& name : *list) {
      if (!names.contains(name)) throw_invalid("there is no rule ", quote(name), "; the rules are ", join(names));
    }
  }
}

inline int limiting_opset(const Module& module, const TargetTable& target, const ConvertOptions& options) {
  if (options.opset && (*options.opset < 1 || *options.opset > ops::newest_opset)) {
    throw_invalid("there is no opset ", *options.opset, "; the newest is ", ops::newest_opset);
  }
  if (options.opset || target.opset != source_opset) return options.opset.value_or(target.opset);
  const bool is_too_new = target.newest_opset > 0 && (module.opset == 0 || module.opset > target.newest_opset);
  return is_too_new ? target.newest_opset : module.opset > 0 ? std::max(module.opset, target.oldest_opset) : 0;
}

/// The steps of a conversion.
class Converter {
 public:
  Converter(Module& module, const TargetTable& target, const ShippedRules& shipped, const ConvertOptions& options)
      : module_(module),
        target_(target),
        shipped_(shipped),
        options_(options),
        opset_(limiting_opset(module, target, options)),
        lowering_(target, opset_, module.opset, options.rules),
        reporter_(module, target.name, opset_) {
    if (options.stop_after) watch_.rewrites_left = *options.stop_after;
    for (const std::string& rule : options.explained) watch_.misses[rule] = {};
  }

  Report run(std::vector<PartModule>* parts) && {
    falls_back_ = parts != nullptr;
    std::vector<LentMeaning>& meanings = module_.context.meanings;
    meanings.insert(meanings.end(), target_.meanings.begin(), target_.meanings.end());
    detail::bind(module_, target_.custom_rows, target_.unknown_plugins);
    if (!module_.file) refine_types();
    prepare_for_rewriting(module_);
    reporter_.note_what_is_trusted();
    optimize();
    lower();
    if (!reporter_.has_refusals()) {
      clean_up();
      check_legality();  // a rewrite beside a node can change what its limits see
    }
    report_watch();
    if (opset_ > 0) module_.opset = opset_;
    if (parts != nullptr && !reporter_.has_refusals()) cut_into(*parts);
    return std::move(reporter_).finish(lowering_);
  }

 private:
  using Reasons = std::map<std::pair<const Store*, NodeId>, std::string>;

  /// A graph that was built in code was typed without the target's meanings, and with no records to note assumptions
  /// in.
  void refine_types() {
    for (const NodeId id : module_.main.node_ids()) refine_results(module_.main, id);
  }

  void rewrite(std::vector<RuleRow> rules, Driver::Vet vet) {
    if (rules.empty()) return;
    if (auto stopped = Driver(std::move(rules), options_.rules, watch_, std::move(vet)).run(module_.main))
      reporter_.warn(std::move(*stopped));
    remove_dead_code(module_.main);
  }

  /// Folds what it can of a replacement, and asks of the rest, in subgraphs too, that routes before `tiers` place it.
  std::optional<std::string> why_unplaceable(Store& store, const std::vector<NodeId>& ids, Tier tiers) {
    for (const NodeId id : ids) {
      if (store.node(id).erased || lowering_.fold_node(store, id)) continue;
      for (const BodyData& body : store.node(id).bodies) {
        if (auto reason = why_unplaceable(*body.store, body.store->node_ids(), tiers)) return reason;
      }
      const bool must_be_legal = tiers == mapping_tier;
      if (auto reason =
              must_be_legal ? lowering_.why_illegal(AnyNode(store, id)) : lowering_.why_unplaceable(store, id, tiers))
        return reason;
    }
    return std::nullopt;
  }

  /// Whether the node cannot be placed, or one in its subgraphs. Changes nothing.
  bool holds_an_obstacle(Store& store, NodeId id) {
    if (lowering_.why_unplaceable(store, id, tier_count)) return true;
    for (const BodyData& body : store.node(id).bodies) {
      for (const NodeId inner : body.store->node_ids()) {
        if (holds_an_obstacle(*body.store, inner)) return true;
      }
    }
    return false;
  }

  /// A simplification must not turn what can be converted into what cannot.
  std::optional<std::string> why_harmful(Attempt& attempt) {
    auto reason = why_unplaceable(attempt.store(), attempt.new_nodes(), tier_count);
    return reason && holds_an_obstacle(attempt.store(), attempt.root().id()) ? std::nullopt : reason;
  }

  /// A fusion's product must be legal or map onto something legal, so that no decomposition undoes it.
  std::optional<std::string> why_undone(Attempt& attempt, const RuleRow& rule) {
    for (const NodeId id : attempt.new_nodes()) {
      const bool is_product = !rule.product || attempt.store().node(id).row->id == *rule.product;
      const std::string op = AnyNode(attempt.store(), id).op_name();
      if (auto reason = why_unplaceable(attempt.store(), {id}, is_product ? target_tier : tier_count))
        return cat("the target does not take its ", op, ": ", *reason);
    }
    return std::nullopt;
  }

  /// Whether the target has a place for a rule's product at all. Matching it would otherwise be in vain.
  [[nodiscard]] bool may_take_product(const RuleRow& rule) const {
    const auto entry = rule.product ? target_.ops.find(*rule.product) : target_.ops.end();
    return entry == target_.ops.end() || entry->second.is_supported || !entry->second.routes[mapping_tier].empty() ||
           watch_.misses.contains(rule.info.name);
  }

  /// `careful` rules are vetted as fusions, and come after the simplifications, if those run too.
  void simplify_and_fuse(bool simplifies, std::initializer_list<const std::vector<RuleRow>*> careful) {
    std::vector<RuleRow> all = simplifies ? shipped_.simplifications : std::vector<RuleRow>();
    std::set<const PatternStep*> is_careful;
    for (const std::vector<RuleRow>* rules : careful) {
      for (const RuleRow& rule : *rules) {
        if (!may_take_product(rule)) continue;
        all.push_back(rule);
        is_careful.insert(rule.pattern);
      }
    }
    rewrite(std::move(all), [&](Attempt& attempt, const RuleRow& rule) {
      return is_careful.contains(rule.pattern) ? why_undone(attempt, rule) : why_harmful(attempt);
    });
  }

  /// A target's own fusions have the first choice, and see the results of the others too.
  void optimize() {
    if (options_.simplify) simplify_and_fuse(true, {});
    simplify_and_fuse(false, {&target_.fusions});
    if (!options_.simplify) return;
    simplify_and_fuse(false, {&shipped_.fusions});
    simplify_and_fuse(true, {&target_.fusions, &shipped_.late});
  }

  void report_watch() {
    if (options_.stop_after && watch_.rewrites_left == 0) {
      reporter_.warn(cat("stopped after ", counted(*options_.stop_after, "rewrite"),
                         watch_.last_rewrite.empty() ? "" : "; the last was ", watch_.last_rewrite));
    }
    for (const auto& [rule, miss] : watch_.misses)
      reporter_.explain({rule, miss.root, miss.reason.empty() ? "it failed at no node" : miss.reason});
  }

  /// A node without a route is refused only if the lowering of its users has left it alive.
  void lower() {
    lowering_.run(module_.main, [&](const AnyNode& node, const std::string& reason) {
      failures_[{&Access::store(node), node.id()}] = reason;
    });
    remove_dead_code(module_.main);
    if (falls_back_)
      lower_for_host(module_, target_, lowering_, opset_, options_.rules);
    else if (!failures_.empty())
      check_legality();
  }

  void clean_up() {
    std::vector<RuleRow> all = target_.rules;
    const auto add = [&](const std::vector<RuleRow>& more) { all.insert(all.end(), more.begin(), more.end()); };
    if (options_.simplify || target_.has_layouts) add(shipped_.cleanups);
    if (target_.has_layouts) add(shipped_.layout_cleanups);
    rewrite(std::move(all), [&](Attempt& attempt, const RuleRow&) {
      return why_unplaceable(attempt.store(), attempt.new_nodes(), mapping_tier);
    });
  }

  void check_legality() {
    for_each_store(module_.main, [&](Store& store) {
      for (const NodeId id : store.node_ids()) {
        const AnyNode node(store, id);
        const auto illegal = lowering_.why_illegal(node);
        if (!illegal) lowering_.drop_forbidden_outputs(store, id);
        if (!illegal) continue;
        const auto found = failures_.find({&store, id});
        const std::string& reason = found != failures_.end() ? found->second : *illegal;
        if (falls_back_ && (opset_ == 0 || !why_inexpressible(node, opset_)))
          reporter_.fall_back(node, reason);
        else
          reporter_.refuse(node, obstacle_at(lowering_, node, reason));
      }
    });
  }

  void cut_into(std::vector<PartModule>& parts) const {
    const std::vector<Stage> stages = stages_for(lowering_, module_.main);
    Cutter cutter(module_, stages);
    for (std::size_t k = 0; k < stages.size(); ++k) parts.push_back({cutter.part(k), stages[k].on_device});
  }

  Module& module_;
  const TargetTable& target_;
  const ShippedRules& shipped_;
  const ConvertOptions& options_;
  int opset_;
  Lowering lowering_;
  Reporter reporter_;
  Watch watch_;
  Reasons failures_;
  bool falls_back_ = false;
};

OPMAP_GATE Report convert_module(Module& module, TargetTable target, const ConvertOptions& options,
                                 std::vector<PartModule>* parts) {
  const ShippedRules shipped = shipped_rules();
  for (const RouteRow& route : shipped.routes) target.ops[route.op].routes[shipped_tier].push_back(route);
  check_rule_names(target, shipped, options);
  return Converter(module, target, shipped, options).run(parts);
}

}  // namespace opmap::detail
