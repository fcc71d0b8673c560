#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <source_location>
#include <stdexcept>
#include <string_view>

#include "opmap/core/fixed_string.hpp"

namespace opmap::detail {

/// A short list that a constant expression can keep.
template <class T, std::size_t Capacity>
class FixedList {
 public:
  constexpr FixedList() = default;
  constexpr FixedList(std::initializer_list<T> items) {
    for (const T& item : items) push_back(item);
  }

  constexpr void push_back(const T& item) {
    if (size_ == Capacity) throw std::length_error("opmap: this list has more entries than it can hold");
    items_[size_++] = item;
  }

  [[nodiscard]] constexpr std::size_t size() const { return size_; }
  [[nodiscard]] constexpr bool empty() const { return size_ == 0; }
  [[nodiscard]] constexpr const T* begin() const { return items_.data(); }
  [[nodiscard]] constexpr const T* end() const { return items_.data() + size_; }
  [[nodiscard]] constexpr const T& back() const { return items_[size_ - 1]; }
  constexpr const T& operator[](std::size_t index) const { return items_[index]; }
  friend constexpr bool operator==(const FixedList&, const FixedList&) = default;

 private:
  std::array<T, Capacity> items_{};
  unsigned char size_ = 0;
};

template <class T>
constexpr const char* signature_with() {
  return std::source_location::current().function_name();
}

/// The type in a signature_with it, as the compiler spells it.
constexpr std::string_view type_in(std::string_view signature) {
  const std::size_t start = signature.find("T = ") + 4;
  return signature.substr(start, signature.size() - 1 - start);
}

// Ops and their attributes are told apart by these names.
static_assert(type_in(signature_with<int>()) == "int", "opmap: this compiler does not name template arguments");

}  // namespace opmap::detail
