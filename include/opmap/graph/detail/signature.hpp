#pragma once

// Holds a node against its op's schema.

#include <algorithm>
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
  for (std::size_t k = 0; k < std::max(count, fewest_values(ports)); ++k) {
    const Port& port = *port_at(ports, k);
    const bool may_be_omitted =
        port.arity == Port::Arity::optional || (port.repeats() && side == "output" && k < count);
    if (!may_be_omitted && !is_present(k)) throw_invalid("its ", side, " ", quote(port.name), " is missing");
  }
}

/// What the inputs say of the type variable of `port`.
inline const Type* bound_type(const AnyNode& node, const Port& port) {
  const std::string_view variable = port.type_variable;
  if (variable.empty() || port.arity == Port::Arity::mixed_variadic) return nullptr;
  for (std::size_t k = 0; k < node.input_count(); ++k) {
    const Value input = node.input(k);
    if (input && input.dtype() != DType::unknown && port_at(node.schema().inputs, k)->type_variable == variable)
      return &input.type();
  }
  return nullptr;
}

inline void check_signature(const AnyNode& node) {
  const Schema& schema = node.schema();
  check_arity(schema.inputs, node.input_count(), "input",
              [&](std::size_t k) { return static_cast<bool>(node.input(k)); });
  check_arity(schema.outputs, node.output_count(), "output",
              [&](std::size_t k) { return static_cast<bool>(node.output(k)); });
  if (node.body_count() != schema.bodies.size())
    throw_invalid("it has ", node.body_count(), " subgraphs, but takes ", schema.bodies.size());
  const Port* previous = nullptr;
  const Type* bound = nullptr;
  for (std::size_t k = 0; k < node.input_count(); ++k) {
    const Value input = node.input(k);
    if (!input) continue;
    const Port& port = *port_at(schema.inputs, k);
    if (!admits(port.types, input.type())) throw_invalid("its input ", quote(port.name), " cannot be ", input.type());
    if (std::exchange(previous, &port) != &port) bound = bound_type(node, port);
    if (bound != nullptr && input.dtype() != DType::unknown && input.dtype() != bound->dtype) {
      throw_invalid("its input ", quote(port.name), " must be ", bound->dtype, " like the others, not ", input.dtype());
    }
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
