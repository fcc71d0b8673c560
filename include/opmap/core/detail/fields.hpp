#pragma once

// Reads and writes the members of an op's struct as attributes, so that plain code can handle any op.

#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "opmap/core/attribute.hpp"
#include "opmap/core/detail/enum_names.hpp"
#include "opmap/core/detail/fixed.hpp"
#include "opmap/core/schema.hpp"

namespace opmap::detail {

template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;

template <class T>
concept NumberList = std::is_arithmetic_v<typename T::value_type> && !is_optional<T> && !std::is_same_v<T, std::string>;

/// The alternative of AttributeValue that holds a member of type T.
template <class T>
auto stored_as() {
  if constexpr (is_optional<T>)
    return stored_as<typename T::value_type>();
  else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>)
    return std::int64_t{};
  else if constexpr (std::is_floating_point_v<T>) {
    static_assert(std::is_same_v<T, float>, "opmap: a real attribute is a float, as in ONNX");
    return float{};
  } else if constexpr (NumberList<T>)
    return std::vector<decltype(stored_as<typename T::value_type>())>{};
  else {
    static_assert(std::is_constructible_v<AttributeValue, T>,
                  "opmap: an attribute is an integer, enum, float, string or Tensor, or a list or optional of them");
    return T{};
  }
}

template <class T>
using StoredAs = decltype(stored_as<T>());

/// Converts between the forms of one attribute, and throws where the value does not fit.
template <class To, class From>
To convert_attribute(const From& from) {
  if constexpr (std::is_same_v<To, From>) {
    return from;
  } else if constexpr (is_optional<To> && is_optional<From>) {
    return from ? convert_attribute<To>(*from) : To();
  } else if constexpr (is_optional<To>) {
    return convert_attribute<typename To::value_type>(from);
  } else if constexpr (is_optional<From>) {
    if (!from) throw_unsupported("it has no value");
    return convert_attribute<To>(*from);
  } else if constexpr (NumberList<To>) {
    To list{};
    if constexpr (requires { list.resize(0); }) list.resize(from.size());
    if (list.size() != from.size()) throw_unsupported("it has ", from.size(), " values, not ", list.size());
    for (std::size_t k = 0; k < list.size(); ++k) list[k] = convert_attribute<typename To::value_type>(from[k]);
    return list;
  } else if constexpr (std::is_same_v<To, float> && std::is_arithmetic_v<From>) {
    return static_cast<float>(from);
  } else if constexpr (std::is_same_v<To, std::string>) {
    return To(from);
  } else {
    static_assert(!std::is_floating_point_v<From>, "opmap: a real number does not fit an attribute of whole numbers");
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8_t is a number
    const auto number = static_cast<std::int64_t>(from);
    if (std::is_same_v<To, DType> && !is_dtype_number(number)) throw_invalid(number, " is not a dtype");
    if (static_cast<std::int64_t>(static_cast<To>(number)) != number) throw_unsupported(number, " is out of range");
    return static_cast<To>(number);
  }
}

struct FieldCodec {
  AttributeKind kind;
  bool is_dtype;
  std::optional<AttributeValue> (*get)(const void* member);
  void (*set)(void* member, const AttributeValue& value);
  std::string (*name_of)(std::int64_t number) = nullptr;  ///< For an enum.

  [[nodiscard]] std::string show(const AttributeValue& value) const {
    const auto* number = std::get_if<std::int64_t>(&value);
    return number != nullptr && name_of != nullptr ? name_of(*number) : detail::show(value);
  }
};

template <class Stored, class... Alternatives>
constexpr AttributeKind attribute_kind(const std::variant<Alternatives...>*) {
  unsigned index = 0;
  static_cast<void>(((++index, std::is_same_v<Stored, Alternatives>) || ...));
  return static_cast<AttributeKind>(index - 1);
}

template <class Member>
inline constexpr FieldCodec field_codec{
    attribute_kind<StoredAs<Member>>(static_cast<const AttributeValue*>(nullptr)),
    std::is_same_v<Member, DType> || std::is_same_v<Member, std::optional<DType>>,
    [](const void* member) -> std::optional<AttributeValue> {
      auto stored = convert_attribute<std::optional<StoredAs<Member>>>(*static_cast<const Member*>(member));
      if (!stored) return std::nullopt;
      return AttributeValue(std::move(*stored));
    },
    [](void* member, const AttributeValue& value) {
      *static_cast<Member*>(member) = convert_attribute<Member>(std::get<StoredAs<Member>>(value));
    },
    enum_namer<Member>()};

/// One member of one op.
struct Field {
  std::string_view name;
  const FieldCodec* codec;
  void* member;
  bool required;
};

template <class Op, class Visit>
constexpr void for_each_attribute(const Visit& visit) {
  if constexpr (requires { Op::attributes(visit); }) Op::attributes(visit);
}

[[gnu::noinline]] inline void add_field(std::vector<Field>& fields, std::string_view name, const FieldCodec& codec,
                                        void* member, bool is_required) {
  fields.push_back({name, &codec, member, is_required});
}

template <class Op>
struct FieldLister {
  template <class Member, class Owner, class... Mark>
  void operator()(std::string_view name, Member Owner::* member, Mark...) const {
    add_field(*fields, name, field_codec<Member>, &(static_cast<Op*>(op)->*member), sizeof...(Mark) != 0);
  }

  void* op;
  std::vector<Field>* fields;
};

template <class Op>
void list_fields(void* op, std::vector<Field>& fields) {
  for_each_attribute<Op>(FieldLister<Op>{op, &fields});
}

template <class Op>
constexpr std::size_t attribute_count() {
  std::size_t count = 0;
  for_each_attribute<Op>([&](auto...) { ++count; });
  return count;
}

/// It converts to no base of the op, so that it initializes the base's members instead.
template <class Op, std::size_t>
struct AnyMember {
  template <class T>
    requires(!std::is_base_of_v<T, Op>)
  operator T() const&&;
};

template <class Op, std::size_t... Index>
constexpr bool has_members(std::index_sequence<Index...>) {
  return requires { Op{AnyMember<Op, Index>{}...}; };
}

/// False if `attributes` leaves a member out, which would be lost on saving and ignored in comparisons.
template <class Op>
inline constexpr bool visits_every_member =
    std::is_empty_v<Op> || !has_members<Op>(std::make_index_sequence<attribute_count<Op>() + 1>());

template <class Pointer>
struct MemberTraits;
template <class Op, class Member>
struct MemberTraits<Member Op::*> {
  using owner = Op;
  using type = Member;
};

/// The name under which `Op` visits this member, which may be inherited. Empty if it does not.
template <auto Pointer, class Op>
constexpr std::string_view attribute_name_in() {
  std::string_view found;
  for_each_attribute<Op>([&](std::string_view name, auto member, auto...) {
    if constexpr (std::is_same_v<decltype(member), decltype(Pointer)>) {
      if (member == Pointer) found = name;
    }
  });
  return found;
}

template <auto Pointer>
constexpr std::string_view attribute_name() {
  constexpr std::string_view name = attribute_name_in<Pointer, typename MemberTraits<decltype(Pointer)>::owner>();
  static_assert(!name.empty(), "opmap: the struct that declares this member must visit it in its own `attributes`");
  return name;
}

/// Whether `Op` has an attribute of this name, whose pointer has the type in this signature_with.
template <class Op>
constexpr bool has_attribute(std::string_view name, std::string_view signature) {
  bool found = false;
  for_each_attribute<Op>([&](std::string_view own, auto member, auto...) {
    found = found || (own == name && signature_with<decltype(member)>() == signature);
  });
  return found;
}

}  // namespace opmap::detail
