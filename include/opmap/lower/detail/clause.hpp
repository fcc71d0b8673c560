#pragma once

// What the clauses of a MapTo are made of.

#include <variant>

#include "opmap/graph/builder.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/rewrite/rule.hpp"

namespace opmap::detail {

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
using TypeOf = typename MemberTraits<decltype(Member)>::type;

template <auto Member>
std::string show_member(const TypeOf<Member>& value) {
  const FieldCodec& codec = field_codec<TypeOf<Member>>;
  const auto stored = codec.get(&value);
  return stored ? codec.show(*stored) : "not given";
}

template <auto Member, class Op>
void require_value(const Op& op, const TypeOf<Member>& wanted) {
  if (op.*Member == wanted) return;
  throw_unsupported(attribute_name_in<Member, Op>(), " must be ", show_member<Member>(wanted), ", but is ",
                    show_member<Member>(op.*Member));
}

/// Sets a member to a value that `name` holds, or throws if that does not fit.
template <auto Member, class Op>
void assign_member(Op& op, const auto& value, std::string_view name) {
  try {
    op.*Member = convert_attribute<TypeOf<Member>>(value);
  } catch (const Error& error) {
    throw_unsupported(name, " does not fit ", attribute_name_in<Member, Op>(), ": ", error.what());
  }
}

inline void require_default(const AnyNode& node, std::string_view attribute, const FieldCodec& codec) {
  const Attributes changed = changed_attributes(node);
  if (const AttributeValue* value = find_attribute(changed, attribute))
    throw_unsupported(attribute, " must have its default, but is ", codec.show(*value));
}

[[noreturn]] inline void throw_disagreement(const AnyNode& from, std::string_view source, std::string_view target) {
  const Attributes attributes = from.attributes();
  const AttributeValue* value = find_attribute(attributes, source);
  if (value == nullptr) throw_unsupported("two clauses disagree on ", target);
  throw_unsupported(source, " is ", show(*value), ", but there is one ", target);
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

template <auto Member>
void read_constant_input(Value input, std::string_view port, auto& op) {
  const FieldCodec& codec = field_codec<TypeOf<Member>>;
  if (input.is_constant()) return codec.set(&(op.*Member), attribute_from(input.constant(), codec.kind));
  if (input || !is_optional<TypeOf<Member>>) throw_unsupported(quote(port), " must be a constant");
  op.*Member = {};
}

/// The reverse of attribute_from: an attribute as the constant at `port`, beside a first input of dtype `usual`.
inline Tensor tensor_from(const AttributeValue& value, const Port& port, DType usual) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return *tensor;
  const DTypeSet allowed = port.types.tensors;
  const DType dtype = allowed.only() != DType::unknown ? allowed.only() : allowed == DTypeSet{i32, i64} ? i64 : usual;
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return Tensor::of(dtype, {}, Ints{*integer});
  if (const auto* real = std::get_if<float>(&value)) return Tensor::scalar(dtype, *real);
  if (const auto* reals = std::get_if<Floats>(&value)) return Tensor::of(dtype, {std::ssize(*reals)}, *reals);
  return Tensor::of(dtype, {std::ssize(std::get<Ints>(value))}, std::get<Ints>(value));
}

/// The attributes of the source op and of the target op that a clause settles.
struct Settled {
  FixedList<std::string_view, 8> sources{};
  std::string_view target{};
  bool fits = true;  ///< False if it names a member of some other op.
};

/// This clause does nothing. Each hook of the inverse mapping undoes one of the forward one; to refuse, a hook throws.
struct Clause {
  static constexpr std::string_view consumed_input{};  ///< Of the source op. `restore_input` gives it back.
  static constexpr std::string_view produced_input{};  ///< Of the target op. `make_input` gives its value.
  static constexpr std::string_view measured_input{};  ///< Of the source op. `restore_shape` gives its shape back.
  static constexpr std::array<std::string_view, 0> input_order{};
  static constexpr int element = -1;  ///< The position that it takes of a list.
  static constexpr bool is_reversible = true;
  static constexpr bool keeps_traits = true;

  static void forward(const auto& /*from*/, auto& /*to*/) {}

  static std::optional<AttributeValue> make_input(const auto& /*from*/) { return std::nullopt; }

  static void reset(auto& /*from*/) {}
  static void backward(const auto& /*to*/, auto& /*from*/) {}
  static void confirm_source(const auto& /*from*/, const auto& /*to*/) {}
  static Tensor restore_input(const auto& /*to*/, const Port& /*port*/) { return {}; }
  static Shape restore_shape(const auto& /*to*/) { return {}; }
  static Value restore_result(BuilderBase& /*b*/, const auto& /*to*/, Value result) { return result; }

  /// The rules that it needs beside the mapping.
  template <class To>
  using rules = Rules<>;
};

template <class Source, class Target>
constexpr Settled settles_nothing() {
  return Settled();
}

template <auto Member, class Source>
constexpr Settled settles_source() {
  constexpr std::string_view name = attribute_name_in<Member, Source>();
  return {.sources = {name}, .fits = !name.empty()};
}

template <auto Member, class Target>
constexpr Settled settles_target() {
  constexpr std::string_view name = attribute_name_in<Member, Target>();
  return {.target = name, .fits = !name.empty()};
}

template <auto From, auto To, class Source, class Target>
constexpr Settled settles_both() {
  const Settled source = settles_source<From, Source>(), target = settles_target<To, Target>();
  return {source.sources, target.target, source.fits && target.fits};
}

}  // namespace opmap::detail
