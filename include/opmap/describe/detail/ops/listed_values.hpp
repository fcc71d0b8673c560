#pragma once

// Finds comparisons of an attribute with a value that it cannot have.

#include <string>

#include "opmap/core/lists.hpp"
#include "opmap/describe/detail/ops/description.hpp"
#include "opmap/describe/detail/ops/interpreter.hpp"

namespace opmap::detail::described {

/// `other` is what `subject` is compared with, or a list of such.
inline void require_listed_value(const DescribedAttribute& subject, const Expression& other) {
  if (other.kind == Expression::Kind::list) {
    for (const Expression& item : other.parts) require_listed_value(subject, item);
  }
  if (other.kind != Expression::Kind::literal || subject.is_dtype) return;
  if (!other.value.is(Term::Kind::text) && !other.value.is_number()) return;
  const AttributeValue value = attribute_of(other.value, subject.kind == AttributeKind::real);
  Strings listed;
  for (const AttributeValue& choice : subject.choices) {
    if (choice == value || kind_of(choice) != kind_of(value)) return;
    listed.push_back(show(choice));
  }
  if (!listed.empty())
    throw_invalid(other.at, ": ", quote(subject.name), " is never ", show(value), "; its values are ", join(listed));
}

/// `locals` are the names that comprehensions have taken.
inline void check_comparisons(const Description& op, const Expression& expression, Strings locals = {}) {
  using Kind = Expression::Kind;
  const std::string& word = expression.word;
  if (expression.kind == Kind::comprehension) locals.push_back(word);
  for (const Expression& part : expression.parts) check_comparisons(op, part, locals);
  if (expression.kind != Kind::operation || (word != "==" && word != "!=" && word != "in")) return;
  for (std::size_t side = 0; side < (word == "in" ? 1U : 2U); ++side) {
    const Expression& name = expression.parts[side];
    if (name.kind != Kind::name || count_of(locals, name.word) > 0) continue;
    if (const auto position = position_by_name(op.attributes, name.word))
      require_listed_value(op.attributes[*position], expression.parts[1 - side]);
  }
}

inline void check_listed_values(const Description& op) {
  const auto check = [&](const std::string& key, const Expression& expression) {
    at_place(printable(key), [&] { check_comparisons(op, expression); });
  };
  for (const auto& entry : op.lets) check(entry.second.key, entry.second.expression);
  for (const Formula& constraint : op.constraints) check(constraint.key, constraint.expression);
  for (const DescribedPort& output : op.outputs) {
    if (output.dtype) check(output.dtype->key, output.dtype->expression);
    if (output.shape) check(output.shape->key, output.shape->expression);
  }
  for_each_passage(op.decomposition, [&](const Passage& passage) {
    if (passage.condition) check(passage.condition->key, passage.condition->expression);
    for_each_text_node(passage.nodes, [&](const TextNode& node) {
      for (const TextGraph::Attribute& attribute : node.attributes) {
        if (attribute.value) check(passage.key, *attribute.value);
      }
      for (const TextGraph::Input& input : node.inputs) {
        if (input.value) check(passage.key, *input.value);
      }
    });
  });
}

}  // namespace opmap::detail::described
