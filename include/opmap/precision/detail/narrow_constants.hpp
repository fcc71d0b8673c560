#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "opmap/core/on_demand.hpp"
#include "opmap/graph/builder.hpp"
#include "opmap/ops/ops.hpp"
#include "opmap/precision/detail/calibration.hpp"

namespace opmap::detail::precision {

/// What a 16-bit float can hold.
struct Format {
  DType dtype;
  double highest;
  double roomy;  ///< A constant above this absorbs what is added to it, or soon overflows.
  double least_normal;
  double least;
  double rounding;  ///< The largest relative error of a normal number.

  static constexpr Format of(DType dtype) {
    return dtype == f16 ? Format{f16, 65504, 0x1p13, 0x1p-14, 0x1p-24, 0x1p-11}
                        : Format{bf16, 0x1.fep127, 0x1p124, 0x1p-126, 0x1p-133, 0x1p-8};
  }

  [[nodiscard]] bool is_too_small(double reach) const { return reach > 0 && reach < least_normal; }

  /// Whether rounding would much change the gap between it and a whole number, as with 0.9999.
  [[nodiscard]] bool blurs_gap_of(double x) const {
    const double whole = std::round(x), gap = std::fabs(x - whole);
    return gap > 0 && gap < std::min(0.05, 16 * rounding * std::fabs(whole));
  }

  /// The nearest narrow number on the same side of that whole number.
  [[nodiscard]] double keeping_gap_of(double x) const {
    const double whole = std::round(x);
    double gap = x - whole;
    while (Tensor::scalar(dtype, whole + gap).at(0) == Tensor::scalar(dtype, whole).at(0)) gap *= 2;
    return whole + gap;
  }
};

/// Scans each f32 constant once, and gives it one narrow twin, however many copies of a model ask.
class NarrowConstants {
 public:
  explicit NarrowConstants(DType dtype) : format(Format::of(dtype)) {}

  /// The largest finite magnitude.
  double reach(const Tensor& tensor) { return entry(tensor).reach; }

  Tensor rounded(Builder<AnyOp>& b, const Tensor& tensor) {
    Tensor& narrow = entry(tensor).narrow;
    if (!narrow) narrow = b.compute(ops::Cast{.to = format.dtype}, tensor).constant();
    return narrow.reshaped(tensor.shape());
  }

  /// With the magnitudes brought within these bounds, but for zeros and infinities.
  [[nodiscard]] Tensor bounded(const Tensor& tensor, double least, double most) const {
    const auto compute = [=, dtype = format.dtype](const RowFormula::Slab& slab) {
      std::vector<double> elements = slab.operands[0].to_vector();
      for (double& x : elements) {
        if (x != 0 && std::isfinite(x)) x = std::copysign(std::clamp(std::fabs(x), least, most), x);
      }
      return Tensor::of(dtype, slab.shape, elements);
    };
    const auto size = static_cast<std::int64_t>(tensor.size());
    return computed_on_demand(format.dtype, {size}, {size, {{tensor.reshaped({size}), true}}, compute})
        .reshaped(tensor.shape());
  }

  Format format;

 private:
  struct Entry {
    Tensor source;  ///< Keeps the address in the key taken.
    double reach = 0;
    Tensor narrow{};
  };

  Entry& entry(const Tensor& tensor) {
    const auto [found, is_new] = entries_.try_emplace({TensorAccess::storage(tensor).identity(), tensor.size()});
    if (is_new) found->second = {tensor, extent_of(tensor).reach()};
    return found->second;
  }

  std::map<std::pair<const void*, std::size_t>, Entry> entries_;
};

}  // namespace opmap::detail::precision
