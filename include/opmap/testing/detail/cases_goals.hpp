#pragma once

// What the cases of an op should cover.

#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/detail/infer_types.hpp"
#include "opmap/testing/detail/cases_guesses.hpp"

namespace opmap::detail::cases {

struct Goal {
  Limit limit;
  bool is_owed = false;  ///< The op's own limits allow it, so the user hears if no case has it.
};

/// The numbers of a set, or the ends of a range, and an odd multiple of its step.
inline std::vector<double> edges_of(const Limit& limit, bool is_whole, double least) {
  if (!limit.numbers.empty()) return {limit.numbers.begin(), limit.numbers.end()};
  const auto step = static_cast<double>(limit.multiple_of);
  std::vector<double> edges;
  for (const double mark : {std::max(limit.low, least), limit.high, step > 1 ? 3 * step : Limit::unbounded}) {
    const auto edge = std::isfinite(mark) ? nearest_allowed({&limit}, mark, is_whole, least) : std::nullopt;
    if (edge && count_of(edges, *edge) == 0) edges.push_back(*edge);
  }
  return edges;
}

inline bool is_whole_attribute(const OpDescriptor& descriptor, std::string_view name) {
  const std::shared_ptr<void> defaults = default_op(descriptor);
  const std::vector<Field> fields = fields_of(descriptor, defaults.get());
  return any_of(fields, [&](const Field& field) {
    return field.name == name &&
           (field.codec->kind == AttributeKind::integer || field.codec->kind == AttributeKind::integers);
  });
}

inline bool port_takes(const Schema& schema, std::string_view name, DType dtype) {
  for (std::size_t port = 0; port < port_count(schema); ++port) {
    if (name == nth_port(schema, port).name) return nth_port(schema, port).types.tensors.contains(dtype);
  }
  return false;
}

/// A limit on all ports is sought at the main one.
inline void add_goals(const OpDescriptor& descriptor, const Limit& limit, bool is_own, std::vector<Goal>& goals) {
  Limit base{.kind = limit.kind, .subject = limit.subject, .axis = limit.axis};
  if (limit.is_about_a_port() && limit.subject.empty())
    base.subject = nth_port(*descriptor.schema, *main_port(*descriptor.schema)).name;
  const auto add = [&](bool is_owed = true) -> Limit& {
    return goals.emplace_back(Goal{base, is_own && is_owed}).limit;
  };
  const auto add_number = [&](double number, bool is_owed = true) {
    Limit& goal = add(is_owed);
    goal.low = goal.high = number;
  };
  switch (limit.kind) {
    case Kind::dtype_rows:
      for (const Limit::Row& each : limit.rows) add().rows.push_back(each);
      break;
    case Kind::dtype_in:
      if (limit.dtypes.contains(DType::unknown)) break;
      for (const DType dtype : members_of(limit.dtypes, true)) {
        if (port_takes(*descriptor.schema, base.subject, dtype)) add().dtypes = {dtype};
      }
      break;
    case Kind::rank:
      for (int rank = 0; rank <= 8; ++rank) {
        if (allows_number(limit, rank)) add_number(rank, rank == limit.low || rank == limit.high);
      }
      break;
    case Kind::size:
      for (const int axis : {limit.axis.value_or(0), limit.axis.value_or(-1)}) {
        base.axis = axis;
        for (const double size : edges_of(limit, true, 1)) add_number(size);
      }
      break;
    case Kind::values:
    case Kind::attribute:
      for (const std::string_view word : limit.words) add().words.push_back(word);
      for (const double number : edges_of(limit, is_whole_attribute(descriptor, limit.subject), -Limit::unbounded))
        add_number(number);
      break;
    default: break;
  }
}

/// A kernel that is wrong may well be right on a few elements.
inline bool is_large_enough(const AnyNode& node) {
  if (node.input(0) && is_scalar_port(node.schema(), node.schema().inputs[0].name)) return true;
  const Ints sizes = node.input(0) ? static_sizes(node.input(0).shape()).value() : Ints();
  return element_count(sizes) >= 6 && count_of(sizes, 1) <= 1;
}

inline void add_shape_traits(const AnyNode& node, std::size_t position, Strings& traits) {
  const Value x = node.input(position);
  const std::int64_t first = node.input(0).rank();
  const auto ones = count_of(x.shape(), Dim(1));
  const char* extent = ones == x.rank() ? " single" : ones == 0 ? " full" : " thin";
  traits.push_back(cat(position, extent, x.rank() < first ? " lower" : x.rank() > first ? " higher" : " level"));
  if (position == 0) traits.push_back(cat("rank ", first, is_large_enough(node)));
  if (node.schema().elementwise && is_broadcast(node, x, false))
    traits.push_back(cat(position, " broadcast", x.rank() == first));
}

/// What sets a node apart from others, as far as a kernel is likely to branch on it.
inline Strings traits_of(const AnyNode& node) {
  Strings traits{"a node"};
  const Value first = node.input(0);
  for (std::size_t k = 0; first && k < node.input_count(); ++k) {
    if (node.input(k)) add_shape_traits(node, k, traits);
  }
  if (!is_large_enough(node)) return traits;

  traits.insert(traits.end(), {cat(node.input_count(), " in, ", node.output_count(), " out"), cat("in ", first.dtype()),
                               cat("out ", node.output().dtype())});
  for (std::size_t k = 0; k < node.input_count(); ++k) {
    const Value x = node.input(k);
    traits.push_back(cat(k, !x ? " absent" : x.is_constant() ? " constant" : " computed"));
    if (x && x.dtype() != first.dtype()) traits.push_back(cat(k, ' ', x.dtype()));
    if (x.is_constant() && x.dtype() == i64 && x.rank() == 1)
      traits.push_back(cat(k, x.constant().at(0) < 0 ? " negative" : " positive", x.constant().size() > 1));
  }
  const Attributes changed = changed_attributes(node);
  traits.push_back(cat(std::min<std::size_t>(changed.size(), 3), " attributes"));
  for (const Attribute& attribute : changed) {
    const AttributeKind kind = kind_of(attribute.value);
    const bool is_choice = kind == AttributeKind::string || kind == AttributeKind::integer;
    traits.push_back(cat(attribute.name, '=', is_choice ? show(attribute.value) : ""));
  }
  return traits;
}

}  // namespace opmap::detail::cases
