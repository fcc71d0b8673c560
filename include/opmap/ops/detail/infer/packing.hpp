#pragma once

// Ops that pack codes into words, or read packed ones.

#include <cstdint>

#include "opmap/ops/detail/infer/support.hpp"
#include "opmap/ops/packed_formats.hpp"

namespace opmap::detail::shape_rules {

inline Dim packed_length(const Dim& codes, const CodeGroup& group, DType word) {
  return ceil_div(ceil_div(codes, group.size) * group.bits, word_bits(word));
}

inline void infer(const ops::Pack& op, Inference& node) {
  const CodeGroup group = code_group_of(op);
  node.output().dtype = op.output_type;
  Shape shape = node.shape(0);
  Dim& length = shape[axis_in(op.axis, shape.size())];
  length = packed_length(length, group, op.output_type);
  node.output().shape = shape;
}

inline void infer(const ops::Unpack& op, Inference& node) {
  const CodeGroup group = code_group_of(op);
  node.output().dtype = u8;
  Shape shape = node.shape(0);
  Dim& length = shape[axis_in(op.axis, shape.size())];
  const Dim count = as_sizes(node, {single(node, 1)})[0];
  if (const DType word = node.input(0).dtype; word != DType::unknown && count.is_constant())
    node.require_equal(length, packed_length(count, group, word), "the number of words and what count implies");
  length = count;
  node.output().shape = shape;
}

inline void infer(const ops::DequantizePacked& op, Inference& node) {
  const BlockSize block = block_size_of(op.format);
  require_that(!op.shape.empty(), "shape must not be empty");
  const auto elements = static_cast<std::int64_t>(element_count(op.shape));
  divided(op.shape.back(), block.elements, "the last size");
  node.require_equal(shape_of_rank(node, 0, 1)[0], elements / block.elements * block.bytes,
                     "the number of bytes and what shape implies");
  node.output() = Type(op.output_dtype, Shape(op.shape.begin(), op.shape.end()));
}

}  // namespace opmap::detail::shape_rules
