#pragma once

// Finds nodes that a target takes: one for each end of each limit, and then whatever a random walk shows to be new.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/lower/target.hpp"
#include "opmap/ops/detail/versions/versions.hpp"
#include "opmap/testing/case.hpp"
#include "opmap/testing/detail/cases_build.hpp"
#include "opmap/testing/detail/cases_goals.hpp"
#include "opmap/testing/detail/cases_moves.hpp"

namespace opmap::detail {
namespace cases {

class Search {
 public:
  Search(const TargetTable& target, const OpDescriptor& descriptor, const testing::CaseOptions& options)
      : opset_(std::max(target.opset, 0)),
        rng_(options.seed),
        demands_{descriptor, {}},
        mover_(rng_, demands_),
        maker_(rng_, demands_, target) {
    const OpEntry& entry = target.ops.at(descriptor.id);
    for (const Limit& limit : entry.limits) add_limit(limit, true);
    for (const Limit& limit : options.limits) add_limit(limit, false);
    for (const Limit& limit : target.limits) {
      if (!entry.is_plugin && (limit.kind != Kind::dtype_in || descriptor.id != op_id<ops::Cast>))
        add_limit(limit, false);
    }
    for (std::size_t index = 0; index < port_count(*descriptor.schema); ++index) {
      const Port& port = nth_port(*descriptor.schema, index);
      if (port.arity != Port::Arity::optional || demands_.has(Kind::unused, port)) continue;
      for (const Kind kind : {Kind::static_shape, Kind::unused})
        goals_.push_back({{.kind = kind, .subject = port.name}});
    }
    if (options.example) add_examples(*options.example);
  }

  testing::Cases<AnyOp> run() && {
    for (Draft example : std::vector(starts_)) offer(example);
    if (found_.all.empty() && !find(first_tries)) {
      throw_unsupported("no case was found for ", name(), ": ", why_,
                        starts_.empty() ? "; CaseOptions::example can give a node to start from" : "");
    }
    for (const Goal& goal : goals_) seek(goal);
    demands_.goal.reset();
    for (int walk = 0; walk < walks; ++walk) {
      std::optional<Draft> draft = solve(usual_tries);
      if (draft) offer(*draft);
      for (int step = 0; draft && step < 12; ++step) {
        Draft next = *draft;
        mover_.vary(next);
        if (offer(next)) draft = std::move(next);
      }
    }
    return std::move(found_);
  }

 private:
  static constexpr int first_tries = 6000;
  static constexpr int owed_tries = 2500;
  static constexpr int usual_tries = 300;
  static constexpr int walks = 50;
  static constexpr std::size_t usual_elements = 4096;

  [[nodiscard]] std::string name() const { return qualified_name(demands_.schema().domain, demands_.schema().name); }

  void add_limit(const Limit& limit, bool is_own) {
    if (!limit.holds_at(opset_)) return;
    demands_.limits.push_back(limit);
    add_goals(demands_.descriptor, limit, is_own, goals_);
  }

  void add_examples(const Graph<>& graph) {
    for (const AnyNode& node : graph.nodes()) {
      if (Access::data(node).descriptor->id == demands_.descriptor.id) starts_.push_back(draft_of(node));
    }
    if (starts_.empty()) throw_invalid("the example has no node of ", name());
  }

  static bool is_quick(const AnyNode& node) {
    const auto is_small = [](Value value) {
      const auto sizes = value && value.has_rank() ? static_sizes(value.shape()) : std::nullopt;
      return !sizes || element_count(*sizes) <= usual_elements;
    };
    const Values inputs = node.inputs();
    return all_of(inputs, is_small) && is_small(node.output());
  }

  /// The node's flaws, or nothing if it is no valid node at all.
  std::optional<std::vector<Flaw>> judge(Draft& draft, Strings* traits = nullptr) {
    mover_.conform(draft);
    try {
      const Graph<> graph = maker_.outline(draft);
      const AnyNode node = graph.nodes()[0];
      if (is_quick(node)) maker_.try_out(draft);
      std::vector<Flaw> flaws = flaws_of(demands_, node);
      if (!flaws.empty()) note(2, "no valid node was found in which " + to_string(*flaws[0].limit));
      if (const auto why = flaws.empty() && opset_ > 0 ? why_inexpressible(node, opset_) : std::nullopt)
        throw_unsupported(*why);
      if (traits != nullptr) *traits = traits_of(node);
      return flaws;
    } catch (const Error& error) {
      note(1, cat("every guess was invalid, such as: ", error.what()));
      return std::nullopt;
    }
  }

  /// Keeps the reason of the attempt that came furthest.
  void note(int progress, std::string why) {
    if (progress >= progress_) progress_ = progress, why_ = std::move(why);
  }

  static std::size_t largest_input(const Draft& draft) {
    std::size_t largest = 0;
    for (const Input& input : draft.inputs)
      largest = std::max(largest, input.is_present ? element_count(input.shape) : 0);
    return largest;
  }

  /// From valid drafts, goes on to those that have no more flaws.
  std::optional<Draft> solve(int tries) {
    while (tries-- > 0) {
      const bool is_fresh = starts_.empty() || rng_.chance(0.7);
      Draft draft = is_fresh ? mover_.fresh() : rng_.pick(starts_);
      if (!is_fresh) mover_.vary(draft);
      auto flaws = judge(draft);
      for (int patience = 0; flaws && !flaws->empty() && patience < 30; --tries) {
        const Flaw flaw = rng_.pick(*flaws);
        patience += flaw.wanted != 0 ? 1 : 8;
        Draft next = draft;
        mover_.mend(next, flaw);
        auto left = judge(next);
        if (!left || left->size() > flaws->size()) continue;
        if (left->size() < flaws->size()) patience = 0;
        draft = std::move(next);
        flaws = std::move(left);
      }
      if (flaws && flaws->empty()) return with_sizes_apart(std::move(draft));
    }
    return std::nullopt;
  }

  /// Equal sizes would hide a kernel that takes one axis for another.
  Draft with_sizes_apart(Draft draft) {
    for (int step = 0; step < 30; ++step) {
      Draft next = draft;
      mover_.vary_size(next, false);
      const auto flaws = judge(next);
      if (flaws && flaws->empty() && largest_input(next) <= std::max(usual_elements, largest_input(draft)))
        draft = std::move(next);
    }
    return draft;
  }

  /// Makes a case of it if it has a new trait or meets the goal. False if it is no legal node with results.
  bool offer(Draft& draft) {
    Strings traits;
    const auto flaws = judge(draft, &traits);
    if (!flaws || !flaws->empty()) return false;
    const auto is_known = [&](const std::string& trait) { return seen_.contains(trait); };
    if (!demands_.goal && all_of(traits, is_known)) return true;
    try {
      testing::Case<AnyOp> made = maker_.finish(draft);
      if (!flaws_of(demands_, made.node()).empty()) return false;  // a limit may read the constants
      found_.all.push_back(std::move(made));
    } catch (const Error& error) {
      note(3, cat("no valid node could be run, such as: ", error.what()));
      return false;
    }
    seen_.insert(traits.begin(), traits.end());
    if (starts_.empty() || largest_input(draft) <= 4 * usual_elements) starts_.push_back(draft);
    return true;
  }

  bool find(int tries) {
    for (int round = 0; round < 12; ++round) {
      std::optional<Draft> draft = solve(tries);
      if (!draft) return false;
      if (offer(*draft)) return true;
    }
    return false;
  }

  void seek(const Goal& goal) {
    const std::string wording = to_string(goal.limit);
    if (!sought_.insert(wording).second) return;
    bool is_met = false;
    for (const testing::Case<AnyOp>& each : found_) {
      if (!meets(goal.limit, each.node())) continue;
      if (is_large_enough(each.node())) return;
      is_met = true;
    }
    demands_.goal = goal.limit;
    const bool is_owed = goal.is_owed && !is_met;
    if (!find(is_owed ? owed_tries : usual_tries) && is_owed) found_.missed.push_back(wording);
  }

  int opset_;
  Rng rng_;
  Demands demands_;
  Mover mover_;
  GraphMaker maker_;
  std::vector<Goal> goals_;
  std::vector<Draft> starts_;
  std::set<std::string> seen_;
  std::set<std::string> sought_;
  testing::Cases<AnyOp> found_;
  int progress_ = 0;
  std::string why_;
};

}  // namespace cases

OPMAP_COMPILED_ONCE testing::Cases<AnyOp> generate_cases(const TargetTable& target, const OpDescriptor& descriptor,
                                                         const testing::CaseOptions& options) {
  const Schema& schema = *descriptor.schema;
  if (schema.random || !schema.bodies.empty() || schema.outputs.empty())
    throw_unsupported("there are no cases for ", schema.name, ", which is random, or has subgraphs or no outputs");
  const auto is_for_it = [&](const TargetReference& supplied) { return supplied.op == descriptor.id; };
  if (schema.standard_index < 0 && descriptor.kernel == nullptr && descriptor.reference == nullptr &&
      !any_of(target.references, is_for_it))
    throw_unsupported("there are no cases for ", schema.name,
                      ", which has neither a reference decomposition nor a Kernel");
  return cases::Search(target, descriptor, options).run();
}

}  // namespace opmap::detail
