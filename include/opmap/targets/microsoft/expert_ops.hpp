#pragma once

// The mixtures of experts of com.microsoft. Include opmap/targets/microsoft.hpp to use them.

#include <optional>
#include <string>

#include "opmap/targets/microsoft/fused_ops.hpp"

namespace opmap::microsoft {

/// The sum of p fc2(activation(fc1(input))) over the k experts with the largest p = softmax(router_probs)
struct MoE {
  std::optional<float> activation_alpha{};
  std::optional<float> activation_beta{};
  std::optional<std::string> activation_type{};
  std::optional<std::int64_t> k{};
  std::optional<std::int64_t> normalize_routing_weights{};
  std::optional<std::int64_t> swiglu_fusion{};
  std::optional<float> swiglu_limit{};
  std::optional<std::int64_t> use_sparse_mixer{};
  static constexpr Schema schema{
      .domain = domain,
      .name = "MoE",
      .inputs = {"input", "router_probs", "fc1_experts_weights", optional("fc1_experts_bias"), "fc2_experts_weights",
                 optional("fc2_experts_bias"), optional("fc3_experts_weights"), optional("fc3_experts_bias")},
      .outputs = {"output"}};
  static constexpr void attributes(auto visit) {
    visit("activation_alpha", &MoE::activation_alpha);
    visit("activation_beta", &MoE::activation_beta);
    visit("activation_type", &MoE::activation_type);
    visit("k", &MoE::k);
    visit("normalize_routing_weights", &MoE::normalize_routing_weights);
    visit("swiglu_fusion", &MoE::swiglu_fusion);
    visit("swiglu_limit", &MoE::swiglu_limit);
    visit("use_sparse_mixer", &MoE::use_sparse_mixer);
  }
};

/// A MoE whose weights are packed as those of MatMulNBits, with scales for each row or block.
struct QMoE {
  std::optional<float> activation_alpha{};
  std::optional<float> activation_beta{};
  std::optional<std::string> activation_type{};
  std::optional<std::int64_t> k{};
  std::optional<std::int64_t> normalize_routing_weights{};
  std::optional<std::int64_t> swiglu_fusion{};
  std::optional<float> swiglu_limit{};
  std::optional<std::int64_t> use_sparse_mixer{};
  std::optional<std::int64_t> accuracy_level{};
  std::optional<std::int64_t> block_size{};
  std::optional<std::int64_t> expert_weight_bits{};
  std::optional<std::string> quant_type{};
  std::optional<std::int64_t> weights_prepacked{};
  static constexpr Schema schema{
      .domain = domain,
      .name = "QMoE",
      .inputs = {"input", "router_probs", "fc1_experts_weights", "fc1_scales", optional("fc1_experts_bias"),
                 "fc2_experts_weights", "fc2_scales", optional("fc2_experts_bias"), optional("fc3_experts_weights"),
                 optional("fc3_scales"), optional("fc3_experts_bias"), optional("fc1_zero_points"),
                 optional("fc2_zero_points"), optional("fc3_zero_points"), optional("router_weights")},
      .outputs = {"output"}};
  static constexpr void attributes(auto visit) {
    visit("activation_alpha", &QMoE::activation_alpha);
    visit("activation_beta", &QMoE::activation_beta);
    visit("activation_type", &QMoE::activation_type);
    visit("k", &QMoE::k);
    visit("normalize_routing_weights", &QMoE::normalize_routing_weights);
    visit("swiglu_fusion", &QMoE::swiglu_fusion);
    visit("swiglu_limit", &QMoE::swiglu_limit);
    visit("use_sparse_mixer", &QMoE::use_sparse_mixer);
    visit("accuracy_level", &QMoE::accuracy_level);
    visit("block_size", &QMoE::block_size);
    visit("expert_weight_bits", &QMoE::expert_weight_bits);
    visit("quant_type", &QMoE::quant_type);
    visit("weights_prepacked", &QMoE::weights_prepacked);
  }
};

}  // namespace opmap::microsoft
