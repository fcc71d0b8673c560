#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "opmap/precision/detail/calibration.hpp"

namespace opmap::detail::precision {

/// The range in which 256 steps give the least squared error, by the histogram: clipping a few makes the steps finer.
inline Extent least_squares_range(const Extent& extent) {
  constexpr int candidates = 12;
  constexpr float shrinking = 0.88F;
  constexpr unsigned dropped = 32 - Extent::histogram_bits;
  std::vector<std::pair<float, double>> counted;
  for (std::uint32_t bin = 0; bin < extent.histogram.size(); ++bin) {
    const auto middle = std::bit_cast<float>((bin << dropped) | (1U << (dropped - 1)));
    if (extent.histogram[bin] > 0 && std::isnormal(middle))
      counted.emplace_back(std::clamp(middle, extent.low, extent.high), static_cast<double>(extent.histogram[bin]));
  }
  const auto error_of = [&](float low, float high) {
    const double step = (static_cast<double>(high) - static_cast<double>(low)) / 255;
    double sum = 0;
    for (const auto& [x, count] : counted) {
      const auto clipped = static_cast<double>(x - std::clamp(x, low, high));
      sum += count * ((clipped * clipped) + (step * step / 12));
    }
    return sum;
  };
  Extent best = extent.within(extent.low, extent.high);
  double least = error_of(best.low, best.high);
  for (int below = 0; below < candidates; ++below) {
    for (int above = 0; above < candidates; ++above) {
      const float low = extent.low * std::pow(shrinking, static_cast<float>(below));
      const float high = extent.high * std::pow(shrinking, static_cast<float>(above));
      const double error = error_of(low, high);
      if (error >= least) continue;
      least = error;
      best.low = low;
      best.high = high;
    }
  }
  return best;
}

}  // namespace opmap::detail::precision
