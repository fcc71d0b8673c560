#pragma once

#include <cctype>
#include <charconv>
#include <limits>
#include <locale>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <type_traits>

namespace opmap::detail {

/// The number that all of the text spells, if that is in range. Floats are read by a stream, since libc++ has no
/// from_chars for them before version 20.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  if constexpr (std::is_integral_v<Number>) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
  } else {
    const Number sign = text.starts_with('-') ? -1 : 1;
    std::string word(text.substr(sign < 0 ? 1 : 0));
    for (char& letter : word) letter = std::tolower(letter, std::locale::classic());
    if (word == "inf" || word == "infinity") return sign * std::numeric_limits<Number>::infinity();
    if (word == "nan") return std::numeric_limits<Number>::quiet_NaN();
    std::istringstream stream{std::string(text)};
    stream.imbue(std::locale::classic());
    return stream >> std::noskipws >> number && stream.eof() ? std::optional(number) : std::nullopt;
  }
}

}  // namespace opmap::detail
