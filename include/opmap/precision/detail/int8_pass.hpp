#pragma once

// A target that declares its scheme is quantized last, on the very nodes that its kernels will run. Any other is
// quantized before lowering, since it may have a layer only in integers.

#include <algorithm>
#include <iterator>
#include <limits>

#include "opmap/precision/detail/equalization.hpp"
#include "opmap/precision/detail/least_squares.hpp"
#include "opmap/precision/detail/scheme_inference.hpp"
#include "opmap/precision/detail/source_pairs.hpp"
#include "opmap/precision/detail/tables.hpp"

namespace opmap::detail::precision {

class Int8Pass : public PrecisionPass {
 public:
  explicit Int8Pass(std::shared_ptr<const Int8Options> options) : options_(std::move(options)) {}

  void before_lowering(PassState& context) override {
    const std::optional<QuantizationScheme>& declared = context.target.quantization;
    const int oldest = declared && declared->per_channel ? 13 : 10;
    if (context.opset > 0 && context.opset < oldest)
      throw_unsupported("int8 needs opset ", oldest, " or later, not ", context.opset);
    if (declared)
      adopt_pairs(context);
    else
      split_biases(context);
    find_samples(context);
    const InferredScheme inferred = declared ? InferredScheme{*declared} : SchemeInference(context).run();
    scheme_ = inferred.scheme;
    const bool equalizes = RuleInfo{std::string(equalize_channels)}.is_enabled(context.options.rules);
    if (equalizes && scheme_.per_channel && is_calibrated()) ChannelEqualizer(context.module).run(samples_);
    if (declared) return;
    KernelChoice choice(context, *options_);
    for (const Store* store : stores_of(context.module))
      kernels_.push_back(choice.usual_in(*store, inferred.rounds_all_results));
    run(context, choice);
    quantize_tables(context, options_->keeps_precision);
  }

  void after_lowering(PassState&) override {}

  void finish(PassState& context) override {
    if (!context.target.quantization) return;
    KernelChoice choice(context, *options_);
    for (const Store* store : stores_of(context.module)) kernels_.push_back(choice.declared_in(*store));
    run(context, choice);
  }

  void measure(PassState& context) override {
    Acceptance(context, options_->max_error, options_->metric).judge(samples_, !is_calibrated());
  }

 private:
  /// By graph, and then by value.
  using Ranges = std::vector<std::vector<Extent>>;

  [[nodiscard]] bool is_calibrated() const { return !options_->calibration.empty(); }

  /// QLinearMatMul has no bias, so where a Gemm has no other op to become, its bias is added apart.
  static void split_biases(PassState& context) {
    const auto has = [&](OpId op) { return context.target.has_or_maps(op); };
    if (!has(op_id<ops::QLinearMatMul>) || has(op_id<ops::MatMulInteger>) || has(op_id<ops::QLinearConv>)) return;
    Store& store = context.module.main;
    for (const NodeId id : store.node_ids()) {
      const auto gemm = AnyNode(store, id).as<ops::Gemm>();
      if (!gemm || !gemm->input(2) || (*gemm)->beta != 1 || gemm->output().dtype() != f32 ||
          !why_weights_stay(*gemm, {}).empty())
        continue;
      Attempt attempt(store, {id}, {"AddBiasApart", Accuracy::rounding, Step::decomposed});
      const auto refusal = attempt.build([&](BuilderBase& base) {
        Builder<AnyOp> b(base);
        return b(ops::Add{}, b.like(*gemm, {gemm->input(0), gemm->input(1)})[0], gemm->input(2));
      });
      if (!refusal && !context.legalizer.why_unplaceable(store, attempt.new_nodes().back(), tier_count))
        attempt.commit();
    }
  }

  /// The reference decomposition of a foreign op on quantized activations shows its pairs.
  static void expand_operator_form(PassState& context, Store& store) {
    const auto is_quantized = [](Value x) { return x && !x.is_constant() && rules::is_byte(x.dtype()); };
    for (const NodeId id : store.node_ids()) {
      if (store.node(id).erased || !store.node(id).bodies.empty()) continue;
      const AnyNode node(store, id);
      const OpDescriptor& op = *Access::data(node).descriptor;
      const bool is_foreign = node.schema().standard_index < 0 && !context.target.has_or_maps(op.id);
      if (!is_foreign || op.reference == nullptr || !any_of(node.inputs(), is_quantized)) continue;
      const RuleInfo info{cat("Decomposition<", op.schema->name, ">"), Accuracy::rounding, Step::decomposed};
      const LoweringPattern pattern{info, op.id, op.reference};
      Attempt attempt(store, {id}, info);
      if (attempt.build([&](BuilderBase& b) { return pattern.apply(b, node); })) continue;
      attempt.record().unchecked = is_own_reference(attempt, pattern);
      attempt.commit();
    }
  }

  static void adopt_pairs(PassState& context) {
    for (Store* store : stores_of(context.module)) expand_operator_form(context, *store);
    context.optimizer.apply(rule_descriptors(Rules<rules::OperatorFormAsPairs, HoistDequantize>(), Step::decomposed));
    if (context.target.quantization->activations == i8)
      context.optimizer.apply(rule_descriptors(Rules<AdoptPair>(), Step::quantized));
  }

  /// A model with pairs of its own needs no ranges, and is measured on generated inputs.
  void find_samples(const PassState& context) {
    const bool has_pairs =
        context.target.quantization && any_of(Graph<>(context.module.main).nodes(),
                                              [](const AnyNode& node) { return node.is<ops::QuantizeLinear>(); });
    if (!is_calibrated() && !has_pairs) throw_invalid(how_to_calibrate(context.module.main));
    samples_ = is_calibrated() ? given_samples(options_->calibration, options_->sample_names)
                               : generated_samples(context.module.main);
  }

  void run(PassState& context, KernelChoice& choice) {
    const Ranges extents = calibrate(context.module);
    ranges_ = transformed(extents, [&](const Extent& extent) { return extent.clipped(options_->percentile); });
    const std::vector<Store*> stores = stores_of(context.module);
    for (std::size_t k = 0; k < stores.size(); ++k) {
      while (drop_unusable(context, *stores[k], kernels_[k], ranges_[k])) {
      }
    }
    const Strings layers = group_into_layers(stores, choice);
    if (options_->percentile == 100 && is_calibrated())
      keep_if_better(context.module, transformed(extents, &least_squares_range));

    std::vector<bool> kept(layers.size());
    if (is_budget(options_->max_error)) {
      kept = ErrorBudget(samples_, *options_->max_error, options_->metric)
                 .meet(context, layers, [&](Module& trial, const std::vector<bool>& wide) {
                   quantize(trial, ranges_, wide);
                   Legalizer legalizer = KernelChoice::legalizer_for(context);
                   integers::map_groups(trial, context.target, legalizer, context.options.rules);
                 });
    }
    if (quantize(context.module, ranges_, kept) == 0)
      context.reporter.warn("no layer was quantized");
    else if (!scheme_.per_channel && !context.target.quantization)
      context.reporter.warn("the target, or an opset before 13, takes only one scale for all channels of a weight");
  }

  static Ranges transformed(const Ranges& all, FunctionRef<Extent(const Extent&)> change) {
    Ranges changed;
    for (const std::vector<Extent>& extents : all)
      std::ranges::transform(extents, std::back_inserter(changed.emplace_back()), change);
    return changed;
  }

  void ask_for_statistics(const AnyNode& node, const IntegerKernel& kernel, std::vector<Extent>& extents) const {
    for (const Value x : joined(node.inputs(), node.outputs())) {
      if (!is_f32_tensor(x) || x.is_constant()) continue;
      if (options_->percentile < 100)
        extents[x.id()].counts.resize(Extent::bins);
      else
        extents[x.id()].histogram.resize(std::size_t{1} << Extent::histogram_bits);
    }
    const auto& ports = kernel.weights;
    if (ports && node.input(ports->bias))
      extents[node.input(ports->factor).id()].channel_axis = ports->is_channels_last ? -1 : 1;
  }

  Ranges calibrate(Module& module) {
    Calibration calibration;
    const std::vector<Store*> stores = stores_of(module);
    for (std::size_t k = 0; k < stores.size(); ++k) {
      std::vector<Extent>& extents = calibration.extents[stores[k]];
      extents.resize(stores[k]->value_limit());
      for (const NodeId id : stores[k]->node_ids()) {
        if (const IntegerKernel* kernel = kernels_[k][id].kernel)
          ask_for_statistics({*stores[k], id}, *kernel, extents);
      }
    }
    run_samples(samples_, [&](const Sample& sample) {
      return sample.is_held_out || !is_calibrated() ? evaluate(Graph<>(module.main), sample.inputs)
                                                    : calibration.run(module, sample.inputs);
    });
    Ranges all;
    for (const Store* store : stores) all.push_back(std::move(calibration.extents[store]));
    return all;
  }

  /// True if it has dropped a node. Others may have taken their ranges from that.
  bool drop_unusable(PassState& context, const Store& store, Kernels& kernels,
                     const std::vector<Extent>& ranges) const {
    constexpr float mask = -8192;
    const ParameterPlan plan(kernels, ranges, scheme_);
    const auto is_usable = [&](Value x) {
      if (!x.is_constant() && plan.is_decided(x)) return true;
      const Extent range = x.is_constant() ? extent_of(x.constant()) : ranges[plan.sink_of(x).id()];
      const bool holds_a_mask = range.low < mask && range.high < -range.low / 256;
      return range.is_finite && !holds_a_mask && (x.is_constant() || range.reach() > 0);
    };
    bool has_dropped = false;
    for (const AnyNode& node : Graph<>(store).nodes()) {
      Quantized& own = kernels[node.id()];
      if (own.kernel == nullptr) continue;
      bool are_usable = !own.rounds_result || is_usable(node.output());
      for (std::size_t k = 0; k < node.input_count() && own.rounds_inputs; ++k) {
        const bool saturates = own.kernel->result == IntegerKernel::Result::shared && is_lone_number(node.input(k));
        if (is_activation(node, *own.kernel, k) && !saturates) are_usable = are_usable && is_usable(node.input(k));
      }
      if (are_usable) continue;
      const bool has_run = ranges[node.output().id()].is_seen;
      context.reporter.keep_wide(
          {node.label(), has_run ? "on the calibration data it has a value that is all 0, a mask, or not all finite"
                                 : "neither a sample nor a pair of the model gives its ranges"});
      own = {};
      has_dropped = true;
    }
    return has_dropped;
  }

  /// For the error budget, a layer takes the nodes up to the next one with it.
  Strings group_into_layers(const std::vector<Store*>& stores, KernelChoice& choice) {
    Strings labels;
    for (std::size_t k = 0; k < stores.size(); ++k) {
      for (const AnyNode& node : Graph<>(*stores[k]).nodes()) {
        Quantized& own = kernels_[k][node.id()];
        if (own.kernel == nullptr) continue;
        const bool is_forced = choice.is_forced(node);
        if (!is_forced && (labels.empty() || role_of(node).is_layer())) labels.push_back(node.label());
        own.layer = is_forced ? no_layer : labels.size() - 1;
        if (!own.rounds_inputs) own.layer = kernels_[k][node.input(0).producer()->id()].layer;
      }
    }
    return labels;
  }

  /// By the outputs on the first samples.
  void keep_if_better(const Module& module, Ranges other) {
    constexpr std::size_t most_samples = 4;
    const auto error_with = [&](const Ranges& ranges) {
      const auto trial = trial_copy(module);
      quantize(*trial, ranges, {});
      double sum = 0;
      for (const Sample& sample : std::span(samples_).first(std::min(samples_.size(), most_samples)))
        sum += worst_of(deviations_on(trial->main, sample, options_->metric)).error;
      return sum;
    };
    if (error_with(other) < error_with(ranges_)) ranges_ = std::move(other);
  }

  /// `kept` says by layer whether it stays in f32. Returns the number of nodes that it has quantized.
  std::size_t quantize(Module& module, const Ranges& ranges, const std::vector<bool>& kept) const {
    const std::vector<Store*> stores = stores_of(module);
    std::size_t count = 0;
    for (std::size_t k = stores.size(); k-- > 0;) {
      Kernels kernels = kernels_[k];
      for (Quantized& each : kernels) {
        if (each.layer < kept.size() && kept[each.layer]) each = {};
        count += each.kernel != nullptr ? 1 : 0;
      }
      KernelQuantizer(*stores[k], ranges[k], scheme_).run(kernels);
    }
    remove_dead_code(module.main);
    return count;
  }

  static constexpr std::size_t no_layer = std::numeric_limits<std::size_t>::max();

  std::shared_ptr<const Int8Options> options_;
  QuantizationScheme scheme_;
  std::vector<Kernels> kernels_;  ///< By graph.
  Ranges ranges_;
  Samples samples_;
};

}  // namespace opmap::detail::precision
