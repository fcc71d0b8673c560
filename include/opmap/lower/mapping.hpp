#pragma once

#include <limits>

#include "opmap/lower/detail/mapped_node.hpp"
#include "opmap/lower/map_clauses.hpp"

namespace opmap {

/// One op as one of a target's. Derive from MapTo, or from Routes of several, or write it as a Decomposition.
template <class Op, class Target>
struct Mapping {
  using unspecialized = void;
};

namespace detail {

template <class Op>
constexpr std::string_view first_unsettled(std::span<const Settled> clauses, bool is_source) {
  std::string_view found;
  for_each_attribute<Op>([&](std::string_view name, auto...) {
    const auto settles_it = [&](const Settled& clause) {
      return is_source ? is_in(clause.sources, name) : clause.target == name;
    };
    if (found.empty() && !any_of(clauses, settles_it)) found = name;
  });
  return found;
}

template <class Op, FixedString Attribute>
constexpr void require_mapped() {
  static_assert(Attribute.view().empty(),
                "opmap: MapTo leaves this attribute unmapped; use Rename, Set, Require, FromInput, Default or Ignore");
}

}  // namespace detail

/// Maps an op onto `To`. Inputs, outputs and subgraphs keep their order unless a clause says otherwise, and are
/// converted where `To`'s ports have layouts. The clauses must settle every attribute of both ops. Read backwards, it
/// is a reference decomposition of `To`.
template <class To, class... Clauses>
struct MapTo {
  using target_op = To;
  using emits = decltype(detail::with_conversions<To>());
  using rules = Rules<typename Clauses::template rules<To>...>;
  static constexpr bool is_reversible = (Clauses::is_reversible && ...);

  /// Whether `To` does with its first input what the source op does.
  template <class From>
  static constexpr bool passes_on_traits() {
    const bool reorders = (!Clauses::input_order.empty() || ...);
    const bool keeps_inputs =
        wiring<From>().keeps_first_input() && (!reorders || From::schema.traits.work <= Work::selects);
    const bool keeps_order = From::schema.traits.work != Work::reshapes || !detail::layouts::has_layouts(To::schema);
    return (Clauses::keeps_traits && ...) && keeps_inputs && keeps_order && !detail::layouts::has_blocks(To::schema);
  }

  template <class From>
  static Replacement apply(Builder<emits>& b, Node<From> from) {
    if constexpr (check<From>()) {
      To to{};
      (require_length<From, Clauses>(from), ...);
      (Clauses::forward(from, to), ...);
      (require_agreement<From, Clauses>(from, to), ...);
      constexpr detail::Wiring wires = wiring<From>();
      std::vector<detail::MappedInput> inputs = detail::inputs_for_target(b, from, wires);
      (fill_input<Clauses>(b, inputs, from), ...);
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
        (Clauses::reset(from), ...);
        (Clauses::backward(to, from), ...);
      } catch (const Error& error) {
        return refuse(error.what());
      }
      constexpr detail::Wiring wires = wiring<From>();
      std::vector<detail::MappedInput> inputs = detail::inputs_for_source(base, node, From::schema, wires);
      (restore_input<From, Clauses>(base, inputs, to), ...);
      Values results = detail::add_mapped(base, node, detail::descriptor_of<From>(), detail::erase_op(std::move(from)),
                                          inputs, detail::layout_changer<From, To>);
      Value made = results[0];  // It may be behind the conversion of its layout.
      while (made && made.producer() && !made.produced_by<From>()) made = made.producer()->input(0);
      try {
        if (const auto source = made.produced_by<From>()) (Clauses::confirm_source(*source, *to), ...);
      } catch (const Error& error) {
        return refuse(error.what());
      }
      ((results[0] = Clauses::restore_result(base, to, results[0])), ...);
      return results;
    } else {
      return refuse("");
    }
  }

 private:
  static constexpr std::uint8_t position_in(std::span<const Port> ports, std::string_view name) {
    return static_cast<std::uint8_t>(detail::port_position(ports, name).value_or(0));
  }

  template <class From>
  static constexpr detail::Wiring wiring() {
    detail::Wiring wires;
    [[maybe_unused]] const auto add = [&]<class Each>(std::type_identity<Each>) {
      if (!Each::consumed_input.empty())
        wires.consumed.push_back(position_in(From::schema.inputs, Each::consumed_input));
      if (!Each::produced_input.empty()) wires.produced.push_back(position_in(To::schema.inputs, Each::produced_input));
      for (const std::string_view name : Each::input_order)
        wires.passed.push_back(position_in(From::schema.inputs, name));
    };
    (add(std::type_identity<Clauses>()), ...);
    const bool is_ordered = !wires.passed.empty();
    for (std::uint8_t port = 0; !is_ordered && port < From::schema.inputs.size(); ++port) {
      if (!lists::is_in(wires.consumed, port)) wires.passed.push_back(port);
    }
    return wires;
  }

  /// The number of elements that the clauses take of the list of which `Each` takes one. Only those before `end` count.
  template <class From, class Each>
  static constexpr int elements_taken(int end = std::numeric_limits<int>::max()) {
    constexpr std::string_view list = Each::template settles<From, To>.sources[0];
    return ((Clauses::element >= 0 && Clauses::element < end && Clauses::template settles<From, To>.sources[0] == list
                 ? 1
                 : 0) +
            ...);
  }

  template <class From, class Each>
  static void require_length([[maybe_unused]] const AnyNode& from) {
    if constexpr (Each::element >= 0) {
      static_assert(elements_taken<From, Each>(Each::element) == Each::element,
                    "opmap: the FromElement clauses of a list must take each of its elements once");
      detail::require_length(from, Each::template settles<From, To>.sources[0],
                             static_cast<std::size_t>(elements_taken<From, Each>()));
    }
  }

  /// Clauses that set one attribute must give it one value.
  template <class From, class Each>
  static void require_agreement([[maybe_unused]] const Node<From>& from, [[maybe_unused]] const To& to) {
    constexpr detail::Settled own = Each::template settles<From, To>;
    if constexpr (!own.target.empty() &&
                  ((Clauses::template settles<From, To>.target == own.target ? 1 : 0) + ...) > 1) {
      To alone = to;
      Each::forward(from, alone);
      detail::for_each_attribute<To>([&](std::string_view name, auto member, auto...) {
        if (!(alone.*member == to.*member)) detail::throw_disagreement(from, own.sources[0], name);
      });
    }
  }

  template <class Each>
  static void fill_input([[maybe_unused]] detail::BuilderBase& b,
                         [[maybe_unused]] std::vector<detail::MappedInput>& inputs, [[maybe_unused]] const auto& from) {
    if constexpr (!Each::produced_input.empty())
      detail::fill_input(b, inputs, To::schema, Each::produced_input, Each::make_input(from), from);
  }

  template <class From, class Each>
  static void restore_input([[maybe_unused]] detail::BuilderBase& b,
                            [[maybe_unused]] std::vector<detail::MappedInput>& inputs,
                            [[maybe_unused]] const Node<To>& to) {
    if constexpr (!Each::measured_input.empty())
      inputs[position_in(From::schema.inputs, Each::measured_input)].shape = Each::restore_shape(to);
    if constexpr (!Each::consumed_input.empty()) {
      constexpr std::size_t position = position_in(From::schema.inputs, Each::consumed_input);
      if (const Tensor restored = Each::restore_input(to, From::schema.inputs[position]))
        inputs[position].value = b.constant(restored);
    }
  }

  /// Whether the mapping can be read backwards, though blocks hide sizes.
  template <class From>
  static constexpr bool keeps_hidden_sizes() {
    constexpr detail::Wiring wires = wiring<From>();
    for (std::size_t k = 0; k < wires.passed.size(); ++k) {
      const Port* own = port_at(To::schema.inputs, wires.position_of(k));
      const bool is_measured = ((Clauses::measured_input == From::schema.inputs[wires.passed[k]].name) || ...);
      if (own != nullptr && !detail::layouts::is_permutation(own->layout) && !is_measured) return false;
    }
    return true;
  }

  template <class From>
  static constexpr bool names_only_ports() {
    const auto is_in = [](std::span<const Port> ports) {
      return [ports](std::string_view name) { return name.empty() || detail::port_position(ports, name).has_value(); };
    };
    [[maybe_unused]] const auto of_source = is_in(From::schema.inputs), of_target = is_in(To::schema.inputs);
    return ((of_source(Clauses::consumed_input) && of_source(Clauses::measured_input) &&
             lists::all_of(Clauses::input_order, of_source) && of_target(Clauses::produced_input)) &&
            ...);
  }

  template <class From>
  static constexpr bool repeats_only_last() {
    constexpr detail::Wiring wires = wiring<From>();
    const auto repeats = [](std::uint8_t port) { return From::schema.inputs[port].repeats(); };
    return !lists::any_of(wires.passed, repeats) || repeats(wires.passed.back());
  }

  template <class From>
  static constexpr bool check() {
    constexpr std::array<detail::Settled, sizeof...(Clauses)> settled{Clauses::template settles<From, To>...};
    constexpr bool fits = (Clauses::template settles<From, To>.fits && ...);
    static_assert(fits, "opmap: a clause of MapTo names an attribute of another op");
    static_assert(names_only_ports<From>(), "opmap: a clause of MapTo names an input that the op does not have");
    static_assert(repeats_only_last<From>(), "opmap: InputOrder must list a variadic input last");
    static_assert(From::schema.bodies.size() == To::schema.bodies.size(),
                  "opmap: MapTo needs as many subgraphs in both ops");
    static_assert(keeps_hidden_sizes<From>(), "opmap: MapTo needs a FromShape for each input that becomes blocked");
    static_assert(is_reversible || detail::StandardOperator<To> || detail::HasShapeRule<To> ||
                      detail::Specialized<Decomposition<To>>,
                  "opmap: this Computed cannot be read backwards, so the target op needs a Decomposition or an Infer");
    constexpr auto source = detail::first_unsettled<From>(settled, true);
    constexpr auto target = detail::first_unsettled<To>(settled, false);
    if constexpr (fits) {
      detail::require_mapped<From, FixedString<source.size() + 1>(source)>();
      detail::require_mapped<To, FixedString<target.size() + 1>(target)>();
    }
    return fits;
  }
};

}  // namespace opmap
