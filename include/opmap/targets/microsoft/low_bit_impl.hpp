#pragma once

#include <algorithm>
#include <bit>

#include "opmap/targets/microsoft/shared_steps.hpp"

namespace opmap::microsoft {

inline constexpr std::int64_t most_columns = std::int64_t{1} << 26;

inline DType unsigned_dtype(std::int64_t bits) {
  if (bits == 8) return u8;
  return bits == 4 ? DType::u4 : DType::u2;
}

/// The same bytes, which are not copied.
inline Tensor viewed_as(const Tensor& tensor, DType dtype, const Ints& shape) {
  const auto owner = std::make_shared<const Tensor>(tensor);
  return {dtype, shape, owner->bytes(), owner};
}

/// The sizes of a MatMulNBits' weight, which has a row for each column of the result.
struct NBitsPacking {
  explicit NBitsPacking(Node<MatMulNBits> node)
      : bits(code_bits(node->bits)), rows(node->N), depth(node->K), block(node->block_size) {
    if (node->weight_prepacked.value_or(0) != 0) throw_unsupported("weight_prepacked gives B the layout of a device");
    if (std::min(rows, depth) < 1 || std::max({rows, depth, block}) > most_columns)
      throw_unsupported("N or K is out of range");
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
  [[nodiscard]] DType code_dtype() const { return unsigned_dtype(bits); }

  std::int64_t bits;
  std::int64_t rows;
  std::int64_t depth;
  std::int64_t block;
};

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

OPMAP_COMPILED_ONCE Replacement NBitsByArithmetic::apply(Builder<emits>& b, Node<MatMulNBits> node) {
  const NBitsPacking packing(node);
  const auto scales = rules::at_least_f16(b.term(node.input(2)).reshape({packing.rows, packing.blocks()}));
  const DType dtype = scales.dtype();
  auto zeros = b.term(node.input(3));
  if (!zeros)
    zeros = b.term(packing.usual_zero(), dtype);
  else if (zeros.dtype() == u8)
    zeros = unpacked_codes(zeros.reshape({packing.rows, packing.zero_bytes()}), packing.bits, dtype)
                .slice(1, 0, packing.blocks());
  else
    zeros = zeros.reshape({packing.rows, packing.blocks()}).to(dtype);

  const auto bytes = b.term(node.input(1)).reshape({packing.rows, packing.padded_depth() / packing.per_byte()});
  const auto codes = unpacked_codes(bytes, packing.bits, dtype);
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

OPMAP_COMPILED_ONCE Replacement NBitsAsDequantize::apply(Builder<emits>& b, Node<MatMulNBits> node) {
  if (node.input(4)) return refuse("g_idx puts its blocks in another order");
  if (node.input(3) && node.input(3).dtype() != u8) return refuse("its zero points are no integers");
  const NBitsPacking packing(node);
  const Tensor codes =
      viewed_as(node.input(1).constant(), packing.code_dtype(), {packing.rows, packing.padded_depth()});
  const auto scales = b.term(node.input(2)).reshape({packing.rows, packing.blocks()});
  // It is added as a node, so that the weight stays packed.
  const Value weight = b(ops::DequantizeLinear{.axis = 1, .block_size = packing.block}, codes, scales,
                         packed_zero_points(packing, node.input(3)));
  return times_weight(node, packing, b.term(weight));
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<TensorOpsAnd<>>& b, Node<MatMulBnb4> node) {
  constexpr std::array fp4{0.0,  1 / 192.0,  2 / 3.0,  1.0,  1 / 3.0,  0.5,  1 / 6.0,  0.25,
                           -0.0, -1 / 192.0, -2 / 3.0, -1.0, -1 / 3.0, -0.5, -1 / 6.0, -0.25};
  constexpr std::array nf4{-1.0,        -0.69619280, -0.52507305, -0.39491749, -0.28444138, -0.18477343,
                           -0.09105004, 0.0,         0.07958030,  0.16093020,  0.24611230,  0.33791524,
                           0.44070983,  0.56261700,  0.72295684,  1.0};
  if (node->quant_type != 0 && node->quant_type != 1) return refuse("its quant_type is neither FP4 nor NF4");
  if (node->transB == 0) return refuse("with transB = 0 it is a step of training");
  if (std::min(node->N, node->K) < 1 || std::max(node->N, node->K) > most_columns)
    return refuse("N or K is out of range");
  if (node->block_size < 2 || node->block_size % 2 != 0) return refuse("its blocks are no whole bytes");
  const auto& levels = node->quant_type == 0 ? fp4 : nf4;
  std::vector<double> pairs;
  for (std::size_t byte = 0; byte < 256; ++byte) pairs.insert(pairs.end(), {levels[byte / 16], levels[byte % 16]});

  const auto largest = b.term(node.input(2)).reshape({-1, 1, 1});
  const auto given = b.term(node.input(1)).reshape({-1});
  const auto bytes = given.pad(0, {0}, {(largest.size(0) * (node->block_size / 2)) - given.size(0)});
  // The Cast is added as a node, so that the weight stays packed.
  const Value places = b(ops::Cast{.to = i32}, bytes.reshape({largest.size(0), node->block_size / 2}));
  const auto in_blocks = b.term(Tensor::of(largest.dtype(), {256, 2}, pairs)).gather(0, places) * largest;
  const auto weight = in_blocks.merge(0, 3).slice(0, 0, node->N * node->K).reshape({node->N, node->K});
  return matmul(node.input(0), weight.transpose({1, 0}));
}

/// The slices of a packed tensor at these indices, as numbers. Gather takes no dtype narrower than a byte, so it takes
/// bytes, and a table gives the codes in each. A tensor of u8 holds codes of `code_dtype`.
inline Term<TensorOpsAnd<>> gathered_codes(Builder<TensorOpsAnd<>>& b, Value packed, DType code_dtype,
                                           std::int64_t axis, Value indices, DType dtype) {
  const auto per_byte = static_cast<std::int64_t>(8 / bit_width(code_dtype));
  auto bytes = b.term(packed);
  if (packed.dtype() != u8) {
    Ints sizes = packed.constant().shape();
    const bool splits_bytes = per_byte > 1 && (axis == packed.rank() - 1 || sizes.back() % per_byte != 0);
    if (splits_bytes) {
      const DType wider = code_dtype == DType::f4e2m1 ? f16 : i8;
      return b.term(b.compute(ops::Cast{.to = wider}, packed)).gather(axis, indices).to(dtype);
    }
    sizes.back() /= per_byte;
    bytes = b.term(viewed_as(packed.constant(), u8, sizes));
  }
  const auto chosen = bytes.gather(axis, indices);
  if (code_dtype == u8) return chosen.to(dtype);
  const Tensor each_byte = Tensor::of(u8, {256}, query::axis_range(0, 256));
  const auto table = b.term(b.compute(ops::Cast{.to = dtype}, viewed_as(each_byte, code_dtype, {256, per_byte})));
  const auto codes = table.gather(0, chosen.to(i32));
  return per_byte == 1 ? codes.reshape(chosen.sizes()) : codes.merge(chosen.rank() - 1, chosen.rank() + 1);
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<TensorOpsAnd<>>& b, Node<GatherBlockQuantized> node) {
  const Value data = node.input(0), zero_points = node.input(3);
  const auto given = b.term(node.input(1));
  const auto scales = rules::at_least_f16(b.term(node.input(2)));
  const std::int64_t axis = query::positive_axis(node->gather_axis.value_or(0), data.rank());
  const std::int64_t blocked = query::positive_axis(node->quantize_axis.value_or(1), data.rank());
  const bool holds_bytes = data.dtype() == u8;
  const DType code_dtype = holds_bytes ? unsigned_dtype(code_bits(node->bits)) : data.dtype();
  if (!lists::is_in(std::array<std::size_t, 3>{2, 4, 8}, bit_width(code_dtype))) return refuse("its data are no codes");
  if (holds_bytes && (axis == blocked || blocked != data.rank() - 1))
    return refuse("u8 must be quantized along its last axis, and gathered along another");
  const std::int64_t block = node->block_size == 0 ? query::static_size(data, blocked) : node->block_size.value_or(128);
  if (block < 1) return refuse("its blocks are empty");

  const std::int64_t rows = query::static_size(data, axis);
  const auto is_inside = rules::within(given, -rows, rows);
  const auto indices = where(is_inside, given, 0);
  const auto codes = gathered_codes(b, data, code_dtype, axis, indices, scales.dtype());

  // Along the gathered axis, this many slices share their scales.
  const std::int64_t sharing =
      axis == blocked ? block : rows / std::max<std::int64_t>(query::static_size(scales, axis), 1);
  const auto places = sharing == 1 ? indices : where(indices < 0, indices + rows, indices) / sharing;
  const auto for_each_code = [&](const Term<TensorOpsAnd<>>& parameter) {
    const std::int64_t along = blocked < axis ? blocked : blocked + given.rank() - 1;
    return axis == blocked ? parameter : parameter.gather(along, b.count_to(codes.size(along)) / block);
  };
  auto zeros = b.term(holds_bytes ? 1 << (bit_width(code_dtype) - 1) : 0, scales.dtype());
  if (zero_points) zeros = for_each_code(gathered_codes(b, zero_points, code_dtype, axis, places, scales.dtype()));
  const auto y = (codes - zeros) * for_each_code(scales.gather(axis, places));
  return where(rules::with_trailing_axes(is_inside, data.rank() - 1 - axis), y, 0).to(node.input(2).dtype());
}

}  // namespace opmap::microsoft
