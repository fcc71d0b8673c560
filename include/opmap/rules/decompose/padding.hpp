#pragma once

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/lengths.hpp"

namespace opmap {
namespace rules::arrays {

/// What a Pad adds on one axis. A negative amount crops.
struct Margins {
  std::int64_t axis;
  Length before;
  Length after;
};

/// Of the axes that may change.
inline std::vector<Margins> margins_of(Sizer& s, Node<ops::Pad> pad) {
  const std::int64_t rank = pad.input(0).rank();
  const Ints axes = pad.input(3) ? constant_ints(pad.input(3)) : axis_range(0, rank);
  const Lengths amounts = s.elements(pad.input(1), 2 * std::ssize(axes));
  std::vector<Margins> all;
  for (std::size_t k = 0; k < axes.size(); ++k) {
    const Margins margins{positive_axis(axes[k], rank), amounts[k], amounts[axes.size() + k]};
    if (!margins.before.is(0) || !margins.after.is(0)) all.push_back(margins);
  }
  return all;
}

}  // namespace rules::arrays

namespace rules {

/// pad(x, amounts, value, axes) = pad(x, the amounts with zeros for the other axes, value)
struct PadOnEveryAxis {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::SizingAnd<ops::ScatterND, ops::Pad>;
  static Replacement apply(Builder<emits>& b, Node<ops::Pad> pad) {
    using namespace arrays;
    if (!pad.input(3)) return refuse("it names no axes");
    Sizer s(b);
    const Value x = pad.input(0);
    const Value axes = s.from_front(pad.input(3), x.rank());
    const Value places = s.upright(b(ops::Concat{.axis = 0}, axes, s.plus(axes, x.rank())), 1);
    const Value amounts = b(ops::ScatterND{}, Ints(2 * x.shape().size(), 0), places, pad.input(1));
    return pad.input(2) ? b(*pad, x, amounts, pad.input(2)) : b(*pad, x, amounts);
  }
};

/// pad(x, value) = concat(value..., x, value...), and a slice of that for negative amounts
struct PadAsConcat {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::SizingAnd<ops::Expand, ops::Slice>;
  static Replacement apply(Builder<emits>& b, Node<ops::Pad> pad) {
    using namespace arrays;
    if (pad->mode != "constant") return refuse("it does not fill with a constant");
    Sizer s(b);
    Value x = pad.input(0);
    const Value value = pad.input(2) ? s.reshape(pad.input(2), {}) : b.constant(zero_of(x.dtype()));
    for (const Margins& margins : margins_of(s, pad)) {
      Lengths sizes = s.sizes(x);
      const Length padded = nth(sizes, margins.axis) + margins.before + margins.after;
      const auto filling = [&](const Length& amount) {
        const Length& added = nth(sizes, margins.axis) = at_least(amount, 0);
        return added.is(0) ? Values() : Values{b(ops::Expand{}, value, s.list(sizes))};
      };
      const Values front = joined(filling(margins.before), {x});
      const Values parts = joined(front, filling(margins.after));
      if (parts.size() > 1) x = b(ops::Concat{.axis = margins.axis}, parts);
      if (provably_at_most(0, margins.before.dim()) && provably_at_most(0, margins.after.dim())) continue;
      const Length start = at_least(0 - margins.before, 0);
      x = b(ops::Slice{}, x, s.list({start}), s.list({start + padded}), Ints{margins.axis});
    }
    return x;
  }
};

/// pad<mode>(x)[i] = x[j], where j is i - before: clamped for `edge`, modulo n for `wrap`, and folded for `reflect`
struct PadAsGather {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::SizingAnd<ops::Mod>;
  static Replacement apply(Builder<emits>& b, Node<ops::Pad> pad) {
    using namespace arrays;
    if (pad->mode == "constant") return refuse("it fills with a constant");
    Sizer s(b);
    Value x = pad.input(0);
    for (const auto& [axis, before, after] : margins_of(s, pad)) {
      // Negative amounts crop first, so only the `kept` elements from `first` on are repeated.
      const Length size = s.size(x, axis);
      const Length first = at_least(0 - before, 0);
      const Length kept = at_least(size - first + at_most(after, 0), 1);
      const Value positions = s.count_to(size + before + after);
      Value sources = s.plus(positions, 0 - at_least(before, 0));
      if (pad->mode == "edge") {
        const Value inside = b(ops::Max{}, sources, 0);
        sources = b(ops::Min{}, inside, s.scalar(kept - 1));
      } else if (pad->mode == "wrap") {
        sources = b(ops::Mod{}, sources, s.scalar(kept));
      } else {
        const Value period = s.scalar(at_least(2 * (kept - 1), 1));
        const Value phase = b(ops::Mod{}, sources, period);
        sources = b(ops::Min{}, phase, b(ops::Sub{}, period, phase));
      }
      x = b(ops::Gather{.axis = axis}, x, s.plus(sources, first));
    }
    return x;
  }
};

/// center_crop_pad(x, sizes) = pad(x, [g / 2, g - g / 2]), where the growth g = sizes - shape(x) may be negative
struct CenterCropPadAsPad {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::SizingAnd<ops::Pad>;
  static Replacement apply(Builder<emits>& b, Node<ops::CenterCropPad> node) {
    using namespace arrays;
    Sizer s(b);
    const Value x = node.input(0);
    const Ints axes = node->axes.value_or(axis_range(0, x.rank()));
    const Lengths sizes = s.elements(node.input(1), std::ssize(axes));
    Lengths before(x.shape().size(), 0);
    Lengths after = before;
    for (std::size_t k = 0; k < axes.size(); ++k) {
      const std::int64_t axis = positive_axis(axes[k], x.rank());
      const Length growth = sizes[k] - s.size(x, axis);
      nth(before, axis) = growth / 2;
      nth(after, axis) = growth - nth(before, axis);
    }
    return b(ops::Pad{}, x, s.list(joined(before, after)));
  }
};

/// concat(x, y) = pad(x, [0, size of y]) + pad(y, [size of x, 0]), filled with -0, which changes no sum
struct ConcatAsPads {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Pad, ops::Add>;
  static Replacement apply(Builder<emits>& b, Node<ops::Concat> concat) {
    using namespace arrays;
    const Value y = concat.output();
    if (!is_float(y.dtype()) && !is_integer(y.dtype())) return refuse("it does not join numbers");
    const std::int64_t axis = positive_axis(concat->axis, y.rank());
    Value sum;
    std::int64_t start = 0;
    for (const Value part : concat.inputs()) {
      if (part.dim(axis) == 0) continue;
      Ints amounts(2 * y.shape().size(), 0);
      nth(amounts, axis) = start;
      start += static_size(part, axis);
      nth(amounts, y.rank() + axis) = static_size(y, axis) - start;
      const Value padded = b(ops::Pad{}, part, amounts, Tensor::scalar(y.dtype(), -0.0));
      sum = sum ? b(ops::Add{}, sum, padded) : padded;
    }
    return sum ? sum : concat.input(0);
  }
};

}  // namespace rules
}  // namespace opmap
