#pragma once

// How to give a tensor another shape without computing that shape when the model runs.

#include <optional>
#include <vector>

#include "opmap/rewrite/queries.hpp"

namespace opmap {

/// The shape that a tensor is to get, and which of its sizes cannot be zero. One size may be -1, for the rest.
struct WantedShape {
  WantedShape(Value model, Shape shape) : sizes(std::move(shape)) {
    for (const Dim& size : sizes) is_positive.push_back(never_zero(model, size));
  }

  /// The shape of a node's result. A Reshape fails if a size beside its -1 is zero, which only the main graph records.
  explicit WantedShape(const AnyNode& node) : WantedShape(node.output(), query::resolved_shape(node.output())) {
    const bool has_elements = never_empty(node.input(0));
    const Shape target = node.is<ops::Reshape>() ? query::known_elements(node.input(1)).value_or(Shape()) : Shape();
    const bool has_rest = target.size() == sizes.size() && lists::count_of(target, -1) > 0;
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      if (has_elements || (has_rest && target[axis] != -1)) is_positive[axis] = true;
    }
  }

  /// Whether -1 is unambiguous at this axis.
  [[nodiscard]] bool follows_from_the_others(std::size_t axis) const {
    return lists::count_of(is_positive, false) == (is_positive[axis] ? 0 : 1);
  }

  /// The size as a positive number, or 0 if it can be copied from `from`.
  [[nodiscard]] std::optional<std::int64_t> entry(std::size_t axis, const Shape& from) const {
    if (sizes[axis].constant() > 0) return sizes[axis].constant();
    return axis < from.size() && from[axis] == sizes[axis] ? std::optional<std::int64_t>(0) : std::nullopt;
  }

  /// A Reshape's target, if numbers, 0 and -1 give the shape for all sizes.
  [[nodiscard]] std::optional<Ints> target_from(const Shape& from) const {
    Ints target;
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      target.push_back(entry(axis, from).value_or(-1));
      if (target.back() == -1 && !follows_from_the_others(axis)) return std::nullopt;
    }
    return lists::count_of(target, -1) <= 1 ? std::optional(target) : std::nullopt;
  }

  Shape sizes;
  std::vector<bool> is_positive;
};

/// The axes of `longer` without which it is `shorter`, if they all have size 1.
inline std::optional<Ints> extra_unit_axes(const Shape& shorter, const Shape& longer) {
  Ints axes;
  std::size_t matched = 0;
  for (std::size_t axis = 0; axis < longer.size(); ++axis) {
    if (matched < shorter.size() && shorter[matched] == longer[axis])
      ++matched;
    else if (longer[axis] == 1)
      axes.push_back(static_cast<std::int64_t>(axis));
    else
      return std::nullopt;
  }
  return matched == shorter.size() ? std::optional(axes) : std::nullopt;
}

/// At most one node, whose second input is a constant.
struct ReshapePlan {
  enum class Op : std::uint8_t { nothing, reshape, squeeze, unsqueeze };

  /// Both shapes must be resolved. More targets have Reshape, but Squeeze and Unsqueeze fit any sizes.
  static std::optional<ReshapePlan> between(const Shape& from, const WantedShape& to, bool prefers_reshape = true) {
    if (from == to.sizes) return ReshapePlan{};
    const std::optional<Ints> target = to.target_from(from);
    if (!target || !prefers_reshape) {
      if (const auto axes = extra_unit_axes(from, to.sizes)) return ReshapePlan{Op::unsqueeze, *axes};
      if (const auto axes = extra_unit_axes(to.sizes, from)) return ReshapePlan{Op::squeeze, *axes};
    }
    return target ? std::optional(ReshapePlan{Op::reshape, *target}) : std::nullopt;
  }

  [[nodiscard]] std::size_t node_count() const { return op == Op::nothing ? 0 : 1; }

  Op op = Op::nothing;
  Ints list{};
};

using PlannedOps = OpSet<ops::Reshape, ops::Squeeze, ops::Unsqueeze>;

inline Value follow_plan(Builder<PlannedOps> b, const ReshapePlan& plan, Value x) {
  switch (plan.op) {
    case ReshapePlan::Op::reshape: return b(ops::Reshape{}, x, plan.list);
    case ReshapePlan::Op::squeeze: return b(ops::Squeeze{}, x, plan.list);
    case ReshapePlan::Op::unsqueeze: return b(ops::Unsqueeze{}, x, plan.list);
    default: return x;
  }
}

}  // namespace opmap
