#pragma once

#include "opmap/core/detail/config.hpp"
#include "opmap/eval/detail/kernels/control.hpp"
#include "opmap/eval/detail/kernels/random.hpp"
#include "opmap/eval/detail/kernels/sequence.hpp"
#include "opmap/eval/detail/kernels/support/table.hpp"
#include "opmap/eval/detail/kernels/text.hpp"
#include "opmap/graph/detail/op_descriptor.hpp"

namespace opmap::detail {

OPMAP_COMPILED_ONCE KernelFn find_flow_kernel(OpId id) {
  using Group =
      OpSet<ops::Bernoulli, ops::ConcatFromSequence, ops::Dropout, ops::If, ops::Loop, ops::Multinomial, ops::Optional,
            ops::OptionalGetElement, ops::OptionalHasElement, ops::RandomNormal, ops::RandomNormalLike,
            ops::RandomUniform, ops::RandomUniformLike, ops::Scan, ops::SequenceAt, ops::SequenceConstruct,
            ops::SequenceEmpty, ops::SequenceErase, ops::SequenceInsert, ops::SequenceLength, ops::SequenceMap,
            ops::SplitToSequence, ops::StringConcat, ops::StringSplit, ops::TfIdfVectorizer>;
  return find_kernel_among(Group(), id);
}

}  // namespace opmap::detail
