#pragma once

// Loops over stored elements. They work on copies, as weights in a mapped file may be misaligned, and on blocks of a
// constant length, which every compiler vectorizes.

#include <array>
#include <cstddef>
#include <cstring>
#include <type_traits>

namespace opmap {

inline constexpr std::size_t block_length = 16;

/// Calls `visit(first, length, elements)`. The elements after the last whole block come one by one.
template <class T, class Visit>
void for_each_block(const std::byte* bytes, std::size_t count, const Visit& visit) {
  const auto take = [&](std::size_t first, auto length) {
    std::array<T, length> elements;
    std::memcpy(static_cast<void*>(elements.data()), bytes + (first * sizeof(T)), sizeof(elements));
    visit(first, length, elements);
  };
  std::size_t done = 0;
  for (; done + block_length <= count; done += block_length)
    take(done, std::integral_constant<std::size_t, block_length>());
  for (; done < count; ++done) take(done, std::integral_constant<std::size_t, 1>());
}

/// to[k] = function(from[k], k), for elements of the type From and of the type that `function` returns.
template <class From, class Function>
void transform_elements(const std::byte* from, std::byte* to, std::size_t count, const Function function) {
  using To = decltype(function(From(), std::size_t()));
  for_each_block<From>(from, count, [&](std::size_t first, auto length, const auto& elements) {
    std::array<To, length> results;
    for (std::size_t k = 0; k < length; ++k) results[k] = function(elements[k], first + k);
    std::memcpy(to + (first * sizeof(To)), results.data(), sizeof(results));
  });
}

}  // namespace opmap
