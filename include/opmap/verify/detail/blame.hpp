#pragma once

// Runs both sides of each rewrite, on the values that they would meet, until one differs.

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/detail/infer_types.hpp"
#include "opmap/rewrite/detail/attempt.hpp"
#include "opmap/verify/detail/judge.hpp"
#include "opmap/verify/detail/live_values.hpp"

namespace opmap::detail::checking {

/// The two sides of a rewrite as models with the same inputs.
struct RewriteSides {
  ValueIds inputs;
  std::shared_ptr<Module> before;
  std::shared_ptr<Module> after;

  explicit RewriteSides(const Rewrite& rewrite) {
    const Store& store = rewrite.store;
    const auto is_old = [&](ValueId id) { return id < rewrite.first_new_value; };
    ValueIds from;
    ValueIds to;
    std::unordered_set<ValueId> reused;
    for (const auto& [old, fresh] : rewrite.values) {
      if (store.value(old).type.kind != Type::Kind::tensor) continue;
      from.push_back(old), to.push_back(fresh);
      const ValueIds read = is_old(fresh) ? ValueIds{fresh} : cone_of(store, {fresh}, is_old).inputs;
      reused.insert(read.begin(), read.end());
    }
    std::unordered_set<NodeId> kept(rewrite.matched.begin(), rewrite.matched.end());
    const ValueIds siblings = keep_paths(store, from, reused, kept);

    FixedValues fixed(store);
    ValueIds outputs = from;
    outputs.insert(outputs.end(), siblings.begin(), siblings.end());
    const std::size_t old_count = outputs.size();
    outputs.insert(outputs.end(), to.begin(), to.end());
    const auto stops = [&](ValueId id) {
      return is_old(id) && !kept.contains(store.value(id).producer) && fixed.may_cut_at(id);
    };
    ValueIds computed = outputs;
    std::erase_if(computed, [&](ValueId id) { return stops(id); });
    Cone both = cone_of(store, computed, stops);
    for (const ValueId id : outputs) {
      if (stops(id) && count_of(both.inputs, id) == 0) both.inputs.push_back(id);
    }
    inputs = both.inputs;
    both.outputs.assign(outputs.begin(), outputs.begin() + static_cast<std::ptrdiff_t>(old_count));
    before = module_of_cone(store, both);
    both.outputs = to;
    both.outputs.insert(both.outputs.end(), siblings.begin(), siblings.end());
    after = module_of_cone(store, both);
    for (std::size_t k = 0; k < old_count; ++k)
      after->main.output_terminals[k].name = before->main.output_terminals[k].name;
    remove_dead_code(before->main);
    remove_dead_code(after->main);
  }

 private:
  /// A rule may read further than its pattern. So this keeps every node between the values that the replacement reuses
  /// and those that it replaces. Returns the reused results that are on no such path.
  static ValueIds keep_paths(const Store& store, const ValueIds& from, const std::unordered_set<ValueId>& reused,
                             std::unordered_set<NodeId>& kept) {
    const auto order_of = [&](ValueId id) { return store.node(store.value(id).producer).order; };
    std::uint64_t earliest = ~std::uint64_t{0};
    for (const ValueId id : reused) earliest = std::min(earliest, order_of(id));
    const Cone above = cone_of(store, from, [&](ValueId id) {
      return !kept.contains(store.value(id).producer) && (reused.contains(id) || order_of(id) < earliest);
    });
    std::unordered_set<ValueId> reached;
    std::unordered_set<NodeId> descendants;
    for (const NodeId id : above.nodes) {
      for (const Operand operand : store.node(id).operands) {
        if (operand.value == no_value) continue;
        if (reused.contains(operand.value)) reached.insert(operand.value);
        if (reused.contains(operand.value) || descendants.contains(store.value(operand.value).producer))
          descendants.insert(id);
      }
    }
    kept.merge(descendants);
    for (const ValueId id : from) kept.insert(store.value(id).producer);
    ValueIds siblings;
    for (const ValueId id : reused) {
      if (!reached.contains(id) && store.value(id).producer != boundary &&
          store.value(id).type.kind == Type::Kind::tensor)
        siblings.push_back(id);
    }
    std::sort(siblings.begin(), siblings.end());
    for (const ValueId id : siblings) kept.insert(store.value(id).producer);
    return siblings;
  }
};

struct Culprit {
  RecordId record;
  std::string rule;
  Claims claims;
  std::string detail;
  TestCase minimal;
  Graph<> rewritten;
};

/// Watches a conversion for the first wrong rewrite.
class Auditor final : public RewriteObserver {
 public:
  struct Brief {
    Tensors inputs;
    std::vector<RecordId> sources{};       ///< Only their rewrites are run. If there are none, all are.
    std::optional<Tolerance> generated{};  ///< For inputs that are no real ones.
  };

  Auditor(Brief brief, const VerifyOptions& options, const Strings& approximate_rules)
      : brief_(std::move(brief)), options_(options), approximate_rules_(approximate_rules) {}

  void watch(Module& module) {
    module_ = &module;
    values_.emplace(module.main, brief_.inputs);
    module.context.observer = this;
  }

  [[nodiscard]] const std::optional<Culprit>& culprit() const { return culprit_; }

  void before_commit(const Rewrite& rewrite) override {
    if (culprit_ || &rewrite.store.context() != &module_->context || !concerns_sources(rewrite.record)) return;
    try {
      audit(rewrite);
    } catch (const Error&) {
      return;  // the old side has no answer on these values, as in a branch that is not taken
    }
  }

  void rolled_back(const Store& store, Store::Mark mark) override {
    if (&store.context() != &module_->context) return;
    if (culprit_ && culprit_->record >= mark.records) culprit_.reset();
    if (concerned_.size() > mark.records) concerned_.resize(mark.records);
    if (&store == &module_->main) values_->forget_from(mark.values);
  }

 private:
  bool concerns_sources(RecordId record) {
    for (auto id = static_cast<RecordId>(concerned_.size()); id <= record; ++id) {
      const std::vector<RecordId>& parents = module_->context.history[id].parents;
      const auto is_concerned = [&](RecordId parent) { return parent < id && concerned_[parent]; };
      concerned_.push_back(brief_.sources.empty() || count_of(brief_.sources, id) > 0 || any_of(parents, is_concerned));
    }
    return concerned_[record];
  }

  static Arithmetic arithmetic_of(const Store& store) {
    Cone whole{.nodes = store.node_ids()};
    for (std::size_t k = 0; k < store.output_count(); ++k) whole.outputs.push_back(store.output(k));
    return {store, whole};
  }

  void audit(const Rewrite& rewrite) {
    if (module_->context.history[rewrite.record].saturates) return;
    const RewriteSides sides(rewrite);
    const Graph<> before(sides.before);
    if (!all_of(before.nodes(), &can_evaluate)) return;
    for (const auto& side : {sides.before, sides.after}) side->file = module_->file, side->opset = module_->opset;

    const Record& record = module_->context.history[rewrite.record];
    Tolerance tolerance(arithmetic_of(sides.before->main), arithmetic_of(sides.after->main),
                        record.step == Step::retyped || record.step == Step::quantized);
    tolerance.is_lossy =
        tolerance.is_lossy || record.step == Step::quantized || count_of(approximate_rules_, record.name) > 0;
    if (const auto& generated = brief_.generated)
      tolerance.is_generated = true, tolerance.fill = generated->fill, tolerance.least_scale = generated->least_scale;
    const Judge judge(evaluator_, before, values_->of(rewrite.store, sides.inputs), tolerance);
    if (auto objection = judge.why_not(evaluator_, Graph<>(sides.after), options_.thresholds)) {
      culprit_ = {rewrite.record,    record.name,         record.claims, std::move(objection->detail),
                  judge.test_case(), Graph<>(sides.after)};
    }
  }

  Brief brief_;
  const VerifyOptions& options_;
  const Strings& approximate_rules_;
  Engine evaluator_;
  const Module* module_ = nullptr;
  std::optional<LiveValues> values_;
  std::vector<bool> concerned_;  ///< By record.
  std::optional<Culprit> culprit_;
};

}  // namespace opmap::detail::checking
