#pragma once

// Large pools as chains of small ones. A rule does not know the limit of its target, so there is one for each of
// several sizes, and the legalizer takes the shortest chain that is legal.

#include <algorithm>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/pools.hpp"

namespace opmap::rules {

/// What one pool of a chain does along one axis.
struct PoolStep {
  std::int64_t kernel = 1;
  std::int64_t stride = 1;
  std::int64_t before = 0;
  std::int64_t after = 0;
};

using PoolSteps = std::vector<PoolStep>;

/// Splits a window into steps of at most `most` taps. A step of k' taps and stride s' leaves (k - k') / s' + 1 taps of
/// stride s / s' to the later ones. For a mean, its windows must not overlap.
inline PoolSteps split_window(PoolStep rest, std::int64_t most, bool is_mean) {
  constexpr std::size_t max_steps = 64;
  const bool is_padded = rest.before > 0 || rest.after > 0;
  PoolSteps steps;
  while (rest.kernel > most || (rest.stride > most && !is_padded)) {
    const auto kernel_for = [&](std::int64_t stride) {
      const std::int64_t longest = is_mean ? stride : std::min(most, rest.kernel);
      return longest - (((longest - rest.kernel) % stride) + stride) % stride;
    };
    // A stride drops the last elements, which a later window that reaches into the padding would need.
    std::int64_t stride = is_padded ? 1 : most;
    while (rest.stride % stride != 0 || kernel_for(stride) < stride) --stride;
    const std::int64_t kernel = kernel_for(stride);
    if (stride == 1 && (kernel == 1 || rest.kernel <= most)) break;
    if (steps.size() == max_steps) throw_unsupported("it would take over ", max_steps, " pools");
    // Each step takes its share of the padding, so that one which keeps the size still does.
    const std::int64_t reach = rest.kernel - 1;
    const PoolStep step{kernel, stride, rest.before * (kernel - 1) / reach,
                        (rest.after * (kernel - 1) + reach - 1) / reach};
    steps.push_back(step);
    rest = {((rest.kernel - kernel) / stride) + 1, rest.stride / stride, rest.before - step.before,
            rest.after - step.after};
  }
  if (rest.kernel > most) throw_unsupported("a window of ", rest.kernel, " has no such parts");
  steps.push_back(rest);
  return steps;
}

/// The chain of pools for these windows, one along each axis.
template <class Pool>
std::vector<Pool> pool_chain(const PoolSteps& windows, std::int64_t most) {
  const std::size_t axes = windows.size();
  const Pool idle{.kernel_shape = Ints(axes, 1), .pads = Ints(2 * axes, 0), .strides = Ints(axes, 1)};
  std::vector<Pool> chain;
  for (std::size_t axis = 0; axis < axes; ++axis) {
    const PoolSteps steps = split_window(windows[axis], most, std::is_same_v<Pool, ops::AveragePool>);
    chain.resize(std::max(chain.size(), steps.size()), idle);
    for (std::size_t k = 0; k < steps.size(); ++k) {
      chain[k].kernel_shape[axis] = steps[k].kernel;
      chain[k].strides->at(axis) = steps[k].stride;
      chain[k].pads->at(axis) = steps[k].before;
      chain[k].pads->at(axes + axis) = steps[k].after;
    }
  }
  if (chain.size() < 2) throw_unsupported("its windows are no longer than ", most);
  return chain;
}

/// The windows without their padding. Where there is only one, its stride is free, and so it is the kernel's size.
inline PoolSteps bare_windows(const Slides& slides, bool keeps_strides) {
  PoolSteps windows;
  for (const Slide& s : slides) {
    if (s.dilation != 1) throw_unsupported("it is dilated");
    const std::int64_t kernel = s.kernel.known().value();
    const bool is_single = s.windows.is(1) && provably_at_most((s.image + s.before + s.reach).as_dim(), 2 * kernel - 1);
    windows.push_back({kernel, is_single && !keeps_strides ? kernel : s.stride});
  }
  return windows;
}

/// Runs a chain. No pool takes an empty image, so where the result `pooled` may be empty, one window is made and cut
/// off.
template <class Ops, class Pool>
Value through_chain(Term<Ops> y, const std::vector<Pool>& chain, const Slides& slides, Value pooled) {
  Ints doubtful = axis_range(2, y.rank());
  drop_if(doubtful, [&](std::int64_t axis) { return never_zero(pooled, pooled.dim(axis)); });
  for (const std::int64_t axis : doubtful) {
    const Slide& s = nth(slides, axis - 2);
    y = y.pad(axis, {0}, {max(s.kernel - s.before - s.reach - s.image, 0)});
  }
  for (const Pool& step : chain) y = y.through(step);
  for (const std::int64_t axis : doubtful) y = y.slice(axis, 0, nth(slides, axis - 2).windows);
  return y;
}

inline Value max_pool_as_chain(Builder<JoinOps<TensorOps, ops::MaxPool>>& b, Node<ops::MaxPool> pool,
                               std::int64_t most) {
  if (is_used(pool.output(1))) throw_unsupported("its indices are used");
  const TensorTerm x = b.term(pool.input(0));
  const Slides slides = pool_slides(*pool, x);
  const bool pools_can_pad = all_of(slides, [](const Slide& s) {
    const std::int64_t kernel = s.kernel.known().value();
    return s.before.known().value_or(kernel) < kernel && s.reach.known().value_or(kernel) < kernel;
  });
  const bool is_padded = any_of(slides, [](const Slide& s) { return !s.before.is(0) || !s.reach.is(0); });
  PoolSteps windows = bare_windows(slides, pools_can_pad && is_padded);
  for (std::size_t k = 0; k < slides.size() && pools_can_pad; ++k) {
    windows[k].before = slides[k].before.known().value();
    windows[k].after = slides[k].reach.known().value();
  }
  const auto y = b.term(pools_can_pad ? x : padded_for(slides, x, max_pool_fill(x.dtype())));
  return through_chain(y, pool_chain<ops::MaxPool>(windows, most), slides, pool.output());
}

inline Value average_pool_as_chain(Builder<AveragingOps>& b, Node<ops::AveragePool> pool, std::int64_t most) {
  if (algebra::is_soon_truncated(pool.output()))
    throw_unsupported("its result is cut to a whole number, which rounded means may change");
  return average_of_padded(b, pool, [&](Value y, const Slides& slides) {
    const auto chain = pool_chain<ops::AveragePool>(bare_windows(slides, false), most);
    return through_chain(b.term(y), chain, slides, pool.output());
  });
}

/// max_pool(x) = max_pool(... max_pool(x)), with windows of at most `Most` taps along each axis
template <int Most>
struct MaxPoolAsChain {
  static constexpr auto accuracy = Accuracy::exact;
  static constexpr bool is_special_case = true;
  using emits = JoinOps<TensorOps, ops::MaxPool>;
  static Replacement apply(Builder<emits>& b, Node<ops::MaxPool> pool) { return max_pool_as_chain(b, pool, Most); }
};

/// average_pool(x) = the means of the means of blocks of at most `Most` taps along each axis, where their size divides
/// the window's and the stride
template <int Most>
struct AveragePoolAsChain {
  static constexpr bool is_special_case = true;
  using emits = AveragingOps;
  static Replacement apply(Builder<emits>& b, Node<ops::AveragePool> pool) {
    return average_pool_as_chain(b, pool, Most);
  }
};

/// global_pool(x) = a pool whose window is the whole image
template <class Global, class Pool>
struct GlobalPoolAsWindow {
  static constexpr auto pattern = is<Global>(var<"x">);
  using emits = OpSet<Pool>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value x = get<"x">(match);
    Ints image;
    for (const std::int64_t axis : axis_range(2, x.rank())) image.push_back(static_size(x, axis));
    if (image.empty() || is_in(image, 0)) return refuse("it has no image");
    return b(Pool{.kernel_shape = image}, x);
  }
};

}  // namespace opmap::rules
