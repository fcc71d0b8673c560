#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "opmap/lower/convert.hpp"
#include "opmap/lower/lowering.hpp"
#include "opmap/lower/reporter.hpp"
#include "opmap/ops/file/bind.hpp"
#include "opmap/rewrite/driver.hpp"
#include "opmap/rules/decompositions.hpp"
#include "opmap/rules/simplifications.hpp"

namespace opmap::detail {

template <class... Route>
void add_shipped_routes(TargetTable& target, Routes<Route...>) {
  for (const RouteRow& row : {route_row<SourceOp<Route>, Route>(Step::decomposed)...})
    target.ops[row.op].routes[shipped_tier].push_back(row);
}

/// A misspelt name would otherwise be ignored in silence.
inline void check_rule_names(const TargetTable& target, const RuleOptions& options) {
  if (options.skipped.empty() && options.allowed.empty()) return;
  std::set<std::string> names;
  for (const auto& rules : {target.fusions, target.rules, rule_rows(rules::Simplifications(), Step::simplified),
                            rule_rows(rules::LayoutCleanups(), Step::simplified)}) {
    for (const RuleRow& rule : rules) names.insert(rule.info.name);
  }
  for (const auto& [id, entry] : target.ops) {
    for (const auto& tier : entry.routes) {
      for (const RouteRow& route : tier) names.insert(route.info.name);
    }
  }
  for (const Strings& list : {options.skipped, options.allowed}) {
    for (const std::string& name : list) {
      if (!names.contains(name)) throw_invalid("there is no rule ", quote(name), "; the rules are ", join(names));
    }
  }
}

inline int limiting_opset(const Module& module, const TargetTable& target, const ConvertOptions& options) {
  if (options.opset && (*options.opset < 1 || *options.opset > ops::newest_opset)) {
    throw_invalid("there is no opset ", *options.opset, "; the newest is ", ops::newest_opset);
  }
  return options.opset.value_or(target.opset == source_opset ? module.opset : target.opset);
}

/// The steps of a conversion.
class Converter {
 public:
  Converter(Module& module, const TargetTable& target, const ConvertOptions& options)
      : module_(module),
        target_(target),
        options_(options),
        opset_(limiting_opset(module, target, options)),
        lowering_(target, opset_, options.rules),
        reporter_(module, target.name, opset_) {}

  Report run() && {
    std::vector<LentMeaning>& meanings = module_.context.meanings;
    meanings.insert(meanings.end(), target_.meanings.begin(), target_.meanings.end());
    detail::bind(module_, target_.custom_rows);
    if (!module_.file) refine_types();
    prepare_for_rewriting(module_);
    reporter_.note_what_is_trusted();
    if (options_.simplify) simplify();
    fuse();
    lower();
    if (!reporter_.has_refusals()) {
      clean_up();
      check_legality({});  // a rewrite beside a node can change what its limits see
    }
    if (opset_ > 0) module_.opset = opset_;
    return std::move(reporter_).finish();
  }

 private:
  using Reasons = std::map<std::pair<const Store*, NodeId>, std::string>;

  /// A graph that was built in code was typed without the target's meanings, and with no records to note assumptions
  /// in.
  void refine_types() {
    for (const NodeId id : module_.main.node_ids()) refine_results(module_.main, id);
  }

  void rewrite(std::vector<RuleRow> rules, Driver::Vet vet) {
    if (auto stopped = Driver(std::move(rules), options_.rules, std::move(vet)).run(module_.main))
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

  /// A simplification must not turn what can be converted into what cannot.
  void simplify() {
    rewrite(rule_rows(rules::Simplifications(), Step::simplified), [&](Attempt& attempt) {
      auto reason = why_unplaceable(attempt.store(), attempt.new_nodes(), tier_count);
      return reason && lowering_.why_unplaceable(attempt.store(), attempt.root().id(), tier_count) ? std::nullopt
                                                                                                   : reason;
    });
  }

  /// A fusion's result must be legal or map onto something legal, so that no decomposition undoes it.
  void fuse() {
    rewrite(target_.fusions,
            [&](Attempt& attempt) { return why_unplaceable(attempt.store(), attempt.new_nodes(), target_tier); });
  }

  /// A node without a route is refused only if the lowering of its users has left it alive.
  void lower() {
    Reasons failures;
    lowering_.run(module_.main, [&](const AnyNode& node, const std::string& reason) {
      failures[{&Access::store(node), node.id()}] = reason;
    });
    remove_dead_code(module_.main);
    if (!failures.empty()) check_legality(failures);
  }

  void clean_up() {
    std::vector<RuleRow> all = target_.rules;
    const auto add = [&](const std::vector<RuleRow>& more) { all.insert(all.end(), more.begin(), more.end()); };
    if (options_.simplify || target_.has_layouts) add(rule_rows(rules::Cleanups(), Step::simplified));
    if (target_.has_layouts) add(rule_rows(rules::LayoutCleanups(), Step::simplified));
    rewrite(std::move(all),
            [&](Attempt& attempt) { return why_unplaceable(attempt.store(), attempt.new_nodes(), mapping_tier); });
  }

  void check_legality(const Reasons& known) {
    for_each_store(module_.main, [&](const Store& store) {
      for (const NodeId id : store.node_ids()) {
        const AnyNode node(store, id);
        const auto found = known.find({&store, id});
        if (const auto reason = lowering_.why_illegal(node))
          reporter_.refuse(node, found != known.end() ? found->second : *reason);
      }
    });
  }

  Module& module_;
  const TargetTable& target_;
  const ConvertOptions& options_;
  int opset_;
  Lowering lowering_;
  Reporter reporter_;
};

OPMAP_GATE Report convert_module(Module& module, TargetTable target, const ConvertOptions& options) {
  add_shipped_routes(target, rules::Decompositions());
  check_rule_names(target, options.rules);
  return Converter(module, target, options).run();
}

}  // namespace opmap::detail
