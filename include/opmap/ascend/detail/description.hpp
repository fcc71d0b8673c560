#pragma once

// Writes the op description of a prototype, or of the instances of one op.

#include <algorithm>
#include <set>
#include <variant>

#include "opmap/ascend/detail/name_giver.hpp"

namespace opmap::detail::cann {

/// What all entries of an op say of one port.
struct MergedPort {
  std::string name{};
  Port::Arity arity = Port::Arity::required;
  std::vector<DType> dtypes{};  ///< One for each signature. It is unknown where the port is omitted or mixes dtypes.
  std::set<std::string> formats{};
  std::string origin_format{};
};

using Side = TensorEntries OpEntry::*;

/// Where a group that ends the list starts, or the list's size.
inline std::size_t start_of_last_group(const TensorEntries& side) {
  const auto is_in_group = [&](const TensorEntry& tensor) {
    return tensor.arity == Port::Arity::variadic && tensor.name == side.back().name;
  };
  std::size_t start = side.size();
  while (start > 0 && is_in_group(side[start - 1])) --start;
  return start;
}

/// ATC takes a tensor's format for granted where the rank does not fit it, as NHWC for a list of sizes.
inline std::string format_at_rank(const std::string& format, std::size_t rank) {
  const bool names_axes = format.find_first_not_of("NCDHW") == std::string::npos;
  return names_axes && format.size() != rank ? "ND" : format;
}

/// `tensors` are those of the entry that stand at the port: none, one, or a group.
inline void merge_into(MergedPort& port, const OpEntry& op, std::span<const TensorEntry> tensors) {
  for (std::size_t k = 0; k < op.signature_count(); ++k) {
    std::set<DType> dtypes;
    for (const TensorEntry& tensor : tensors) {
      const auto& [dtype, format] = tensor.signatures[k];
      if (port.name.empty()) port.name = tensor.name;
      if (tensor.arity == Port::Arity::optional) port.arity = tensor.arity;
      if (dtype == DType::unknown) continue;
      dtypes.insert(dtype);
      port.formats.insert(op.is_instance ? format_at_rank(format, tensor.shape.size()) : format);
      if (!tensor.origin_format.empty() && tensor.origin_format != format) port.origin_format = tensor.origin_format;
    }
    port.dtypes.push_back(dtypes.size() == 1 ? *dtypes.begin() : DType::unknown);
    if (dtypes.empty()) port.arity = Port::Arity::optional;
  }
}

inline std::vector<MergedPort> merged_ports(const std::vector<OpEntry>& entries, Side side) {
  std::size_t count = 0;
  std::optional<std::size_t> variadic;
  for (const OpEntry& op : entries) {
    count = std::max(count, (op.*side).size());
    const std::size_t start = start_of_last_group(op.*side);
    if (start < (op.*side).size()) variadic = std::min(start, variadic.value_or(start));
  }
  std::vector<MergedPort> ports(variadic ? *variadic + 1 : count);
  if (ports.size() > (side == &OpEntry::inputs ? 16U : 8U))
    throw_unsupported(entries[0].op, ": a description has at most 16 inputs and 8 outputs");
  for (std::size_t k = 0; k < ports.size(); ++k) {
    for (const OpEntry& op : entries) {
      const auto rest = std::span(op.*side).subspan(std::min(k, (op.*side).size()));
      merge_into(ports[k], op, variadic == k || rest.empty() ? rest : rest.first(1));
    }
  }
  if (variadic) ports.back().arity = Port::Arity::variadic;
  return ports;
}

inline Json port_as_json(const std::string& op, const MergedPort& port, Strings& notes) {
  const Strings plain{"ND", "NC", "NCL", "NCHW", "NCDHW"};
  const Strings with_layout{"NHWC", "NDHWC", "HWCN", "NC1HWC0", "FRACTAL_Z", "FRACTAL_NZ"};
  Json json{{"name", port.name}};
  if (port.arity != Port::Arity::required)
    json["arity"] = port.arity == Port::Arity::optional ? "optional" : "variadic";
  if (port.formats.size() == 1 && is_in(with_layout, *port.formats.begin())) {
    json["layout"] = *port.formats.begin();
  } else if (!all_of(port.formats, [&](const std::string& format) { return is_in(plain, format); })) {
    json["description"] = "Its formats: " + join(port.formats);
    notes.push_back(
        cat(op, ": ", quote(port.name), " gets no layout, as a description has none for ", join(port.formats, " or ")));
  }
  if (!port.origin_format.empty() && !json.contains("description"))
    json["description"] = "Its origin_format: " + port.origin_format;
  return json;
}

inline Json default_as_json(const std::string& type, const AttributeValue& value) {
  if (type == "dtype") return cat(static_cast<DType>(std::get<std::int64_t>(value)));
  if (type == "bool") return std::get<std::int64_t>(value) != 0;
  if (const auto* matrix = std::get_if<Tensor>(&value))
    return {{"dtype", "i64"}, {"shape", matrix->shape()}, {"values", matrix->to_vector<std::int64_t>()}};
  return value_as_json(value);
}

inline Json attributes_as_json(const std::vector<OpEntry>& entries) {
  Json json = Json::object();
  for (const OpEntry& op : entries) {
    for (const auto& [name, type, is_required, value] : op.attributes) {
      if (json.contains(name) && json[name]["type"] != type)
        throw_invalid(op.op, ": its instances give the attribute ", quote(name), " different types");
      json[name] = {{"type", type}};
      if (is_required)
        json[name]["required"] = true;
      else if (value && !op.is_instance)
        json[name]["default"] = default_as_json(type, *value);
    }
  }
  return json;
}

/// One row for each distinct signature.
inline Json dtype_rows_of(const std::vector<MergedPort>& ports) {
  Json rows = Json::array();
  for (std::size_t k = 0; k < ports[0].dtypes.size(); ++k) {
    Json row = Json::object();
    for (const MergedPort& port : ports) {
      if (port.dtypes[k] != DType::unknown) row[port.name] = cat(port.dtypes[k]);
    }
    if (!is_in(rows, row)) rows.push_back(std::move(row));
  }
  return rows;
}

/// `entries` are all those of one op.
inline std::string description_of(const std::vector<OpEntry>& entries, const std::string& domain, Strings& notes) {
  const std::string& op = entries[0].op;
  if (entries.size() > 1 && !all_of(entries, [](const OpEntry& entry) { return entry.is_instance; }))
    throw_invalid(op, " has a prototype, and stands in the file once more");
  const Json attributes = attributes_as_json(entries);
  NameGiver names;
  for (const auto& attribute : attributes.items()) names.take(attribute.key());

  Json json{{"format", 1}, {"domain", domain}, {"name", op}};
  std::vector<MergedPort> all_ports;
  for (const auto& [kind, side] : {std::pair{"input", &OpEntry::inputs}, {"output", &OpEntry::outputs}}) {
    Json listed = Json::array();
    for (MergedPort& port : merged_ports(entries, side)) {
      port.name = names.give(port.name, cat(kind, listed.size()), notes);
      listed.push_back(port_as_json(op, port, notes));
      all_ports.push_back(std::move(port));
    }
    json[cat(kind, 's')] = listed;
  }
  json["dtype_rows"] = dtype_rows_of(all_ports);
  if (!attributes.empty()) json["attributes"] = attributes;
  return cat(
      R"(// Ascend's file has no shape rule and no definition: add "shape" to each output, or a "decomposition".)",
      '\n', json.dump(2, ' ', false, Json::error_handler_t::replace), '\n');
}

}  // namespace opmap::detail::cann
