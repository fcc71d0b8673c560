#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "opmap/lower/map_clauses.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap {

/// One op as one of a target's. Derive from MapTo, or from Routes of several, or write it as a Decomposition.
template <class Op, class Target>
struct Mapping {
  using unspecialized = void;
};

namespace detail {

constexpr bool has_layouts(const Schema& schema) {
  const auto has_one = [](const Port& port) { return !port.layout.is_plain(); };
  return std::any_of(schema.inputs.begin(), schema.inputs.end(), has_one) ||
         std::any_of(schema.outputs.begin(), schema.outputs.end(), has_one);
}

/// Moves a value between the layouts of two ports, by way of ONNX's own order.
inline Value change_layout(BuilderBase& base, Value value, const Port* from, const Port* to) {
  Builder<OpSet<ops::Transpose>> b(base);
  const auto transpose = [&](const Layout& layout, bool inverse) {
    if (!value || layout.is_plain()) return;
    if (value.has_rank() && std::cmp_not_equal(value.rank(), layout.axes.size())) {
      throw_unsupported("the layout needs rank ", layout.axes.size(), ", but the tensor is ", value.type());
    }
    Ints perm(layout.axes.begin(), layout.axes.end());
    for (std::size_t k = 0; inverse && k < perm.size(); ++k) perm.at(layout.axes[k]) = static_cast<std::int64_t>(k);
    value = b(ops::Transpose{.perm = perm}, value);
  };
  if (from != nullptr) transpose(from->layout, true);
  if (to != nullptr) transpose(to->layout, false);
  return value;
}

/// An input of a mapped node, with the port that it comes from. Without a port it is in ONNX's order.
struct MappedInput {
  Value value;
  const Port* port;
};

/// Adds the node that stands for `node`, with the layout conversions around it.
inline Replacement add_mapped(BuilderBase base, const AnyNode& node, const OpRow& row, OpPointer op,
                              const std::vector<MappedInput>& inputs) {
  const Schema& schema = *row.schema;
  Arguments arguments;
  for (const MappedInput& input : inputs) {
    const Port* port = port_at(schema.inputs, arguments.inputs.size());
    if (port == nullptr && input.value)
      return refuse(schema.name, " has no input for ", quote(input.port != nullptr ? input.port->name : ""));
    arguments.add(change_layout(base, input.value, input.port, port));
  }
  std::size_t count = node.output_count();
  const auto is_idle = [&](std::size_t k) {
    return !node.output(k) || (node.output(k).use_count() == 0 && port_at(schema.outputs, k) == nullptr);
  };
  while (count > 1 && is_idle(count - 1) && !node.schema().outputs.back().repeats()) --count;
  Values results = base.add(row, std::move(op), arguments, std::max(count, fewest_values(schema.outputs)));
  results.resize(count);
  for (std::size_t k = 0; k < count; ++k)
    results[k] = change_layout(base, results[k], port_at(schema.outputs, k), port_at(node.schema().outputs, k));
  return results;
}

/// Builder keeps its base from rules; a mapping needs it to add a node by its row.
template <class Ops>
struct BaseOf : Builder<Ops> {
  static BuilderBase get(const Builder<Ops>& builder) { return BaseOf{builder}; }
};

template <class Op, class... Names>
constexpr std::string_view first_unsettled([[maybe_unused]] Names... settled) {
  std::string_view found;
  for_each_attribute<Op>([&](std::string_view name, auto...) {
    if (found.empty() && ((name != settled) && ...)) found = name;
  });
  return found;
}

template <class Op, Name Attribute>
constexpr void require_mapped() {
  static_assert(Attribute.view().empty(),
                "opmap: MapTo leaves this attribute unmapped; use Rename, Set, Require, FromInput, Default or Ignore");
}

}  // namespace detail

/// Maps an op onto `To`. Inputs and outputs keep their order, and are converted where `To`'s ports have layouts.
/// The clauses must settle every attribute of both ops. Read backwards, it is a meaning for `To`.
template <class To, class... Clauses>
struct MapTo {
  using target_op = To;
  using emits = std::conditional_t<detail::has_layouts(To::schema), OpSet<To, ops::Transpose>, OpSet<To>>;

  template <class From>
  static Replacement apply(Builder<emits>& b, Node<From> from) {
    if constexpr (check<From>()) {
      To to{};
      (Clauses::forward(from, to), ...);
      std::vector<detail::MappedInput> inputs;
      for (std::size_t k = 0; k < from.input_count(); ++k) {
        const Port* port = detail::port_at(From::schema.inputs, k);
        if (!is_consumed(*port)) inputs.push_back({from.input(k), port});
      }
      return detail::add_mapped(detail::BaseOf<emits>::get(b), from, detail::row_of<To>(),
                                detail::erase_op(std::move(to)), inputs);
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
          inputs.push_back({node.input(next), detail::port_at(To::schema.inputs, next)}), ++next;
      }
      for (; next < node.input_count(); ++next)
        inputs.push_back({node.input(next), detail::port_at(To::schema.inputs, next)});
      return detail::add_mapped(base, node, detail::row_of<From>(), detail::erase_op(std::move(from)), inputs);
    } else {
      return refuse("");
    }
  }

 private:
  static bool is_consumed([[maybe_unused]] const Port& port) { return ((Clauses::consumed_input == port.name) || ...); }

  template <class From>
  static constexpr bool check() {
    constexpr bool fits = (Clauses::template settles<From, To>().fits && ...);
    static_assert(fits, "opmap: a clause of MapTo names an attribute of another op");
    static_assert(From::schema.bodies.empty(), "opmap: MapTo cannot carry subgraphs");
    constexpr auto source = detail::first_unsettled<From>(Clauses::template settles<From, To>().source...);
    constexpr auto target = detail::first_unsettled<To>(Clauses::template settles<From, To>().target...);
    if constexpr (fits) {
      detail::require_mapped<From, detail::Name<source.size() + 1>(source)>();
      detail::require_mapped<To, detail::Name<target.size() + 1>(target)>();
    }
    return fits;
  }
};

}  // namespace opmap
