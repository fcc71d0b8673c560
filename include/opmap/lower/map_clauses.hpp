#pragma once

// The clauses of a MapTo. Each says what it consumes and fills, and works both ways; to refuse, it throws.

#include <string_view>
#include <type_traits>
#include <variant>

#include "opmap/graph/builder.hpp"

namespace opmap {
namespace detail {

/// A number, an enumerator or a string literal as a template argument.
template <class T>
struct Literal {
  T held;

  template <class Given>
  constexpr Literal(const Given& given) : held(given) {}

  template <class Member>
  [[nodiscard]] Member as() const {
    if constexpr (is_optional<Member>)
      return as<typename Member::value_type>();
    else if constexpr (requires { held.view(); })
      return Member(held.view());
    else
      return static_cast<Member>(held);
  }
};
template <class T>
Literal(T) -> Literal<T>;
template <std::size_t Size>
Literal(const char (&)[Size]) -> Literal<FixedString<Size>>;  // NOLINT(*-avoid-c-arrays)

template <auto Member>
using OwnerOf = typename MemberTraits<decltype(Member)>::owner;
template <auto Member>
using TypeOf = typename MemberTraits<decltype(Member)>::type;

template <auto Member>
std::string show_member(const TypeOf<Member>& value) {
  const auto stored = field_codec<TypeOf<Member>>.get(&value);
  return stored ? show(*stored) : "not given";
}

template <auto Member>
void require_value(const OwnerOf<Member>& op, const TypeOf<Member>& wanted) {
  if (op.*Member == wanted) return;
  throw_unsupported(attribute_name<Member>(), " must be ", show_member<Member>(wanted), ", but is ",
                    show_member<Member>(op.*Member));
}

template <auto From, auto To>
void copy_member(const OwnerOf<From>& from, OwnerOf<To>& to) {
  try {
    to.*To = convert_attribute<TypeOf<To>>(from.*From);
  } catch (const Error& error) {
    throw_unsupported(attribute_name<From>(), " does not fit ", attribute_name<To>(), ": ", error.what());
  }
}

inline void require_default(const AnyNode& node, std::string_view attribute) {
  const Attributes changed = changed_attributes(node);
  if (const AttributeValue* value = find_attribute(changed, attribute)) {
    throw_unsupported(attribute, " must have its default, but is ", show(*value));
  }
}

/// A constant input as an attribute of this kind, if that loses nothing.
inline AttributeValue attribute_from(const Tensor& tensor, AttributeKind kind) {
  if (kind == AttributeKind::tensor) return tensor;
  const bool is_list = kind == AttributeKind::integers || kind == AttributeKind::reals;
  const bool is_real = kind == AttributeKind::real || kind == AttributeKind::reals;
  if (is_list ? tensor.rank() > 1 : tensor.size() != 1)
    throw_unsupported(tensor, " does not fit an attribute of ", kind);
  const Floats reals = tensor.to_vector<float>();
  const Ints integers = tensor.to_vector<std::int64_t>();
  const Tensor back = is_real ? Tensor::of(tensor.dtype(), tensor.shape(), reals)
                              : Tensor::of(tensor.dtype(), tensor.shape(), integers);
  if (back != tensor) throw_unsupported(tensor, " would change as an attribute of ", kind);
  if (is_list) return is_real ? AttributeValue(reals) : AttributeValue(integers);
  return is_real ? AttributeValue(reals[0]) : AttributeValue(integers[0]);
}

/// The reverse: an attribute as the constant at `port`, beside a first input of dtype `usual`.
inline Tensor tensor_from(const AttributeValue& value, const Port& port, DType usual) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return *tensor;
  const DTypeSet allowed = port.types.tensors;
  const DType dtype = allowed.only() != DType::unknown ? allowed.only() : allowed == DTypeSet{i32, i64} ? i64 : usual;
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return Tensor::of(dtype, {}, Ints{*integer});
  if (const auto* real = std::get_if<float>(&value)) return Tensor::scalar(dtype, *real);
  if (const auto* reals = std::get_if<Floats>(&value)) return Tensor::of(dtype, {std::ssize(*reals)}, *reals);
  return Tensor::of(dtype, {std::ssize(std::get<Ints>(value))}, std::get<Ints>(value));
}

/// A clause that does nothing.
struct Clause {
  static constexpr std::string_view consumed_input{};
  static void forward(const auto& /*from*/, auto& /*to*/) {}
  static void backward(const auto& /*to*/, auto& /*from*/) {}
  static Tensor restore_input(const auto& /*to*/, const Port& /*port*/) { return {}; }
};

template <auto Member, class Op>
constexpr std::string_view name_in() {
  if constexpr (std::is_same_v<OwnerOf<Member>, Op>)
    return attribute_name<Member>();
  else
    return {};
}

/// The attributes of the source op and of the target op that a clause settles.
struct Settled {
  std::string_view source{};
  std::string_view target{};
  bool fits = true;  ///< False if it names a member of some other op.
};

}  // namespace detail

/// The source op's attribute `From` becomes the target op's `To`.
template <auto From, auto To>
struct Rename : detail::Clause {
  static_assert(std::is_same_v<detail::StoredAs<detail::TypeOf<From>>, detail::StoredAs<detail::TypeOf<To>>>,
                "opmap: Rename needs two attributes of the same kind");

  template <class Source, class Target>
  static constexpr detail::Settled settles() {
    const detail::Settled names{detail::name_in<From, Source>(), detail::name_in<To, Target>()};
    return {names.source, names.target, !names.source.empty() && !names.target.empty()};
  }
  static void forward(const auto& from, auto& to) { detail::copy_member<From, To>(*from, to); }
  static void backward(const auto& to, auto& from) { detail::copy_member<To, From>(*to, from); }
};

/// The target op's attribute gets this value.
template <auto Member, detail::Literal Given>
struct Set : detail::Clause {
  template <class Source, class Target>
  static constexpr detail::Settled settles() {
    return {.target = detail::name_in<Member, Target>(), .fits = std::is_same_v<detail::OwnerOf<Member>, Target>};
  }
  static void forward(const auto&, auto& to) { to.*Member = Given.template as<detail::TypeOf<Member>>(); }
  static void backward(const auto& to, auto&) {
    detail::require_value<Member>(*to, Given.template as<detail::TypeOf<Member>>());
  }
};

/// The mapping applies only where the source op's attribute has this value.
template <auto Member, detail::Literal Given>
struct Require : detail::Clause {
  template <class Source, class Target>
  static constexpr detail::Settled settles() {
    return {.source = detail::name_in<Member, Source>(), .fits = std::is_same_v<detail::OwnerOf<Member>, Source>};
  }
  static void forward(const auto& from, auto& to) { Set<Member, Given>::backward(from, to); }
  static void backward(const auto& to, auto& from) { Set<Member, Given>::forward(to, from); }
};

/// An attribute of the source op must have its default, in any spelling; one of the target op keeps its own.
template <auto Member>
struct Default : detail::Clause {
  template <class Source, class Target>
  static constexpr detail::Settled settles() {
    const detail::Settled names{detail::name_in<Member, Source>(), detail::name_in<Member, Target>()};
    return {names.source, names.target, !names.source.empty() || !names.target.empty()};
  }
  static void forward(const AnyNode& from, auto&) {
    if (from.is<detail::OwnerOf<Member>>()) detail::require_default(from, detail::attribute_name<Member>());
  }
  static void backward(const AnyNode& to, auto& from) { forward(to, from); }
};

/// The source op's attribute does not affect the result, as Conv's kernel_shape, which the weights repeat.
template <auto Member>
struct Ignore : detail::Clause {
  template <class Source, class Target>
  static constexpr detail::Settled settles() {
    return Require<Member, 0>::template settles<Source, Target>();
  }
};

/// The source op's constant input becomes the target op's attribute. Only a std::optional can take an omitted one.
template <FixedString PortName, auto Member>
struct FromInput : detail::Clause {
  static constexpr std::string_view consumed_input = PortName.view();

  template <class Source, class Target>
  static constexpr detail::Settled settles() {
    static_assert(detail::port_position(Source::schema.inputs, consumed_input).has_value(),
                  "opmap: FromInput names an input that the source op does not have");
    return Set<Member, 0>::template settles<Source, Target>();
  }

  static void forward(const AnyNode& from, auto& to) {
    const Value input = from.input(*detail::port_position(from.schema().inputs, consumed_input));
    if (input.is_constant()) return codec.set(&(to.*Member), detail::attribute_from(input.constant(), codec.kind));
    if (input || !detail::is_optional<detail::TypeOf<Member>>)
      throw_unsupported(detail::quote(consumed_input), " must be a constant");
    to.*Member = {};
  }

  static Tensor restore_input(const auto& to, const Port& port) {
    const auto value = port.name == consumed_input ? codec.get(&((*to).*Member)) : std::nullopt;
    return value ? detail::tensor_from(*value, port, to.input(0).dtype()) : Tensor();
  }

 private:
  static constexpr const detail::FieldCodec& codec = detail::field_codec<detail::TypeOf<Member>>;
};

}  // namespace opmap
