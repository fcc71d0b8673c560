#pragma once

// The plain code behind MapTo: it rewires the inputs, and converts layouts and index dtypes.

#include <algorithm>

#include "opmap/layout/packing.hpp"
#include "opmap/lower/detail/clause.hpp"
#include "opmap/rewrite/indices.hpp"

namespace opmap::detail {

/// An input of a mapped node, with the port that it comes from. Without a port it is in ONNX's order.
struct MappedInput {
  Value value;
  const Port* port;
  Shape shape{};  ///< In ONNX's order, where the port's blocks hide it.
};

/// Moves a value between the layouts of two ports, by way of ONNX's own order.
template <class Conversions>
Value change_layout(BuilderBase& base, const MappedInput& from, const Port* to) {
  Builder<Conversions> b(base);
  const Value plain = from.port != nullptr ? from_layout(b, from.value, from.port->layout, from.shape) : from.value;
  return to != nullptr ? to_layout(b, plain, to->layout) : plain;
}

using ChangeLayout = Value (*)(BuilderBase& base, const MappedInput& from, const Port* to);

/// `Op`, and the conversions at its ports.
template <class Op>
constexpr auto with_conversions() {
  constexpr bool permutes = layouts::has_permutations(Op::schema);
  if constexpr (!layouts::has_blocks(Op::schema))
    return std::conditional_t<permutes, OpSet<Op, ops::Transpose>, OpSet<Op>>();
  else
    return std::conditional_t<permutes, OpSet<Op, ops::Transpose, layout::Pack, layout::Unpack>,
                              OpSet<Op, layout::Pack, layout::Unpack>>();
}

template <class From, class To>
inline constexpr ChangeLayout layout_changer =
    &change_layout<std::conditional_t<layouts::has_blocks(From::schema) || layouts::has_blocks(To::schema),
                                      OpSet<ops::Transpose, layout::Pack, layout::Unpack>, OpSet<ops::Transpose>>>;

/// Which inputs of the source op the target op takes, and where.
struct Wiring {
  FixedList<std::uint8_t, 16> passed{};    ///< Ports of the source op, in the order of the target op.
  FixedList<std::uint8_t, 16> consumed{};  ///< Ports of the source op that become attributes.
  FixedList<std::uint8_t, 16> produced{};  ///< Ports of the target op that attributes fill.

  /// Where a port of the source op stands among the inputs of the target op.
  [[nodiscard]] constexpr std::size_t position_of(std::size_t passed_index) const {
    std::size_t position = 0;
    for (std::size_t seen = 0; is_in(produced, position) || seen++ < passed_index;) ++position;
    return position;
  }

  [[nodiscard]] constexpr bool keeps_first_input() const {
    return !passed.empty() && passed[0] == 0 && position_of(0) == 0;
  }
};

/// The inputs of the target op, with gaps for those that attributes fill.
inline std::vector<MappedInput> inputs_for_target(BuilderBase& b, const AnyNode& from, const Wiring& wiring) {
  const std::span<const Port> ports = from.schema().inputs;
  for (std::size_t k = 0; k < ports.size(); ++k) {
    if (from.input(k) && !is_in(wiring.passed, k) && !is_in(wiring.consumed, k))
      throw_unsupported(quote(ports[k].name), " must be omitted");
  }
  std::vector<MappedInput> inputs;
  std::size_t count = 0;
  for (const std::size_t port : wiring.passed) {
    const std::size_t end = ports[port].repeats() ? from.input_count() : port + 1;
    for (std::size_t k = port; k < end; ++k) {
      const Value given = from.input(k);
      inputs.resize(wiring.position_of(count++), {Value(), nullptr});
      inputs.push_back(
          {holds_only_indices(ports[port]) ? as_index(Builder<OpSet<ops::Cast>>(b), given, ports[port].role) : given,
           &ports[port]});
    }
  }
  return inputs;
}

/// Fills the input of the target op that an attribute becomes. Without a value it stays omitted.
inline void fill_input(BuilderBase& b, std::vector<MappedInput>& inputs, const Schema& to, std::string_view name,
                       const std::optional<AttributeValue>& value, const AnyNode& from) {
  if (!value) return;
  const std::size_t position = *port_position(to.inputs, name);
  const bool is_whole = kind_of(*value) == AttributeKind::integer || kind_of(*value) == AttributeKind::integers;
  const DType real = from.input(0) && is_float(from.input(0).dtype()) ? from.input(0).dtype() : f32;
  Port port = to.inputs[position];
  if (holds_only_indices(port) && port.types.tensors.contains(b.index_dtype())) port.types.tensors = {b.index_dtype()};
  const Tensor tensor = tensor_from(*value, port, is_whole ? b.index_dtype() : real);
  if (kind_of(*value) != AttributeKind::tensor && attribute_from(tensor, kind_of(*value)) != *value)
    throw_unsupported(show(*value), " does not fit ", tensor.dtype(), " at ", quote(name));
  inputs.resize(std::max(inputs.size(), position + 1), {Value(), nullptr});
  inputs[position] = {b.constant(tensor), nullptr};
}

/// The inputs of the source op, with gaps for those that became attributes.
inline std::vector<MappedInput> inputs_for_source(BuilderBase& base, const AnyNode& to, const Schema& from,
                                                  const Wiring& wiring) {
  Builder<OpSet<ops::Cast>> b(base);
  std::vector<MappedInput> inputs(from.inputs.size(), {Value(), nullptr});
  std::size_t count = 0;
  for (const std::size_t port : wiring.passed) {
    for (std::size_t k = port;
         k == port || (from.inputs[port].repeats() && wiring.position_of(count) < to.input_count()); ++k) {
      const std::size_t position = wiring.position_of(count++);
      const Value given = to.input(position);
      const bool widens = given && given.dtype() == i32 && holds_only_indices(from.inputs[port]);
      inputs.resize(std::max(inputs.size(), k + 1), {Value(), nullptr});
      inputs[k] = {widens ? Value(b.term(given).to(i64)) : given, port_at(to.schema().inputs, position)};
    }
  }
  for (; wiring.position_of(count) < to.input_count(); ++count) {
    if (to.input(wiring.position_of(count)))
      throw_unsupported(from.name, " has no input for all of those of ", to.schema().name);
  }
  return inputs;
}

/// Adds the node that stands for `node`, with its subgraphs, and with the conversions around it.
inline Values add_mapped(BuilderBase& base, const AnyNode& node, const OpDescriptor& descriptor, OpPointer op,
                         const std::vector<MappedInput>& inputs, ChangeLayout convert) {
  const Schema& schema = *descriptor.schema;
  Arguments arguments;
  for (const MappedInput& input : inputs) {
    const Port* port = port_at(schema.inputs, arguments.inputs.size());
    if (port == nullptr && input.value)
      throw_unsupported(schema.name, " has no input for ", quote(input.port != nullptr ? input.port->name : ""));
    arguments.add(convert(base, input, port));
  }
  for (std::size_t k = 0; k < node.body_count(); ++k) arguments.add(body_of(node, k));

  std::size_t count = node.output_count();
  const auto is_idle = [&](std::size_t k) {
    return !node.output(k) || (node.output(k).use_count() == 0 && port_at(schema.outputs, k) == nullptr);
  };
  while (count > 1 && is_idle(count - 1) && !node.schema().outputs.back().repeats()) --count;
  Values results = base.add(descriptor, std::move(op), arguments, std::max(count, fewest_values(schema.outputs)));
  results.resize(count);

  Builder<OpSet<ops::Cast>> b(base);
  for (std::size_t k = 0; k < count; ++k) {
    if (!node.output(k)) continue;
    const Port* own = port_at(schema.outputs, k);
    const Port* old = port_at(node.schema().outputs, k);
    results[k] = convert(base, {results[k], own, node.output(k).type().shape.value_or(Shape())}, old);
    // ONNX gives sizes and indices in i64, and the target's ops in its own index dtype.
    if (node.schema().standard_index >= 0 && holds_only_indices(*old) && results[k].dtype() == i32)
      results[k] = b(ops::Cast{.to = i64}, results[k]);
    if (schema.standard_index >= 0 && node.schema().standard_index < 0 && holds_only_indices(*own) &&
        old->types.tensors.contains(b.index_dtype()))
      results[k] = b.term(results[k]).to(b.index_dtype());
  }
  return results;
}

/// Throws, and so refuses, unless the list has so many elements.
inline void require_length(const AnyNode& node, std::string_view attribute, std::size_t length) {
  const Attributes attributes = node.attributes();
  const AttributeValue* list = find_attribute(attributes, attribute);
  if (list == nullptr) throw_unsupported(attribute, " has no value");
  const std::size_t found =
      kind_of(*list) == AttributeKind::integers ? std::get<Ints>(*list).size() : std::get<Floats>(*list).size();
  if (found != length) throw_unsupported(attribute, " has ", found, " values, not ", length);
}

}  // namespace opmap::detail
