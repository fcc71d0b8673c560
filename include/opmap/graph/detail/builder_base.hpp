#pragma once

#include <algorithm>
#include <initializer_list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "opmap/core/function_ref.hpp"
#include "opmap/core/lists.hpp"
#include "opmap/graph/detail/arguments.hpp"
#include "opmap/graph/detail/infer_types.hpp"
#include "opmap/graph/operand.hpp"
#include "opmap/graph/replacement.hpp"

namespace opmap::detail {

/// What a builder's nodes are for. That decides how much it computes at once.
enum class Purpose : std::uint8_t {
  graph,      ///< Nothing is computed.
  reference,  ///< Sizes and small constants are. Weights are not, since a reference is built again and again.
  rewrite,
};

class TermBase;

/// The part of Builder that does not depend on an op set.
class BuilderBase {
 public:
  /// New nodes go ahead of `before`.
  BuilderBase(Store& store, NodeId before, RecordId origin, Purpose purpose = Purpose::graph)
      : store_(&store), before_(before), origin_(origin), purpose_(purpose) {}

  template <class... Inputs>
  [[OPMAP_COLD, gnu::noinline]] Value operator()(OpArgument op, const Inputs&... inputs) {
    return add_one(op, {Argument(inputs)...});
  }

  [[OPMAP_COLD, gnu::noinline]] Value constant(Tensor tensor) {
    return {*store_, store_->add_constant(std::move(tensor))};
  }

  [[gnu::noinline]] void assume(std::string assumption) {
    if (origin_ != no_record) store_->context().history.edit(origin_).claims.own.push_back(std::move(assumption));
  }

  [[gnu::noinline]] bool may_assume(Assumption assumption) {
    Context& context = store_->context();
    if (!context.assumed.contains(assumption)) {
      context.denied.insert(assumption);
      return false;
    }
    if (origin_ != no_record && !is_in(context.history[origin_].claims.named, assumption))
      context.history.edit(origin_).claims.named.push_back(assumption);
    return true;
  }

  [[gnu::noinline]] void assume(Assumption assumption) {
    if (!may_assume(assumption))
      throw_unsupported("it is right only if ", statement_of(assumption), " (--assume ", assumption, ")");
  }

  [[nodiscard]] bool has_quirk(Quirk quirk) const { return store_->context().quirks.contains(quirk); }
  [[nodiscard]] DType index_dtype() const { return store_->context().index_dtype; }
  [[nodiscard]] Purpose purpose() const { return purpose_; }

  /// It keeps the name of `old`, unless others go on reading that.
  [[gnu::noinline]] Value constant(Tensor tensor, Value old) {
    const bool is_freed = old && old.use_count() == 1 && !old.is_capture();
    return {*store_, store_->add_constant(std::move(tensor), is_freed ? old.name() : std::string())};
  }

  /// Adds a typed and normalized node. `output_count` 0 asks for the fewest that the op can have.
  Values add(const OpDescriptor& descriptor, OpPointer op, const Arguments& arguments, std::size_t output_count) {
    NewNode made{.descriptor = &descriptor, .op = std::move(op), .origin = origin_};
    made.inputs.reserve(arguments.inputs.size());
    for (std::size_t k = 0; k < arguments.inputs.size(); ++k)
      made.inputs.push_back(input_id(*descriptor.schema, arguments, k));
    for (const Body& body : arguments.bodies) {
      const std::size_t index = made.bodies.size();
      NewBody& copy = made.bodies.emplace_back(
          NewBody{index < descriptor.schema->bodies.size() ? descriptor.schema->bodies[index] : "",
                  std::make_shared<Store>(*body.store, store_->context()),
                  {}});
      for (const Value captured : body.captured) copy.captured.push_back(local(captured));
    }
    made.outputs.assign(
        output_count != 0 ? output_count : std::max<std::size_t>(fewest_values(descriptor.schema->outputs), 1), true);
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
  [[gnu::noinline]] Value add_computed(const OpDescriptor& descriptor, OpPointer op, const Arguments& arguments) {
    const Value result = add(descriptor, std::move(op), arguments, 0)[0];
    if (purpose_ == Purpose::graph || store_->context().folding == nullptr) return result;
    const AnyNode node = *result.producer();
    if (purpose_ == Purpose::reference) return computed_in_reference(node);
    return in_place_of(node, store_->context().folding->compute(node)[0]);
  }

  template <class... Inputs>
  [[OPMAP_COLD, gnu::noinline]] Value compute(OpArgument op, const Inputs&... inputs) {
    return compute_one(op, {Argument(inputs)...});
  }

 protected:
  friend Access;

  friend TermBase;

  /// `place` must outlive the terms of this builder.
  [[gnu::noinline]] void share_owner_with(const BuilderBase& place) {
    owner_ = &const_cast<BuilderBase&>(place).owner();
  }

  /// Builders are copied freely. Terms point to the one that the copies came from.
  BuilderBase& owner() { return owner_ != nullptr ? *owner_ : *this; }

  [[gnu::noinline]] Values add_several(OpArgument op, std::initializer_list<Argument> inputs,
                                       std::size_t output_count) {
    return add(*op.descriptor, op.copy(), inputs, output_count);
  }

  [[gnu::noinline]] Value add_one(OpArgument op, std::initializer_list<Argument> inputs) {
    return add_several(op, inputs, 0)[0];
  }

  /// `keeps_gaps`: it omits the outputs that `model` omits.
  [[gnu::noinline]] Values add_like(const AnyNode& model, const Values& inputs, std::size_t output_count,
                                    bool keeps_gaps) {
    const NodeData& data = Access::data(model);
    Values results = add(*data.descriptor, data.op, {inputs}, output_count);
    NodeData& made = store_->node(store_->value(results[0].id()).producer);
    for (std::size_t k = 0; keeps_gaps && k < output_count; ++k) {
      if (!model.output(k)) made.outputs[k] = no_value;
    }
    return results;
  }

  [[gnu::noinline]] Value compute_one(OpArgument op, std::initializer_list<Argument> inputs) {
    return add_computed(*op.descriptor, op.copy(), inputs);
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
    BuilderBase inner(*store, boundary, origin_, purpose_);
    inner.scope_ = &scope;
    const OpenBody open(owner(), inner);
    Values inputs;
    for (const Type& type : input_types) inputs.emplace_back(*store, store->add_input({.declared = type}));
    const Replacement outputs = build(inner, inputs);
    if (const auto& refusal = outputs.refusal()) throw_unsupported(refusal->reason);
    for (const Value output : outputs.values()) store->add_output({.declared = output.type()}, inner.local(output));
    if (purpose_ != Purpose::graph) store->erase_unused_nodes();
    return {std::move(store), std::move(scope.captured)};
  }

  Store* store_;

 private:
  /// While it lives, the terms of the enclosing graph add their nodes to a subgraph.
  class OpenBody {
   public:
    OpenBody(BuilderBase& outer, BuilderBase& inner)
        : outer_(outer), earlier_(std::exchange(outer.open_body_, &inner)) {}
    OpenBody(const OpenBody&) = delete;
    OpenBody& operator=(const OpenBody&) = delete;
    ~OpenBody() { outer_.open_body_ = earlier_; }

   private:
    BuilderBase& outer_;
    BuilderBase* earlier_;
  };

  Value in_place_of(const AnyNode& node, Tensor result) {
    store_->erase(node.id());
    return constant(std::move(result));
  }

  /// The node stays, so that a saved reference holds no copy of a weight. Its result is known while the reference is
  /// being built.
  Value computed_in_reference(const AnyNode& node) {
    if (!all_of(node.inputs(), [](Value input) { return !input || input.is_constant(); })) return node.output();
    try {
      store_->value(node.output().id()).constant = store_->context().folding->compute(node)[0];
    } catch (const Error& error) {
      throw_invalid("its reference decomposition cannot compute ", error.what());
    }
    return node.output();
  }

  ValueId input_id(const Schema& schema, const Arguments& arguments, std::size_t position) {
    const Arguments::Input& input = arguments.inputs[position];
    if (!input.tensor) return local(input.value);
    if (!input.is_number) return store_->add_constant(input.tensor);
    const DType dtype = number_dtype(schema, arguments, position);
    const bool is_whole = input.tensor.dtype() == i64;
    const auto number =
        is_whole ? terms::Operand(input.tensor.at<std::int64_t>(0)) : terms::Operand(input.tensor.at(0));
    return store_->add_constant(number.as(dtype));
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
      if (std::string_view(other_port->type_variable) == port->type_variable) {
        fallback = dtype;
        break;
      }
      if (k == 0 && dtype != boolean && port->types.tensors.contains(dtype)) fallback = dtype;
    }
    if (fallback == DType::unknown)
      throw_unsupported("no input of ", schema.name, " gives a dtype to the number at ", quote(port->name));
    return fallback;
  }

  NodeId before_;
  RecordId origin_;
  Purpose purpose_;
  Scope* scope_ = nullptr;
  BuilderBase* owner_ = nullptr;
  BuilderBase* open_body_ = nullptr;
};

}  // namespace opmap::detail
