#pragma once

// Runs a model on sample inputs, and notes how far its f32 values reach.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "opmap/eval/evaluate.hpp"
#include "opmap/graph/kernel.hpp"
#include "opmap/precision/detail/roles.hpp"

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
  std::vector<std::uint64_t> counts{};         ///< If not empty: of the magnitudes, by their 16 leading bits.
  std::optional<std::int64_t> channel_axis{};  ///< If present, these three are kept for each channel.
  std::vector<double> sums{};
  Floats reaches{};
  double terms = 0;      ///< Of each sum.
  bool is_seen = false;  ///< False for a value in a subgraph that has not run.

  std::vector<std::uint64_t> histogram{};  ///< If not empty: of the elements, by their leading bits.

  static constexpr unsigned histogram_bits = 13;
  static constexpr std::size_t bins = std::size_t{1} << 15U;

  [[nodiscard]] double reach() const { return static_cast<double>(std::max(-low, high)); }

  /// Widens the bounds by these f32 elements. Magnitudes are ordered as their bits are, which compare faster.
  void add_to_bounds(std::span<const std::byte> bytes) {
    constexpr std::int32_t infinity = 0x7F800000;
    std::array<std::int32_t, block_length> below{}, above{}, not_finite{};
    for_each_block<std::int32_t>(bytes.data(), bytes.size() / 4, [&](std::size_t, auto length, const auto& bits) {
      for (std::size_t k = 0; k < length; ++k) {
        const std::int32_t magnitude = bits[k] & std::numeric_limits<std::int32_t>::max();
        const std::int32_t finite = magnitude < infinity ? magnitude : 0, if_negative = bits[k] >> 31;
        below[k] = std::max(below[k], finite & if_negative);
        above[k] = std::max(above[k], finite & ~if_negative);
        not_finite[k] |= magnitude ^ finite;
      }
    });
    low = std::min(low, -std::bit_cast<float>(std::ranges::max(below)));
    high = std::max(high, std::bit_cast<float>(std::ranges::max(above)));
    is_finite = is_finite && std::ranges::max(not_finite) == 0;
    is_seen = true;
  }

  void add(const Tensor& tensor) {
    const float* const first = tensor.elements<float>().data();
    const float* const end = first + tensor.size();
    add_to_bounds(tensor.bytes());
    if (channel_axis && tensor.rank() > 1 && first != end) add_to_channels(tensor);
    for (const float* x = first; x != end && !histogram.empty(); ++x)
      ++histogram[std::bit_cast<std::uint32_t>(*x) >> (32 - histogram_bits)];
    if (counts.empty()) return;
    for (const float* x = first; x != end; ++x) ++counts[(std::bit_cast<std::uint32_t>(*x) >> 16U) % bins];
  }

  void add_to_channels(const Tensor& tensor) {
    const float* const x = tensor.elements<float>().data();
    const std::size_t axis = *channel_axis < 0 ? tensor.rank() - 1 : static_cast<std::size_t>(*channel_axis);
    sums.resize(static_cast<std::size_t>(tensor.shape()[axis]));
    reaches.resize(sums.size());
    terms += static_cast<double>(tensor.size()) / static_cast<double>(sums.size());
    for_each_channel_run(tensor, axis, [&](std::size_t channel, std::size_t first, std::size_t end) {
      for (std::size_t k = first; k < end; ++k) {
        sums[channel] += static_cast<double>(x[k]);
        reaches[channel] = std::max(reaches[channel], std::fabs(x[k]));
      }
    });
  }

  [[nodiscard]] std::vector<double> means() const {
    std::vector<double> each = sums;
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
      return within(-bound, bound);
    }
    return within(low, high);
  }

  /// Without its histograms.
  [[nodiscard]] Extent within(float least, float most) const {
    return {std::max(low, least), std::min(high, most), is_finite, {}, channel_axis, sums, reaches, terms, is_seen};
  }
};

inline Extent extent_of(const Tensor& constant) {
  Extent extent;
  constant.for_each_piece([&](std::span<const std::byte> piece) { extent.add_to_bounds(piece); });
  return extent;
}

/// A graph, and then its subgraphs. A copy of the model gives them in the same order.
inline std::vector<Store*> stores_of(Module& module) {
  std::vector<Store*> stores;
  for_each_store(module.main, [&](Store& store) { stores.push_back(&store); });
  return stores;
}

/// A copy to try things on, which no observer of the conversion sees. It shares the weights.
inline std::unique_ptr<Module> trial_copy(const Module& module) {
  auto copy = std::make_unique<Module>(module);
  copy->context.observer = nullptr;
  return copy;
}

/// An op without results that adds its input to an Extent. Unlike an observer, it also sees the values in subgraphs,
/// even where a reference decomposition inlines those.
struct Probe {
  Extent* extent;

  static constexpr Schema schema{.domain = "opmap", .name = "Probe", .inputs = {"x"}, .outputs = {optional("unused")}};

  static void run(const void* op, KernelCall& call) { static_cast<const Probe*>(op)->extent->add(call.input(0)); }
};

inline constexpr OpDescriptor probe_descriptor{.schema = &Probe::schema, .id = op_id<Probe>, .kernel = &Probe::run};

struct Calibration {
  std::unordered_map<const Store*, std::vector<Extent>> extents{};  ///< By value. Empty if nothing has run.
  bool is_generated = false;  ///< Such inputs can show a risk, but not refute one.

  /// Null for a constant, for what is no f32 tensor, and if nothing has run.
  [[nodiscard]] const Extent* of(Value value) const {
    if (extents.empty() || !is_f32_tensor(value) || value.is_constant()) return nullptr;
    return &extents.at(&Access::store(value))[value.id()];
  }

  /// Adds what the model's values are on these inputs, and returns its outputs.
  std::vector<Tensor> run(Module& module, const std::vector<Tensor>& inputs) {
    const auto copy = trial_copy(module);
    const std::vector<Store*> stores = stores_of(module), copies = stores_of(*copy);

    for (std::size_t k = 0; k < stores.size(); ++k) {
      extents[stores[k]].resize(copies[k]->value_limit());
      add_probes(*copies[k], extents[stores[k]]);
    }
    return evaluate(Graph<>(copy->main), inputs);
  }

 private:
  /// Each comes right after its value, which thus lives no longer than it would.
  static void add_probes(Store& store, std::vector<Extent>& own) {
    for (ValueId id = 0; id < store.value_limit(); ++id) {
      const Value value(store, id);
      const NodeId producer = store.value(id).producer;
      const bool is_alive = producer == boundary ? value.use_count() > 0 : !store.node(producer).erased;
      if (!is_alive || !is_f32_tensor(value) || value.is_constant()) continue;
      store.add_node({.descriptor = &probe_descriptor,
                      .op = std::make_shared<Probe>(Probe{&own[id]}),
                      .inputs = {id},
                      .outputs = {}},
                     store.node(producer).next);
    }
  }
};

}  // namespace opmap::detail::precision
