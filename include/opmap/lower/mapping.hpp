#pragma once

#include <algorithm>
#include <string_view>

#include "opmap/layout/packing.hpp"
#include "opmap/lower/map_clauses.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap {

/// One op as one of a target's. Derive from MapTo, or from Routes of several, or write it as a Decomposition.
template <class Op, class Target>
struct Mapping {
  using unspecialized = void;
};

namespace detail {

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

/// Adds the node that stands for `node`, with the layout conversions around it.
inline Replacement add_mapped(BuilderBase base, const AnyNode& node, const OpDescriptor& row, OpPointer op,
                              const std::vector<MappedInput>& inputs, ChangeLayout convert) {
  const Schema& schema = *row.schema;
  Arguments arguments;
  for (const MappedInput& input : inputs) {
    const Port* port = port_at(schema.inputs, arguments.inputs.size());
    if (port == nullptr && input.value)
      return refuse(schema.name, " has no input for ", quote(input.port != nullptr ? input.port->name : ""));
    arguments.add(convert(base, input, port));
  }
  std::size_t count = node.output_count();
  const auto is_idle = [&](std::size_t k) {
    return !node.output(k) || (node.output(k).use_count() == 0 && port_at(schema.outputs, k) == nullptr);
  };
  while (count > 1 && is_idle(count - 1) && !node.schema().outputs.back().repeats()) --count;
  Values results = base.add(row, std::move(op), arguments, std::max(count, fewest_values(schema.outputs)));
  results.resize(count);
  for (std::size_t k = 0; k < count; ++k) {
    if (!node.output(k)) continue;
    const MappedInput result{results[k], port_at(schema.outputs, k), node.output(k).type().shape.value_or(Shape())};
    results[k] = convert(base, result, port_at(node.schema().outputs, k));
  }
  return results;
}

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

template <class Op, class... Names>
constexpr std::string_view first_unsettled([[maybe_unused]] Names... settled) {
  std::string_view found;
  for_each_attribute<Op>([&](std::string_view name, auto...) {
    if (found.empty() && ((name != settled) && ...)) found = name;
  });
  return found;
}

template <class Op, FixedString Attribute>
constexpr void require_mapped() {
  static_assert(Attribute.view().empty(),
                "opmap: MapTo leaves this attribute unmapped; use Rename, Set, Require, FromInput, Default or Ignore");
}

}  // namespace detail

/// The sizes of the source op's input become the target op's attribute, with -1 for a dynamic one. An op with a
/// blocked input needs them, since the stored shape does not tell where the padding starts.
template <FixedString PortName, auto Member>
struct FromShape : detail::Clause {
  template <class Source, class Target>
  static constexpr detail::Settled settles() {
    static_assert(detail::port_position(Source::schema.inputs, PortName.view()).has_value(),
                  "opmap: FromShape names an input that the source op does not have");
    return Set<Member, 0>::template settles<Source, Target>();
  }

  static void forward(const AnyNode& from, auto& to) {
    const Value input = from.input(*detail::port_position(from.schema().inputs, PortName.view()));
    if (!input) return;
    Ints sizes;
    for (const Dim& dim : input.shape()) sizes.push_back(dim.constant().value_or(-1));
    to.*Member = detail::convert_attribute<detail::TypeOf<Member>>(sizes);
  }
};

namespace detail {

template <class Clause>
inline constexpr std::string_view measured_input{};
template <FixedString PortName, auto Member>
inline constexpr std::string_view measured_input<FromShape<PortName, Member>> = PortName.view();

void restore_shape(const void* /*clause*/, const auto& /*to*/, const Port& /*port*/, Shape& /*shape*/) {}

template <FixedString PortName, auto Member>
void restore_shape(const FromShape<PortName, Member>* /*clause*/, const auto& to, const Port& port, Shape& shape) {
  if (PortName.view() == port.name) shape.assign((to.*Member).begin(), (to.*Member).end());
}

}  // namespace detail

/// Maps an op onto `To`. Inputs and outputs keep their order, and are converted where `To`'s ports have layouts.
/// The clauses must settle every attribute of both ops. Read backwards, it is a meaning for `To`.
template <class To, class... Clauses>
struct MapTo {
  using target_op = To;
  using emits = decltype(detail::with_conversions<To>());

  template <class From>
  static Replacement apply(Builder<emits>& b, Node<From> from) {
    if constexpr (check<From>()) {
      To to{};
      (Clauses::forward(from, to), ...);
      std::vector<detail::MappedInput> inputs;
      for (std::size_t k = 0; k < from.input_count(); ++k) {
        const Port* port = port_at(From::schema.inputs, k);
        if (!is_consumed(*port)) inputs.push_back({from.input(k), port});
      }
      return detail::add_mapped(b, from, detail::descriptor_of<To>(), detail::erase_op(std::move(to)), inputs,
                                detail::layout_changer<From, To>);
    } else {
      return refuse("");
    }
  }

  template <class From>
  static Replacement invert(detail::BuilderBase& base, const AnyNode& node) {
    if constexpr (check<From>()) {
      [[maybe_unused]] const Node<To> to(node);
      From from{};
      try {
        (Clauses::backward(to, from), ...);
      } catch (const Error& error) {
        return refuse(error.what());
      }
      std::vector<detail::MappedInput> inputs;
      std::size_t next = 0;
      for (const Port& port : From::schema.inputs) {
        Tensor restored;
        static_cast<void>(((restored = Clauses::restore_input(to, port)) || ...));
        if (is_consumed(port))
          inputs.push_back({restored ? base.constant(restored) : none, nullptr});
        else
          inputs.push_back({node.input(next), port_at(To::schema.inputs, next), shape_at(*to, port)}), ++next;
      }
      for (; next < node.input_count(); ++next) inputs.push_back({node.input(next), port_at(To::schema.inputs, next)});
      return detail::add_mapped(base, node, detail::descriptor_of<From>(), detail::erase_op(std::move(from)), inputs,
                                detail::layout_changer<From, To>);
    } else {
      return refuse("");
    }
  }

 private:
  static bool is_consumed([[maybe_unused]] const Port& port) { return ((Clauses::consumed_input == port.name) || ...); }

  static Shape shape_at([[maybe_unused]] const To& to, [[maybe_unused]] const Port& port) {
    Shape shape;
    (detail::restore_shape(static_cast<const Clauses*>(nullptr), to, port, shape), ...);
    return shape;
  }

  /// Whether the mapping can be read backwards, though blocks hide sizes.
  template <class From>
  static constexpr bool keeps_hidden_sizes() {
    std::size_t next = 0;
    for ([[maybe_unused]] const Port& port : From::schema.inputs) {
      if (((Clauses::consumed_input == port.name) || ...)) continue;
      const Port* own = port_at(To::schema.inputs, next++);
      if (own != nullptr && !detail::layouts::is_permutation(own->layout) &&
          ((detail::measured_input<Clauses> != port.name) && ...))
        return false;
    }
    return true;
  }

  template <class From>
  static constexpr bool check() {
    constexpr bool fits = (Clauses::template settles<From, To>().fits && ...);
    static_assert(fits, "opmap: a clause of MapTo names an attribute of another op");
    static_assert(From::schema.bodies.empty(), "opmap: MapTo cannot carry subgraphs");
    static_assert(keeps_hidden_sizes<From>(), "opmap: MapTo needs a FromShape for each input that becomes blocked");
    constexpr auto source = detail::first_unsettled<From>(Clauses::template settles<From, To>().source...);
    constexpr auto target = detail::first_unsettled<To>(Clauses::template settles<From, To>().target...);
    if constexpr (fits) {
      detail::require_mapped<From, FixedString<source.size() + 1>(source)>();
      detail::require_mapped<To, FixedString<target.size() + 1>(target)>();
    }
    return fits;
  }
};

}  // namespace opmap
