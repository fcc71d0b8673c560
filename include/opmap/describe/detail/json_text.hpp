#pragma once

// JSON as people save it: with comments, trailing commas and a byte order mark, in UTF-8 or UTF-16.

#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "opmap/core/error.hpp"

namespace opmap::detail {

inline std::string read_json_file(const std::filesystem::path& path) {
  constexpr std::size_t max_bytes = std::size_t{1} << 22U;
  std::error_code error;
  std::ifstream stream(path, std::ios::binary);
  if (!stream || std::filesystem::is_directory(path, error)) throw_invalid(quote(path.string()), " cannot be read");
  std::string text;
  for (std::string piece(1U << 14U, '\0'); stream && text.size() <= max_bytes;)
    text.append(piece.data(), static_cast<std::size_t>(stream.read(piece.data(), std::ssize(piece)).gcount()));
  if (text.size() > max_bytes) throw_invalid(quote(path.string()), " is too large for a profile or a description");
  return text;
}

/// Turns the comma after a last item into a space, so that lines and columns stay.
template <class Char>
void blank_trailing_commas(std::basic_string<Char>& text) {
  Char last = 0;  // outside spaces and comments
  Char* comma = nullptr;
  for (std::size_t k = 0; k < text.size(); ++k) {
    const Char sign = text[k];
    if (sign == '/' && (text[k + 1] == '/' || text[k + 1] == '*')) {
      const bool is_block = text[++k] == '*';
      const auto ends = [&] {
        return is_block ? text[k] == '*' && text[k + 1] == '/' : text[k] == '\n' || text[k] == '\r';
      };
      for (++k; k < text.size() && !ends();) ++k;
      k += is_block ? 1 : 0;
    } else if (sign != ' ' && sign != '\t' && sign != '\n' && sign != '\r') {
      if (comma != nullptr && (sign == ']' || sign == '}')) *comma = ' ';
      comma = sign == ',' && last != '[' && last != '{' && last != ',' ? &text[k] : nullptr;
      last = sign;
      if (sign != '"') continue;
      for (++k; k < text.size() && text[k] != '"'; ++k) k += text[k] == '\\' ? 1 : 0;
    }
  }
}

/// Rejects a key that stands twice, of which the parser would keep one in silence.
template <class Char>
nlohmann::json parse_json_units(std::basic_string<Char> text) {
  using Event = nlohmann::json::parse_event_t;
  std::vector<std::set<std::string>> keys;
  const auto watch = [&](int depth, Event event, const nlohmann::json& parsed) {
    if (depth > 32) throw_invalid("it is nested too deeply");
    if (event == Event::object_start) keys.emplace_back();
    if (event == Event::object_end) keys.pop_back();
    if (event == Event::key && !keys.back().insert(parsed.get<std::string>()).second)
      throw_invalid("the key ", quote(parsed.get<std::string>()), " stands twice in one object");
    return true;
  };
  if (text.find(Char{0}) != text.npos) throw_invalid("it is not UTF-8 text, nor UTF-16 with a byte order mark");
  blank_trailing_commas(text);
  try {
    return nlohmann::json::parse(text, watch, true, true);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();
    throw_invalid("it is not JSON: ", printable(message.substr(message.find("] ") + 2, 300)));
  }
}

inline nlohmann::json parse_json(std::string_view bytes) {
  const bool is_big_endian = bytes.starts_with("\xFE\xFF");
  if (!is_big_endian && !bytes.starts_with("\xFF\xFE")) return parse_json_units(std::string(bytes));
  std::u16string units;
  const auto byte = [&](std::size_t k) { return static_cast<unsigned char>(bytes[k]); };
  for (std::size_t k = 2; k + 1 < bytes.size(); k += 2)
    units.push_back(
        static_cast<char16_t>(is_big_endian ? (byte(k) * 256) + byte(k + 1) : (byte(k + 1) * 256) + byte(k)));
  return parse_json_units(std::move(units));
}

}  // namespace opmap::detail
