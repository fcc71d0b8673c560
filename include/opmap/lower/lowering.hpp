#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "opmap/lower/check_limits.hpp"
#include "opmap/lower/target_table.hpp"
#include "opmap/ops/versions/versions.hpp"
#include "opmap/rewrite/attempt.hpp"
#include "opmap/rules/simplify/fold_constants.hpp"

namespace opmap::detail {

/// Replaces the nodes that a target does not take, by searching their routes.
class Lowering {
 public:
  /// `opset` 0 sets no limit.
  Lowering(const TargetTable& target, int opset, int old_opset, const RuleOptions& options)
      : target_(target), opset_(opset), old_opset_(old_opset), options_(options) {}

  /// Subgraphs are not looked into.
  [[nodiscard]] std::optional<std::string> why_illegal(const AnyNode& node) const {
    if (const OpaqueOp* unknown = node.opaque()) {
      if (!target_.keeps_unknown_ops) return unknown->why.empty() ? "the op is unknown" : unknown->why;
    } else {
      const OpEntry* entry = find_entry(node);
      // Of the ops that no table lists, only the loader's own old forms are standard.
      if (entry != nullptr ? !entry->is_supported : !target_.keeps_unknown_ops || !is_legacy(node))
        return "it is not in the target's op set";
      for (const Limit& limit : entry != nullptr ? std::span(entry->limits) : std::span<const Limit>()) {
        if (opset_ < limit.first_opset) continue;
        if (limit.only_for_new_nodes && !is_new(node) && old_opset_ >= limit.first_opset) continue;
        if (auto reason = why_broken(limit, node)) return reason;
      }
    }
    return opset_ > 0 ? why_inexpressible(node, opset_) : std::nullopt;
  }

  /// Lowers every node that it can, in subgraphs too. Calls `refused(node, reason)` for the others.
  template <class Refused>
  void run(Store& store, const Refused& refused) {
    for (const NodeId id : store.node_ids()) {
      if (store.node(id).erased) continue;
      for (const BodyData& body : store.node(id).bodies) run(*body.store, refused);
      attempts_left_ = max_attempts;
      const Outcome outcome = settle(store, id, tier_count, true);
      if (outcome.failure) refused(AnyNode(store, id), *outcome.failure);
    }
  }

  /// Why the node is neither legal nor can be made so by routes of the tiers before `tiers`. Changes nothing.
  std::optional<std::string> why_unplaceable(Store& store, NodeId id, Tier tiers) {
    attempts_left_ = max_attempts;
    return settle(store, id, tiers, false).failure;
  }

  /// Replaces the node with constants if it is worth it. True if it did.
  bool fold_node(Store& store, NodeId id) {
    const AnyNode node(store, id);
    return may_fold(node) &&
           try_folding(store, id, true, [&](auto& b) { return rules::FoldConstants::replace(b, node, options_); });
  }

 private:
  static constexpr int max_attempts = 4096;
  static constexpr std::size_t max_forced_growth = std::size_t{1} << 28U;
  static constexpr std::size_t max_reason_length = 600;

  struct Outcome {
    double cost = 0;
    std::optional<std::string> failure{};
  };

  [[nodiscard]] const OpEntry* find_entry(const AnyNode& node) const {
    const auto found = target_.ops.find(Access::data(node).row->id);
    return found != target_.ops.end() ? &found->second : nullptr;
  }

  static bool is_new(const AnyNode& node) {
    const RecordId origin = Access::data(node).origin;
    return origin != no_record && Access::store(node).context().history[origin].step > Step::inlined;
  }

  /// The routes of an op that the target has never heard of: its meaning, if it has one.
  std::span<const RouteRow> routes_of(const AnyNode& node, std::size_t tier) {
    if (const OpEntry* entry = find_entry(node)) return entry->routes[tier];
    const OpRow& row = *Access::data(node).row;
    if (tier != general_tier || row.meaning == nullptr) return {};
    const RuleInfo info{cat("Decomposition<", row.schema->name, ">"), Accuracy::rounding, Step::decomposed};
    return {&meaning_routes_.try_emplace(row.id, RouteRow{info, row.id, row.meaning}).first->second, 1};
  }

  Outcome settle(Store& store, NodeId id, Tier tiers, bool commits) {
    const AnyNode node(store, id);
    const auto illegal = why_illegal(node);
    if (!illegal) return {find_entry(node) != nullptr ? find_entry(node)->cost : 1};

    std::string failure = *illegal;
    for (std::size_t tier = 0; tier < tiers; ++tier) {
      const std::span<const RouteRow> routes = routes_of(node, tier);
      const RouteRow* best = nullptr;
      double best_cost = 0;
      for (const RouteRow& route : routes) {
        if (std::find(active_.begin(), active_.end(), &route) != active_.end()) continue;
        const Outcome outcome = follow(store, id, route, tiers, commits && routes.size() == 1);
        if (!outcome.failure && routes.size() == 1) return outcome;
        if (outcome.failure && failure.size() < max_reason_length)
          failure += cat("; ", route.info.name, ": ", *outcome.failure);
        if (!outcome.failure && (best == nullptr || outcome.cost < best_cost)) best = &route, best_cost = outcome.cost;
      }
      if (best == nullptr) continue;
      attempts_left_ = active_.empty() ? max_attempts : attempts_left_;
      return commits ? follow(store, id, *best, tiers, true) : Outcome{best_cost};
    }
    // A large constant is better than a refusal.
    if (may_fold(node) && try_folding(store, id, commits, [&](auto& b) { return fold(b, node, max_forced_growth); }))
      return {};
    return {0, std::move(failure)};
  }

  Outcome follow(Store& store, NodeId id, const RouteRow& route, Tier tiers, bool commits) {
    if (!route.info.is_enabled(options_)) {
      return {0, route.info.accuracy == Accuracy::approximate ? "it is approximate, and must be allowed by name"
                                                              : "it is skipped"};
    }
    if (--attempts_left_ < 0) return {0, cat("the search stopped after ", max_attempts, " attempts")};
    Attempt attempt(store, {id}, route.info);
    if (auto refusal = attempt.build([&](BuilderBase& builder) { return route.apply(builder, AnyNode(store, id)); }))
      return {0, std::move(refusal)};
    attempt.record().unchecked = is_own_yardstick(attempt, route);
    active_.push_back(&route);
    const Outcome outcome = settle_all(store, attempt.new_nodes(), tiers);
    active_.pop_back();
    if (commits && !outcome.failure) attempt.commit();
    return outcome;
  }

  Outcome settle_all(Store& store, const std::vector<NodeId>& ids, Tier tiers) {
    Outcome total;
    for (const NodeId id : ids) {
      if (store.node(id).erased || fold_node(store, id)) continue;
      const std::string op = AnyNode(store, id).op_name();
      for (const BodyData& body : store.node(id).bodies) {
        Outcome inner = settle_all(*body.store, body.store->node_ids(), tiers);
        if (inner.failure) return inner;
        total.cost += inner.cost;
      }
      const Outcome outcome = settle(store, id, tiers, true);
      if (outcome.failure) return {0, cat("it needs ", op, " (", *outcome.failure, ")")};
      total.cost += outcome.cost;
    }
    return total;
  }

  template <class Fold>
  bool try_folding(Store& store, NodeId id, bool commits, const Fold& fold_with) {
    if (!folding_.is_enabled(options_)) return false;
    Attempt attempt(store, {id}, folding_);
    const bool folds = !attempt.build([&](BuilderBase& base) {
      Builder<OpSet<>> builder(base);
      return fold_with(builder);
    });
    if (folds && commits) attempt.commit();
    return folds;
  }

  const TargetTable& target_;
  int opset_;
  int old_opset_;
  const RuleOptions& options_;
  RuleInfo folding_ = rule_info<rules::FoldConstants>(Step::simplified);
  std::unordered_map<OpId, RouteRow> meaning_routes_;
  std::vector<const RouteRow*> active_;  ///< The routes being followed. None is entered again, so the search ends.
  int attempts_left_ = 0;
};

}  // namespace opmap::detail
