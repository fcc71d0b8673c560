#pragma once

// Reads the words that people type, and suggests the right one.

#include <algorithm>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "opmap/core/tensor.hpp"

namespace opmap::detail {

inline char to_lower(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

/// The letters to add, drop or change, whatever their case.
inline std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t k = 0; k < b.size(); ++k) {
      const std::size_t changed = diagonal + (to_lower(letter) == to_lower(b[k]) ? 0 : 1);
      diagonal = std::exchange(row[k + 1], std::min({changed, row[k] + 1, row[k + 1] + 1}));
    }
  }
  return row.back();
}

/// "there is no key 'rnak'; did you mean 'rank'?", with all the valid words if they are few.
inline std::string no_such_word(std::string_view what, std::string_view word, const Strings& valid) {
  constexpr std::size_t most_listed = 12;
  const std::string text = cat("there is no ", what, ' ', quote(word));
  if (valid.empty()) return text + ", nor any other";
  const auto distance = [&](const std::string& each) { return edit_distance(word.substr(0, 64), each); };
  const auto nearest = std::min_element(valid.begin(), valid.end(),
                                        [&](const auto& a, const auto& b) { return distance(a) < distance(b); });
  const bool is_near = distance(*nearest) <= (nearest->size() + 1) / 2;
  return cat(text, is_near ? "; did you mean " : "; the nearest is ", quote(*nearest), is_near ? '?' : '.',
             valid.size() <= most_listed ? " The choices are " + printable(join(valid)) : "");
}

inline const std::vector<std::pair<std::string, DType>>& dtype_spellings() {
  static const auto spellings = [] {
    std::vector<std::pair<std::string, DType>> names{
        {"float", f32}, {"double", f64}, {"half", f16}, {"bfloat16", bf16}, {"boolean", boolean}};
    for (std::size_t number = 1; number < dtype_facts.size(); ++number) {
      const auto dtype = static_cast<DType>(number);
      const std::string_view name = to_string(dtype);
      names.emplace_back(name, dtype);
      if (name[0] == 'f')
        names.insert(names.end(), {{cat("float", name.substr(1)), dtype}, {cat("fp", name.substr(1)), dtype}});
      if (name[0] == 'i' || name[0] == 'u')
        names.emplace_back(cat(name[0] == 'u' ? "uint" : "int", name.substr(1)), dtype);
    }
    return names;
  }();
  return spellings;
}

/// opmap's name, such as f32, or a usual one, such as float32, FP32, DT_FLOAT or tensor(float).
inline std::optional<DType> find_dtype(std::string_view text) {
  if (text.starts_with("tensor(") && text.ends_with(')')) text = text.substr(7, text.size() - 8);
  if (text.starts_with("DT_")) text.remove_prefix(3);
  for (const auto& [name, dtype] : dtype_spellings()) {
    if (name.size() == text.size() && edit_distance(name, text) == 0) return dtype;
  }
  return std::nullopt;
}

inline DType parse_dtype(std::string_view text) {
  if (const auto dtype = find_dtype(text)) return *dtype;
  Strings valid;
  for (const auto& spelling : dtype_spellings()) valid.push_back(spelling.first);
  throw_invalid(no_such_word("dtype", text, valid));
}

}  // namespace opmap::detail
