#pragma once

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/indices.hpp"

namespace opmap::rules {

/// What a Pad adds on one axis. A negative amount crops.
struct PadMargins {
  std::int64_t axis;
  IndexTerm before;
  IndexTerm after;
};

/// Leaves out the axes that are known not to change.
inline std::vector<PadMargins> margins_of_pad(Builder<IndexArithmetic> b, Node<ops::Pad> pad) {
  const std::int64_t rank = pad.input(0).rank();
  const Ints axes = pad.input(3) ? constant_ints(pad.input(3)) : axis_range(0, rank);
  const auto amounts = integers_in(b, pad.input(1), 2 * std::ssize(axes));
  std::vector<PadMargins> all;
  for (std::size_t k = 0; k < axes.size(); ++k) {
    const PadMargins margins{positive_axis(axes[k], rank), amounts[k], amounts[axes.size() + k]};
    if (!margins.before.is(0) || !margins.after.is(0)) all.push_back(margins);
  }
  return all;
}

/// pad(x, amounts, value, axes) = pad(x, the amounts with zeros for the other axes, value)
struct PadOnEveryAxis {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<IndexArithmetic, ops::ScatterND, ops::Pad>;
  static Replacement apply(Builder<emits>& b, Node<ops::Pad> pad) {
    if (!pad.input(3)) return refuse("it names no axes");
    const Value x = pad.input(0);
    const auto axes = counted_from_front(b.term(pad.input(3)), x.rank());
    const auto places = as_column(concat(0, {axes, axes + x.rank()}));
    const auto amounts = b.term(ops::ScatterND{}, Ints(2 * x.shape().size(), 0), places, pad.input(1));
    return pad.input(2) ? b(*pad, x, amounts, pad.input(2)) : b(*pad, x, amounts);
  }
};

/// pad(x, value) = concat(value..., x, value...), and a slice of that for negative amounts
struct PadAsConcat {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<IndexArithmetic, ops::Expand, ops::Slice>;
  static Replacement apply(Builder<emits>& b, Node<ops::Pad> pad) {
    if (pad->mode != "constant") return refuse("it does not fill with a constant");
    auto x = b.term(pad.input(0));
    const auto value = pad.input(2) ? b.term(pad.input(2)).reshape({}) : b.term(zero_element(x.dtype()));
    for (const PadMargins& margins : margins_of_pad(b, pad)) {
      const auto& [axis, before, after] = margins;
      const auto length = x.size(axis) + before + after;
      const auto filling = [&](const IndexTerm& amount) {
        Operands sizes = x.sizes();
        nth(sizes, margins.axis) = amount;
        return amount.is(0) ? Terms<emits>() : Terms<emits>{value.expand(sizes)};
      };
      const auto front = joined(filling(max(before, 0)), {x});
      x = concat(axis, joined(front, filling(max(after, 0))));
      if (provably_at_most(0, before.as_dim()) && provably_at_most(0, after.as_dim())) continue;
      const auto start = max(0 - before, 0);
      x = x.slice(axis, start, start + length);
    }
    return x;
  }
};

/// pad<mode>(x)[i] = x[j], where j is i - before: clamped for `edge`, modulo n for `wrap`, and folded for `reflect`
struct PadAsGather {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<IndexArithmetic, ops::Mod>;
  static Replacement apply(Builder<emits>& b, Node<ops::Pad> pad) {
    if (pad->mode == "constant") return refuse("it fills with a constant");
    auto x = b.term(pad.input(0));
    for (const auto& [axis, before, after] : margins_of_pad(b, pad)) {
      // Negative amounts crop first, so only the `n` elements from `first` on are repeated.
      const auto size = x.size(axis);
      const auto first = max(0 - before, 0);
      const auto n = max(size - first + min(after, 0), 1);
      auto j = b.count_to(size + before + after) - max(before, 0);
      if (pad->mode == "edge") {
        j = min(max(j, 0), n - 1);
      } else if (pad->mode == "wrap") {
        j = j.through(ops::Mod{}, n);
      } else {
        const auto period = max(2 * (n - 1), 1);
        const auto phase = j.through(ops::Mod{}, period);
        j = min(phase, period - phase);
      }
      x = x.gather(axis, j + first);
    }
    return x;
  }
};

/// center_crop_pad(x, sizes) = pad(x, [g / 2, g - g / 2]), where the growth g = sizes - shape(x) may be negative
struct CenterCropPadAsPad {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<IndexArithmetic, ops::Pad>;
  static Replacement apply(Builder<emits>& b, Node<ops::CenterCropPad> node) {
    const auto x = b.term(node.input(0));
    const Ints axes = node->axes.value_or(axis_range(0, x.rank()));
    const auto sizes = integers_in(b, node.input(1), std::ssize(axes));
    Operands before(x.shape().size(), 0);
    Operands after = before;
    for (std::size_t k = 0; k < axes.size(); ++k) {
      const std::int64_t axis = positive_axis(axes[k], x.rank());
      const auto growth = sizes[k] - x.size(axis);
      nth(before, axis) = growth / 2;
      nth(after, axis) = growth - nth(before, axis);
    }
    return x.pad(0, before, after);
  }
};

/// concat(x, y) = pad(x, [0, size of y]) + pad(y, [size of x, 0]), filled with -0, which changes no sum
struct ConcatAsPads {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Pad, ops::Add>;
  static Replacement apply(Builder<emits>& b, Node<ops::Concat> concat) {
    const Value y = concat.output();
    if (!is_float(y.dtype()) && !is_integer(y.dtype())) return refuse("it does not join numbers");
    const std::int64_t axis = positive_axis(concat->axis, y.rank());
    Term<emits> sum;
    std::int64_t start = 0;
    for (const Value part : concat.inputs()) {
      if (part.dim(axis) == 0) continue;
      Ints amounts(2 * y.shape().size(), 0);
      nth(amounts, axis) = start;
      start += static_size(part, axis);
      nth(amounts, y.rank() + axis) = static_size(y, axis) - start;
      const auto padded = b.term(ops::Pad{}, part, amounts, Tensor::scalar(y.dtype(), -0.0));
      sum = sum ? sum + padded : padded;
    }
    return sum ? sum : concat.input(0);
  }
};

}  // namespace opmap::rules
