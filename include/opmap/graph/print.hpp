#pragma once

#include <set>
#include <string>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/detail/infer_types.hpp"

namespace opmap {
namespace detail {

/// "Conv<group=2>": the op with the attributes that are not its defaults.
inline std::string show_op(const AnyNode& node) {
  const std::vector<Field> fields = fields_of(*Access::data(node).descriptor, Access::data(node).op.get());
  Strings attributes;
  for (const Attribute& attribute : changed_attributes(node)) {
    std::string shown = show(attribute.value);
    for (const Field& field : fields) {
      if (field.name == attribute.name) shown = field.codec->show(attribute.value);
    }
    attributes.push_back(printable(attribute.name) + "=" + shown);
  }
  const std::string name = printable(node.opaque() != nullptr ? node.op_name() : std::string(node.schema().name));
  return attributes.empty() ? name : name + "<" + join(attributes) + ">";
}

class Printer {
 public:
  /// `captured` are the names of the values that the graph's captures stand for.
  void print(const Graph<>& graph, const Strings& captured, const std::string& indent) {
    Strings names(graph.value_limit());
    const auto define = [&](Value value) {
      return value ? (names[value.id()] = unique_name(value)) + ": " + to_string(value.type()) : "_";
    };
    const auto cite = [&](Value value) {
      if (!value) return std::string("_");
      return value.is_constant() ? to_string(value.constant()) : names[value.id()];
    };
    const auto list = [](const Values& values, const auto& show_value) {
      Strings parts;
      for (const Value value : values) parts.push_back(show_value(value));
      return parts;
    };

    const Values captures = graph.captures();
    for (std::size_t k = 0; k < captured.size(); ++k) names[captures[k].id()] = captured[k];
    text += "(" + join(list(graph.inputs(), define)) + ") {\n";
    for (const AnyNode& node : graph.nodes()) {
      text += cat(indent, "  ", join(list(node.outputs(), define)), " = ", show_op(node), "(",
                  join(list(node.inputs(), cite)), ")");
      for (std::size_t k = 0; k < node.body_count(); ++k) {
        text += " " + printable(Access::data(node).bodies[k].name);
        print(node.body(k), list(node.captured_by(k), cite), indent + "  ");
      }
      text += '\n';
    }
    Strings outputs;
    for (const auto& [name, value] : graph.outputs()) {
      const std::string shown = printable(name);
      outputs.push_back(name.empty() || shown == cite(value) ? cite(value) : shown + " = " + cite(value));
    }
    text += cat(indent, "  return ", join(outputs), "\n", indent, "}");
  }

  std::string text;

 private:
  std::string unique_name(Value value) {
    std::string name = printable(value.name());
    while (name.empty() || !taken_.insert(name).second) name = cat(printable(value.name()), '%', count_++);
    return name;
  }

  std::set<std::string> taken_;
  std::size_t count_ = 0;
};

}  // namespace detail

/// One line for each node, with its result types, the attributes that are not defaults, and small constants.
template <class Ops>
std::string to_string(const Graph<Ops>& graph) {
  Strings captured;
  for (const Value capture : graph.captures()) captured.push_back(detail::printable(capture.name()));
  detail::Printer printer;
  printer.print(graph, captured, "");
  return "graph" + printer.text + "\n";
}

}  // namespace opmap
