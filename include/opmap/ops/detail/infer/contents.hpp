#pragma once

// Follows the elements of small integer and bool tensors.

#include <optional>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/ops/detail/infer/support.hpp"

namespace opmap::detail::shape_rules {

/// The sizes of a tensor that is small enough to have contents.
inline std::optional<Ints> small_sizes(const Shape& shape) {
  const auto small = [](const Dim& dim) {
    return dim.is_constant() && static_cast<std::size_t>(*dim.constant()) <= max_contents;
  };
  return all_of(shape, small) && small(product(shape)) ? static_sizes(shape) : std::nullopt;
}

inline bool has_contents(DType dtype) { return dtype == boolean || (is_integer(dtype) && dtype != u64); }

/// Whether the result can have contents. Its shape must be set.
inline bool wants_contents(Inference& node, std::size_t output = 0) {
  return has_contents(node.output(output).dtype) && small_sizes(*node.output(output).shape);
}

/// Elements that might wrap around in the result's dtype become unknown.
inline void set_contents(Inference& node, std::optional<Dims> elements, std::size_t output = 0) {
  Type& type = node.output(output);
  if (!elements || !wants_contents(node, output) || product(*type.shape) != elements->size()) return;
  if (type.dtype != i64 && type.dtype != boolean) {
    const std::int64_t span = std::int64_t{1} << bit_width(type.dtype);
    const std::int64_t low = is_signed_integer(type.dtype) ? -span / 2 : 0;
    for (Dim& element : *elements) {
      const DimBounds range = bounds_of(element);
      if (range.low < low || range.high >= low + span) element = Dim::unknown();
    }
  }
  const auto known = [](const Dim& element) { return !element.is_unknown(); };
  if (elements->empty() || any_of(*elements, known)) type.contents = std::move(elements);
}

/// For an op that leaves the elements in their order.
inline void set_reshaped(Inference& node, Shape shape) {
  node.output().shape = std::move(shape);
  set_contents(node, node.contents(0));
}

/// A small tensor with known contents, as seen through changes of its axes.
class ContentsView {
 public:
  static std::optional<ContentsView> of(const InputTypes& node, std::size_t index) {
    if (!node.input(index).shape || !has_contents(node.input(index).dtype)) return std::nullopt;
    const std::optional<Ints> sizes = small_sizes(node.shape(index));
    if (!sizes) return std::nullopt;
    ContentsView view;
    view.elements_ = *listed(node, index);
    view.offsets_.resize(sizes->size());
    std::size_t stride = 1;
    for (std::size_t axis = sizes->size(); axis-- > 0; stride *= view.offsets_[axis].size()) {
      for (std::int64_t k = 0; k < (*sizes)[axis]; ++k)
        view.offsets_[axis].push_back(static_cast<std::size_t>(k) * stride);
    }
    return view;
  }

  /// Keeps these positions of an axis, all of which must exist.
  void take(std::size_t axis, const Ints& positions) {
    Offsets taken;
    for (const std::int64_t position : positions)
      taken.push_back(offsets_[axis].at(static_cast<std::size_t>(position)));
    offsets_[axis] = std::move(taken);
  }

  void take_range(std::size_t axis, std::int64_t start, std::int64_t count, std::int64_t step) {
    Ints positions;
    for (std::int64_t k = 0; k < count; ++k) positions.push_back(start + (k * step));
    take(axis, positions);
  }

  void permute(const Axes& order) {
    const std::vector<Offsets> old = offsets_;
    for (std::size_t axis = 0; axis < order.size(); ++axis) offsets_[axis] = old[order[axis]];
  }

  /// Repeats the elements to fill a small shape, as broadcasting and tiling do.
  void repeat_to(const Shape& shape) {
    offsets_.insert(offsets_.begin(), shape.size() - offsets_.size(), Offsets(1, 0));
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const auto period = static_cast<std::int64_t>(offsets_[axis].size());
      Ints positions;
      for (std::int64_t k = 0; period > 0 && k < *shape[axis].constant(); ++k) positions.push_back(k % period);
      take(axis, positions);
    }
  }

  [[nodiscard]] Dims elements() const {
    std::size_t count = 1;
    for (const Offsets& axis : offsets_) count *= axis.size();
    Dims all;
    for (std::size_t k = 0; k < count; ++k) {
      std::size_t offset = 0;
      std::size_t rest = k;
      for (auto axis = offsets_.rbegin(); axis != offsets_.rend(); rest /= axis->size(), ++axis) {
        offset += (*axis)[rest % axis->size()];
      }
      all.push_back(elements_.at(offset));
    }
    return all;
  }

 private:
  using Offsets = std::vector<std::size_t>;

  Dims elements_;
  std::vector<Offsets> offsets_;  ///< For each axis and position, what it adds to an element's index.
};

/// The elements of an input, repeated to fill the first result.
inline std::optional<Dims> repeated_contents(Inference& node, std::size_t index) {
  std::optional<ContentsView> view = wants_contents(node) ? ContentsView::of(node, index) : std::nullopt;
  if (!view) return std::nullopt;
  view->repeat_to(*node.output().shape);
  return view->elements();
}

/// 1 where `a < b`, or else 0.
inline Dim is_below(const Symbols& symbols, const Dim& a, const Dim& b) {
  if (symbols.at_most(b, a)) return 0;
  return a.is_constant() && b.is_constant() ? 1 : smaller(symbols, larger(symbols, b - a, 0), 1);
}

inline Dim is_unequal(const Symbols& symbols, const Dim& a, const Dim& b) {
  if (symbols.equal(a, b)) return 0;
  return symbols.differ(a, b) ? 1 : is_below(symbols, a, b) + is_below(symbols, b, a);
}

/// Rounds towards zero, as integer Div does.
inline Dim truncating_div(const Symbols& symbols, const Dim& a, const Dim& b) {
  if (!symbols.at_most(0, b))
    return b.is_constant() ? floor_div(max(-a, 0), -b) - floor_div(max(a, 0), -b) : Dim::unknown();
  Dim down = floor_div(a, b);
  if (symbols.at_most(0, a) || down * b == a) return down;
  return floor_div(larger(symbols, a, 0), b) - floor_div(larger(symbols, -a, 0), b);
}

}  // namespace opmap::detail::shape_rules
