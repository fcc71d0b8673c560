#pragma once

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "opmap/detail/core/function_ref.hpp"
#include "opmap/detail/core/lists.hpp"
#include "opmap/detail/graph/arguments.hpp"
#include "opmap/detail/graph/infer_types.hpp"
#include "opmap/graph/replacement.hpp"

namespace opmap::detail {

/// Computes the results of a node all of whose operands are constants.
using FoldFn = std::vector<Tensor> (*)(const AnyNode& node);

/// The part of Builder that does not depend on an op set.
class BuilderBase {
 public:
  /// New nodes go ahead of `before`. Without `fold`, constants are computed when the graph runs.
  BuilderBase(Store& store, NodeId before, RecordId origin, FoldFn fold)
      : store_(&store), before_(before), origin_(origin), fold_(fold) {}

  template <class... Inputs>
  [[OPMAP_COLD, gnu::noinline]] Value operator()(OpArgument op, const Inputs&... inputs) {
    return add_one(op, {Argument(inputs)...});
  }

  [[OPMAP_COLD, gnu::noinline]] Value constant(Tensor tensor) {
    return {*store_, store_->add_constant(std::move(tensor))};
  }

  [[gnu::noinline]] void assume(std::string assumption) {
    if (origin_ != no_record) store_->context().history[origin_].claims.own.push_back(std::move(assumption));
  }

  [[gnu::noinline]] bool may_assume(Assumption assumption) {
    Context& context = store_->context();
    if (!context.assumed.contains(assumption)) {
      context.denied.insert(assumption);
      return false;
    }
    if (origin_ != no_record && !is_in(context.history[origin_].claims.named, assumption))
      context.history[origin_].claims.named.push_back(assumption);
    return true;
  }

  [[gnu::noinline]] void assume(Assumption assumption) {
    if (!may_assume(assumption))
      throw_unsupported("it is right only if ", statement_of(assumption), " (--assume ", assumption, ")");
  }

  [[nodiscard]] bool has_exact_kernels() const { return store_->context().has_exact_kernels; }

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
  [[gnu::noinline]] Value add_computed(const OpRow& row, OpPointer op, const Arguments& arguments) {
    const Value result = add(row, std::move(op), arguments, 0)[0];
    if (fold_ == nullptr) return result;
    const AnyNode node(*store_, store_->value(result.id()).producer);
    const Value folded = constant(fold_(node)[0]);
    store_->erase(node.id());
    return folded;
  }

  template <class... Inputs>
  [[OPMAP_COLD, gnu::noinline]] Value compute(OpArgument op, const Inputs&... inputs) {
    return compute_one(op, {Argument(inputs)...});
  }

 protected:
  friend Access;

  [[gnu::noinline]] BuilderBase(const BuilderBase& place, const std::span<const OpId>* emits) : BuilderBase(place) {
    emits_ = emits;
  }

  [[nodiscard]] bool may_emit(OpId op) const { return emits_ == nullptr || is_in(*emits_, op); }

  [[gnu::noinline]] Values add_listed(OpArgument op, std::initializer_list<Argument> inputs, std::size_t output_count) {
    if (!may_emit(op.row->id)) throw_unsupported(op.row->schema->name, " is missing from `emits`");
    return add(*op.row, op.copy(), inputs, output_count);
  }

  [[gnu::noinline]] Value add_one(OpArgument op, std::initializer_list<Argument> inputs) {
    return add_listed(op, inputs, 0)[0];
  }

  [[gnu::noinline]] Value compute_one(OpArgument op, std::initializer_list<Argument> inputs) {
    return add_computed(*op.row, op.copy(), inputs);
  }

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

  /// `build` returns the outputs.
  Body make_body(const std::vector<Type>& input_types,
                 FunctionRef<Replacement(const BuilderBase& builder, const Values& inputs)> build) {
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

  /// Builder checks its ops when it is compiled. Helpers that serve many op sets take this class, and are checked here.
  const std::span<const OpId>* emits_ = nullptr;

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

}  // namespace opmap::detail
