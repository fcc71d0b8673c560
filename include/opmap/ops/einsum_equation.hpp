#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "opmap/core/error.hpp"
#include "opmap/core/lists.hpp"
#include "opmap/core/tensor.hpp"
#include "opmap/core/text.hpp"
#include "opmap/core/type.hpp"

namespace opmap {

/// The equation of an Einsum, parsed. A term has one character for each letter, and '.' for its ellipsis.
class EinsumEquation {
 public:
  /// Where a letter labels an axis. Behind an ellipsis the axis is negative, so that it holds at any rank.
  struct LetterUse {
    char letter;
    std::size_t input;
    std::int64_t axis;
  };

  /// Throws an Error if the text is no equation with that many inputs.
  EinsumEquation(std::string text, std::size_t input_count) {
    std::erase(text, ' ');
    const std::size_t arrow = std::min(text.find("->"), text.size());
    for (std::size_t start = 0; start <= arrow;) {
      const std::size_t end = std::min(text.find(',', start), arrow);
      inputs.push_back(parse_term(std::string_view(text).substr(start, end - start)));
      start = end + 1;
    }
    if (inputs.size() != input_count)
      throw_invalid("the equation has ", inputs.size(), " terms, but there are ", input_count, " inputs");
    output = arrow == text.size() ? implicit_output() : parse_term(std::string_view(text).substr(arrow + 2));
    for (const char letter : output) {
      if (letter != '.' && (count_in_inputs(letter) == 0 || lists::count_of(output, letter) > 1))
        throw_invalid("the output's label ", letter, " must be there once, and be in an input");
    }
  }

  [[nodiscard]] bool sums_over(char letter) const { return !lists::is_in(output, letter); }

  /// All letters of the inputs, in their order.
  [[nodiscard]] std::vector<LetterUse> letter_uses() const {
    std::vector<LetterUse> uses;
    for (std::size_t input = 0; input < inputs.size(); ++input) {
      std::int64_t axis = 0;
      for (const char letter : inputs[input]) {
        if (letter == '.')
          axis -= std::ssize(inputs[input]);
        else
          uses.push_back({letter, input, axis});
        ++axis;
      }
    }
    return uses;
  }

  /// How many axes of `shape` the term's ellipsis stands for. Throws an Error if the term does not fit.
  static std::int64_t ellipsis_rank(const std::string& term, const Shape& shape) {
    const bool has_ellipsis = lists::is_in(term, '.');
    const std::int64_t rest = std::ssize(shape) - std::ssize(term) + (has_ellipsis ? 1 : 0);
    if (rest < 0 || (rest > 0 && !has_ellipsis))
      throw_invalid("the term ", wording::quote(term), " does not fit the shape ", shape);
    return rest;
  }

  /// A label for each axis: its letter, or its negative position from the end of an ellipsis of `ellipsis_axes` axes.
  static Ints axis_labels(const std::string& term, std::int64_t ellipsis_axes) {
    Ints labels;
    for (const char letter : term) {
      if (letter != '.') labels.push_back(static_cast<unsigned char>(letter));
      for (std::int64_t k = -ellipsis_axes; letter == '.' && k < 0; ++k) labels.push_back(k);
    }
    return labels;
  }

  Strings inputs;
  std::string output;  ///< It is filled in if the text leaves it implicit.

 private:
  static std::string parse_term(std::string_view text) {
    std::string term;
    while (!text.empty()) {
      const char first = text[0];
      const bool is_letter = (first >= 'a' && first <= 'z') || (first >= 'A' && first <= 'Z');
      if (!is_letter && (!text.starts_with("...") || lists::is_in(term, '.')))
        throw_invalid("a term of the equation holds letters and at most one '...', but goes on with ",
                      wording::quote(text));
      term += first;
      text.remove_prefix(is_letter ? 1 : 3);
    }
    return term;
  }

  [[nodiscard]] std::ptrdiff_t count_in_inputs(char letter) const {
    std::ptrdiff_t count = 0;
    for (const std::string& term : inputs) count += lists::count_of(term, letter);
    return count;
  }

  /// The ellipsis, then in ASCII order the letters that are used once.
  [[nodiscard]] std::string implicit_output() const {
    std::string term = ".";
    for (char letter = 'A'; letter <= 'z'; ++letter) {
      if (count_in_inputs(letter) == 1) term += letter;
    }
    return term;
  }
};

}  // namespace opmap
