#pragma once

#include <cstdint>
#include <cstring>
#include <span>

#include "opmap/core/detail/config.hpp"
#include "opmap/core/lists.hpp"
#include "opmap/core/tensor.hpp"
#include "opmap/eval/detail/kernels/support/short_floats.hpp"

namespace opmap::detail::kernels {

template <class To, class From>
void convert_elements(const std::byte* from, std::byte* to, std::size_t count) {
  if constexpr (std::is_class_v<From> && std::is_same_v<To, float>) {
    transform_elements<std::uint16_t>(from, to, count,
                                      [](std::uint16_t x, std::size_t) { return float_from<From>(x); });
  } else if constexpr (std::is_same_v<From, float> && std::is_class_v<To>) {
    transform_elements<float>(from, to, count, [](float x, std::size_t) { return bits_from<To>(x); });
  } else {
    for (std::size_t k = 0; k < count; ++k) {
      // A file may hold any byte for true.
      std::conditional_t<std::is_same_v<From, bool>, std::uint8_t, From> stored{};
      std::memcpy(static_cast<void*>(&stored), from + (k * sizeof(From)), sizeof(From));
      reinterpret_cast<To*>(to)[k] = convert_element<To>(convert_element<From>(stored));
    }
  }
}

OPMAP_COMPILED_ONCE Tensor converted(const Tensor& tensor, DType dtype) {
  const auto is_odd_bool = [](std::byte byte) { return byte > std::byte{1}; };
  if (tensor.dtype() == dtype && (dtype != boolean || !any_of(tensor.bytes(), is_odd_bool))) return tensor;
  const auto convert = visit_element_type(tensor.dtype(), [&]<class From>(From) {
    return visit_element_type(dtype, []<class To>(To) { return &convert_elements<To, From>; });
  });
  return Tensor::make_bytes(dtype, tensor.shape(), [&](std::span<std::byte> bytes) {
    convert(tensor.bytes().data(), bytes.data(), tensor.size());
  });
}

}  // namespace opmap::detail::kernels
