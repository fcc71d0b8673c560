#pragma once

// The ops of com.microsoft whose weights are quantized in blocks. Include opmap/targets/microsoft.hpp to use them.

#include <optional>

#include "opmap/targets/microsoft/fused_ops.hpp"

namespace opmap::microsoft {

/// A W' + bias, where W = (B - zero_points) scales is N by K, in blocks along K. B's bytes hold the low bits first.
struct MatMulNBits {
  std::int64_t K = 0;
  std::int64_t N = 0;
  std::int64_t block_size = 0;
  std::optional<std::int64_t> accuracy_level{};
  std::optional<std::int64_t> bits{};
  std::optional<std::int64_t> weight_prepacked{};
  static constexpr Schema schema{
      .domain = domain,
      .name = "MatMulNBits",
      .inputs = {"A", "B", "scales", optional("zero_points"), optional("g_idx"), optional("bias")},
      .outputs = {"Y"}};
  static constexpr void attributes(auto visit) {
    visit("K", &MatMulNBits::K, required);
    visit("N", &MatMulNBits::N, required);
    visit("block_size", &MatMulNBits::block_size, required);
    visit("accuracy_level", &MatMulNBits::accuracy_level);
    visit("bits", &MatMulNBits::bits);
    visit("weight_prepacked", &MatMulNBits::weight_prepacked);
  }
};

/// A W', where W is N by K, and in blocks of its elements absmax times the levels of FP4 (0) or NF4 (1) that B names.
/// B's bytes hold the high bits first.
struct MatMulBnb4 {
  std::int64_t K = 0;
  std::int64_t N = 0;
  std::int64_t block_size = 0;
  std::int64_t quant_type = 0;
  std::optional<std::int64_t> training_mode{};
  std::optional<std::int64_t> transB{};
  static constexpr Schema schema{
      .domain = domain, .name = "MatMulBnb4", .inputs = {"A", "B", "absmax"}, .outputs = {"Y"}};
  static constexpr void attributes(auto visit) {
    visit("K", &MatMulBnb4::K, required);
    visit("N", &MatMulBnb4::N, required);
    visit("block_size", &MatMulBnb4::block_size, required);
    visit("quant_type", &MatMulBnb4::quant_type, required);
    visit("training_mode", &MatMulBnb4::training_mode);
    visit("transB", &MatMulBnb4::transB);
  }
};

/// gather((data - zero_points) scales, indices), and zeros for an index out of range. u8 holds codes of `bits` each.
struct GatherBlockQuantized {
  std::optional<std::int64_t> bits{};
  std::optional<std::int64_t> block_size{};
  std::optional<std::int64_t> gather_axis{};
  std::optional<std::int64_t> quantize_axis{};
  static constexpr Schema schema{.domain = domain,
                                 .name = "GatherBlockQuantized",
                                 .inputs = {"data", "indices", "scales", optional("zero_points")},
                                 .outputs = {"output"}};
  static constexpr void attributes(auto visit) {
    visit("bits", &GatherBlockQuantized::bits);
    visit("block_size", &GatherBlockQuantized::block_size);
    visit("gather_axis", &GatherBlockQuantized::gather_axis);
    visit("quantize_axis", &GatherBlockQuantized::quantize_axis);
  }
};

}  // namespace opmap::microsoft
