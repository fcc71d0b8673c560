#pragma once

// Which nodes of a graph are quantized, and why the others are not.

#include <algorithm>

#include "opmap/lower/detail/pass_state.hpp"
#include "opmap/precision/detail/budget.hpp"
#include "opmap/precision/detail/integer_groups.hpp"
#include "opmap/precision/detail/needs.hpp"
#include "opmap/precision/detail/parameter_plan.hpp"

namespace opmap::detail::precision {

inline bool is_standard_layer(const AnyNode& node) {
  return is_any<ops::Conv, ops::ConvTranspose, ops::Gemm, ops::MatMul>(node);
}

/// No output is rounded. Nor is what a dilated AveragePool reads: between pairs, ONNX Runtime would fuse that into an
/// op without dilations, and fail to load the model.
inline bool may_be_rounded(Value x) {
  const auto is_dilated_pool = [](const AnyNode& user) {
    const auto pool = user.as<ops::AveragePool>();
    return pool && (*pool)->dilations && any_of(*(*pool)->dilations, [](std::int64_t step) { return step != 1; });
  };
  return is_inner(x) && !any_of(x.users(), is_dilated_pool);
}

inline bool is_inner_convolution(const AnyNode& node) {
  return is_any<ops::Conv, ops::ConvTranspose>(node) &&
         may_be_rounded(integers::clamp_after(node).value_or(node).output());
}

/// Null if the target declares none for its op.
inline const IntegerKernel* declared_kernel(const Legality& target, const AnyNode& node) {
  const OpEntry* entry = target.find_entry(node);
  return entry != nullptr && entry->quantized ? &*entry->quantized : nullptr;
}

/// What runtimes that fuse pairs have integer kernels for. Null for another op.
inline const IntegerKernel* usual_kernel(const AnyNode& node) {
  static constexpr IntegerKernel layer{.weights = IntegerKernel::Weights()}, free,
      shared{.result = IntegerKernel::Result::shared};
  if (is_standard_layer(node)) return &layer;
  if (keeps_quantization(node)) return &shared;
  const bool combines =
      is_any<ops::Add, ops::AveragePool, ops::Concat, ops::GlobalAveragePool, ops::Mul, ops::ReduceMean, ops::Sub>(
          node);
  const bool activates =
      is_any<ops::HardSigmoid, ops::HardSwish, ops::LeakyRelu, ops::Relu, ops::Sigmoid, ops::Softmax, ops::Tanh>(node);
  const bool normalizes =
      is_any<ops::GroupNormalization, ops::InstanceNormalization, ops::LayerNormalization, ops::RMSNormalization>(node);
  return combines || activates || normalizes ? &free : nullptr;
}

/// Empty if a layer's weights can be quantized.
inline std::string_view why_weights_stay(const AnyNode& node, const IntegerKernel::Weights& ports) {
  const Value w = node.input(ports.input);
  if (!w.is_constant()) return "it has no constant weight as its second input";
  if (is_outer_product(node)) return "it sums nothing, so there is nothing to gain";
  const Extent extent = extent_of(w.constant());
  return extent.is_finite && extent.reach() > 0 ? "" : "its weights are all 0, or not all finite";
}

/// For a target that declares its scheme, these are all nodes with integer kernels. For another they are the layers,
/// and then the nodes all of whose inputs are quantized already.
class KernelChoice {
 public:
  KernelChoice(PassState& context, const Int8Options& options)
      : context_(context), options_(options), legalizer_(legalizer_for(context)), needs_(context.module.main) {}

  /// The conversion's own remembers what it hoped for.
  static Legalizer legalizer_for(const PassState& context) {
    Legalizer legalizer(context.target, context.opset, context.module.opset, context.options.rules);
    legalizer.expect_narrowing(context.options.precision.request.floats);
    return legalizer;
  }

  /// Whether the target has the node only in integers.
  bool is_forced(const AnyNode& node) {
    if (const auto& scheme = context_.target.quantization) return !scheme->has_floats;
    return is_standard_layer(node) && legalizer_.why_unplaceable(const_cast<Store&>(Access::store(node)), node.id(),
                                                                 tier_count);  // pricing changes nothing
  }

  Kernels declared_in(const Store& store) {
    Kernels kernels(store.node_limit());
    for (const AnyNode& node : Graph<>(store).nodes()) {
      const bool has_floats = any_of(node.inputs(), is_f32_tensor) && work_of(node) != Work::measures;
      if (!has_floats || is_half_of_pair(node) || context_.legalizer.why_unsupported(node)) continue;
      const IntegerKernel* kernel = declared_kernel(context_.legalizer, node);
      if (is_chosen(node, kernel))
        kernels[node.id()] = {.kernel = kernel, .rounds_result = is_f32_tensor(node.output())};
    }
    return kernels;
  }

  /// Unless `rounds_all_results`, only those of convolutions are rounded, and no output.
  Kernels usual_in(const Store& store, bool rounds_all_results) {
    Kernels kernels(store.node_limit());
    const auto is_rounded = [&](Value x) {
      return !is_f32_tensor(x) || x.is_constant() ||
             (x.producer() && kernels[x.producer()->id()].kernel != nullptr &&
              kernels[x.producer()->id()].rounds_result);
    };
    for (const AnyNode& node : Graph<>(store).nodes()) {
      const IntegerKernel* kernel = usual_kernel(node);
      if (kernels[node.id()].kernel != nullptr || !is_f32_tensor(node.output())) continue;
      const AnyNode last = keeps_quantization(node) ? node : integers::clamp_after(node).value_or(node);

      bool rounds = true;
      if (role_of(node).is_layer()) {
        if (node.input(1).produced_by<ops::DequantizeLinear>() || !is_chosen(node, kernel)) continue;
        rounds = rounds_all_results || is_inner_convolution(node);
      } else if (kernel == nullptr || !may_be_rounded(last.output()) || can_fold(node) ||
                 !all_of(node.inputs(), is_rounded) || !may_follow(node)) {
        continue;
      }
      kernels[node.id()] = {.kernel = kernel, .rounds_result = rounds && last == node};
      if (rounds && last != node) kernels[last.id()] = {.kernel = &clamp, .rounds_inputs = false};
    }
    return kernels;
  }

 private:
  static constexpr IntegerKernel clamp{};

  /// Integer ops only move data between layers.
  bool may_follow(const AnyNode& node) {
    if (integers::wants_integer_ops(context_.target) && !keeps_quantization(node)) return false;
    if (keeps_quantization(node) && std::ranges::count_if(node.inputs(), is_f32_tensor) > 1) return false;
    return !legalizer_.violation(node) && why_in_f32(node, usual_kernel(node)).empty();
  }

  bool is_chosen(const AnyNode& node, const IntegerKernel* kernel) {
    const std::string_view reason = why_in_f32(node, kernel);
    if (!reason.empty()) context_.reporter.keep_wide({node.label(), std::string(reason)});
    return reason.empty();
  }

  std::string_view why_in_f32(const AnyNode& node, const IntegerKernel* kernel) {
    if (options_.keeps_precision && options_.keeps_precision(node)) return kept_by_user;
    if (kernel == nullptr || node.output_count() != 1 || !node.output().has_rank())
      return "the target has no integer kernel for it";
    if (!is_f32_tensor(node.output()) && (is_float(node.output().dtype()) || !is_forced(node)))
      return "its result is not in f32";
    if (kernel->takes != nullptr && !kernel->takes(node))
      return "the target's integer kernel would not be right for it";
    const bool is_declared = context_.target.quantization.has_value();
    if (const auto& ports = kernel->weights) {
      const Value bias = node.input(ports->bias);
      const bool multiplies_activations =
          !node.input(ports->input).is_constant() && (is_declared ? node.is<ops::MatMul>() : is_forced(node));
      const std::string_view reason = multiplies_activations ? "" : why_weights_stay(node, *ports);
      if (!reason.empty()) return reason;
      if (node.input(ports->factor).is_constant()) return "its first input is a constant";
      if (is_declared && bias && (bias.rank() != 1 || !is_finite_constant(bias)))
        return "its bias is no list of finite constants";
    }
    Need need = needs_.of_results(node);
    need.add({.digits = needs_.own_digits(node, 0)});
    const std::string_view reason = why_left_in_f32(need, options_.max_error);
    return reason.empty() || is_forced(node) ? "" : reason;
  }

  PassState& context_;
  const Int8Options& options_;
  Legalizer legalizer_;
  Needs needs_;
};

}  // namespace opmap::detail::precision
