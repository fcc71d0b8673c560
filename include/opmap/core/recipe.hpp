#pragma once

#include <cstddef>
#include <span>

namespace opmap {

/// Computes any stretch of a tensor's bytes, the same every time. A stretch holds whole elements.
class Recipe {
 public:
  virtual ~Recipe() = default;
  virtual void write(std::size_t offset, std::span<std::byte> out) const = 0;
};

}  // namespace opmap
