#pragma once

// Runs a model on sample inputs, and notes how far its f32 values reach.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "opmap/eval/evaluate.hpp"

namespace opmap::detail::precision {

using TensorSets = std::vector<std::vector<Tensor>>;

/// Calls `visit(channel, first, end)` for each run of elements with the same index along `axis`.
template <class Visit>
void for_each_channel_run(const Tensor& tensor, std::size_t axis, const Visit& visit) {
  const std::size_t run = element_count(std::span(tensor.shape()).subspan(axis + 1));
  const auto channels = static_cast<std::size_t>(tensor.shape()[axis]);
  for (std::size_t first = 0, channel = 0, end = tensor.size(); first < end; first += run) {
    visit(channel, first, first + run);
    if (++channel == channels) channel = 0;
  }
}

/// What is known of the elements of some f32 tensors.
struct Extent {
  float low = 0;  ///< These two bound the finite ones, and 0.
  float high = 0;
  bool is_finite = true;
  std::vector<std::uint64_t> counts{};        ///< If not empty: of the magnitudes, by their 16 leading bits.
  std::optional<std::vector<double>> sums{};  ///< If present: by index along axis 1.
  double terms = 0;                           ///< Of each of those.

  static constexpr std::size_t bins = std::size_t{1} << 15U;

  [[nodiscard]] double reach() const { return static_cast<double>(std::max(-low, high)); }

  void add(const Tensor& tensor) {
    constexpr float largest = std::numeric_limits<float>::max();
    const float* const first = tensor.elements<float>().data();
    const float* const end = first + tensor.size();
    for (const float* x = first; x != end; ++x) {
      if (*x >= low && *x <= high) continue;
      if (*x >= -largest && *x <= largest)
        (*x < low ? low : high) = *x;
      else
        is_finite = false;
    }
    if (sums && tensor.rank() > 1 && first != end) add_to_sums(tensor);
    if (counts.empty()) return;
    for (const float* x = first; x != end; ++x) ++counts[(std::bit_cast<std::uint32_t>(*x) >> 16U) % bins];
  }

  void add_to_sums(const Tensor& tensor) {
    const float* const x = tensor.elements<float>().data();
    sums->resize(static_cast<std::size_t>(tensor.shape()[1]));
    terms += static_cast<double>(tensor.size()) / static_cast<double>(sums->size());
    for_each_channel_run(tensor, 1, [&](std::size_t channel, std::size_t first, std::size_t end) {
      (*sums)[channel] = std::accumulate(x + first, x + end, (*sums)[channel]);
    });
  }

  [[nodiscard]] std::vector<double> means() const {
    std::vector<double> each = sums.value_or(std::vector<double>());
    for (double& sum : each) sum /= terms;
    return each;
  }

  /// Without the largest magnitudes, so that this share in percent is left. That is found to within 1%.
  [[nodiscard]] Extent clipped(double percentile) const {
    const auto total = static_cast<double>(std::accumulate(counts.begin(), counts.end(), std::uint64_t{0}));
    double seen = 0;
    for (std::uint32_t bin = 0; bin < counts.size(); ++bin) {
      seen += static_cast<double>(counts[bin]);
      if (seen < total * percentile / 100) continue;
      if (bin == 0) break;  // a range that holds only zeros would lose everything
      const auto bound = std::bit_cast<float>((bin + 1) << 16U);
      return {std::max(low, -bound), std::min(high, bound), is_finite, {}, sums, terms};
    }
    return {low, high, is_finite, {}, sums, terms};
  }
};

struct Calibration {
  std::vector<Extent> extents;  ///< By value of the main graph. The evaluator does not show those of subgraphs.
  TensorSets outputs;
};

/// `extents` may come with room for counts and sums.
inline Calibration calibrate(const Store& store, const TensorSets& inputs, std::vector<Extent> extents = {}) {
  extents.resize(store.value_limit());
  Calibration result{std::move(extents), {}};
  const auto note = [&](ValueId id, const Tensor& tensor) {
    if (tensor && tensor.dtype() == f32) result.extents[id].add(tensor);
  };
  EvalOptions options;
  options.observer = [&](const AnyNode& node, const std::vector<Tensor>& results, double) {
    for (std::size_t k = 0; k < results.size(); ++k) note(node.output(k).id(), results[k]);
  };
  for (const std::vector<Tensor>& set : inputs) {
    try {
      result.outputs.push_back(evaluate(Graph<>(store), set, options));
    } catch (const Error& error) {
      throw error.within(cat("calibration set ", result.outputs.size()));
    }
    for (std::size_t k = 0; k < store.inputs().size(); ++k)
      note(store.inputs()[k], k < set.size() && set[k] ? set[k] : store.input_terminals[k].default_value);
  }
  return result;
}

}  // namespace opmap::detail::precision
