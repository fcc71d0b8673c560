#pragma once

#include <cstdint>
#include <numeric>
#include <span>
#include <string_view>
#include <vector>

#include "opmap/core/detail/overflow.hpp"
#include "opmap/core/tensor.hpp"

namespace opmap::detail::kernels {

/// A position among `size`, where a negative one counts from the end.
inline std::int64_t checked_index(std::int64_t index, std::int64_t size) {
  if (index < -size || index >= size) throw_invalid("index ", index, " is out of range for a size of ", size);
  return index < 0 ? index + size : index;
}

inline std::size_t checked_axis(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) throw_invalid("axis ", axis, " is outside a rank of ", rank);
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

/// Throws on a repeated axis, too.
inline std::vector<std::size_t> checked_axes(const Ints& axes, std::size_t rank) {
  std::vector<std::size_t> checked;
  std::vector<bool> seen(rank);
  for (const std::int64_t axis : axes) {
    checked.push_back(checked_axis(axis, rank));
    if (seen[checked.back()]) throw_invalid("the axes ", axes, " repeat one");
    seen[checked.back()] = true;
  }
  return checked;
}

/// 0, 1, ..., count - 1.
inline Ints count_up(std::size_t count) {
  Ints numbers(count);
  std::iota(numbers.begin(), numbers.end(), std::int64_t{0});
  return numbers;
}

/// Of the sizes from `first` up to `last`.
inline std::int64_t product(const Ints& shape, std::size_t first, std::size_t last) {
  return static_cast<std::int64_t>(element_count(std::span(shape).subspan(first, last - first)));
}

/// A shape seen as three axes, of which the middle one is `axis`.
struct AroundAxis {
  AroundAxis(const Ints& shape, std::size_t axis)
      : outer(product(shape, 0, axis)), size(shape[axis]), inner(product(shape, axis + 1, shape.size())) {}

  std::int64_t outer;
  std::int64_t size;
  std::int64_t inner;
};

/// Row-major, in elements.
inline Ints strides_of(const Ints& shape) {
  Ints strides(shape.size(), 1);
  for (std::size_t k = shape.size(); k-- > 1;) strides[k - 1] = strides[k] * shape[k];
  return strides;
}

inline std::int64_t checked_sum(std::int64_t a, std::int64_t b) {
  const std::optional<std::int64_t> sum = exact_sum(a, b);
  if (!sum) throw_invalid("the size ", a, " + ", b, " is too large");
  return *sum;
}

inline std::int64_t checked_product(std::int64_t a, std::int64_t b) {
  const std::optional<std::int64_t> product = exact_product(a, b);
  if (!product) throw_invalid("the size ", a, " * ", b, " is too large");
  return *product;
}

inline Ints ints_of(const Tensor& tensor) { return tensor.to_vector<std::int64_t>(); }

/// The only element of an input called `name`.
template <class T = std::int64_t>
T scalar_of(const Tensor& tensor, std::string_view name) {
  if (tensor.size() != 1) throw_invalid(name, " must have one element, but has the shape ", tensor.shape());
  return tensor.at<T>(0);
}

inline void require_same_dtype(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype()) throw_invalid("its inputs mix ", a.dtype(), " and ", b.dtype());
}

}  // namespace opmap::detail::kernels
