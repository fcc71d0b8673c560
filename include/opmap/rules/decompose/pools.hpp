#pragma once

#include <algorithm>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/convolutions.hpp"
#include "opmap/rules/simplify/operands.hpp"

namespace opmap::rules {

inline double window_size(const ops::AveragePool& pool) {
  return static_cast<double>(element_count(pool.kernel_shape));
}

/// x in a dtype that counts the taps of a window exactly, which f16 does up to 2048.
inline TensorTerm fit_to_count_taps(const TensorTerm& x, const ops::AveragePool& pool) {
  return window_size(pool) <= 2048 ? at_least_f16(x) : x.widened();
}

/// What an AveragePool divides its sums by. What a window overhangs is not padding, and never counts.
inline TensorTerm counted_taps(const Slides& slides, const ops::AveragePool& pool, DType dtype) {
  const bool counts_padding = pool.count_include_pad != 0;
  const bool is_dilated = any_of(slides, [](const Slide& s) { return s.dilation > 1; });
  auto all = slides.at(0).image.beside(1, dtype);
  for (const Slide& s : slides) {
    const bool overhangs = s.reach != s.after && !provably_at_most(s.reach.as_dim(), s.after.as_dim());
    if (overhangs && counts_padding && is_dilated && pool.ceil_mode != 0)
      throw_unsupported("ONNX's tests count what a dilated window overhangs, and runtimes do not");
    const bool is_too_small = provably_at_most((s.image + s.before + s.after).as_dim() + 1, s.extent().as_dim());
    if (is_too_small && counts_padding && pool.ceil_mode == 0 && s.windows.is(1))
      throw_unsupported("its image is smaller than its window, and ONNX Runtime then divides as the opset decides");
    // Without ceil_mode only an image that is too small is overhung, and ONNX Runtime counts that before opset 19.
    const bool counts_overhang = pool.ceil_mode == 0 && model_opset(s.image) > 0 && model_opset(s.image) < 19;
    const bool is_full = counts_padding ? !overhangs || counts_overhang : s.before.known() == 0 && s.reach.known() == 0;
    auto taps = s.kernel.to(dtype);
    if (!is_full) {
      const auto counts = counts_padding ? s.positions() < s.image + s.after : within(s.positions(), 0, s.image);
      taps = max(counts.to(dtype).sum({0}), 1);
    }
    all = with_trailing_axes(all, 1) * taps;
  }
  return all;
}

/// Slides a constant weight over each channel of x alone. `pooled` is the result of the pool that this stands for.
inline TensorTerm depthwise_conv(Builder<TensorConvOps> b, const TensorTerm& x, const Slides& slides, double weight,
                                 Value pooled) {
  const std::int64_t channels = std::max<std::int64_t>(x.dim(1).constant().value_or(1), 1);
  const bool keeps_channels = x.dim(1) == channels;
  auto image = keeps_channels ? x : x.reshape(joined({x.extent(0, 2), 1}, x.sizes(2)));
  // Unlike a pool, a Conv must have a window.
  const auto may_be_empty = [&](std::int64_t axis) { return !never_zero(pooled, pooled.dim(axis)); };
  const Operands before = of_each(slides, &Slide::before);
  Operands after;
  ops::Conv conv{.dilations = Ints(), .group = channels, .strides = Ints()};
  for (std::int64_t axis = 2; const Slide& s : slides) {
    after.emplace_back(may_be_empty(axis++) ? max(s.reach, s.extent() - s.before - s.image) : s.reach);
    conv.dilations->push_back(s.dilation);
    conv.strides->push_back(s.stride);
  }
  if (const auto pads = b.list(joined(before, after)); pads.is_constant())
    conv.pads = constant_ints(pads);
  else
    image = image.pad(2, before, after);
  const auto filters = x.beside(weight).expand(joined({channels, 1}, of_each(slides, &Slide::kernel)));
  TensorTerm y = b.term(conv, image, filters);
  for (std::int64_t axis = 2; axis < y.rank(); ++axis) {
    if (may_be_empty(axis)) y = y.slice(axis, 0, nth(slides, axis - 2).windows);
  }
  return keeps_channels ? y : y.reshape(joined(x.sizes(0, 2), y.sizes(2)));
}

using LpPoolOps = JoinOps<TensorOps, ops::Abs, ops::ReduceMax, ops::Pow, ops::Sqrt>;

/// The p-norm, in units of the largest element, so that no power overflows or vanishes. It keeps the axes.
inline TensorTerm pooled_norm(const Term<LpPoolOps>& x, const Ints& axes, std::int64_t p) {
  if (p < 1) throw_unsupported("p must be positive");
  const auto magnitude = abs(x);
  if (p == 1) return magnitude.sum(axes, true);
  const auto largest = magnitude.through(ops::ReduceMax{}, axes);
  const auto unit = where((largest > 0) & (largest < endless), largest, 1);
  const auto ratio = magnitude / unit;
  if (p == 2) return sqrt(square(ratio).sum(axes, true)) * unit;
  return pow(pow(ratio, p).sum(axes, true), 1 / static_cast<double>(p)) * unit;
}

/// The padding that never wins a MaxPool.
inline double max_pool_fill(DType dtype) {
  if (dtype == u8) return 0;
  return dtype == i8 ? -128 : -endless;
}

/// average_pool(x) = conv(x, 1 / the window's size) / the share of each window that counts, channel by channel
struct AveragePoolAsConv {
  using emits = TensorConvOps;
  static Replacement apply(Builder<emits>& b, Node<ops::AveragePool> pool) {
    if (algebra::is_soon_truncated(pool.output()))
      return refuse("its result is cut to a whole number, which rounded weights may change");
    const auto x = fit_to_count_taps(b.term(pool.input(0)), *pool);
    const Slides slides = pool_slides(*pool, x);
    const auto share = counted_taps(slides, *pool, x.dtype()) / window_size(*pool);
    const auto means = depthwise_conv(b, x, slides, 1 / window_size(*pool), pool.output());
    return (means / share).to(pool.input(0).dtype());
  }
};

/// average_pool(x) = the sum of shifted slices of x / the number of elements in each window
struct AveragePoolAsSlices {
  using emits = TensorOps;
  static Replacement apply(Builder<emits>& b, Node<ops::AveragePool> pool) {
    const auto x = b.term(pool.input(0)).widened();
    const Slides slides = pool_slides(*pool, x);
    const auto sums = combine_slices(ops::Add{}, x, slides, 0);
    return (sums / counted_taps(slides, *pool, x.dtype())).to(pool.input(0).dtype());
  }
};

using AveragingOps = JoinOps<TensorOps, ops::AveragePool>;

/// The result of a pool, from the `means` of whole windows of its image once that is padded with zeros.
inline Value average_of_padded(Builder<AveragingOps>& b, Node<ops::AveragePool> pool,
                               FunctionRef<Value(Value, const Slides&)> means) {
  const auto x = fit_to_count_taps(b.term(pool.input(0)), *pool);
  const Slides slides = pool_slides(*pool, x);
  const auto y = b.term(means(padded_for(slides, x, 0), slides));
  const auto correction = window_size(*pool) / counted_taps(slides, *pool, x.dtype());
  if (uniform_value(correction) == 1) return y.to(pool.input(0).dtype());
  if (algebra::is_soon_truncated(pool.output()))
    throw_unsupported("its result is cut to a whole number, which a rounded factor may change");
  return (y * correction).to(pool.input(0).dtype());
}

/// average_pool(x) = average_pool(pad(x)) times the window's size / its taps that count, without padding or ceil_mode
struct AveragePoolWithExplicitPad {
  using emits = AveragingOps;
  static Replacement apply(Builder<emits>& b, Node<ops::AveragePool> pool) {
    return average_of_padded(b, pool, [&](Value padded, const Slides& slides) {
      if (pool->ceil_mode == 0 && all_of(slides, [](const Slide& s) { return s.has_no_padding(); }))
        throw_unsupported("it has no padding");
      const ops::AveragePool unpadded{
          .kernel_shape = pool->kernel_shape, .strides = pool->strides, .dilations = pool->dilations};
      return b(unpadded, padded);
    });
  }
};

/// lp_pool(x) = the p-norm of each gathered window
struct LpPoolAsNorm {
  using emits = LpPoolOps;
  static Replacement apply(Builder<emits>& b, Node<ops::LpPool> pool) {
    const auto x = b.term(pool.input(0)).widened();
    const Slides slides = pool_slides(*pool, x);
    const auto taps = b.term(unfolded(x, tap_table(slides), 0));
    return windows_as_image(pooled_norm(taps, {2}, pool->p), slides).to(pool.input(0).dtype());
  }
};

/// global_lp_pool(x) = the p-norm over all axes but the first two
struct GlobalLpPoolAsNorm {
  using emits = LpPoolOps;
  static Replacement apply(Builder<emits>& b, Node<ops::GlobalLpPool> pool) {
    const auto x = b.term(pool.input(0));
    if (x.rank() <= 2) return abs(x);
    return pooled_norm(x.widened(), axis_range(2, x.rank()), pool->p).to(x.dtype());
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
  using emits = TensorOps;
  static Replacement apply(Builder<emits>& b, Node<ops::MaxPool> pool) {
    if (is_used(pool.output(1))) return refuse("its indices are used");
    const auto x = b.term(pool.input(0));
    return combine_slices(ops::Max{}, x, pool_slides(*pool, x), max_pool_fill(x.dtype()));
  }
};

/// max_pool(x) = max_pool(pad(x, -inf)), without padding or ceil_mode
struct MaxPoolWithExplicitPad {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<TensorOps, ops::MaxPool>;
  static Replacement apply(Builder<emits>& b, Node<ops::MaxPool> pool) {
    if (is_used(pool.output(1))) return refuse("its indices are used");
    const auto x = b.term(pool.input(0));
    const auto padded = padded_for(pool_slides(*pool, x), x, max_pool_fill(x.dtype()));
    if (padded == pool.input(0) && pool->ceil_mode == 0 && pool.output_count() == 1) return refuse("it has no padding");
    const ops::MaxPool unpadded{
        .kernel_shape = pool->kernel_shape, .strides = pool->strides, .dilations = pool->dilations};
    return b.term(unpadded, padded);
  }
};

/// max_pool(x) = the maximum of each gathered window, and the index of the first tap that holds it
struct MaxPoolWithIndicesAsGather {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<TensorOps, ops::ReduceMax>;
  static Replacement apply(Builder<emits>& b, Node<ops::MaxPool> pool) {
    if (!is_used(pool.output(1))) return refuse("its indices are not used");
    const TensorTerm given = b.term(pool.input(0));
    const auto x = is_float(given.dtype()) ? given : given.to(f32);
    const Slides slides = pool_slides(*pool, x);
    const TapTable table = tap_table(slides);
    const auto taps = unfolded(x, table, max_pool_fill(given.dtype()));
    const auto y = b.term(ops::ReduceMax{}, taps, Ints{2});

    const auto loses = equal(taps, taps) & ~equal(taps, y);  // A NaN never does.
    const auto count = table.index.size(0);
    const auto windows = table.index.size(1);
    const auto earliness = (count - b.count_to(count)).to(f32).unsqueeze({1});
    const auto best = b.term(ops::ReduceMax{.keepdims = 0}, where(table.inside & ~loses, earliness, 0), Ints{2});
    const auto first = count - max(best, 1).to(i64);
    const auto places = (pool->storage_order != 0 ? tap_table(slides, true) : table).index.merge(0, 2);
    const auto in_plane = places.gather(0, (first * windows) + b.count_to(windows));
    const auto planes = b.count_to(x.extent(0, 2)) * x.extent(2);
    const auto indices = where(best > 0, in_plane + planes.reshape({x.size(0), x.size(1), 1}), -1);
    return {windows_as_image(y, slides).to(given.dtype()), windows_as_image(indices, slides)};
  }
};

/// pool(x) = the same pool of an image that is one row high
template <class Pool>
struct Pool1dAs2d {
  using emits = OpSet<Pool, ops::Unsqueeze, ops::Squeeze>;
  static Replacement apply(Builder<emits>& b, Node<Pool> pool) {
    if (pool.input(0).rank() != 3) return refuse("it has more than one spatial axis");
    Values results = b.outputs(pool.output_count(), as_single_row(*pool), b.term(pool.input(0)).unsqueeze({2}));
    for (Value& result : results) result = b.term(result).squeeze({2});
    return results;
  }
};

/// max_unpool(x, indices) = scatter(zeros, indices, x), where the indices count in the shape of the result
struct MaxUnpoolAsScatter {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<TensorOps, ops::ScatterND>;
  static Replacement apply(Builder<emits>& b, Node<ops::MaxUnpool> unpool) {
    const TensorTerm x = b.term(unpool.input(0));
    const std::size_t axes = unpool->kernel_shape.size();
    TensorTerms sizes = x.sizes();
    for (std::size_t k = 0; k < axes; ++k) {
      const std::int64_t padding = on_axis(unpool->pads, k, 0) + on_axis(unpool->pads, axes + k, 0);
      sizes[k + 2] = ((sizes[k + 2] - 1) * on_axis(unpool->strides, k, 1)) + (unpool->kernel_shape[k] - padding);
    }
    for (std::size_t k = 0; unpool.input(2) && k < sizes.size(); ++k) sizes[k] = b.term(unpool.input(2)).gather(0, k);
    const auto zeros = x.beside(0).expand({b.product(sizes)});
    const auto indices = b.term(unpool.input(1)).reshape({x.extent(), 1});
    return b.term(ops::ScatterND{}, zeros, indices, x.merge(0, x.rank())).reshape(sizes);
  }
};

}  // namespace opmap::rules
