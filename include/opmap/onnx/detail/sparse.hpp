#pragma once

// Makes sparse tensors dense.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "opmap/core/tensor.hpp"

namespace opmap::detail::wire {

/// Row-major positions, from `indices` that are either such positions or rows of coordinates.
inline std::vector<std::size_t> sparse_positions(const Tensor& indices, std::int64_t count, const Ints& shape) {
  if (count == 0 && indices.size() == 0) return {};
  const bool is_flat = indices.shape() == Ints{count};
  if (!is_integer(indices.dtype()) || (!is_flat && indices.shape() != Ints{count, std::ssize(shape)})) {
    throw_invalid("indices of ", indices.dtype(), indices.shape(), " do not place ", count, " values in ", shape);
  }
  const Ints limits = is_flat ? Ints{static_cast<std::int64_t>(element_count(shape))} : shape;
  std::vector<std::size_t> positions(static_cast<std::size_t>(count));
  std::size_t next = 0;
  for (std::size_t& position : positions) {
    for (const std::int64_t limit : limits) {
      const auto index = indices.at<std::int64_t>(next++);
      if (index < 0 || index >= limit) throw_invalid("the index ", index, " is outside ", shape);
      position = (position * static_cast<std::size_t>(limit)) + static_cast<std::size_t>(index);
    }
  }
  std::vector<std::size_t> sorted = positions;
  std::sort(sorted.begin(), sorted.end());
  if (const auto twice = std::adjacent_find(sorted.begin(), sorted.end()); twice != sorted.end()) {
    throw_invalid("element ", *twice, " is given twice");
  }
  return positions;
}

/// Takes the result's size from `budget`.
inline Tensor densify(const Tensor& values, const Tensor& indices, Ints shape, std::size_t& budget) {
  if (values.rank() != 1) throw_invalid("its values have the shape ", values.shape(), ", but must be a list");
  const DType dtype = values.dtype();
  if (bit_width(dtype) % 8 != 0) throw_unsupported("sparse tensors of ", dtype, " are not supported");
  const std::size_t count = element_count(shape);
  const std::size_t width = dtype == DType::string ? sizeof(std::string) : bit_width(dtype) / 8;
  if (count * width > budget) {
    throw_unsupported("as a dense ", dtype, shape,
                      " it takes the model's sparse tensors past the limit (max_sparse_bytes)");
  }
  budget -= count * width;
  const std::vector<std::size_t> positions = sparse_positions(indices, values.shape()[0], shape);
  if (dtype == DType::string) {
    Strings strings(count);
    for (std::size_t k = 0; k < positions.size(); ++k) strings[positions[k]] = values.strings()[k];
    return Tensor::of_strings(std::move(shape), std::move(strings));
  }
  // Pages from calloc take no memory until a value lands on them.
  const std::shared_ptr<std::byte> dense(static_cast<std::byte*>(std::calloc(count + 1, width)),
                                         [](std::byte* bytes) { std::free(bytes); });
  if (!dense) throw_unsupported("there is no room for it as a dense ", dtype, shape);
  for (std::size_t k = 0; k < positions.size(); ++k) {
    std::memcpy(dense.get() + (positions[k] * width), values.bytes().data() + (k * width), width);
  }
  return {dtype, std::move(shape), {dense.get(), count * width}, dense};
}

}  // namespace opmap::detail::wire
