#pragma once

// A matrix in 4 bits, with a scale for each block of weights along one axis.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>

#include "opmap/precision/detail/quantization_parameters.hpp"

namespace opmap::detail::precision {

inline constexpr std::int64_t block_size = 32;

inline std::int32_t level_in_4_bits(float weight, float scale) { return nearest_level(weight / scale, -8, 7); }

/// Blocks side by side, one in each lane, so that their sums vectorize and still keep their order.
inline constexpr std::size_t block_lanes = 16;
using Lanes = std::array<float, block_lanes>;
using BlocksInLanes = std::array<Lanes, block_size>;

/// Of a few scales, the one with the least squared error. Each is exact in both bf16 and f16, which runtimes store
/// them in.
inline Lanes best_scales(const BlocksInLanes& blocks) {
  Lanes reach{}, best{}, least{};
  least.fill(std::numeric_limits<float>::infinity());
  for (const Lanes& w : blocks) {
    for (std::size_t k = 0; k < block_lanes; ++k) reach[k] = std::max(reach[k], std::fabs(w[k]));
  }
  for (const float steps : {7.0F, 7.5F, 8.0F, 8.5F}) {
    Lanes scale{}, error{};
    for (std::size_t k = 0; k < block_lanes; ++k) {
      const float exact = std::clamp(reach[k] / steps, 0x1p-14F, 0x1p15F);
      scale[k] = std::bit_cast<float>(std::bit_cast<std::uint32_t>(exact) & 0xFFFF0000U);
    }
    for (const Lanes& w : blocks) {
      for (std::size_t k = 0; k < block_lanes; ++k) {
        const float lost = w[k] - (scale[k] * static_cast<float>(level_in_4_bits(w[k], scale[k])));
        error[k] += lost * lost;
      }
    }
    for (std::size_t k = 0; k < block_lanes; ++k) {
      best[k] = error[k] < least[k] ? scale[k] : best[k];
      least[k] = std::min(least[k], error[k]);
    }
  }
  return best;
}

inline Ints shape_of_scales(Ints shape, std::size_t axis) {
  shape[axis] /= block_size;
  return shape;
}

inline Tensor block_scales(const Tensor& matrix, std::size_t axis) {
  const Tensor own = matrix.transient();
  const float* const w = own.elements<float>().data();
  const auto columns = static_cast<std::size_t>(matrix.shape()[1]), length = static_cast<std::size_t>(block_size);
  const std::size_t stride = axis == 0 ? columns : 1;
  return Tensor::make<float>(shape_of_scales(matrix.shape(), axis), [&](std::span<float> scales) {
    BlocksInLanes blocks{};
    for (std::size_t done = 0; done < scales.size(); done += block_lanes) {
      const std::size_t count = std::min(block_lanes, scales.size() - done);
      for (std::size_t lane = 0; lane < count; ++lane) {
        const std::size_t block = done + lane;
        const float* const first =
            &w[axis == 0 ? (block / columns * length * columns) + (block % columns) : block * length];
        for (std::size_t k = 0; k < length; ++k) blocks[k][lane] = first[k * stride];
      }
      std::copy_n(best_scales(blocks).begin(), count, &scales[done]);
    }
  });
}

/// It finds the scales again, which costs less than computing the matrix a second time for them.
inline Tensor block_codes(const Tensor& matrix, std::size_t axis) {
  const Tensor scales = block_scales(matrix, axis);
  const auto code_of = [steps = scales.elements<float>().data()](float weight, std::size_t block) {
    return static_cast<std::int8_t>(level_in_4_bits(weight, steps[block]));
  };
  const Tensor codes = Tensor::make_bytes(i8, matrix.shape(), [&](std::span<std::byte> bytes) {
    kernels::transform_by_scale<float>(matrix.bytes().data(), bytes.data(), {matrix.shape(), axis}, block_size,
                                       code_of);
  });
  return Tensor::make_bytes(DType::i4, matrix.shape(),
                            [&](std::span<std::byte> bytes) { pack_codes(codes.bytes(), 4, bytes); });
}

struct QuantizedBlocks {
  Tensor codes;
  Tensor scales;
};

/// The size along `axis` must be a multiple of the block size.
inline QuantizedBlocks quantized_in_blocks(const Tensor& matrix, std::size_t axis) {
  const Ints blocks = shape_of_scales(matrix.shape(), axis);
  const auto by_rows = [&](Tensor (*compute)(const Tensor&, std::size_t)) {
    return RowFormula{
        blocks[0], {{matrix, true}}, [=](const RowFormula::Slab& slab) { return compute(slab.operands[0], axis); }};
  };
  return {computed_on_demand(DType::i4, matrix.shape(), by_rows(&block_codes)),
          computed_on_demand(f32, blocks, by_rows(&block_scales))};
}

}  // namespace opmap::detail::precision
