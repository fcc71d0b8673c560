#pragma once

#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/eval/detail/folding_budget.hpp"
#include "opmap/rewrite/detail/attempt.hpp"
#include "opmap/rewrite/detail/matcher.hpp"

namespace opmap::detail {

/// What the drivers of one conversion share.
struct Watch {
  std::size_t rewrites_left = std::numeric_limits<std::size_t>::max();
  std::string last_rewrite{};                   ///< Set when none is left.
  std::map<std::string, NearestMiss> misses{};  ///< Kept for the rules that have an entry.

  [[nodiscard]] NearestMiss* miss_of(const std::string& rule) {
    if (misses.empty()) return nullptr;
    const auto found = misses.find(rule);
    return found != misses.end() ? &found->second : nullptr;
  }
};

/// Applies rules until none fires. It sweeps in execution order, and goes on from a replacement's first node, so one
/// sweep carries a change all the way down. Another is needed only where a value has lost a use.
class Driver {
 public:
  /// Judges a finished replacement, and returns why it must be dropped, if so.
  using Vet = std::function<std::optional<std::string>(Attempt&, const RuleDescriptor&)>;

  /// The rules of a node are tried in their order.
  Driver(std::vector<RuleDescriptor> rules, RuleOptions options, Watch& watch, Vet vet = {})
      : rules_(std::move(rules)), options_(std::move(options)), vet_(std::move(vet)), watch_(watch) {
    for (const RuleDescriptor& rule : rules_) {
      if (!rule.info.is_enabled(options_)) continue;
      std::vector<OpId> roots;
      if (list_root_ops(rule.pattern, roots)) {
        for (const OpId op : roots) by_root_.try_emplace(op, on_any_root_).first->second.push_back(&rule);
      } else {
        on_any_root_.push_back(&rule);
        for (auto& [op, rooted] : by_root_) rooted.push_back(&rule);
      }
    }
  }

  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  ~Driver() = default;

  /// The graph must hold no dead code. Returns why it stopped early, if it did; the graph is right either way.
  std::optional<std::string> run(Store& store) {
    if (by_root_.empty() && on_any_root_.empty()) return std::nullopt;
    std::size_t node_count = 0;
    for_each_store(store, [&](const Store& each) { node_count += each.node_limit(); });
    budget_ = rewrites_ + (max_rewrites_per_node * node_count);
    for (std::size_t sweeps = 0; sweeps < max_sweeps && rewrites_ < budget_; ++sweeps) {
      const std::size_t before = rewrites_;
      sweep(store);
      if (rewrites_ == before || watch_.rewrites_left == 0) return std::nullopt;
    }
    return cat("rewriting stopped after ", rewrites_, " steps without settling; the last rule to fire was ",
               last_rule_);
  }

  [[nodiscard]] std::size_t rewrites() const { return rewrites_; }

 private:
  static constexpr std::size_t max_rewrites_per_node = 64;
  static constexpr std::size_t max_sweeps = 32;
  static constexpr std::size_t guard_progress = 1U << 20U;  ///< A guard comes after every step of a pattern.

  void sweep(Store& store) {
    std::vector<bool> stale;  // nodes whose inputs have changed, or are better known
    const auto mark_stale = [&](NodeId id) {
      if (id >= stale.size()) stale.resize(store.node_limit());
      stale[id] = true;
    };
    std::vector<std::shared_ptr<void>> memories(rules_.size());
    const RuleDescriptor* rule = nullptr;
    void* memory = nullptr;
    NodeId resume = boundary;
    Matcher matcher(store,
                    [&](const MatchData& match) { return try_rule(store, *rule, memory, match, resume, mark_stale); });
    const auto fires = [&](const std::vector<const RuleDescriptor*>& rules, NodeId id) {
      return any_of(rules, [&](const RuleDescriptor* each) {
        rule = each;
        try {
          std::shared_ptr<void>& own = memories[static_cast<std::size_t>(rule - rules_.data())];
          if (!own && rule->make_memory != nullptr) own = rule->make_memory(Graph<>(store));
          memory = own ? own.get() : rule->state.get();
          NearestMiss* miss = watch_.miss_of(rule->info.name);
          const bool is_hopeless =
              miss == nullptr && rule->applies != nullptr && !rule->applies(AnyNode(store, id), memory);
          return !is_hopeless && matcher.search(rule->pattern, id, miss);
        } catch (const RuleFault&) {
          throw;
        } catch (const Error& error) {
          throw error.within(cat("the rule ", rule->info.name, " at ", AnyNode(store, id).label()));
        } catch (...) {
          rethrow_naming("the rule " + rule->info.name, AnyNode(store, id));
        }
      });
    };

    for (const ValueId capture : store.captures()) {
      for (const Use use : store.value(capture).uses) mark_stale(use.node);
    }
    for (NodeId id = store.node(boundary).next; id != boundary && rewrites_ < budget_;) {
      const NodeData& node = store.node(id);
      ProgressScope::go_on();
      const bool bodies_changed = sweep_bodies(store, id);
      if ((bodies_changed || (id < stale.size() && stale[id])) &&
          (refine_results(store, id) || may_carry_sizes(AnyNode(store, id)))) {
        for (const ValueId output : node.outputs) {
          if (output == no_value) continue;
          for (const Use use : store.value(output).uses) mark_stale(use.node);
        }
      }
      const auto rooted = by_root_.find(node.descriptor->id);
      const bool fired =
          watch_.rewrites_left > 0 && fires(rooted != by_root_.end() ? rooted->second : on_any_root_, id);
      id = fired ? resume : node.next;
    }
  }

  /// Shape rules look through lists of floats, whose own types do not show that anything has changed.
  static bool may_carry_sizes(const AnyNode& node) {
    const Value result = node.output();
    return result && is_float(result.dtype()) && result.has_rank() && result.rank() <= 1;
  }

  bool sweep_bodies(Store& store, NodeId id) {
    if (store.node(id).bodies.empty()) return false;
    const std::size_t before = rewrites_;
    update_captures(store, id);
    for (const BodyData& body : store.node(id).bodies) sweep(*body.store);
    if (rewrites_ != before) release_unused_captures(store, id);
    return rewrites_ != before;
  }

  template <class MarkStale>
  bool try_rule(Store& store, const RuleDescriptor& rule, void* memory, const MatchData& match, NodeId& resume,
                const MarkStale& mark_stale) {
    std::vector<NodeId> matched;
    matched.reserve(match.nodes.size());
    for (const auto& node : match.nodes) matched.push_back(node.id);
    Attempt attempt(store, std::move(matched), rule.info);
    auto refusal = attempt.build([&](BuilderBase& builder) { return rule.apply(builder, match, options_, memory); });
    const bool was_built = !refusal;
    if (was_built && vet_) refusal = vet_(attempt, rule);
    if (refusal) {
      if (NearestMiss* miss = watch_.miss_of(rule.info.name)) {
        const std::size_t hopeful = rule.applies == nullptr || rule.applies(attempt.root(), memory) ? 1 : 0;
        miss->offer(guard_progress + hopeful + (was_built ? 1 : 0), attempt.root(), std::move(*refusal));
      }
      return false;
    }
    const std::vector<NodeId> added = attempt.new_nodes();
    resume = added.empty() ? store.node(attempt.root().id()).next : added[0];
    if (--watch_.rewrites_left == 0) watch_.last_rewrite = cat(rule.info.name, " on ", attempt.root().label());
    for (const NodeId user : attempt.commit()) mark_stale(user);
    while (store.node(resume).erased) resume = store.node(resume).next;  // a further result's node
    ++rewrites_;
    last_rule_ = rule.info.name;
    return true;
  }

  std::vector<RuleDescriptor> rules_;
  RuleOptions options_;
  Vet vet_;
  Watch& watch_;
  std::unordered_map<OpId, std::vector<const RuleDescriptor*>> by_root_;
  std::vector<const RuleDescriptor*> on_any_root_;
  std::size_t rewrites_ = 0;
  std::size_t budget_ = 0;
  std::string_view last_rule_;
};

/// Brings a model into the state that rules count on: it has no dead code, and each node is in canonical form.
inline void prepare_for_rewriting(Module& module) {
  module.context.symbols.stop_recording();
  for_each_store(module.main, [](Store& store) {
    for (const NodeId id : store.node_ids()) normalize_node(store, id);
  });
  remove_dead_code(module.main);
  open_folding_budget(module);
}

}  // namespace opmap::detail
