#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "opmap/core/detail/fields.hpp"
#include "opmap/core/op_set.hpp"
#include "opmap/graph/opaque_op.hpp"

namespace opmap {

class AnyNode;
class Inference;
class KernelCall;
class Normalization;
class Replacement;

namespace detail {

class BuilderBase;

using KernelFn = void (*)(const void* op, KernelCall& call);
using LoweringFn = Replacement (*)(BuilderBase& builder, const AnyNode& node);

/// An op's struct, with its type erased. Null for an op without attributes.
using OpPointer = std::shared_ptr<const void>;

/// All that plain code knows of an op.
struct OpDescriptor {
  const Schema* schema = nullptr;
  OpId id = 0;
  std::shared_ptr<void> (*copy)(const void* op) = nullptr;  ///< Of null, makes the defaults. Null without attributes.
  void (*fields)(void* op, std::vector<Field>& fields) = nullptr;
  void (*infer)(const void* op, Inference& node) = nullptr;
  void (*normalize)(void* op, Normalization& node) = nullptr;
  KernelFn kernel = nullptr;  ///< The evaluator has its own table for standard ops.
  LoweringFn reference = nullptr;
  const void* defaults = nullptr;  ///< If the descriptor is made at run time, new ops are copies of this one.
};

inline constexpr Schema opaque_schema{.name = "opaque", .random = true};
inline constexpr OpDescriptor opaque_descriptor{.schema = &opaque_schema, .id = opaque_id};

inline std::string qualified_name(std::string_view domain, std::string_view name) {
  return domain.empty() ? std::string(name) : cat(domain, "::", name);
}

inline std::vector<Field> fields_of(const OpDescriptor& descriptor, const void* op) {
  std::vector<Field> fields;
  if (descriptor.fields == nullptr) return fields;
  fields.reserve(8);
  descriptor.fields(const_cast<void*>(op), fields);
  return fields;
}

/// Every attribute that has a value, defaults included.
inline Attributes attributes_of(const OpDescriptor& descriptor, const void* op) {
  if (descriptor.id == opaque_id) return static_cast<const OpaqueOp*>(op)->attributes;
  const std::vector<Field> fields = fields_of(descriptor, op);
  Attributes attributes;
  attributes.reserve(fields.size());
  for (const Field& field : fields) {
    if (auto value = field.codec->get(field.member)) attributes.push_back({std::string(field.name), std::move(*value)});
  }
  return attributes;
}

inline std::shared_ptr<void> default_op(const OpDescriptor& descriptor) {
  return descriptor.copy != nullptr ? descriptor.copy(descriptor.defaults) : nullptr;
}

/// Throws on an attribute that is unknown, mistyped, or required and missing.
inline OpPointer make_op(const OpDescriptor& descriptor, const Attributes& attributes) {
  std::shared_ptr<void> op = default_op(descriptor);
  const std::vector<Field> fields = fields_of(descriptor, op.get());
  for (const Attribute& attribute : attributes) {
    const auto field =
        std::find_if(fields.begin(), fields.end(), [&](const Field& f) { return f.name == attribute.name; });
    if (field == fields.end()) throw_invalid(descriptor.schema->name, " has no attribute ", quote(attribute.name));
    if (field->codec->kind != kind_of(attribute.value)) {
      throw_invalid("attribute ", quote(attribute.name), " must be ", field->codec->kind, ", not ",
                    kind_of(attribute.value));
    }
    try {
      field->codec->set(field->member, attribute.value);
    } catch (const Error& error) {
      throw error.within("attribute " + quote(attribute.name));
    }
  }
  for (const Field& field : fields) {
    if (field.required && find_attribute(attributes, field.name) == nullptr) {
      throw_invalid("the required attribute ", quote(field.name), " is missing");
    }
  }
  return op;
}

}  // namespace detail
}  // namespace opmap
