#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

namespace opmap::detail {

template <class Part>
void append(std::string& text, const Part& part) {
  if constexpr (std::is_convertible_v<const Part&, std::string_view>) {
    text += std::string_view(part);
  } else if constexpr (std::is_same_v<Part, char>) {
    text += part;
  } else if constexpr (std::is_same_v<Part, bool>) {
    text += part ? "true" : "false";
  } else if constexpr (std::is_arithmetic_v<Part>) {
    std::array<char, 32> digits{};
    text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), part).ptr);
  } else if constexpr (requires { to_string(part); }) {
    text += to_string(part);
  } else {
    const char* separator = "";
    text += '[';
    for (const auto& element : part) {
      text += separator;
      append(text, element);
      separator = ",";
    }
    text += ']';
  }
}

using Appender = void (*)(std::string& text, const void* part);

/// One part of a text, with its type erased: there are many messages, and each should cost little code.
struct TextPart {
  const void* part;
  Appender append;
};

template <class Part>
void append_erased(std::string& text, const void* part) {
  append(text, *static_cast<const Part*>(part));
}

inline void append_literal(std::string& text, const void* part) { text += static_cast<const char*>(part); }

template <class Part>
inline constexpr Appender appender = &append_erased<Part>;
template <std::size_t Size>
inline constexpr Appender appender<char[Size]> = &append_literal;  // NOLINT(*-avoid-c-arrays)

[[gnu::noinline]] inline std::string cat_parts(std::initializer_list<TextPart> parts) {
  std::string text;
  for (const TextPart& each : parts) each.append(text, each.part);
  return text;
}

}  // namespace opmap::detail

namespace opmap::wording {

/// Joins text, numbers, lists (as [a,b]) and anything with a to_string.
template <class... Parts>
std::string cat(const Parts&... parts) {
  return detail::cat_parts({detail::TextPart{static_cast<const void*>(&parts), detail::appender<Parts>}...});
}

template <class Range>
std::string join(const Range& parts, std::string_view separator = ", ") {
  std::string text;
  std::string_view before;
  for (const auto& part : parts) {
    text += before;
    detail::append(text, part);
    before = separator;
  }
  return text;
}

/// The length of the well-formed UTF-8 character that starts `text`, or 0.
constexpr std::size_t utf8_length(std::string_view text) {
  const auto byte = [&](std::size_t k) { return k < text.size() ? static_cast<unsigned char>(text[k]) : 0U; };
  const unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  const unsigned lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const unsigned highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  if (byte(1) < lowest || byte(1) > highest) return 0;
  for (std::size_t k = 2; k < length; ++k) {
    if ((byte(k) & 0xC0U) != 0x80) return 0;
  }
  return length;
}

/// Text from a model, safe for a terminal: control characters and broken UTF-8 become \xNN.
inline std::string printable(std::string_view text) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string safe;
  while (!text.empty()) {
    const auto lead = static_cast<unsigned char>(text[0]);
    const std::size_t length = utf8_length(text);
    const bool control =
        lead < 0x20 || lead == 0x7F || (length == 2 && lead == 0xC2 && static_cast<unsigned char>(text[1]) < 0xA0);
    if (length == 0 || control) {
      safe += {'\\', 'x', hex[lead >> 4U], hex[lead & 0xFU]};
      text.remove_prefix(1);
    } else {
      safe += text.substr(0, length);
      text.remove_prefix(length);
    }
  }
  return safe;
}

/// How every message cites a name from a model.
[[gnu::noinline]] inline std::string quote(std::string_view name) { return "'" + printable(name) + "'"; }

}  // namespace opmap::wording

namespace opmap::detail {
using namespace wording;
}
