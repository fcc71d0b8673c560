#pragma once

// Arithmetic on i64 that gives nothing where it would overflow.

#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

namespace opmap::detail {

using I64 = std::numeric_limits<std::int64_t>;

constexpr std::optional<std::int64_t> exact_sum(std::int64_t a, std::int64_t b) {
  if (b > 0 ? a > I64::max() - b : a < I64::min() - b) return std::nullopt;
  return a + b;
}

constexpr std::optional<std::int64_t> exact_difference(std::int64_t a, std::int64_t b) {
  if (b < 0 ? a > I64::max() + b : a < I64::min() + b) return std::nullopt;
  return a - b;
}

constexpr std::optional<std::int64_t> exact_product(std::int64_t a, std::int64_t b) {
  if (a == 0 || (std::in_range<std::int32_t>(a) && std::in_range<std::int32_t>(b))) return a * b;
  if (a == -1) return exact_difference(0, b);
  const auto wrapped = static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
  if (wrapped / a != b) return std::nullopt;
  return wrapped;
}

}  // namespace opmap::detail
