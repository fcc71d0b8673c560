#pragma once

// The functions that expressions may call.

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>
#include <vector>

#include "opmap/describe/detail/ops/operations.hpp"

namespace opmap::detail::described {

using Terms = std::vector<Term>;

namespace builtins {

/// `min(a, b)` and `min([a, b])` are the same.
inline Terms spread(const Terms& given) { return given.size() == 1 ? given[0].as_list() : given; }

inline Term fold_terms(const Terms& given, std::string_view sign, std::int64_t start) {
  Term result = Term::integer(start);
  for (const Term& item : given[0].as_list()) result = arithmetic_on(sign, result, item);
  return result;
}

inline Term extreme(const Terms& given, bool is_least) {
  const Terms items = spread(given);
  if (items.empty()) throw_invalid("the list is empty");
  Term result = items[0];
  for (const Term& item : items) {
    const auto x = result.as_number();
    const auto y = item.as_number();
    if (result.is(Term::Kind::integer) && item.is(Term::Kind::integer))
      result.size = is_least ? min(result.size, item.size) : max(result.size, item.size);
    else
      result = x && y ? Term::real(is_least ? std::min(*x, *y) : std::max(*x, *y)) : Term();
  }
  return result;
}

inline Term verdict(Symbols& symbols, const Terms& given, bool of_all) {
  Truth result = of_all;
  for (const Term& item : given[0].as_list())
    result = of_all ? all_of_two(result, truth_of(symbols, item)) : any_of_two(result, truth_of(symbols, item));
  return Term::truth(result);
}

inline Term rounded_down(Symbols& /*symbols*/, const Terms& given) {
  if (given[0].is(Term::Kind::integer)) return given[0];
  const double number = std::floor(*given[0].as_number());
  if (!(std::fabs(number) < 9e18)) throw_invalid(number, " is no integer");
  return Term::integer(static_cast<std::int64_t>(number));
}

/// The first form is that of the shape rules, so their sizes compare equal. It needs a positive divisor.
inline Term quotient_rounded_up(Symbols& /*symbols*/, const Terms& given) {
  const Dim a = given[0].as_size();
  const Dim b = given[1].as_size();
  return Term::integer(provably_at_most(Dim(0), b) ? quotient_of(a - 1, b) + 1 : Dim(0) - quotient_of(Dim(0) - a, b));
}

inline Term counting(Symbols& /*symbols*/, const Terms& given) {
  const Dim first = given.size() == 2 ? given[0].as_size() : 0;
  const auto length = (given.back().as_size() - first).constant();
  if (!length) return {};
  Shape numbers(checked_length(*length));
  for (std::size_t k = 0; k < numbers.size(); ++k) numbers[k] = first + k;
  return Term::shape(numbers);
}

inline Shape broadcast_two(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  for (std::size_t k = 1; k <= std::min(a.size(), b.size()); ++k) {
    const Dim& x = a[a.size() - k];
    const Dim& y = b[b.size() - k];
    if (provably_differ(x, y) && provably_differ(x, 1) && provably_differ(y, 1))
      throw_invalid("the shapes ", a, " and ", b, " do not broadcast");
    result[result.size() - k] = broadcast(x, y);
  }
  return result;
}

inline Term broadcast_all(Symbols& /*symbols*/, const Terms& given) {
  Shape result;
  for (const Term& shape : spread(given)) {
    if (shape.is_unknown()) return {};
    result = broadcast_two(result, shape.as_shape());
  }
  return Term::shape(result);
}

inline Term matrix_product(Symbols& symbols, const Terms& given) {
  const Shape a = given[0].as_shape();
  const Shape b = given[1].as_shape();
  const auto batch_end = [](const Shape& shape) {
    return shape.end() - std::min<std::ptrdiff_t>(std::ssize(shape), 2);
  };
  if (a.empty() || b.empty() || symbols.differ(a.back(), *batch_end(b)))
    throw_invalid("the shapes ", a, " and ", b, " have no matrix product");
  Shape result = broadcast_two(Shape(a.begin(), batch_end(a)), Shape(b.begin(), batch_end(b)));
  if (a.size() > 1) result.push_back(*batch_end(a));
  if (b.size() > 1) result.push_back(b.back());
  return Term::shape(result);
}

/// conv_size(size, kernel, stride = 1, padding of both ends together = 0, dilation = 1)
inline Term window_count(Symbols& /*symbols*/, const Terms& given) {
  const auto at = [&](std::size_t k, int usual) { return k < given.size() ? given[k].as_size() : Dim(usual); };
  return Term::integer(quotient_of(at(0, 0) + at(3, 0) - ((at(1, 1) - 1) * at(4, 1)) - 1, at(2, 1)) + 1);
}

/// reduce(shape, axes, keepdims)
inline Term reduced(Symbols& symbols, const Terms& given) {
  const Terms& sizes = given[0].as_list();
  const auto axes = static_sizes(given[1].is_number() ? Shape{given[1].as_size()} : given[1].as_shape());
  const Truth keeps = truth_of(symbols, given[2]);
  if (!axes || !keeps) return {};
  std::vector<bool> is_reduced(sizes.size());
  for (const std::int64_t axis : *axes) is_reduced[index_in(axis, sizes.size())] = true;
  Shape result;
  for (std::size_t k = 0; k < sizes.size(); ++k) {
    if (!is_reduced[k] || *keeps) result.push_back(is_reduced[k] ? 1 : sizes[k].as_size());
  }
  return Term::shape(result);
}

inline Term permuted(Symbols& /*symbols*/, const Terms& given) {
  Shape result;
  for (const Term& axis : given[1].as_list()) result.push_back(element_of(given[0], axis).as_size());
  return Term::shape(result);
}

/// A size that depends on the data.
inline Term some_size(Symbols& symbols, const Terms& given) {
  const Dim at_least = symbols.fresh() + given[0].as_size();
  return Term::integer(given.size() == 2 ? min(at_least, given[1].as_size()) : at_least);
}

}  // namespace builtins

struct Builtin {
  std::string_view name;
  std::size_t fewest;
  std::size_t most;
  Term (*apply)(Symbols& symbols, const Terms& given);
  bool takes_unknowns = false;  ///< Otherwise an unknown argument makes the result unknown.
};

inline constexpr std::array<Builtin, 19> builtin_table{{
    {"all", 1, 1, [](Symbols& symbols, const Terms& given) { return builtins::verdict(symbols, given, true); }},
    {"any", 1, 1, [](Symbols& symbols, const Terms& given) { return builtins::verdict(symbols, given, false); }},
    {"at_least", 1, 1, &builtins::some_size},
    {"between", 2, 2, &builtins::some_size},
    {"broadcast", 1, 16, &builtins::broadcast_all},
    {"ceil_div", 2, 2, &builtins::quotient_rounded_up},
    {"conv_size", 2, 5, &builtins::window_count},
    {"floor", 1, 1, &builtins::rounded_down},
    {"has", 1, 1, [](Symbols&, const Terms& given) { return Term::truth(!given[0].is(Term::Kind::none)); }, true},
    {"known", 1, 1, [](Symbols&, const Terms& given) { return Term::truth(given[0].is_static()); }, true},
    {"len", 1, 1, [](Symbols&, const Terms& given) { return Term::integer(given[0].as_list().size()); }},
    {"matmul", 2, 2, &builtins::matrix_product},
    {"max", 1, 16, [](Symbols&, const Terms& given) { return builtins::extreme(given, false); }},
    {"min", 1, 16, [](Symbols&, const Terms& given) { return builtins::extreme(given, true); }},
    {"permute", 2, 2, &builtins::permuted},
    {"product", 1, 1, [](Symbols&, const Terms& given) { return builtins::fold_terms(given, "*", 1); }},
    {"range", 1, 2, &builtins::counting},
    {"reduce", 3, 3, &builtins::reduced},
    {"sum", 1, 1, [](Symbols&, const Terms& given) { return builtins::fold_terms(given, "+", 0); }},
}};

/// Throws if there is none that takes so many arguments.
inline const Builtin& find_builtin(std::string_view name, std::size_t argument_count) {
  for (const Builtin& builtin : builtin_table) {
    if (builtin.name != name) continue;
    if (argument_count >= builtin.fewest && argument_count <= builtin.most) return builtin;
    throw_invalid(name, " takes ", builtin.fewest, builtin.most > builtin.fewest ? cat(" to ", builtin.most) : "",
                  builtin.most > 1 ? " arguments" : " argument", ", not ", argument_count);
  }
  if (name == "rank" || name == "shape" || name == "dtype") throw_invalid("write x.", name, " for ", name, "(x)");
  Strings names;
  for (const Builtin& builtin : builtin_table) names.emplace_back(builtin.name);
  throw_invalid(no_such_word("function", name, names));
}

}  // namespace opmap::detail::described
