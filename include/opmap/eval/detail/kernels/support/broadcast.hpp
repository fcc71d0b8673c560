#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "opmap/eval/detail/kernels/support/axes.hpp"

namespace opmap::detail::kernels {

inline Ints broadcast_shape(const Ints& a, const Ints& b) {
  Ints shape = a.size() >= b.size() ? a : b;
  const Ints& shorter = a.size() >= b.size() ? b : a;
  for (std::size_t k = 0; k < shorter.size(); ++k) {
    std::int64_t& size = shape[shape.size() - shorter.size() + k];
    if (size == 1) size = shorter[k];
    if (shorter[k] != 1 && shorter[k] != size) throw_invalid("the shapes ", a, " and ", b, " do not broadcast");
  }
  return shape;
}

/// The strides with which a tensor of shape `from` reads as one of shape `to`.
inline Ints broadcast_strides(const Ints& from, const Ints& to) {
  if (from.size() > to.size()) throw_invalid("the shape ", from, " does not broadcast to ", to);
  Ints strides(to.size());
  std::int64_t stride = 1;
  for (std::size_t k = from.size(), axis = to.size(); k-- > 0;) {
    if (from[k] != to[--axis] && from[k] != 1) throw_invalid("the shape ", from, " does not broadcast to ", to);
    if (from[k] != 1) strides[axis] = stride;
    stride *= from[k];
  }
  return strides;
}

/// Walks a shape in row-major order through up to three strided arrays, in rows as long as their strides allow:
///
///     for (Rows row(shape, a_strides, b_strides); row; row.next())
///       for (k < row.length) out[row.position + k] = a[row.offset[0] + k * row.step[0]] + ...
class Rows {
 public:
  using PerArray = std::array<std::int64_t, 3>;

  Rows(const Ints& shape, const Ints& first, const Ints& second = {}, const Ints& third = {})
      : count_(static_cast<std::int64_t>(element_count(shape))) {
    for (std::size_t k = shape.size(); count_ != 0 && k-- > 0;) {
      if (shape[k] == 1) continue;
      const PerArray strides{first[k], second.empty() ? 0 : second[k], third.empty() ? 0 : third[k]};
      if (length == 1) {
        length = shape[k];
        step = strides;
      } else if (outer_.empty() && strides == scaled(step, length)) {
        length *= shape[k];
      } else if (!outer_.empty() && strides == scaled(outer_.back().strides, outer_.back().size)) {
        outer_.back().size *= shape[k];
      } else {
        outer_.push_back({shape[k], strides});
      }
    }
  }

  explicit operator bool() const { return position < count_; }

  void next() {
    position += length;
    for (Axis& axis : outer_) {
      const bool wraps = ++axis.index == axis.size;
      for (std::size_t k = 0; k < offset.size(); ++k) offset[k] += axis.strides[k] * (wraps ? 1 - axis.size : 1);
      if (!wraps) return;
      axis.index = 0;
    }
  }

  std::int64_t position = 0;
  std::int64_t length = 1;
  PerArray offset{};
  PerArray step{};

 private:
  struct Axis {
    std::int64_t size;
    PerArray strides;
    std::int64_t index = 0;
  };

  static PerArray scaled(const PerArray& strides, std::int64_t by) {
    return {strides[0] * by, strides[1] * by, strides[2] * by};
  }

  std::int64_t count_;
  std::vector<Axis> outer_;  ///< Innermost first.
};

/// The offset of each position of `shape`, in row-major order.
inline Ints offsets_of(const Ints& shape, const Ints& strides) {
  Ints offsets;
  offsets.reserve(element_count(shape));
  for (Rows row(shape, strides); row; row.next()) {
    for (std::int64_t k = 0; k < row.length; ++k) offsets.push_back(row.offset[0] + (k * row.step[0]));
  }
  return offsets;
}

}  // namespace opmap::detail::kernels
