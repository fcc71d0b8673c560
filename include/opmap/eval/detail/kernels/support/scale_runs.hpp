#pragma once

// Walks a quantized tensor beside its scales, without spreading those over its shape.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "opmap/core/blocks.hpp"
#include "opmap/eval/detail/kernels/support/axes.hpp"

namespace opmap::detail::kernels {

/// to[k] = function(from[k], the index of its scale). There is a scale for each position along the axis, or, if `block`
/// is not 0, for each block of so many elements along it.
template <class From, class Function>
void transform_by_scale(const std::byte* from, std::byte* to, const AroundAxis& shape, std::int64_t block,
                        const Function function) {
  using To = decltype(function(From(), std::size_t()));
  const auto outer = static_cast<std::size_t>(shape.outer), size = static_cast<std::size_t>(shape.size);
  const auto inner = static_cast<std::size_t>(shape.inner), span = static_cast<std::size_t>(block);
  const auto run = [&](std::size_t count, const auto& of_element) {
    transform_elements<From>(from, to, count, of_element);
    from += count * sizeof(From);
    to += count * sizeof(To);
  };
  const auto with_one_scale = [&](std::size_t count, std::size_t scale) {
    run(count, [=](From x, std::size_t) { return function(x, scale); });
  };
  const auto with_successive_scales = [&](std::size_t count, std::size_t first) {
    run(count, [=](From x, std::size_t k) { return function(x, first + k); });
  };
  const std::size_t blocks = span == 0 ? 0 : (size + span - 1) / span;
  for (std::size_t lane = 0; lane < outer; ++lane) {
    if (span == 0 && inner == 1) {
      with_successive_scales(size, 0);
    } else if (span == 0) {
      for (std::size_t k = 0; k < size; ++k) with_one_scale(inner, k);
    } else if (inner == 1) {
      for (std::size_t k = 0; k < blocks; ++k) with_one_scale(std::min(span, size - (k * span)), (lane * blocks) + k);
    } else {
      for (std::size_t k = 0; k < size; ++k) with_successive_scales(inner, ((lane * blocks) + (k / span)) * inner);
    }
  }
}

}  // namespace opmap::detail::kernels
