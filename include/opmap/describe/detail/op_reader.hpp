#pragma once

// Reads what a profile says of an op into the same limits that C++ targets have.

#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "opmap/core/detail/parse_number.hpp"
#include "opmap/core/lists.hpp"
#include "opmap/describe/detail/json_entry.hpp"
#include "opmap/describe/detail/layout_names.hpp"
#include "opmap/describe/detail/predicates.hpp"
#include "opmap/describe/detail/quantization_reader.hpp"
#include "opmap/describe/profile_options.hpp"
#include "opmap/lower/detail/check_limits.hpp"
#include "opmap/lower/in_layout.hpp"
#include "opmap/ops/detail/attribute_words.hpp"

namespace opmap::detail {

/// A number, a list of the allowed ones, or {"min", "max", "multiple_of"}.
inline Limit read_numbers(const JsonEntry& entry, Limit limit) {
  if (!entry->is_object()) {
    for (const JsonEntry& element : entry.elements(16)) limit.numbers.push_back(element.number());
    return limit;
  }
  entry.allow_keys({"min", "max", "multiple_of"});
  entry.require(!entry->empty(), "min, max or multiple_of");
  if (const auto low = entry.find("min")) limit.low = low->number();
  if (const auto high = entry.find("max")) limit.high = high->number();
  if (const auto step = entry.find("multiple_of"))
    limit.multiple_of = step->integer(1, std::numeric_limits<int>::max());
  if (limit.low > limit.high) entry.reject("min is greater than max");
  return limit;
}

inline std::optional<int> read_axis(const JsonEntry& entry) {
  const std::string& key = entry.key();
  if (key == "all") return std::nullopt;
  const std::optional<int> axis = parse_number<int>(key);
  if (!axis) entry.reject("an axis is a number such as 1 or -1, or 'all'");
  return axis;
}

/// Of one port, or of all if `port` is empty.
inline void read_tensor_limits(const JsonEntry& entry, std::string_view port, std::vector<Limit>& limits) {
  using Kind = Limit::Kind;
  Strings keys{"dtypes", "rank", "static", "dims"};
  if (!port.empty()) keys.insert(keys.end(), {"constant", "values", "unused", "layout"});
  entry.allow_keys(keys);
  const auto of_kind = [&](Kind kind) { return Limit{.kind = kind, .subject = port}; };
  if (entry.flag("unused")) limits.push_back(of_kind(Kind::unused));
  if (entry.flag("constant")) limits.push_back(of_kind(Kind::constant));
  if (entry.flag("static")) limits.push_back(of_kind(Kind::static_shape));
  if (const auto rank = entry.find("rank")) {
    // [2, 4] would be misread as a range.
    rank->require(!(*rank)->is_array(), R"(a number, or {"min": ..., "max": ...})");
    if ((*rank)->is_number()) static_cast<void>(rank->integer(0, 64));
    limits.push_back(read_numbers(*rank, of_kind(Kind::rank)));
  }
  if (const auto dims = entry.find("dims")) {
    for (const JsonEntry& dim : dims->members())
      limits.push_back(read_numbers(dim, {.kind = Kind::size, .subject = port, .axis = read_axis(dim)}));
  }
  if (const auto values = entry.find("values")) limits.push_back(read_numbers(*values, of_kind(Kind::values)));
  if (const auto dtypes = entry.find("dtypes"))
    limits.push_back({.kind = Kind::dtype_in, .subject = port, .dtypes = read_dtypes(*dtypes)});
}

class OpReader {
 public:
  OpReader(TargetTable& table, const OpDescriptor& descriptor, const ProfileOptions& options)
      : table_(table),
        descriptor_(descriptor),
        schema_(*descriptor.schema),
        op_(table.ops[descriptor.id]),
        options_(options) {}

  /// Replaces the limits and the cost that the op inherits, unless the entry adds to them.
  void read(const JsonEntry& entry) {
    entry.require(entry->is_boolean() || entry->is_object(), "true, false or an object");
    if (!entry->is_object() || !entry.flag("inherits")) {
      const bool is_supported = entry->is_object() || entry->get<bool>();
      op_ = {
          .is_supported = is_supported, .cost = {}, .limits = {}, .patterns = op_.patterns, .quantized = op_.quantized};
    }
    if (!entry->is_object()) return;
    entry.allow_keys({"dtypes", "dtype_rows", "tensors", "ports", "attributes", "broadcast", "requires", "cost",
                      "plugin", "layout", "inherits", "quantized"});
    if (const auto kernel = entry.find("quantized")) read_quantized(*kernel);
    op_.is_plugin = entry.flag("plugin");
    if (const auto dtypes = entry.find("dtypes")) read_main_dtypes(*dtypes);
    if (const auto rows = entry.find("dtype_rows")) read_rows(*rows);
    if (const auto tensors = entry.find("tensors")) read_tensor_limits(*tensors, {}, op_.limits);
    if (const auto ports = entry.find("ports")) read_ports(*ports);
    if (const auto attributes = entry.find("attributes")) read_attributes(*attributes);
    if (const auto broadcast = entry.find("broadcast")) read_broadcast(*broadcast);
    if (const auto names = entry.find("requires")) read_predicates(*names);
    if (const auto cost = entry.find("cost")) read_cost(*cost);
    read_layouts(entry);
  }

 private:
  std::string_view keep(std::string text) {
    return *table_.texts.emplace_back(std::make_shared<const std::string>(std::move(text)));
  }

  /// A limit that no node can keep is a slip, which would silently remove the op.
  void require_a_choice(const JsonEntry& dtypes, const Port& port) const {
    const TypeSet& types = port.types;
    const DTypeSet possible = types.tensors | types.sequences | types.optional_tensors | types.optional_sequences;
    if (possible - read_dtypes(dtypes) == possible)
      dtypes.reject(cat(quote(port.name), " of ", schema_.name, " can have none of these, but only ", possible));
  }

  void read_main_dtypes(const JsonEntry& entry) {
    const DTypeSet dtypes = read_dtypes(entry);
    const auto limit_port = [&](const Port& port) {
      require_a_choice(entry, port);
      op_.limits.push_back({.kind = Limit::Kind::dtype_in, .subject = port.name, .dtypes = dtypes});
    };
    if (const auto port = main_port(schema_)) limit_port(nth_port(schema_, *port));
    if (descriptor_.id == op_id<ops::Cast> || descriptor_.id == op_id<ops::CastLike>) limit_port(schema_.outputs[0]);
  }

  [[nodiscard]] Strings port_names() const {
    Strings names;
    for (std::size_t port = 0; port < port_count(schema_); ++port) names.emplace_back(nth_port(schema_, port).name);
    return names;
  }

  /// A row names its ports, so that it stays valid when ONNX adds one.
  void read_rows(const JsonEntry& entry) {
    const Strings names = port_names();
    Limit limit{.kind = Limit::Kind::dtype_rows};
    for (const JsonEntry& element : entry.elements(16)) {
      std::vector<DType> dtypes(names.size(), DType::unknown);
      for (const JsonEntry& cell : element.members())
        dtypes[element.position_of(cat(schema_.name, " port"), cell.key(), names)] = cell.dtype();
      Limit::Row row;
      for (const DType dtype : dtypes) row.push_back(dtype);
      limit.rows.push_back(row);
    }
    op_.limits.push_back(limit);
  }

  void read_ports(const JsonEntry& entry) {
    for (const JsonEntry& port : entry.members()) {
      const std::size_t index = entry.position_of(cat(schema_.name, " port"), port.key(), port_names());
      read_tensor_limits(port, nth_port(schema_, index).name, op_.limits);
      if (index >= schema_.inputs.size() && (port.flag("constant") || port.find("values")))
        port.reject("only an input can be a constant");
      if (index < schema_.inputs.size() && schema_.inputs[index].arity != Port::Arity::optional && port.flag("unused"))
        port.reject("this input is not optional, so it cannot be unused");
      if (const auto dtypes = port.find("dtypes")) require_a_choice(*dtypes, nth_port(schema_, index));
    }
  }

  void read_layouts(const JsonEntry& entry) {
    const auto layout_at = [&](const JsonEntry& at) {
      if (schema_.standard_index < 0 || schema_.inputs.empty() || !schema_.bodies.empty())
        at.reject("only a standard op with inputs and without subgraphs can be given a layout");
      const std::string text = at.text();
      try {
        return text == "plain" ? Layout() : parse_layout(text);
      } catch (const Error& error) {
        at.reject(error.what());
      }
    };
    std::vector<Layout> ports(port_count(schema_));
    if (const auto images = entry.find("layout")) {
      if (schema_.elementwise) images->reject("an elementwise op takes any layout, and so needs none");
      ports = layouts::usual_port_layouts(descriptor_, layout_at(*images));
    }
    const auto listed = entry.find("ports");
    for (const JsonEntry& port : listed ? listed->members() : std::vector<JsonEntry>()) {
      if (const auto own = port.find("layout"))
        ports[port.position_of("port", port.key(), port_names())] = layout_at(*own);
    }
    if (any_of(ports, [](const Layout& each) { return !each.is_plain(); }))
      require_layouts(table_, descriptor_, std::move(ports));
  }

  void read_attributes(const JsonEntry& entry) {
    const std::shared_ptr<void> defaults = default_op(descriptor_);
    const std::vector<Field> fields = fields_of(descriptor_, defaults.get());
    Strings names;
    for (const Field& field : fields) names.emplace_back(field.name);
    for (const JsonEntry& attribute : entry.members()) {
      const Field& field = fields[entry.position_of(cat(schema_.name, " attribute"), attribute.key(), names)];
      op_.limits.push_back(read_attribute(attribute, field));
    }
  }

  std::string_view read_word(const JsonEntry& entry, const Field& field) {
    const Strings valid = schema_.standard_index >= 0 ? words_of_attribute(schema_.name, field.name) : Strings();
    return keep(valid.empty() ? entry.text() : valid[entry.position_of(field.name, entry.text(), valid)]);
  }

  Limit read_attribute(const JsonEntry& entry, const Field& field) {
    const AttributeKind kind = field.codec->kind;
    const bool is_text = kind == AttributeKind::string || kind == AttributeKind::strings;
    const bool is_tensor = kind == AttributeKind::tensor || kind >= AttributeKind::tensors;
    Limit limit{.kind = Limit::Kind::attribute, .subject = field.name};
    if (entry->is_object() && !is_text && !is_tensor) return read_numbers(entry, limit);
    for (const JsonEntry& choice : entry.elements(16)) {
      choice.require(!is_tensor || choice->is_null(), "null, which forbids the attribute");
      if (choice->is_null())
        limit.may_be_absent = true;
      else if (is_text)
        limit.words.push_back(read_word(choice, field));
      else if (field.codec->is_dtype)
        limit.allow(choice.dtype());
      else
        limit.numbers.push_back(choice.number());
    }
    // ONNX writes 0 for a dtype that is not given.
    if (limit.may_be_absent && field.codec->is_dtype && limit.numbers.size() < 16) limit.numbers.push_back(0);
    if (limit.numbers.empty()) limit.low = Limit::unbounded;
    return limit;
  }

  void read_broadcast(const JsonEntry& entry) {
    const std::size_t choice = entry.position_of("kind of broadcasting", entry.text(), {"none", "scalars", "any"});
    if (choice < 2) op_.limits.push_back(choice == 0 ? limit::no_broadcasting : limit::only_scalars_broadcast);
  }

  void read_predicates(const JsonEntry& entry) {
    std::vector<NamedPredicate> known;
    for (const auto& [name, holds] : options_.predicates) known.push_back({name, {}, holds});
    known.insert(known.end(), named_predicates.begin(), named_predicates.end());
    Strings names;
    for (const NamedPredicate& each : known) names.emplace_back(each.name);
    for (const JsonEntry& element : entry.elements()) {
      const NamedPredicate& found = known[element.position_of("predicate", element.text(), names)];
      op_.limits.push_back({.subject = found.wording.empty() ? keep(quote(found.name) + " holds") : found.wording,
                            .holds = found.holds});
    }
  }

  /// A custom op keeps what its base says of its weights.
  void read_quantized(const JsonEntry& entry) {
    const auto weights = op_.quantized ? op_.quantized->weights : std::nullopt;
    op_.quantized = read_integer_kernel(entry, schema_);
    if (op_.quantized && weights) op_.quantized->weights = weights;
  }

  void read_cost(const JsonEntry& entry) {
    const auto price = [](const JsonEntry& each) {
      each.require(each->is_number() && each.number() >= 0 && each.number() <= 1e6, "a cost from 0 to 1000000");
      return each.number();
    };
    if (!entry->is_object()) {
      op_.cost.usual = price(entry);
      return;
    }
    DTypeSet seen;
    for (const JsonEntry& member : entry.members()) {
      if (member.key() == "default") {
        op_.cost.usual = price(member);
        continue;
      }
      const DType dtype = entry.dtype_named(member.key());
      if (seen.contains(dtype)) member.reject(cat(dtype, " has a cost already"));
      seen = seen | DTypeSet{dtype};
      op_.cost.by_dtype.push_back({dtype, price(member)});
    }
  }

  TargetTable& table_;
  const OpDescriptor& descriptor_;
  const Schema& schema_;
  OpEntry& op_;
  const ProfileOptions& options_;
};

}  // namespace opmap::detail
