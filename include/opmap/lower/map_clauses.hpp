#pragma once

// The clauses of a MapTo. Each says which attributes and inputs it settles, and works both ways.

#include <algorithm>

#include "opmap/lower/detail/clause.hpp"
#include "opmap/rewrite/forms.hpp"
#include "opmap/rules/fuse/fused_activation.hpp"

namespace opmap {

/// The source op's attribute `From` becomes the target op's `To`.
template <auto From, auto To>
struct Rename : detail::Clause {
  static_assert(std::is_same_v<detail::StoredAs<detail::TypeOf<From>>, detail::StoredAs<detail::TypeOf<To>>>,
                "opmap: Rename needs two attributes of the same kind");

  template <class Source, class Target>
  static constexpr detail::Settled settles = detail::settles_both<From, To, Source, Target>();

  template <class Source>
  static void forward(const Node<Source>& from, auto& to) {
    detail::assign_member<To>(to, (*from).*From, detail::attribute_name_in<From, Source>());
  }
  static void backward(const auto& to, auto& from) { Rename<To, From>::forward(to, from); }
};

/// The target op's attribute gets this value.
template <auto Member, detail::Literal Given>
struct Set : detail::Clause {
  template <class Source, class Target>
  static constexpr detail::Settled settles = detail::settles_target<Member, Target>();

  static void forward(const auto&, auto& to) { to.*Member = Given.template as<detail::TypeOf<Member>>(); }
  static void backward(const auto& to, auto&) {
    detail::require_value<Member>(*to, Given.template as<detail::TypeOf<Member>>());
  }
};

/// The mapping applies only where the source op's attribute has this value.
template <auto Member, detail::Literal Given>
struct Require : detail::Clause {
  template <class Source, class Target>
  static constexpr detail::Settled settles = detail::settles_source<Member, Source>();

  static void forward(const auto& from, auto& to) { Set<Member, Given>::backward(from, to); }
  static void backward(const auto& to, auto& from) { Set<Member, Given>::forward(to, from); }
};

/// An attribute of the source op must have its default, or an equivalent; one of the target op keeps its own.
template <auto Member>
struct Default : detail::Clause {
  template <class Source, class Target>
  static constexpr detail::Settled settles{
      {detail::attribute_name_in<Member, Source>()},
      detail::attribute_name_in<Member, Target>(),
      detail::settles_source<Member, Source>().fits || detail::settles_target<Member, Target>().fits};

  template <class Op>
  static void forward(const Node<Op>& from, auto&) {
    constexpr std::string_view name = detail::attribute_name_in<Member, Op>();
    if (!name.empty()) detail::require_default(from, name, detail::field_codec<detail::TypeOf<Member>>);
  }
  static void backward(const auto& to, auto& from) { forward(to, from); }
};

/// The source op's attribute does not affect the result, as Conv's kernel_shape, which the weights repeat.
template <auto Member>
struct Ignore : detail::Clause {
  template <class Source, class Target>
  static constexpr detail::Settled settles = detail::settles_source<Member, Source>();
};

/// One element of the source op's list becomes the target op's attribute. The clauses must take every element, and a
/// list of another length is refused. So are elements that go to one attribute and differ.
template <auto List, std::size_t Position, auto To>
struct FromElement : detail::Clause {
  static constexpr int element = static_cast<int>(Position);

  template <class Source, class Target>
  static constexpr detail::Settled settles = detail::settles_both<List, To, Source, Target>();

  template <class Source>
  static void forward(const Node<Source>& from, auto& to) {
    detail::assign_member<To>(to, stored(*from).at(Position), detail::attribute_name_in<List, Source>());
  }

  static void reset(auto& from) { from.*List = detail::convert_attribute<detail::TypeOf<List>>(Stored()); }

  static void backward(const auto& to, auto& from) {
    Stored list = stored(from);
    list.resize(std::max(list.size(), Position + 1));
    list[Position] = detail::convert_attribute<typename Stored::value_type>((*to).*To);
    from.*List = detail::convert_attribute<detail::TypeOf<List>>(list);
  }

 private:
  using Stored = detail::StoredAs<detail::TypeOf<List>>;

  static Stored stored(const auto& op) { return detail::convert_attribute<Stored>(op.*List); }
};

/// One pair of a Translate.
template <detail::Literal Word, detail::Literal Enumerator>
struct When {
  static constexpr auto word = Word;
  static constexpr auto enumerator = Enumerator;
};

/// `Translate<&ops::Pad::mode, &Pad::mode, When<"reflect", Mode::mirror>, ...>`. Any other value is refused.
template <auto From, auto To, class... Pairs>
struct Translate : detail::Clause {
  template <class Source, class Target>
  static constexpr detail::Settled settles = detail::settles_both<From, To, Source, Target>();

  static void forward(const auto& from, auto& to) { look_up<From, To>(*from, to, words(), enumerators()); }
  static void backward(const auto& to, auto& from) { look_up<To, From>(*to, from, enumerators(), words()); }

 private:
  static auto words() { return std::array{Pairs::word.template as<detail::TypeOf<From>>()...}; }
  static auto enumerators() { return std::array{Pairs::enumerator.template as<detail::TypeOf<To>>()...}; }

  template <auto Key, auto Entry, class Given>
  static void look_up(const Given& given, auto& wanted, const auto& keys, const auto& entries) {
    Strings choices;
    for (std::size_t k = 0; k < keys.size(); ++k) {
      if (keys[k] == given.*Key) {
        wanted.*Entry = entries[k];
        return;
      }
      choices.push_back(detail::show_member<Key>(keys[k]));
    }
    throw_unsupported(detail::attribute_name_in<Key, Given>(), " must be ", wording::join(choices, " or "), ", but is ",
                      detail::show_member<Key>(given.*Key));
  }
};

/// The target op's attribute is `Function(node)`, of the source node. That may refuse by `throw_unsupported`.
/// It also settles the source op's attributes that are listed after it; the mapping then cannot be read backwards, and
/// the target op needs a Decomposition or an Infer.
template <auto To, auto Function, auto... From>
struct Computed : detail::Clause {
  static constexpr bool is_reversible = sizeof...(From) == 0;

  template <class Source, class Target>
  static constexpr detail::Settled settles{
      {detail::attribute_name_in<From, Source>()...},
      detail::attribute_name_in<To, Target>(),
      (detail::settles_target<To, Target>().fits && ... && detail::settles_source<From, Source>().fits)};

  static void forward(const auto& from, auto& to) {
    detail::assign_member<To>(to, Function(from), "the computed value");
  }

  /// Another source op may have been mapped onto the same op, with another value.
  template <class Source, class Target>
  static void confirm_source(const Node<Source>& from, const Target& to) {
    Target computed = to;
    forward(from, computed);
    detail::require_value<To>(to, computed.*To);
  }
};

/// The padding of a Conv or a pool as an enum of two values, which mean what they do in TensorFlow. It settles
/// auto_pad, pads, ceil_mode and count_include_pad. Any other padding is refused, and so becomes a Pad.
template <auto To, auto Same, auto Valid>
struct SameOrValid : detail::Clause {
  template <class Source, class Target>
  static constexpr detail::Settled settles{{"auto_pad", "pads", "ceil_mode", "count_include_pad"},
                                           detail::attribute_name_in<To, Target>(),
                                           detail::settles_target<To, Target>().fits};

  static void forward(const AnyNode& from, auto& to) {
    const std::optional<query::Padding> padding = query::padding_of(from);
    if (!padding) throw_unsupported("its padding is neither SAME nor VALID");
    to.*To = padding == query::Padding::same ? Same : Valid;
  }
  static void backward(const auto& to, auto& from) { from.auto_pad = (*to).*To == Same ? "SAME_UPPER" : "VALID"; }
};

/// `FusedActivation<&Conv2d::activation, Activates<ops::Relu, Activation::relu>, ...>`: the attribute keeps its
/// default, which must mean no activation, and the target gets the rule that fuses the others.
template <auto To, class... Cases>
struct FusedActivation : detail::Clause {
  static constexpr bool keeps_traits = false;

  template <class Source, class Target>
  static constexpr detail::Settled settles = detail::settles_target<To, Target>();

  template <class Target>
  using rules = Rules<opmap::rules::FuseActivationInto<Target, To, Cases...>>;

  template <class Target>
  static Value restore_result(detail::BuilderBase& b, const Node<Target>& to, Value result) {
    const auto chosen = (*to).*To;
    if (chosen == Target().*To) return result;
    Value activated;
    ((activated = activated ? activated : activate(b, Cases(), chosen, result)), ...);
    if (!activated) throw_unsupported("no clause tells the activation ", detail::show_member<To>(chosen));
    return activated;
  }

 private:
  template <class Function, auto Enumerator>
  static Value activate(detail::BuilderBase& b, Activates<Function, Enumerator>, const auto& chosen, Value y) {
    constexpr auto interval = opmap::rules::interval_of_function<Function>;
    if (chosen != Enumerator) return none;
    if constexpr (Operator<Function>)
      return b(Function{}, y);
    else
      return b(ops::Clip{}, y, interval->low, interval->high);
  }
};

/// The source op's constant input becomes the target op's attribute. Only a std::optional can take an omitted one.
template <FixedString PortName, auto Member>
struct FromInput : detail::Clause {
  static constexpr std::string_view consumed_input = PortName.view();

  template <class Source, class Target>
  static constexpr detail::Settled settles = detail::settles_target<Member, Target>();

  static void forward(const AnyNode& from, auto& to) {
    const Value input = from.input(*detail::port_position(from.schema().inputs, consumed_input));
    detail::read_constant_input<Member>(input, consumed_input, to);
  }

  static Tensor restore_input(const auto& to, const Port& port) {
    const auto value = detail::field_codec<detail::TypeOf<Member>>.get(&((*to).*Member));
    return value ? detail::tensor_from(*value, port, to.input(0).dtype()) : Tensor();
  }
};

/// The reverse: the source op's attribute becomes a constant input of the target op. Whole numbers get the target's
/// index dtype, and others that of the first input, unless the port allows only one.
template <auto Member, FixedString PortName>
struct ToInput : detail::Clause {
  static constexpr std::string_view produced_input = PortName.view();

  template <class Source, class Target>
  static constexpr detail::Settled settles = detail::settles_source<Member, Source>();

  static std::optional<AttributeValue> make_input(const auto& from) {
    return detail::field_codec<detail::TypeOf<Member>>.get(&((*from).*Member));
  }

  static void backward(const AnyNode& to, auto& from) {
    const Value input = to.input(*detail::port_position(to.schema().inputs, produced_input));
    detail::read_constant_input<Member>(input, produced_input, from);
  }
};

/// The source op's inputs, in the order in which the target op takes them. One that is neither listed nor made an
/// attribute must be omitted.
template <FixedString... PortNames>
struct InputOrder : detail::Clause {
  static constexpr std::array<std::string_view, sizeof...(PortNames)> input_order{PortNames.view()...};

  template <class Source, class Target>
  static constexpr detail::Settled settles = detail::settles_nothing<Source, Target>();
};

/// The sizes of the source op's input become the target op's attribute, with -1 for a dynamic one. An op with a
/// blocked input needs them, since the stored shape does not tell where the padding starts.
template <FixedString PortName, auto Member>
struct FromShape : detail::Clause {
  static constexpr std::string_view measured_input = PortName.view();

  template <class Source, class Target>
  static constexpr detail::Settled settles = detail::settles_target<Member, Target>();

  static void forward(const AnyNode& from, auto& to) {
    const Value input = from.input(*detail::port_position(from.schema().inputs, measured_input));
    if (!input) return;
    Ints sizes;
    for (const Dim& dim : input.shape()) sizes.push_back(dim.constant().value_or(-1));
    detail::assign_member<Member>(to, sizes, "the shape of its input");
  }

  static Shape restore_shape(const auto& to) { return Shape(((*to).*Member).begin(), ((*to).*Member).end()); }
};

}  // namespace opmap
