#pragma once

// The search for the cheapest chain of lowering patterns.

#include <algorithm>
#include <unordered_map>

#include "opmap/lower/detail/cache_key.hpp"
#include "opmap/lower/detail/legality.hpp"
#include "opmap/lower/detail/search_memory.hpp"
#include "opmap/rewrite/detail/driver.hpp"

namespace opmap::detail {

/// Replaces the nodes that a target does not take. A node's alternatives are priced by building them and pricing what
/// they emit, with the best price so far as a bound; nodes with one cache key are priced once. Then only the cheapest
/// is built for good.
class Legalizer : public Legality {
 public:
  /// How much of the lowering is put off, so that passes work on standard ops. What is put off counts as done.
  enum class Deferred : std::uint8_t { nothing, mappings_of_casts, mappings, forms_and_mappings };

  using Refused = FunctionRef<void(const AnyNode& node, const Outcome& failure)>;
  using Skips = FunctionRef<bool(const AnyNode& node)>;

  /// `opset` 0 sets no limit. `watch` gets the misses of the patterns that it asks about.
  Legalizer(const TargetTable& target, int opset, int old_opset, const RuleOptions& options, Watch* watch = nullptr)
      : Legality(target, opset, old_opset),
        options_(options),
        estimates_(target, options),
        watch_(watch),
        anchors_(anchors_of(target)) {}

  void defer(Deferred deferred) { deferred_ = deferred; }
  [[nodiscard]] bool has_deferred() const { return has_deferred_; }

  /// Call this when what is legal has changed.
  void forget_prices() { memory_ = {}; }

  /// Lowers every node that it can, in subgraphs too, but for those that it `skips`. Calls `refused` for the others.
  void run(Store& store, Refused refused, Skips skips) {
    for (const NodeId id : store.node_ids()) {
      if (store.node(id).erased || skips({store, id}) || why_kept_on_host({store, id})) continue;
      for (const BodyData& body : store.node(id).bodies) run(*body.store, refused, skips);
      const Outcome outcome = settle({store, id, tier_count, true});
      if (!outcome) refused(AnyNode(store, id), outcome);
    }
  }

  void run(Store& store) {
    run(store, [](const AnyNode&, const Outcome&) {}, [](const AnyNode&) { return false; });
  }

  /// Why the node is neither legal, nor will be once what is put off has been done. Changes nothing.
  std::optional<std::string> why_unsupported(const AnyNode& node) {
    if (auto reason = why_kept_on_host(node)) return reason;
    const auto violated = violation(node);
    if (!violated || !may_defer(node)) return violated ? std::optional(violated->text()) : std::nullopt;
    auto& store = const_cast<Store&>(Access::store(node));  // pricing leaves it as it was
    Outcome outcome = price_deferred({store, node.id(), tier_count, false}, *violated);
    return outcome ? std::nullopt : std::optional(std::move(outcome.reason));
  }

  /// Why the node is neither legal nor can be made so by the patterns of the tiers before `tiers`. Changes nothing.
  std::optional<std::string> why_unplaceable(Store& store, NodeId id, Tier tiers) {
    if (auto reason = why_kept_on_host({store, id})) return reason;
    Outcome outcome = settle({store, id, tiers, false});
    return outcome ? std::nullopt : std::optional(std::move(outcome.reason));
  }

  /// False if its op has no chain of patterns into the target, as far as their `emits` tell.
  [[nodiscard]] bool op_reaches_target(const AnyNode& node) const {
    return estimates_.reaches(Access::data(node).descriptor->id);
  }

  /// Replaces the node with constants if it is worth it. True if it did.
  bool fold_node(Store& store, NodeId id) { return try_folding({store, id, tier_count, true}, 0); }

 private:
  using Kind = Outcome::Kind;

  static constexpr int max_attempts = 20'000;
  static constexpr std::size_t max_depth = 48;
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

  /// The ops with layouts at their ports, and those that are mapped onto them. The choice of layouts starts from those
  /// ports, so these mappings are not put off.
  static std::vector<OpId> anchors_of(const TargetTable& target) {
    std::vector<OpId> anchors;
    for (const OpDescriptor* op : target.custom_ops) {
      if (layouts::has_layouts(*op->schema)) anchors.push_back(op->id);
    }
    for (std::size_t k = 0; k < anchors.size(); ++k) {
      const auto emits_it = [&](const LoweringPattern& mapping) { return is_in(mapping.emits, anchors[k]); };
      for (const auto& [op, entry] : target.ops) {
        if (any_of(entry.patterns[mapping_tier], emits_it) && !is_in(anchors, op)) anchors.push_back(op);
      }
    }
    return anchors;
  }

  [[nodiscard]] bool may_defer(const AnyNode& node) const {
    if (deferred_ == Deferred::nothing || (deferred_ == Deferred::mappings_of_casts && !node.is<ops::Cast>()))
      return false;
    const OpEntry* entry = find_entry(node);
    if (entry == nullptr || is_in(anchors_, Access::data(node).descriptor->id)) return false;
    return !entry->patterns[mapping_tier].empty() ||
           (deferred_ == Deferred::forms_and_mappings && !entry->patterns[form_tier].empty());
  }

  Outcome price_deferred(const Task& task, const Violation& violated) {
    const Tier tiers = deferred_ == Deferred::forms_and_mappings ? target_tier : form_tier;
    Outcome outcome = settle_illegal({task.store, task.id, std::min(task.tiers, tiers), false, task.bound}, violated);
    has_deferred_ = has_deferred_ || outcome;
    return outcome;
  }

  Outcome settle(const Task& task) {
    const auto violated = violation(task.node());
    if (!violated) return {Kind::placed, cost(task.node())};
    if (task.commits && may_defer(task.node())) {
      if (Outcome later = price_deferred(task, *violated)) return later;
    }
    return settle_illegal(task, *violated);
  }

  /// A node of the graph itself is priced apart from those that patterns emit, since no circle has narrowed its choice.
  Outcome settle_illegal(const Task& task, const Violation& violated) {
    ProgressScope::go_on();
    const bool is_top = memory_.depth() == 0;
    if (is_top) first_new_ = task.store.node_limit();
    CacheKey cache_key(task.node(), first_new_);
    // Another form of a node may differ only in how its inputs are computed.
    if (violation_of_mapping(task.node())) cache_key.text += '!';
    const std::string key = cat(cache_key.text, int{task.tiers}, is_top);
    const bool is_comparable = task.node().body_count() == 0 && task.node().opaque() == nullptr;
    const SearchMemory::Choice* known = is_comparable ? memory_.choice(key) : nullptr;
    if ((is_comparable && memory_.is_on_path(cache_key.text)) || memory_.depth() > max_depth)
      return {Kind::circular, 0, violated.text(), "that goes in a circle"};
    if (known != nullptr && !task.commits && !is_top) return {Kind::placed, known->cost};
    if (const Outcome* failed = known == nullptr ? memory_.failure(key, task.bound) : nullptr) return *failed;

    // Each node that a large decomposition emits has a budget of its own.
    const bool owns_budget = task.commits || memory_.depth() <= 1;
    if (owns_budget) attempts_left_ = max_attempts;
    memory_.enter(is_comparable ? cache_key.text : std::string());
    const std::vector<NearestMiss*> explained = task.commits ? misses_for(task.node()) : std::vector<NearestMiss*>();
    const std::string label = explained.empty() ? "" : task.node().label();
    std::optional<Alternative> chosen = known != nullptr ? std::optional(known->alternative) : std::nullopt;
    Outcome outcome = chosen ? follow(task, *chosen) : Outcome{Kind::stuck};
    if (!outcome) outcome = search(task, violated, chosen);
    memory_.leave(outcome || outcome.kind == Kind::over_budget);

    if (outcome && chosen) explain_choice(explained, label, *chosen);
    if (is_comparable && outcome && chosen) memory_.remember(key, {*chosen, outcome.cost});
    if (is_comparable && !outcome && !is_top && (owns_budget || attempts_left_ > 0))
      memory_.remember(key, outcome, task.bound, cache_key.omits_weights);
    return outcome;
  }

  /// The first tier that has a solution decides.
  Outcome search(const Task& task, const Violation& violated, std::optional<Alternative>& chosen) {
    Diagnosis diagnosis;
    chosen.reset();
    const AnyNode node = task.node();
    for (std::size_t each = 0; each < task.tiers; ++each) {
      const auto tier = static_cast<Tier>(each);
      auto alternatives =
          rank_alternatives(node, violated, find_entry(node), tier, patterns_of(node, tier), estimates_);
      Outcome outcome = choose(task, std::move(alternatives), chosen, diagnosis);
      if (outcome || outcome.kind == Kind::over_budget) return outcome;
    }
    if (try_folding(task, max_forced_growth)) return {Kind::placed, forced_folding_cost};
    return std::move(diagnosis).sum_up(node, violated);
  }

  Outcome choose(const Task& task, std::vector<Alternative> alternatives, std::optional<Alternative>& chosen,
                 Diagnosis& diagnosis) {
    const OpEntry* entry = find_entry(task.node());
    const bool casts_differ_in_cost = entry != nullptr && !entry->cost.by_dtype.empty();
    while (!alternatives.empty()) {
      const bool commits_at_once = task.commits && alternatives.size() == 1;
      const Alternative* best = nullptr;
      Outcome result{Kind::stuck};
      for (const Alternative& each : alternatives) {
        if (best != nullptr && best->pattern == nullptr && each.pattern == nullptr && !casts_differ_in_cost) continue;
        const double tie = best != nullptr && each.wins_tie_with(*best) ? 1e-9 : -1e-9;
        const double bound = best != nullptr ? result.cost + tie : task.bound;
        Outcome outcome = follow({task.store, task.id, task.tiers, commits_at_once, bound}, each);
        if (outcome) best = &each;
        if (outcome || (best == nullptr && outcome.kind == Kind::over_budget))
          result = std::move(outcome);
        else
          note_failure(task, each, std::move(outcome), diagnosis);
      }
      if (best == nullptr) return result;
      if (task.commits && !commits_at_once) result = follow(task, *best);
      if (result) {
        chosen = *best;
        return result;
      }
      // It was priced by a node that only had the same cache key.
      note_failure(task, *best, std::move(result), diagnosis);
      alternatives.erase(alternatives.begin() + (best - alternatives.data()));
    }
    return {Kind::stuck};
  }

  void note_failure(const Task& task, const Alternative& alternative, Outcome outcome, Diagnosis& diagnosis) const {
    const bool is_watched = watch_ != nullptr && alternative.pattern != nullptr && !outcome.reason.empty();
    if (NearestMiss* miss = is_watched ? watch_->miss_of(alternative.pattern->info.name) : nullptr)
      miss->offer(task.commits ? 3 : 1, task.node(), outcome.reason);
    diagnosis.note(alternative, std::move(outcome));
  }

  /// Those of the patterns for its op that are to be explained.
  [[nodiscard]] std::vector<NearestMiss*> misses_for(const AnyNode& node) const {
    std::vector<NearestMiss*> misses;
    const OpEntry* entry = watch_ != nullptr && !watch_->misses.empty() ? find_entry(node) : nullptr;
    for (std::size_t tier = 0; entry != nullptr && tier < tier_count; ++tier) {
      for (const LoweringPattern& pattern : entry->patterns[tier]) {
        if (NearestMiss* miss = watch_->miss_of(pattern.info.name)) misses.push_back(miss);
      }
    }
    return misses;
  }

  void explain_choice(const std::vector<NearestMiss*>& misses, const std::string& label,
                      const Alternative& chosen) const {
    if (misses.empty()) return;
    const std::string name = chosen.pattern != nullptr ? chosen.pattern->info.name : std::string(cast_around);
    for (NearestMiss* miss : misses) {
      if (miss != watch_->miss_of(name) && miss->is_beaten_by(0))
        *miss = {0, name + " comes first, or costs less", label};
    }
  }

  /// An op that the target has never heard of has only its reference decomposition, if that.
  std::span<const LoweringPattern> patterns_of(const AnyNode& node, Tier tier) {
    if (const OpEntry* entry = find_entry(node)) return entry->patterns[tier];
    const OpDescriptor& op = *Access::data(node).descriptor;
    if (tier != general_tier || op.reference == nullptr) return {};
    const RuleInfo info{cat("Decomposition<", op.schema->name, ">"), Accuracy::rounding, Step::decomposed};
    return {&references_.try_emplace(op.id, LoweringPattern{info, op.id, op.reference}).first->second, 1};
  }

  /// A failure without a reason is not worth telling.
  Outcome follow(const Task& task, const Alternative& alternative) {
    const AnyNode node = task.node();
    const LoweringPattern* pattern = alternative.pattern;
    const RuleInfo& casting = only(Work::measures, node) ? moving_ : casting_;
    const RuleInfo& info = pattern != nullptr ? pattern->info : casting;
    if (pattern == nullptr && !casting_.is_enabled(options_)) return {Kind::disabled};
    if (!info.is_enabled(options_)) {
      const bool is_approximate = info.accuracy == Accuracy::approximate;
      return {Kind::disabled, 0, is_approximate ? "it is approximate, and must be allowed by name" : "it is skipped"};
    }
    if (const auto unfit = alternative.tier == mapping_tier ? violation_of_mapping(node) : std::nullopt)
      return {Kind::refused, 0, unfit->text()};
    if (!memory_.take(pattern)) return {Kind::circular, 0, "it goes in a circle"};
    if (!task.commits && --attempts_left_ < 0)
      return {Kind::stuck, 0, cat("the search stopped after ", max_attempts, " attempts")};

    Attempt attempt(task.store, {task.id}, info);
    NodeId between_casts = boundary;
    auto refusal = attempt.build([&](BuilderBase& builder) {
      return pattern != nullptr ? pattern->apply(builder, node)
                                : cast_around_node(builder, node, alternative.plan, between_casts);
    });
    if (refusal) return {Kind::refused, 0, pattern != nullptr ? std::move(*refusal) : std::string()};
    if (pattern != nullptr) attempt.record().unchecked = is_own_reference(attempt, *pattern);
    const bool widens_weight = node.step() == Step::retyped && alternative.tier == mapping_tier && can_fold(node);
    for (const NodeId id : attempt.new_nodes()) {
      if (!task.store.node(id).erased && !widens_weight) fold_node(task.store, id);
    }

    // Other dtypes and another form serve only to get the op itself taken.
    if (pattern == nullptr && !alternative.may_decompose && !is_legal_or_mapped(task.store, between_casts))
      return {Kind::refused};
    const std::vector<NodeId> added = attempt.new_nodes();
    if (alternative.tier == form_tier && !added.empty() && !is_legal_or_mapped(task.store, new_form(task, added)))
      return {Kind::refused};

    Outcome outcome = settle_all(task, added);
    if (task.commits && outcome) attempt.commit();
    if (alternative.may_decompose) outcome.reason.clear();
    return outcome;
  }

  /// The last of a form's nodes that has the op of the old one, or else its last.
  static NodeId new_form(const Task& task, const std::vector<NodeId>& added) {
    const auto has_same_op = [&](NodeId id) {
      return task.store.node(id).descriptor == task.store.node(task.id).descriptor;
    };
    const auto found = std::find_if(added.rbegin(), added.rend(), has_same_op);
    return found != added.rend() ? *found : added.back();
  }

  bool is_legal_or_mapped(Store& store, NodeId id) {
    const AnyNode node(store, id);
    if (store.node(id).erased || !violation(node)) return true;
    const bool has_patterns = !patterns_of(node, mapping_tier).empty() || !patterns_of(node, form_tier).empty();
    if (!has_patterns) return false;
    const Outcome outcome = settle({store, id, target_tier, false});
    return outcome && (!can_fold(node) || outcome.cost < forced_folding_cost);
  }

  /// The patterns that lower a rank look through the nodes before, where the rank between them is over 4.
  [[nodiscard]] bool may_go_with_its_users(const AnyNode& node) const {
    const Value y = node.output();
    if (node.output_count() != 1 || !y || !y.has_rank() || y.rank() <= 4) return false;
    const std::vector<AnyNode> users = y.users();
    const auto is_too_high = [&](const AnyNode& user) {
      const auto violated = violation(user);
      return violated && violated->cause != Violation::Cause::dtype && violated->cause != Violation::Cause::opset;
    };
    return users.size() == y.use_count() && all_of(users, is_too_high);
  }

  /// Places the nodes that an alternative has emitted. The legal ones are counted first, which may be enough to give
  /// up.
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
      auto violated = violation(AnyNode(store, id));
      total += violated ? estimates_.least(store.node(id).descriptor->id) : cost(AnyNode(store, id));
      if (violated) illegal.emplace_back(id, std::move(*violated));
    }
    // In pricing, the order is free: what is likeliest to fail goes first.
    const auto is_doubtful = [&](const auto& each) {
      return !estimates_.reaches(store.node(each.first).descriptor->id);
    };
    if (!task.commits) put_first(illegal, is_doubtful);

    std::vector<std::pair<NodeId, Outcome>> left_to_users;
    for (const auto& [id, violated] : illegal) {
      if (total > task.bound) break;
      total -= estimates_.least(store.node(id).descriptor->id);
      if (store.node(id).erased || (task.commits && fold_node(store, id))) continue;
      const std::string op = AnyNode(store, id).op_name();
      const Task next{store, id, task.tiers, task.commits, task.bound - total};
      const Outcome outcome = task.commits ? settle(next) : settle_illegal(next, violated);
      if (outcome.kind == Kind::over_budget) return {Kind::over_budget};
      if (outcome) {
        total += outcome.cost;
        continue;
      }
      Outcome failure = failure_for_want_of(op, outcome);
      if (!may_go_with_its_users(AnyNode(store, id))) return failure;
      left_to_users.emplace_back(id, std::move(failure));
    }
    for (const auto& [id, failure] : left_to_users) {
      if (task.commits && !store.node(id).erased) return failure;
    }
    return total > task.bound ? Outcome{Kind::over_budget} : Outcome{Kind::placed, total};
  }

  bool try_folding(const Task& task, std::size_t forced_growth) {
    if (!can_fold(task.node()) || !folding_.is_enabled(options_)) return false;
    Attempt attempt(task.store, {task.id}, folding_);
    const bool folds = !attempt.build([&](BuilderBase& b) { return fold_to_constants(b, task.node(), forced_growth); });
    if (folds && task.commits) attempt.commit();
    return folds;
  }

  const RuleOptions& options_;
  Estimates estimates_;
  Watch* watch_;
  std::vector<OpId> anchors_;
  Deferred deferred_ = Deferred::nothing;
  bool has_deferred_ = false;
  RuleInfo folding_{"FoldConstants", Accuracy::exact, Step::simplified};
  RuleInfo casting_{std::string(cast_around), Accuracy::rounding, Step::decomposed};
  RuleInfo moving_{std::string(cast_around_move), Accuracy::exact, Step::decomposed};
  std::unordered_map<OpId, LoweringPattern> references_;
  SearchMemory memory_;
  NodeId first_new_ = 0;
  int attempts_left_ = 0;
};

}  // namespace opmap::detail
