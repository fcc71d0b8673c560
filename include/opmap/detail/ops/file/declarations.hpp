#pragma once

// The types that a file declares for inputs, outputs and other values.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "opmap/detail/ops/file/file_model.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap::detail::file {

/// A type as a file can hold it.
inline Type writable(Type type) {
  type.contents.reset();
  if (!type.shape) return type;
  for (Dim& dim : *type.shape) {
    if (!dim.is_constant() && !dim.symbol_name()) dim = unnamed_dim(1);
  }
  return type;
}

/// As its author declared it, unless that is missing or false.
inline FileValueInfo value_info(std::string name, const Terminal& terminal, const Type& actual) {
  FileValueInfo info{std::move(name), terminal.declared, terminal.encoded_type, terminal.extras};
  if (info.encoded_type && info.encoded_type->empty()) info.encoded_type = nullptr;
  const bool lacks_dtype = info.type.dtype == DType::unknown && actual.dtype != DType::unknown;
  if (provably_differ(info.type, actual) || lacks_dtype) {
    info.type = actual;
    info.encoded_type = nullptr;
  }
  if (!info.encoded_type && info.type.kind == Type::Kind::unknown) info.type.kind = actual.kind;
  if (!info.encoded_type && !info.type.shape) info.type.shape = actual.shape;
  info.type = writable(std::move(info.type));
  return info;
}

inline Type with_rank_alone(const Type& type) {
  return {type.dtype, Shape(type.shape.value_or(Shape()).size(), unnamed_dim(1))};
}

/// The input whose type ONNX's inference must be told, should it have lost track of it; or an omitted one.
/// It crashes on the indices of a MaxUnpool without a rank, and takes a Resize's sizes of unknown length for empty.
inline std::pair<Value, Type> needed_declaration(const AnyNode& node) {
  if (node.is<ops::MaxUnpool>() && node.input(1).has_rank())
    return {node.input(1), with_rank_alone(node.input(1).type())};
  const auto resize = node.as<ops::Resize>();
  if (!resize || !node.input(3) || !node.input(0).has_rank()) return {};
  if (const Value scales = node.input(2); scales && !(scales.is_constant() && scales.constant().size() == 0)) return {};
  const Ints axes = (*resize)->axes.value_or(Ints());
  return {node.input(3), Type(i64, {axes.empty() ? node.input(0).rank() : std::ssize(axes)})};
}

/// At opset 10, ONNX's inference lets a sliced axis keep the name of its size, unless the file gives it another.
/// ONNX Runtime would then take the two tensors for equally large, and fail when it reuses the memory of one.
inline std::optional<Type> with_sliced_sizes_named(const AnyNode& node, const std::string& result) {
  if (!node.is<ops::Slice>()) return std::nullopt;
  const Value x = node.input(0), y = node.output();
  if (!x.has_rank() || !y.has_rank() || y.dtype() == DType::unknown) return std::nullopt;
  Type type = with_rank_alone(y.type());
  bool names_any = false;
  for (std::size_t k = 0; k < y.shape().size(); ++k) {
    if (x.shape()[k].is_constant() || x.shape()[k] == y.shape()[k]) continue;
    (*type.shape)[k] = Dim::symbol(cat(result, "_size_", k));
    names_any = true;
  }
  return names_any ? std::optional(type) : std::nullopt;
}

/// ONNX Runtime refuses a Scan if it cannot tell the rank of one of its body's outputs.
inline void declare_ranks(std::vector<FileValueInfo>& outputs, const Store& body) {
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    const Type& actual = Value(body, body.output(k)).type();
    if (outputs[k].type.shape || !actual.shape || actual.dtype == DType::unknown) continue;
    outputs[k].type = with_rank_alone(actual);
    outputs[k].encoded_type = nullptr;
  }
}

/// Writes a size such as past+seq as a name.
inline void name_expressions(const Type& declared, Type& written) {
  if (!declared.shape || !written.shape || declared.shape->size() != written.shape->size()) return;
  for (std::size_t k = 0; k < declared.shape->size(); ++k) {
    const Dim& dim = (*declared.shape)[k];
    if (!dim.is_constant() && !dim.symbol_name() && newest_unnamed(dim) == 0)
      (*written.shape)[k] = Dim::symbol(to_string(dim));
  }
}

/// ONNX demands a dtype and a rank of a model's outputs. Only a file that came without them may go on without.
inline void require_declaration(const Terminal& terminal, const FileValueInfo& info) {
  if (terminal.encoded_type) return;
  const bool lacks_rank = info.type.kind == Type::Kind::tensor && !info.type.shape;
  if (info.type.dtype == DType::unknown || lacks_rank) {
    throw_unsupported("the ", lacks_rank ? "rank" : "type", " of the output ", quote(info.name),
                      " is unknown, and a valid file must declare it");
  }
}

}  // namespace opmap::detail::file
