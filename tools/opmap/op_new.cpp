// `opmap op new`

#include <filesystem>
#include <map>
#include <set>

#include "commands.hpp"
#include "descriptions.hpp"
#include "opmap/describe/detail/words.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/onnx/detail/output_folder.hpp"
#include "opmap/ops/detail/standard_descriptors.hpp"
#include "output.hpp"

namespace opmap::command {
namespace {

using detail::cat, detail::join, detail::printable;

std::string json_text(const std::string& text) {
  return Json(text).dump(-1, ' ', true, Json::error_handler_t::replace);
}

/// A first description, from all of a model's nodes of one op. What they cannot tell is left as comments.
class FirstDescription {
 public:
  explicit FirstDescription(const std::vector<AnyNode>& nodes) : nodes_(nodes), op_(*nodes[0].opaque()) {}

  [[nodiscard]] std::string text(int opset) const {
    const Strings inputs = port_names(true);
    const Strings outputs = port_names(false);
    return cat("// From ", nodes_.size(), nodes_.size() == 1 ? " node" : " nodes", ", such as ", nodes_[0].label(),
               ". The lines in comments are only examples.\n{\n  \"format\": 1,\n  \"domain\": ", json_text(op_.domain),
               ",\n  \"name\": ", json_text(op_.name), ",\n  \"version\": ", version(), ",\n  \"inputs\": [\n",
               ports(true), "  ],\n  \"outputs\": [\n", ports(false), "  ],\n", attributes(),
               "  \"opset\": ", std::max(opset, 9), ",\n  // What it computes, in ONNX's text syntax:\n",
               "  // \"decomposition\": [\"", join(outputs), " = SomeOp(", join(inputs), ")\"],\n",
               "  // Results from the op's own implementation, which alone can verify the decomposition:\n",
               "  // \"tests\": [{\"inputs\": {\"", inputs.empty() ? "x" : inputs[0], "\": [1, 2]}, \"outputs\": {\"",
               outputs[0], "\": [3, 4]}}],\n}\n");
  }

 private:
  /// A description also binds later versions than its own, which is at most 255.
  [[nodiscard]] std::int64_t version() const {
    return op_.domain.empty() ? 1 : std::min<std::int64_t>(op_.version, 255);
  }

  [[nodiscard]] bool has_attribute(const std::string& name) const {
    return std::any_of(nodes_.begin(), nodes_.end(),
                       [&](const AnyNode& node) { return find_attribute(node.opaque()->attributes, name) != nullptr; });
  }

  /// A schema has room for so many ports. Beyond them the last is variadic.
  static std::size_t most_ports(bool of_inputs) { return of_inputs ? 16 : 8; }

  [[nodiscard]] std::size_t most_values(bool of_inputs) const {
    std::size_t count = 0;
    for (const AnyNode& node : nodes_) count = std::max(count, of_inputs ? node.input_count() : node.output_count());
    return count;
  }

  [[nodiscard]] Strings port_names(bool of_inputs) const {
    const std::size_t count = std::min(most_values(of_inputs), most_ports(of_inputs));
    Strings names;
    for (std::size_t k = 0; k < count; ++k) {
      names.push_back(cat(of_inputs ? 'x' : 'y', count > 1 ? cat(k) : ""));
      while (has_attribute(names.back())) names.back() += '_';
    }
    return names;
  }

  [[nodiscard]] std::string ports(bool of_inputs) const {
    const Strings names = port_names(of_inputs);
    const Strings inputs = port_names(true);
    std::string lines;
    for (std::size_t k = 0; k < names.size(); ++k) {
      std::set<std::string> dtypes;
      std::set<std::string> types;
      bool is_optional = false;
      for (const AnyNode& node : nodes_) {
        const Value value = of_inputs ? node.input(k) : node.output(k);
        is_optional = is_optional || !value;
        if (!value || value.dtype() == DType::unknown) continue;
        dtypes.insert(cat('"', value.dtype(), '"'));
        if (types.size() < 3) types.insert(cat(value.is_constant() ? "constant " : "", value.type()));
      }
      const bool is_variadic = k + 1 == names.size() && most_values(of_inputs) > names.size();
      lines += cat("    {\"name\": \"", names[k], '"',
                   is_variadic   ? R"(, "arity": "variadic")"
                   : is_optional ? R"(, "arity": "optional")"
                                 : "",
                   dtypes.empty() || is_variadic ? "" : cat(", \"dtypes\": [", join(dtypes), "]"),
                   of_inputs || inputs.empty() ? "" : cat(" /* , \"shape\": \"", inputs[0], ".shape\" */"), "},",
                   types.empty() || !of_inputs ? "" : "  // " + printable(join(types)), "\n");
    }
    return lines;
  }

  [[nodiscard]] std::string attributes() const {
    std::map<std::string, std::vector<const AttributeValue*>> seen;
    for (const AnyNode& node : nodes_) {
      for (const auto& [name, value] : node.opaque()->attributes) seen[name].push_back(&value);
    }
    std::string lines;
    for (const auto& [name, values] : seen) {
      std::set<std::string> shown;
      for (const AttributeValue* value : values) {
        if (shown.size() < 3) shown.insert(detail::show(*value).substr(0, 60));
      }
      lines += cat("    ", json_text(name), ": {\"type\": \"", kind_of(*values[0]), '"',
                   values.size() == nodes_.size() ? ", \"required\": true},  // " : "},  // give its \"default\"; ",
                   printable(join(shown)), "\n");
    }
    return lines.empty() ? "" : "  \"attributes\": {\n" + lines + "  },\n";
  }

  const std::vector<AnyNode>& nodes_;
  const OpaqueOp& op_;
};

/// Empty if a description can hold the node.
std::string why_indescribable(const AnyNode& node) {
  const OpaqueOp& op = *node.opaque();
  if (op.domain.empty() && detail::find_standard_descriptor(op.name) != nullptr)
    return "it is a standard op: " + op.why;
  if (!op.domain.empty() && op.version < 1) return cat("its domain has the version ", op.version);
  if (node.body_count() > 0) return "it has a subgraph";
  if (node.output_count() == 0) return "it has no output";
  for (const auto& [name, value] : op.attributes) {
    if (kind_of(value) >= AttributeKind::tensors)
      return cat("its attribute ", detail::quote(name), " is of a rare type");
  }
  return {};
}

/// Whatever a model calls its op, the file stays in its folder. `taken` has the names so far in lower case, since
/// some file systems ignore the case.
std::string file_name_for(const OpaqueOp& op, std::set<std::string>& taken) {
  std::string name = (op.domain.empty() ? op.name : op.domain + "." + op.name).substr(0, 200);
  for (char& sign : name) {
    const bool is_plain = (sign >= '0' && sign <= '9') || (sign >= 'a' && sign <= 'z') || (sign >= 'A' && sign <= 'Z');
    if (!is_plain && ((sign != '.' && sign != '-') || &sign == name.data())) sign = '_';
  }
  std::string lower = name;
  std::transform(lower.begin(), lower.end(), lower.begin(), detail::to_lower);
  std::string suffix;
  for (int count = 2; !taken.insert(lower + suffix).second; ++count) suffix = cat('_', count);
  return name + suffix + ".json";
}

}  // namespace

ExitStatus execute(const OpNew& command) {
  const Graph<> graph = load_bound(command.model, command.op_descriptions, command.caps);
  std::map<std::string, std::vector<AnyNode>> unknown;
  detail::for_each_node_in(detail::Access::store(graph), [&](const AnyNode& node) {
    if (node.opaque() != nullptr) unknown[node.op_name()].push_back(node);
  });
  Json list = Json::array();
  Table rows;
  bool has_skipped = false;
  std::set<std::string> taken;
  for (const auto& [op, nodes] : unknown) {
    const std::filesystem::path file = std::filesystem::path(command.out) / file_name_for(*nodes[0].opaque(), taken);
    std::string obstacle = detail::wire::is_taken(file) ? detail::quote(file.string()) + " exists already" : "";
    for (const AnyNode& node : nodes) {
      if (obstacle.empty()) obstacle = why_indescribable(node);
    }
    if (obstacle.empty()) {
      detail::wire::make_folder(command.out);
      detail::wire::write_text_file(file, FirstDescription(nodes).text(detail::module_of(graph).opset));
    }
    has_skipped = has_skipped || !obstacle.empty();
    list.push_back({{"op", op},
                    {"nodes", nodes.size()},
                    {obstacle.empty() ? "file" : "skipped", obstacle.empty() ? file.string() : obstacle}});
    rows.push_back({printable(op), obstacle.empty() ? "wrote " + printable(file.string()) : "skipped: " + obstacle});
  }
  if (command.json)
    print_json({{"ops", list}});
  else
    rows.empty() ? print("the model has no unknown op\n") : print_table(rows);
  return has_skipped ? refused : done;
}

}  // namespace opmap::command
