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
#include "opmap/rules/decompose/formula.hpp"

namespace opmap {
namespace rules::formula {

using PackingOps = Emits<ops::Mod>;

inline Term modulo(const Term& x, const Amount& divisor) { return binary(ops::Mod{}, x, divisor); }

/// 1, base, base^2, ..., in the dtype of x
inline Term powers_beside(const Term& x, std::int64_t base, std::int64_t count) {
  Ints powers{1};
  while (std::ssize(powers) < count) powers.push_back(powers.back() * base);
  return x.algebra().of(Tensor::of(x.dtype(), {count}, powers));
}

/// Along the last axis, each number as `count` digits, the lowest first.
inline Term digits_of(const Term& x, std::int64_t base, std::int64_t count) {
  if (count == 1) return x;
  const Term column = x.unsqueeze({x.rank()});
  return modulo(column / powers_beside(x, base, count), base).merge(x.rank() - 1, x.rank() + 1);
}

/// Along the last axis, each `count` digits as one number. The last may lack its highest digits.
inline Term numbers_of(const Term& x, std::int64_t base, std::int64_t count) {
  if (count == 1) return x;
  const std::int64_t last = x.rank() - 1;
  const Term numbers = (x.size(last) + (count - 1)) / count;
  const Term padded = x.pad(last, {0}, {(numbers * count) - x.size(last)});
  const Term groups = padded.reshape(joined(x.sizes(0, last), {numbers, count}));
  const Term powers = powers_beside(x, base, count);
  return x.dtype() == i64 ? matmul(groups, powers) : (groups * powers).sum({last + 1});  // ONNX Runtime sums in f64
}

/// Swaps an axis with the last one.
inline Term swapped_with_last(const Term& x, std::int64_t axis) {
  Ints perm = axis_range(0, x.rank());
  std::swap(perm[static_cast<std::size_t>(positive_axis(axis, x.rank()))], perm.back());
  return x.transpose(perm);
}

/// How groups and words are cut into the largest pieces that both consist of.
struct PackedPieces {
  PackedPieces(const CodeGroup& group, DType word)
      : bits(std::gcd(group.bits, word_bits(word))),
        base(std::int64_t{1} << bits),
        per_group(group.bits / bits),
        per_word(word_bits(word) / bits),
        carrier(word == u8 && group.bits < 31 ? i32 : i64) {}

  std::int64_t bits;
  std::int64_t base;
  std::int64_t per_group;
  std::int64_t per_word;
  DType carrier;
};

/// Of an f16 or an f32: its significand, times what its sign and exponent make a unit of that worth.
inline Term float_of_bits(const Term& code, std::int64_t width) {
  Formula& f = code.algebra();
  const int fraction_bits = width == 16 ? 10 : 23, exponents = width == 16 ? 32 : 256;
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
  const Term head = code / one, fraction = modulo(code, one).to(f32);
  const auto by_head = [&](const std::vector<double>& table) {
    return f.of(Tensor::of(f32, {std::ssize(table)}, table)).gather(0, head);
  };
  const Term payload = by_head(payloads);
  const Term tail = if_else(fraction > 0, fraction + payload, 0);
  const Term significand = by_head(leading_digits) + tail;
  return significand * by_head(units);
}

/// [blocks, its values in a block]. `windows` holds each byte of each block, with the next one above it.
inline Term factor_of_blocks(const Term& windows, const gguf::Factor& factor) {
  Formula& f = windows.algebra();
  const DType carrier = factor.code_width() < 32 ? i32 : i64;
  const auto list = [&](const Ints& numbers) { return f.of(Tensor::of(i32, {std::ssize(numbers)}, numbers)); };
  Term code = factor.first_rows.empty() ? f.of(0, carrier) : list(factor.first_rows);
  std::int64_t place = 1;
  for (const gguf::BitField& field : factor.fields) {
    Ints bytes, units;
    for (const std::int64_t bit : field.first_bits) {
      bytes.push_back(bit / 8);
      units.push_back(std::int64_t{1} << (bit % 8));
    }
    const std::int64_t end = std::int64_t{1} << field.width;
    const Term window = windows.gather(1, list(bytes));
    code = code + (modulo(window / list(units), end).to(carrier) * place);
    place *= end;
  }
  if (factor.table.empty()) return float_of_bits(code, factor.code_width());
  const Ints rows{std::ssize(factor.table) / factor.row_length, factor.row_length};
  return f.of(Tensor::of(f32, rows, factor.table)).gather(0, code).merge(1, 3);
}

/// op(coarse, fine), where each value in a block of `coarse` stands for some adjacent ones of `fine`.
inline Term by_runs(OpArgument op, const Term& coarse, const Term& fine) {
  const Term runs = fine.reshape({fine.size(0), coarse.size(1), fine.size(1) / coarse.size(1)});
  return binary(op, coarse.unsqueeze({2}), runs).merge(1, 3);
}

inline Term product_of_factors(const Term& windows, const std::vector<gguf::Factor>& factors) {
  Term product;
  for (const gguf::Factor& factor : factors) {
    const Term values = factor_of_blocks(windows, factor);
    product = product ? by_runs(ops::Mul{}, product, values) : values;
  }
  return product;
}

}  // namespace rules::formula

namespace rules {

/// pack(x) = the words made of the bits of the numbers whose digits x holds
struct PackAsArithmetic {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = formula::PackingOps;
  static Replacement apply(Builder<emits>& b, Node<ops::Pack> node) {
    using namespace formula;
    const CodeGroup group = code_group_of(*node);
    const PackedPieces pieces(group, node->output_type);
    Formula f(b);
    const Term codes = swapped_with_last(f.of(node.input(0)).to(pieces.carrier), node->axis);
    const Term stream = digits_of(numbers_of(codes, group.radix, group.size), pieces.base, pieces.per_group);
    return swapped_with_last(numbers_of(stream, pieces.base, pieces.per_word), node->axis).to(node->output_type);
  }
};

/// unpack(x, count) = the first `count` digits of the numbers made of the bits of x
struct UnpackAsArithmetic {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = formula::PackingOps;
  static Replacement apply(Builder<emits>& b, Node<ops::Unpack> node) {
    using namespace formula;
    const CodeGroup group = code_group_of(*node);
    const PackedPieces pieces(group, node.input(0).dtype());
    Formula f(b);
    const Term words = swapped_with_last(f.of(node.input(0)).to(pieces.carrier), node->axis);
    const Term stream = digits_of(words, pieces.base, pieces.per_word);
    const Term codes = digits_of(numbers_of(stream, pieces.base, pieces.per_group), group.radix, group.size);
    return swapped_with_last(codes.slice(codes.rank() - 1, 0, f.scalar(node.input(1), i64)), node->axis).to(u8);
  }
};

/// dequantize_packed(x) = scale level + offset, where each factor is looked up by some bits of its block
struct DequantizePackedAsGathers {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = formula::PackingOps;
  static Replacement apply(Builder<emits>& b, Node<ops::DequantizePacked> node) {
    using namespace formula;
    const BlockSize size = block_size_of(node->format);
    const auto blocks = static_cast<std::int64_t>(element_count(node->shape)) / size.elements;
    if (blocks == 0) return b.constant(Tensor::of<double>(node->output_dtype, node->shape, {}));
    const gguf::BlockFormat format = gguf::block_format(node->format);
    Formula f(b);
    const Term bytes = f.of(node.input(0)).to(i32).reshape({blocks, size.bytes});
    const Term windows = bytes + (bytes.slice(1, 1, axis_end).pad(1, {0}, {1}) * 256);
    Term y = product_of_factors(windows, format.product);
    if (!format.offset.empty()) y = by_runs(ops::Add{}, product_of_factors(windows, format.offset), y);
    return y.reshape(Amounts(node->shape.begin(), node->shape.end())).to(node->output_dtype);
  }
};

}  // namespace rules
}  // namespace opmap
