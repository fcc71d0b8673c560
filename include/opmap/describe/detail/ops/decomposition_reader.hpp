#pragma once

// Reads the expressions of a description, and its decomposition or mapping.

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/describe/detail/ops/json_values.hpp"

namespace opmap::detail::described {

/// Adds the names that it uses to `used`. Any JSON but a string is an expression as it stands.
inline Formula read_formula(const JsonEntry& entry, const Strings& names, std::set<std::string>& used) {
  const auto is_plain = [](const nlohmann::json& item) { return item.is_number() || item.is_boolean(); };
  entry.require(entry->is_string() || is_plain(*entry.operator->()) ||
                    (entry->is_array() && all_of(*entry.operator->(), is_plain)),
                "an expression in a string");
  Formula formula{entry.path(), entry->is_string() ? entry.text() : entry->dump(), {}};
  try {
    formula.expression = parse_expression(formula.text);
    resolve_names(formula.expression, names, used);
  } catch (const Error& error) {
    entry.reject(error.what());
  }
  return formula;
}

class DecompositionReader {
 public:
  /// `names` are those that expressions may use. Adds to `used` those, and the inputs, that play a part.
  DecompositionReader(const Description& op, const Strings& names, std::set<std::string>& used)
      : op_(op), names_(names), used_(used), defined_(names_of(op.inputs)) {}

  std::vector<Passage> read_decomposition(const JsonEntry& entry) {
    std::vector<Passage> passages = read_lines(entry);
    for (const DescribedPort& output : op_.outputs) {
      if (position_by_name(op_.inputs, output.name))
        entry.reject(cat("an input and an output are both named ", quote(output.name), "; rename one"));
      if (!is_defined(output.name)) entry.reject(cat("no line defines the output ", quote(output.name)));
    }
    return passages;
  }

  /// The other op has ONNX's layout, so Transposes go around it.
  std::vector<Passage> read_mapping(const JsonEntry& entry) {
    entry.allow_keys({"op", "inputs", "attributes"});
    const std::string other = entry.at("op").text();
    const std::size_t colons = other.rfind("::");
    TextNode mapped{.domain = colons == std::string::npos ? "" : other.substr(0, colons),
                    .op = other.substr(colons == std::string::npos ? 0 : colons + 2)};
    std::vector<Passage> passages;
    for (const std::string& name : mapped_inputs(entry)) {
      const bool is_moved = !name.empty() && !op_.inputs[*position_by_name(op_.inputs, name)].layout.is_plain();
      if (is_moved) passages.push_back(transposition(entry, op_.inputs[*position_by_name(op_.inputs, name)], true));
      mapped.inputs.push_back({.name = is_moved ? plain_name(name) : name});
      used_.insert(name);
    }
    if (const auto attributes = entry.find("attributes")) {
      for (const JsonEntry& member : attributes->members())
        mapped.attributes.push_back({.name = member.key(), .value = read_formula(member, names_, used_).expression});
    }
    for (const DescribedPort& output : op_.outputs)
      mapped.outputs.push_back(output.layout.is_plain() ? output.name : plain_name(output.name));
    passages.push_back({.key = entry.path(), .nodes = {std::move(mapped)}});
    for (const DescribedPort& output : op_.outputs) {
      if (!output.layout.is_plain()) passages.push_back(transposition(entry, output, false));
    }
    return passages;
  }

 private:
  static std::string plain_name(const std::string& port) { return port + " in ONNX's layout"; }

  [[nodiscard]] Strings mapped_inputs(const JsonEntry& entry) const {
    const auto listed = entry.find("inputs");
    if (!listed) return names_of(op_.inputs);
    Strings inputs;
    for (const JsonEntry& item : items_of(*listed)) {
      if (!item.text().empty()) static_cast<void>(item.position_of("input", item.text(), names_of(op_.inputs)));
      inputs.push_back(item.text());
    }
    return inputs;
  }

  static Passage transposition(const JsonEntry& entry, const DescribedPort& port, bool is_input) {
    if (!port.layout.blocks.empty() || port.layout.batched || port.layout.merged > 0 ||
        port.arity != Port::Arity::required)
      entry.reject(cat("the layout of ", quote(port.name), " needs a decomposition: it is blocked, or not required"));
    Shape perm(port.layout.axes.size());
    for (std::size_t k = 0; k < perm.size(); ++k) {
      const std::size_t axis = port.layout.axes[k];
      perm[is_input ? axis : k] = is_input ? k : axis;
    }
    TextNode move{.outputs = {is_input ? plain_name(port.name) : port.name}, .op = "Transpose"};
    move.attributes.push_back({.name = "perm", .value = Expression{.value = Term::shape(perm)}});
    move.inputs.push_back({.name = is_input ? port.name : plain_name(port.name)});
    return {.key = entry.path(), .nodes = {std::move(move)}};
  }

  [[nodiscard]] bool is_defined(const std::string& name) const { return is_in(defined_, name); }

  /// Strings that follow each other are one text, in which each is a line.
  std::vector<Passage> read_lines(const JsonEntry& entry) {
    std::vector<Passage> passages;
    const std::vector<JsonEntry> lines = entry.elements();
    for (std::size_t next = 0; next < lines.size();) {
      if (lines[next]->is_object()) {
        passages.push_back(read_choice(lines[next++]));
        continue;
      }
      const std::size_t first = next;
      Strings texts;
      while (next < lines.size() && !lines[next]->is_object()) texts.push_back(lines[next++].text());
      try {
        passages.push_back({.key = entry.path(), .nodes = parse_nodes(join(texts, "\n"), first + 1)});
        resolve(passages.back().nodes);
      } catch (const Error& error) {
        entry.reject(error.what());
      }
    }
    return passages;
  }

  Passage read_choice(const JsonEntry& entry) {
    entry.allow_keys({"if", "then", "else"});
    Passage choice{.key = entry.path(), .condition = read_formula(entry.at("if"), names_, used_)};
    Strings before = defined_;
    choice.then = read_lines(entry.at("then"));
    const Strings after_then = std::exchange(defined_, std::move(before));
    if (const auto otherwise = entry.find("else")) choice.otherwise = read_lines(*otherwise);
    for (const std::string& name : after_then) {
      if (!is_defined(name)) defined_.push_back(name);
    }
    return choice;
  }

  void define(const std::string& name, Position at) {
    if (is_defined(name)) throw_invalid(at, ": ", quote(name), " is defined twice");
    if (defined_.size() >= max_values) throw_invalid(at, ": a decomposition has at most ", max_values, " values");
    if (!name.empty()) defined_.push_back(name);
  }

  void use(const std::string& name, Position at) {
    if (!is_defined(name) && count_of(names_, name) > 0)
      throw_invalid(at, ": ", quote(name), " is no tensor; write @", name);
    if (!is_defined(name)) throw_invalid(at, ": ", no_such_word("earlier value", name, defined_));
    if (position_by_name(op_.inputs, name)) used_.insert(name);
  }

  void resolve(std::vector<TextNode>& nodes) {
    for (TextNode& node : nodes) {
      for (TextGraph::Attribute& attribute : node.attributes) {
        if (attribute.value) resolve_names(*attribute.value, names_, used_);
        for (TextGraph& graph : attribute.graph) {
          const std::size_t outer = defined_.size();
          for (const auto& input : graph.inputs) define(input.first, node.at);
          resolve(graph.nodes);
          for (const std::string& output : graph.outputs) use(output, node.at);
          defined_.resize(outer);
        }
      }
      for (TextGraph::Input& input : node.inputs) {
        if (input.value) resolve_names(*input.value, names_, used_);
        if (!input.name.empty()) use(input.name, input.at);
      }
      for (const std::string& output : node.outputs) define(output, node.at);
    }
  }

  static constexpr std::size_t max_values = 4096;

  const Description& op_;
  const Strings& names_;
  std::set<std::string>& used_;
  Strings defined_;
};

}  // namespace opmap::detail::described
