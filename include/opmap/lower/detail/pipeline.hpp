#pragma once

// The passes of a conversion, in their order. This is the one file that knows them all.

#include <algorithm>
#include <map>
#include <set>

#include "opmap/lower/detail/cut.hpp"
#include "opmap/lower/detail/embedder_pass.hpp"
#include "opmap/lower/detail/index_narrowing.hpp"
#include "opmap/lower/detail/late_faults.hpp"
#include "opmap/lower/detail/obstacles.hpp"
#include "opmap/lower/detail/pair_keeper.hpp"
#include "opmap/lower/detail/quantized_model.hpp"
#include "opmap/lower/detail/rule_names.hpp"
#include "opmap/lower/integer_nodes.hpp"
#include "opmap/ops/detail/file/bind.hpp"
#include "opmap/precision/detail/integer_groups.hpp"
#include "opmap/rewrite/detail/input_symbols.hpp"
#include "opmap/rewrite/forms.hpp"

namespace opmap::detail {

inline int limiting_opset(const Module& module, const TargetTable& target, const ConvertOptions& options) {
  if (options.opset && (*options.opset < 1 || *options.opset > ops::newest_opset)) {
    throw_invalid("there is no opset ", *options.opset, "; the newest is ", ops::newest_opset);
  }
  if (options.opset || target.opset != source_opset) return options.opset.value_or(target.opset);
  const bool is_too_new = target.newest_opset > 0 && (module.opset == 0 || module.opset > target.newest_opset);
  const int oldest = std::max(target.oldest_opset, options.precision.request.oldest_opset);
  const int raised = module.opset > 0 ? std::max(module.opset, oldest) : 0;
  return is_too_new || (target.newest_opset > 0 && raised > target.newest_opset) ? target.newest_opset : raised;
}

class Pipeline {
 public:
  /// With `parts`, what the target cannot take falls back to a host.
  Pipeline(Module& module, const TargetTable& target, const ShippedRules& shipped, const ConvertOptions& options,
           std::vector<PartModule>* parts)
      : module_(module),
        target_(target),
        shipped_(shipped),
        options_(options),
        parts_(parts),
        opset_(limiting_opset(module, target, options)),
        legalizer_(target, opset_, module.opset, options.rules, &watch_),
        reporter_(module, target.name, opset_),
        optimizer_(module, target, shipped, options, legalizer_, reporter_, watch_) {}

  Report run() && {
    static constexpr std::array passes{
        BuiltInPass{"bind", &Pipeline::bind_ops},     BuiltInPass{"simplify", &Pipeline::simplify},
        BuiltInPass{"fuse", &Pipeline::fuse},         BuiltInPass{"quantize", &Pipeline::quantize},
        BuiltInPass{"legalize", &Pipeline::legalize}, BuiltInPass{"narrow", &Pipeline::narrow},
        BuiltInPass{"lay-out", &Pipeline::lay_out},   BuiltInPass{"clean-up", &Pipeline::clean_up},
        BuiltInPass{"map", &Pipeline::map},           BuiltInPass{"target-rules", &Pipeline::apply_target_rules},
        BuiltInPass{"check", &Pipeline::check},
    };
    check_places(passes);
    if (added_.empty()) check_rule_names(target_, shipped_, options_, {});
    for (const auto& [name, pass] : passes) {
      if (reporter_.has_refusals()) break;
      ProgressScope::begin(name);
      reporter_.note_pass(name);
      (this->*pass)();
      run_added_after(name);
    }
    if (!added_.empty() && !reporter_.has_refusals()) check_rule_names(target_, shipped_, options_, rule_names_);
    return std::move(*this).finish();
  }

 private:
  using Deferred = Legalizer::Deferred;
  using WideIndices = Legality::WideIndices;

  struct BuiltInPass {
    std::string_view name;
    void (Pipeline::*run)();
  };

  [[nodiscard]] const PrecisionRequest& request() const { return options_.precision.request; }

  void bind_ops() {
    Context& context = module_.context;
    context.references = joined(context.references, target_.references);
    context.folding = &standard_folding();
    context.rule_failures.clear();
    take_assumptions();
    detail::bind(module_, target_.custom_ops, target_.unknown_plugins);
    // A graph that was built in code was typed without the target's reference decompositions.
    for (const NodeId id : module_.file ? std::vector<NodeId>() : module_.main.node_ids())
      refine_results(module_.main, id);
    if (options_.when_bound) options_.when_bound(module_);
    prepare_for_rewriting(module_);
    reporter_.note_what_is_trusted();

    legalizer_.expect_narrowing(request().floats);
    legalizer_.expect_integer_layers(request().has_integer_layers && integers::wants_integer_ops(target_));
    if (target_.index_dtype == i32) legalizer_.allow(WideIndices::anywhere);
    legalizer_.defer(Deferred::forms_and_mappings);
  }

  void simplify() { optimizer_.simplify(); }
  void fuse() { optimizer_.fuse(); }

  /// It goes ahead of legalization, since a target may have a layer only in integers.
  void quantize() {
    legalizer_.expect_integer_layers(false);
    if (precision_) precision_->before_lowering(state_);
    integers::map_groups(module_, target_, legalizer_, options_.rules);
    if (!target_.quantization) QuantizedModel(state_, shipped_, runs_pairs()).adapt();
  }

  /// Whether pairs are the target's only quantized ops.
  [[nodiscard]] bool runs_pairs() const {
    const auto has = [&](OpId op) { return target_.has_or_maps(op) && !is_newer_than(op, opset_); };
    return has(op_id<ops::QuantizeLinear>) && has(op_id<ops::DequantizeLinear>) &&
           !integers::wants_integer_ops(target_);
  }

  /// A node without a decomposition is refused only if the lowering of its users has left it alive.
  void legalize() {
    const std::size_t first_new_value = module_.main.value_limit();
    optimizer_.prepare_for_half_floats();
    lower_all_but({});
    const RecordId records = module_.context.history.size();
    optimizer_.prepare_for_half_floats();
    if (!failures_.empty()) optimizer_.try_last_resorts();
    if (module_.context.history.size() > records) {
      failures_.clear();
      lower_all_but({});
    }
    is_legalized_ = true;
    check_folded_operands(module_.main, first_new_value);
    if (auto advice = failures_.empty() ? std::nullopt : advice_on_dynamic_inputs(target_, module_.main))
      reporter_.warn(std::move(*advice));
    if (parts_ != nullptr)
      lower_for_host(module_, target_, legalizer_, opset_, options_.rules);
    else if (!failures_.empty())
      check_legality();
    if (parts_ == nullptr) check_empty_outputs(target_, module_.main);
  }

  void narrow() {
    if (!precision_) return;
    legalizer_.end_narrowing();
    legalizer_.forget_prices();
    precision_->after_lowering(state_);
  }

  void lay_out() {
    if (target_.choose_layouts != nullptr) target_.choose_layouts(state_);
  }

  /// With nothing to map, the same rules run beside the target's own.
  void clean_up() {
    if (legalizer_.has_deferred()) optimizer_.clean_up();
  }

  void map() {
    const bool narrows_indices = target_.index_dtype == i32;
    if (!legalizer_.has_deferred() && !narrows_indices) return legalizer_.defer(Deferred::nothing);
    const std::set<NodeId> on_host = host_nodes();
    const auto lower_until = [&](Deferred deferred) {
      legalizer_.defer(deferred);
      lower_all_but(on_host);
    };

    // Forms compare sizes and indices, which hides that those are valid; and they compute new ones.
    if (narrows_indices) narrow_indices(module_.main, legalizer_, options_.rules);
    const RecordId records = module_.context.history.size();
    lower_until(Deferred::mappings);
    remember_forms(module_.main);
    if (narrows_indices || module_.context.history.size() > records) optimizer_.clean_up();
    if (narrows_indices) narrow_indices(module_.main, legalizer_, options_.rules);
    remember_forms(module_.main);
    if (narrows_indices) {
      legalizer_.allow(WideIndices::before_mappings);  // What has stayed i64 may yet have a decomposition.
      legalizer_.forget_prices();
      lower_until(Deferred::mappings_of_casts);
      cancel_index_casts(module_.main);
      legalizer_.allow(WideIndices::none);
      legalizer_.forget_prices();
    }
    lower_until(Deferred::nothing);
  }

  /// Standard ops get their variants with layouts only now, since no rule knows those.
  void apply_target_rules() {
    optimizer_.apply_target_rules();
    if (target_.lay_out_variants != nullptr) target_.lay_out_variants(state_);
  }

  /// A rewrite beside a node can change what its limits see.
  void check() {
    if (precision_) precision_->finish(state_);
    check_legality();
    if (target_.quantization && !target_.quantization->has_floats) refuse_floats();
  }

  /// Only the pairs at the ends of the integer kernels may touch a float.
  void refuse_floats() {
    const auto is_real = [](Value x) { return x && is_float(x.dtype()); };

    const std::string reason =
        cat("the target has no floats", request().has_integer_layers ? "" : " (try --precision int8)");
    for_each_node_in(module_.main, [&](const AnyNode& node) {
      const bool is_integer =
          runs_on_integers(node) || is_half_of_pair(node) || !any_of(joined(node.inputs(), node.outputs()), is_real);
      if (!is_integer && !legalizer_.why_unsupported(node) && !legalizer_.is_plugin(node))
        reporter_.refuse(node, {node.label(), node.op_name(), node.name(), reason, "", reason});
    });
  }

  Report finish() && {
    module_.context.observer = nullptr;
    if (precision_ && !reporter_.has_refusals()) precision_->measure(state_);
    check_declared_outputs(module_);
    optimizer_.report_watch();
    if (opset_ > 0) module_.opset = opset_;
    if (parts_ != nullptr && !reporter_.has_refusals()) cut_into_parts();
    return std::move(reporter_).finish(legalizer_);
  }

  void check_places(std::span<const BuiltInPass> passes) const {
    Strings places;
    for (const BuiltInPass& pass : passes.first(passes.size() - 1)) places.emplace_back(pass.name);
    for (const Pass& pass : added_) {
      if (!pass.run) throw_invalid("the pass ", quote(pass.name), " has nothing to run");
      if (!is_in(places, pass.after))
        throw_invalid("the pass ", quote(pass.name), " cannot follow ", quote(pass.after), ", but only ", join(places));
    }
  }

  void run_added_after(std::string_view name) {
    for (const Pass& pass : added_) {
      if (pass.after != name || reporter_.has_refusals()) continue;
      EmbedderPass(pass, state_, rule_names_).run();
      if (is_legalized_) lower_all_but(host_nodes());
    }
  }

  void take_assumptions() {
    Context& context = module_.context;
    context.assumed = assumptions_in(options_.rules);
    context.denied = {};
    context.quirks = target_.quirks;
    context.index_dtype = target_.index_dtype;
    context.lacks_f32 = request().floats == f16 && target_.lacks_f32();
    const DimBindings namesakes = input_namesakes(module_.main);
    if (namesakes.empty()) return;
    if (!context.assumed.contains(Assumption::same_names)) return context.denied.insert(Assumption::same_names);
    for (const auto& [namesake, first] : namesakes)
      reporter_.assume(std::string(statement_of(Assumption::same_names)), quote(to_string(namesake)));
    substitute_in_inputs(module_.main, namesakes);
    retype(module_);
  }

  /// `skipped` are nodes of the main graph.
  void lower_all_but(const std::set<NodeId>& skipped) {
    const auto refused = [&](const AnyNode& node, const Outcome& failure) {
      failures_[{&Access::store(node), node.id()}] = failure;
    };
    const auto skips = [&](const AnyNode& node) {
      return !Access::store(node).is_body() && skipped.contains(node.id());
    };
    legalizer_.run(module_.main, refused, skips);
    remove_dead_code(module_.main);
  }

  std::set<NodeId> host_nodes() {
    std::set<NodeId> ids;
    for (const NodeId id : parts_ != nullptr ? module_.main.node_ids() : std::vector<NodeId>()) {
      if (place_of(legalizer_, {module_.main, id}) == Place::host) ids.insert(id);
    }
    return ids;
  }

  void check_legality() {
    for_each_store(module_.main, [&](Store& store) {
      for (const NodeId id : store.node_ids()) {
        const AnyNode node(store, id);
        const auto illegal = legalizer_.why_unsupported(node);
        if (!illegal) legalizer_.drop_forbidden_outputs(store, id);
        if (!illegal) continue;
        const auto found = failures_.find({&store, id});
        const Outcome failure = found != failures_.end() ? found->second : Outcome{.reason = *illegal};
        if (parts_ != nullptr && (opset_ == 0 || !why_inexpressible(node, opset_)))
          reporter_.fall_back(node, obstacle_at(legalizer_, node, failure));
        else
          reporter_.refuse(node, obstacle_at(legalizer_, node, failure));
      }
    });
  }

  void cut_into_parts() {
    std::vector<Stage> stages = stages_for(legalizer_, module_.main);
    if (target_.quantization) stages = PairKeeper(module_.main).with_own_pairs(stages);
    Cutter cutter(module_, stages);
    for (std::size_t k = 0; k < stages.size(); ++k) {
      parts_->push_back({cutter.part(k), stages[k].on_device});
      reporter_.note_part({stages[k].on_device, stages[k].nodes.size(), stages[k].flops, stages[k].transferred_bytes});
    }
  }

  Module& module_;
  const TargetTable& target_;
  const ShippedRules& shipped_;
  const ConvertOptions& options_;
  std::vector<PartModule>* parts_;
  int opset_;
  Watch watch_;
  Legalizer legalizer_;
  Reporter reporter_;
  Optimizer optimizer_;
  PassState state_{module_, target_, options_, opset_, legalizer_, optimizer_, reporter_};
  std::vector<Pass> added_ = joined(target_.passes, options_.passes);
  std::set<std::string> rule_names_;  ///< Those that the added passes have used.
  std::map<std::pair<const Store*, NodeId>, Outcome> failures_;
  bool is_legalized_ = false;
  std::shared_ptr<PrecisionPass> precision_ =
      options_.precision.request.start ? options_.precision.request.start() : nullptr;
};

}  // namespace opmap::detail
