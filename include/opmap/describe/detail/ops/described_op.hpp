#pragma once

// This makes an op descriptor from a description, as the compiler does from a struct.

#include <algorithm>
#include <array>
#include <memory>
#include <variant>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/describe/detail/ops/expansion.hpp"

namespace opmap::detail::described {

inline const FieldCodec& codec_for(const DescribedAttribute& attribute) {
  using Member = std::optional<AttributeValue>;
  static constexpr std::array codecs = [] {
    std::array<FieldCodec, std::variant_size_v<AttributeValue> + 1> all{};
    for (std::size_t k = 0; k < all.size(); ++k) {
      all[k] = {static_cast<AttributeKind>(k), false,
                [](const void* member) { return *static_cast<const Member*>(member); },
                [](void* member, const AttributeValue& value) { *static_cast<Member*>(member) = value; }};
    }
    all.back() = {AttributeKind::integer, true, all[0].get,
                  [](void* member, const AttributeValue& value) {
                    convert_attribute<DType>(std::get<std::int64_t>(value));
                    *static_cast<Member*>(member) = value;
                  },
                  enum_namer<DType>()};
    return all;
  }();
  return attribute.is_dtype ? codecs.back() : codecs[static_cast<std::size_t>(attribute.kind)];
}

inline std::shared_ptr<void> copy_instance(const void* op) {
  auto copy = std::make_shared<Instance>(op != nullptr ? *static_cast<const Instance*>(op) : Instance());
  if (copy->description != nullptr) copy->owner = copy->description->shared_from_this();
  return copy;
}

/// A copy of null cannot know its op, so it gets its defaults here, where the node is at hand.
inline void complete_instance(void* op, Normalization& node) {
  auto& instance = *static_cast<Instance*>(op);
  if (instance.description == nullptr) instance = instance_of(node.node()).description->defaults;
}

inline void list_instance_fields(void* op, std::vector<Field>& fields) {
  auto& instance = *static_cast<Instance*>(op);
  for (std::size_t k = 0; k < instance.values.size(); ++k) {
    const DescribedAttribute& attribute = instance.description->attributes[k];
    fields.push_back({attribute.name, &codec_for(attribute), &instance.values[k], attribute.is_required});
  }
}

/// For the report.
inline void note_assumption(const AnyNode& node, const std::string& assumption) {
  const RecordId origin = Access::data(node).origin;
  if (origin == no_record) return;
  Strings& assumptions = Access::store(node).context().history.edit(origin).trusted;
  if (count_of(assumptions, assumption) == 0) assumptions.push_back(assumption);
}

/// Nothing proves a rule, so it tells only a dtype or a whole shape that the decomposition does not.
inline void trust_rule(const AnyNode& node, const Type& declared, Type& type) {
  const Type before = type;
  if (type.dtype == DType::unknown) type.dtype = declared.dtype;
  if (!type.shape) type.shape = declared.shape;
  if (type != before) note_assumption(node, "results that their decomposition does not type are as their rules say");
}

/// Where nothing else tells, a result keeps the dtype and rank that its file declared, as that of an unknown op does.
inline void trust_file(const AnyNode& node, Value output, const DescribedPort& port, Type& type) {
  const Type before = type;
  if (!port.dtype && type.dtype == DType::unknown) type.dtype = output.dtype();
  if (!port.shape) type.shape = output.type().shape;
  if (type != before)
    note_assumption(node, "results that their description does not type have the dtypes and ranks in the file");
}

/// The decomposition is what runs, so it has the first word, and a rule that contradicts it is an error.
inline void infer_described(const void* instance, Inference& inference) {
  const AnyNode node = inference.node();
  const Description& op = *instance_of(node).description;
  NodeRules rules(node);
  for (const Formula* constraint : rules.check())
    note_assumption(node, cat("the constraint ", quote(constraint->text), " holds"));
  const std::vector<Type> declared = rules.declared_types();
  infer_by_reference(instance, inference);
  for (std::size_t k = 0; k < declared.size(); ++k) {
    if (!node.output(k)) continue;
    const DescribedPort& port = op.outputs[std::min(k, op.outputs.size() - 1)];
    Type& type = inference.output(k);
    if (provably_differ(type, declared[k])) {
      throw_invalid(op.place, ": the output ", quote(port.name), " is ", declared[k], " by its rule, but ", type,
                    " by the decomposition");
    }
    if (op.decomposition.empty()) {
      refine(type, declared[k]);
      trust_file(node, node.output(k), port, type);
    } else {
      trust_rule(node, declared[k], type);
    }
    if (type.dtype != DType::unknown && !port.dtypes.contains(type.dtype))
      throw_invalid("its output ", quote(port.name), " cannot be ", type.dtype);
  }
}

inline void make_described_op(Description& op) {
  const auto port_of = [](const DescribedPort& described) {
    Port port(described.name.c_str(), "", {.tensors = described.dtypes}, described.arity);
    port.layout = described.layout;
    return port;
  };
  op.schema.domain = op.domain;
  op.schema.name = op.name;
  op.schema.versions.push_back(static_cast<std::uint8_t>(op.version));
  for (const DescribedPort& input : op.inputs) op.schema.inputs.push_back(port_of(input));
  for (const DescribedPort& output : op.outputs) op.schema.outputs.push_back(port_of(output));
  op.defaults.description = &op;
  op.descriptor = {.schema = &op.schema,
                   .id = hash_text(op.op_name(), hash_text("described")),
                   .copy = &copy_instance,
                   .fields = &list_instance_fields,
                   .infer = &infer_described,
                   .normalize = &complete_instance,
                   .reference = op.decomposition.empty() ? nullptr : &Expansion::expand,
                   .defaults = &op.defaults};
}

}  // namespace opmap::detail::described
