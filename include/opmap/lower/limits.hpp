#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "opmap/graph/graph.hpp"
#include "opmap/rewrite/pattern.hpp"

namespace opmap {

/// What a target asks of one of its ops. Both members are optional:
///
///     static constexpr auto limits = limit::all(...);
///     static constexpr double cost = 4;  // of one node; 1 by default
template <class Op, class Target>
struct Support {};

/// One condition on a node. Make it with the functions of opmap::limit.
struct Limit {
  enum class Kind : std::uint8_t { dtype_rows, dtype_in, constant, static_shape, rank, range, predicate };
  using Row = detail::FixedList<DType, 24>;

  Kind kind = Kind::predicate;
  std::string_view subject{};  ///< A port, an attribute, or the wording of a predicate.
  double low = 0;
  double high = 0;
  DTypeSet dtypes{};
  detail::FixedList<Row, 16> rows{};
  bool (*holds)(const AnyNode& node) = nullptr;
  detail::OpId owner = 0;  ///< For a range: the op whose attribute it is.
  bool only_for_new_nodes = false;
  int first_opset = 0;  ///< It holds only for results at this opset or a later one.
};

namespace limit {

template <class... Each>
constexpr std::array<Limit, sizeof...(Each)> all(const Each&... each) {
  return {each...};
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

template <detail::Name PortName>
constexpr Limit dtype(DTypeSet allowed) {
  return {.kind = Limit::Kind::dtype_in, .subject = PortName.view(), .dtypes = allowed};
}

template <detail::Name PortName>
inline constexpr Limit constant{.kind = Limit::Kind::constant, .subject = PortName.view()};

template <detail::Name PortName>
inline constexpr Limit static_shape{.kind = Limit::Kind::static_shape, .subject = PortName.view()};

template <detail::Name PortName>
constexpr Limit rank(int lowest, int highest) {
  return {.kind = Limit::Kind::rank,
          .subject = PortName.view(),
          .low = static_cast<double>(lowest),
          .high = static_cast<double>(highest)};
}

/// Both ends included. For a list, of every element. An attribute without a value breaks it.
template <auto Member>
constexpr Limit range(double lowest, double highest) {
  using Traits = detail::MemberTraits<decltype(Member)>;
  using Stored = detail::StoredAs<typename Traits::type>;
  static_assert(std::is_arithmetic_v<Stored> || detail::NumberList<Stored>,
                "opmap: limit::range needs a numeric attribute");
  return {.kind = Limit::Kind::range,
          .subject = detail::attribute_name<Member>(),
          .low = lowest,
          .high = highest,
          .owner = detail::op_id<typename Traits::owner>};
}

/// `limit::where("the filters are square", [](Node<Conv2d> conv) { ... })`, for all that the others cannot say.
template <class Predicate>
constexpr Limit where(std::string_view wording, Predicate) {
  return {.subject = wording,
          .holds = [](const AnyNode& node) -> bool { return Predicate()(detail::NodeArgument{node}); }};
}

/// Keeps rules from making such a node, but lets through those of the source model.
constexpr Limit for_new_nodes(Limit condition) {
  condition.only_for_new_nodes = true;
  return condition;
}

/// The runtime has no kernel for the op from this opset on. Keeps a conversion from making such a node, by a rule or
/// by raising the opset, but lets through those that the source model had.
constexpr Limit no_kernel_from(int opset) {
  Limit result = for_new_nodes(
      where("no such node is introduced at this opset, where it has no kernel", [](const AnyNode&) { return false; }));
  result.first_opset = opset;
  return result;
}

}  // namespace limit
}  // namespace opmap
