#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <string_view>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/lengths.hpp"

namespace opmap {
namespace rules::arrays {

using Contracting = SizingAnd<ops::Transpose, ops::Unsqueeze, ops::Expand, ops::ReduceSum, ops::MatMul>;

/// A tensor with a label for each axis: its letter, or its negative position from the end of an ellipsis.
struct Labelled {
  Value x;
  Ints labels;

  [[nodiscard]] std::int64_t axis_of(std::int64_t label) const {
    return std::find(labels.begin(), labels.end(), label) - labels.begin();
  }
};

inline Ints labels_in(std::string_view term, std::int64_t ellipsis_rank) {
  Ints labels;
  while (!term.empty()) {
    const bool is_ellipsis = term.starts_with("...");
    labels = joined(labels, is_ellipsis ? axis_range(-ellipsis_rank, 0) : Ints{static_cast<unsigned char>(term[0])});
    term.remove_prefix(is_ellipsis ? 3 : 1);
  }
  return labels;
}

/// Those of `labels` that are among `others`, or those that are not.
inline Ints labels_where(Ints labels, bool among, const Ints& others) {
  drop_if(labels, [&](std::int64_t label) { return is_in(others, label) != among; });
  return labels;
}

struct EinsumEquation {
  explicit EinsumEquation(Node<ops::Einsum> einsum) {
    std::string text = einsum->equation;
    std::erase(text, ' ');
    const std::size_t arrow = text.find("->");
    std::string_view terms = std::string_view(text).substr(0, arrow);
    std::map<std::int64_t, int> uses;
    for (const Value x : einsum.inputs()) {
      const std::string_view term = terms.substr(0, terms.find(','));
      terms.remove_prefix(std::min(term.size() + 1, terms.size()));
      operands.push_back({x, labels_in(term, x.rank() + 3 - std::ssize(term))});
      if (std::ssize(operands.back().labels) != x.rank()) throw_invalid(quote(term), " does not fit ", x.type());
      for (const std::int64_t label : operands.back().labels) ++uses[label];
    }
    for (const auto& [label, count] : uses) {
      if (label < 0 || count == 1) result.push_back(label);
    }
    if (arrow != std::string::npos)
      result = labels_in(std::string_view(text).substr(arrow + 2), uses.empty() ? 0 : -uses.begin()->first);
  }

  std::vector<Labelled> operands;
  Ints result;
};

class EinsumSteps {
 public:
  explicit EinsumSteps(Builder<Contracting>& b) : b_(b), s_(b) {}

  /// With its axes in the order of `labels`.
  Value arranged(const Labelled& operand, const Ints& labels) {
    Ints perm;
    for (const std::int64_t label : labels) perm.push_back(operand.axis_of(label));
    return permuted(b_, operand.x, perm);
  }

  /// On the diagonal of repeated labels, and summed over those that are not `needed`.
  Labelled reduced(Labelled operand, const Ints& needed) {
    for (const std::int64_t label : Ints(operand.labels)) {
      while (count_of(operand.labels, label) > 1) operand = diagonal(operand, label);
    }
    Ints axes;
    for (const std::int64_t label : labels_where(operand.labels, false, needed)) axes.push_back(operand.axis_of(label));
    if (axes.empty()) return operand;
    return {b_(ops::ReduceSum{.keepdims = 0}, operand.x, axes), labels_where(operand.labels, true, needed)};
  }

  /// Summed over the common labels that are not `needed`. The others stay axes of their own, and so may broadcast.
  Labelled product(Labelled left, Labelled right, const Ints& needed) {
    const Ints common = labels_where(left.labels, true, right.labels);
    const Ints batch = labels_where(common, true, needed);
    const Ints depth = labels_where(common, false, needed);
    const Ints rows = labels_where(left.labels, false, common);
    const Ints columns = labels_where(right.labels, false, common);
    if (depth.empty()) {
      const Ints all = joined(left.labels, columns);
      const Value first = spread(left, all);
      return {b_(ops::Mul{}, first, spread(right, all)), all};
    }
    for (const std::int64_t label : depth) {
      stretch(left, right, label);
      stretch(right, left, label);
    }
    const Value first = as_matrices(left, batch, rows, depth);
    const Value y = b_(ops::MatMul{}, first, as_matrices(right, batch, depth, columns));
    const Ints labels = joined(joined(batch, rows), columns);
    if (rows.size() == 1 && columns.size() == 1) return {y, labels};
    Lengths sizes = span_of(s_.sizes(y), 0, std::ssize(batch));
    sizes = joined(sizes, sizes_of(left, rows));
    return {s_.reshape(y, joined(sizes, sizes_of(right, columns))), labels};
  }

 private:
  Lengths sizes_of(const Labelled& operand, const Ints& labels) {
    Lengths sizes;
    for (const std::int64_t label : labels) sizes.push_back(s_.size(operand.x, operand.axis_of(label)));
    return sizes;
  }

  /// Merges the first two axes with this label into a last one. Their diagonal is every (n + 1)th element.
  Labelled diagonal(const Labelled& operand, std::int64_t label) {
    Ints perm, pair, labels;
    for (const std::int64_t axis : axis_range(0, operand.x.rank()))
      (nth(operand.labels, axis) == label && pair.size() < 2 ? pair : perm).push_back(axis);
    for (const std::int64_t axis : perm) labels.push_back(nth(operand.labels, axis));
    const Value moved = permuted(b_, operand.x, joined(perm, pair));
    const Lengths sizes = s_.sizes(moved);
    const Length& n = sizes.back();
    const Value merged = s_.reshape(moved, joined(span_of(sizes, 0, std::ssize(perm)), {n * n}));
    const Value positions = s_.count_to(n);
    return {b_(ops::Gather{.axis = std::ssize(perm)}, merged, s_.times(positions, n + 1)), joined(labels, {label})};
  }

  /// With its axes where `labels` has them, and ones between.
  Value spread(const Labelled& operand, const Ints& labels) {
    const Value x = arranged(operand, labels_where(labels, true, operand.labels));
    Ints ones;
    std::int64_t axis = 0;
    for (const std::int64_t label : labels) {
      const bool is_own = is_in(operand.labels, label);
      if (!is_own && axis > 0) ones.push_back(axis);
      if (is_own || axis > 0) ++axis;
    }
    return ones.empty() ? x : b_(ops::Unsqueeze{}, x, ones);
  }

  /// Einsum broadcasts a size of 1 along a summed axis too, but MatMul does not.
  void stretch(Labelled& operand, const Labelled& other, std::int64_t label) {
    const std::int64_t axis = operand.axis_of(label);
    const Dim& size = operand.x.dim(axis);
    const Dim& wanted = other.x.dim(other.axis_of(label));
    if (provably_differ(size, 1) || wanted == 1 || same_size(operand.x, size, wanted)) return;
    Lengths sizes(operand.labels.size(), 1);
    nth(sizes, axis) = s_.size(other.x, other.axis_of(label));
    operand.x = b_(ops::Expand{}, operand.x, s_.list(sizes));
  }

  Value as_matrices(const Labelled& operand, const Ints& batch, const Ints& rows, const Ints& columns) {
    const Value x = arranged(operand, joined(joined(batch, rows), columns));
    if (rows.size() == 1 && columns.size() == 1) return x;
    const Lengths sizes = s_.sizes(x);
    const std::int64_t first = std::ssize(batch);
    const std::int64_t middle = first + std::ssize(rows);
    return s_.reshape(x, joined(span_of(sizes, 0, first), {volume_of(sizes, first, middle), volume_of(sizes, middle)}));
  }

  Builder<Contracting>& b_;
  Sizer s_;
};

}  // namespace rules::arrays

namespace rules {

/// einsum(x, y, z, ...) = (x y) z ..., each a MatMul over the labels that nothing later needs
struct EinsumAsMatMul {
  using emits = arrays::Contracting;
  static Replacement apply(Builder<emits>& b, Node<ops::Einsum> einsum) {
    using namespace arrays;
    const EinsumEquation equation(einsum);
    const std::vector<Labelled>& operands = equation.operands;
    // A partial product of 16-bit floats may overflow where the result does not.
    const bool widens = operands.size() > 2;
    const auto operand = [&](std::size_t k) {
      return Labelled{widens ? widened(b, operands[k].x) : operands[k].x, operands[k].labels};
    };
    std::vector<Ints> needed_after(operands.size(), equation.result);
    for (std::size_t k = operands.size() - 1; k > 0; --k) {
      needed_after[k - 1] = joined(needed_after[k], labels_where(operands[k].labels, false, needed_after[k]));
    }
    EinsumSteps steps(b);
    Labelled total = steps.reduced(operand(0), needed_after[0]);
    for (std::size_t k = 1; k < operands.size(); ++k) {
      const Labelled next = steps.reduced(operand(k), joined(needed_after[k], total.labels));
      total = steps.product(total, next, needed_after[k]);
    }
    return cast_to(b, einsum.input(0).dtype(), steps.arranged(total, equation.result));
  }
};

}  // namespace rules
}  // namespace opmap
