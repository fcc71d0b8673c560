#pragma once

// In arithmetic on compute types, integers wrap and NaN spreads.

#include <cstdint>
#include <type_traits>

namespace opmap::detail::kernels {

template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;

inline constexpr auto plus = []<class T>(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
};
inline constexpr auto minus = []<class T>(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
};
inline constexpr auto times = []<class T>(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
};
inline constexpr auto negated = []<class T>(T x) { return static_cast<T>(-static_cast<Wrapping<T>>(x)); };
inline constexpr auto absolute = []<class T>(T x) { return x == T{0} ? T{0} : x > T{0} ? x : negated(x); };

// Only NaN differs from itself.
// NOLINTBEGIN(misc-redundant-expression)
inline constexpr auto larger = []<class T>(T a, T b) { return a < b || b != b ? b : a; };
inline constexpr auto smaller = []<class T>(T a, T b) { return b < a || b != b ? b : a; };
// NOLINTEND(misc-redundant-expression)

}  // namespace opmap::detail::kernels
