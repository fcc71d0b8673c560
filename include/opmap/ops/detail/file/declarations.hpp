#pragma once

// The types that a file declares for the inputs and outputs of its graphs.

#include <string>
#include <utility>
#include <vector>

#include "opmap/graph/node.hpp"
#include "opmap/ops/detail/file/file_model.hpp"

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

/// In a subgraph, the name of an input's size may stand for another axis that shares it.
inline void drop_inferred_names(std::vector<FileValueInfo>& terminals) {
  for (FileValueInfo& info : terminals) {
    if (info.encoded_type || !info.type.shape) continue;
    for (Dim& dim : *info.type.shape) {
      if (!dim.is_constant()) dim = unnamed_dim(1);
    }
  }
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
