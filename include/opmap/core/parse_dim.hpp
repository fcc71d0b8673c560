#pragma once

#include <charconv>
#include <string>
#include <string_view>

#include "opmap/core/dim.hpp"

namespace opmap {
namespace detail {

class DimParser {
 public:
  explicit DimParser(std::string_view text) : text_(text), rest_(text) {}

  Dim parse() {
    Dim dim = sum(0);
    if (!rest_.empty()) fail("expected an operator");
    if (dim.is_unknown()) throw_invalid("the dimension ", quote(text_), " is undefined, too large or too long");
    return dim;
  }

 private:
  static constexpr int max_depth = 32;

  [[noreturn]] void fail(const std::string& why) const {
    throw_invalid("cannot read the dimension ", quote(text_), ": ", why, " at ",
                  rest_.empty() ? "the end" : quote(rest_));
  }

  bool take(char symbol) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(symbol)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  Dim sum_before(char closing, int depth) {
    Dim dim = sum(depth + 1);
    if (!take(closing)) fail(cat("expected '", closing, "'"));
    return dim;
  }

  Dim sum(int depth) {
    for (Dim dim = product(depth);;) {
      const bool adds = take('+');
      if (!adds && !take('-')) return dim;
      dim = adds ? dim + product(depth) : dim - product(depth);
    }
  }

  Dim product(int depth) {
    for (Dim dim = factor(depth);;) {
      const bool multiplies = take('*');
      if (!multiplies && !take('/')) return dim;
      const Dim operand = factor(depth);
      if (!multiplies && operand == 0) throw_invalid("the dimension ", quote(text_), " divides by zero");
      dim = multiplies ? dim * operand : floor_div(dim, operand);
    }
  }

  Dim factor(int depth) {
    if (depth > max_depth) fail("it is nested too deeply");
    if (take('-')) return -factor(depth + 1);
    if (take('(')) return sum_before(')', depth);
    const std::string_view word = rest_.substr(0, rest_.find_first_of("+-*/(), \t\n=%^?!<>[]{}'\""));
    if (word.empty()) fail("expected a number or a name");
    if (word[0] >= '0' && word[0] <= '9') return number(word);
    rest_.remove_prefix(word.size());
    if ((word != "min" && word != "max" && word != "broadcast") || !take('(')) return Dim::symbol(std::string(word));
    Dim dim = sum_before(',', depth);
    do {
      const Dim next = sum(depth + 1);
      dim = word == "min" ? min(dim, next) : word == "max" ? max(dim, next) : broadcast(dim, next);
    } while (take(','));
    if (!take(')')) fail("expected ')'");
    return dim;
  }

  Dim number(std::string_view word) {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (error != std::errc() || end != word.data() + word.size()) fail("expected a whole number that fits 64 bits");
    rest_.remove_prefix(word.size());
    return value;
  }

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace detail

/// Reads a Dim as to_string writes it: numbers, names, + - * / (which rounds down), parentheses, min, max and
/// broadcast.
inline Dim parse_dim(std::string_view text) { return detail::DimParser(text).parse(); }

}  // namespace opmap
