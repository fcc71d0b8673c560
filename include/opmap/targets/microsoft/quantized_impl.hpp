#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>
#include <span>
#include <vector>

#include "opmap/rules/decompose/tensor_steps.hpp"
#include "opmap/targets/microsoft/decompositions.hpp"

namespace opmap {
namespace microsoft {

/// The sizes of a MatMulNBits' weight, which has a row for each column of the result.
struct NBitsPacking {
  explicit NBitsPacking(Node<microsoft::MatMulNBits> node)
      : bits(node->bits.value_or(4)), rows(node->N), depth(node->K), block(node->block_size) {
    constexpr std::int64_t most = std::int64_t{1} << 26;
    if (bits != 2 && bits != 4 && bits != 8) throw_unsupported("it has ", bits, " bits, not 2, 4 or 8");
    if (std::min(rows, depth) < 1 || std::max({rows, depth, block}) > most) throw_unsupported("N or K is out of range");
    if (block < 16 || !std::has_single_bit(static_cast<std::uint64_t>(block)))
      throw_unsupported("block_size is no power of 2 from 16 on");
    if (node.input(1).dtype() != u8 || !is_float(node.input(0).dtype())) throw_unsupported("A or B has another dtype");
  }

  [[nodiscard]] std::int64_t per_byte() const { return 8 / bits; }
  [[nodiscard]] std::int64_t blocks() const { return (depth + block - 1) / block; }
  [[nodiscard]] std::int64_t padded_depth() const { return blocks() * block; }
  /// Each row of packed zero points starts on a new byte.
  [[nodiscard]] std::int64_t zero_bytes() const { return (blocks() + per_byte() - 1) / per_byte(); }
  [[nodiscard]] unsigned usual_zero() const { return 1U << (bits - 1); }
  [[nodiscard]] DType code_dtype() const { return bits == 8 ? u8 : bits == 4 ? DType::u4 : DType::u2; }

  std::int64_t bits;
  std::int64_t rows;
  std::int64_t depth;
  std::int64_t block;
};

/// The codes in `count` bytes a row, as floats, in which every step is exact.
template <class Ops>
Term<Ops> unpacked_codes(const NBitsPacking& packing, const Term<Ops>& bytes, std::int64_t count, DType dtype) {
  Builder<Ops> b = bytes.builder();
  // The Cast is added as a node, since folding it would make the weight four times as large.
  const auto numbers = [&](const Ints& sizes) { return b.term(b(ops::Cast{.to = dtype}, bytes.reshape(sizes))); };
  if (packing.bits == 8) return numbers({packing.rows, count});
  std::vector<double> shifts;
  for (std::int64_t shift = 0; shift < 8; shift += packing.bits)
    shifts.push_back(std::exp2(-static_cast<double>(shift)));
  const auto shifted =
      floor(numbers({packing.rows, count, 1}) * b.term(Tensor::of(dtype, {packing.per_byte()}, shifts)));
  const auto higher_codes = floor(shifted * shifts[1]) / shifts[1];
  return (shifted - higher_codes).merge(1, 3);
}

/// Without the padding of each row, as ONNX packs them.
inline Tensor packed_zero_points(const NBitsPacking& packing, Value given) {
  const Tensor padded = given ? given.constant().reshaped({packing.rows, packing.zero_bytes()}) : Tensor();
  const auto bits = static_cast<std::size_t>(packing.bits), blocks = static_cast<std::size_t>(packing.blocks());
  const auto row_bits = static_cast<std::size_t>(packing.zero_bytes()) * 8;
  return Tensor::make_bytes(packing.code_dtype(), {packing.rows, packing.blocks()}, [&](std::span<std::byte> bytes) {
    std::fill(bytes.begin(), bytes.end(), std::byte{});
    for (std::size_t k = 0; k < static_cast<std::size_t>(packing.rows) * blocks; ++k) {
      const std::size_t from = (k / blocks * row_bits) + (k % blocks * bits);
      const unsigned code =
          padded ? std::to_integer<unsigned>(padded.bytes()[from / 8] >> (from % 8)) : packing.usual_zero();
      bytes[k * bits / 8] |= static_cast<std::byte>((code & ((1U << bits) - 1)) << (k * bits % 8));
    }
  });
}

template <class Ops>
Term<Ops> times_weight(const AnyNode& node, const NBitsPacking& packing, const Term<Ops>& weight) {
  const auto product = matmul(node.input(0), weight.slice(1, 0, packing.depth).transpose({1, 0}));
  return node.input(5) ? product + node.input(5) : product;
}

/// The input at `index`, which its scale and zero point follow.
inline Term<QLinearOps> dequantized(Builder<QLinearOps>& b, const AnyNode& node, std::size_t index) {
  const auto scale = rules::scalar_input(b.term(node.input(index + 1)), f32);
  const auto zero = rules::scalar_input(b.term(node.input(index + 2)), node.input(index).dtype());
  return b.term(ops::DequantizeLinear{}, node.input(index), scale, zero);
}

/// y in the dtype of the first input, by the scale at `index` and the zero point after it.
inline Value requantized(const AnyNode& node, std::size_t index, const Term<QLinearOps>& y) {
  Builder<QLinearOps> b = y.builder();
  const auto scale = rules::scalar_input(b.term(node.input(index)), f32);
  const auto zero = rules::scalar_input(b.term(node.input(index + 1)), node.input(0).dtype());
  return y.through(ops::QuantizeLinear{}, scale, zero);
}

}  // namespace microsoft

OPMAP_COMPILED_ONCE Replacement microsoft::NBitsByArithmetic::apply(Builder<emits>& b, Node<MatMulNBits> node) {
  const NBitsPacking packing(node);
  const auto scales = rules::at_least_f16(b.term(node.input(2)).reshape({packing.rows, packing.blocks()}));
  const DType dtype = scales.dtype();
  auto zeros = b.term(node.input(3));
  if (!zeros)
    zeros = b.term(packing.usual_zero(), dtype);
  else if (zeros.dtype() == u8)
    zeros = unpacked_codes(packing, zeros, packing.zero_bytes(), dtype).slice(1, 0, packing.blocks());
  else
    zeros = zeros.reshape({packing.rows, packing.blocks()}).to(dtype);

  const auto codes = unpacked_codes(packing, b.term(node.input(1)), packing.padded_depth() / packing.per_byte(), dtype);
  Term<emits> weight;
  if (const auto order = b.term(node.input(4))) {  // It names the block of each column.
    // Its documents let packed zero points count here, and its CPU kernel ignores them.
    if (node.input(3) && node.input(3).dtype() == u8) b.assume(Assumption::onnx_semantics);
    const auto block = order.slice(0, 0, packing.depth);
    const auto centre = node.input(3) ? zeros.gather(1, block) : zeros;
    weight = (codes.slice(1, 0, packing.depth) - centre) * scales.gather(1, block);
  } else {
    const auto in_blocks = codes.reshape({packing.rows, packing.blocks(), packing.block});
    weight = ((in_blocks - rules::with_trailing_axes(zeros, 1)) * rules::with_trailing_axes(scales, 1)).merge(1, 3);
  }
  return times_weight(node, packing, weight.to(node.input(0).dtype()));
}

OPMAP_COMPILED_ONCE Replacement microsoft::NBitsAsDequantize::apply(Builder<emits>& b, Node<MatMulNBits> node) {
  if (node.input(4)) return refuse("g_idx puts its blocks in another order");
  if (node.input(3) && node.input(3).dtype() != u8) return refuse("its zero points are no integers");
  const NBitsPacking packing(node);
  const auto bytes = std::make_shared<const Tensor>(node.input(1).constant());
  const Tensor codes(packing.code_dtype(), {packing.rows, packing.padded_depth()}, bytes->bytes(), bytes);
  const auto scales = b.term(node.input(2)).reshape({packing.rows, packing.blocks()});
  // It is added as a node, so that the weight stays packed.
  const Value weight = b(ops::DequantizeLinear{.axis = 1, .block_size = packing.block}, codes, scales,
                         packed_zero_points(packing, node.input(3)));
  return times_weight(node, packing, b.term(weight));
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::QGemm>::apply(Builder<emits>& b, Node<microsoft::QGemm> node) {
  if (!node.input(7) != !node.input(8)) return refuse("y_scale and y_zero_point must come together");
  const auto input = [&](std::size_t index) { return b.term(node.input(index)); };
  if (input(0).rank() != 2 || input(3).rank() != 2) return refuse("A and B must be matrices");
  const auto left = node->transA.value_or(0) != 0 ? input(0).transpose({1, 0}) : input(0);
  const auto right = node->transB.value_or(0) != 0 ? input(3).transpose({1, 0}) : input(3);
  auto sums = b.term(ops::MatMulInteger{}, left, right, node.input(2), node.input(5));
  if (input(6)) sums = sums + input(6);
  const auto y = sums.to(f32) * (input(1) * input(4) * node->alpha.value_or(1));
  return input(7) ? b.term(ops::QuantizeLinear{}, y, input(7).reshape({}), input(8).reshape({})) : y;
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::QLinearAdd>::apply(Builder<emits>& b,
                                                                            Node<microsoft::QLinearAdd> node) {
  const auto left = microsoft::dequantized(b, node, 0);
  return microsoft::requantized(node, 6, left + microsoft::dequantized(b, node, 3));
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::QLinearMul>::apply(Builder<emits>& b,
                                                                            Node<microsoft::QLinearMul> node) {
  const auto left = microsoft::dequantized(b, node, 0);
  return microsoft::requantized(node, 6, left * microsoft::dequantized(b, node, 3));
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::QLinearSigmoid>::apply(Builder<emits>& b,
                                                                                Node<microsoft::QLinearSigmoid> node) {
  return microsoft::requantized(node, 3, sigmoid(microsoft::dequantized(b, node, 0)));
}

OPMAP_COMPILED_ONCE Replacement
Decomposition<microsoft::QLinearLeakyRelu>::apply(Builder<emits>& b, Node<microsoft::QLinearLeakyRelu> node) {
  const auto x = microsoft::dequantized(b, node, 0);
  return microsoft::requantized(node, 3, x.through(ops::LeakyRelu{node->alpha.value_or(0.01F)}));
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::QLinearGlobalAveragePool>::apply(
    Builder<emits>& b, Node<microsoft::QLinearGlobalAveragePool> node) {
  const std::int64_t rank = node.input(0).rank();
  const std::int64_t first = node->channels_last.value_or(0) != 0 ? 1 : 2;
  if (rank < 3) return refuse("X has no spatial axes");
  const Ints spatial = query::axis_range(first, first + rank - 2);
  return microsoft::requantized(node, 3, microsoft::dequantized(b, node, 0).through(ops::ReduceMean{}, spatial));
}

}  // namespace opmap
