// Writes a node as an ATC single-op file.

#include <algorithm>
#include <cmath>

#include "ascend_equivalent.hpp"
#include "ascend_op.hpp"
#include "opmap/graph/detail/infer_types.hpp"

namespace opmap::command::ascend {
namespace {

using detail::cat, detail::quote;

const DTypeName& name_of(DType dtype) {
  const auto* found =
      std::find_if(dtype_table.begin(), dtype_table.end(), [&](const DTypeName& each) { return each.dtype == dtype; });
  if (found == dtype_table.end()) throw_unsupported("the file has no type for ", dtype);
  return *found;
}

std::string format_of(const Layout& stored) {
  if (stored.is_plain()) return "ND";
  if (stored == layout::nhwc) return "NHWC";
  if (stored == layout::ndhwc) return "NDHWC";
  if (stored == layout::hwio) return "HWCN";
  const Lanes lanes = stored.blocks.empty() ? Lanes() : stored.blocks.back().lanes;
  if (stored == layout::nc1hwc0(lanes)) return "NC1HWC0";
  if (stored == layout::fractal_z(lanes)) return "FRACTAL_Z";
  if (stored == layout::fractal_nz(lanes)) return "FRACTAL_NZ";
  throw_unsupported("a port has a layout for which the file has no format");
}

std::vector<Operand> operands_of(const Values& values, std::span<const Port> ports) {
  std::vector<Operand> operands;
  for (const Value value : values) {
    const Port* port = port_at(ports, operands.size());
    Operand& operand = operands.emplace_back();
    if (!value) continue;
    if (value.type().kind != Type::Kind::tensor || !value.has_rank() || value.dtype() == DType::unknown)
      throw_unsupported(value.label(), " is not known to be a tensor of some dtype and rank");
    operand = {value.type(), value.is_constant() ? value.constant() : Tensor(),
               port != nullptr ? format_of(port->layout) : "ND", "", value.label()};
  }
  while (!operands.empty() && !operands.back().type.shape) operands.pop_back();
  return operands;
}

/// Why ATC could not take it from the file, if so.
std::string_view why_unwritten(const Tensor& constant) {
  if (constant.size() > 1024) return "has over 1024 elements";
  if (!is_computable(constant.dtype()) || constant.dtype() == boolean || constant.dtype() == bf16)
    return "has a dtype that const_value does not take";
  const std::vector<double> elements = constant.to_vector();
  const bool is_finite = std::all_of(elements.begin(), elements.end(), [](double x) { return std::isfinite(x); });
  return is_finite ? "" : "is not finite";
}

Json operand_as_json(const Operand& operand, std::size_t position, Strings& notes) {
  if (!operand.type.shape) return {{"format", "RESERVED"}, {"type", "UNDEFINED"}, {"shape", Json::array()}};
  Json json{{"format", operand.format}, {"type", name_of(operand.type.dtype).name}, {"shape", Json::array()}};
  for (const Dim& dim : *operand.type.shape) {
    json["shape"].push_back(dim.constant().value_or(-1));
    if (dim.is_constant()) continue;
    const auto [low, high] = bounds_of(dim);
    json["shape_range"].push_back(Ints{std::max<std::int64_t>(low, 1), high == DimBounds().high ? -1 : high});
  }
  if (!operand.group.empty()) json["dynamic_input"] = operand.group;
  const Tensor& constant = operand.constant;
  if (!constant) return json;
  if (const std::string_view why = why_unwritten(constant); !why.empty()) {
    notes.push_back(cat("the constant ", operand.label, ' ', why, ", so it is to be fed as input ", position));
    return json;
  }
  json["is_const"] = true;
  json["const_value"] = constant.dtype() == f64      ? Json(constant.to_vector())
                        : is_float(constant.dtype()) ? reals_as_json(constant.to_vector<float>())
                        : constant.dtype() == u64    ? Json(constant.to_vector<std::uint64_t>())
                                                     : Json(constant.to_vector<std::int64_t>());
  return json;
}

void keep_custom_op(const AnyNode& node, Equivalent& made) {
  const std::string_view domain = node.opaque() != nullptr ? node.opaque()->domain : node.schema().domain;
  if (domain.empty() || domain == "com.microsoft" || domain == "opmap.legacy")
    throw_unsupported("it is no op of today's ONNX; convert the model first, with a newer --opset if it is old");
  if (node.body_count() > 0) throw_unsupported("it has a subgraph");
  made.op = node.opaque() != nullptr ? node.opaque()->name : std::string(node.schema().name);
  const auto fields = detail::fields_of(*detail::Access::data(node).descriptor, detail::Access::data(node).op.get());
  for (const Attribute& attribute : node.attributes()) {
    const auto is_dtype = [&](const detail::Field& field) {
      return field.name == attribute.name && field.codec->is_dtype;
    };
    if (std::any_of(fields.begin(), fields.end(), is_dtype))
      made.set(attribute.name, "data_type", dtype_number(static_cast<DType>(std::get<std::int64_t>(attribute.value))));
    else
      made.set(attribute.name, attribute.value);
  }
  for (std::size_t k = 0; k < made.inputs.size(); ++k) {
    const Port* port = port_at(node.schema().inputs, k);
    if (port != nullptr && port->repeats()) made.inputs[k].group = port->name;
  }
  made.notes.push_back(cat(quote(node.op_name()),
                           " is a custom op, so it keeps its name and attributes; ATC needs an op of that name. ONNX "
                           "has no bool, so such an attribute is written as an int"));
}

Equivalent equivalent_of(const AnyNode& node) {
  Equivalent made{node.op_name(), operands_of(node.inputs(), node.schema().inputs),
                  operands_of(node.outputs(), node.schema().outputs)};
  for (const Operand& output : made.outputs) {
    if (!output.type.shape) throw_unsupported("it omits an output");
  }
  if (node.schema().standard_index < 0) {
    keep_custom_op(node, made);
    return made;
  }
  auto& store = const_cast<detail::Store&>(detail::Access::store(node));  // nothing is respelt, so nothing changes
  const detail::NodeData& data = detail::Access::data(node);
  translate_standard_op(
      detail::attributes_of(*data.descriptor, detail::canonical_form(store, node.id(), data.op.get(), false).get()),
      made);
  return made;
}

}  // namespace

Json real_as_json(float number) {
  if (!std::isfinite(number)) throw_unsupported("JSON cannot hold ", number);
  return Json::parse(cat(number)).get<double>();
}

Json reals_as_json(const Floats& numbers) {
  Json list = Json::array();
  for (const float number : numbers) list.push_back(real_as_json(number));
  return list;
}

int dtype_number(DType dtype) { return name_of(dtype).number; }

void Equivalent::set(const std::string& name, const AttributeValue& value) {
  if (const auto* number = std::get_if<std::int64_t>(&value)) return set(name, "int", *number);
  if (const auto* number = std::get_if<float>(&value)) return set(name, "float", real_as_json(*number));
  if (const auto* text = std::get_if<std::string>(&value)) return set(name, "string", *text);
  if (const auto* list = std::get_if<Ints>(&value)) return set(name, "list_int", *list);
  if (const auto* list = std::get_if<Floats>(&value)) return set(name, "list_float", reals_as_json(*list));
  if (const auto* list = std::get_if<Strings>(&value)) return set(name, "list_string", *list);
  const auto* table = std::get_if<Tensor>(&value);
  if (table == nullptr || table->rank() != 2 || !is_signed_integer(table->dtype()))
    throw_unsupported("the file has no type for its attribute ", quote(name));
  const Ints all = table->to_vector<std::int64_t>();
  Json rows = Json::array();
  for (auto row = all.begin(); row != all.end(); row += table->shape()[1])
    rows.push_back(Ints(row, row + table->shape()[1]));
  set(name, "list_list_int", rows);
}

std::string single_op_file(const Graph<>& graph, Strings& notes) {
  std::vector<AnyNode> nodes;
  for (const AnyNode& each : graph.nodes()) nodes.push_back(each);
  if (nodes.size() != 1) throw_unsupported("a single-op file holds one node, and that name stands for ", nodes.size());
  const AnyNode& node = nodes[0];
  try {
    const Equivalent made = equivalent_of(node);
    notes.insert(notes.end(), made.notes.begin(), made.notes.end());
    Json json{{"op", made.op}, {"input_desc", Json::array()}, {"output_desc", Json::array()}};
    for (const Operand& input : made.inputs)
      json["input_desc"].push_back(operand_as_json(input, json["input_desc"].size(), notes));
    for (const Operand& output : made.outputs) json["output_desc"].push_back(operand_as_json(output, 0, notes));
    if (!made.attributes.empty()) json["attr"] = made.attributes;
    return dump(Json::array({json}));
  } catch (const Error& error) {
    throw_unsupported(node.label(), " has no known equivalent among Ascend's ops: ", error.what());
  }
}

}  // namespace opmap::command::ascend
