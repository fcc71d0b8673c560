#pragma once

#include <cstddef>
#include <string_view>

namespace opmap {

/// A string literal as a template argument.
template <std::size_t Size>
struct FixedString {
  char text[Size]{};  // NOLINT(*-avoid-c-arrays): compilers print this as the literal

  constexpr explicit FixedString(std::string_view name) { name.copy(text, Size - 1); }
  constexpr FixedString(const char (&literal)[Size]) {  // NOLINT(*-avoid-c-arrays)
    for (std::size_t k = 0; k < Size; ++k) text[k] = literal[k];
  }
  [[nodiscard]] constexpr std::string_view view() const { return {text, Size - 1}; }
};

}  // namespace opmap
