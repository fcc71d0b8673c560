#pragma once

// A short notation for the contents of files:
//
//     (f32[n,3] x, f32[] k = f32[]{2}) => (y) { w = f32[1]{3}  t, _ = my.Op<axis=1, mode='a'>(x, _, [0,1])  y = Mul(t,
//     w) }
//
// `_` is a gap, a bare list is of i64, `@name` refers to an attribute of a function, and `Op:name` is an overload.

#include <algorithm>
#include <cctype>
#include <string>
#include <string_view>
#include <vector>

#include "opmap/graph/graph.hpp"
#include "opmap/ops/detail/file/bind.hpp"
#include "opmap/ops/detail/file/export.hpp"
#include "opmap/ops/detail/file/import.hpp"

namespace model_text {

using namespace opmap;
using namespace opmap::detail;

class Parser {
 public:
  explicit Parser(std::string_view text) {
    const auto is_punctuation = [](char c) { return std::string_view("()[]{}<>=,@: \n").find(c) != std::string::npos; };
    for (std::size_t at = 0, end = 0; at < text.size(); at = end) {
      for (end = at + 1; end < text.size() && !is_punctuation(text[at]) && !is_punctuation(text[end]);) ++end;
      if (text[at] != ' ' && text[at] != '\n') words_.emplace_back(text.substr(at, end - at));
    }
  }

  FileGraph graph() {
    FileGraph result;
    list("(", ")", [&] {
      result.inputs.push_back(declaration());
      if (skip("=")) result.initializers.push_back({result.inputs.back().name, tensor()});
    });
    expect("=");
    expect(">");
    list("(", ")", [&] { result.outputs.push_back(declaration()); });
    for (expect("{"); !skip("}");) statement(result);
    return result;
  }

  std::vector<FileAttribute> attributes() {
    std::vector<FileAttribute> result;
    if (peek() == "<") list("<", ">", [&] { result.push_back(attribute()); });
    return result;
  }

 private:
  std::string peek(std::size_t ahead = 0) const { return at_ + ahead < words_.size() ? words_[at_ + ahead] : ""; }
  std::string next() { return words_.at(at_++); }
  bool skip(std::string_view word) { return peek() == word && !next().empty(); }
  void expect(std::string_view word) {
    if (!skip(word)) throw std::logic_error(cat("expected ", word, " at ", peek()));
  }

  template <class Element>
  void list(std::string_view open, std::string_view close, const Element& element) {
    for (expect(open); !skip(close); skip(",")) element();
  }

  std::string name() { return skip("_") ? "" : next(); }
  bool at_tensor() const { return peek() == "[" || peek(1) == "["; }

  Type type() {
    const std::string word = next();
    Type result(DType::unknown);
    while (to_string(result.dtype) != word) result.dtype = static_cast<DType>(static_cast<int>(result.dtype) + 1);
    if (peek() != "[") return result;
    result.shape.emplace();
    list("[", "]", [&] {
      const std::string size = next();
      const bool is_number = std::isdigit(size[0]) != 0;
      result.shape->push_back(is_number     ? Dim(std::stoll(size))
                              : size == "?" ? opmap::detail::unnamed_dim(1)
                                            : Dim::symbol(size));
    });
    return result;
  }

  FileValueInfo declaration() {
    const bool is_bare = peek(1) == "," || peek(1) == ")";
    const Type declared = is_bare ? Type() : type();
    return {next(), declared};
  }

  Tensor tensor() {
    std::vector<double> numbers;
    const auto number = [&] { numbers.push_back(std::stod(next())); };
    if (peek() == "[") {
      list("[", "]", number);
      return Tensor::of(i64, {static_cast<std::int64_t>(numbers.size())}, numbers);
    }
    const Type declared = type();
    list("{", "}", number);
    return Tensor::of(declared.dtype, *static_sizes(*declared.shape), numbers);
  }

  FileAttribute attribute() {
    FileAttribute result{.name = next()};
    expect("=");
    const bool is_real = peek(peek() == "[" ? 1 : 0).find('.') != std::string::npos;
    if (skip("@")) {
      result.form = FileAttribute::Form::reference;
      result.reference = next();
    } else if (peek() == "(") {
      result.form = FileAttribute::Form::graph;
      result.graphs.push_back(graph());
    } else if (peek() == "[") {
      Floats reals;
      list("[", "]", [&] { reals.push_back(std::stof(next())); });
      result.value = is_real ? AttributeValue(reals) : AttributeValue(Ints(reals.begin(), reals.end()));
    } else if (at_tensor()) {
      result.value = tensor();
    } else if (const std::string word = next(); word[0] == '\'') {
      result.value = word.substr(1, word.size() - 2);
    } else {
      result.value = is_real ? AttributeValue(std::stof(word)) : AttributeValue(std::int64_t{std::stoll(word)});
    }
    return result;
  }

  void statement(FileGraph& into) {
    FileNode node;
    for (; !skip("="); skip(",")) node.outputs.push_back(name());
    if (at_tensor()) return into.initializers.push_back({node.outputs[0], tensor()});
    const std::string op = next();
    const std::size_t dot = op.rfind('.');
    node.domain = dot == std::string::npos ? "" : op.substr(0, dot);
    node.op_type = op.substr(dot + 1);
    if (skip(":")) node.overload = next();
    node.attributes = attributes();
    list("(", ")", [&] {
      if (!at_tensor()) return node.inputs.push_back(name());
      node.inputs.push_back(cat("literal", at_));
      into.initializers.push_back({node.inputs.back(), tensor()});
    });
    into.nodes.push_back(std::move(node));
  }

  Strings words_;
  std::size_t at_ = 0;
};

inline FileModel model(int opset, std::string_view graph, std::vector<FileFunction> functions = {}) {
  return {10, {{"", opset}, {"my", 1}}, Parser(graph).graph(), std::move(functions)};
}

/// In the domain "my". `text` is a graph, perhaps after the defaults of attributes.
inline FileFunction function(std::string name, std::string_view text, int opset = 18) {
  Parser parser(text);
  FileFunction result{.domain = "my", .name = std::move(name), .attribute_defaults = parser.attributes()};
  const FileGraph body = parser.graph();
  for (const FileValueInfo& input : body.inputs) result.inputs.push_back(input.name);
  for (const FileValueInfo& output : body.outputs) result.outputs.push_back(output.name);
  result.nodes = body.nodes;
  result.opsets = {{"", opset}, {"my", 1}};
  return result;
}

/// The nodes, with attributes by name and the graph's own initializers by value.
inline std::string text(const FileGraph& graph) {
  const auto names = [&](Strings values) {
    for (std::string& value : values) {
      for (const FileTensor& constant : graph.initializers) {
        if (constant.name != value) continue;
        const Tensor& tensor = constant.tensor;
        const bool is_list = tensor.dtype() == i64 && tensor.rank() == 1;
        value = is_list ? cat(tensor.to_vector()) : cat(Type(tensor), '{', join(tensor.to_vector(), ","), '}');
      }
      if (value.empty()) value = "_";
    }
    return join(values);
  };
  Strings lines;
  for (const FileNode& node : graph.nodes) {
    Strings attributes;
    for (const FileAttribute& attribute : node.attributes) {
      const bool is_graph = !attribute.graphs.empty();
      attributes.push_back(attribute.name + "=" +
                           (is_graph ? "{" + text(attribute.graphs[0]) + "}" : show(attribute.value)));
    }
    std::sort(attributes.begin(), attributes.end());
    lines.push_back(cat(names(node.outputs), " = ", node.domain, node.domain.empty() ? "" : ".", node.op_type,
                        attributes.empty() ? "" : "<" + join(attributes) + ">", "(", names(node.inputs), ")"));
  }
  return join(lines, "; ");
}

inline std::string text(const Module& module, std::optional<int> opset = {}) {
  return text(export_model(module, opset).graph);
}

inline std::shared_ptr<Module> bound(FileModel file, const std::vector<const OpDescriptor*>& rows = {}) {
  std::shared_ptr<Module> module = import_model(std::move(file));
  opmap::detail::bind(*module, rows);
  return module;
}

inline std::int64_t opset_of(const FileModel& file) { return file.opsets.at(0).version; }

inline std::string output_type(const Module& module) {
  return to_string(module.main.value(module.main.output(0)).type);
}

}  // namespace model_text
