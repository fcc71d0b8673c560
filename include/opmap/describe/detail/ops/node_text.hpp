#pragma once

// Nodes in ONNX's text syntax. Beyond that, an input may be a number, a list or an @name.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/describe/detail/ops/expression.hpp"
#include "opmap/describe/detail/words.hpp"

namespace opmap::detail::described {

/// Nodes hold graphs. They are nested so that their default initializers see a complete TextGraph.
struct TextGraph {
  /// With neither a name nor a value, it is a gap.
  struct Input {
    Position at{};
    std::string name{};
    std::optional<Expression> value{};
  };

  struct Attribute {
    std::string name{};
    bool is_float = false;  ///< As declared.
    std::optional<Expression> value{};
    std::vector<TextGraph> graph{};  ///< One, if it has no value.
  };

  struct Node {
    Position at{};
    Strings outputs{};
    std::string domain{};
    std::string op{};
    std::vector<Attribute> attributes{};
    std::vector<Input> inputs{};
  };

  std::vector<std::pair<std::string, DType>> inputs{};
  Strings outputs{};
  std::vector<Node> nodes{};
};

using TextNode = TextGraph::Node;

class NodeParser {
 public:
  explicit NodeParser(Scanner& scanner) : in_(scanner) {}

  /// Up to the end of the text or of a subgraph.
  std::vector<TextNode> nodes() {
    std::vector<TextNode> all;
    while (!in_.at_end() && !in_.sees("}")) {
      all.push_back(node());
      in_.take(";");
    }
    return all;
  }

 private:
  TextNode node() {
    if (in_.take("[")) in_.word("the name of a node"), in_.expect("]");
    TextNode read{.at = in_.position()};
    do {
      const bool is_gap = in_.sees(",") || (in_.sees("=") && !read.outputs.empty());
      read.outputs.push_back(is_gap ? std::string() : in_.word("the name of a result"));
    } while (in_.take(","));
    in_.expect("=");
    read.op = in_.word("an op");
    while (in_.take(".") || in_.take("::"))
      read.domain += (read.domain.empty() ? "" : ".") + std::exchange(read.op, in_.word("an op"));
    if (read.domain == "ai.onnx") read.domain.clear();
    attributes(read);
    in_.expect("(");
    in_.list_until(")", [&] { read.inputs.push_back(input()); });
    attributes(read);
    return read;
  }

  TextGraph::Input input() {
    TextGraph::Input read{.at = in_.position()};
    const std::string_view word = in_.next_word();
    if (in_.sees(",") || in_.take("\"\"") || in_.take("''")) return read;
    if (word.empty() || word == "true" || word == "false" || word == "inf" || word == "nan")
      read.value = ExpressionParser(in_).operand();
    else
      read.name = in_.word("an input");
    if (in_.sees("(") || in_.sees("<")) in_.reject("ops do not nest; give the inner one a line and a name of its own");
    return read;
  }

  void attributes(TextNode& owner) {
    if (!in_.take("<")) return;
    in_.list_until(">", [&] {
      const auto is_same = [&](const TextGraph::Attribute& other) { return other.name == in_.next_word(); };
      if (any_of(owner.attributes, is_same)) in_.reject(cat("the attribute ", quote(in_.next_word()), " stands twice"));
      owner.attributes.push_back(attribute());
    });
  }

  TextGraph::Attribute attribute() {
    TextGraph::Attribute read{.name = in_.word("the name of an attribute")};
    if (in_.take(":")) read.is_float = in_.word("the type of an attribute").starts_with("float");
    in_.expect("=");
    Scanner ahead = in_;
    const std::string_view word = ahead.next_word();
    ahead.advance(word.size());
    if (!word.empty() && ahead.sees("("))
      read.graph.push_back(in_.nested([&] { return graph(); }));
    else if (find_dtype(word) && !ahead.sees(",") && !ahead.sees(">"))
      read.value = tensor();
    else
      read.value = ExpressionParser(in_).operand();
    return read;
  }

  Term number() {
    const Position at = in_.position();
    Expression read = ExpressionParser(in_).operand();
    if (!read.value.is_number() || !read.value.is_static()) throw_invalid(at, ": expected a number");
    return std::move(read.value);
  }

  /// float[2] {1, 2}
  Expression tensor() {
    const Position at = in_.position();
    const DType dtype = parse_dtype(in_.word("a dtype"));
    std::vector<Term> sizes;
    std::vector<Term> elements;
    if (in_.take("[")) in_.list_until("]", [&] { sizes.push_back(number()); });
    in_.advance(in_.next_word().size());  // its name
    in_.take("=");
    in_.expect("{");
    in_.list_until("}", [&] { elements.push_back(number()); });
    try {
      const Tensor read = constant_of(dtype, *static_sizes(Term::list(sizes).as_shape()), elements);
      return {.at = at, .value = Term::tensor(Type(read), read)};
    } catch (const Error& error) {
      throw_invalid(at, ": ", error.what());
    }
  }

  /// `x`, or `float[N] x`. Shapes are inferred, so those that are declared are passed over.
  std::pair<std::string, DType> declaration() {
    const Position at = in_.position();
    std::string first = in_.word("a name");
    if (in_.sees(",") || in_.sees(")")) return {std::move(first), DType::unknown};
    const auto dtype = find_dtype(first);
    if (!dtype) throw_invalid(at, ": expected a tensor's dtype, not ", quote(first));
    if (in_.take("[")) {
      in_.list_until("]", [&] {
        if (!in_.take("?")) ExpressionParser(in_).operand();
      });
    }
    return {in_.word("a name"), *dtype};
  }

  /// name (inputs) => (outputs) { nodes }
  TextGraph graph() {
    TextGraph read;
    in_.word("the name of a graph");
    in_.expect("(");
    in_.list_until(")", [&] { read.inputs.push_back(declaration()); });
    in_.expect("=>");
    in_.expect("(");
    in_.list_until(")", [&] { read.outputs.push_back(declaration().first); });
    in_.expect("{");
    read.nodes = nodes();
    in_.expect("}");
    return read;
  }

  Scanner& in_;
};

/// Throws an Error that gives the line and the column.
inline std::vector<TextNode> parse_nodes(std::string_view text, std::size_t first_line = 1) {
  Scanner scanner(text, first_line);
  std::vector<TextNode> nodes = NodeParser(scanner).nodes();
  if (!scanner.at_end()) scanner.miss("a node");
  return nodes;
}

}  // namespace opmap::detail::described
