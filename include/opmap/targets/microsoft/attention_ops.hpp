#pragma once

// The attention ops of com.microsoft. Include opmap/targets/microsoft.hpp to use them. Their attributes are optional,
// so that a node is saved with no more of them than it came with: an older runtime rejects the newer ones.

#include <optional>
#include <string>

#include "opmap/targets/microsoft/fused_ops.hpp"

namespace opmap::microsoft {

/// Turns the pairs of each head by the angles at position_ids, or at the positions from that one on.
struct RotaryEmbedding {
  std::optional<std::int64_t> interleaved{};
  std::optional<std::int64_t> is_packed_batching{};
  std::optional<std::int64_t> num_heads{};
  std::optional<std::int64_t> rotary_embedding_dim{};
  std::optional<float> scale{};
  static constexpr Schema schema{.domain = domain,
                                 .name = "RotaryEmbedding",
                                 .inputs = {"input", "position_ids", "cos_cache", "sin_cache"},
                                 .outputs = {"output"}};
  static constexpr void attributes(auto visit) {
    visit("interleaved", &RotaryEmbedding::interleaved);
    visit("is_packed_batching", &RotaryEmbedding::is_packed_batching);
    visit("num_heads", &RotaryEmbedding::num_heads);
    visit("rotary_embedding_dim", &RotaryEmbedding::rotary_embedding_dim);
    visit("scale", &RotaryEmbedding::scale);
  }
};

/// Attention of a sequence to itself, with its projections. past and present are keys and values, stacked.
struct Attention {
  std::int64_t num_heads = 0;
  std::optional<std::int64_t> do_rotary{};
  std::optional<float> mask_filter_value{};
  std::optional<std::int64_t> past_present_share_buffer{};
  std::optional<Ints> qkv_hidden_sizes{};
  std::optional<std::int64_t> rotary_embedding_dim{};
  std::optional<float> scale{};
  std::optional<std::int64_t> unidirectional{};
  static constexpr Schema schema{
      .domain = domain,
      .name = "Attention",
      .inputs = {"input", "weights", optional("bias"), optional("mask_index"), optional("past"),
                 optional("attention_bias"), optional("past_sequence_length")},
      .outputs = {"output", optional("present")}};
  static constexpr void attributes(auto visit) {
    visit("num_heads", &Attention::num_heads, required);
    visit("do_rotary", &Attention::do_rotary);
    visit("mask_filter_value", &Attention::mask_filter_value);
    visit("past_present_share_buffer", &Attention::past_present_share_buffer);
    visit("qkv_hidden_sizes", &Attention::qkv_hidden_sizes);
    visit("rotary_embedding_dim", &Attention::rotary_embedding_dim);
    visit("scale", &Attention::scale);
    visit("unidirectional", &Attention::unidirectional);
  }
};

/// An Attention whose projections are a MatMulIntegerToFloat
struct QAttention {
  std::int64_t num_heads = 0;
  std::optional<std::int64_t> do_rotary{};
  std::optional<float> mask_filter_value{};
  std::optional<std::int64_t> past_present_share_buffer{};
  std::optional<float> scale{};
  std::optional<std::int64_t> unidirectional{};
  static constexpr Schema schema{
      .domain = domain,
      .name = "QAttention",
      .inputs = {"input", "weight", "bias", "input_scale", "weight_scale", optional("mask_index"),
                 optional("input_zero_point"), optional("weight_zero_point"), optional("past")},
      .outputs = {"output", optional("present")}};
  static constexpr void attributes(auto visit) {
    visit("num_heads", &QAttention::num_heads, required);
    visit("do_rotary", &QAttention::do_rotary);
    visit("mask_filter_value", &QAttention::mask_filter_value);
    visit("past_present_share_buffer", &QAttention::past_present_share_buffer);
    visit("scale", &QAttention::scale);
    visit("unidirectional", &QAttention::unidirectional);
  }
};

/// softmax(scale q k' + attention_bias + masks) v, with the bias added to q, k and v
struct MultiHeadAttention {
  std::int64_t num_heads = 0;
  std::optional<float> mask_filter_value{};
  std::optional<float> scale{};
  std::optional<std::int64_t> unidirectional{};
  static constexpr Schema schema{
      .domain = domain,
      .name = "MultiHeadAttention",
      .inputs = {"query", optional("key"), optional("value"), optional("bias"), optional("key_padding_mask"),
                 optional("attention_bias"), optional("past_key"), optional("past_value"),
                 optional("past_sequence_length"), optional("cache_indirection")},
      .outputs = {"output", optional("present_key"), optional("present_value"), optional("qk")}};
  static constexpr void attributes(auto visit) {
    visit("num_heads", &MultiHeadAttention::num_heads, required);
    visit("mask_filter_value", &MultiHeadAttention::mask_filter_value);
    visit("scale", &MultiHeadAttention::scale);
    visit("unidirectional", &MultiHeadAttention::unidirectional);
  }
};

/// Attention, by default causal, with a cache, of which seqlens_k + 1 places are filled once the new keys are in it.
struct GroupQueryAttention {
  std::int64_t num_heads = 0;
  std::int64_t kv_num_heads = 0;
  std::optional<std::int64_t> do_rotary{};
  std::optional<std::string> k_quant_type{};
  std::optional<std::int64_t> kv_cache_bit_width{};
  std::optional<std::int64_t> local_window_size{};
  std::optional<std::int64_t> qk_output{};
  std::optional<std::int64_t> rotary_interleaved{};
  std::optional<float> scale{};
  std::optional<std::int64_t> smooth_softmax{};
  std::optional<float> softcap{};
  std::optional<std::string> v_quant_type{};
  std::optional<std::int64_t> causal{};
  std::optional<std::int64_t> sliding_window_cache{};
  std::optional<float> qk_norm_epsilon{};
  std::optional<float> q_norm_epsilon{};
  std::optional<float> k_norm_epsilon{};
  static constexpr Schema schema{
      .domain = domain,
      .name = "GroupQueryAttention",
      .inputs = {"query", optional("key"), optional("value"), optional("past_key"), optional("past_value"), "seqlens_k",
                 "total_sequence_length", optional("cos_cache"), optional("sin_cache"), optional("position_ids"),
                 optional("attention_bias"), optional("head_sink"), optional("k_scale"), optional("v_scale"),
                 optional("q_norm_weight"), optional("k_norm_weight"), optional("query_seqlens")},
      .outputs = {"output", optional("present_key"), optional("present_value"), optional("output_qk")}};
  static constexpr void attributes(auto visit) {
    visit("num_heads", &GroupQueryAttention::num_heads, required);
    visit("kv_num_heads", &GroupQueryAttention::kv_num_heads, required);
    visit("do_rotary", &GroupQueryAttention::do_rotary);
    visit("k_quant_type", &GroupQueryAttention::k_quant_type);
    visit("kv_cache_bit_width", &GroupQueryAttention::kv_cache_bit_width);
    visit("local_window_size", &GroupQueryAttention::local_window_size);
    visit("qk_output", &GroupQueryAttention::qk_output);
    visit("rotary_interleaved", &GroupQueryAttention::rotary_interleaved);
    visit("scale", &GroupQueryAttention::scale);
    visit("smooth_softmax", &GroupQueryAttention::smooth_softmax);
    visit("softcap", &GroupQueryAttention::softcap);
    visit("v_quant_type", &GroupQueryAttention::v_quant_type);
    visit("causal", &GroupQueryAttention::causal);
    visit("sliding_window_cache", &GroupQueryAttention::sliding_window_cache);
    visit("qk_norm_epsilon", &GroupQueryAttention::qk_norm_epsilon);
    visit("q_norm_epsilon", &GroupQueryAttention::q_norm_epsilon);
    visit("k_norm_epsilon", &GroupQueryAttention::k_norm_epsilon);
  }
};

}  // namespace opmap::microsoft
