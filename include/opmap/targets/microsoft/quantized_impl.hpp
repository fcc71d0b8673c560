#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>
#include <span>
#include <vector>

#include "opmap/rules/decompose/formula.hpp"
#include "opmap/targets/microsoft/decompositions.hpp"

namespace opmap {
namespace rules::formula::runtime_quantized {

/// The sizes of a MatMulNBits' weight, which has a row for each column of the result.
struct Packing {
  explicit Packing(Node<microsoft::MatMulNBits> node)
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
inline Term unpacked(Formula& f, const Packing& packing, const Term& bytes, std::int64_t count, DType dtype) {
  // A formula would fold the Cast, which makes the weight four times as large.
  const auto numbers = [&](const Amounts& sizes) { return f.of(cast_to(f.builder(), dtype, bytes.reshape(sizes))); };
  if (packing.bits == 8) return numbers({packing.rows, count});
  std::vector<double> shifts;
  for (std::int64_t shift = 0; shift < 8; shift += packing.bits)
    shifts.push_back(std::exp2(-static_cast<double>(shift)));
  const Term factors = f.of(Tensor::of(dtype, {packing.per_byte()}, shifts));
  const Term shifted = f(ops::Floor{}, numbers({packing.rows, count, 1}) * factors);
  return (shifted - (f(ops::Floor{}, shifted * shifts[1]) / shifts[1])).merge(1, 3);
}

/// Without the padding of each row, as ONNX packs them.
inline Tensor packed_zero_points(const Packing& packing, Value given) {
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

inline Term times_weight(Formula& f, const AnyNode& node, const Packing& packing, const Term& weight) {
  const Term product = matmul(f.of(node.input(0)), weight.slice(1, 0, packing.depth).transpose({1, 0}));
  return node.input(5) ? product + f.of(node.input(5)) : product;
}

/// Of the input at `index`, which its scale and zero point follow.
inline Term dequantized(Formula& f, const AnyNode& node, std::size_t index) {
  const Value x = node.input(index);
  return f(ops::DequantizeLinear{}, x, f.scalar(node.input(index + 1), f32),
           f.scalar(node.input(index + 2), x.dtype()));
}

/// By the scale at `index` and the zero point after it, to the dtype of the first input.
inline Term requantized(Formula& f, const AnyNode& node, std::size_t index, const Term& y) {
  const Term zero = f.scalar(node.input(index + 1), node.input(0).dtype());
  return f(ops::QuantizeLinear{}, y, f.scalar(node.input(index), f32), zero);
}

}  // namespace rules::formula::runtime_quantized

OPMAP_COMPILED_ONCE Replacement microsoft::NBitsByArithmetic::apply(Builder<emits>& b, Node<MatMulNBits> node) {
  using namespace rules::formula;
  using rules::formula::Term, rules::formula::Terms;
  using namespace rules::formula::runtime_quantized;
  using rules::formula::Term, rules::formula::Terms, rules::formula::axis_end;
  const Packing packing(node);
  Formula f(b);
  const Term scales = f.of(node.input(2)).reshape({packing.rows, packing.blocks()}).at_least_f16();
  const DType dtype = scales.dtype();
  Term zeros = f.of(node.input(3));
  if (!zeros)
    zeros = f.of(packing.usual_zero(), dtype);
  else if (zeros.dtype() == u8)
    zeros = unpacked(f, packing, zeros, packing.zero_bytes(), dtype).slice(1, 0, packing.blocks());
  else
    zeros = zeros.reshape({packing.rows, packing.blocks()}).to(dtype);

  const Term codes = unpacked(f, packing, f.of(node.input(1)), packing.padded_depth() / packing.per_byte(), dtype);
  Term weight;
  if (const Term order = f.of(node.input(4))) {  // it names the block of each column
    // Its documents let packed zero points count here, and its CPU kernel ignores them.
    if (node.input(3) && node.input(3).dtype() == u8) f.assume(Assumption::onnx_semantics);
    const Term block = order.slice(0, 0, packing.depth);
    const Term centre = node.input(3) ? zeros.gather(1, block) : zeros;
    weight = (codes.slice(1, 0, packing.depth) - centre) * scales.gather(1, block);
  } else {
    const Term in_blocks = codes.reshape({packing.rows, packing.blocks(), packing.block});
    weight = ((in_blocks - with_trailing_axes(zeros, 1)) * with_trailing_axes(scales, 1)).merge(1, 3);
  }
  return times_weight(f, node, packing, weight.to(node.input(0).dtype()));
}

OPMAP_COMPILED_ONCE Replacement microsoft::NBitsAsDequantize::apply(Builder<emits>& b, Node<MatMulNBits> node) {
  using namespace rules::formula;
  using rules::formula::Term, rules::formula::Terms;
  using namespace rules::formula::runtime_quantized;
  using rules::formula::Term, rules::formula::Terms, rules::formula::axis_end;
  if (node.input(4)) return refuse("g_idx puts its blocks in another order");
  if (node.input(3) && node.input(3).dtype() != u8) return refuse("its zero points are no integers");
  const Packing packing(node);
  const auto bytes = std::make_shared<const Tensor>(node.input(1).constant());
  const Tensor codes(packing.code_dtype(), {packing.rows, packing.padded_depth()}, bytes->bytes(), bytes);
  Formula f(b);
  const Term scales = f.of(node.input(2)).reshape({packing.rows, packing.blocks()});
  // A formula would fold it.
  const Value weight = b(ops::DequantizeLinear{.axis = 1, .block_size = packing.block}, codes, scales,
                         packed_zero_points(packing, node.input(3)));
  return times_weight(f, node, packing, f.of(weight));
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::QGemm>::apply(Builder<emits>& b, Node<microsoft::QGemm> node) {
  using namespace rules::formula;
  using rules::formula::Term, rules::formula::Terms;
  if (!node.input(7) != !node.input(8)) return refuse("y_scale and y_zero_point must come together");
  Formula f(b);
  const auto input = [&](std::size_t index) { return f.of(node.input(index)); };
  if (input(0).rank() != 2 || input(3).rank() != 2) return refuse("A and B must be matrices");
  const Term left = node->transA.value_or(0) != 0 ? input(0).transpose({1, 0}) : input(0);
  const Term right = node->transB.value_or(0) != 0 ? input(3).transpose({1, 0}) : input(3);
  Term sums = f(ops::MatMulInteger{}, left, right, node.input(2), node.input(5));
  if (input(6)) sums = sums + input(6);
  const Term y = sums.to(f32) * (input(1) * input(4) * node->alpha.value_or(1));
  return input(7) ? f(ops::QuantizeLinear{}, y, input(7).reshape({}), input(8).reshape({})) : y;
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::QLinearAdd>::apply(Builder<emits>& b,
                                                                            Node<microsoft::QLinearAdd> node) {
  using namespace rules::formula::runtime_quantized;
  using rules::formula::Term, rules::formula::Terms, rules::formula::axis_end;
  rules::formula::Formula f(b);
  const auto left = dequantized(f, node, 0);
  return requantized(f, node, 6, left + dequantized(f, node, 3));
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::QLinearMul>::apply(Builder<emits>& b,
                                                                            Node<microsoft::QLinearMul> node) {
  using namespace rules::formula::runtime_quantized;
  using rules::formula::Term, rules::formula::Terms, rules::formula::axis_end;
  rules::formula::Formula f(b);
  const auto left = dequantized(f, node, 0);
  return requantized(f, node, 6, left * dequantized(f, node, 3));
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::QLinearSigmoid>::apply(Builder<emits>& b,
                                                                                Node<microsoft::QLinearSigmoid> node) {
  using namespace rules::formula::runtime_quantized;
  using rules::formula::Term, rules::formula::Terms, rules::formula::axis_end;
  rules::formula::Formula f(b);
  return requantized(f, node, 3, f(ops::Sigmoid{}, dequantized(f, node, 0)));
}

OPMAP_COMPILED_ONCE Replacement
Decomposition<microsoft::QLinearLeakyRelu>::apply(Builder<emits>& b, Node<microsoft::QLinearLeakyRelu> node) {
  using namespace rules::formula::runtime_quantized;
  using rules::formula::Term, rules::formula::Terms, rules::formula::axis_end;
  rules::formula::Formula f(b);
  return requantized(f, node, 3, f(ops::LeakyRelu{node->alpha.value_or(0.01F)}, dequantized(f, node, 0)));
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::QLinearGlobalAveragePool>::apply(
    Builder<emits>& b, Node<microsoft::QLinearGlobalAveragePool> node) {
  using namespace rules::formula::runtime_quantized;
  using rules::formula::Term, rules::formula::Terms, rules::formula::axis_end;
  rules::formula::Formula f(b);
  const std::int64_t rank = node.input(0).rank(), first = node->channels_last.value_or(0) != 0 ? 1 : 2;
  if (rank < 3) return refuse("X has no spatial axes");
  const Ints spatial = query::axis_range(first, first + rank - 2);
  return requantized(f, node, 3, f(ops::ReduceMean{}, dequantized(f, node, 0), spatial));
}

}  // namespace opmap
