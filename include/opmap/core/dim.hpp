#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "opmap/core/error.hpp"

namespace opmap {

/// A size, or an element of a small integer tensor: a constant or an expression in symbols.
class Dim {
 public:
  Dim() = default;
  template <std::integral Integer>
  Dim(Integer value) : value_(static_cast<std::int64_t>(value)) {}

  /// A size that the model names. It is at least 0.
  static Dim symbol(std::string name) { return {std::move(name), 0}; }

  /// A size with no name, equal only to itself. Symbols::fresh hands out the numbers, from 1.
  static Dim unnamed(std::int64_t number) { return {"", number}; }

  [[nodiscard]] bool is_constant() const { return !name_; }
  [[nodiscard]] std::optional<std::int64_t> constant() const { return name_ ? std::nullopt : std::optional(value_); }

  /// The name, if this is one named symbol.
  [[nodiscard]] std::optional<std::string> symbol_name() const {
    return name_ && !name_->empty() ? std::optional(*name_) : std::nullopt;
  }

  /// The highest number among the unnamed symbols in this, or 0 if it follows from named ones.
  [[nodiscard]] std::int64_t newest_unnamed() const { return name_ ? value_ : 0; }

  /// True proves that they are equal; false proves nothing.
  friend bool operator==(const Dim& a, const Dim& b) {
    return a.value_ == b.value_ && (a.name_ && b.name_ ? *a.name_ == *b.name_ : a.name_ == b.name_);
  }

  friend std::string to_string(const Dim& dim) {
    if (!dim.name_) return detail::cat(dim.value_);
    return dim.name_->empty() ? detail::cat('?', dim.value_) : detail::printable(*dim.name_);
  }

 private:
  Dim(std::string name, std::int64_t number) : value_(number), name_(std::make_shared<std::string>(std::move(name))) {}

  std::int64_t value_ = 0;
  std::shared_ptr<const std::string> name_;
};

/// No values of the symbols make them equal.
inline bool provably_differ(const Dim& a, const Dim& b) { return a.is_constant() && b.is_constant() && a != b; }

/// No values of the symbols make it 0 or less.
inline bool provably_positive(const Dim& dim) { return dim.constant() > 0; }

}  // namespace opmap
