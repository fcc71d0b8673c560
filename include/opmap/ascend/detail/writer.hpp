#pragma once

// Writes a node as an ATC single-op file.

#include <algorithm>
#include <cmath>

#include "opmap/ascend/detail/translation.hpp"
#include "opmap/graph/detail/infer_types.hpp"

namespace opmap::detail::cann {

inline std::string format_of(const Layout& stored) {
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

inline std::vector<Operand> operands_of(const Values& values, std::span<const Port> ports) {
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
inline std::string_view why_unwritten(const Tensor& constant) {
  if (constant.size() > 1024) return "has over 1024 elements";
  if (!is_computable(constant.dtype()) || constant.dtype() == boolean || constant.dtype() == bf16)
    return "has a dtype that const_value does not take";
  return all_of(constant.to_vector(), [](double x) { return std::isfinite(x); }) ? "" : "is not finite";
}

inline Json elements_as_json(const Tensor& constant) {
  if (constant.dtype() == f64) return constant.to_vector();
  if (constant.dtype() == u64) return constant.to_vector<std::uint64_t>();
  if (is_float(constant.dtype())) return value_as_json(constant.to_vector<float>());
  return constant.to_vector<std::int64_t>();
}

inline Json operand_as_json(const Operand& operand, std::size_t position, Strings& notes) {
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
  json["const_value"] = elements_as_json(constant);
  return json;
}

inline void keep_custom_op(const AnyNode& node, Equivalent& made) {
  const std::string_view domain = node.opaque() != nullptr ? node.opaque()->domain : node.schema().domain;
  if (domain.empty() || domain == "com.microsoft" || domain == "opmap.legacy")
    throw_unsupported("it is no op of today's ONNX; convert the model first, with a newer --opset if it is old");
  if (node.body_count() > 0) throw_unsupported("it has a subgraph");
  made.op = node.opaque() != nullptr ? node.opaque()->name : std::string(node.schema().name);
  const auto fields = fields_of(*Access::data(node).descriptor, Access::data(node).op.get());
  for (const Attribute& attribute : node.attributes()) {
    const auto is_dtype = [&](const Field& field) { return field.name == attribute.name && field.codec->is_dtype; };
    if (any_of(fields, is_dtype))
      made.set(attribute.name, "data_type",
               name_of(static_cast<DType>(std::get<std::int64_t>(attribute.value))).number);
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

inline Equivalent equivalent_of(const AnyNode& node) {
  Equivalent made{node.op_name(), operands_of(node.inputs(), node.schema().inputs),
                  operands_of(node.outputs(), node.schema().outputs)};
  for (const Operand& output : made.outputs) {
    if (!output.type.shape) throw_unsupported("it omits an output");
  }
  if (node.schema().standard_index < 0) {
    keep_custom_op(node, made);
    return made;
  }
  auto& store = const_cast<Store&>(Access::store(node));  // The inputs are kept, so nothing changes.
  const NodeData& data = Access::data(node);
  const OpPointer canonical = canonical_form(store, node.id(), data.op.get(), false);
  const Attributes attributes = attributes_of(*data.descriptor, canonical.get());
  Translation(attributes, made).run();
  return made;
}

inline std::string single_op_file(const Equivalent& made, Strings& notes) {
  Json json{{"op", made.op}, {"input_desc", Json::array()}, {"output_desc", Json::array()}};
  for (const Operand& input : made.inputs)
    json["input_desc"].push_back(operand_as_json(input, json["input_desc"].size(), notes));
  for (const Operand& output : made.outputs) json["output_desc"].push_back(operand_as_json(output, 0, notes));
  if (!made.attributes.empty()) json["attr"] = made.attributes;
  return reporting::dump(Json::array({json}));
}

}  // namespace opmap::detail::cann
