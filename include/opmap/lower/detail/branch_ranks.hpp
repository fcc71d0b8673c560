#pragma once

// PyTorch exports x.squeeze(axis) at a dynamic size as an If whose branches differ in rank. Often the nodes behind it
// fit only one of the two ranks. The other branch is then never taken where the model runs.

#include "opmap/graph/body_inliner.hpp"
#include "opmap/rewrite/detail/driver.hpp"
#include "opmap/rules/simplify/impossible_bodies.hpp"

namespace opmap::detail {

inline constexpr std::string_view remove_branch_of_wrong_rank = "RemoveBranchOfWrongRank";

class BranchRanks {
 public:
  /// `simplifications` carry a rank through the nodes that ask for it.
  BranchRanks(const std::vector<RuleDescriptor>& simplifications, const RuleOptions& options)
      : simplifications_(simplifications), options_(options) {}

  /// Decides the first such If of each graph, on which later ones mostly depend. True if it has decided any.
  bool run(Store& store) const {
    bool decides = false;
    bool has_tried = !rule_.is_enabled(options_);
    for (const NodeId id : store.node_ids()) {
      if (store.node(id).erased) continue;
      for (const BodyData& body : store.node(id).bodies) decides = run(*body.store) || decides;
      if (has_tried || !differs_in_rank({store, id})) continue;
      has_tried = true;
      const bool first_fails = fails_with(store, id, 0);
      if (first_fails != fails_with(store, id, 1) && take_branch(store, id, first_fails ? 1 : 0)) decides = true;
    }
    return decides;
  }

 private:
  static bool differs_in_rank(const AnyNode& node) {
    for (std::size_t k = 0; node.is<ops::If>() && k < node.output_count(); ++k) {
      const Value first = node.body(0).outputs()[k].value, second = node.body(1).outputs()[k].value;
      if (first.has_rank() && second.has_rank() && first.rank() != second.rank()) return true;
    }
    return false;
  }

  bool take_branch(Store& store, NodeId id, std::size_t branch) const {
    Attempt attempt(store, {id}, rule_);
    if (attempt.build([&](BuilderBase& b) { return BodyInliner(b, attempt.root(), branch).run({}); })) return false;
    attempt.commit();
    remove_dead_code(store);
    for (const NodeId each : store.node_ids()) refine_results(store, each);
    return true;
  }

  /// Tries it on a copy, as a subgraph, in which a node may misfit.
  [[nodiscard]] bool fails_with(const Store& store, NodeId id, std::size_t branch) const {
    Context context = store.context();
    context.observer = nullptr;
    Store trial(store, context);
    trial.make_body();
    if (!take_branch(trial, id, branch)) return false;
    Watch unwatched;
    Driver(simplifications_, options_, unwatched).run(trial);
    return rules::cannot_run(Graph<>(trial));
  }

  const std::vector<RuleDescriptor>& simplifications_;
  const RuleOptions& options_;
  RuleInfo rule_{std::string(remove_branch_of_wrong_rank), Accuracy::exact, Step::simplified};
};

}  // namespace opmap::detail
