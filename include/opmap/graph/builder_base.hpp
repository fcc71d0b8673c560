#pragma once

#include <cmath>
#include <concepts>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "opmap/graph/infer_types.hpp"
#include "opmap/graph/replacement.hpp"

namespace opmap {

/// A finished subgraph, to be passed to an op such as If after its inputs.
struct Body {
  std::shared_ptr<const detail::Store> store;
  Values captured;
};

namespace detail {

/// Computes the results of a node all of whose operands are constants.
using FoldFn = std::vector<Tensor> (*)(const AnyNode& node);

/// The arguments of one node, as a Builder takes them.
class Arguments {
 public:
  struct Input {
    Value value{};
    Tensor tensor{};
    bool is_number = false;  ///< Its dtype follows from the other inputs.
  };

  void add(Value value) { inputs.push_back({.value = value}); }
  void add(const Values& values) {
    for (const Value value : values) add(value);
  }
  void add(Tensor tensor) { inputs.push_back({.tensor = std::move(tensor)}); }
  void add(const Ints& list) { add(Tensor::list(list)); }
  void add(Body body) { bodies.push_back(std::move(body)); }
  template <class Number>
    requires std::is_arithmetic_v<Number>
  void add(Number number) {
    using Wide = std::conditional_t<std::is_integral_v<Number>, std::int64_t, double>;
    inputs.push_back({.tensor = Tensor::of<Wide>(dtype_of<Wide>, {}, {static_cast<Wide>(number)}), .is_number = true});
  }

  std::vector<Input> inputs;
  std::vector<Body> bodies;
};

/// The part of Builder that does not depend on an op set.
class BuilderBase {
 public:
  /// New nodes go ahead of `before`. Without `fold`, constants are computed when the graph runs.
  BuilderBase(Store& store, NodeId before, RecordId origin, FoldFn fold)
      : store_(&store), before_(before), origin_(origin), fold_(fold) {}

  Value constant(Tensor tensor) { return {*store_, store_->add_constant(std::move(tensor))}; }

  /// Puts something that the rule takes for granted, and cannot prove, into the conversion's report.
  void assume(std::string assumption) {
    if (origin_ != no_record) store_->context().history[origin_].assumptions.push_back(std::move(assumption));
  }

  /// Adds a typed and normalized node. `output_count` 0 asks for the fewest that the op can have.
  Values add(const OpRow& row, OpPointer op, const Arguments& arguments, std::size_t output_count) {
    NewNode made{.row = &row, .op = std::move(op), .origin = origin_};
    for (std::size_t k = 0; k < arguments.inputs.size(); ++k)
      made.inputs.push_back(input_id(*row.schema, arguments, k));
    for (const Body& body : arguments.bodies) {
      const std::size_t index = made.bodies.size();
      NewBody& copy =
          made.bodies.emplace_back(NewBody{index < row.schema->bodies.size() ? row.schema->bodies[index] : "",
                                           std::make_shared<Store>(*body.store, store_->context()),
                                           {}});
      for (const Value captured : body.captured) copy.captured.push_back(local(captured));
    }
    made.outputs.assign(output_count != 0 ? output_count : std::max<std::size_t>(fewest_values(row.schema->outputs), 1),
                        true);
    const NodeId id = store_->add_node(std::move(made), before_);
    try {
      infer_node(*store_, id);
    } catch (const Error&) {
      store_->erase(id);
      throw;
    }
    normalize_node(*store_, id);
    return AnyNode(*store_, id).outputs();
  }

  /// As `add`, but computes the first result now. All inputs must be constants.
  Value add_computed(const OpRow& row, OpPointer op, const Arguments& arguments) {
    const Value result = add(row, std::move(op), arguments, 0)[0];
    if (fold_ == nullptr) return result;
    const AnyNode node(*store_, store_->value(result.id()).producer);
    const Value folded = constant(fold_(node)[0]);
    store_->erase(node.id());
    return folded;
  }

 protected:
  friend Access;

  /// What a builder of a subgraph knows of the graphs around it.
  struct Scope {
    BuilderBase* outer;
    Values captured;
  };

  /// The id of `value` here, capturing it if it belongs to an enclosing graph.
  ValueId local(Value value) {
    if (!value) return no_value;
    if (&Access::store(value) == store_) return value.id();
    if (scope_ == nullptr) throw_invalid(value.label(), " belongs to another graph");
    const Value outer(*scope_->outer->store_, scope_->outer->local(value));
    const auto known = std::find(scope_->captured.begin(), scope_->captured.end(), outer);
    if (known != scope_->captured.end())
      return store_->captures()[static_cast<std::size_t>(known - scope_->captured.begin())];
    scope_->captured.push_back(outer);
    return store_->add_capture(Access::data(outer));
  }

  /// Calls `build(builder, inputs)`, which returns the outputs.
  template <class Build>
  Body make_body(const std::vector<Type>& input_types, const Build& build) {
    auto store = std::make_shared<Store>(store_->context(), true);
    Scope scope{this, {}};
    BuilderBase inner(*store, boundary, origin_, fold_);
    inner.scope_ = &scope;
    Values inputs;
    for (const Type& type : input_types) inputs.emplace_back(*store, store->add_input({.declared = type}));
    const Replacement outputs = build(inner, inputs);
    if (const auto& refusal = outputs.refusal()) throw_unsupported(refusal->reason);
    for (const Value output : outputs.values()) store->add_output({.declared = output.type()}, inner.local(output));
    return {std::move(store), std::move(scope.captured)};
  }

  Store* store_;

 private:
  ValueId input_id(const Schema& schema, const Arguments& arguments, std::size_t position) {
    const Arguments::Input& input = arguments.inputs[position];
    if (!input.tensor) return local(input.value);
    if (!input.is_number) return store_->add_constant(input.tensor);
    const DType dtype = number_dtype(schema, arguments, position);
    const double number = input.tensor.at(0);
    Tensor typed = input.tensor.dtype() == i64 ? Tensor::of(dtype, {}, input.tensor.to_vector<std::int64_t>())
                                               : Tensor::scalar(dtype, number);
    const bool fits = is_float(dtype) ? std::isinf(typed.at(0)) == std::isinf(number) : typed.at(0) == number;
    if (!fits) throw_unsupported(number, " does not fit ", dtype);
    return store_->add_constant(std::move(typed));
  }

  /// That of the first input with the same type variable, or else of the first input if the port takes that.
  static DType number_dtype(const Schema& schema, const Arguments& arguments, std::size_t position) {
    const Port* port = port_at(schema.inputs, position);
    if (port == nullptr) throw_invalid(schema.name, " takes at most ", schema.inputs.size(), " inputs");
    if (const DType only = port->types.tensors.only(); only != DType::unknown) return only;
    const DTypeSet indices{i32, i64};
    if (port->types.tensors == indices) return i64;
    DType fallback = DType::unknown;
    for (std::size_t k = 0; k < arguments.inputs.size(); ++k) {
      const Arguments::Input& other = arguments.inputs[k];
      const Port* other_port = port_at(schema.inputs, k);
      if (other.is_number || other_port == nullptr || (!other.value && !other.tensor)) continue;
      const DType dtype = other.value ? other.value.dtype() : other.tensor.dtype();
      if (std::string_view(other_port->type_variable) == port->type_variable)
        fallback = dtype, k = arguments.inputs.size();
      else if (k == 0 && dtype != boolean && port->types.tensors.contains(dtype))
        fallback = dtype;
    }
    if (fallback == DType::unknown)
      throw_unsupported("no input of ", schema.name, " gives a dtype to the number at ", quote(port->name));
    return fallback;
  }

  NodeId before_;
  RecordId origin_;
  FoldFn fold_;
  Scope* scope_ = nullptr;
};

}  // namespace detail
}  // namespace opmap
