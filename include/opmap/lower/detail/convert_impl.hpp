#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "opmap/lower/detail/cut.hpp"
#include "opmap/lower/detail/fallback.hpp"
#include "opmap/lower/detail/late_faults.hpp"
#include "opmap/lower/detail/obstacles.hpp"
#include "opmap/lower/detail/pass.hpp"
#include "opmap/lower/detail/rule_names.hpp"
#include "opmap/lower/options.hpp"
#include "opmap/ops/detail/file/bind.hpp"
#include "opmap/precision/detail/integer_groups.hpp"
#include "opmap/rewrite/detail/input_symbols.hpp"

namespace opmap::detail {

inline int limiting_opset(const Module& module, const TargetTable& target, const ConvertOptions& options) {
  if (options.opset && (*options.opset < 1 || *options.opset > ops::newest_opset)) {
    throw_invalid("there is no opset ", *options.opset, "; the newest is ", ops::newest_opset);
  }
  if (options.opset || target.opset != source_opset) return options.opset.value_or(target.opset);
  const bool is_too_new = target.newest_opset > 0 && (module.opset == 0 || module.opset > target.newest_opset);
  const int oldest =
      std::max(target.oldest_opset, options.precision.request.dtype == i8 ? 13 : 0);  // for scales by channel
  const int raised = module.opset > 0 ? std::max(module.opset, oldest) : 0;
  return is_too_new || (target.newest_opset > 0 && raised > target.newest_opset) ? target.newest_opset : raised;
}

/// The steps of a conversion.
class Converter {
 public:
  Converter(Module& module, const TargetTable& target, const ShippedRules& shipped, const ConvertOptions& options,
            std::vector<PartModule>* parts)
      : module_(module),
        target_(target),
        options_(options),
        parts_(parts),
        opset_(limiting_opset(module, target, options)),
        lowering_(target, opset_, module.opset, options.rules),
        reporter_(module, target.name, opset_),
        optimizer_(module, target, shipped, options, lowering_, reporter_) {}

  Report run() && {
    std::vector<LentReference>& meanings = module_.context.references;
    meanings.insert(meanings.end(), target_.references.begin(), target_.references.end());
    module_.context.folding = &standard_folding();
    take_assumptions();
    detail::bind(module_, target_.custom_ops, target_.unknown_plugins);
    if (!module_.file) refine_types();
    if (options_.when_bound) options_.when_bound(module_);
    prepare_for_rewriting(module_);
    reporter_.note_what_is_trusted();
    const DType narrow = options_.precision.request.dtype;
    if (narrow != i8 || integers::wants_integer_ops(target_)) lowering_.expect_narrowing(narrow);
    optimizer_.optimize();
    if (narrow == i8) lowering_.end_narrowing();
    run_precision(&PrecisionPass::before_lowering);
    integers::map_groups(module_, target_, lowering_, options_.rules);
    lower();
    if (!reporter_.has_refusals()) {
      lowering_.end_narrowing();
      run_precision(&PrecisionPass::after_lowering);
      run_pass(target_.choose_layouts);
      optimizer_.clean_up();
      run_pass(target_.lay_out_variants);
      run_precision(&PrecisionPass::finish);
      check_legality();  // a rewrite beside a node can change what its limits see
    }
    module_.context.observer = nullptr;
    if (!reporter_.has_refusals()) run_precision(&PrecisionPass::measure);
    check_declared_outputs(module_);
    optimizer_.report_watch();
    if (opset_ > 0) module_.opset = opset_;
    if (parts_ != nullptr && !reporter_.has_refusals()) cut_into_parts();
    return std::move(reporter_).finish(lowering_);
  }

 private:
  using Reasons = std::map<std::pair<const Store*, NodeId>, std::string>;

  void take_assumptions() {
    Context& context = module_.context;
    context.assumed = assumptions_in(options_.rules);
    context.denied = {};
    context.quirks = target_.quirks;
    context.index_dtype = target_.index_dtype;
    const DimBindings namesakes = input_namesakes(module_.main);
    if (namesakes.empty()) return;
    if (!context.assumed.contains(Assumption::same_names)) return context.denied.insert(Assumption::same_names);
    for (const auto& [namesake, first] : namesakes)
      reporter_.assume(std::string(statement_of(Assumption::same_names)), quote(to_string(namesake)));
    substitute_in_inputs(module_.main, namesakes);
    retype(module_);
  }

  /// A graph that was built in code was typed without the target's meanings, and with no records to note assumptions
  /// in.
  void refine_types() {
    for (const NodeId id : module_.main.node_ids()) refine_results(module_.main, id);
  }

  void run_pass(const Pass& pass) {
    PassContext context{module_, target_, options_, opset_, lowering_, optimizer_, reporter_};
    if (pass) pass(context);
  }

  void run_precision(void (PrecisionPass::*step)(PassContext&)) {
    if (precision_) run_pass([&](PassContext& context) { (*precision_.*step)(context); });
  }

  /// A node without a route is refused only if the lowering of its users has left it alive.
  void lower() {
    const std::size_t first_new_value = module_.main.value_limit();
    lowering_.run(module_.main, [&](const AnyNode& node, const std::string& reason) {
      failures_[{&Access::store(node), node.id()}] = reason;
    });
    remove_dead_code(module_.main);
    check_folded_operands(module_.main, first_new_value);
    if (auto advice = failures_.empty() ? std::nullopt : advice_on_dynamic_inputs(target_, module_.main))
      reporter_.warn(std::move(*advice));
    if (parts_ != nullptr)
      lower_for_host(module_, target_, lowering_, opset_, options_.rules);
    else if (!failures_.empty())
      check_legality();
  }

  void check_legality() {
    for_each_store(module_.main, [&](Store& store) {
      for (const NodeId id : store.node_ids()) {
        const AnyNode node(store, id);
        const auto illegal = lowering_.why_illegal(node);
        if (!illegal) lowering_.drop_forbidden_outputs(store, id);
        if (!illegal) continue;
        const auto found = failures_.find({&store, id});
        const std::string& reason = found != failures_.end() ? found->second : *illegal;
        if (parts_ != nullptr && (opset_ == 0 || !why_inexpressible(node, opset_)))
          reporter_.fall_back(node, reason);
        else
          reporter_.refuse(node, obstacle_at(lowering_, node, reason));
      }
    });
  }

  void cut_into_parts() const {
    const std::vector<Stage> stages = stages_for(lowering_, module_.main);
    Cutter cutter(module_, stages);
    for (std::size_t k = 0; k < stages.size(); ++k) parts_->push_back({cutter.part(k), stages[k].on_device});
  }

  Module& module_;
  const TargetTable& target_;
  const ConvertOptions& options_;
  std::vector<PartModule>* parts_;
  int opset_;
  Lowering lowering_;
  Reporter reporter_;
  Optimizer optimizer_;
  Reasons failures_;
  std::shared_ptr<PrecisionPass> precision_ =
      options_.precision.request.start ? options_.precision.request.start() : nullptr;
};

/// Converts `source` again with each of the `denied` assumptions, and with all of them, since some help only together.
inline std::vector<Report::Gain> weigh_assumptions(const Module& source, AssumptionSet denied,
                                                   const TargetTable& target, const ShippedRules& shipped,
                                                   ConvertOptions options, bool falls_back) {
  options.when_bound = nullptr;
  options.precision.request.start = nullptr;  // calibrating takes long, and no assumption bears on it
  const auto convert_with = [&](const Strings& names) {
    ConvertOptions bolder = options;
    bolder.rules.assumed = joined(bolder.rules.assumed, names);
    Module copy(source);
    std::vector<PartModule> parts;
    return Converter(copy, target, shipped, bolder, falls_back ? &parts : nullptr).run();
  };
  std::vector<Report::Gain> gains;
  for (const Assumption assumption : all_assumptions) {
    if (denied.contains(assumption)) gains.push_back({cat(assumption), std::string(statement_of(assumption))});
  }
  if (gains.empty()) return gains;
  gains.push_back({"all", ""});
  const Report plain = convert_with({});
  for (Report::Gain& gain : gains) {
    Report bolder;
    try {
      bolder = convert_with({gain.assumption});
    } catch (const Error&) {
      continue;  // The model contradicts the assumption, which then gains nothing.
    }
    gain.converts = !plain.refusals.empty() && bolder.refusals.empty();
    if (plain.refusals.empty() == bolder.refusals.empty())
      gain.nodes = static_cast<std::int64_t>(total_of(plain.ops_after) - total_of(bolder.ops_after));
  }
  drop_if(gains, [](const Report::Gain& gain) { return gain.nodes <= 0 && !gain.converts; });
  if (gains.size() == 2 && gains[0].nodes == gains[1].nodes && gains[0].converts == gains[1].converts) gains.pop_back();
  return gains;
}

OPMAP_COMPILED_ONCE Report convert_module(Module& module, TargetTable target, const ConvertOptions& options,
                                          std::vector<PartModule>* parts) {
  if (options.layout.add_to) options.layout.add_to(target);
  const ShippedRules shipped = shipped_rules();
  for (const LoweringPattern& route : shipped.routes) target.ops[route.op].routes[shipped_tier].push_back(route);
  check_rule_names(target, shipped, options);
  const std::unique_ptr<Module> source = options.weighs_assumptions ? std::make_unique<Module>(module) : nullptr;
  Report report = Converter(module, target, shipped, options, parts).run();
  if (source)
    report.gains = weigh_assumptions(*source, module.context.denied, target, shipped, options, parts != nullptr);
  return report;
}

}  // namespace opmap::detail
