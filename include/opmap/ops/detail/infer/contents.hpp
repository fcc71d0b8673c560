#pragma once

// Follows the elements of small integer and bool tensors.

#include <algorithm>
#include <optional>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/ops/detail/infer/support.hpp"

namespace opmap::detail::shape_rules {

/// The number of elements of a tensor that is small enough to have contents.
inline std::optional<std::size_t> small_count(const Shape& shape) {
  std::size_t count = 1;
  for (const Dim& dim : shape) {
    const auto size = static_cast<std::uint64_t>(dim.constant().value_or(-1));
    if (size > max_contents) return std::nullopt;
    count = std::min(count, max_contents + 1) * static_cast<std::size_t>(size);
  }
  return count <= max_contents ? std::optional(count) : std::nullopt;
}

inline bool has_contents(DType dtype) { return dtype == boolean || (is_integer(dtype) && dtype != u64); }

/// Whether the result can have contents. Its shape must be set.
inline bool wants_contents(Inference& node, std::size_t output = 0) {
  return has_contents(node.output(output).dtype) && small_count(*node.output(output).shape);
}

/// Elements that might wrap around in the result's dtype become unknown.
inline void set_contents(Inference& node, std::optional<Dims> elements, std::size_t output = 0) {
  Type& type = node.output(output);
  if (!elements || !has_contents(type.dtype) || small_count(*type.shape) != elements->size()) return;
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
    const Type& type = node.input(index);
    if (!type.shape || !has_contents(type.dtype) || !small_count(*type.shape)) return std::nullopt;
    ContentsView view;
    view.elements_ = *listed(node, index);
    view.offsets_.resize(type.shape->size());
    std::size_t stride = 1;
    for (std::size_t axis = type.shape->size(); axis-- > 0; stride *= view.offsets_[axis].size()) {
      Offsets& offsets = view.offsets_[axis];
      offsets.resize(static_cast<std::size_t>(*(*type.shape)[axis].constant()));
      for (std::size_t k = 0; k < offsets.size(); ++k) offsets[k] = k * stride;
    }
    return view;
  }

  /// Keeps these positions of an axis, all of which must exist.
  void take(std::size_t axis, const Ints& positions) {
    Offsets taken;
    taken.reserve(positions.size());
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
    all.reserve(count);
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
  if (!wants_contents(node)) return std::nullopt;
  if (node.input(index).contents && node.input(index).shape == node.output().shape) return node.input(index).contents;
  std::optional<ContentsView> view = ContentsView::of(node, index);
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
