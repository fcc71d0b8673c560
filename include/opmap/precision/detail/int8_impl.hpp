#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/lower/convert.hpp"
#include "opmap/precision/detail/budget.hpp"
#include "opmap/precision/detail/full_integer.hpp"
#include "opmap/precision/detail/integer_groups.hpp"
#include "opmap/precision/detail/needs.hpp"
#include "opmap/precision/detail/quantizer.hpp"
#include "opmap/precision/options.hpp"

namespace opmap {
namespace detail::precision {

class Int8Pass : public PrecisionPass {
 public:
  explicit Int8Pass(std::shared_ptr<const Int8Options> options) : options_(std::move(options)) {}

  void before_lowering(PassState& context) override {
    if (context.opset > 0 && context.opset < 10) throw_unsupported("int8 needs opset 10 or later, not ", context.opset);
    split_biases(context);
    find_layers(context);
    calibrate(context);
    const Scheme scheme = choose_scheme(context);

    Strings labels;
    for (const Layer& layer : layers_) {
      if (!layer.is_forced) labels.push_back(AnyNode(context.module.main, layer.node).label());
    }
    std::vector<bool> kept(labels.size());
    if (is_budget(options_->max_error)) {
      kept = ErrorBudget(samples_, *options_->max_error, options_->metric)
                 .meet(context, labels, [&](Module& trial, const std::vector<bool>& wide) {
                   quantize(trial, scheme, wide);
                   Legalizer legalizer = legalizer_for(context);
                   integers::map_groups(trial, context.target, legalizer, context.options.rules);
                 });
    }
    if (quantize(context.module, scheme, kept) == 0)
      context.reporter.warn("no layer was quantized");
    else if (!scheme.per_channel)
      context.reporter.warn("the target, or an opset before 13, takes only one scale for all channels of a weight");
  }

  void after_lowering(PassState&) override {}

  void finish(PassState&) override {}

  void measure(PassState& context) override {
    Acceptance(context, options_->max_error, options_->metric).judge(samples_, false);
  }

 private:
  static Legalizer legalizer_for(const PassState& context) {
    return {context.target, context.opset, context.module.opset, context.options.rules};
  }

  /// Empty if it can be quantized.
  static std::string_view why_not_quantized(const AnyNode& node, bool is_forced) {
    if (!is_any<ops::Conv, ops::ConvTranspose, ops::Gemm, ops::MatMul>(node))
      return "only Conv, ConvTranspose, Gemm and MatMul are quantized";
    if (Access::store(node).is_body()) return "layers in subgraphs are not quantized";
    const Value x = node.input(0), w = node.input(1);
    if (x.dtype() != f32 || !x.has_rank()) return "only layers in f32, and of a known rank, are quantized";
    if (x.is_constant() || (!w.is_constant() && (!is_forced || !w.has_rank())))
      return "it has no constant weight as its second input";
    if (is_outer_product(node)) return "it sums nothing, so there is nothing to gain";
    Extent weights;
    if (w.is_constant()) weights.add(w.constant());
    return w.is_constant() && (!weights.is_finite || weights.reach() == 0) ? "its weights are all 0, or not all finite"
                                                                           : "";
  }

  /// QLinearMatMul has no bias, so where a Gemm has no other op to become, its bias is added apart.
  static void split_biases(PassState& context) {
    const auto has = [&](OpId op) { return context.target.has_or_maps(op); };
    if (!has(op_id<ops::QLinearMatMul>) || has(op_id<ops::MatMulInteger>) || has(op_id<ops::QLinearConv>)) return;
    Store& store = context.module.main;
    for (const NodeId id : store.node_ids()) {
      const auto gemm = AnyNode(store, id).as<ops::Gemm>();
      if (!gemm || !gemm->input(2) || (*gemm)->beta != 1 || !why_not_quantized(*gemm, false).empty()) continue;
      Attempt attempt(store, {id}, {"AddBiasApart", Accuracy::rounding, Step::decomposed});
      const auto refusal = attempt.build([&](BuilderBase& base) {
        Builder<AnyOp> b(base);
        return b(ops::Add{}, b.like(*gemm, {gemm->input(0), gemm->input(1)})[0], gemm->input(2));
      });
      if (!refusal && !context.legalizer.why_unplaceable(store, attempt.new_nodes().back(), tier_count))
        attempt.commit();
    }
  }

  void find_layers(PassState& context) {
    Legalizer legalizer = legalizer_for(context);  // the conversion's own remembers what it hoped for
    const Needs needs(context.module.main);
    for_each_store(context.module.main, [&](Store& store) {
      for (const NodeId id : store.node_ids()) {
        const AnyNode node(store, id);
        if (!role_of(node).is_layer() || node.input(1).produced_by<ops::DequantizeLinear>()) continue;
        const bool is_forced = legalizer.why_unplaceable(store, id, tier_count).has_value();
        std::string_view reason = why_not_quantized(node, is_forced);
        if (options_->keeps_precision && options_->keeps_precision(node)) reason = kept_by_user;
        if (reason.empty() && !is_forced) reason = why_left_in_f32(needs.of_results(node), options_->max_error);
        if (!reason.empty()) {
          context.reporter.keep_wide({node.label(), std::string(reason)});
          continue;
        }
        const AnyNode last = integers::clamp_after(node).value_or(node);
        Layer& layer = layers_.emplace_back(Layer{id, last.id(), {node.input(0).id()}, last.output().id(), is_forced});
        if (!node.input(1).is_constant()) layer.factors.push_back(node.input(1).id());
      }
    });
    const Store& store = context.module.main;
    std::sort(layers_.begin(), layers_.end(),
              [&](const Layer& a, const Layer& b) { return store.node(a.last).order < store.node(b.last).order; });
  }

  /// Finds the ranges, and drops the layers that have none.
  void calibrate(PassState& context) {
    Calibration calibration;
    std::vector<Extent>& extents = calibration.extents[&context.module.main];
    extents.resize(context.module.main.value_limit());
    const std::size_t bins = options_->percentile < 100 ? Extent::bins : 0;
    for (const Layer& layer : layers_) {
      for (const ValueId id : layer.factors) extents[id].counts.resize(bins);
      extents[layer.result].counts.resize(bins);
      if (AnyNode(context.module.main, layer.node).input(2)) extents[layer.factors[0]].sums.emplace();
    }
    samples_ = given_samples(options_->calibration, options_->sample_names);
    run_samples(samples_, [&](const Sample& sample) {
      return sample.is_held_out ? evaluate(Graph<>(context.module.main), sample.inputs)
                                : calibration.run(context.module, sample.inputs);
    });
    for (const Extent& extent : extents) ranges_.push_back(extent.clipped(options_->percentile));
    std::erase_if(layers_, [&](const Layer& layer) {
      const auto is_usable = [&](ValueId id) { return ranges_[id].is_finite && ranges_[id].reach() > 0; };
      if (all_of(layer.factors, is_usable)) return false;
      context.reporter.keep_wide({AnyNode(context.module.main, layer.node).label(),
                                  "on the calibration data its input is all 0, or not all finite"});
      return true;
    });
  }

  /// The most precise come first.
  static std::vector<Scheme> schemes(bool for_integer_ops) {
    // ONNX Runtime fuses more groups with u8, but its integer ops are exact on more processors with i8.
    const DType first = for_integer_ops ? i8 : u8, second = for_integer_ops ? u8 : i8;
    std::vector<Scheme> all;
    for (const bool per_channel : {true, false}) {
      for (Scheme scheme :
           {Scheme{{first, false, i8}}, Scheme{{second, false, i8}}, Scheme{{u8, false, u8}}, Scheme{{i8, true, i8}}}) {
        scheme.per_channel = per_channel;
        all.push_back(scheme);
        scheme.all_results = for_integer_ops;
        scheme.integer_biases = for_integer_ops;
        all.push_back(scheme);
      }
    }
    return all;
  }

  /// Legalizer would also place a weight's DequantizeLinear by folding it, which does not count.
  static bool is_legal_or_mapped(Legalizer& legalizer, Store& store, NodeId id) {
    const AnyNode node(store, id);
    return !legalizer.violation(node) || (!legalizer.find_entry(node)->patterns[mapping_tier].empty() &&
                                          !legalizer.why_unplaceable(store, id, target_tier));
  }

  /// The first of those that bring the most layers onto integer ops, and then leave the fewest nodes to decompose.
  Scheme choose_scheme(PassState& context) {
    const bool has_integer_ops = integers::wants_integer_ops(context.target);
    if (!has_integer_ops && !context.target.has_or_maps(op_id<ops::DequantizeLinear>)) {
      context.reporter.warn("the target has no quantized ops, so int8 is only imitated in floats");
      return {{.per_channel = context.opset == 0 || context.opset >= 13}};
    }
    std::optional<std::pair<std::size_t, std::size_t>> least;
    Scheme best;
    for (const Scheme& scheme : schemes(has_integer_ops)) {
      const auto trial = trial_copy(context.module);
      Legalizer legalizer = legalizer_for(context);
      const std::size_t quantized = quantize(*trial, scheme, std::vector<bool>(layers_.size()));
      const std::size_t mapped = integers::map_groups(*trial, context.target, legalizer, context.options.rules);
      std::pair<std::size_t, std::size_t> faults{has_integer_ops ? quantized - std::min(quantized, mapped) : 0, 0};
      for (const NodeId id : trial->main.node_ids()) {
        const bool converts = is_any<ops::QuantizeLinear, ops::DequantizeLinear>({trial->main, id});
        if (converts && !is_legal_or_mapped(legalizer, trial->main, id)) ++faults.second;
      }
      if (!least || faults < *least) least = faults, best = scheme;
      if (least->first + least->second == 0) break;
    }
    return best;
  }

  /// `kept` goes by the layers that are not forced. Returns the number of those that it has quantized.
  std::size_t quantize(Module& module, const Scheme& scheme, const std::vector<bool>& kept) {
    Quantizer quantizer(module.main, ranges_, scheme);
    std::size_t next = 0, quantized = 0;
    for (Layer& layer : layers_) {
      if ((layer.is_forced || !kept[next++]) && quantizer.quantize(layer)) ++quantized;
    }
    remove_dead_code(module.main);
    return quantized;
  }

  std::shared_ptr<const Int8Options> options_;
  std::vector<Layer> layers_;
  std::vector<Extent> ranges_;
  Samples samples_;
};

}  // namespace detail::precision

OPMAP_COMPILED_ONCE Precision in_int8(Int8Options options) {
  if (options.calibration.empty()) throw_invalid("int8 needs calibration data (--calibration)");
  if (!(options.percentile > 0 && options.percentile <= 100))
    throw_invalid("a percentile must be above 0 and at most 100, not ", options.percentile);
  detail::precision::check_budget(options.max_error);
  return {{i8,
           [shared = std::make_shared<const Int8Options>(std::move(options))](
               const detail::TargetTable& target) -> std::shared_ptr<detail::PrecisionPass> {
             if (target.quantization) return std::make_shared<detail::precision::FullIntegerPass>(shared);
             return std::make_shared<detail::precision::Int8Pass>(shared);
           }}};
}

}  // namespace opmap
