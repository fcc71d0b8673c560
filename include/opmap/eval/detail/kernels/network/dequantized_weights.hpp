#pragma once

// The usual case of DequantizeLinear, with no temporary as large as its result.

#include <cstdint>

#include "opmap/eval/detail/kernels/support/low_bit.hpp"
#include "opmap/eval/detail/kernels/support/scale_runs.hpp"
#include "opmap/graph/kernel.hpp"
#include "opmap/ops/detail/op_structs.hpp"

namespace opmap::detail::network {

/// Whether there is a scale for each position along a valid axis, or for each block along it.
inline bool has_scales_along_axis(const ops::DequantizeLinear& op, const Tensor& x, const Tensor& scale) {
  const std::int64_t rank = std::ssize(x.shape());
  if (op.axis < -rank || op.axis >= rank || op.block_size < 0 || op.block_size > std::int64_t{1} << 30U) return false;
  const std::size_t axis = kernels::checked_axis(op.axis, x.rank());
  Ints blocks = x.shape();
  if (op.block_size == 0) return scale.shape() == Ints{blocks[axis]};
  blocks[axis] = (blocks[axis] + op.block_size - 1) / op.block_size;
  return scale.shape() == blocks;
}

/// For integers of 4 or 8 bits, where a product in f32 rounds just once. Absent in any other case.
inline Tensor dequantized_in_f32(const ops::DequantizeLinear& op, const KernelCall& call) {
  const Tensor &x = call.input(0), &scale = call.input(1);
  const Tensor zero = call.has_input(2) ? call.input(2) : Tensor();
  const DType dtype = op.output_dtype != DType::unknown ? op.output_dtype : scale.dtype();
  const bool has_one_scale = scale.size() == 1 && op.block_size == 0;
  if (!DTypeSet{i8, u8, DType::i4, DType::u4}.contains(x.dtype()) ||
      !DTypeSet{f32, f16, bf16}.contains(scale.dtype()) || (dtype != f32 && dtype != scale.dtype()) || x.size() == 0 ||
      !(has_one_scale || has_scales_along_axis(op, x, scale)) ||
      (zero && (zero.dtype() != x.dtype() || zero.shape() != scale.shape())))
    return {};

  // With its sign bit flipped, a signed code is its number plus a constant, which cancels in the difference.
  const unsigned sign = x.dtype() == i8 ? 0x80U : x.dtype() == DType::i4 ? 0x8U : 0;
  const auto level_of = [sign](unsigned code) { return static_cast<float>(static_cast<std::int32_t>(code ^ sign)); };
  Floats zero_levels(scale.size(), level_of(0));
  if (zero) {
    const kernels::Cells codes(zero);
    for (std::size_t k = 0; k < zero.size(); ++k) zero_levels[k] = level_of(std::to_integer<unsigned>(codes.at(0)[k]));
  }
  const kernels::ElementsAs<float> steps(scale);
  const auto real_of = [level_of, zeros = zero_levels.data(), scales = steps.data()](std::uint8_t code, std::size_t k) {
    return (level_of(code) - zeros[k]) * scales[k];
  };
  const kernels::AroundAxis shape = has_one_scale
                                        ? kernels::AroundAxis({1, static_cast<std::int64_t>(x.size())}, 0)
                                        : kernels::AroundAxis(x.shape(), kernels::checked_axis(op.axis, x.rank()));
  call.reserve(f32, x.shape());
  const Tensor reals = Tensor::make_bytes(f32, x.shape(), [&](std::span<std::byte> bytes) {
    kernels::transform_by_scale<std::uint8_t>(kernels::Cells(x).at(0), bytes.data(), shape, op.block_size, real_of);
  });
  return kernels::converted(reals, dtype);
}

}  // namespace opmap::detail::network
