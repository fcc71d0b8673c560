#pragma once

// Tensors as stacks of matrices: the last two axes are a matrix, and the leading ones count batches and heads.
// These helpers read types only, and never how a Reshape's target is computed.

#include <algorithm>
#include <array>
#include <optional>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/simplify/operands.hpp"

namespace opmap::rules::attention_rules {

/// [batch, length, heads, size] to [batch, heads, length, size], and back.
inline Ints heads_for_length() { return {0, 2, 1, 3}; }

inline Shape stacking_of(Value x) {
  if (x.rank() < 2) throw_unsupported(x.label(), " holds no matrices");
  return {x.shape().begin(), x.shape().end() - 2};
}

inline Dim matrices_in(Value x) { return algebra::symbolic_extent(x, 0, x.rank() - 2); }

/// `any` is a value of the model that the sizes belong to.
inline bool all_same_sizes(Value any, const Shape& a, const Shape& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [&](const Dim& left, const Dim& right) { return same_size(any, left, right); });
}

inline bool is_shaped(Value x, const Shape& shape) { return is_ranked_tensor(x) && has_sizes(x, shape); }

inline bool is_stacked(Value x, const Shape& stacking) { return all_same_sizes(x, stacking_of(x), stacking); }

/// Whether broadcasting `size` with `other` gives `size`. Only a size of 1 can grow.
inline bool absorbs_size(Value any, const Dim& size, const Dim& other) {
  return same_size(any, size, other) || same_size(any, broadcast(size, other), size);
}

/// The value that has x's elements in another shape, if x was made so.
inline Value before_reshape(Value x) {
  const std::optional<AnyNode> node = x ? x.producer() : std::nullopt;
  const bool reshapes = node && only(Work::reshapes, *node);
  return reshapes && x.has_rank() && node->input(0).has_rank() ? node->input(0) : none;
}

/// The value that has x's matrices in another stacking, if x was made so.
inline Value before_restacking(Value x) {
  const Value source = before_reshape(x);
  if (!source || source.rank() < 2 || x.rank() < 2) return none;
  // The number of elements is the same, so two of these three imply the other, unless there are no elements.
  const std::array same{same_size(x, matrices_in(x), matrices_in(source)), same_size(x, x.dim(-2), source.dim(-2)),
                        same_size(x, x.dim(-1), source.dim(-1))};
  return count_of(same, true) >= 2 ? source : none;
}

inline Value before_transpose(Value x, const Ints& perm) {
  const auto transpose = x.produced_by<ops::Transpose>();
  return transpose && (*transpose)->perm == perm ? transpose->input(0) : none;
}

/// x's size on one axis, as a list of one. That takes one node, where Term::size takes two.
inline Value listed_size(Builder<OpSet<ops::Shape>> b, Value x, std::int64_t axis) {
  if (const auto size = x.dim(axis).constant()) return b.constant(Tensor::list({*size}));
  const std::int64_t start = positive_axis(axis, x.rank());
  return b(ops::Shape{.end = start + 1, .start = start}, x);
}

/// x's matrices, of which there must be some, in another stacking. Its one dynamic size is left to the Reshape.
inline Value restacked(Builder<OpSet<ops::Reshape, ops::Shape, ops::Concat>> b, Value x, const Shape& stacking) {
  if (is_stacked(x, stacking)) return x;
  Ints sizes;
  for (const Dim& size : stacking) sizes.push_back(size.constant().value_or(-1));
  if (count_of(sizes, -1) > 1) throw_unsupported("several of ", stacking, " are dynamic");
  return b.term(x).reshape(terms::joined(sizes, {listed_size(b, x, -2), listed_size(b, x, -1)}));
}

}  // namespace opmap::rules::attention_rules
