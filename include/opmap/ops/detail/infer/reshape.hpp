#pragma once

// Reshape. An element of its target is the size only if it is positive: -1 stands for what is left, and 0 copies
// the input's size. A symbolic element may be any of the three.

#include <algorithm>

#include "opmap/core/lists.hpp"
#include "opmap/ops/detail/infer/contents.hpp"

namespace opmap::detail::shape_rules {

/// The size that an element which is not negative asks for, unless it may be a 0 that copies something else.
inline std::optional<Dim> plain_size(Inference& node, const Dim& element, std::size_t axis) {
  const Symbols& symbols = node.symbols();
  if (symbols.positive(element)) return element;
  const std::optional<Shape>& input = node.input(0).shape;
  if (!input) return Dim::unknown();
  if (axis >= input->size()) {
    node.require_at_least(element, 1, "a target size with no input size to copy");
    return element;
  }
  const Dim& copied = (*input)[axis];
  if (element == 0) return copied;
  if (symbols.equal(element, copied) || substitute(copied, {{element, 0}}) == 0) return element;
  return std::nullopt;
}

/// The size that makes the numbers of elements equal. `others` must not multiply to 0.
inline Dim remaining_size(Inference& node, const Dims& others) {
  if (!node.input(0).shape) return Dim::unknown();
  Dims left = node.shape(0);
  Dims divisors;
  for (const Dim& size : others) {
    const auto match =
        std::find_if(left.begin(), left.end(), [&](const Dim& dim) { return node.symbols().equal(dim, size); });
    if (match == left.end()) {
      divisors.push_back(size);
    } else {
      left.erase(match);
    }
  }
  const Dim quotient = floor_div(product(left), product(divisors));
  if (provably_differ(quotient * product(divisors), product(left))) {
    throw_invalid("the elements of ", node.shape(0), " do not divide evenly among the target's other sizes ", others);
  }
  return quotient;
}

inline void infer(const ops::Reshape& op, Inference& node) {
  const std::optional<Dims> target = listed(node, 1);
  if (!target || target->size() > max_rank) return;
  const Symbols& symbols = node.symbols();
  require_that(count_of(*target, -1) <= 1, "the target may hold -1 only once");
  const auto open = static_cast<std::size_t>(std::find(target->begin(), target->end(), -1) - target->begin());
  const bool has_open = open < target->size();

  Shape shape = unknown_dims(target->size());
  Axes doubtful;
  Axes copying;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Dim& element = (*target)[axis];
    if (axis == open) continue;
    node.require_at_least(element, has_open ? 0 : -1, "a target size");
    if (!symbols.at_most(0, element) && (!has_open || element.is_unknown())) {
      doubtful.push_back(axis);
    } else if (const auto size = op.allowzero != 0 ? element : plain_size(node, element, axis)) {
      shape[axis] = *size;
      if (has_open) node.require_at_least(*size, 1, "a target size beside -1");
    } else {
      copying.push_back(axis);
    }
  }
  for (const std::size_t axis : copying) {  // the demands above may have settled it
    const Dim& element = (*target)[axis];
    shape[axis] = element + (node.shape(0)[axis] * (1 - smaller(symbols, element, 1)));
    if (shape[axis] != element) doubtful.push_back(axis);
  }

  if (has_open) {
    shape[open] = remaining_size(node, spliced(shape, open, 1, {}));
  } else if (doubtful.size() == 1) {
    const Dims others = spliced(shape, doubtful[0], 1, {});
    const bool settled = all_of(others, [&](const Dim& d) { return symbols.positive(d); });
    if (settled) shape[doubtful[0]] = remaining_size(node, others);
  } else if (node.input(0).shape && provably_differ(product(node.shape(0)), product(shape))) {
    throw_invalid("the numbers of elements must be equal, but the shapes are ", node.shape(0), " and ", shape);
  }
  set_reshaped(node, std::move(shape));
}

}  // namespace opmap::detail::shape_rules
