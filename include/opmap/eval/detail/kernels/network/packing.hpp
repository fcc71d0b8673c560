#pragma once

// Codes packed into words, and blocks of quantized weights.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "opmap/eval/detail/kernels/network/operands.hpp"
#include "opmap/ops/gguf_blocks.hpp"
#include "opmap/ops/packed_formats.hpp"

namespace opmap::detail::network {

/// Where the bits of the groups of one row lie among its words.
struct PackedRow {
  Index start;
  Index stride;
  Index word_bits;

  [[nodiscard]] Index word(Index bit) const { return start + (bit / word_bits * stride); }
  [[nodiscard]] Index mask(Index bit) const { return Index{1} << (bit % word_bits); }
};

inline Index packed_length(Index codes, const CodeGroup& group, DType word) {
  return divide_up(kernels::checked_product(divide_up(codes, group.size), group.bits), word_bits(word));
}

inline void pack(const ops::Pack& op, KernelCall& call) {
  const CodeGroup group = code_group_of(op);
  const Buffer<std::uint8_t> codes = read<std::uint8_t>(call.input(0));
  const std::size_t axis = checked_axis(op.axis, codes.shape.size());
  Ints shape = codes.shape;
  shape[axis] = packed_length(shape[axis], group, op.output_type);
  Indices words = filled<Index>(call, shape);
  const Lanes from(codes.shape, axis), to(shape, axis);
  for (Index lane = 0; lane < from.count; ++lane) {
    const PackedRow row{to.start(lane), to.inner, word_bits(op.output_type)};
    for (Index first = 0, bit = 0; first < from.length; first += group.size) {
      Index number = 0;
      for (Index k = std::min(first + group.size, from.length) - 1; k >= first; --k) {
        const Index code = codes[from.start(lane) + (k * from.inner)];
        if (code >= group.radix) throw_invalid("the code ", code, " is not below ", group.radix);
        number = (number * group.radix) + code;
      }
      for (Index k = 0; k < group.bits; ++k, ++bit) words[row.word(bit)] += ((number >> k) & 1) * row.mask(bit);
    }
  }
  write(call, 0, op.output_type, words);
}

inline void unpack(const ops::Unpack& op, KernelCall& call) {
  const CodeGroup group = code_group_of(op);
  const DType dtype = call.input(0).dtype();
  const Indices words = read<Index>(call.input(0));
  const std::size_t axis = checked_axis(op.axis, words.shape.size());
  const Index count = read_one<Index>(call, 1);
  if (count < 0 || packed_length(count, group, dtype) != words.dim(axis))
    throw_invalid(words.dim(axis), " words do not hold ", count, " codes");
  Ints shape = words.shape;
  shape[axis] = count;
  Buffer<std::uint8_t> codes = filled<std::uint8_t>(call, shape);
  const Lanes from(words.shape, axis), to(shape, axis);
  for (Index lane = 0; lane < to.count; ++lane) {
    const PackedRow row{from.start(lane), from.inner, word_bits(dtype)};
    for (Index first = 0, bit = 0; first < count; first += group.size) {
      Index number = 0;
      for (Index k = 0; k < group.bits; ++k, ++bit) {
        if ((words[row.word(bit)] & row.mask(bit)) != 0) number += Index{1} << k;
      }
      for (Index k = first; k < std::min(first + group.size, count); ++k, number /= group.radix)
        codes[to.start(lane) + (k * to.inner)] = static_cast<std::uint8_t>(number % group.radix);
    }
  }
  write(call, 0, u8, codes);
}

/// The code with this index, as a row of the factor's table or as the bits of a float.
inline std::size_t code_in(const std::byte* block, const gguf::Factor& factor, std::size_t index) {
  std::size_t code = 0, place = 0;
  for (const gguf::BitField& field : factor.fields) {
    const auto width = static_cast<std::size_t>(field.width);
    code |= std::size_t{read_bits(block, static_cast<std::size_t>(field.first_bits[index]), width)} << place;
    place += width;
  }
  return factor.first_rows.empty() ? code : code + static_cast<std::size_t>(factor.first_rows[index]);
}

inline float float_of_bits(std::size_t bits, Index width) {
  if (width == 32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  return convert_element<float>(std::bit_cast<Float16>(static_cast<std::uint16_t>(bits)));
}

inline void multiply_factors(const std::byte* block, const std::vector<gguf::Factor>& factors, std::span<float> y) {
  std::ranges::fill(y, 1.0F);
  for (const gguf::Factor& factor : factors) {
    const std::size_t run = y.size() / static_cast<std::size_t>(factor.code_count());
    const auto row_length = static_cast<std::size_t>(factor.row_length);
    for (std::size_t index = 0; index * run < y.size(); ++index) {
      const std::size_t code = code_in(block, factor, index);
      const float stored = factor.table.empty() ? float_of_bits(code, factor.code_width()) : 0;
      const float* row = factor.table.empty() ? &stored : &factor.table[code * row_length];
      for (std::size_t k = 0; k < run; ++k) y[(index * run) + k] *= row[row_length == 1 ? 0 : k];
    }
  }
}

inline void dequantize_packed(const ops::DequantizePacked& op, KernelCall& call) {
  const BlockSize size = block_size_of(op.format);
  const gguf::BlockFormat format = gguf::block_format(op.format);
  if (op.shape.empty() || op.shape.back() % size.elements != 0)
    throw_invalid("the shape ", op.shape, " does not end in whole blocks of ", size.elements);
  const Index blocks = volume(op.shape) / size.elements;
  const std::byte* bytes = input_of_shape(call, 0, {blocks * size.bytes}).bytes().data();
  call.reserve(f32, op.shape);
  const kernels::Result<float> y(op.shape);
  Floats offsets(static_cast<std::size_t>(size.elements));
  for (Index block = 0; block < blocks; ++block) {
    const std::span<float> elements(y.data() + (block * size.elements), offsets.size());
    multiply_factors(bytes + (block * size.bytes), format.product, elements);
    if (format.offset.empty()) continue;
    multiply_factors(bytes + (block * size.bytes), format.offset, offsets);
    for (std::size_t k = 0; k < offsets.size(); ++k) elements[k] += offsets[k];
  }
  call.set_output(0, y.as(op.output_dtype));
}

}  // namespace opmap::detail::network

namespace opmap {

template <>
struct Kernel<ops::Pack> : detail::network::Calls<detail::network::pack> {};
template <>
struct Kernel<ops::Unpack> : detail::network::Calls<detail::network::unpack> {};
template <>
struct Kernel<ops::DequantizePacked> : detail::network::Calls<detail::network::dequantize_packed> {};

}  // namespace opmap
