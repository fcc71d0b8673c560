#pragma once

// Stores the weights of layers in 8 or 4 bits, and leaves all other numbers in f32.

#include <memory>
#include <optional>
#include <vector>

#include "opmap/precision/detail/kernel_choice.hpp"
#include "opmap/precision/detail/tables.hpp"
#include "opmap/precision/detail/weight_blocks.hpp"

namespace opmap::detail::precision {

class WeightPass : public PrecisionPass {
 public:
  WeightPass(int bits, std::shared_ptr<const HalfOptions> options) : bits_(bits), options_(std::move(options)) {}

  void before_lowering(PassState& context) override {
    Store& store = context.module.main;
    why_no_samples_ = find_samples(store, *options_, samples_);
    run_samples(samples_, [&](const Sample& sample) {
      return sample.outputs.empty() ? evaluate(Graph<>(store), sample.inputs) : sample.outputs;
    });
    quantize_tables(context, options_->keeps_precision);
    if (!context.target.quantization) run(context);
  }

  void after_lowering(PassState&) override {}

  void finish(PassState& context) override {
    if (context.target.quantization) run(context);
  }

  void measure(PassState& context) override {
    const auto as_run = trial_copy(context.module);
    round_rows(*as_run);
    Acceptance(context, options_->max_error, options_->metric, &as_run->main)
        .judge(samples_, options_->calibration.empty(), why_no_samples_);
  }

 private:
  struct Layer {
    std::size_t graph = 0;
    NodeId node = boundary;
    IntegerKernel::Weights ports{};
  };

  void run(PassState& context) {
    constexpr std::size_t least_elements = 1024;
    Strings labels;
    const std::vector<Store*> stores = stores_of(context.module);
    for (std::size_t k = 0; k < stores.size(); ++k) {
      for (const AnyNode& node : Graph<>(*stores[k]).nodes()) {
        const IntegerKernel* kernel =
            context.target.quantization ? declared_kernel(context.legalizer, node) : usual_kernel(node);
        const Value w = kernel != nullptr && kernel->weights ? node.input(kernel->weights->input) : none;
        if (!is_f32_tensor(w) || !w.is_constant() || w.constant().size() < least_elements ||
            context.legalizer.why_kept_on_host(node))
          continue;
        const bool is_kept = options_->keeps_precision && options_->keeps_precision(node);
        if (const std::string_view reason = is_kept ? kept_by_user : why_weights_stay(node, *kernel->weights);
            !reason.empty()) {
          context.reporter.keep_wide({node.label(), std::string(reason)});
        } else if (!context.target.quantization || !context.legalizer.why_unsupported(node)) {
          layers_.push_back({k, node.id(), *kernel->weights});
          // ONNX Runtime fuses such a product into a kernel that rounds its factor.
          if (!context.target.quantization) layers_.back().ports.is_hybrid = node.is<ops::MatMul>();
          labels.push_back(node.label());
        }
      }
    }
    std::vector<bool> kept(labels.size());
    if (is_budget(options_->max_error) && !why_no_samples_) {
      kept = ErrorBudget(samples_, *options_->max_error, options_->metric)
                 .meet(context, labels, [&](Module& trial, const std::vector<bool>& wide) {
                   quantize(context, trial, wide);
                   round_rows(trial);
                 });
    }
    quantize(context, context.module, kept);
    if (count_of(kept, false) == 0) context.reporter.warn("no layer was quantized");
  }

  void quantize(PassState& context, Module& module, const std::vector<bool>& kept) const {
    const std::vector<Store*> stores = stores_of(module);
    for (std::size_t k = 0; k < layers_.size(); ++k) {
      if (kept[k]) continue;
      const Layer& layer = layers_[k];
      const IntegerKernel::Weights& ports = layer.ports;
      Store& store = *stores[layer.graph];
      const AnyNode node(store, layer.node);
      const bool is_declared = context.target.quantization.has_value();
      Attempt attempt(
          store, {layer.node},
          {std::string(ports.is_hybrid ? quantize_weights : "StoreInIntegers"), Accuracy::rounding, Step::quantized});
      std::optional<std::string> refusal = attempt.build([&](BuilderBase& base) {
        Builder<AnyOp> b(base);
        Values inputs = node.inputs();
        inputs[ports.input] = quantized(b, node, ports);
        return b.like(node, inputs);
      });
      if (!refusal && !is_declared) refusal = context.legalizer.why_illegal({store, attempt.new_nodes()[0]});
      if (refusal)
        throw_unsupported("the weights of ", node.label(), " cannot be stored in ", bits_,
                          " bits for this target: DequantizeLinear: ", *refusal);
      attempt.commit();
    }
  }

  /// A matrix gets 4 bits if its rows are whole blocks, and at least the 4 that LiteRT demands. Other weights get 8.
  Value quantized(Builder<AnyOp>& b, const AnyNode& node, const IntegerKernel::Weights& ports) const {
    const Value w = node.input(ports.input);
    const Tensor& weight = w.constant();
    const std::int64_t axis = weight_axis(node, ports);
    if (bits_ == 4 && weight.rank() == 2 && nth(weight.shape(), axis) >= 4 &&
        nth(weight.shape(), 1 - axis) % block_size == 0) {
      const auto [codes, scales] = quantized_in_blocks(weight, static_cast<std::size_t>(1 - axis));
      const Value stored = named_like(b, codes, w);
      return b(ops::DequantizeLinear{.axis = 1 - axis, .block_size = block_size}, stored, scales);
    }
    const Floats scales = channel_scales(weight, static_cast<std::size_t>(axis));
    return dequantized_constant(b, quantized_weight(weight, static_cast<std::size_t>(axis), scales, i8), w, scales,
                                axis);
  }

  /// Spells out what hybrid kernels do to their factors, so that it is measured too.
  static void round_rows(Module& module) {
    for_each_store(module.main, [](Store& store) {
      for (const AnyNode& node : Graph<>(store).nodes()) {
        if (node.made_by() != quantize_weights || is_half_of_pair(node)) continue;
        Builder<AnyOp> b(store, node.id(), no_record);
        const auto x = b.term(node.input(0));
        const auto high = max(x.through(ops::ReduceMax{}, Ints{-1}), 0),
                   low = min(x.through(ops::ReduceMin{}, Ints{-1}), 0);
        const auto step = max((high - low) / 255, least_scale);
        store.set_operand(node.id(), 0, ((x / step).through(ops::Round{}) * step).id());
      }
    });
  }

  int bits_;
  std::shared_ptr<const HalfOptions> options_;
  std::vector<Layer> layers_;
  Samples samples_;
  std::optional<std::string> why_no_samples_;
};

}  // namespace opmap::detail::precision
