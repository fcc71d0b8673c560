#pragma once

// The expressions of op descriptions, which are written as in Python.

#include <algorithm>
#include <initializer_list>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "opmap/core/detail/parse_number.hpp"
#include "opmap/describe/detail/ops/scanner.hpp"
#include "opmap/describe/detail/ops/term.hpp"

namespace opmap::detail::described {

struct Expression {
  enum class Kind : std::uint8_t {
    literal,
    name,
    member,         ///< parts[0].word
    call,           ///< word(parts...)
    operation,      ///< parts[0] word parts[1]
    list,           ///< [parts...]
    element,        ///< parts[0][parts[1]]
    slice,          ///< parts[0][parts[1]:parts[2]]
    choice,         ///< parts[0] if parts[1] else parts[2]
    comprehension,  ///< [parts[0] for word in parts[1] if parts[2]]
  };

  Kind kind = Kind::literal;
  Position at{};
  std::string word{};
  std::vector<Expression> parts{};
  Term value{};
  int height = 1;
};

class ExpressionParser {
 public:
  explicit ExpressionParser(Scanner& scanner) : in_(scanner) {}

  Expression whole() {
    return in_.nested([&] {
      Expression first = either();
      const Position at = in_.position();
      if (!in_.take("if")) return first;
      Expression condition = either();
      in_.expect("else");
      return join_parts(Kind::choice, at, {}, std::move(first), std::move(condition), whole());
    });
  }

  /// One without operators between its parts, such as -1, [0, 2], @alpha or @(2 * x.rank).
  Expression operand() {
    const Position at = in_.position();
    if (in_.take("-")) return negated(at, in_.nested([&] { return operand(); }));
    Expression base = postfix();
    const Position sign = in_.position();
    if (!in_.take("**")) return base;
    return join_parts(Kind::operation, sign, "**", std::move(base), in_.nested([&] { return operand(); }));
  }

 private:
  using Kind = Expression::Kind;

  [[nodiscard]] Expression literal(Term value) const { return {.at = in_.position(), .value = std::move(value)}; }

  void adopt(Expression& parent, Expression part) const {
    parent.height = std::max(parent.height, part.height + 1);
    if (parent.height > Scanner::max_depth) in_.reject_depth();
    parent.parts.push_back(std::move(part));
  }

  template <class... Parts>
  [[nodiscard]] Expression join_parts(Kind kind, Position at, std::string_view word, Parts... parts) const {
    Expression joined{kind, at, std::string(word)};
    (adopt(joined, std::move(parts)), ...);
    return joined;
  }

  [[nodiscard]] Expression negated(Position at, Expression inner) const {
    if (inner.kind != Kind::literal || !inner.value.is_number())
      return join_parts(Kind::operation, at, "*", literal(Term::integer(-1)), std::move(inner));
    inner.value.size = -inner.value.size;
    inner.value.number = -inner.value.number;
    return inner;
  }

  /// Empty if none of them comes next.
  std::string_view take_one_of(std::initializer_list<std::string_view> signs) {
    for (const std::string_view sign : signs) {
      if (in_.take(sign)) return sign;
    }
    return {};
  }

  Expression chain(std::initializer_list<std::string_view> signs, Expression (ExpressionParser::*next)()) {
    Expression left = (this->*next)();
    while (true) {
      const Position at = in_.position();
      const std::string_view sign = take_one_of(signs);
      if (sign.empty()) return left;
      left = join_parts(Kind::operation, at, sign, std::move(left), (this->*next)());
    }
  }

  Expression either() { return chain({"or"}, &ExpressionParser::both); }
  Expression both() { return chain({"and"}, &ExpressionParser::denial); }
  Expression sum() { return chain({"+", "-"}, &ExpressionParser::product); }
  Expression product() { return chain({"*", "//", "/", "%"}, &ExpressionParser::operand); }

  Expression denial() {
    const Position at = in_.position();
    return in_.take("not") ? join_parts(Kind::operation, at, "not", in_.nested([&] { return denial(); }))
                           : comparison();
  }

  Expression comparison() {
    const auto take_sign = [&] { return take_one_of({"==", "!=", "<=", ">=", "<", ">", "in", "not"}); };
    Expression left = sum();
    const Position at = in_.position();
    if (in_.sees("&&") || in_.sees("||") || in_.sees("?")) in_.reject("write 'and', 'or' and 'a if c else b'");
    const std::string_view sign = take_sign();
    if (sign.empty()) return left;
    if (sign == "not") in_.expect("in");
    Expression compared = join_parts(Kind::operation, at, sign == "not" ? "in" : sign, std::move(left), sum());
    if (!take_sign().empty()) in_.reject("comparisons do not chain; join them with 'and'");
    if (sign == "not") return join_parts(Kind::operation, at, "not", std::move(compared));
    return compared;
  }

  Expression postfix() {
    Expression base = primary();
    while (true) {
      const Position at = in_.position();
      if (in_.take(".")) {
        base = join_parts(Kind::member, at, in_.word("a member such as 'shape'"), std::move(base));
      } else if (in_.take("[")) {
        base = subscript(at, std::move(base));
        in_.expect("]");
      } else {
        return base;
      }
    }
  }

  Expression subscript(Position at, Expression base) {
    Expression first = in_.sees(":") ? literal(Term::integer(0)) : whole();
    if (!in_.take(":")) return join_parts(Kind::element, at, {}, std::move(base), std::move(first));
    Expression last = in_.sees("]") ? literal(Term::integer(std::numeric_limits<std::int32_t>::max())) : whole();
    return join_parts(Kind::slice, at, {}, std::move(base), std::move(first), std::move(last));
  }

  Expression primary() {
    in_.take("@");
    const Position at = in_.position();
    if (in_.sees_digit() || in_.sees(".")) return {.at = at, .value = number()};
    if (in_.sees("'") || in_.sees("\"")) return {.at = at, .value = quoted()};
    if (in_.take("[")) return list(at);
    if (in_.take("(")) {
      Expression inner = whole();
      in_.expect(")");
      return inner;
    }
    if (in_.take("true") || in_.take("True")) return literal(Term::integer(1));
    if (in_.take("false") || in_.take("False")) return literal(Term::integer(0));
    if (in_.take("none") || in_.take("None")) return literal(Term::none());
    if (in_.take("inf")) return literal(Term::real(std::numeric_limits<double>::infinity()));
    if (in_.take("nan")) return literal(Term::real(std::numeric_limits<double>::quiet_NaN()));
    Expression named{Kind::name, at, in_.word("a value")};
    if (!in_.take("(")) return named;
    named.kind = Kind::call;
    in_.list_until(")", [&] { adopt(named, whole()); });
    return named;
  }

  Expression list(Position at) {
    Expression items{Kind::list, at};
    in_.list_until("]", [&] {
      adopt(items, whole());
      if (items.parts.size() > 1 || !in_.take("for")) return;
      items.kind = Kind::comprehension;
      items.word = in_.word("a name");
      in_.expect("in");
      adopt(items, in_.nested([&] { return either(); }));
      adopt(items, in_.take("if") ? in_.nested([&] { return either(); }) : literal(Term::integer(1)));
      if (!in_.sees("]")) in_.miss("']'");
    });
    return items;
  }

  /// digits.digits e-digits, as far as the text starts with that.
  static std::string_view spelled_number(std::string_view text) {
    const auto after = [&](std::size_t at, std::string_view letters) {
      return std::min(text.find_first_not_of(letters, at), text.size());
    };
    const auto after_one = [&](std::size_t at, std::string_view letters) {
      return std::min(after(at, letters), at + 1);
    };
    constexpr std::string_view digits = "0123456789";
    const std::size_t end = after(after_one(after(0, digits), "."), digits);
    const std::size_t exponent = after_one(after_one(end, "eE"), "+-");
    const bool has_exponent = after_one(end, "eE") > end && after(exponent, digits) > exponent;
    return text.substr(0, has_exponent ? after(exponent, digits) : end);
  }

  Term number() {
    const std::string_view text = spelled_number(in_.rest());
    const std::optional<double> real = parse_number<double>(text);
    const std::optional<std::int64_t> integer = parse_number<std::int64_t>(text);
    if (text == "." || text.starts_with(".e") || text.starts_with(".E")) in_.miss("a value");
    const bool is_whole = text.find_first_not_of("0123456789") == std::string_view::npos;
    if (is_whole ? !integer : !real) in_.reject("the number is out of range");
    in_.advance(text.size());
    return is_whole ? Term::integer(*integer) : Term::real(*real);
  }

  Term quoted() {
    const std::string_view text = in_.rest();
    const std::size_t end = text.find_first_of(std::string{text[0], '\n'}, 1);
    if (end == std::string_view::npos || text[end] == '\n') in_.reject("the string has no closing quote");
    in_.advance(end + 1);
    return Term::string(std::string(text.substr(1, end - 1)));
  }

  Scanner& in_;
};

/// Throws an Error that gives the column.
inline Expression parse_expression(std::string_view text) {
  Scanner scanner(text);
  Expression expression = ExpressionParser(scanner).whole();
  if (!scanner.at_end()) scanner.miss(scanner.sees("=") ? "'=='" : "an operator or the end");
  return expression;
}

}  // namespace opmap::detail::described
