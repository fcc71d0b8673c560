#pragma once

// Weights times one number for each channel.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>

#include "opmap/core/blocks.hpp"
#include "opmap/core/on_demand.hpp"
#include "opmap/rewrite/language.hpp"
#include "opmap/rules/simplify/affine_step.hpp"

namespace opmap::rules::algebra {

/// Where channels lie in weights. With groups, `axis` counts those of one group, and axis 0 runs through the groups.
struct ChannelAxis {
  std::int64_t axis = 0;
  std::int64_t groups = 1;
};

/// Tells the channel of each run of consecutive weights.
class ChannelRuns {
 public:
  ChannelRuns(Value weights, ChannelAxis where) : groups_(static_cast<std::size_t>(where.groups)) {
    const std::optional<Ints> sizes = static_sizes(weights.shape());
    if (!sizes || where.axis < 0 || where.axis >= weights.rank() || where.groups < 1 || element_count(*sizes) == 0 ||
        (*sizes)[0] % where.groups != 0)
      throw_unsupported("the weights ", weights.type(), " have no fixed channels");
    const auto axis = static_cast<std::size_t>(where.axis);
    per_group_ = static_cast<std::size_t>((*sizes)[axis]);
    length_ = element_count(std::span(*sizes).subspan(axis + 1));
    runs_per_group_ = element_count(*sizes) / length_ / groups_;
  }

  [[nodiscard]] std::size_t channels() const { return groups_ * per_group_; }
  [[nodiscard]] std::size_t channel_of(std::size_t weight) const {
    const std::size_t run = weight / length_;
    return (run / runs_per_group_ * per_group_) + (run % per_group_);
  }

  /// Calls `visit(first_weight, length, channel)` for the weights from `weight` to `end`. Runs may be too short to
  /// afford a division each.
  template <class Visit>
  void for_each(std::size_t weight, std::size_t end, const Visit& visit) const {
    const std::size_t run = weight / length_;
    std::size_t group = run / runs_per_group_;
    std::size_t run_in_group = run % runs_per_group_;
    std::size_t channel_in_group = run % per_group_;
    for (std::size_t next = (run + 1) * length_; weight < end; weight = std::exchange(next, next + length_)) {
      visit(weight, std::min(next, end) - weight, (group * per_group_) + channel_in_group);
      if (++channel_in_group == per_group_) channel_in_group = 0;
      if (++run_in_group == runs_per_group_) {
        run_in_group = 0;
        ++group;
      }
    }
  }

 private:
  std::size_t groups_;
  std::size_t per_group_ = 1;
  std::size_t length_ = 1;
  std::size_t runs_per_group_ = 1;
};

/// It is NaN if any element is. Magnitudes are ordered as their bits are, which compare faster.
template <class T>
double greatest_magnitude(const std::byte* bytes, std::size_t count) {
  using Bits =
      std::conditional_t<sizeof(T) == 2, std::int16_t, std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>>;
  std::array<Bits, block_length> tops{};
  for_each_block<Bits>(bytes, count, [&](std::size_t, auto length, const auto& bits) {
    for (std::size_t k = 0; k < length; ++k) {
      const auto magnitude = static_cast<Bits>(bits[k] & std::numeric_limits<Bits>::max());
      tops[k] = magnitude > tops[k] ? magnitude : tops[k];
    }
  });
  const Bits top = count < block_length ? tops[0] : *std::max_element(tops.begin(), tops.end());
  return static_cast<double>(std::bit_cast<T>(top));
}

/// The weights of a slab, each times the scale of its channel.
template <class T>
Tensor scaled_slab(const RowFormula::Slab& slab, const ChannelRuns& runs, const PerChannel& scale) {
  const Tensor& weights = slab.operands[0];
  const std::size_t start = static_cast<std::size_t>(slab.first_row) * element_count(std::span(slab.shape).subspan(1));
  const std::byte* const given = weights.bytes().data();
  return Tensor::make_bytes(weights.dtype(), slab.shape, [&](std::span<std::byte> scaled) {
    runs.for_each(start, start + weights.size(), [&](std::size_t first, std::size_t length, std::size_t channel) {
      const std::size_t offset = (first - start) * sizeof(T);
      transform_elements<T>(given + offset, scaled.data() + offset, length,
                            [factor = scale[channel]](T weight, std::size_t) {
                              return static_cast<T>(static_cast<double>(weight) * factor);
                            });
    });
  });
}

template <class T>
Tensor scaled_as(const Tensor& weights, const ChannelRuns& runs, const PerChannel& scale) {
  PerChannel largest(scale.size(), 0);
  bool has_nan = false;
  std::size_t start = 0;
  weights.for_each_piece([&](std::span<const std::byte> piece) {
    const std::size_t end = start + (piece.size() / sizeof(T));
    runs.for_each(start, end, [&](std::size_t first, std::size_t length, std::size_t channel) {
      const double product = greatest_magnitude<T>(&piece[(first - start) * sizeof(T)], length) * scale[channel];
      has_nan = has_nan || std::isnan(product);
      largest[channel] = std::max(largest[channel], std::fabs(product));
    });
    start = end;
  });
  const DType dtype = weights.dtype();
  for (std::size_t c = 0; c < scale.size(); ++c) {
    if (has_nan || std::isinf(round_to(dtype, largest[c])))
      throw_unsupported("the folded weights are not finite in ", dtype);
    if (largest[c] > 0 && largest[c] < smallest_normal(dtype) && std::fabs(scale[c]) < 1)
      throw_unsupported("the folded weights underflow in ", dtype);
  }
  const auto compute = [runs, scale](const RowFormula::Slab& slab) { return scaled_slab<T>(slab, runs, scale); };
  return computed_on_demand(dtype, weights.shape(), {weights.shape()[0], {{weights, true}}, compute});
}

inline Tensor scaled_weights(const Tensor& weights, const ChannelRuns& runs, const PerChannel& scale) {
  switch (weights.dtype()) {
    case f16: return scaled_as<Float16>(weights, runs, scale);
    case bf16: return scaled_as<BFloat16>(weights, runs, scale);
    case f32: return scaled_as<float>(weights, runs, scale);
    case f64: return scaled_as<double>(weights, runs, scale);
    default: throw_unsupported("the weights are ", weights.dtype());
  }
}

}  // namespace opmap::rules::algebra
