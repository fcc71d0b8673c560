#pragma once

// Packed codes and blocks, by integer arithmetic.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <limits>
#include <numeric>
#include <vector>

#include "opmap/ops/gguf_blocks.hpp"
#include "opmap/ops/packed_formats.hpp"
#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/tensor_steps.hpp"

namespace opmap::rules {

using PackingOps = JoinOps<TensorOps, ops::Mod>;
using PackingTerm = Term<PackingOps>;

/// 1, base, base^2, ..., in the dtype of x
inline PackingTerm powers_beside(const PackingTerm& x, std::int64_t base, std::int64_t count) {
  Ints powers{1};
  while (std::ssize(powers) < count) powers.push_back(powers.back() * base);
  return x.beside(Tensor::of(x.dtype(), {count}, powers));
}

/// Along the last axis, each number as `count` digits, the lowest first.
inline PackingTerm digits_of(const PackingTerm& x, std::int64_t base, std::int64_t count) {
  if (count == 1) return x;
  const auto column = x.unsqueeze({x.rank()});
  return (column / powers_beside(x, base, count)).through(ops::Mod{}, base).merge(x.rank() - 1, x.rank() + 1);
}

/// Along the last axis, each `count` digits as one number. The last may lack its highest digits.
inline PackingTerm numbers_of(const PackingTerm& x, std::int64_t base, std::int64_t count) {
  if (count == 1) return x;
  const std::int64_t last = x.rank() - 1;
  const auto numbers = (x.size(last) + (count - 1)) / count;
  const auto padded = x.pad(last, {0}, {(numbers * count) - x.size(last)});
  const auto groups = padded.reshape(joined(x.sizes(0, last), {numbers, count}));
  const auto powers = powers_beside(x, base, count);
  // ONNX Runtime's ReduceSum adds in f64, which would round an i64.
  return x.dtype() == i64 ? matmul(groups, powers) : (groups * powers).sum({last + 1});
}

inline PackingTerm swapped_with_last(const PackingTerm& x, std::int64_t axis) {
  return x.transpose(swapping_axes(x.rank(), axis, -1));
}

/// How groups and words are cut into the largest pieces that both consist of.
struct PackedPieces {
  PackedPieces(const CodeGroup& group, DType word)
      : bits(std::gcd(group.bits, word_bits(word))),
        base(std::int64_t{1} << bits),
        per_group(group.bits / bits),
        per_word(word_bits(word) / bits),
        compute_type(word == u8 && group.bits < 31 ? i32 : i64) {}

  std::int64_t bits;
  std::int64_t base;
  std::int64_t per_group;
  std::int64_t per_word;
  DType compute_type;
};

/// Of an f16 or an f32: its significand, times what its sign and exponent make a unit of that worth.
inline PackingTerm float_of_bits(const PackingTerm& code, std::int64_t width) {
  const int fraction_bits = width == 16 ? 10 : 23;
  const int exponents = width == 16 ? 32 : 256;
  const double one = std::ldexp(1.0, fraction_bits);
  std::vector<double> units, leading_digits, payloads;
  for (const double sign : {1.0, -1.0}) {
    for (int exponent = 0; exponent < exponents; ++exponent) {
      const bool is_finite = exponent < exponents - 1;
      const int power = std::max(exponent, 1) - ((exponents / 2) - 1) - fraction_bits;
      units.push_back(sign * (is_finite ? std::ldexp(1.0, power) : endless));
      leading_digits.push_back(exponent > 0 ? one : 0);
      payloads.push_back(is_finite ? 0 : std::numeric_limits<double>::quiet_NaN());
    }
  }
  const auto head = code / one;
  const auto fraction = code.through(ops::Mod{}, one).to(f32);
  const auto by_head = [&](const std::vector<double>& table) {
    return code.beside(Tensor::of(f32, {std::ssize(table)}, table)).gather(0, head);
  };
  const auto payload = by_head(payloads);
  const auto tail = where(fraction > 0, fraction + payload, 0);
  const auto significand = by_head(leading_digits) + tail;
  return significand * by_head(units);
}

/// [blocks, its values in a block]. `windows` holds each byte of each block, with the next one above it.
inline PackingTerm factor_of_blocks(const PackingTerm& windows, const gguf::Factor& factor) {
  Builder<PackingOps> b = windows.builder();
  const DType compute_type = factor.code_width() < 32 ? i32 : i64;
  const auto list = [&](const Ints& numbers) { return b.term(Tensor::of(i32, {std::ssize(numbers)}, numbers)); };
  auto code = factor.first_rows.empty() ? b.term(0, compute_type) : list(factor.first_rows);
  std::int64_t place = 1;
  for (const gguf::BitField& field : factor.fields) {
    Ints bytes, units;
    for (const std::int64_t bit : field.first_bits) {
      bytes.push_back(bit / 8);
      units.push_back(std::int64_t{1} << (bit % 8));
    }
    const std::int64_t end = std::int64_t{1} << field.width;
    const auto shifted = windows.gather(1, list(bytes)) / list(units);
    code = code + (shifted.through(ops::Mod{}, end).to(compute_type) * place);
    place *= end;
  }
  if (factor.table.empty()) return float_of_bits(code, factor.code_width());
  const Ints rows{std::ssize(factor.table) / factor.row_length, factor.row_length};
  return b.term(Tensor::of(f32, rows, factor.table)).gather(0, code).merge(1, 3);
}

/// op(coarse, fine), where each value in a block of `coarse` stands for some adjacent ones of `fine`.
template <class Op>
PackingTerm by_runs(const Op& op, const PackingTerm& coarse, const PackingTerm& fine) {
  const auto runs = fine.reshape({fine.size(0), coarse.size(1), fine.size(1) / coarse.size(1)});
  return coarse.unsqueeze({2}).through(op, runs).merge(1, 3);
}

inline PackingTerm product_of_factors(const PackingTerm& windows, const std::vector<gguf::Factor>& factors) {
  PackingTerm product;
  for (const gguf::Factor& factor : factors) {
    const auto values = factor_of_blocks(windows, factor);
    product = product ? by_runs(ops::Mul{}, product, values) : values;
  }
  return product;
}

/// pack(x) = the words made of the bits of the numbers whose digits x holds
struct PackAsArithmetic {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = PackingOps;
  static Replacement apply(Builder<emits>& b, Node<ops::Pack> node) {
    const CodeGroup group = code_group_of(*node);
    const PackedPieces pieces(group, node->output_type);
    const auto codes = swapped_with_last(b.term(node.input(0)).to(pieces.compute_type), node->axis);
    const auto stream = digits_of(numbers_of(codes, group.radix, group.size), pieces.base, pieces.per_group);
    return swapped_with_last(numbers_of(stream, pieces.base, pieces.per_word), node->axis).to(node->output_type);
  }
};

/// unpack(x, count) = the first `count` digits of the numbers made of the bits of x
struct UnpackAsArithmetic {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = PackingOps;
  static Replacement apply(Builder<emits>& b, Node<ops::Unpack> node) {
    const CodeGroup group = code_group_of(*node);
    const PackedPieces pieces(group, node.input(0).dtype());
    const auto words = swapped_with_last(b.term(node.input(0)).to(pieces.compute_type), node->axis);
    const auto stream = digits_of(words, pieces.base, pieces.per_word);
    const auto codes = digits_of(numbers_of(stream, pieces.base, pieces.per_group), group.radix, group.size);
    const auto count = scalar_input(b.term(node.input(1)), i64);
    return swapped_with_last(codes.slice(codes.rank() - 1, 0, count), node->axis).to(u8);
  }
};

/// dequantize_packed(x) = scale level + offset, where each factor is looked up by some bits of its block
struct DequantizePackedAsGathers {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = PackingOps;
  static Replacement apply(Builder<emits>& b, Node<ops::DequantizePacked> node) {
    const BlockSize size = block_size_of(node->format);
    const auto blocks = static_cast<std::int64_t>(element_count(node->shape)) / size.elements;
    if (blocks == 0) return b.constant(Tensor::of<double>(node->output_dtype, node->shape, {}));
    const gguf::BlockFormat format = gguf::block_format(node->format);
    const auto bytes = b.term(node.input(0)).to(i32).reshape({blocks, size.bytes});
    const auto windows = bytes + (bytes.slice(1, 1).pad(1, {0}, {1}) * 256);
    auto y = product_of_factors(windows, format.product);
    if (!format.offset.empty()) y = by_runs(ops::Add{}, product_of_factors(windows, format.offset), y);
    return y.reshape(node->shape).to(node->output_dtype);
  }
};

}  // namespace opmap::rules
