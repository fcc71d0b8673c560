#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace opmap {

struct RowFormula;

/// Computes any stretch of a tensor's bytes, the same every time. A stretch holds whole elements.
/// Several threads may call it at once.
class Recipe {
 public:
  /// It counts passes over the tensor, those of the recipes behind it included.
  struct Cost {
    double per_stretch = 1;  ///< Of these, a stretch takes only its share.
    double to_open = 0;      ///< Any stretch takes all of these.

    /// Past this, an operand is better kept than computed again. That also bounds the depth of recipes.
    [[nodiscard]] bool is_too_high() const { return per_stretch + to_open > 24; }
  };

  virtual ~Recipe() = default;
  virtual void write(std::size_t offset, std::span<std::byte> out) const = 0;

  /// Some bytes from `offset` on, valid until the next call. An opened recipe may have them, and spare the buffer.
  [[nodiscard]] virtual std::span<const std::byte> piece(std::size_t offset, std::span<std::byte> buffer) const {
    write(offset, buffer);
    return buffer;
  }

  /// A recipe for the same bytes and for one thread, which holds what successive stretches share. Null if they share
  /// nothing.
  [[nodiscard]] virtual std::shared_ptr<const Recipe> open() const { return nullptr; }

  [[nodiscard]] virtual Cost cost() const { return {}; }

  /// The formula that it follows, if any.
  [[nodiscard]] virtual const RowFormula* formula() const { return nullptr; }
};

}  // namespace opmap
