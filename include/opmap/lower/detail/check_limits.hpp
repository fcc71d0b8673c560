#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <variant>

#include "opmap/core/lists.hpp"
#include "opmap/graph/detail/rethrow.hpp"
#include "opmap/graph/shape_guards.hpp"
#include "opmap/lower/detail/limit_wording.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap::detail {

/// Why a node is not legal.
struct Violation {
  enum class Cause : std::uint8_t { op, opset, dtype, shape, constant, other };

  Cause cause = Cause::other;
  std::string limit{};
  std::string found{};                  ///< Empty if there is no value to show.
  std::string hint{};                   ///< It names an option that would fix the violation, if there is one.
  const Limit* on_all_ports = nullptr;  ///< The target's limit, if it names no port.

  [[nodiscard]] std::string text() const {
    return cat(limit, found.empty() ? "" : ", but it has ", found, hint.empty() ? "" : cat(" (try ", hint, ")"));
  }
};

/// The values that a node has at the port with this index among all ports, inputs first.
inline Values values_at(const AnyNode& node, std::size_t port) {
  const Schema& schema = node.schema();
  const bool is_input = port < schema.inputs.size();
  const std::size_t first = is_input ? port : port - schema.inputs.size();
  const Values side = is_input ? node.inputs() : node.outputs();
  const std::size_t end = (is_input ? schema.inputs[first] : schema.outputs[first]).repeats() ? side.size() : first + 1;
  Values values;
  for (std::size_t k = first; k < std::min(end, side.size()); ++k) {
    if (side[k]) values.push_back(side[k]);
  }
  return values;
}

inline const Port& nth_port(const Schema& schema, std::size_t port) {
  return port < schema.inputs.size() ? schema.inputs[port] : schema.outputs[port - schema.inputs.size()];
}

inline std::size_t port_count(const Schema& schema) { return schema.inputs.size() + schema.outputs.size(); }

/// The port whose dtype counts as the op's: the first that has a choice. Empty for an op without ports.
inline std::optional<std::size_t> main_port(const Schema& schema) {
  for (std::size_t port = 0; port < port_count(schema); ++port) {
    if (nth_port(schema, port).types.tensors.only() == DType::unknown) return port;
  }
  return port_count(schema) > 0 ? std::optional<std::size_t>(0) : std::nullopt;
}

inline DType main_dtype(const AnyNode& node) {
  const auto port = main_port(node.schema());
  const Values values = port ? values_at(node, *port) : Values();
  return values.empty() ? DType::unknown : values[0].dtype();
}

inline std::optional<Violation> violation_of_rows(const Limit& limit, const AnyNode& node) {
  for (const Limit::Row& row : limit.rows) {
    bool fits = true;
    for (std::size_t port = 0; port < row.size(); ++port) {
      for (const Value value : values_at(node, port))
        fits = fits && (row[port] == DType::unknown || value.dtype() == row[port] ||
                        (limit.takes_i64_for_i32 && value.dtype() == i64 && row[port] == i32));
    }
    if (fits) return std::nullopt;
  }
  Strings found;
  for (std::size_t port = 0; port < port_count(node.schema()); ++port) {
    const Values values = values_at(node, port);
    found.push_back(values.empty() ? "_" : cat(values[0].dtype()));
  }
  return Violation{Violation::Cause::dtype, to_string(limit), cat(found)};
}

/// For a float the limit's numbers are rounded as it was, so that 0.1 lies within a range up to 0.1.
inline bool allows_number(const Limit& limit, double number, bool is_f32 = false) {
  const auto rounded = [&](double bound) {
    return is_f32 && std::fabs(bound) < 3e38 ? static_cast<double>(static_cast<float>(bound)) : bound;
  };
  const auto equals = [&](double allowed) { return rounded(allowed) == number; };
  return number >= rounded(limit.low) && number <= rounded(limit.high) &&
         (limit.multiple_of == 1 || std::fmod(number, static_cast<double>(limit.multiple_of)) == 0) &&
         (limit.numbers.empty() || any_of(limit.numbers, equals));
}

/// If the limit is about an attribute or input that names axes, the rank of the tensor that has them; or else 0.
inline std::int64_t rank_behind_axes(const Limit& limit, const AnyNode& node) {
  const bool names_axes =
      limit.subject == "axis" || limit.subject == "axes" || limit.subject == node.schema().traits.along;
  if (!names_axes || limit.subject.empty()) return 0;
  const Value x = node.is<ops::Unsqueeze>() || node.is<ops::OneHot>() ? node.output() : node.input(0);
  return x && x.has_rank() ? x.rank() : 0;
}

/// Nodes count axes from the front, but a limit that names negative ones counts from the end.
inline bool allows_from_end(const Limit& limit, double axis, std::int64_t rank) {
  const bool names_them = !limit.numbers.empty() || limit.low > -Limit::unbounded;
  return rank > 0 && axis >= 0 && names_them && allows_number(limit, axis - static_cast<double>(rank));
}

template <class Held>
bool allows_attribute(const Limit& limit, const Held& held, std::int64_t rank = 0) {
  if constexpr (std::is_arithmetic_v<Held>)
    return allows_number(limit, static_cast<double>(held), std::is_same_v<Held, float>) ||
           allows_from_end(limit, static_cast<double>(held), rank);
  else if constexpr (std::is_same_v<Held, std::string>)
    return is_in(limit.words, held);
  else if constexpr (requires { held.begin(); })
    return all_of(held, [&](const auto& each) { return allows_attribute(limit, each, rank); });
  else
    return false;
}

inline std::optional<Violation> violation_of_attribute(const Limit& limit, const AnyNode& node) {
  const Attributes attributes = node.attributes();
  const AttributeValue* value = find_attribute(attributes, limit.subject);
  const auto allows = [&](const auto& held) { return allows_attribute(limit, held, rank_behind_axes(limit, node)); };
  if (value != nullptr ? std::visit(allows, *value) : limit.may_be_absent) return std::nullopt;
  if (const auto* number = std::get_if<std::int64_t>(value))
    return Violation{Violation::Cause::other, to_string(limit), show_choice(limit, static_cast<double>(*number))};
  return Violation{Violation::Cause::other, to_string(limit), value != nullptr ? show(*value) : "none"};
}

inline bool allows_size(const Limit& limit, Value value, const Dim& dim) {
  const Dim size = symbols_of(value).resolve(dim);
  if (const auto number = size.constant()) return allows_number(limit, static_cast<double>(*number));
  const auto whole = [](double bound) { return static_cast<std::int64_t>(std::clamp(bound, -1.0, 0x1p62)); };
  return limit.numbers.empty() && (limit.low <= 0 || symbols_of(value).at_most(whole(std::ceil(limit.low)), size)) &&
         (limit.high == Limit::unbounded || symbols_of(value).at_most(size, whole(std::floor(limit.high)))) &&
         floor_div(size, limit.multiple_of) * limit.multiple_of == size;
}

/// An axis that the value does not have is no violation.
inline bool allows_sizes(const Limit& limit, Value value) {
  for (std::int64_t axis = 0; axis < value.rank(); ++axis) {
    const bool is_meant = !limit.axis || *limit.axis == axis || *limit.axis == axis - value.rank();
    if (is_meant && !allows_size(limit, value, value.dim(axis))) return false;
  }
  return true;
}

inline bool allows_elements(const Limit& limit, const Tensor& tensor, std::int64_t rank) {
  if (!is_computable(tensor.dtype())) {  // of packed and 8-bit floats, only zeros are told apart
    const auto is_zero = [](std::span<const std::byte> bytes) {
      return count_of(bytes, std::byte{0}) == std::ssize(bytes);
    };
    return allows_number(limit, 0) && tensor.all_pieces(is_zero);
  }
  return tensor.all_elements(
      [&](double x) { return allows_number(limit, x, tensor.dtype() == f32) || allows_from_end(limit, x, rank); });
}

inline bool allows_value(const Limit& limit, const AnyNode& node, Value value, bool is_input) {
  using Kind = Limit::Kind;
  switch (limit.kind) {
    case Kind::dtype_in: return limit.dtypes.contains(value.dtype());
    case Kind::constant: return value.is_constant();
    case Kind::values:
      return value.is_constant() && allows_elements(limit, value.constant(), rank_behind_axes(limit, node));
    case Kind::unused: return !is_input && value.use_count() == 0;
    case Kind::static_shape: return value.has_rank() && static_sizes(value.shape());
    case Kind::rank: return value.has_rank() && allows_number(limit, static_cast<double>(value.rank()));
    default: return value.has_rank() && allows_sizes(limit, value);
  }
}

inline Violation violation_at_port(const Limit& limit, const Port& port, Value value) {
  using Kind = Limit::Kind;
  using Cause = Violation::Cause;
  const std::string who = quote(port.name);
  const std::string demand = show_demand(limit, who);
  if (limit.kind == Kind::dtype_in && limit.dtypes.contains(DType::unknown))
    return {Cause::dtype, cat(who, " cannot be ", value.dtype())};
  if (limit.kind == Kind::dtype_in) return {Cause::dtype, demand, cat(value.dtype())};
  if (limit.kind == Kind::unused) return {Cause::other, demand};
  if (limit.kind != Kind::constant && limit.kind != Kind::values) return {Cause::shape, demand, cat(value.type())};
  return value.is_constant() ? Violation{Cause::other, demand, cat(value.constant())}
                             : Violation{Cause::constant, demand};
}

/// A limit on all dtypes leaves out constant shapes, axes, indices and a Resize's scales: ONNX fixes their dtypes, and
/// engines convert them.
inline bool is_constant_parameter(const AnyNode& node, const Port& port, Value value) {
  const bool is_scale = node.schema().name == ops::Resize::schema.name && value != node.input(0);
  return value.is_constant() && (is_scale || (port.types.tensors - DTypeSet{i32, i64}).empty());
}

inline std::optional<Violation> violation_of_ports(const Limit& limit, const AnyNode& node) {
  const Schema& schema = node.schema();
  const bool on_all_dtypes = limit.subject.empty() && limit.kind == Limit::Kind::dtype_in;
  for (std::size_t index = 0; index < port_count(schema); ++index) {
    const Port& port = nth_port(schema, index);
    if (!limit.subject.empty() && limit.subject != port.name) continue;
    for (const Value value : values_at(node, index)) {
      if (on_all_dtypes && is_constant_parameter(node, port, value)) continue;
      if (allows_value(limit, node, value, index < schema.inputs.size())) continue;
      Violation violation = violation_at_port(limit, port, value);
      violation.on_all_ports = limit.subject.empty() ? &limit : nullptr;
      return violation;
    }
  }
  return std::nullopt;
}

inline bool is_broadcast(const AnyNode& node, Value input, bool scalars_pass) {
  const Value result = node.output();
  if (node.input_count() == 1) return false;
  if (!input.has_rank()) return true;
  if (scalars_pass && count_of(input.shape(), Dim(1)) == input.rank()) return false;
  if (!stands_for<ops::MatMul>(node)) return !same_shape(input, result);
  if (!result.has_rank() || input.rank() != result.rank()) return true;
  for (std::int64_t axis = 0; axis < input.rank() - 2; ++axis) {
    if (!same_size(input, input.dim(axis), result.dim(axis))) return true;
  }
  return false;
}

inline std::optional<Violation> violation_of_broadcast(const Limit& limit, const AnyNode& node) {
  if ((!is_elementwise(node) && !stands_for<ops::MatMul>(node)) || stands_for<ops::Clip>(node) || !node.output())
    return std::nullopt;
  for (const Value input : node.inputs()) {
    if (input && is_broadcast(node, input, limit.scalars_broadcast))
      return Violation{Violation::Cause::other, to_string(limit), cat(input.type(), " for ", node.output().type())};
  }
  return std::nullopt;
}

/// What is not known to hold counts as broken.
inline std::optional<Violation> violation_of(const Limit& limit, const AnyNode& node) {
  if (limit.is_about_a_port()) return violation_of_ports(limit, node);
  if (limit.kind == Limit::Kind::dtype_rows) return violation_of_rows(limit, node);
  if (limit.kind == Limit::Kind::attribute) return violation_of_attribute(limit, node);
  if (limit.kind == Limit::Kind::broadcast) return violation_of_broadcast(limit, node);
  try {
    if (limit.holds(node)) return std::nullopt;
  } catch (const Error& error) {
    return Violation{Violation::Cause::other, cat(to_string(limit), ", but ", error.what())};
  } catch (...) {
    rethrow_naming(cat("the limit ", quote(limit.subject)), node);
  }
  return Violation{Violation::Cause::other, to_string(limit)};
}

}  // namespace opmap::detail
