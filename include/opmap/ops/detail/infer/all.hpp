#pragma once

// Gives every standard op its shape rule. An op without one does not compile.

#include "opmap/ops/detail/infer/attention.hpp"
#include "opmap/ops/detail/infer/axes.hpp"
#include "opmap/ops/detail/infer/control.hpp"
#include "opmap/ops/detail/infer/convolution.hpp"
#include "opmap/ops/detail/infer/elementwise.hpp"
#include "opmap/ops/detail/infer/generators.hpp"
#include "opmap/ops/detail/infer/image.hpp"
#include "opmap/ops/detail/infer/indexing.hpp"
#include "opmap/ops/detail/infer/matrix.hpp"
#include "opmap/ops/detail/infer/normalization.hpp"
#include "opmap/ops/detail/infer/packing.hpp"
#include "opmap/ops/detail/infer/pooling.hpp"
#include "opmap/ops/detail/infer/reduction.hpp"
#include "opmap/ops/detail/infer/reshape.hpp"
#include "opmap/ops/detail/infer/sequence.hpp"
#include "opmap/ops/detail/infer/signal.hpp"
#include "opmap/ops/detail/infer/slicing.hpp"
#include "opmap/ops/detail/infer/text.hpp"

namespace opmap {
namespace detail::shape_rules {

/// The ops whose attribute `axis` counts the axes of their first input.
template <OneOf<ops::ArgMax, ops::ArgMin, ops::Gather, ops::GatherElements, ops::Hardmax, ops::LayerNormalization,
                ops::LogCumSumExp, ops::LogSoftmax, ops::LpNormalization, ops::Pack, ops::RMSNormalization,
                ops::Scatter, ops::ScatterElements, ops::Softmax, ops::Split, ops::SplitToSequence, ops::TensorScatter,
                ops::TopK, ops::Unpack>
              Op>
void normalize(Op& op, Normalization& node) {
  normalize_axis(op.axis, node.shape(0).size());
}

template <class Op>
concept HasCanonicalForm = requires(Op& op, Normalization& node) { shape_rules::normalize(op, node); };

template <class Op>
struct Canonicalizer {};

template <HasCanonicalForm Op>
struct Canonicalizer<Op> {
  static void normalize(Op& op, Normalization& node) { shape_rules::normalize(op, node); }
};

[[gnu::noinline]] inline void refuse_huge_ranks(const Inference& node) {
  for (std::size_t k = 0, count = node.input_count(); k < count; ++k) {
    const Type* input = input_type(node.node(), k);
    if (input != nullptr && input->shape && input->shape->size() > max_rank)
      throw_unsupported("the rank ", input->shape->size(), " is above ", max_rank);
  }
}

[[gnu::noinline]] inline void forget_huge_ranks(Inference& node) {
  for (std::size_t k = 0; k < node.output_count(); ++k) {
    Type& type = node.output(k);
    if (type.shape && type.shape->size() > max_rank) type.shape = type.contents = std::nullopt;
  }
}

}  // namespace detail::shape_rules

template <detail::StandardOperator Op>
struct Infer<Op> : detail::shape_rules::Canonicalizer<Op> {
  static void apply(const Op& op, Inference& node) {
    detail::shape_rules::refuse_huge_ranks(node);
    detail::shape_rules::infer(op, node);
    detail::shape_rules::forget_huge_ranks(node);
  }
};

}  // namespace opmap
