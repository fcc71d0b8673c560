#pragma once

#include <algorithm>
#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/helpers.hpp"

namespace opmap {
namespace rules {

using Regrouping = OpSet<ops::Reshape, ops::Shape, ops::Gather, ops::Mul, ops::Concat>;

/// The target as a constant, if 0 (this axis as it is) and -1 (the rest) can express it for every size.
inline std::optional<Ints> constant_target(Value x, const std::vector<Ints>& groups) {
  Ints target;
  for (const Ints& group : groups) {
    const auto size = static_extent(x, group);
    const bool stays = group == Ints{std::ssize(target)};
    if (size == 0 && !stays) return std::nullopt;
    target.push_back(size.value_or(stays ? 0 : -1));
  }
  // Beside a size that may be zero, -1 is ambiguous.
  const auto rest = count_of(target, -1);
  return rest == 0 || (rest == 1 && count_of(target, 0) == 0) ? std::optional(target) : std::nullopt;
}

/// Reshapes x so that axis k of the result holds the axes `groups[k]` of x.
inline Value regroup_axes(Builder<Regrouping>& b, Value x, const std::vector<Ints>& groups) {
  if (const auto target = constant_target(x, groups)) return b(ops::Reshape{}, x, *target);
  const Value shape = b(ops::Shape{}, x);
  Values sizes;
  for (const Ints& group : groups) sizes.push_back(extent(b, x, shape, group, true));
  return b(ops::Reshape{.allowzero = 1}, x, b(ops::Concat{.axis = 0}, sizes));
}

/// Whether a size of y may be zero at an axis where x has another one.
inline bool zero_may_copy_another_size(Value x, Value y) {
  const Ints axes = axis_range(0, y.rank());
  return any_of(axes, [&](std::int64_t axis) {
    return !never_zero(y, y.dim(axis)) && !(x.has_rank() && axis < x.rank() && same_size(y, x.dim(axis), y.dim(axis)));
  });
}

/// flatten(x) = reshape(x, [the axes before `axis`, the rest])
struct FlattenAsReshape {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = Regrouping;
  static Replacement apply(Builder<emits>& b, Node<ops::Flatten> flatten) {
    const Value x = flatten.input(0);
    const std::int64_t axis = flatten->axis == x.rank() ? x.rank() : positive_axis(flatten->axis, x.rank());
    return regroup_axes(b, x, {axis_range(0, axis), axis_range(axis, x.rank())});
  }
};

/// unsqueeze(x) = reshape(x, its sizes with ones between)
struct UnsqueezeAsReshape {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = Regrouping;
  static Replacement apply(Builder<emits>& b, Node<ops::Unsqueeze> unsqueeze) {
    const Value x = unsqueeze.input(0);
    std::vector<Ints> groups;
    for (const std::int64_t axis : axis_range(0, x.rank())) groups.push_back({axis});
    const auto added = static_cast<std::int64_t>(unsqueeze.input(1).constant().size());
    for (const std::int64_t axis : constant_axes(unsqueeze.input(1), x.rank() + added))
      groups.emplace(groups.begin() + axis);
    return regroup_axes(b, x, groups);
  }
};

/// squeeze(x) = reshape(x, its other sizes)
struct SqueezeAsReshape {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = Regrouping;
  static Replacement apply(Builder<emits>& b, Node<ops::Squeeze> squeeze) {
    const Value x = squeeze.input(0);
    const Ints named = squeeze.input(1) ? constant_axes(squeeze.input(1), x.rank()) : Ints();
    if (squeeze.input(1) && named.empty()) return refuse("runtimes disagree on an empty list of axes");
    if (named.empty() && !static_sizes(x.shape()))
      return refuse("without axes, the result's rank depends on the sizes");
    std::vector<Ints> groups;
    for (const std::int64_t axis : axis_range(0, x.rank())) {
      const bool goes = named.empty() ? x.dim(axis) == 1 : std::binary_search(named.begin(), named.end(), axis);
      if (!goes) groups.push_back({axis});
    }
    return regroup_axes(b, x, groups);
  }
};

/// reshape<allowzero=1>(x, sizes) = reshape(x, sizes), where no size is zero
struct ReshapeWithoutAllowZero {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Reshape>;
  static Replacement apply(Builder<emits>& b, Node<ops::Reshape> reshape) {
    if (reshape->allowzero == 0) return refuse("it does not use allowzero");
    const Value y = reshape.output();
    const Value sizes = reshape.input(1);
    if (sizes.is_constant()) {
      const Ints target = constant_ints(sizes);
      if (count_of(target, 0) > 0) return refuse("a size is zero");
    } else if (y.has_rank() && count_of(y.shape(), Dim(0)) > 0) {
      return refuse("a size is zero");
    } else if (!y.has_rank() || zero_may_copy_another_size(reshape.input(0), y)) {
      // An exporter sets allowzero on every Reshape, but a route only where it matters.
      if (y.has_rank() && reshape.step() == Step::decomposed) return refuse("a size may be zero");
      b.assume(Assumption::nonempty);
    }
    return b(ops::Reshape{}, reshape.input(0), sizes);
  }
};

/// constant_of_shape(sizes) = expand(value, sizes)
struct ConstantOfShapeAsExpand {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Expand>;
  static Replacement apply(Builder<emits>& b, Node<ops::ConstantOfShape> fill) {
    return b(ops::Expand{}, fill->value ? fill->value->reshaped({}) : Tensor::scalar(f32, 0), fill.input(0));
  }
};

/// identity(x) = x
struct IdentityAsNothing {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<>;
  static Replacement apply(Builder<emits>&, Node<ops::Identity> identity) { return identity.input(0); }
};

}  // namespace rules
}  // namespace opmap
