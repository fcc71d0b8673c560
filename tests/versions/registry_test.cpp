// Holds the generated tables against the schemas in the ONNX library, which may be older than they are.

#include <algorithm>
#include <map>
#include <set>

#include <onnx/defs/schema.h>

#include "opmap/ops/detail/standard_descriptors.hpp"
#include "opmap/ops/detail/versions/changes.hpp"
#include "support/catch.hpp"

using namespace opmap;
using namespace opmap::detail;
using ONNX_NAMESPACE::AttributeProto;
using ONNX_NAMESPACE::OpSchema;
using ONNX_NAMESPACE::OpSchemaRegistry;

namespace {

std::vector<OpSchema> registered() {
  std::vector<OpSchema> schemas = OpSchemaRegistry::get_all_schemas_with_history();
  std::erase_if(schemas, [](const OpSchema& s) { return !s.domain().empty() || s.SinceVersion() > ops::newest_opset; });
  REQUIRE(schemas.size() > 400);
  return schemas;
}

int library_opset() { return OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second; }

/// ONNX corrected the types of these after release 1.12, without a new version.
bool has_outdated_types(const OpSchema& schema) {
  const std::string version = cat(schema.Name(), ' ', schema.SinceVersion());
  return library_opset() < 27 && (version == "Erf 13" || version == "GridSample 16");
}

TypeSet type_set_of(const OpSchema::FormalParameter& parameter) {
  std::set<std::string> allowed;
  for (const std::string* type : parameter.GetTypes()) allowed.insert(*type);
  const auto within = [&](std::string_view open, std::string_view close) {
    DTypeSet set;
    for (int number = 1; is_dtype_number(number) && ONNX_NAMESPACE::TensorProto::DataType_IsValid(number); ++number) {
      std::string name(ONNX_NAMESPACE::TensorProto::DataType_Name(number));
      for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
      if (allowed.contains(cat(open, "tensor(", name, ")", close))) set = set | DTypeSet{static_cast<DType>(number)};
    }
    return set;
  };
  return {within("", ""), within("seq(", ")"), within("optional(", ")"), within("optional(seq(", "))")};
}

void check_ports(std::span<const Port> ports, const std::vector<OpSchema::FormalParameter>& parameters,
                 const OpSchema& schema) {
  REQUIRE(ports.size() == parameters.size());
  for (std::size_t k = 0; k < ports.size(); ++k) {
    const OpSchema::FormalParameter& parameter = parameters[k];
    INFO(parameter.GetName());
    CHECK(ports[k].name == parameter.GetName());
    CHECK((ports[k].arity == Port::Arity::optional) == (parameter.GetOption() == OpSchema::Optional));
    CHECK(ports[k].repeats() == (parameter.GetOption() == OpSchema::Variadic));
    if (ports[k].repeats()) CHECK((ports[k].arity == Port::Arity::variadic) == parameter.GetIsHomogeneous());
    if (has_outdated_types(schema)) continue;
    const std::string& variable = parameter.GetTypeStr();
    CHECK(ports[k].type_variable == (variable.find('(') == std::string::npos ? variable : ""));
    CHECK((ports[k].types == type_set_of(parameter)));
  }
}

/// Of the attribute's type, even if it has no default.
AttributeValue value_of(const OpSchema::Attribute& attribute) {
  const AttributeProto& usual = attribute.default_value;
  switch (attribute.type) {
    case AttributeProto::INT: return std::int64_t{usual.i()};
    case AttributeProto::FLOAT: return usual.f();
    case AttributeProto::STRING: return usual.s();
    case AttributeProto::TENSOR: return Tensor();
    case AttributeProto::INTS: return Ints(usual.ints().begin(), usual.ints().end());
    case AttributeProto::FLOATS: return Floats(usual.floats().begin(), usual.floats().end());
    case AttributeProto::STRINGS: return Strings(usual.strings().begin(), usual.strings().end());
    default: return EncodedAttribute();
  }
}

/// By name.
using Described = std::map<std::string, std::string>;

std::string describe(AttributeKind kind, bool is_required, const std::optional<AttributeValue>& usual) {
  return cat(kind, is_required ? " required" : usual ? " = " + show(*usual) : " optional");
}

Described attributes_in(const OpSchema& schema) {
  Described described;
  for (const auto& [name, attribute] : schema.attributes()) {
    const AttributeValue value = value_of(attribute);
    const auto usual = attribute.default_value.has_type() ? std::optional(value) : std::nullopt;
    described[name] =
        attribute.type == AttributeProto::GRAPH ? "graph" : describe(kind_of(value), attribute.required, usual);
  }
  return described;
}

Described bodies_of(const Schema& schema) {
  Described described;
  for (const char* body : schema.bodies) described[body] = "graph";
  return described;
}

}  // namespace

TEST_CASE("every version in ONNX's history is in the table, with an entry among the changes") {
  for (const OpSchema& schema : registered()) {
    INFO(schema.Name() << " " << schema.SinceVersion());
    const std::span<const OpVersion> versions = versions_of(schema.Name());
    const OpVersion* version = version_in_force(versions, schema.SinceVersion());
    REQUIRE((version != nullptr && version->since == schema.SinceVersion()));
    if (version != &versions.front() && version->since > 6) CHECK(adapt::change_that_made(*version) != nullptr);
    CHECK(version->deprecated == schema.Deprecated());
    check_ports(inputs_of(*version), schema.inputs(), schema);
    check_ports(outputs_of(*version), schema.outputs(), schema);
    Described described = bodies_of(*standard_descriptor(version->op_index).schema);
    for (const VersionAttribute& attribute : attributes_of(*version))
      described[attribute.name] =
          describe(attribute.kind, attribute.presence == Presence::required, default_of(attribute));
    CHECK(described == attributes_in(schema));
  }
}

TEST_CASE("each op's struct is its newest schema") {
  std::map<std::string, std::set<int>> versions;
  for (const OpSchema& schema : registered()) {
    INFO(schema.Name());
    versions[schema.Name()].insert(schema.SinceVersion());
    const OpDescriptor* row = find_standard_descriptor(schema.Name());
    REQUIRE(row != nullptr);
    if (schema.SinceVersion() != row->schema->versions.back()) continue;
    check_ports(row->schema->inputs, schema.inputs(), schema);
    check_ports(row->schema->outputs, schema.outputs(), schema);
    Described described = bodies_of(*row->schema);
    const OpPointer op = default_op(*row);
    for (const Field& field : fields_of(*row, op.get()))
      described[std::string(field.name)] = describe(field.codec->kind, field.required, field.codec->get(field.member));
    CHECK(described == attributes_in(schema));
  }
  for (std::size_t index = 0; index < ops::count; ++index) {
    const Schema& schema = *standard_descriptor(index).schema;
    INFO(schema.name);
    std::set<int> own(schema.versions.begin(), schema.versions.end());
    std::erase_if(own, [&](int version) { return version > library_opset(); });
    // ONNX 1.22 has opset 27, but this version came later.
    if (schema.name == "Attention" && library_opset() < 28) own.erase(25);
    CHECK(own == versions[std::string(schema.name)]);
  }
}
