#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/lower/convert.hpp"
#include "opmap/lower/detail/float_widening.hpp"
#include "opmap/precision/detail/budget.hpp"
#include "opmap/precision/detail/placement.hpp"
#include "opmap/precision/options.hpp"

namespace opmap::detail::precision {

class HalfPass : public PrecisionPass {
 public:
  HalfPass(DType narrow, std::shared_ptr<const HalfOptions> options)
      : narrow_(narrow), options_(std::move(options)), constants_(narrow) {}

  /// A model in the other 16-bit float comes by way of f32.
  void before_lowering(PassState& context) override {
    if (FloatWidener::rule().is_enabled(context.options.rules))
      FloatWidener(narrow_ == f16 ? bf16 : f16, context.legalizer, true).run(context.module.main);
  }

  void after_lowering(PassState& context) override {
    if (!only_stores(context)) run(context);
    // Legalizer took some nodes in the hope that they would be narrow.
    context.legalizer.run(context.module.main);
    remove_dead_code(context.module.main);
  }

  void finish(PassState& context) override {
    if (only_stores(context)) {
      run(context);                                // any earlier, the Casts of small weights would be folded
      context.legalizer.run(context.module.main);  // it may map those Casts
      context.reporter.warn(cat("the target ", quote(context.target.name), " computes nothing in ", narrow_,
                                ", so only the weights are stored in it"));
    }
  }

  void measure(PassState& context) override {
    Acceptance(context, options_->max_error, options_->metric)
        .judge(samples_, options_->calibration.empty(), why_no_samples_);
  }

 private:
  [[nodiscard]] bool only_stores(const PassState& context) const {
    const bool computes = narrow_ == f16 ? context.target.computes_in_fp16 : context.target.computes_in_bf16;
    return !computes && !context.target.lacks_f32();
  }

  void run(PassState& context) {
    why_no_samples_ = find_samples(context.module.main, *options_, samples_);
    plan(context, calibrate(context.module));
    const auto apply = [&](Module& module, const std::vector<bool>& kept) { rewrite(module, kept, context); };
    std::vector<bool> kept(layers_.size());
    if (is_budget(options_->max_error) && !why_no_samples_)
      kept = ErrorBudget(samples_, *options_->max_error, options_->metric).meet(context, layers_, apply);
    apply(context.module, kept);
  }

  /// A sample that alone shows an overflow, or alone runs a subgraph, is not held out after all.
  Calibration calibrate(Module& module) {
    Calibration calibration{.is_generated = options_->calibration.empty()};
    run_samples(samples_, [&](Sample& sample) {
      if (!sample.is_held_out) return calibration.run(module, sample.inputs);
      Calibration wider = calibration;
      std::vector<Tensor> outputs = wider.run(module, sample.inputs);
      sample.is_held_out = !shows_more(wider, calibration);
      if (!sample.is_held_out) calibration = std::move(wider);
      return outputs;
    });
    return calibration;
  }

  [[nodiscard]] bool shows_more(const Calibration& wider, const Calibration& known) const {
    const double safe = safe_reach(constants_.format, known);
    for (const auto& [store, extents] : wider.extents) {
      for (std::size_t id = 0; id < extents.size(); ++id) {
        const Extent& before = known.extents.at(store)[id];
        if (extents[id].is_seen != before.is_seen ||
            (extents[id].reach() > constants_.format.highest && before.reach() <= safe))
          return true;
      }
    }
    return false;
  }

  void plan(PassState& context, const Calibration& calibration) {
    Guards guards(context.module.main, constants_, calibration);
    std::vector<Choice> choices;
    const std::vector<Store*> stores = stores_of(context.module);
    plans_.reserve(stores.size());
    for (Store* store : stores) {
      GraphPlan& plans = plans_.emplace_back(store->node_limit());
      Narrower narrower(*store, constants_);
      for (const NodeId id : store->node_ids()) {
        const AnyNode node(*store, id);
        NodePlan& own = plans[id] = plan_node(context, node, guards, narrower);
        if (own.form && !own.is_forced && !own.follows)
          choices.push_back({node, guards.needs().role(node).is_layer(), &own});
      }
    }
    group_into_layers(choices);
    for (const auto& [risk, nodes] : overruled_) {
      context.reporter.warn(cat(nodes[0], nodes.size() > 1 ? cat(" and ", nodes.size() - 1, " more") : "", ": in ",
                                narrow_, ", as the target has no f32 for it, though ", risk));
    }
  }

  NodePlan plan_node(PassState& context, const AnyNode& node, Guards& guards, Narrower& narrower) {
    const Values inputs = node.inputs();
    const bool has_weights = any_of(inputs, is_weight);
    const bool has_floats = any_of(inputs, is_f32_tensor) || is_f32_tensor(node.output());
    if (!has_floats || node.made_by() == quantize_to_int8 || node.body_count() > 0 || is_cast(node, narrow_, f32) ||
        (only_stores(context) && !has_weights))
      return {};
    NodePlan plan{.follows = is_neutral(node) && !has_weights};
    const Guard guard = guards.of(node);
    const auto stay = [&](std::string reason) {
      if (!plan.follows || context.legalizer.why_unsupported(node))
        context.reporter.keep_wide({node.label(), std::move(reason)});
      return NodePlan();
    };
    if (options_->keeps_precision && options_->keeps_precision(node)) return stay(std::string(kept_by_user));
    const bool can_cast = context.target.has_or_maps(op_id<ops::Cast>);
    plan.is_forced = !only_stores(context) &&
                     (!can_cast || (!is_cast(node, f32, narrow_) && context.legalizer.why_unsupported(node)));
    if (!guard.why.empty() && (guard.is_binding || !plan.is_forced)) return stay(std::string(guard.why));
    if (std::string unproven = plan.is_forced ? guards.why_unproven(node) : ""; !unproven.empty())
      return stay(std::move(unproven));

    const std::vector<NarrowForm> forms = narrow_forms(node, guards.needs().role(node), narrow_);
    const auto form = std::find_if(forms.begin(), forms.end(), [&](const NarrowForm& each) {
      return only_stores(context) || narrower.is_legal(node.id(), each, context.legalizer);
    });
    if (form == forms.end())
      return stay(forms.empty() ? cat("opmap knows no ", narrow_, " form of its op")
                                : cat("the target does not take it in ", narrow_));
    plan.form = *form;
    if (!guard.why.empty() && !guard.is_settled) overruled_[guard.why].push_back(node.label());
    return plan;
  }

  struct Choice {
    AnyNode node;
    bool is_layer;
    NodePlan* plan;
  };

  /// A layer takes the nodes up to the next one with it, which saves runs. Where layers are few, each node is one.
  void group_into_layers(const std::vector<Choice>& choices) {
    const bool are_few =
        std::count_if(choices.begin(), choices.end(), [](const Choice& each) { return each.is_layer; }) < 4;
    for (const auto& [node, is_layer, plan] : choices) {
      if (is_layer || are_few || layers_.empty()) layers_.push_back(node.label());
      plan->layer = layers_.size() - 1;
    }
  }

  void rewrite(Module& module, const std::vector<bool>& kept, const PassState& context) {
    const std::vector<Store*> stores = stores_of(module);
    for (std::size_t k = stores.size(); k-- > 0;) {
      Store& store = *stores[k];
      const Placement placement(store, plans_[k], kept, narrow_);
      Narrower narrower(store, constants_);
      for (const NodeId id : store.node_ids()) {
        if (store.node(id).erased) continue;
        narrower.pass_narrow_captures(id);
        if (!placement.is_narrow(id)) continue;
        if (only_stores(context))
          narrower.store_weights(id, context.legalizer);
        else
          narrower.narrow(id, *plans_[k][id].form);
      }
    }
    remove_dead_code(module.main);
  }

  DType narrow_;
  std::shared_ptr<const HalfOptions> options_;
  NarrowConstants constants_;
  std::vector<GraphPlan> plans_;
  Strings layers_;
  std::map<std::string_view, Strings> overruled_;  ///< The nodes that are narrow against a guard, by its reason.
  Samples samples_;
  std::optional<std::string> why_no_samples_;
};

}  // namespace opmap::detail::precision
