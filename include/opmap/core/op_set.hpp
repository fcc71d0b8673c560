#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "opmap/core/schema.hpp"

namespace opmap {

template <class T>
concept Operator = std::same_as<decltype(T::schema), const Schema>;

/// A set of ops, as a type.
template <class... Ops>
struct OpSet {
  template <class Op>
  static constexpr bool contains = (__is_same(Op, Ops) || ...);  // std::is_same_v would be instantiated for each pair
};

/// The set of all ops, unknown ones included.
struct AnyOp {
  template <class Op>
  static constexpr bool contains = true;
};

namespace detail {

/// Folded over with `+`, it collects ops.
template <class... Known>
struct OpList {
  using set = OpSet<Known...>;

  template <class Op>
  auto operator+(Op*) const -> std::conditional_t<(__is_same(Op, Known) || ...), OpList, OpList<Known..., Op>>;
};

template <class Set, class... Parts>
struct Joining : std::type_identity<Set> {};
template <class... Known, class Op, class... Rest>
struct Joining<OpSet<Known...>, Op, Rest...> : Joining<OpSet<Known...>, OpSet<Op>, Rest...> {};
template <class... Known, class... Op, class... Rest>
struct Joining<OpSet<Known...>, OpSet<Op...>, Rest...>
    : Joining<typename decltype((OpList<Known...>() + ... + static_cast<Op*>(nullptr)))::set, Rest...> {};

template <class First, class... Rest>
struct JoiningAll : Joining<OpSet<First>, Rest...> {};
template <class... Op, class... Rest>
struct JoiningAll<OpSet<Op...>, Rest...> : Joining<OpSet<Op...>, Rest...> {};

template <class Ops, class Part>
inline constexpr bool includes = std::is_same_v<Ops, AnyOp>;
template <class Ops, class... Op>
inline constexpr bool includes<Ops, OpSet<Op...>> = (Ops::template contains<Op> && ...);

}  // namespace detail

/// `JoinOps<Arithmetic, Movement, ops::Relu>`: the OpSet of all these sets and ops, each once.
template <class... Parts>
using JoinOps = typename detail::JoiningAll<Parts...>::type;

namespace detail {

template <class T>
concept StandardOperator = Operator<T> && (T::schema.standard_index >= 0);

/// Identifies an op's type. A number, since sanitizers forbid comparing addresses at compile time.
using OpId = std::uint64_t;

inline constexpr OpId opaque_id = ~OpId{0};

constexpr OpId hash_text(std::string_view text, OpId hash = 14695981039346656037U) {
  for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 1099511628211U;
  return hash;
}

template <class Op>
constexpr OpId compute_op_id() {
  static_assert(Operator<Op>, "opmap: an op needs a member `static constexpr opmap::Schema schema`");
  if constexpr (StandardOperator<Op>) {
    return static_cast<OpId>(Op::schema.standard_index);
  } else {
    static_assert((!Op::schema.domain.empty() || Op::schema.extends_onnx) && Op::schema.domain != "ai.onnx" &&
                      !Op::schema.name.empty(),
                  "opmap: an op's schema needs a name, and a domain other than ONNX's");
    return hash_text(type_in(signature_with<Op>()), hash_text(Op::schema.name, hash_text(Op::schema.domain)));
  }
}

/// For a standard op, its index in the table.
template <class Op>
inline constexpr OpId op_id = compute_op_id<Op>();

/// No op has this one.
template <>
inline constexpr OpId op_id<AnyOp> = opaque_id - 1;

template <class Ops>
inline constexpr std::array<OpId, 0> ids_in{};
template <class... Op>
inline constexpr std::array<OpId, sizeof...(Op)> ids_in<OpSet<Op...>>{op_id<Op>...};

}  // namespace detail
}  // namespace opmap
