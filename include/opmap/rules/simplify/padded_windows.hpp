#pragma once

// A Pad before a convolution or a pool, as that op's own padding. What does not fit throws, and so refuses.

#include <optional>
#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/simplify/bounds.hpp"

namespace opmap::rules {
namespace algebra {

/// What a Pad adds before each spatial axis, and then after each.
inline std::vector<Dim> spatial_pads(Node<ops::Pad> pad) {
  const std::int64_t rank = pad.input(0).rank();
  if (rank < 3) throw_unsupported("it has no spatial axes");
  const std::optional<Shape> amounts = known_elements(pad.input(1));
  if (!amounts) throw_unsupported("the pads are not known");
  const Shape& given = *amounts;
  const Ints axes = pad.input(3) ? constant_ints(pad.input(3)) : axis_range(0, rank);
  if (given.size() != 2 * axes.size()) throw_unsupported("the pads do not fit the axes");
  std::vector<Dim> pads(static_cast<std::size_t>(2 * (rank - 2)));
  for (std::size_t k = 0; k < given.size(); ++k) {
    if (given[k] == 0) continue;
    const std::int64_t axis = positive_axis(axes[k % axes.size()], rank);
    if (axis < 2) throw_unsupported("it pads the batch or the channels");
    nth(pads, axis - 2 + (k < axes.size() ? 0 : rank - 2)) = given[k];
  }
  return pads;
}

inline double fill_of(Node<ops::Pad> pad) {
  if (pad->mode != "constant") throw_unsupported("it does not pad with a constant");
  return pad.input(2) ? pad.input(2).constant().at(0) : 0;
}

/// Whether these are the pads of SAME_UPPER at every size. They repeat with some period of the size's one symbol, so
/// the proof takes each remainder in turn, which frees the expressions of their divisions.
inline bool pads_as_same_upper(const Dim& size, const Dim& before, const Dim& after, std::int64_t kernel,
                               std::int64_t stride) {
  constexpr std::int64_t max_period = 256;
  const auto holds = [&](const DimBindings& bindings) {
    const Dim n = substitute(size, bindings);
    const Dim total = (floor_div(n - 1, stride) * stride) + kernel - n;
    const Dim half = floor_div(total, 2);
    return substitute(before, bindings) == half && substitute(after, bindings) == total - half;
  };
  // With gaps between the windows, runtimes differ on where the first one starts.
  if (kernel < stride) return false;
  const std::vector<Dim> symbols = symbols_in(size);
  if (symbols.size() != 1) return holds({});
  for (std::int64_t period = stride; period <= max_period; period *= 2) {
    std::int64_t remainder = 1;
    while (remainder <= period && holds({{symbols[0], (symbols[0] * period) + remainder}})) ++remainder;
    if (remainder > period) return true;
  }
  return false;
}

/// The op, with the Pad's amounts added to its own.
template <class Op>
Op padded_by(Op op, Node<ops::Pad> pad) {
  if (op.auto_pad != "NOTSET" || !op.pads || !op.strides) throw_unsupported("its own pads depend on the size");
  const std::vector<Dim> pads = spatial_pads(pad);
  if (op.pads->size() != pads.size()) throw_unsupported("the pads do not fit the axes");
  if (const std::optional<Ints> amounts = static_sizes(pads)) {
    for (std::size_t k = 0; k < pads.size(); ++k) {
      if ((*amounts)[k] < 0) throw_unsupported("a negative pad crops");
      (*op.pads)[k] += (*amounts)[k];
    }
    return op;
  }
  const Ints kernel = std::optional<Ints>(op.kernel_shape).value_or(Ints());
  bool is_same =
      2 * kernel.size() == pads.size() && all_equal(*op.pads, 0) && all_equal(op.dilations.value_or(Ints()), 1);
  const Shape sizes = resolved_shape(pad.input(0));
  for (std::size_t k = 0; is_same && k < kernel.size(); ++k)
    is_same = pads_as_same_upper(sizes[k + 2], pads[k], pads[kernel.size() + k], kernel[k], (*op.strides)[k]);
  if (!is_same) throw_unsupported("the pads depend on the size, and not as those of SAME_UPPER do");
  op.auto_pad = "SAME_UPPER";
  op.pads.reset();
  return op;
}

template <class Pool>
Pool pool_padded_by(Builder<OpSet<Pool>>& b, const Pool& pool, Node<ops::Pad> pad) {
  if (pool.ceil_mode != 0) throw_unsupported("with ceil_mode, a last window in its own padding would be dropped");
  Pool padded = padded_by(pool, pad);
  const Ints pads = padded.pads.value_or(Ints());
  bool reaches_image = all_equal(pool.dilations.value_or(Ints()), 1);
  for (std::size_t k = 0; k < pads.size(); ++k)
    reaches_image = reaches_image && pads[k] < pool.kernel_shape[k % pool.kernel_shape.size()];
  if (!reaches_image) throw_unsupported("a window might hold nothing but padding");
  const Value x = pad.input(0);
  for (std::size_t k = 0; k < pool.kernel_shape.size(); ++k) {
    const Dim& size = x.shape()[k + 2];
    if (size == 0) throw_unsupported("the image is empty");
    if (!never_zero(x, size)) b.assume(Assumption::nonempty);  // a pool needs an image, and the Pad made one
    if (!pads.empty() &&
        provably_at_most(size + pads.at(k) + pads.at(pool.kernel_shape.size() + k), pool.kernel_shape[k] - 1))
      throw_unsupported("the image is smaller than a window");
  }
  return padded;
}

/// No element of x is less than this.
inline double lower_bound_of(Value x) {
  if (const std::optional<Clamp> clamp = clamp_behind(x)) return clamp->low;
  if (x.dtype() == u8) return 0;
  return x.dtype() == i8 ? -128 : -unbounded;
}

}  // namespace algebra

/// conv(pad(x, p, 0), pads q) = conv(x, pads p + q). Pads that are computed as SAME_UPPER would become that.
struct FoldPadIntoConv {
  static constexpr auto pattern = is<ops::Conv, "conv">(shared(is<ops::Pad, "pad">(var<"x">)));
  using emits = OpSet<ops::Conv>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Node<ops::Conv> conv = get<"conv">(match);
    if (algebra::fill_of(get<"pad">(match)) != 0) return refuse("it does not pad with zeros");
    Values inputs = conv.inputs();
    inputs[0] = get<"x">(match);
    return b(algebra::padded_by(*conv, get<"pad">(match)), inputs);
  }
};

/// average_pool(pad(x, p, 0), pads q) = average_pool(x, pads p + q), with the padding counted
struct FoldPadIntoAveragePool {
  static constexpr auto pattern = is<ops::AveragePool, "pool">(shared(is<ops::Pad, "pad">(var<"x">)));
  using emits = OpSet<ops::AveragePool>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    ops::AveragePool pool = *get<"pool">(match);
    if (algebra::fill_of(get<"pad">(match)) != 0) return refuse("it does not pad with zeros");
    if (pool.count_include_pad == 0 && !all_equal(pool.pads.value_or(Ints()), 0))
      return refuse("the zeros of the Pad count, and the pool's own do not");
    pool.count_include_pad = 1;
    return b(algebra::pool_padded_by(b, pool, get<"pad">(match)), get<"x">(match));
  }
};

/// max_pool(pad(x, p, c), pads q) = max_pool(x, pads p + q), if no element of x is less than c
struct FoldPadIntoMaxPool {
  static constexpr auto pattern = is<ops::MaxPool, "pool">(shared(is<ops::Pad, "pad">(var<"x">)));
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::MaxPool>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value x = get<"x">(match);
    const bool never_wins = algebra::fill_of(get<"pad">(match)) <= algebra::lower_bound_of(x);
    if (!never_wins) return refuse("the padding may win the maximum");
    return b(algebra::pool_padded_by(b, *get<"pool">(match), get<"pad">(match)), x);
  }
};

}  // namespace opmap::rules
