#pragma once

// Sizes to try for the dynamic dimensions of a model's inputs.

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/graph.hpp"
#include "opmap/ops/detail/op_structs.hpp"

namespace opmap::detail::samples {

class InputSizes {
 public:
  /// Odd and even rounds give different sizes.
  InputSizes(const Graph<>& graph, std::uint64_t round)
      : symbols_(Access::store(graph).context().symbols), is_odd_(round % 2 == 1) {
    const auto slides = [](const AnyNode& node) {
      const std::string_view op = node.schema().name;
      return op.find("Conv") != std::string_view::npos || op.ends_with("Pool");
    };
    const bool has_windows = any_of(graph.nodes(), slides);
    for (const Value input : graph.inputs()) {
      const Shape shape = input.type().shape.value_or(Shape());
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const bool is_signal = has_windows && axis > 0 && (is_float(input.dtype()) || input.dtype() == u8);
        for (const Dim& symbol : symbols_in(shape[axis])) add(symbol, axis, axis == 0 && shape.size() > 1, is_signal);
      }
    }
  }

  /// The likeliest come first. A model that demands more than its types tell fails on some.
  [[nodiscard]] std::vector<DimBindings> candidates() const {
    std::vector<Ints> lists{usual()};
    const std::size_t count = std::min<std::size_t>(free_.size(), 6);
    for (std::size_t total = 0; total < count; ++total) {
      for (std::size_t a = 0; a < count; ++a) {
        for (std::size_t b = a + 1; b < count && a != total; ++b) {
          if (b == total || free_[a].is_batch || free_[b].is_batch || free_[total].is_batch) continue;
          Ints& sizes = lists.emplace_back(usual());
          sizes[total] = sizes[a] + sizes[b];
        }
      }
    }
    for (const bool with_batch : {false, true}) {
      for (const std::int64_t size : {is_odd_ ? 12 : 8, is_odd_ ? 128 : 64, 224, 256, 1, 3, 4, 16, 32, 512}) {
        Ints& sizes = lists.emplace_back(usual());
        for (std::size_t k = 0; k < sizes.size(); ++k)
          sizes[k] = !free_[k].is_batch ? size : with_batch ? (size < 64 ? size : 1) : sizes[k];
      }
    }
    for (const std::int64_t size : {512, 256}) {  // one long signal, where nothing tells which axes are the batch
      for (std::size_t k = 0; k < count; ++k) lists.emplace_back(free_.size(), 1)[k] = size;
    }
    std::vector<DimBindings> all;
    for (const Ints& sizes : lists) {
      DimBindings bindings = bind(sizes);
      if (!is_in(all, bindings)) all.push_back(std::move(bindings));
    }
    return all;
  }

  /// `usual` with all leading axes empty, and then with each alone. Where none is dynamic, a batch may come second.
  [[nodiscard]] std::vector<DimBindings> with_empty_batch(const DimBindings& usual) const {
    std::vector<Shape> groups(1);
    const std::size_t batch_axis = any_of(free_, [](const Free& each) { return each.axis == 0; }) ? 0 : 1;
    for (const Free& each : free_) {
      if (each.axis != batch_axis) continue;
      groups.push_back(joined({each.symbol}, namesakes_of(each.symbol)));
      groups[0] = joined(groups[0], groups.back());
    }
    std::vector<DimBindings> all;
    for (const Shape& group : groups) {
      const DimBindings sizes = resized(usual, group, 0);
      const bool is_empty = any_of(sizes, [](const auto& binding) { return binding.second == 0; });
      if (is_empty && !is_in(all, sizes)) all.push_back(sizes);
    }
    return all;
  }

  /// `usual` with unequal sizes under one name: first all but one axis of the name change, and then each alone.
  [[nodiscard]] std::vector<DimBindings> with_unequal_namesakes(const DimBindings& usual) const {
    std::vector<Shape> groups;
    for (const Free& each : free_) groups.push_back(namesakes_of(each.symbol));
    for (const auto& [namesake, first] : namesakes_) groups.insert(groups.end(), {Shape{first}, Shape{namesake}});
    std::vector<DimBindings> all;
    for (const Shape& group : groups) {
      if (group.empty()) continue;
      const std::int64_t longer = substitute(group[0], usual).constant().value_or(1) + 1;
      for (const std::int64_t size : {std::int64_t{1}, longer}) {
        const DimBindings sizes = resized(usual, group, size);
        const auto differs = [&](const auto& pair) {
          return substitute(pair.first, sizes) != substitute(pair.second, sizes);
        };
        if (any_of(namesakes_, differs) && !is_in(all, sizes)) all.push_back(sizes);
        if (all.size() == most_unequal) return all;
      }
    }
    return all;
  }

 private:
  /// A decoder has hundreds of axes named "batch", and each try takes a run.
  static constexpr std::size_t most_unequal = 16;

  struct Free {
    Dim symbol;
    std::size_t axis;
    bool is_batch;
    bool is_signal;  ///< Strides and windows need it to be long.
  };

  void add(const Dim& symbol, std::size_t axis, bool is_batch, bool is_signal) {
    const auto known =
        std::find_if(free_.begin(), free_.end(), [&](const Free& each) { return each.symbol == symbol; });
    if (known != free_.end()) return;
    const auto is_namesake = [&](const Free& each) { return each.symbol.symbol_name() == symbol.symbol_name(); };
    const auto first = symbol.symbol_name() ? std::find_if(free_.begin(), free_.end(), is_namesake) : free_.end();
    if (first != free_.end())
      namesakes_.emplace_back(symbol, first->symbol);
    else
      free_.push_back({symbol, axis, is_batch, is_signal});
  }

  /// Named sizes differ, so that a mix-up shows. Those without a name go by their axis, as they often must be equal.
  [[nodiscard]] Ints usual() const {
    const std::array small = is_odd_ ? std::array{9, 4, 6, 10, 3, 11} : std::array{5, 7, 3, 6, 4, 9};
    Ints sizes;
    std::size_t named = 0;
    for (const Free& each : free_) {
      const std::size_t turn = each.is_batch ? 0 : each.symbol.symbol_name() ? named++ : each.axis;
      std::int64_t size = each.is_batch    ? (is_odd_ ? 1 : 2)
                          : each.is_signal ? ((turn % 2 == 0) == is_odd_ ? 96 : 64)
                                           : small[turn % small.size()];
      while (size < (1 << 20) && symbols_.at_most(size + 1, each.symbol)) size *= 2;
      sizes.push_back(size);
    }
    return sizes;
  }

  [[nodiscard]] Shape namesakes_of(const Dim& symbol) const {
    Shape others;
    for (const auto& [namesake, first] : namesakes_) {
      if (first == symbol) others.push_back(namesake);
    }
    return others;
  }

  static std::int64_t within_bounds(const Dim& symbol, std::int64_t size) {
    const auto [low, high] = bounds_of(symbol);
    return std::clamp(size, low, high);
  }

  [[nodiscard]] DimBindings resized(DimBindings sizes, const Shape& group, std::int64_t size) const {
    for (auto& [symbol, own] : sizes) {
      if (is_in(group, symbol)) own = within_bounds(symbol, size);
    }
    return as_demanded(sizes);
  }

  [[nodiscard]] DimBindings bind(const Ints& sizes) const {
    DimBindings chosen;
    for (std::size_t k = 0; k < sizes.size(); ++k)
      chosen.emplace_back(free_[k].symbol, within_bounds(free_[k].symbol, sizes[k]));
    for (const auto& [namesake, first] : namesakes_) chosen.emplace_back(namesake, substitute(first, chosen));
    return as_demanded(chosen);
  }

  /// Sizes that the model's ops demand to be equal become so.
  [[nodiscard]] DimBindings as_demanded(const DimBindings& chosen) const {
    DimBindings bindings = chosen;
    for (auto& [symbol, size] : bindings) {
      const Dim demanded = substitute(symbols_.resolve(symbol), chosen);
      if (demanded.constant().value_or(-1) >= 0) size = demanded;
    }
    return bindings;
  }

  const Symbols& symbols_;
  bool is_odd_;
  std::vector<Free> free_;
  DimBindings namesakes_;  ///< Each with the first symbol of its name.
};

}  // namespace opmap::detail::samples
