#pragma once

// The words and signs of expressions and of nodes in ONNX's text syntax.

#include <algorithm>
#include <string>
#include <string_view>

#include "opmap/core/error.hpp"

namespace opmap::detail::described {

struct Position {
  std::size_t line = 0;  ///< 0 in a text of one line.
  std::size_t column = 1;

  friend std::string to_string(const Position& at) {
    return cat(at.line > 0 ? cat("line ", at.line, ", ") : "", "column ", at.column);
  }
};

class Scanner {
 public:
  /// Bounds the recursion of the parsers, and of all that walks their results.
  static constexpr int max_depth = 48;

  /// `first_line` 0 is for a text whose lines are not counted.
  explicit Scanner(std::string_view text, std::size_t first_line = 0) : text_(text), line_(first_line) { advance(0); }

  [[nodiscard]] bool at_end() const { return next_ == text_.size(); }
  [[nodiscard]] std::string_view rest() const { return text_.substr(next_); }
  [[nodiscard]] bool sees(std::string_view sign) const { return rest().starts_with(sign); }
  [[nodiscard]] bool sees_digit() const { return !at_end() && is_digit(text_[next_]); }
  [[nodiscard]] Position position() const { return {line_, next_ - line_start_ + 1}; }

  /// Empty if no word comes next.
  [[nodiscard]] std::string_view next_word() const {
    std::size_t end = next_;
    while (end < text_.size() && (is_letter(text_[end]) || (end > next_ && is_digit(text_[end])))) ++end;
    return text_.substr(next_, end - next_);
  }

  /// Passes `count` bytes, and the spaces and comments after them.
  void advance(std::size_t count) {
    for (next_ += count; !at_end(); ++next_) {
      if (text_[next_] == '#') next_ = std::min(text_.find('\n', next_), text_.size());
      if (at_end() || std::string_view(" \t\r\n").find(text_[next_]) == std::string_view::npos) return;
      if (text_[next_] == '\n' && line_ > 0) ++line_, line_start_ = next_ + 1;
    }
  }

  bool take(std::string_view sign) {
    const bool is_there = is_letter(sign[0]) ? next_word() == sign : sees(sign);
    if (is_there) advance(sign.size());
    return is_there;
  }

  void expect(std::string_view sign) {
    if (!take(sign)) miss(quote(sign));
  }

  std::string word(std::string_view what) {
    std::string found(next_word());
    if (found.empty()) miss(what);
    advance(found.size());
    return found;
  }

  /// Calls `item()` for each of a list whose items are separated by commas, and takes its `end`.
  template <class Item>
  void list_until(std::string_view end, const Item& item) {
    while (!take(end)) {
      item();
      if (!take(",") && !sees(end)) miss(cat("',' or ", quote(end)));
    }
  }

  /// Calls `parse()` one level deeper.
  template <class Parse>
  auto nested(const Parse& parse) {
    if (++depth_ > max_depth) reject_depth();
    auto parsed = parse();
    --depth_;
    return parsed;
  }

  [[noreturn]] void reject(const std::string& problem) const { throw_invalid(position(), ": ", problem); }
  [[noreturn]] void reject_depth() const { reject(cat("it is nested more than ", max_depth, " deep")); }

  [[noreturn]] void miss(std::string_view expected) const {
    if (at_end()) reject(cat("expected ", expected, ", but the text ends"));
    const std::size_t length = std::max({next_word().size(), utf8_length(rest()), std::size_t{1}});
    reject(cat("expected ", expected, ", not ", quote(rest().substr(0, length))));
  }

 private:
  static bool is_digit(char sign) { return sign >= '0' && sign <= '9'; }
  static bool is_letter(char sign) {
    return (sign >= 'a' && sign <= 'z') || (sign >= 'A' && sign <= 'Z') || sign == '_';
  }

  std::string_view text_;
  std::size_t next_ = 0;
  std::size_t line_;
  std::size_t line_start_ = 0;
  int depth_ = 0;
};

}  // namespace opmap::detail::described
