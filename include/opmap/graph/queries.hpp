#pragma once

// Questions about nodes and values that need no knowledge of particular ops. What they cannot tell is a refusal.

#include <algorithm>
#include <cmath>
#include <variant>

#include "opmap/core/lists.hpp"
#include "opmap/graph/graph.hpp"

namespace opmap::query {

template <class... Op>
bool is_any(const AnyNode& node, OpSet<Op...> = {}) {
  [[maybe_unused]] const detail::OpId op = detail::Access::data(node).descriptor->id;
  return ((op == detail::op_id<Op>) || ...);
}

template <class... Op>
bool comes_from(Value value) {
  return value && value.producer() && is_any<Op...>(*value.producer());
}

inline bool is_used(Value output) { return output && output.use_count() > 0; }

inline bool is_ranked_tensor(Value value) {
  return value && value.type().kind == Type::Kind::tensor && value.has_rank();
}

/// The one node that reads a value, if it does so once and the value is no graph output.
inline std::optional<AnyNode> sole_user(Value value) {
  const std::vector<AnyNode> users = value.use_count() == 1 ? value.users() : std::vector<AnyNode>();
  return users.empty() ? std::nullopt : std::optional(users[0]);
}

/// Whether a changed copy of a constant takes its place. A subgraph cannot see who else uses what it captures.
inline bool has_one_reader(Value value) { return value.use_count() == 1 && !value.is_capture(); }

/// Of the model that holds a node or a value.
template <class Handle>
const Caps& caps_of(const Handle& handle) {
  return detail::Access::store(handle).context().caps;
}

template <class Handle>
bool has_quirk(const Handle& handle, Quirk quirk) {
  return detail::Access::store(handle).context().quirks.contains(quirk);
}

/// Whether the target computes only in 16-bit floats, so that steps in f32 will be narrowed.
template <class Handle>
bool lacks_f32(const Handle& handle) {
  return detail::Access::store(handle).context().lacks_f32;
}

/// That of the model, for where a runtime reads an op differently at two. 0 if it has none.
inline int model_opset(Value value) { return detail::Access::store(value).context().opset; }

/// The bounds that the user vouches for, if it is an input of the model.
inline std::optional<std::pair<double, double>> stated_range(Value value) {
  const detail::Store& store = detail::Access::store(value);
  if (detail::Access::data(value).role != detail::ValueData::Role::input) return std::nullopt;
  const auto position = std::ranges::find(store.inputs(), value.id()) - store.inputs().begin();
  return position < std::ssize(store.input_terminals) ? lists::nth(store.input_terminals, position).range
                                                      : std::nullopt;
}

/// False for random and unknown ops, and for nodes that hold such.
inline bool is_pure(const AnyNode& node) {
  const auto makes_it_random = [&](const detail::TargetReference& supplied) {
    return supplied.is_random && supplied.op == detail::Access::data(node).descriptor->id;
  };
  bool pure = !node.schema().random;
  if (node.schema().standard_index < 0)
    pure = pure && !lists::any_of(detail::Access::store(node).context().references, makes_it_random);
  for (std::size_t k = 0; k < node.body_count(); ++k) pure = pure && lists::all_of(node.body(k).nodes(), &is_pure);
  return pure;
}

/// Those of its subgraphs too.
inline std::size_t node_count(const Graph<>& graph) {
  std::size_t count = 0;
  detail::for_each_node_in(detail::Access::store(graph), [&](const AnyNode&) { ++count; });
  return count;
}

/// The type with which an input or output can stand for a value of this one.
inline Type without_contents(Type type) {
  type.contents.reset();
  return type;
}

// Constants

inline Ints constant_ints(Value value) { return value.constant().to_vector<std::int64_t>(); }

/// A constant of one element.
inline bool is_lone_number(Value value) {
  return value.is_constant() && value.constant().size() == 1 && is_computable(value.dtype());
}

/// The one element of a constant.
inline std::optional<double> single_number(Value value) {
  if (!value.is_constant() || value.constant().size() != 1) return std::nullopt;
  return value.constant().at(0);
}

/// Whether it is a constant all of whose elements pass.
inline bool constant_where(Value value, FunctionRef<bool(double)> passes) {
  return value.is_constant() && value.constant().all_elements(passes);
}

inline bool is_finite_constant(Value value) {
  return constant_where(value, [](double element) { return std::isfinite(element); });
}

/// The node's one result, if shape inference has worked out all of its elements. Otherwise it is absent.
inline Tensor known_result(const AnyNode& node) {
  return node.output_count() == 1 && node.output() ? detail::known_contents(node.output().type()) : Tensor();
}

/// Whether all of its operands are constants, or its result is known.
inline bool can_fold(const AnyNode& node) {
  const auto is_fixed = [&](detail::Operand operand) {
    return operand.value == detail::no_value || detail::Access::store(node).value(operand.value).constant;
  };
  const detail::NodeData& data = detail::Access::data(node);
  if (lists::all_of(data.operands, is_fixed)) return true;
  return data.outputs.size() == 1 && data.outputs[0] != detail::no_value &&
         detail::has_known_contents(detail::Access::store(node).value(data.outputs[0]).type);
}

// Traits

/// The schema that states a node's traits: its op's own, or else that of the op which a target maps onto it.
inline const Schema& schema_with_traits(const AnyNode& node) {
  const Schema& own = node.schema();
  const detail::OpDescriptor& descriptor = *detail::Access::data(node).descriptor;
  if (own.standard_index >= 0 || own.traits != Traits() || own.elementwise || descriptor.reference != nullptr)
    return own;
  const Schema* source = nullptr;
  for (const detail::TargetReference& supplied : detail::Access::store(node).context().references) {
    if (supplied.op != descriptor.id) continue;
    if (supplied.inherits_from == nullptr) return own;
    const Schema& other = *supplied.inherits_from;
    if (source != nullptr && (source->traits != other.traits || source->elementwise != other.elementwise)) return own;
    source = &other;
  }
  return source != nullptr ? *source : own;
}

/// Whether it is an `Op`, or the op that a target maps only that one onto.
template <class Op>
bool stands_for(const AnyNode& node) {
  const auto is_another = [&](const detail::TargetReference& supplied) {
    return supplied.op == detail::Access::data(node).descriptor->id &&
           supplied.inherits_from->standard_index != Op::schema.standard_index;
  };
  const bool inherits = node.schema().standard_index < 0 && schema_with_traits(node).standard_index >= 0;
  return inherits ? !lists::any_of(detail::Access::store(node).context().references, is_another) : node.is<Op>();
}

inline bool is_elementwise(const AnyNode& node) { return schema_with_traits(node).elementwise; }

inline bool keeps_quantization(const AnyNode& node) {
  return node.output_count() == 1 && schema_with_traits(node).traits.keeps_quantization;
}

/// What its op's traits say, unless this node has a `reduction`, as a scatter may.
inline Work work_of(const AnyNode& node) {
  const Work usual = schema_with_traits(node).traits.work;
  if (usual != Work::merges || node.input_count() != 3) return usual;
  const Attributes attributes = node.attributes();
  const auto* reduction = std::get_if<std::string>(find_attribute(attributes, "reduction"));
  return reduction == nullptr || *reduction == "none" ? usual : Work::computes;
}

/// `only(Work::permutes, node)`: whether it does no more than that.
inline bool only(Work work, const AnyNode& node) { return work_of(node) <= work; }

inline Port::Role role_of_input(const AnyNode& node, std::size_t input) {
  const Port* port = port_at(node.schema().inputs, input);
  return port != nullptr ? port->role : Port::Role::data;
}

/// Whether the elements of that input decide the shape of a result.
constexpr bool decides_shape(Port::Role role) { return role == Port::Role::sizes || role == Port::Role::bounds; }

}  // namespace opmap::query

namespace opmap::detail {
using namespace query;
}
