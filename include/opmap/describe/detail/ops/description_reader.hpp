#pragma once

// Reads one description. See docs/custom_ops.md.

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include "opmap/core/lists.hpp"
#include "opmap/describe/detail/layout_names.hpp"
#include "opmap/describe/detail/ops/decomposition_reader.hpp"
#include "opmap/describe/detail/ops/described_op.hpp"
#include "opmap/describe/detail/ops/listed_values.hpp"

namespace opmap::detail::described {

class DescriptionReader {
 public:
  /// A later release reads every format up to its own.
  static constexpr int newest_format = 1;

  /// The other described ops that it names are not yet linked.
  static std::shared_ptr<Description> read(const JsonEntry& root, const std::filesystem::path& path) {
    auto op = std::make_shared<Description>();
    op->path = path;
    op->place = quote(path.string());
    DescriptionReader(*op).read_all(root);
    make_described_op(*op);
    return op;
  }

 private:
  using Names = std::set<std::string>;

  explicit DescriptionReader(Description& op) : op_(op) {}

  void read_all(const JsonEntry& root) {
    read_identity(root);
    const std::vector<JsonEntry> outputs = items_of(root.at("outputs"), 8);
    root.at("outputs").require(!outputs.empty(), "at least one output");
    for (const JsonEntry& input : items_of(root.at("inputs"), 16)) {
      input.allow_keys({"name", "description", "arity", "dtypes", "layout", "ignored"});
      read_port(input, op_.inputs);
      add_name(input, op_.inputs.back().name);
    }
    for (const JsonEntry& output : outputs) {
      output.allow_keys({"name", "description", "arity", "dtypes", "layout", "dtype", "shape"});
      read_port(output, op_.outputs);
    }
    if (const auto rows = root.find("dtype_rows")) read_rows(*rows);
    if (const auto attributes = root.find("attributes")) {
      for (const JsonEntry& attribute : attributes->members()) read_attribute(attribute);
    }
    read_lets(root.find("let"));
    read_rules(root, outputs);
    read_reference(root);
    read_purity(root);
    check_listed_values(op_);
    if (const auto tests = root.find("tests")) {
      for (const JsonEntry& test : items_of(*tests, 256)) op_.tests.push_back(read_test_case(test, op_));
    }
  }

  void read_identity(const JsonEntry& root) {
    const auto format = root.find("format");
    if (format && format->integer(1, 1'000'000) > newest_format)
      format->reject(cat("it needs a newer opmap; this one reads formats up to ", newest_format));
    if (root.find("input_desc")) root.reject("it is in one of Ascend's formats; convert it with `opmap op import`");
    if (root.find("ops") || root.find("extends")) root.reject("it is a profile; pass it with --target");
    root.allow_keys({"$schema", "format", "domain", "name", "version", "description", "inputs", "outputs", "dtype_rows",
                     "attributes", "let", "constraints", "opset", "maps_to", "decomposition", "fuse", "pure", "tests"});
    if (!format) root.reject(cat(R"(it needs "format": )", newest_format));
    op_.domain = root.at("domain").text();
    if (op_.domain == "ai.onnx") op_.domain.clear();
    root.at("domain").require(op_.domain != legacy_domain, "a domain that is not opmap's own");
    op_.name = root.at("name").text();
    root.at("name").require(!op_.name.empty() && op_.name.find("::") == std::string::npos, "a name without its domain");
    if (op_.domain.empty() && find_standard_descriptor(op_.name) != nullptr)
      root.at("domain").reject(cat(quote(op_.name), " without a domain is a standard op, which cannot be described"));
    if (const auto version = root.find("version")) op_.version = version->integer(1, 255);
  }

  void add_name(const JsonEntry& entry, const std::string& name) {
    if (count_of(names_, name) > 0) entry.reject(cat(quote(name), " already names an input or an attribute"));
    if (names_.size() >= 256) entry.reject("a description has at most 256 names");
    names_.push_back(name);
  }

  static Layout read_layout(const JsonEntry& entry) {
    const std::string name = entry.text();
    for (const std::string_view own : {"plain", "nd", "nchw", "ncdhw"}) {
      if (name.size() == own.size() && edit_distance(name, own) == 0) return {};
    }
    return at_place(printable(entry.path()), [&] { return parse_layout(name); });
  }

  static void read_port(const JsonEntry& entry, std::vector<DescribedPort>& ports) {
    DescribedPort port{.name = entry.at("name").text()};
    entry.at("name").require(!port.name.empty() && !position_by_name(ports, port.name), "a name that no other has");
    if (!ports.empty() && ports.back().arity == Port::Arity::variadic)
      entry.reject("only the last port may be variadic");
    if (const auto arity = entry.find("arity"))
      port.arity =
          static_cast<Port::Arity>(arity->position_of("arity", arity->text(), {"required", "optional", "variadic"}));
    if (const auto dtypes = entry.find("dtypes")) port.dtypes = read_dtypes(*dtypes);
    if (const auto stored = entry.find("layout")) port.layout = read_layout(*stored);
    port.is_ignored = entry.flag("ignored");
    ports.push_back(std::move(port));
  }

  /// A port then takes only the dtypes that some row gives it.
  void read_rows(const JsonEntry& entry) {
    std::vector<DescribedPort*> ports;
    Strings names;
    for (auto* side : {&op_.inputs, &op_.outputs}) {
      for (DescribedPort& port : *side) ports.push_back(&port), names.push_back(port.name);
    }
    std::vector<DTypeSet> seen(ports.size());
    for (const JsonEntry& element : entry.elements()) {
      for (const JsonEntry& cell : element.members()) static_cast<void>(element.position_of("port", cell.key(), names));
      std::vector<DType>& row = op_.dtype_rows.emplace_back(ports.size(), DType::unknown);
      for (std::size_t k = 0; k < ports.size(); ++k) {
        const auto cell = element.find(names[k]);
        if (cell) row[k] = cell->dtype();
        if (cell && !ports[k]->dtypes.contains(row[k])) cell->reject(cat(row[k], " is not among the port's dtypes"));
        seen[k] = seen[k] | (cell ? DTypeSet{row[k]} : ports[k]->dtypes);
      }
    }
    for (std::size_t k = 0; k < ports.size(); ++k) ports[k]->dtypes = seen[k];
  }

  void read_attribute(const JsonEntry& entry) {
    entry.allow_keys({"type", "description", "default", "required", "values", "ignored"});
    add_name(entry, entry.key());
    const std::string type = entry.at("type").text();
    const std::size_t kind = entry.at("type").position_of(
        "attribute type", type, {"int", "float", "string", "tensor", "ints", "floats", "strings", "bool", "dtype"});
    DescribedAttribute attribute{.name = entry.key(),
                                 .is_dtype = type == "dtype",
                                 .is_required = entry.flag("required"),
                                 .is_ignored = entry.flag("ignored")};
    if (type != "bool" && type != "dtype") attribute.kind = static_cast<AttributeKind>(kind);
    if (const auto values = entry.find("values")) {
      for (const JsonEntry& item : items_of(*values))
        attribute.choices.push_back(read_attribute_value(item, attribute));
    } else if (type == "bool") {
      attribute.choices = {std::int64_t{0}, std::int64_t{1}};
    }
    std::optional<AttributeValue>& usual = op_.defaults.values.emplace_back();
    if (const auto given = entry.find("default")) {
      if (attribute.is_required) given->reject("a required attribute has no default");
      usual = read_attribute_value(*given, attribute);
      const std::vector<AttributeValue>& choices = attribute.choices;
      given->require(choices.empty() || count_of(choices, *usual) > 0, "one of its values");
    }
    op_.attributes.push_back(std::move(attribute));
  }

  /// `used` and all that their definitions use.
  [[nodiscard]] Names with_definitions(Names used) const {
    for (std::size_t count = 0; std::exchange(count, used.size()) != used.size();) {
      for (const auto& [name, inner] : let_uses_) {
        if (used.contains(name)) used.insert(inner.begin(), inner.end());
      }
    }
    return used;
  }

  void read_lets(const std::optional<JsonEntry>& entry) {
    const std::vector<JsonEntry> lets = entry ? entry->members() : std::vector<JsonEntry>();
    for (const JsonEntry& let : lets) add_name(let, let.key());
    names_.emplace_back("output_count");
    for (const JsonEntry& let : lets) op_.lets.emplace(let.key(), read_formula(let, names_, let_uses_[let.key()]));
    for (const JsonEntry& let : lets) {
      if (with_definitions(let_uses_[let.key()]).contains(let.key())) let.reject("it depends on itself");
    }
  }

  void read_rules(const JsonEntry& root, const std::vector<JsonEntry>& outputs) {
    Names used;
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      Strings names = names_;
      if (op_.outputs[k].arity == Port::Arity::variadic) names.emplace_back("index");
      if (const auto dtype = outputs[k].find("dtype")) op_.outputs[k].dtype = read_formula(*dtype, names, used);
      if (const auto shape = outputs[k].find("shape")) op_.outputs[k].shape = read_formula(*shape, names, used);
    }
    if (const auto constraints = root.find("constraints")) {
      Names checked;
      for (const JsonEntry& item : items_of(*constraints))
        op_.constraints.push_back(read_formula(item, names_, checked));
      op_.constrained = with_definitions(std::move(checked));
    }
  }

  void read_reference(const JsonEntry& root) {
    const auto mapping = root.find("maps_to");
    const auto lines = root.find("decomposition");
    op_.fuses = root.flag("fuse");
    op_.is_mapping = mapping.has_value();
    if (mapping && lines) root.reject(R"(it may have "maps_to" or "decomposition", but not both)");
    if (op_.fuses && !mapping && !lines)
      root.at("fuse").reject(R"(it needs a "decomposition" or "maps_to" to look for)");
    // Scan had another form before opset 9.
    if (const auto opset = root.find("opset")) op_.opset = opset->integer(9, ops::newest_opset);
    if (!mapping && !lines) return;
    if (op_.opset == 0) root.reject(R"(it needs "opset", the version of ONNX whose ops it names, such as 18)");
    Names used;
    DecompositionReader reader(op_, names_, used);
    op_.decomposition = mapping ? reader.read_mapping(*mapping) : reader.read_decomposition(*lines);
    used = with_definitions(std::move(used));
    for (const DescribedPort& input : op_.inputs) {
      if (!used.contains(input.name) && !input.is_ignored) op_.unread.insert(input.name);
    }
    for (const DescribedAttribute& attribute : op_.attributes) {
      const bool is_fixed = attribute.choices.size() == 1;
      if (!used.contains(attribute.name) && !attribute.is_ignored && !is_fixed) op_.unread.insert(attribute.name);
    }
  }

  void read_purity(const JsonEntry& root) {
    if (op_.decomposition.empty())
      op_.schema.random = !root.flag("pure");
    else if (const auto pure = root.find("pure"))
      pure->reject("what the op computes tells that; remove the key");
  }

  Description& op_;
  Strings names_;  ///< Of the inputs, then of the attributes, then of all else that expressions may use.
  std::map<std::string, Names> let_uses_;
};

}  // namespace opmap::detail::described
