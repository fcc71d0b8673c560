#pragma once

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "opmap/core/text.hpp"

namespace opmap::detail::reporting {

/// A piece of a page. Text becomes one only by being escaped, so a model's names can never be markup.
class Markup {
 public:
  Markup() = default;
  Markup(const char* text) : Markup(std::string(text)) {}
  Markup(const std::string& text) {
    for (const char letter : printable(text)) {
      const bool is_special = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
      html_ += is_special ? cat("&#", int{letter}, ';') : std::string(1, letter);
    }
  }

  /// Only for the page's own markup.
  static Markup verbatim(std::string html) {
    Markup markup;
    markup.html_ = std::move(html);
    return markup;
  }

  Markup& operator+=(const Markup& more) {
    html_ += more.html_;
    return *this;
  }
  friend Markup operator+(Markup first, const Markup& second) { return first += second; }

  [[nodiscard]] const std::string& html() const { return html_; }

 private:
  std::string html_;
};

/// `opening` is the tag's name, and then its attributes.
inline Markup tag(std::string_view opening, const Markup& content = {}) {
  return Markup::verbatim(cat('<', opening, '>', content.html(), "</", opening.substr(0, opening.find(' ')), ">\n"));
}

using Rows = std::vector<std::vector<Markup>>;

/// A heading that starts with '#' is that of a column of numbers.
inline Markup table(const std::vector<std::string>& headings, const Rows& rows) {
  const auto cell = [&](std::string_view name, std::size_t column, const Markup& content) {
    return tag(cat(name, headings[column].starts_with('#') ? " class=number" : ""), content);
  };
  Markup head;
  for (std::size_t k = 0; k < headings.size(); ++k)
    head += cell("th", k, headings[k].substr(headings[k].starts_with('#') ? 1 : 0));
  Markup body = tag("tr", head);
  for (const std::vector<Markup>& row : rows) {
    Markup cells;
    for (std::size_t k = 0; k < row.size(); ++k) cells += cell("td", k, row[k]);
    body += tag("tr", cells);
  }
  return tag("div class=scroll", tag("table", body));
}

inline Markup folded(const Markup& summary, const Markup& content, bool is_open = false) {
  return tag(is_open ? "details open" : "details", tag("summary", summary) + content);
}

inline Markup name(const std::string& text) { return tag("bdi class=name", text); }

inline Markup lines_of(const std::string& text) {
  Markup lines;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find('\n', start), text.size());
    lines += tag("div", text.substr(start, end - start));
    start = end + 1;
  }
  return lines;
}

inline std::string with_prefix(double number, std::string_view unit) {
  constexpr std::array prefixes{"", "k", "M", "G", "T", "P"};
  std::size_t power = 0;
  for (; number >= 999.5 && power + 1 < prefixes.size(); ++power) number /= 1000;
  return cat(number < 99.95 ? std::round(number * 10) / 10 : std::round(number), ' ', prefixes[power], unit);
}

/// It rounds down, so that only the whole is 100%.
inline std::string as_percent(double share) { return cat(std::floor(1000 * share) / 10, '%'); }

}  // namespace opmap::detail::reporting
