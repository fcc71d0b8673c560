#pragma once

// Holds a node against its op's schema.

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "opmap/graph/graph.hpp"

namespace opmap::detail {

/// Gives unknown types the benefit of the doubt.
inline bool admits(const TypeSet& allowed, const Type& type) {
  const auto holds = [&](DTypeSet set) {
    return type.dtype == DType::unknown ? !set.empty() : set.contains(type.dtype);
  };
  switch (type.kind) {
    case Type::Kind::tensor: return holds(allowed.tensors);
    case Type::Kind::sequence: return holds(allowed.sequences);
    case Type::Kind::optional_tensor: return holds(allowed.optional_tensors);
    case Type::Kind::optional_sequence: return holds(allowed.optional_sequences);
    default: return true;
  }
}

template <class IsPresent>
void check_arity(std::span<const Port> ports, std::size_t count, std::string_view side, const IsPresent& is_present) {
  if (count > 0 && port_at(ports, count - 1) == nullptr)
    throw_invalid("it has ", count, " ", side, "s, but takes at most ", ports.size());
  const std::size_t end = std::max(count, fewest_values(ports));
  for (std::size_t k = 0; k < end; ++k) {
    if (is_present(k)) continue;
    const Port& port = *port_at(ports, k);
    const bool may_be_omitted =
        port.arity == Port::Arity::optional || (port.repeats() && side == "output" && k < count);
    if (!may_be_omitted) throw_invalid("its ", side, " ", quote(port.name), " is missing");
  }
}

/// Null for a gap.
inline const Type* input_type(const AnyNode& node, std::size_t index) {
  const ValueId id = Access::data(node).operands[index].value;
  return id != no_value ? &Access::store(node).value(id).type : nullptr;
}

/// What the inputs say of the type variable of `port`.
inline const Type* bound_type(const AnyNode& node, const Port& port) {
  if (*port.type_variable == '\0' || port.arity == Port::Arity::mixed_variadic) return nullptr;
  for (std::size_t k = 0; k < Access::data(node).input_count; ++k) {
    const Type* input = input_type(node, k);
    const char* variable = port_at(node.schema().inputs, k)->type_variable;
    if (input == nullptr || input->dtype == DType::unknown) continue;
    if (variable == port.type_variable || std::strcmp(variable, port.type_variable) == 0) return input;
  }
  return nullptr;
}

inline void check_signature(const AnyNode& node) {
  const Schema& schema = node.schema();
  const NodeData& data = Access::data(node);
  check_arity(schema.inputs, data.input_count, "input",
              [&](std::size_t k) { return k < data.input_count && data.operands[k].value != no_value; });
  check_arity(schema.outputs, data.outputs.size(), "output",
              [&](std::size_t k) { return k < data.outputs.size() && data.outputs[k] != no_value; });
  if (node.body_count() != schema.bodies.size())
    throw_invalid("it has ", node.body_count(), " subgraphs, but takes ", schema.bodies.size());
  const Port* previous = nullptr;
  const Type* bound = nullptr;
  for (std::size_t k = 0; k < data.input_count; ++k) {
    const Type* input = input_type(node, k);
    if (input == nullptr) continue;
    const Port& port = *port_at(schema.inputs, k);
    if (!admits(port.types, *input)) throw_invalid("its input ", quote(port.name), " cannot be ", *input);
    if (std::exchange(previous, &port) != &port) bound = bound_type(node, port);
    if (bound != nullptr && input->dtype != DType::unknown && input->dtype != bound->dtype)
      throw_invalid("its input ", quote(port.name), " must be ", bound->dtype, " like the others, not ", input->dtype);
  }
}

/// The kinds and dtypes of the results, as far as the schema fixes them.
inline std::vector<Type> types_from_schema(const AnyNode& node) {
  std::vector<Type> types(node.output_count());
  for (std::size_t k = 0; k < types.size(); ++k) {
    const Port& port = *port_at(node.schema().outputs, k);
    const TypeSet& allowed = port.types;
    if (const Type* bound = bound_type(node, port)) {
      types[k].kind = bound->kind;
      types[k].dtype = bound->dtype;
    } else if (allowed == TypeSet{.tensors = allowed.tensors}) {
      types[k] = Type(allowed.tensors.only());
    }
  }
  return types;
}

}  // namespace opmap::detail
