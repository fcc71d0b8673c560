#pragma once

#include <algorithm>
#include <vector>

#include "opmap/ops/einsum_equation.hpp"
#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/indices.hpp"

namespace opmap::rules {

namespace contraction {

using Ops = JoinOps<IndexArithmetic, ops::Transpose, ops::Unsqueeze, ops::Expand, ops::ReduceSum, ops::MatMul>;

/// A tensor with a label for each axis, as EinsumEquation::axis_labels gives them.
struct Labelled {
  Term<Ops> x;
  Ints labels;

  [[nodiscard]] std::int64_t axis_of(std::int64_t label) const {
    return std::find(labels.begin(), labels.end(), label) - labels.begin();
  }

  [[nodiscard]] Ints axes_of(Ints wanted) const {
    for (std::int64_t& label : wanted) label = axis_of(label);
    return wanted;
  }

  [[nodiscard]] Terms<Ops> sizes_of(const Ints& wanted) const {
    Terms<Ops> sizes;
    for (const std::int64_t axis : axes_of(wanted)) sizes.push_back(x.size(axis));
    return sizes;
  }

  /// The tensor with its axes in the order of `wanted`.
  [[nodiscard]] Term<Ops> arranged(const Ints& wanted) const { return x.transpose(axes_of(wanted)); }
};

inline Ints among(Ints labels, const Ints& others) {
  drop_if(labels, [&](std::int64_t label) { return !is_in(others, label); });
  return labels;
}

inline Ints without(Ints labels, const Ints& others) {
  drop_if(labels, [&](std::int64_t label) { return is_in(others, label); });
  return labels;
}

/// Merges the first two axes with this label into a last one. Their diagonal is every (n + 1)th element.
inline Labelled diagonal(const Labelled& operand, std::int64_t label) {
  Ints others, pair, labels;
  for (const std::int64_t axis : axis_range(0, operand.x.rank()))
    (nth(operand.labels, axis) == label && pair.size() < 2 ? pair : others).push_back(axis);
  for (const std::int64_t axis : others) labels.push_back(nth(operand.labels, axis));
  const std::int64_t last = std::ssize(others);
  const auto moved = operand.x.transpose(joined(others, pair));
  const auto n = moved.size(-1);
  const auto positions = n.builder().count_to(n) * (n + 1);
  const auto merged = moved.reshape(joined(moved.sizes(0, last), {n * n}));
  return {merged.gather(last, positions), joined(labels, {label})};
}

/// Takes the diagonal of repeated labels, and sums over those that are not `needed`.
inline Labelled reduced(Labelled operand, const Ints& needed) {
  for (const std::int64_t label : Ints(operand.labels)) {
    while (count_of(operand.labels, label) > 1) operand = diagonal(operand, label);
  }
  const Ints axes = operand.axes_of(without(operand.labels, needed));
  return axes.empty() ? operand : Labelled{operand.x.sum(axes), among(operand.labels, needed)};
}

/// The tensor with its axes where `labels` has them, and axes of size 1 between.
inline Term<Ops> spread(const Labelled& operand, const Ints& labels) {
  Ints ones;
  std::int64_t axis = 0;
  for (const std::int64_t label : labels) {
    const bool is_own = is_in(operand.labels, label);
    if (!is_own && axis > 0) ones.push_back(axis);
    if (is_own || axis > 0) ++axis;
  }
  return operand.arranged(among(labels, operand.labels)).unsqueeze(ones);
}

/// Einsum broadcasts a size of 1 along a summed axis too, but MatMul does not.
inline void stretch(Labelled& operand, const Labelled& other, std::int64_t label) {
  const std::int64_t axis = operand.axis_of(label);
  const Dim& size = operand.x.dim(axis);
  const Dim& wanted = other.x.dim(other.axis_of(label));
  if (provably_differ(size, 1) || wanted == 1 || same_size(operand.x, size, wanted)) return;
  Operands sizes(operand.labels.size(), 1);
  nth(sizes, axis) = other.x.size(other.axis_of(label));
  operand.x = operand.x.expand(sizes);
}

inline Term<Ops> as_matrices(const Labelled& operand, const Ints& batch, const Ints& rows, const Ints& columns) {
  const auto x = operand.arranged(joined(joined(batch, rows), columns));
  if (rows.size() == 1 && columns.size() == 1) return x;
  const std::int64_t first = std::ssize(batch);
  const std::int64_t middle = first + std::ssize(rows);
  const auto batch_sizes = x.sizes(0, first);
  return x.reshape(joined(batch_sizes, {x.extent(first, middle), x.extent(middle)}));
}

/// Sums over the common labels that are not `needed`. The others stay axes of their own, and so may broadcast.
inline Labelled product(Labelled left, Labelled right, const Ints& needed) {
  const Ints common = among(left.labels, right.labels);
  const Ints batch = among(common, needed);
  const Ints depth = without(common, needed);
  const Ints rows = without(left.labels, common);
  const Ints columns = without(right.labels, common);
  if (depth.empty()) {
    const Ints all = joined(left.labels, columns);
    const auto first = spread(left, all);
    return {first * spread(right, all), all};
  }
  for (const std::int64_t label : depth) {
    stretch(left, right, label);
    stretch(right, left, label);
  }
  const auto first = as_matrices(left, batch, rows, depth);
  const auto y = matmul(first, as_matrices(right, batch, depth, columns));
  const Ints labels = joined(joined(batch, rows), columns);
  if (rows.size() == 1 && columns.size() == 1) return {y, labels};
  const auto batch_sizes = y.sizes(0, std::ssize(batch));
  const auto front = joined(batch_sizes, left.sizes_of(rows));
  return {y.reshape(joined(front, right.sizes_of(columns))), labels};
}

}  // namespace contraction

/// einsum(x, y, z, ...) = (x y) z ..., each a MatMul over the labels that nothing later needs
struct EinsumAsMatMul {
  using emits = contraction::Ops;
  static Replacement apply(Builder<emits>& b, Node<ops::Einsum> einsum) {
    const EinsumEquation equation(einsum->equation, einsum.input_count());
    // A partial product of 16-bit floats may overflow where the result does not.
    const bool widens = einsum.input_count() > 2;
    std::vector<contraction::Labelled> operands;
    std::int64_t ellipsis_rank = 0;
    for (std::size_t k = 0; k < einsum.input_count(); ++k) {
      const auto x = b.term(einsum.input(k));
      const std::int64_t own_rank = EinsumEquation::ellipsis_rank(equation.inputs[k], x.shape());
      operands.push_back({widens ? x.widened() : x, EinsumEquation::axis_labels(equation.inputs[k], own_rank)});
      ellipsis_rank = std::max(ellipsis_rank, own_rank);
    }
    const Ints result = EinsumEquation::axis_labels(equation.output, ellipsis_rank);
    std::vector<Ints> needed_after(operands.size(), result);
    for (std::size_t k = operands.size() - 1; k > 0; --k)
      needed_after[k - 1] = joined(needed_after[k], contraction::without(operands[k].labels, needed_after[k]));

    auto total = contraction::reduced(operands[0], needed_after[0]);
    for (std::size_t k = 1; k < operands.size(); ++k) {
      const auto next = contraction::reduced(operands[k], joined(needed_after[k], total.labels));
      total = contraction::product(total, next, needed_after[k]);
    }
    return total.arranged(result).to(einsum.input(0).dtype());
  }
};

}  // namespace opmap::rules
