#pragma once

#include <string>

#include "opmap/graph/print.hpp"

namespace opmap::detail {

/// A graph as equations that do not depend on the order of its nodes: "t0 = Exp(x); y = Div(t0, ReduceSum(t0, [1]))".
class Structure {
 public:
  explicit Structure(const Graph<>& graph, const Strings& captured = {}, std::string prefix = "t")
      : names_(graph.value_limit()), prefix_(std::move(prefix)) {
    const Values inputs = graph.inputs();
    for (std::size_t k = 0; k < inputs.size(); ++k)
      names_[inputs[k].id()] = inputs[k].name().empty() ? cat("in", k) : inputs[k].name();
    for (std::size_t k = 0; k < captured.size(); ++k) names_[graph.captures()[k].id()] = captured[k];
    for (const auto& [name, value] : graph.outputs()) {
      const std::string expression = show_value(value);
      equations_.push_back(name.empty() ? expression : name + " = " + expression);
    }
  }

  [[nodiscard]] std::string text() const { return join(equations_, "; "); }

 private:
  std::string show_value(Value value) {
    if (!value) return "_";
    if (value.is_constant()) return to_string(value.constant());
    if (!names_[value.id()].empty()) return names_[value.id()];
    const AnyNode node = *value.producer();
    Strings arguments = show_values(node.inputs());
    for (std::size_t k = 0; k < node.body_count(); ++k) {
      arguments.push_back("{" + Structure(node.body(k), show_values(node.captured_by(k)), prefix_ + "t").text() + "}");
    }
    std::string expression = show_op(node) + "(" + join(arguments) + ")";
    if (node.output_count() == 1 && value.use_count() == 1) return expression;
    Strings results;
    for (const Value output : node.outputs())
      results.push_back(output ? names_[output.id()] = cat(prefix_, temporaries_++) : "_");
    equations_.push_back(join(results) + " = " + expression);
    return names_[value.id()];
  }

  Strings show_values(const Values& values) {
    Strings shown;
    for (const Value value : values) shown.push_back(show_value(value));
    return shown;
  }

  Strings names_;
  std::string prefix_;
  Strings equations_;
  std::size_t temporaries_ = 0;
};

}  // namespace opmap::detail
