#pragma once

// Between TypeProto and Type.

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include <onnx/onnx_pb.h>

#include "opmap/core/type.hpp"
#include "opmap/onnx/detail/decoder.hpp"
#include "opmap/onnx/detail/encoder.hpp"

namespace opmap::detail::wire {

using TypeProto = ::ONNX_NAMESPACE::TypeProto;
using DimensionProto = ::ONNX_NAMESPACE::TensorShapeProto::Dimension;

inline DType decode_dtype(std::int64_t number) {
  if (number < 0) throw_invalid(number, " is not a data type");
  if (!is_dtype_number(number)) throw_unsupported("the data type ", number, " is newer than this version of opmap");
  return static_cast<DType>(number);
}

/// Exporters write -1, "?", "None" and the like for any size that they do not know, so two of those need not be equal.
inline Dim decode_dim(const DimensionProto& dim) {
  if (dim.has_dim_value() && dim.dim_value() >= 0) return dim.dim_value();
  const std::string_view name = dim.dim_param();
  for (const std::string_view placeholder : {"", "?", "*", "-1", "None", "none", "unk", "unknown", "dyn", "dynamic"}) {
    if (name == placeholder) return unnamed_dim(1);
  }
  return Dim::symbol(std::string(name));
}

inline Type decode_type(std::string_view message) {
  TypeProto proto;
  if (message.size() > std::size_t{std::numeric_limits<int>::max()} ||
      !proto.ParseFromArray(message.data(), static_cast<int>(message.size()))) {
    throw_damaged("a type cannot be parsed");
  }
  Type type;
  if (proto.value_case() == TypeProto::VALUE_NOT_SET) return type;
  const bool is_optional = proto.has_optional_type();
  const TypeProto& held = is_optional ? proto.optional_type().elem_type() : proto;
  const bool is_sequence = held.has_sequence_type();
  const TypeProto& element = is_sequence ? held.sequence_type().elem_type() : held;
  if (!element.has_tensor_type() && element.value_case() != TypeProto::VALUE_NOT_SET) {
    type.kind = Type::Kind::other;
    if (proto.has_map_type()) type.dtype = decode_dtype(proto.map_type().value_type().tensor_type().elem_type());
    return type;
  }
  if (is_optional) {
    type.kind = is_sequence ? Type::Kind::optional_sequence : Type::Kind::optional_tensor;
  } else {
    type.kind = is_sequence ? Type::Kind::sequence : Type::Kind::tensor;
  }
  type.dtype = decode_dtype(element.tensor_type().elem_type());
  if (element.tensor_type().has_shape()) {
    type.shape = Shape();
    for (const DimensionProto& dim : element.tensor_type().shape().dim()) type.shape->push_back(decode_dim(dim));
  }
  return type;
}

inline void encode_dim(const Dim& dim, Encoder& out) {
  if (const auto size = dim.constant()) {
    if (*size >= 0) out.integer(type_field::dim_value, *size);
  } else if (const auto name = dim.symbol_name()) {
    out.string(type_field::dim_param, *name);
  } else if (newest_unnamed(dim) == 0) {
    out.string(type_field::dim_param, to_string(dim));
  }
}

/// Runtimes accept a missing type, but not one without its dtype.
inline bool can_encode(const Type& type) {
  return type.kind != Type::Kind::unknown && type.kind != Type::Kind::other && type.dtype != DType::unknown;
}

/// The fields of a TypeProto of this `kind`, with the dtype and the shape of `type`.
inline void encode_type(const Type& type, Type::Kind kind, Encoder& out) {
  using Kind = Type::Kind;
  if (kind != Kind::tensor) {
    const Kind held = kind == Kind::optional_sequence ? Kind::sequence : Kind::tensor;
    out.message(kind == Kind::sequence ? type_field::sequence_type : type_field::optional_type,
                [&] { out.message(type_field::elem_type, [&] { encode_type(type, held, out); }); });
    return;
  }
  out.message(type_field::tensor_type, [&] {
    out.integer(type_field::elem_type, static_cast<std::int64_t>(type.dtype));
    if (!type.shape) return;
    out.message(type_field::shape, [&] {
      for (const Dim& dim : *type.shape) out.message(type_field::dim, [&] { encode_dim(dim, out); });
    });
  });
}

}  // namespace opmap::detail::wire
