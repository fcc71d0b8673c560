#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <type_traits>

#include "opmap/graph/graph.hpp"
#include "opmap/lower/detail/limit.hpp"
#include "opmap/rewrite/pattern.hpp"

namespace opmap {

/// What a target says of one of its ops; or of an op that it maps, which forms of it the Mapping takes. It has one or
/// more of these members:
///
///     static constexpr auto limits = limit::all(...);
///     static constexpr double cost = 4;     // of one node, by default 1; or a Cost
///     static constexpr bool plugin = true;  // the engine's own code runs it
template <class Op, class Target>
struct Support {
  using unspecialized = void;
};

struct DTypeCost {
  DType dtype = DType::unknown;
  double cost = 1;
};

/// `Cost{1, {{f64, 8}}}`: what a node costs, and what it costs instead at some dtypes.
struct Cost {
  constexpr Cost(double usual_cost = 1) : usual(usual_cost) {}  // g++ 12 crashes on a default for `exceptions`
  constexpr Cost(double usual_cost, const detail::FixedList<DTypeCost, 32>& exceptions)
      : usual(usual_cost), by_dtype(exceptions) {}

  [[nodiscard]] constexpr double at(DType dtype) const {
    for (const DTypeCost& each : by_dtype) {
      if (each.dtype == dtype) return each.cost;
    }
    return usual;
  }

  double usual;
  detail::FixedList<DTypeCost, 32> by_dtype;
};

/// One condition on a node. The functions of opmap::limit make it; its members are detail.
using Limit = detail::Limit;

/// As a target's `opset`: its ops must be expressible at the opset of the model that is converted.
inline constexpr int source_opset = -1;

namespace detail {

constexpr std::span<const Limit> as_limits(const Limit& one) { return {&one, 1}; }
constexpr std::span<const Limit> as_limits(std::span<const Limit> several) { return several; }

template <class OneOrSeveral>
inline constexpr std::size_t limit_count = 1;
template <std::size_t Count>
inline constexpr std::size_t limit_count<std::array<Limit, Count>> = Count;
template <auto Member>
using StoredMember = StoredAs<typename MemberTraits<decltype(Member)>::type>;

template <auto Member>
inline constexpr bool is_numeric_member =
    std::is_arithmetic_v<StoredMember<Member>> || std::is_same_v<StoredMember<Member>, Ints> ||
    std::is_same_v<StoredMember<Member>, Floats>;

template <auto Member>
constexpr Limit attribute_limit() {
  return {.kind = Limit::Kind::attribute,
          .subject = attribute_name<Member>(),
          .member = signature_with<decltype(Member)>(),
          .name_of = enum_namer<typename MemberTraits<decltype(Member)>::type>()};
}
}  // namespace detail

namespace limit {

/// Limits, and lists of them, as one list.
template <class... Each>
constexpr auto all(const Each&... each) {
  std::array<Limit, (0 + ... + detail::limit_count<Each>)> list{};
  [[maybe_unused]] auto next = list.begin();
  [[maybe_unused]] const auto add = [&](std::span<const Limit> part) {
    next = std::copy(part.begin(), part.end(), next);
  };
  (add(detail::as_limits(each)), ...);
  return list;
}

/// The combinations that it takes. A row has one dtype for each port, inputs first.
template <std::size_t... Ports>
constexpr Limit dtypes(const DType (&... rows)[Ports]) {  // NOLINT(*-avoid-c-arrays): braces deduce only these
  Limit result{.kind = Limit::Kind::dtype_rows};
  const auto add = [&](const auto& row) {
    Limit::Row copy;
    for (const DType dtype : row) copy.push_back(dtype);
    result.rows.push_back(copy);
  };
  (add(rows), ...);
  return result;
}

// Without a port's name, as in `limit::rank(0, 4)`, these hold for every input and output.

template <FixedString PortName = "">
constexpr Limit dtype(DTypeSet allowed) {
  return {.kind = Limit::Kind::dtype_in, .subject = PortName.view(), .dtypes = allowed};
}

template <FixedString PortName = "">
constexpr Limit rank(int lowest, int highest) {
  return {.kind = Limit::Kind::rank,
          .subject = PortName.view(),
          .low = static_cast<double>(lowest),
          .high = static_cast<double>(highest)};
}

/// The size of an axis, both ends included. A negative axis counts from the end, and std::nullopt stands for all.
template <FixedString PortName = "">
constexpr Limit size(std::optional<int> axis, double lowest, double highest) {
  return {.kind = Limit::Kind::size, .subject = PortName.view(), .axis = axis, .low = lowest, .high = highest};
}

/// The size of an axis is a multiple of `step`.
template <FixedString PortName = "">
constexpr Limit aligned(std::optional<int> axis, std::int64_t step) {
  if (step < 1) throw std::invalid_argument("opmap: limit::aligned needs a step of at least 1");
  return {.kind = Limit::Kind::size, .subject = PortName.view(), .axis = axis, .multiple_of = step};
}

template <FixedString PortName>
inline constexpr Limit static_shape{.kind = Limit::Kind::static_shape, .subject = PortName.view()};

inline constexpr Limit static_shapes{.kind = Limit::Kind::static_shape};

template <FixedString PortName>
inline constexpr Limit constant{.kind = Limit::Kind::constant, .subject = PortName.view()};

/// The input is a constant, all of whose elements lie within these bounds.
template <FixedString PortName>
constexpr Limit values(double lowest, double highest) {
  return {.kind = Limit::Kind::values, .subject = PortName.view(), .low = lowest, .high = highest};
}

/// The input is omitted, or nothing reads the output.
template <FixedString PortName>
inline constexpr Limit unused{.kind = Limit::Kind::unused, .subject = PortName.view()};

/// All inputs have the shape of the result; for MatMul, its batch sizes.
inline constexpr Limit no_broadcasting{.kind = Limit::Kind::broadcast};

/// This is like no_broadcasting, but it exempts inputs of one element.
inline constexpr Limit only_scalars_broadcast{.kind = Limit::Kind::broadcast, .scalars_broadcast = true};

/// Both ends included. For a list, of every element. An attribute without a value breaks it.
template <auto Member>
constexpr Limit range(double lowest, double highest) {
  static_assert(detail::is_numeric_member<Member>, "opmap: limit::range needs a numeric attribute");
  Limit result = detail::attribute_limit<Member>();
  result.low = lowest;
  result.high = highest;
  return result;
}

/// `one_of<&ops::Resize::mode>("nearest", "linear")`, or numbers. With std::nullopt among them, it may have no value.
template <auto Member, class First, class... More>
constexpr Limit one_of(const First& first, const More&... more) {
  Limit result = detail::attribute_limit<Member>();
  result.low = Limit::unbounded;  // no number is allowed, until one is named
  const auto add = [&]<class Given>(const Given& given) {
    if constexpr (std::is_same_v<Given, std::nullopt_t>) {
      result.may_be_absent = true;
    } else if constexpr (std::is_same_v<Given, DType>) {
      result.allow(given);
      result.low = -Limit::unbounded;
    } else if constexpr (detail::is_numeric_member<Member>) {
      result.numbers.push_back(static_cast<double>(given));
      result.low = -Limit::unbounded;
    } else {
      result.words.push_back(given);
    }
  };
  (add(first), ..., add(more));
  return result;
}

/// `limit::where("the filters are square", [](Node<Conv2d> conv) { ... })`, for all that the others cannot say.
template <class Predicate>
constexpr Limit where(std::string_view wording, Predicate) {
  static_assert(std::is_empty_v<Predicate>, "opmap: limit::where needs a lambda without captures");
  return {.subject = wording,
          .holds = [](const AnyNode& node) -> bool { return Predicate()(detail::NodeArgument{node}); }};
}

/// Keeps rules from making such a node, but lets through those of the source model.
constexpr Limit for_new_nodes(Limit condition) {
  condition.only_for_new_nodes = true;
  return condition;
}

/// The limit, for results at this ONNX opset or a later one.
constexpr Limit from_opset(int first, Limit condition) {
  condition.first_opset = first;
  return condition;
}

/// The limit, but not for results at these ONNX opsets, nor for those without one.
constexpr Limit except_at_opsets(int first, int last, Limit condition) {
  condition.waived_from = first;
  condition.waived_until = last;
  return condition;
}

}  // namespace limit
}  // namespace opmap
