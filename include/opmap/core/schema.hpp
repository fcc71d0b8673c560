#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "opmap/core/detail/fixed.hpp"
#include "opmap/core/dtype.hpp"
#include "opmap/core/layout.hpp"
#include "opmap/core/traits.hpp"

namespace opmap {

/// The types that a port takes.
struct TypeSet {
  DTypeSet tensors = DTypeSet::all();
  DTypeSet sequences{};
  DTypeSet optional_tensors{};
  DTypeSet optional_sequences{};

  friend constexpr bool operator==(const TypeSet&, const TypeSet&) = default;
};

/// An input or output of an op. A string literal makes a required one that takes any tensor.
struct Port {
  enum class Arity : std::uint8_t {
    required,
    optional,
    variadic,        ///< One or more values of one type. Only the last port.
    mixed_variadic,  ///< Any number of values, each of its own type. Only the last port.
  };

  /// What the elements of an input stand for. Where the op runs, sizes and indices are valid ones.
  enum class Role : std::uint8_t {
    data,
    sizes,   ///< They decide the shape of a result, as the target of a Reshape does.
    bounds,  ///< So do these, but they may lie far outside the tensor, as the ends of a Slice may.
    indices,
    axes,
  };

  const char* name = "";
  Arity arity = Arity::required;
  Role role = Role::data;
  Layout layout{};
  const char* type_variable = "";  ///< Ports that share one have the same type.
  TypeSet types{};

  constexpr Port() = default;
  constexpr Port(const char* port_name, Layout port_layout = {}) : name(port_name), layout(port_layout) {}
  constexpr Port(const char* port_name, const char* variable, TypeSet allowed, Arity port_arity = Arity::required)
      : name(port_name), arity(port_arity), type_variable(variable), types(allowed) {}

  [[nodiscard]] constexpr bool repeats() const { return arity == Arity::variadic || arity == Arity::mixed_variadic; }
};

inline namespace port_kinds {
constexpr Port optional(Port port) {
  port.arity = Port::Arity::optional;
  return port;
}

constexpr Port variadic(Port port) {
  port.arity = Port::Arity::variadic;
  return port;
}
/// `holding(Port::Role::indices, "ids")`
constexpr Port holding(Port::Role role, Port port) {
  port.role = role;
  return port;
}

}  // namespace port_kinds

/// An op's signature. Its attributes are the members of its struct.
struct Schema {
  std::string_view domain{};
  std::string_view name{};
  detail::FixedList<Port, 18> inputs{};
  detail::FixedList<Port, 8> outputs{};
  detail::FixedList<const char*, 2> bodies{};      ///< Its subgraphs, by their attribute names in ONNX.
  detail::FixedList<std::uint8_t, 15> versions{};  ///< The opsets in which it changed, oldest first; none means 1.
  bool elementwise = false;  ///< Each result depends only on the (broadcast) inputs at its own position.
  bool commutative = false;
  bool associative = false;
  bool random = false;  ///< Equal inputs may give different results.
  Traits traits{};
  bool extends_onnx = false;  ///< It is a runtime's own op, but has no domain.
  int standard_index = -1;    ///< Its place in the table of ONNX's ops.
};

/// Marks an attribute that a model must give: `visit("axis", &Concat::axis, required)`.
inline constexpr struct Required {
} required;

/// The port that holds the value at `position`, or null.
constexpr const Port* port_at(std::span<const Port> ports, std::size_t position) {
  if (position < ports.size()) return &ports[position];
  return !ports.empty() && ports.back().repeats() ? &ports.back() : nullptr;
}

namespace detail {

constexpr TypeSet type_set(std::uint64_t tensors, std::uint64_t sequences = 0, std::uint64_t optional_tensors = 0,
                           std::uint64_t optional_sequences = 0) {
  return {DTypeSet::from_bits(tensors), DTypeSet::from_bits(sequences), DTypeSet::from_bits(optional_tensors),
          DTypeSet::from_bits(optional_sequences)};
}

constexpr std::optional<std::size_t> port_position(std::span<const Port> ports, std::string_view name) {
  for (std::size_t k = 0; k < ports.size(); ++k) {
    if (ports[k].name == name) return k;
  }
  return std::nullopt;
}

/// How many values a node has at the least, gaps included.
constexpr std::size_t fewest_values(std::span<const Port> ports) {
  std::size_t count = 0;
  for (std::size_t k = 0; k < ports.size(); ++k) {
    if (ports[k].arity == Port::Arity::required || ports[k].arity == Port::Arity::variadic) count = k + 1;
  }
  return count;
}

}  // namespace detail
}  // namespace opmap
