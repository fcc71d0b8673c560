#pragma once

// Feeds any text to the parsers of op descriptions. They may throw Error, and must do nothing worse.

#include <set>
#include <string_view>

#include "opmap/describe/detail/ops/interpreter.hpp"
#include "opmap/describe/detail/ops/node_text.hpp"

namespace opmap::fuzz {

/// Works out an expression for a node with inputs and attributes of every kind.
inline detail::described::Term work_out(std::string_view text) {
  using detail::described::Term;
  const Term x = Term::tensor(Type(f32, {Dim::symbol("n"), 6, 8}), {});
  const Term w = Term::tensor(Type(f32, {8, 4}), {});
  const Tensor sizes = Tensor::list({2, 3});
  const std::vector<std::pair<std::string, Term>> known{{"x", x},
                                                        {"w", w},
                                                        {"xs", Term::list({x, x})},
                                                        {"sizes", Term::tensor(Type(sizes), sizes)},
                                                        {"unranked", Term::tensor(Type(f16), {})},
                                                        {"bias", Term::none()},
                                                        {"axis", Term::integer(-1)},
                                                        {"alpha", Term::real(0.1F)},
                                                        {"mode", Term::string("same")}};
  Strings names;
  for (const auto& entry : known) names.push_back(entry.first);
  auto expression = detail::described::parse_expression(text);
  std::set<std::string> used;
  resolve_names(expression, names, used);
  detail::Symbols symbols;
  const auto look_up = [&](const std::string& name) {
    return known[static_cast<std::size_t>(std::find(names.begin(), names.end(), name) - names.begin())].second;
  };
  return detail::described::Interpreter(symbols, look_up).run(expression);
}

/// Returns how many of the two parsers took the text.
inline int feed(std::string_view text) {
  int taken = 0;
  for (const bool as_nodes : {false, true}) {
    try {
      if (as_nodes)
        detail::described::parse_nodes(text);
      else if (const auto term = work_out(text); term.is_static())
        detail::described::attribute_of(term, false);
      ++taken;
    } catch (const Error&) {
      continue;
    }
  }
  return taken;
}

}  // namespace opmap::fuzz
