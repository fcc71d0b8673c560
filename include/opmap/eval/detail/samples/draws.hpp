#pragma once

#include <cmath>
#include <cstdint>

namespace opmap::detail {

/// The same numbers with every standard library, which <random>'s distributions do not promise.
class Draws {
 public:
  explicit Draws(std::uint64_t seed) : state_(seed) {}

  /// From 0 up to but not including 1.
  double unit() {
    std::uint64_t bits = state_ += 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
    return std::ldexp(static_cast<double>((bits ^ (bits >> 31U)) >> 11U), -53);
  }

 private:
  std::uint64_t state_;
};

}  // namespace opmap::detail
