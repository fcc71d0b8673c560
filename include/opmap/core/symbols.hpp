#pragma once

#include <cstdint>

#include "opmap/core/dim.hpp"

namespace opmap::detail {

/// The unknown sizes of one model, and what its ops demand of them.
class Symbols {
 public:
  Dim fresh() { return Dim::unnamed(++count_); }
  [[nodiscard]] std::int64_t count() const { return count_; }

  /// Whether they are equal whenever the model runs.
  [[nodiscard]] bool equal(const Dim& a, const Dim& b) const { return a == b; }

 private:
  std::int64_t count_ = 0;
};

}  // namespace opmap::detail
