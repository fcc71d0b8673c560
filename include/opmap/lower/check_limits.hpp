#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "opmap/lower/limits.hpp"

namespace opmap::detail {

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

inline Values values_at(const AnyNode& node, std::string_view port) {
  const Schema& schema = node.schema();
  if (const auto input = port_position(schema.inputs, port)) return values_at(node, *input);
  return values_at(node, schema.inputs.size() + port_position(schema.outputs, port).value());
}

inline std::optional<std::string> why_no_row_fits(const Limit& limit, const AnyNode& node) {
  Strings rows;
  for (const Limit::Row& row : limit.rows) {
    bool fits = true;
    for (std::size_t port = 0; port < row.size(); ++port) {
      for (const Value value : values_at(node, port)) fits = fits && value.dtype() == row[port];
    }
    if (fits) return std::nullopt;
    rows.push_back(cat(row));
  }
  Strings found;
  for (std::size_t port = 0; port < limit.rows[0].size(); ++port) {
    const Values values = values_at(node, port);
    found.push_back(values.empty() ? "_" : cat(values[0].dtype()));
  }
  return cat("its dtypes must be ", join(rows, " or "), ", but are ", found);
}

inline std::optional<std::string> why_out_of_range(const Limit& limit, const AnyNode& node) {
  const Attributes attributes = node.attributes();
  const AttributeValue* value = find_attribute(attributes, limit.subject);
  // The bounds of a float are rounded as it was, so that 0.1 lies within a range up to 0.1.
  const auto inside = [&]<class Number>(Number number) {
    using Compared = std::conditional_t<std::is_same_v<Number, float>, float, double>;
    return static_cast<Compared>(number) >= static_cast<Compared>(limit.low) &&
           static_cast<Compared>(number) <= static_cast<Compared>(limit.high);
  };
  const auto all_inside = [&]<class T>(const T& held) {
    if constexpr (std::is_arithmetic_v<T>)
      return inside(held);
    else if constexpr (NumberList<T>)
      return std::all_of(held.begin(), held.end(), inside);
    else
      return false;
  };
  if (value != nullptr && std::visit(all_inside, *value)) return std::nullopt;
  return cat(limit.subject, " must be from ", limit.low, " to ", limit.high, ", but is ",
             value != nullptr ? show(*value) : "not given");
}

inline std::optional<std::string> why_port_breaks(const Limit& limit, Value value) {
  const auto must = [&](const std::string& demand) {
    return cat(quote(limit.subject), " must ", demand, ", but is ", value.type());
  };
  switch (limit.kind) {
    case Limit::Kind::dtype_in:
      if (limit.dtypes.contains(value.dtype())) break;
      return cat(quote(limit.subject), " cannot be ", value.dtype());
    case Limit::Kind::constant:
      if (value.is_constant()) break;
      return cat(quote(limit.subject), " must be a constant");
    case Limit::Kind::static_shape:
      if (value.has_rank() && static_sizes(value.shape())) break;
      return must("have a static shape");
    default:
      if (value.has_rank() && static_cast<double>(value.rank()) >= limit.low &&
          static_cast<double>(value.rank()) <= limit.high)
        break;
      return must(cat("have a rank from ", limit.low, " to ", limit.high));
  }
  return std::nullopt;
}

/// What is not known to hold counts as broken.
inline std::optional<std::string> why_broken(const Limit& limit, const AnyNode& node) {
  if (limit.kind == Limit::Kind::dtype_rows) return why_no_row_fits(limit, node);
  if (limit.kind == Limit::Kind::range) return why_out_of_range(limit, node);
  if (limit.kind == Limit::Kind::predicate) {
    try {
      if (limit.holds(node)) return std::nullopt;
    } catch (const Error& error) {
      return cat("the target requires that ", limit.subject, ", but ", error.what());
    }
    return cat("the target requires that ", limit.subject);
  }
  for (const Value value : values_at(node, limit.subject)) {
    if (auto reason = why_port_breaks(limit, value)) return reason;
  }
  return std::nullopt;
}

}  // namespace opmap::detail
