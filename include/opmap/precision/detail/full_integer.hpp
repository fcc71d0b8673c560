#pragma once

// int8 for a target that declares its scheme. It comes last, so it sees the very nodes that the kernels will run.

#include <algorithm>
#include <iterator>

#include "opmap/precision/detail/budget.hpp"
#include "opmap/precision/detail/kernel_quantizer.hpp"
#include "opmap/precision/detail/least_squares.hpp"
#include "opmap/precision/detail/needs.hpp"
#include "opmap/precision/integer_nodes.hpp"

namespace opmap::detail::precision {

class FullIntegerPass : public PrecisionPass {
 public:
  explicit FullIntegerPass(std::shared_ptr<const Int8Options> options) : options_(std::move(options)) {}

  void before_lowering(PassState& context) override {
    if (context.opset > 0 && context.opset < 13)
      throw_unsupported("this target's int8 needs opset 13 or later, not ", context.opset);
  }

  void after_lowering(PassState&) override {}

  void finish(PassState& context) override {
    scheme_ = *context.target.quantization;
    find_kernels(context);
    const std::vector<Extent> extents = calibrate(context.module);
    for (const Extent& extent : extents) ranges_.push_back(extent.clipped(options_->percentile));
    drop_unusable_kernels(context);
    if (options_->percentile == 100) try_least_squares(context.module, extents);

    const Strings layers = group_into_layers(context.module.main);
    std::vector<bool> kept(layers.size());
    const auto apply = [&](Module& module, const std::vector<bool>& wide) { quantize(module, ranges_, wide); };
    if (is_budget(options_->max_error) && scheme_.has_floats)
      kept = ErrorBudget(samples_, *options_->max_error, options_->metric).meet(context, layers, apply);
    if (count_of(kept, false) == 0) context.reporter.warn("no layer was quantized");
    apply(context.module, kept);
  }

  void measure(PassState& context) override {
    Acceptance(context, options_->max_error, options_->metric).judge(samples_, false);
  }

 private:
  [[nodiscard]] std::string_view why_in_f32(const AnyNode& node, const IntegerKernel* kernel,
                                            const Needs& needs) const {
    if (options_->keeps_precision && options_->keeps_precision(node)) return kept_by_user;
    if (kernel == nullptr || node.output_count() != 1 || !is_f32_tensor(node.output()))
      return "the target has no integer kernel for it";
    if (Access::store(node).is_body()) return "nodes in subgraphs are not quantized";
    if (const auto& weights = kernel->weights) {
      const Value w = node.input(weights->input), bias = node.input(weights->bias);
      if (!w.is_constant() && !node.is<ops::MatMul>()) return "its weights are not constant";
      if (bias && !bias.is_constant()) return "its bias is not constant";
      const auto is_finite = [](Value x) { return !x || !x.is_constant() || extent_of(x.constant()).is_finite; };
      if (!is_finite(w) || !is_finite(bias)) return "its weights are not all finite";
    }
    return scheme_.has_floats ? why_left_in_f32(needs.of_results(node), options_->max_error) : "";
  }

  void find_kernels(PassState& context) {
    const Needs needs(context.module.main);
    kernels_.resize(context.module.main.node_limit());
    for_each_node_in(context.module.main, [&](const AnyNode& node) {
      const bool has_floats = any_of(node.inputs(), is_f32_tensor) && work_of(node) != Work::measures;
      if (!has_floats || is_half_of_pair(node) || context.legalizer.why_unsupported(node)) return;
      const OpEntry* entry = context.legalizer.find_entry(node);
      const IntegerKernel* kernel = entry != nullptr && entry->quantized ? &*entry->quantized : nullptr;
      if (const std::string_view reason = why_in_f32(node, kernel, needs); !reason.empty())
        context.reporter.keep_wide({node.label(), std::string(reason)});
      else
        kernels_[node.id()] = kernel;
    });
  }

  std::vector<Extent> calibrate(Module& module) {
    Calibration calibration;
    std::vector<Extent>& extents = calibration.extents[&module.main];
    extents.resize(module.main.value_limit());
    for (const NodeId id : module.main.node_ids()) {
      const AnyNode node(module.main, id);
      for (const Value x : kernels_[id] != nullptr ? joined(node.inputs(), node.outputs()) : Values()) {
        if (!is_f32_tensor(x) || x.is_constant()) continue;
        if (options_->percentile < 100)
          extents[x.id()].counts.resize(Extent::bins);
        else
          extents[x.id()].histogram.resize(std::size_t{1} << Extent::histogram_bits);
      }
    }
    samples_ = given_samples(options_->calibration, options_->sample_names);
    run_samples(samples_, [&](const Sample& sample) {
      return sample.is_held_out ? evaluate(Graph<>(module.main), sample.inputs)
                                : calibration.run(module, sample.inputs);
    });
    return std::move(extents);
  }

  /// The last go first, since a range is taken from the later nodes that share it.
  void drop_unusable_kernels(PassState& context) {
    constexpr float mask = -8192;
    const ParameterPlan plan(kernels_, ranges_, scheme_);
    std::vector<NodeId> ids = context.module.main.node_ids();
    std::ranges::reverse(ids);
    for (const NodeId id : ids) {
      if (kernels_[id] == nullptr) continue;
      const AnyNode node(context.module.main, id);
      const auto is_usable = [&](Value x) {
        const Extent range = x.is_constant() ? extent_of(x.constant()) : ranges_[plan.sink_of(x).id()];
        return range.is_finite && (range.low > mask || range.high > -range.low / 16) &&
               (x.is_constant() || range.reach() > 0);
      };
      bool are_usable = is_usable(node.output());
      const bool saturates = kernels_[id]->result == IntegerKernel::Result::shared && node.input_count() > 1;
      for (std::size_t k = 0; k < node.input_count(); ++k) {
        const bool is_filling = saturates && is_lone_number(node.input(k));
        if (is_activation(node, *kernels_[id], k) && !is_filling) are_usable = are_usable && is_usable(node.input(k));
      }
      if (are_usable) continue;
      context.reporter.keep_wide(
          {node.label(), "on the calibration data it has a value that is all 0, a mask, or not all finite"});
      kernels_[id] = nullptr;
    }
  }

  /// Keeps those ranges if the outputs on the first samples come out better.
  void try_least_squares(const Module& module, const std::vector<Extent>& extents) {
    constexpr std::size_t most_samples = 4;
    const auto error_with = [&](const std::vector<Extent>& ranges) {
      const auto trial = trial_copy(module);
      quantize(*trial, ranges, {});
      fold_dequantized_weights(trial->main);
      double sum = 0;
      for (const Sample& sample : std::span(samples_).first(std::min(samples_.size(), most_samples)))
        sum += sample.is_held_out ? 0 : worst_of(deviations_on(trial->main, sample, options_->metric)).error;
      return sum;
    };
    std::vector<Extent> tighter;
    std::ranges::transform(extents, std::back_inserter(tighter), least_squares_range);
    if (error_with(tighter) < error_with(ranges_)) ranges_ = std::move(tighter);
  }

  /// For the error budget, a layer takes the nodes up to the next one with it.
  Strings group_into_layers(const Store& store) {
    Strings labels;
    layer_of_.resize(kernels_.size());
    for (const NodeId id : store.node_ids()) {
      if (kernels_[id] == nullptr) continue;
      const AnyNode node(store, id);
      if (labels.empty() || role_of(node).is_layer()) labels.push_back(node.label());
      layer_of_[id] = labels.size() - 1;
    }
    return labels;
  }

  /// `kept` goes by layer, or is empty.
  void quantize(Module& module, const std::vector<Extent>& ranges, const std::vector<bool>& kept) const {
    Kernels kernels = kernels_;
    for (std::size_t id = 0; id < kernels.size() && !kept.empty(); ++id) {
      if (kept[layer_of_[id]]) kernels[id] = nullptr;
    }
    KernelQuantizer(module.main, scheme_).run(kernels, ranges);
  }

  std::shared_ptr<const Int8Options> options_;
  QuantizationScheme scheme_;
  Kernels kernels_;
  std::vector<std::size_t> layer_of_;
  std::vector<Extent> ranges_;
  Samples samples_;
};

}  // namespace opmap::detail::precision
