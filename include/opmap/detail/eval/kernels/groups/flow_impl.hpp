#pragma once

#include "opmap/detail/eval/kernels/control.hpp"
#include "opmap/detail/eval/kernels/groups.hpp"
#include "opmap/detail/eval/kernels/random.hpp"
#include "opmap/detail/eval/kernels/sequence.hpp"
#include "opmap/detail/eval/kernels/support/table.hpp"
#include "opmap/detail/eval/kernels/text.hpp"

namespace opmap::detail {

OPMAP_GATE KernelFn find_flow_kernel(OpId id) {
  using Group =
      OpSet<ops::Bernoulli, ops::ConcatFromSequence, ops::Dropout, ops::If, ops::Loop, ops::Multinomial, ops::Optional,
            ops::OptionalGetElement, ops::OptionalHasElement, ops::RandomNormal, ops::RandomNormalLike,
            ops::RandomUniform, ops::RandomUniformLike, ops::Scan, ops::SequenceAt, ops::SequenceConstruct,
            ops::SequenceEmpty, ops::SequenceErase, ops::SequenceInsert, ops::SequenceLength, ops::SequenceMap,
            ops::SplitToSequence, ops::StringConcat, ops::StringSplit, ops::TfIdfVectorizer>;
  return find_kernel_among(Group(), id);
}

}  // namespace opmap::detail
