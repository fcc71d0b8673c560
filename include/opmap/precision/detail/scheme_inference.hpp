#pragma once

// Finds the scheme of a target without declared kernels: its own, unless it has none or its limits rule that out.

#include <algorithm>
#include <set>
#include <tuple>

#include "opmap/precision/detail/kernel_choice.hpp"
#include "opmap/precision/detail/kernel_quantizer.hpp"

namespace opmap::detail::precision {

struct InferredScheme {
  QuantizationScheme scheme;
  bool rounds_all_results = false;
};

class SchemeInference {
 public:
  explicit SchemeInference(PassState& context)
      : context_(context), has_integer_ops_(integers::wants_integer_ops(context.target)) {}

  InferredScheme run() {
    if (!has_integer_ops_ && !context_.target.has_or_maps(op_id<ops::DequantizeLinear>)) {
      context_.reporter.warn("the target has no quantized ops, so int8 is only imitated in floats");
      return {{.per_channel = context_.opset == 0 || context_.opset >= 13}};
    }
    const std::optional<QuantizationScheme>& declared = context_.target.fused_pairs;
    InferredScheme best = declared && faults_of({*declared}) == Faults() ? InferredScheme{*declared} : within_limits();
    best.rounds_all_results = best.rounds_all_results || context_.target.lacks_f32();
    return best;
  }

 private:
  using Faults = std::pair<std::size_t, std::size_t>;

  /// The most precise of those that bring the most kinds of layers onto integer ops, and then leave the fewest nodes to
  /// decompose.
  InferredScheme within_limits() {
    std::optional<Faults> least;
    InferredScheme best;
    for (const InferredScheme& candidate : candidates()) {
      const Faults faults = faults_of(candidate);
      if (!least || faults < *least) std::tie(least, best) = std::pair(faults, candidate);
      if (least == Faults()) break;
    }
    return best;
  }

  [[nodiscard]] std::vector<InferredScheme> candidates() const {
    // ONNX Runtime fuses more groups with u8, but its integer ops are exact on more processors with i8.
    const DType first = has_integer_ops_ ? i8 : u8, second = has_integer_ops_ ? u8 : i8;
    std::vector<InferredScheme> all;
    for (const bool per_channel : {true, false}) {
      for (QuantizationScheme scheme : std::initializer_list<QuantizationScheme>{
               {first, false, i8}, {second, false, i8}, {u8, false, u8}, {i8, true, i8}}) {
        scheme.per_channel = per_channel;
        all.push_back({scheme});
        scheme.integer_biases = has_integer_ops_;
        all.push_back({scheme, has_integer_ops_});
      }
    }
    return all;
  }

  /// One layer of each kind stands for all.
  Faults faults_of(const InferredScheme& candidate) {
    const auto trial = trial_copy(context_.module);
    Store& store = trial->main;
    Kernels kernels(store.node_limit());
    std::set<std::pair<OpId, bool>> kinds;
    for (const AnyNode& node : Graph<>(store).nodes()) {
      const bool is_plain = is_standard_layer(node) && node.output().dtype() == f32 && !node.input(0).is_constant() &&
                            why_weights_stay(node, {}).empty();
      if (is_plain && kinds.emplace(Access::data(node).descriptor->id, static_cast<bool>(node.input(2))).second)
        kernels[node.id()] = {.kernel = usual_kernel(node),
                              .rounds_result = candidate.rounds_all_results || is_inner_convolution(node)};
    }
    const std::vector<Extent> ranges(store.value_limit(), {.low = -1, .high = 2});
    KernelQuantizer(store, ranges, candidate.scheme).run(kernels);
    Legalizer legalizer = KernelChoice::legalizer_for(context_);
    const std::size_t mapped = integers::map_groups(*trial, context_.target, legalizer, context_.options.rules);
    Faults faults{has_integer_ops_ ? kinds.size() - std::min(kinds.size(), mapped) : 0, 0};
    for (const AnyNode& node : Graph<>(store).nodes())
      faults.second += is_half_of_pair(node) && !is_legal_or_mapped(legalizer, store, node) ? 1U : 0U;
    return faults;
  }

  /// Legalizer would also place a weight's DequantizeLinear by folding it, which does not count.
  static bool is_legal_or_mapped(Legalizer& legalizer, Store& store, const AnyNode& node) {
    return !legalizer.violation(node) || (!legalizer.find_entry(node)->patterns[mapping_tier].empty() &&
                                          !legalizer.why_unplaceable(store, node.id(), form_tier));
  }

  PassState& context_;
  bool has_integer_ops_;
};

}  // namespace opmap::detail::precision
