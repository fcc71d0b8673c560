#pragma once

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

using AxisRegrouping = OpSet<ops::Reshape, ops::Shape, ops::Gather, ops::Mul, ops::Concat>;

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
  using emits = AxisRegrouping;
  static Replacement apply(Builder<emits>& b, Node<ops::Flatten> flatten) {
    const auto x = b.term(flatten.input(0));
    const std::int64_t axis = flatten->axis == x.rank() ? x.rank() : positive_axis(flatten->axis, x.rank());
    return x.reshape({x.extent(0, axis), x.extent(axis)});
  }
};

/// unsqueeze(x) = reshape(x, its sizes with ones between)
struct UnsqueezeAsReshape {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = AxisRegrouping;
  static Replacement apply(Builder<emits>& b, Node<ops::Unsqueeze> unsqueeze) {
    const auto x = b.term(unsqueeze.input(0));
    const auto added = static_cast<std::int64_t>(unsqueeze.input(1).constant().size());
    auto sizes = x.sizes();
    for (const std::int64_t axis : constant_axes(unsqueeze.input(1), x.rank() + added))
      sizes.insert(sizes.begin() + axis, b.integer(1));
    return x.reshape(sizes);
  }
};

/// squeeze(x) = reshape(x, its other sizes)
struct SqueezeAsReshape {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = AxisRegrouping;
  static Replacement apply(Builder<emits>& b, Node<ops::Squeeze> squeeze) {
    const auto x = b.term(squeeze.input(0));
    const Ints named = squeeze.input(1) ? constant_axes(squeeze.input(1), x.rank()) : Ints();
    if (squeeze.input(1) && named.empty()) return refuse("runtimes disagree on an empty list of axes");
    if (named.empty() && !static_sizes(x.shape()))
      return refuse("without axes, the result's rank depends on the sizes");
    Terms<emits> sizes;
    for (const std::int64_t axis : axis_range(0, x.rank())) {
      const bool goes = named.empty() ? x.dim(axis) == 1 : is_in(named, axis);
      if (!goes) sizes.push_back(x.size(axis));
    }
    return x.reshape(sizes);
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
      // An exporter sets allowzero on every Reshape, but a decomposition only where it matters.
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

}  // namespace opmap::rules
