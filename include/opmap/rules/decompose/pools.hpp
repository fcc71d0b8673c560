#pragma once

#include <algorithm>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/sliding_windows.hpp"
#include "opmap/rules/simplify/operands.hpp"

namespace opmap {
namespace rules::formula {

/// What an AveragePool divides its sums by. What a window overhangs is not padding, and never counts.
inline Term counted_taps(Formula& f, const Slides& slides, const ops::AveragePool& pool, DType dtype) {
  const bool counts_padding = pool.count_include_pad != 0;
  const bool is_dilated = any_of(slides, [](const Slide& each) { return each.dilation > 1; });
  Term all = f.of(1, dtype);
  for (const Slide& s : slides) {
    const bool overhangs = s.reach != s.after && !provably_at_most(s.reach.as_dim(), s.after.as_dim());
    if (overhangs && counts_padding && is_dilated && pool.ceil_mode != 0)
      throw_unsupported("ONNX's tests count what a dilated window overhangs, and runtimes do not");
    const bool is_full = counts_padding ? !overhangs : s.before.known() == 0 && s.reach.known() == 0;
    Term taps = s.kernel.to(dtype);
    if (!is_full) {
      const Term inside =
          counts_padding ? s.positions() < s.image + s.after : within(s.positions(), f.integer(0), s.image);
      taps = at_least(inside.to(dtype).sum({0}), 1);
    }
    all = with_trailing_axes(all, 1) * taps;
  }
  return all;
}

/// Slides `weight` over each channel of x alone.
inline Term conv_by_channel(Formula& f, const Term& x, const Slides& slides, const Term& weight, const AnyNode& pool) {
  const std::int64_t channels = std::max<std::int64_t>(x.dim(1).constant().value_or(1), 1);
  const bool keeps_channels = x.dim(1) == channels;
  Term image = keeps_channels ? x : x.reshape(joined({x.size(0) * x.size(1), 1}, x.sizes(2)));
  // Unlike a pool, a Conv must have a window.
  const auto may_be_empty = [&](std::int64_t axis) { return !never_zero(pool.output(), pool.output().dim(axis)); };
  Amounts amounts = each(slides, &Slide::before);
  ops::Conv conv{.dilations = Ints(), .group = channels, .strides = Ints()};
  for (std::int64_t axis = 2; const Slide& s : slides) {
    amounts.emplace_back(may_be_empty(axis++) ? at_least(s.reach, s.extent() - s.before - s.image) : s.reach);
    conv.dilations->push_back(s.dilation);
    conv.strides->push_back(s.stride);
  }
  if (const Term pads = f.list(amounts); pads.is_constant()) {
    conv.pads = constant_ints(pads);
  } else {
    image = image.pad(2, each(slides, &Slide::before), Amounts(amounts.begin() + std::ssize(slides), amounts.end()));
  }
  Term y = f(conv, image, f(ops::Expand{}, weight, f.list(joined({channels, 1}, each(slides, &Slide::kernel)))));
  for (std::int64_t axis = 2; const Slide& s : slides) {
    if (may_be_empty(axis)) y = y.slice(axis, 0, s.windows);
    ++axis;
  }
  return keeps_channels ? y : y.reshape(joined(x.sizes(0, 2), y.sizes(2)));
}

using NormOps = Emits<ops::Abs, ops::ReduceMax, ops::Pow, ops::Sqrt>;

/// The p-norm, in units of the largest element, so that no power overflows or vanishes. It keeps the axes.
inline Term p_norm(Formula& f, const Term& x, const Ints& axes, std::int64_t p) {
  if (p < 1) throw_unsupported("p must be positive");
  const Term magnitude = f(ops::Abs{}, x);
  if (p == 1) return magnitude.sum(axes, true);
  const Term largest = f(ops::ReduceMax{}, magnitude, axes);
  const Term unit = if_else(both(largest > 0, largest < endless), largest, 1);
  const Term ratio = magnitude / unit;
  if (p == 2) return f(ops::Sqrt{}, (ratio * ratio).sum(axes, true)) * unit;
  return f(ops::Pow{}, f(ops::Pow{}, ratio, p).sum(axes, true), 1 / static_cast<double>(p)) * unit;
}

inline double lowest_of(DType dtype) { return dtype == u8 ? 0 : dtype == i8 ? -128 : -endless; }

}  // namespace rules::formula

namespace rules {

/// average_pool(x) = conv(x, 1 / the window's size) / the share of each window that counts, channel by channel
struct AveragePoolAsConv {
  using emits = formula::Emits<ops::Conv>;
  static Replacement apply(Builder<emits>& b, Node<ops::AveragePool> pool) {
    using namespace formula;
    if (algebra::is_soon_truncated(pool.output()))
      return refuse("its result is cut to a whole number, which rounded weights may change");
    Formula f(b);
    const auto window = static_cast<double>(element_count(pool->kernel_shape));
    const Term given = f.of(pool.input(0));
    const Term x = window <= 2048 ? given.at_least_f16() : given.widened();  // f16 counts exactly so far
    const Slides slides = pool_slides(*pool, x);
    const Term share = counted_taps(f, slides, *pool, x.dtype()) / window;
    return (conv_by_channel(f, x, slides, f.of(1 / window, x.dtype()), pool) / share).to(given.dtype());
  }
};

/// average_pool(x) = the sum of shifted slices of x / the number of elements in each window
struct AveragePoolAsSlices {
  using emits = formula::Emits<>;
  static Replacement apply(Builder<emits>& b, Node<ops::AveragePool> pool) {
    using namespace formula;
    Formula f(b);
    const Term x = f.of(pool.input(0)).widened();
    const Slides slides = pool_slides(*pool, x);
    const Term sums = combine_slices(x, slides, 0, [](const Amount& u, const Amount& v) { return u + v; });
    return (sums / counted_taps(f, slides, *pool, x.dtype())).to(pool.input(0).dtype());
  }
};

/// lp_pool(x) = the p-norm of each gathered window
struct LpPoolAsNorm {
  using emits = formula::NormOps;
  static Replacement apply(Builder<emits>& b, Node<ops::LpPool> pool) {
    using namespace formula;
    Formula f(b);
    const Term x = f.of(pool.input(0)).widened();
    const Slides slides = pool_slides(*pool, x);
    return as_image(p_norm(f, unfolded(x, tap_table(slides), 0), {2}, pool->p), slides).to(pool.input(0).dtype());
  }
};

/// global_lp_pool(x) = the p-norm over all axes but the first two
struct GlobalLpPoolAsNorm {
  using emits = formula::NormOps;
  static Replacement apply(Builder<emits>& b, Node<ops::GlobalLpPool> pool) {
    formula::Formula f(b);
    const auto x = f.of(pool.input(0));
    if (x.rank() <= 2) return f(ops::Abs{}, x);
    return formula::p_norm(f, x.widened(), axis_range(2, x.rank()), pool->p).to(x.dtype());
  }
};

/// global_max_pool(x) = the maximum over all axes but the first two
struct GlobalMaxPoolAsReduceMax {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::ReduceMax>;
  static Replacement apply(Builder<emits>& b, Node<ops::GlobalMaxPool> pool) {
    const Value x = pool.input(0);
    return x.rank() <= 2 ? x : b(ops::ReduceMax{}, x, axis_range(2, x.rank()));
  }
};

/// max_pool(x) = the maximum of shifted slices of x
struct MaxPoolAsSlices {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = formula::Emits<>;
  static Replacement apply(Builder<emits>& b, Node<ops::MaxPool> pool) {
    using namespace formula;
    if (is_used(pool.output(1))) return refuse("its indices are used");
    Formula f(b);
    const Term x = f.of(pool.input(0));
    return combine_slices(x, pool_slides(*pool, x), lowest_of(x.dtype()), at_least);
  }
};

/// max_pool(x) = max_pool(pad(x, -inf)), without padding or ceil_mode
struct MaxPoolWithExplicitPad {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = formula::Emits<ops::MaxPool>;
  static Replacement apply(Builder<emits>& b, Node<ops::MaxPool> pool) {
    using namespace formula;
    if (is_used(pool.output(1))) return refuse("its indices are used");
    Formula f(b);
    const Term x = f.of(pool.input(0));
    const Term padded = padded_for(pool_slides(*pool, x), x, lowest_of(x.dtype()));
    if (padded == x && pool->ceil_mode == 0 && pool.output_count() == 1) return refuse("it has no padding");
    return f(ops::MaxPool{.kernel_shape = pool->kernel_shape, .strides = pool->strides, .dilations = pool->dilations},
             padded);
  }
};

/// max_pool(x) = the maximum of each gathered window, and the index of the first tap that holds it
struct MaxPoolWithIndicesAsGather {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = formula::Emits<ops::ReduceMax>;
  static Replacement apply(Builder<emits>& b, Node<ops::MaxPool> pool) {
    using namespace formula;
    if (!is_used(pool.output(1))) return refuse("its indices are not used");
    Formula f(b);
    const Term given = f.of(pool.input(0));
    const Term x = is_float(given.dtype()) ? given : given.to(f32);
    const Slides slides = pool_slides(*pool, x);
    const TapTable table = tap_table(slides);
    const Term taps = unfolded(x, table, lowest_of(given.dtype()));
    const Term y = f(ops::ReduceMax{}, taps, Ints{2});

    const Term holds = both(table.inside, negated(both(equals(taps, taps), negated(equals(taps, y)))));
    const Term count = table.index.size(0);
    const Term windows = table.index.size(1);
    const Term earliness = (count - f.count_to(count)).to(f32).unsqueeze({1});
    const Term best = f(ops::ReduceMax{.keepdims = 0}, if_else(holds, earliness, 0), Ints{2});
    const Term first = count - at_least(best, 1).to(i64);
    const Term places = (pool->storage_order != 0 ? tap_table(slides, true) : table).index.merge(0, 2);
    const Term planes = f.count_to(x.size(0) * x.size(1)) * product_of(f, x.sizes(2));
    const Term indices =
        places.gather(0, (first * windows) + f.count_to(windows)) + planes.reshape({x.size(0), x.size(1), 1});
    return {as_image(y, slides).to(given.dtype()), as_image(if_else(best > 0, indices, -1), slides)};
  }
};

/// pool(x) = the same pool of an image that is one row high
template <class Pool>
struct Pool1dAs2d {
  using emits = OpSet<Pool, ops::Unsqueeze, ops::Squeeze>;
  static Replacement apply(Builder<emits>& b, Node<Pool> pool) {
    if (pool.input(0).rank() != 3) return refuse("it has more than one spatial axis");
    const Value row = b(ops::Unsqueeze{}, pool.input(0), Ints{2});
    Values results = b.outputs(pool.output_count(), formula::as_single_row(*pool), row);
    for (Value& result : results) result = b(ops::Squeeze{}, result, Ints{2});
    return results;
  }
};

/// max_unpool(x, indices) = scatter(zeros, indices, x), where the indices count in the shape of the result
struct MaxUnpoolAsScatter {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = formula::Emits<ops::ScatterND>;
  static Replacement apply(Builder<emits>& b, Node<ops::MaxUnpool> unpool) {
    using namespace formula;
    Formula f(b);
    const Term x = f.of(unpool.input(0));
    const std::size_t axes = unpool->kernel_shape.size();
    Amounts sizes = x.sizes();
    for (std::size_t k = 0; k < axes; ++k) {
      const std::int64_t padding = on_axis(unpool->pads, k, 0) + on_axis(unpool->pads, axes + k, 0);
      sizes[k + 2] = ((sizes[k + 2] - 1) * on_axis(unpool->strides, k, 1)) + (unpool->kernel_shape[k] - padding);
    }
    for (std::size_t k = 0; unpool.input(2) && k < sizes.size(); ++k) sizes[k] = f.of(unpool.input(2)).gather(0, k);
    const Term zeros = f.zeros(x.dtype(), {product_of(f, sizes)});
    const Term indices = f.of(unpool.input(1)).reshape({product_of(f, x.sizes()), 1});
    return f(ops::ScatterND{}, zeros, indices, x.merge(0, x.rank())).reshape(sizes);
  }
};

}  // namespace rules
}  // namespace opmap
