#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/lower/detail/estimates.hpp"
#include "opmap/lower/detail/search_memory.hpp"
#include "opmap/rewrite/detail/attempt.hpp"
#include "opmap/rules/simplify/fold_constants.hpp"

namespace opmap::detail {

/// Replaces the nodes that a target does not take. A node's ways are priced by building them and pricing what they
/// emit, with the best price so far as a bound; like nodes are priced once. Then only the cheapest way is built for
/// good.
class Lowering : public Legality {
 public:
  /// `opset` 0 sets no limit.
  Lowering(const TargetTable& target, int opset, int old_opset, const RuleOptions& options)
      : Legality(target, opset, old_opset), options_(options), estimates_(target, options) {}

  /// Lowers every node that it can, in subgraphs too. Calls `refused(node, reason)` for the others.
  template <class Refused>
  void run(Store& store, const Refused& refused) {
    for (const NodeId id : store.node_ids()) {
      if (store.node(id).erased) continue;
      for (const BodyData& body : store.node(id).bodies) run(*body.store, refused);
      const Outcome outcome = settle({store, id, tier_count, true});
      if (!outcome) refused(AnyNode(store, id), outcome.reason);
    }
  }

  /// Why the node is neither legal nor can be made so by routes of the tiers before `tiers`. Changes nothing.
  std::optional<std::string> why_unplaceable(Store& store, NodeId id, Tier tiers) {
    Outcome outcome = settle({store, id, tiers, false});
    return outcome ? std::nullopt : std::optional(std::move(outcome.reason));
  }

  /// False if its op has no chain of routes into the target, as far as their `emits` tell.
  [[nodiscard]] bool op_reaches_target(const AnyNode& node) const {
    return estimates_.reaches(Access::data(node).descriptor->id);
  }

  /// Replaces the node with constants if it is worth it. True if it did.
  bool fold_node(Store& store, NodeId id) {
    const AnyNode node(store, id);
    return can_fold(node) && try_folding(store, id, true, [&](auto& b) { return fold(b, node); });
  }

 private:
  using Kind = Outcome::Kind;

  static constexpr int max_attempts = 20'000;
  static constexpr std::size_t last_positions = 1000;
  static constexpr std::size_t max_depth = 48;
  static constexpr double forced_folding_cost = 100;
  static constexpr std::size_t max_forced_growth = std::size_t{1} << 28U;

  /// A node to place or only to price, at a cost of no more than `bound`.
  struct Task {
    Store& store;
    NodeId id;
    Tier tiers;
    bool commits;
    double bound = any_cost;

    [[nodiscard]] AnyNode node() const { return {store, id}; }
  };

  Outcome settle(const Task& task) {
    const auto broken = violation(task.node());
    return broken ? settle_illegal(task, *broken) : Outcome{Kind::placed, cost(task.node())};
  }

  /// A node of the graph itself is priced apart from those that routes emit, since no circle has narrowed its choice.
  Outcome settle_illegal(const Task& task, const Violation& broken) {
    const bool is_top = memory_.depth() == 0;
    if (is_top) first_new_ = task.store.node_limit();
    const CacheKey likeness(task.node(), first_new_);
    const std::string key = cat(likeness.text, int{task.tiers}, is_top);
    const bool is_comparable = task.node().body_count() == 0 && task.node().opaque() == nullptr;
    const SearchMemory::Choice* known = is_comparable ? memory_.choice(key) : nullptr;
    if ((is_comparable && memory_.is_on_path(likeness.text)) || memory_.depth() > max_depth)
      return {Kind::circular, 0, broken.text(), "that goes in a circle"};
    if (known != nullptr && !task.commits && !is_top) return {Kind::placed, known->cost};
    if (const Outcome* failed = known == nullptr ? memory_.failure(key, task.bound) : nullptr) return *failed;

    // Each node that a large decomposition emits has a budget of its own.
    const bool owns_budget = task.commits || memory_.depth() <= 1;
    if (owns_budget) attempts_left_ = max_attempts;
    memory_.enter(is_comparable ? likeness.text : std::string());
    std::optional<Way> chosen = known != nullptr ? std::optional(known->way) : std::nullopt;
    Outcome outcome = chosen ? follow(task, *chosen) : Outcome{Kind::stuck};
    if (!outcome) outcome = search(task, broken, chosen);
    memory_.leave(outcome || outcome.kind == Kind::over_budget);

    if (is_comparable && outcome && chosen) memory_.remember(key, {*chosen, outcome.cost});
    if (is_comparable && !outcome && !is_top && (owns_budget || attempts_left_ > 0))
      memory_.remember(key, outcome, task.bound, likeness.omits_weights);
    return outcome;
  }

  /// The first tier that has a way decides.
  Outcome search(const Task& task, const Violation& broken, std::optional<Way>& chosen) {
    std::vector<Outcome> failures;
    chosen.reset();
    for (std::size_t tier = 0; tier < task.tiers; ++tier) {
      Outcome outcome = choose(task, ways_of(task.node(), broken, tier), chosen, failures);
      if (outcome || outcome.kind == Kind::over_budget) return outcome;
    }
    // A large constant is better than a refusal, and worse than a route that needs none.
    const auto fold_anyway = [&](auto& b) { return fold_to_constants(b, task.node(), max_forced_growth); };
    if (can_fold(task.node()) && try_folding(task.store, task.id, task.commits, fold_anyway))
      return {Kind::placed, forced_folding_cost};
    return sum_up_failures(broken, std::move(failures));
  }

  Outcome choose(const Task& task, std::vector<Way> ways, std::optional<Way>& chosen, std::vector<Outcome>& failures) {
    while (!ways.empty()) {
      const bool commits_at_once = task.commits && ways.size() == 1;
      const Way* best = nullptr;
      Outcome result{Kind::stuck};
      for (const Way& way : ways) {
        if (best != nullptr && best->route == nullptr && way.route == nullptr && !has_costs_by_dtype(task.node()))
          continue;
        const double tie = best != nullptr && way.position < best->position ? 1e-9 : -1e-9;
        const double bound = best != nullptr ? result.cost + tie : task.bound;
        Outcome outcome = follow({task.store, task.id, task.tiers, commits_at_once, bound}, way);
        if (outcome) best = &way;
        if (outcome || (best == nullptr && outcome.kind == Kind::over_budget))
          result = std::move(outcome);
        else if (!outcome.reason.empty())
          note_failure(way, std::move(outcome), failures);
      }
      if (best == nullptr) return result;
      if (task.commits && !commits_at_once) result = follow(task, *best);
      if (result) {
        chosen = *best;
        return result;
      }
      // It was priced by a node that only looked alike.
      note_failure(*best, std::move(result), failures);
      ways.erase(ways.begin() + (best - ways.data()));
    }
    return {Kind::stuck};
  }

  [[nodiscard]] bool has_costs_by_dtype(const AnyNode& node) const {
    return find_entry(node) != nullptr && !find_entry(node)->cost.by_dtype.empty();
  }

  static void note_failure(const Way& way, Outcome outcome, std::vector<Outcome>& failures) {
    if (way.position >= last_positions && outcome.kind != Kind::stuck) return;  // other shapes were only a long shot
    const std::string name = way.route != nullptr ? way.route->info.name + ": " : cat(cast_around, ": ");
    outcome.reason = name + outcome.reason;
    const auto is_same = [&](const Outcome& earlier) { return earlier.reason.starts_with(name); };
    if (!any_of(failures, is_same)) failures.push_back(std::move(outcome));
  }

  /// The routes of an op that the target has never heard of are its meaning, if it has one.
  std::span<const LoweringPattern> routes_of(const AnyNode& node, std::size_t tier) {
    if (const OpEntry* entry = find_entry(node)) return entry->routes[tier];
    const OpDescriptor& row = *Access::data(node).descriptor;
    if (tier != general_tier || row.reference == nullptr) return {};
    const RuleInfo info{cat("Decomposition<", row.schema->name, ">"), Accuracy::rounding, Step::decomposed};
    return {&meaning_routes_.try_emplace(row.id, LoweringPattern{info, row.id, row.reference}).first->second, 1};
  }

  /// The most promising come first. Casts compete with the routes that are not the target's own.
  std::vector<Way> ways_of(const AnyNode& node, const Violation& broken, std::size_t tier) {
    std::vector<Way> ways;
    // Other shapes help only an op that the target has in some form, and lose every tie.
    const bool shapes_may_help = (broken.cause != Violation::Cause::op && broken.cause != Violation::Cause::dtype) ||
                                 !routes_of(node, mapping_tier).empty() || !routes_of(node, target_tier).empty();
    for (const LoweringPattern& route : routes_of(node, tier)) {
      const bool only_reshapes = tier == shipped_tier && keeps_its_op(route);
      if (only_reshapes && !shapes_may_help) continue;
      ways.push_back({.route = &route, .position = ways.size() + (only_reshapes ? last_positions : 0)});
    }
    sort_by(ways,
            [&](const Way& a, const Way& b) { return estimates_.likely(*a.route) < estimates_.likely(*b.route); });
    if (tier != shipped_tier && (tier != general_tier || ways.empty())) return ways;

    const bool is_mapped = !routes_of(node, mapping_tier).empty();
    if (broken.cause == Violation::Cause::dtype || broken.cause == Violation::Cause::opset || is_mapped) {
      for (CastPlan& plan : lossless_plans(node)) ways.push_back({.plan = std::move(plan), .position = ways.size()});
      put_first(ways, [](const Way& way) { return way.route == nullptr; });
    }
    if (auto plan = single_precision_plan(node))
      ways.push_back({.plan = std::move(*plan), .may_decompose = true, .position = ways.size()});
    return ways;
  }

  /// A failure without a reason is not worth telling.
  Outcome follow(const Task& task, const Way& way) {
    const AnyNode node = task.node();
    const RuleInfo& info = way.route != nullptr ? way.route->info : only(Work::measures, node) ? moving_ : casting_;
    if (way.route == nullptr && !casting_.is_enabled(options_)) return {Kind::disabled};
    if (!info.is_enabled(options_)) {
      const bool is_approximate = info.accuracy == Accuracy::approximate;
      return {Kind::disabled, 0, is_approximate ? "it is approximate, and must be allowed by name" : "it is skipped"};
    }
    if (!memory_.take(way.route)) return {Kind::circular, 0, "it goes in a circle"};
    if (!task.commits && --attempts_left_ < 0)
      return {Kind::stuck, 0, cat("the search stopped after ", max_attempts, " attempts")};

    Attempt attempt(task.store, {task.id}, info);
    NodeId inner = boundary;
    auto refusal = attempt.build([&](BuilderBase& builder) {
      return way.route != nullptr ? way.route->apply(builder, node) : cast_around_node(builder, node, way.plan, inner);
    });
    if (refusal) return {Kind::refused, 0, way.route != nullptr ? std::move(*refusal) : std::string()};
    if (way.route != nullptr) attempt.record().unchecked = is_own_yardstick(attempt, *way.route);
    for (const NodeId id : attempt.new_nodes()) {
      if (!task.store.node(id).erased) fold_node(task.store, id);
    }
    if (way.route == nullptr && !way.may_decompose && !task.store.node(inner).erased &&
        !is_legal_or_mapped(task.store, inner))
      return {Kind::refused};
    Outcome outcome = settle_all(task, attempt.new_nodes());
    if (task.commits && outcome) attempt.commit();
    if (way.may_decompose) outcome.reason.clear();
    return outcome;
  }

  bool is_legal_or_mapped(Store& store, NodeId id) {
    const AnyNode node(store, id);
    return !violation(node) || (!routes_of(node, mapping_tier).empty() && settle({store, id, target_tier, false}));
  }

  /// The routes that lower a rank look through the nodes before, where the rank between them is over 4.
  [[nodiscard]] bool may_go_with_its_users(const AnyNode& node) const {
    const Value y = node.output();
    if (node.output_count() != 1 || !y || !y.has_rank() || y.rank() <= 4) return false;
    const std::vector<AnyNode> users = y.users();
    const auto is_too_high = [&](const AnyNode& user) {
      const auto broken = violation(user);
      return broken && broken->cause != Violation::Cause::dtype && broken->cause != Violation::Cause::opset;
    };
    return users.size() == y.use_count() && all_of(users, is_too_high);
  }

  /// Places the nodes that a way has emitted. The legal ones are counted first, which may be enough to give up.
  Outcome settle_all(const Task& task, const std::vector<NodeId>& ids) {
    Store& store = task.store;
    std::vector<std::pair<NodeId, Violation>> illegal;
    double total = 0;
    for (const NodeId id : ids) {
      if (store.node(id).erased || (store.is_body() && fold_node(store, id))) continue;
      for (const BodyData& body : store.node(id).bodies) {
        Outcome inner =
            settle_all({*body.store, boundary, task.tiers, task.commits, task.bound - total}, body.store->node_ids());
        if (!inner) return inner;
        total += inner.cost;
      }
      auto broken = violation(AnyNode(store, id));
      total += broken ? estimates_.least(store.node(id).descriptor->id) : cost(AnyNode(store, id));
      if (broken) illegal.emplace_back(id, std::move(*broken));
    }
    // In pricing, the order is free: what is likeliest to fail goes first.
    const auto is_doubtful = [&](const auto& each) {
      return !estimates_.reaches(store.node(each.first).descriptor->id);
    };
    if (!task.commits) put_first(illegal, is_doubtful);

    std::vector<std::pair<NodeId, Outcome>> left_to_users;
    for (const auto& [id, broken] : illegal) {
      if (total > task.bound) break;
      total -= estimates_.least(store.node(id).descriptor->id);
      if (store.node(id).erased || (task.commits && fold_node(store, id))) continue;
      const std::string op = AnyNode(store, id).op_name();
      const Task next{store, id, task.tiers, task.commits, task.bound - total};
      const Outcome outcome = task.commits ? settle(next) : settle_illegal(next, broken);
      if (outcome.kind == Kind::over_budget) return {Kind::over_budget};
      if (outcome) {
        total += outcome.cost;
        continue;
      }
      Outcome failure{outcome.kind, 0, cat("it needs ", op, " (", outcome.short_reason, ")")};
      if (!may_go_with_its_users(AnyNode(store, id))) return failure;
      left_to_users.emplace_back(id, std::move(failure));
    }
    for (const auto& [id, failure] : left_to_users) {
      if (task.commits && !store.node(id).erased) return failure;
    }
    return total > task.bound ? Outcome{Kind::over_budget} : Outcome{Kind::placed, total};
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

  const RuleOptions& options_;
  Estimates estimates_;
  RuleInfo folding_ = rule_info<rules::FoldConstants>(Step::simplified);
  RuleInfo casting_{std::string(cast_around), Accuracy::rounding, Step::decomposed};
  RuleInfo moving_{std::string(cast_around_move), Accuracy::exact, Step::decomposed};
  std::unordered_map<OpId, LoweringPattern> meaning_routes_;
  SearchMemory memory_;
  NodeId first_new_ = 0;
  int attempts_left_ = 0;
};

}  // namespace opmap::detail
