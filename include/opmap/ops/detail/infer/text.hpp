#pragma once

// Ops on words.

#include <algorithm>

#include "opmap/ops/detail/infer/support.hpp"

namespace opmap::detail::shape_rules {

/// The input's shape with another last size. The input is a list of words or a batch of such lists.
inline Shape with_last_size(const Inference& node, const Dim& size) {
  const Shape& shape = node.shape(0);
  require_that(shape.size() <= 2, "its input must have rank 1 or 2");
  return shape.size() == 2 ? Shape{shape[0], size} : Shape{size};
}

inline void infer(const ops::StringNormalizer& op, Inference& node) {
  require_choice("case_change_action", op.case_change_action, {"NONE", "LOWER", "UPPER"});
  node.output().shape = with_last_size(node, Dim::unknown());
}

inline void infer(const ops::StringSplit&, Inference& node) {
  node.output(1).shape = node.shape(0);
  node.output(0).shape = joined(node.shape(0), unknown_dims(1));
}

inline void infer(const ops::TfIdfVectorizer& op, Inference& node) {
  require_choice("mode", op.mode, {"TF", "IDF", "TFIDF"});
  std::int64_t last = -1;
  for (const std::int64_t index : op.ngram_indexes) last = std::max(last, bounded("an n-gram's index", index, 0));
  node.output().shape = with_last_size(node, last + 1);
}

}  // namespace opmap::detail::shape_rules
