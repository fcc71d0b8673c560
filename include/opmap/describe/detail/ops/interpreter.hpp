#pragma once

// Checks the names in an expression, and works it out.

#include <functional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/describe/detail/ops/builtins.hpp"
#include "opmap/describe/detail/ops/expression.hpp"

namespace opmap::detail::described {

/// Calls `action()`, and says in its errors where they arose.
template <class Place, class Action>
auto at_place(const Place& place, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw error.within(cat(place));
  }
}

/// Throws on a name, member or function that does not exist. Names of dtypes become literals.
/// Adds those of `names` that it meets to `used`.
inline void resolve_names(Expression& expression, const Strings& names, std::set<std::string>& used) {
  using Kind = Expression::Kind;
  const std::string& word = expression.word;
  at_place(expression.at, [&] {
    const Strings members{"shape", "rank", "size", "dtype", "values"};
    if (expression.kind == Kind::call) find_builtin(word, expression.parts.size());
    if (expression.kind == Kind::member && count_of(members, word) == 0)
      throw_invalid(no_such_word("member", word, members));
    if (expression.kind != Kind::name) return;
    if (count_of(names, word) > 0) return static_cast<void>(used.insert(word));
    const auto dtype = find_dtype(word);
    if (!dtype) throw_invalid(no_such_word("name", word, names));
    expression.kind = Kind::literal;
    expression.value = Term::dtype(*dtype);
  });
  if (expression.kind != Kind::comprehension) {
    for (Expression& part : expression.parts) resolve_names(part, names, used);
    return;
  }
  resolve_names(expression.parts[1], names, used);
  Strings inner = names;
  inner.push_back(word);
  std::set<std::string> used_inside;
  resolve_names(expression.parts[0], inner, used_inside);
  resolve_names(expression.parts[2], inner, used_inside);
  used_inside.erase(word);
  used.merge(used_inside);
}

class Interpreter {
 public:
  using LookUp = std::function<Term(const std::string& name)>;

  Interpreter(Symbols& symbols, LookUp look_up) : symbols_(symbols), look_up_(std::move(look_up)) {}

  /// The names in `expression` must be resolved. `look_up` may call this again.
  Term run(const Expression& expression) {
    std::vector<std::pair<std::string_view, Term>> locals;
    return value_of(expression, locals);
  }

  /// Of `n or 4` the truth may be known where the value is not.
  Truth test(const Expression& expression) {
    Locals locals;
    return truth(expression, locals);
  }

 private:
  using Kind = Expression::Kind;
  using Locals = std::vector<std::pair<std::string_view, Term>>;

  static constexpr std::size_t max_work = 200'000;
  static constexpr int max_depth = 4 * Scanner::max_depth;

  static std::size_t weight_of(const Term& term) {
    std::size_t weight = 1 + (term.text.size() / 16);
    for (const Term& item : term.items) weight += weight_of(item);
    return weight;
  }

  void spend(std::size_t work, Position at) {
    work_ += work;
    if (work_ > max_work) throw_invalid(at, ": it takes too long to work out");
  }

  Term value_of(const Expression& expression, Locals& locals) {
    if (++depth_ > max_depth) throw_invalid(expression.at, ": its names lead more than ", max_depth, " levels deep");
    Term result = work_out(expression, locals);
    --depth_;
    spend(weight_of(result), expression.at);
    return result;
  }

  static bool is_logical(const Expression& expression) {
    const std::string& word = expression.word;
    return expression.kind == Kind::operation && (word == "and" || word == "or" || word == "not");
  }

  /// Whether its form shows that it gives only true or false.
  static bool is_condition(const Expression& expression) {
    if (is_logical(expression) && expression.word != "not")
      return is_condition(expression.parts[0]) && is_condition(expression.parts[1]);
    const Strings words{"not", "==", "!=", "<", "<=", ">", ">=", "in", "all", "any", "has", "known"};
    return (expression.kind == Kind::operation || expression.kind == Kind::call) &&
           count_of(words, expression.word) > 0;
  }

  Truth truth(const Expression& expression, Locals& locals) {
    if (is_logical(expression)) {
      // It counts as a level, since a name below it may lead to another such expression.
      ++depth_;
      const Truth decided = decide(expression, locals);
      --depth_;
      return decided;
    }
    const Term term = value_of(expression, locals);
    return at_place(expression.at, [&] { return truth_of(symbols_, term); });
  }

  /// For what may never be asked for when the model runs, and so is no fault.
  Term perhaps(const Expression& expression, const Locals& locals) {
    const int depth = depth_;
    try {
      Locals copy = locals;
      return value_of(expression, copy);
    } catch (const Error&) {
      if (work_ > max_work) throw;
      depth_ = depth;
      spend(100, expression.at);
      return {};
    }
  }

  Term work_out(const Expression& expression, Locals& locals) {
    if (expression.kind == Kind::literal) return expression.value;
    if (expression.kind == Kind::choice) return choose(expression, locals);
    if (expression.kind == Kind::comprehension) return collect(expression, locals);
    if (expression.kind == Kind::name) {
      for (std::size_t k = locals.size(); k-- > 0;) {
        if (locals[k].first == expression.word) return locals[k].second;
      }
      return look_up_(expression.word);
    }
    if (is_logical(expression))
      return expression.word == "not" ? Term::truth(decide(expression, locals)) : deciding_operand(expression, locals);
    Terms parts;
    for (const Expression& part : expression.parts) parts.push_back(value_of(part, locals));
    return at_place(expression.at, [&] { return combine_parts(expression, std::move(parts)); });
  }

  Term combine_parts(const Expression& expression, Terms parts) {
    switch (expression.kind) {
      case Kind::list: return Term::list(std::move(parts));
      case Kind::member: return member_of(parts[0], expression.word);
      case Kind::element: return element_of(parts[0], parts[1]);
      case Kind::slice: return slice_of(parts[0], parts[1], parts[2]);
      case Kind::operation: return operate(symbols_, expression.word, parts[0], parts[1]);
      default: break;
    }
    const Builtin& builtin = find_builtin(expression.word, parts.size());
    const bool is_blind = any_of(parts, [](const Term& part) { return part.is_unknown(); });
    return is_blind && !builtin.takes_unknowns ? Term() : builtin.apply(symbols_, parts);
  }

  Truth decide(const Expression& expression, Locals& locals) {
    const Truth first = truth(expression.parts[0], locals);
    if (expression.word == "not") return denied(first);
    const bool is_or = expression.word == "or";
    if (first) return *first == is_or ? first : truth(expression.parts[1], locals);
    const Term second = perhaps(expression.parts[1], locals);
    return at_place(expression.at, [&] { return truth_of(symbols_, second); }) == is_or ? Truth(is_or) : Truth();
  }

  /// As in Python, `and` and `or` give one of their operands.
  Term deciding_operand(const Expression& expression, Locals& locals) {
    const bool is_or = expression.word == "or";
    Term first = value_of(expression.parts[0], locals);
    if (const Truth is_true = at_place(expression.parts[0].at, [&] { return truth_of(symbols_, first); })) {
      if (*is_true == is_or) return first;
      return value_of(expression.parts[1], locals);
    }
    const Term if_first = !is_or ? Term::integer(0) : is_condition(expression.parts[0]) ? Term::integer(1) : first;
    return common_term(if_first, perhaps(expression.parts[1], locals));
  }

  Term choose(const Expression& expression, Locals& locals) {
    if (const Truth condition = truth(expression.parts[1], locals))
      return value_of(expression.parts[*condition ? 0 : 2], locals);
    const Term first = perhaps(expression.parts[0], locals);
    return common_term(first, perhaps(expression.parts[2], locals));
  }

  Term collect(const Expression& expression, Locals& locals) {
    const Term source = value_of(expression.parts[1], locals);
    if (source.is_unknown()) return {};
    at_place(expression.at, [&] { source.require(source.is(Term::Kind::list), "a list"); });
    Terms items;
    for (const Term& item : source.items) {
      locals.emplace_back(expression.word, item);
      const Truth is_taken = truth(expression.parts[2], locals);
      if (is_taken == true) items.push_back(value_of(expression.parts[0], locals));
      locals.pop_back();
      if (!is_taken) return {};
    }
    return Term::list(std::move(items));
  }

  Symbols& symbols_;
  LookUp look_up_;
  std::size_t work_ = 0;
  int depth_ = 0;
};

}  // namespace opmap::detail::described
