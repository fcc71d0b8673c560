#pragma once

// Gives a node that is about to be added the type of its op.

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "opmap/ops/detail/standard_descriptors.hpp"
#include "opmap/ops/detail/versions/versions.hpp"

namespace opmap::detail::file {

/// Puts subgraphs into the order of the schema.
inline void order_bodies(const Schema& schema, std::vector<NewBody>& bodies) {
  for (std::size_t k = 0; k < schema.bodies.size(); ++k) {
    const auto place = bodies.begin() + static_cast<std::ptrdiff_t>(k);
    const auto found = std::find_if(
        place, bodies.end(), [&](const NewBody& body) { return body.name == schema.bodies[k] && !body.in_list; });
    if (found == bodies.end()) throw_invalid("the required subgraph ", quote(schema.bodies[k]), " is missing");
    std::iter_swap(place, found);
  }
  if (bodies.size() > schema.bodies.size())
    throw_invalid(schema.name, " takes no subgraph ", quote(bodies[schema.bodies.size()].name));
}

/// Turns a Scan into one over the first axis of all its inputs, whose body is the Scan that it was.
inline void scan_over_batch(Store& store, NewNode& scan) {
  auto element = std::make_shared<Store>(store.context(), true);
  element->name = batch_graph_name;
  NewNode inner{
      .descriptor = scan.descriptor, .op = scan.op, .outputs = {}, .bodies = scan.bodies, .origin = scan.origin};
  inner.outputs.assign(scan.outputs.size(), true);
  while (inner.inputs.size() < scan.inputs.size()) inner.inputs.push_back(element->add_input({}));
  for (ValueId& captured : inner.bodies[0].captured) captured = element->add_capture(store.value(captured));
  const NodeId id = element->add_node(std::move(inner));
  for (const ValueId result : element->node(id).outputs) element->add_output({}, result);
  scan.bodies[0].store = std::move(element);
  scan.op = make_op(*scan.descriptor, {{"num_scan_inputs", static_cast<std::int64_t>(scan.inputs.size())}});
}

/// Sets the op, inputs and outputs of `made` to the lifted draft's. If it cannot be lifted, changes nothing and says
/// why.
inline std::optional<std::string> take_lifted(Store& store, Draft draft, NewNode& made) {
  try {
    const OpDescriptor& descriptor = lift(draft);
    made.op = make_op(descriptor, draft.attributes);
    made.descriptor = &descriptor;
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::invalid) throw;
    return error.what();
  }
  order_bodies(*made.descriptor->schema, made.bodies);
  made.inputs.clear();
  for (Draft::Input& input : draft.inputs)
    made.inputs.push_back(input.made ? store.add_constant(std::move(input.made)) : input.value.id());
  made.outputs.clear();
  for (const Draft::Output& output : draft.outputs) made.outputs.push_back(output.present);
  if (draft.runs_per_batch) scan_over_batch(store, made);
  return std::nullopt;
}

/// The value of a Constant node, in any of its forms. Absent for one that opmap only carries.
inline Tensor constant_value(const Attributes& attributes) {
  if (attributes.size() != 1) throw_invalid("it needs exactly one attribute, but has ", attributes.size());
  const std::string& name = attributes[0].name;
  const AttributeValue& value = attributes[0].value;
  const auto length = [](const auto& list) { return Ints{static_cast<std::int64_t>(list.size())}; };
  const auto is = [&](std::string_view wanted, AttributeKind kind) { return name == wanted && kind_of(value) == kind; };
  if (is("value", AttributeKind::tensor) || is("sparse_value", AttributeKind::tensor)) return std::get<Tensor>(value);
  if (is("value_int", AttributeKind::integer)) return Tensor::list({std::get<std::int64_t>(value)}).reshaped({});
  if (is("value_ints", AttributeKind::integers)) return Tensor::list(std::get<Ints>(value));
  if (is("value_float", AttributeKind::real)) return Tensor::of(f32, {}, Floats{std::get<float>(value)});
  if (is("value_floats", AttributeKind::reals))
    return Tensor::of(f32, length(std::get<Floats>(value)), std::get<Floats>(value));
  if (is("value_string", AttributeKind::string)) return Tensor::of_strings({}, {std::get<std::string>(value)});
  if (is("value_strings", AttributeKind::strings))
    return Tensor::of_strings(length(std::get<Strings>(value)), std::get<Strings>(value));
  if (is("sparse_value", AttributeKind::encoded)) return {};
  throw_invalid("Constant has no attribute ", quote(name), " of type ", kind_of(value));
}

}  // namespace opmap::detail::file
