#pragma once

// Tensors as stacks of matrices: the last two axes are a matrix, and the leading ones count batches and heads.
// All of it reads types, and none of it how a Reshape's target is computed.

#include <algorithm>
#include <array>
#include <optional>

#include "opmap/rewrite/language.hpp"

namespace opmap::rules::attention_rules {

/// [batch, length, heads, size] to [batch, heads, length, size], and back.
inline Ints heads_for_length() { return {0, 2, 1, 3}; }

inline Shape stacking_of(Value x) {
  if (x.rank() < 2) throw_unsupported(x.label(), " holds no matrices");
  return {x.shape().begin(), x.shape().end() - 2};
}

inline Dim matrices_in(Value x) {
  Dim product = 1;
  for (const Dim& size : stacking_of(x)) product = product * size;
  return product;
}

/// `any` is a value of the model that the sizes belong to.
inline bool all_same_sizes(Value any, const Shape& a, const Shape& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [&](const Dim& left, const Dim& right) { return same_size(any, left, right); });
}

inline bool is_shaped(Value x, const Shape& shape) {
  return is_ranked_tensor(x) && all_same_sizes(x, x.shape(), shape);
}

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

/// The number, if `operand` is a constant of one element that cannot raise the rank of `fellow`.
inline std::optional<double> lone_number(Value operand, Value fellow) {
  if (!operand.is_constant() || operand.constant().size() != 1 || !broadcasts_into(operand, fellow))
    return std::nullopt;
  return operand.constant().at(0);
}

/// A list of x's size on one axis. Emits Shape.
inline Value listed_size(BuilderBase& b, Value x, std::int64_t axis) {
  if (const auto size = x.dim(axis).constant()) return b.constant(Tensor::list({*size}));
  const std::int64_t start = axis < 0 ? axis + x.rank() : axis;
  return b(ops::Shape{.end = start + 1, .start = start}, x);
}

/// Emits Concat.
inline Value joined_lists(BuilderBase& b, const Values& lists) {
  const bool known = all_of(lists, [](Value list) { return list.is_constant(); });
  return known ? b.compute(ops::Concat{.axis = 0}, lists) : b(ops::Concat{.axis = 0}, lists);
}

/// x's matrices, of which there must be some, in another stacking. Emits Reshape, Shape and Concat.
inline Value restacked(BuilderBase& b, Value x, const Shape& stacking) {
  if (is_stacked(x, stacking)) return x;
  Ints sizes;
  for (const Dim& size : stacking) sizes.push_back(size.constant().value_or(-1));
  if (count_of(sizes, -1) > 1) throw_unsupported("several of ", stacking, " are dynamic");
  const Values lists{b.constant(Tensor::list(sizes)), listed_size(b, x, -2), listed_size(b, x, -1)};
  return b(ops::Reshape{.allowzero = 1}, x, joined_lists(b, lists));
}

}  // namespace opmap::rules::attention_rules
