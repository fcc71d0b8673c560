#pragma once

#include "opmap/graph/builder.hpp"
#include "opmap/graph/queries.hpp"

namespace opmap {

/// Copies one of a node's subgraphs to where a builder stands, once for each call. The copies are the model's own
/// nodes, so they need not be in the rule's `emits`.
class BodyInliner : Builder<AnyOp> {
 public:
  BodyInliner(const detail::BuilderBase& builder, const AnyNode& owner, std::size_t index)
      : BodyInliner(builder, owner.body(index), owner.captured_by(index)) {}

  /// Gives what stands for a node of one result, from the copies of its inputs; or `none`, to have the node copied.
  using Substitute = FunctionRef<Value(Builder<AnyOp>& builder, const AnyNode& node, const Values& inputs)>;

  /// The subgraph's outputs on these inputs. What depends on an omitted input is omitted too.
  /// `substitute` is asked about each node, in nested subgraphs too.
  Values run(const Values& inputs, const std::optional<Substitute>& substitute = std::nullopt) {
    bind_all(body_.inputs(), inputs);
    for (const AnyNode& node : body_.nodes()) {
      if (node.output_count() == 0 && node.opaque() != nullptr)
        throw_unsupported("its subgraph holds ", node.label(), ", which has only effects");
      const auto is_at_hand = [&](Value operand) { return !operand || copy_of(operand); };
      if (!lists::all_of(node.operands(), is_at_hand))
        bind_all(node.outputs(), Values(node.output_count()));
      else if (const Value other = substitute ? (*substitute)(*this, node, copies_of(node.inputs())) : none)
        bind_all(node.outputs(), {other});
      else
        copy(node, substitute);
    }
    Values outputs;
    for (const auto& output : body_.outputs()) outputs.push_back(copy_of(output.value));
    return outputs;
  }

  /// A copy of the subgraph with only the inputs and outputs at these positions.
  static Body excerpt(const detail::BuilderBase& builder, const AnyNode& owner, std::size_t index,
                      const std::vector<std::size_t>& inputs, const std::vector<std::size_t>& outputs) {
    const Graph<> whole = owner.body(index);
    const detail::Store& source = detail::Access::store(whole);
    std::vector<Type> types;
    for (const std::size_t k : inputs) types.push_back(source.value(source.inputs()[k]).type);
    Body copy = Builder(builder).body(types, [&](Builder<AnyOp>& inner, const Values& parameters) {
      Values given(source.inputs().size());
      for (std::size_t k = 0; k < inputs.size(); ++k) given[inputs[k]] = parameters[k];
      const Values all = BodyInliner(inner, owner, index).run(given);
      Values kept;
      for (const std::size_t k : outputs) kept.push_back(all[k]);
      return kept;
    });

    detail::Store& made = *std::const_pointer_cast<detail::Store>(copy.store);  // nothing else holds it yet

    made.name = source.name;
    made.extras = source.extras;
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      made.input_terminals[k] = source.input_terminals[inputs[k]];
      made.value(made.inputs()[k]).name = made.input_terminals[k].name;
    }
    for (std::size_t k = 0; k < outputs.size(); ++k) made.output_terminals[k] = source.output_terminals[outputs[k]];
    return copy;
  }

 private:
  BodyInliner(const detail::BuilderBase& builder, Graph<> subgraph, const Values& captured)
      : Builder(builder), body_(std::move(subgraph)), copies_(body_.value_limit()) {
    bind_all(body_.captures(), captured);
    for (const Value weight : body_.constants()) {
      copies_[weight.id()] = Value(*store_, store_->add_constant(weight.constant(), weight.name()));
    }
  }

  [[nodiscard]] Value copy_of(Value inner) const { return inner ? copies_[inner.id()] : none; }

  [[nodiscard]] Values copies_of(Values inner) const {
    for (Value& value : inner) value = copy_of(value);
    return inner;
  }

  Body substituted(const Graph<>& nested, const Values& captured, Substitute substitute) {
    std::vector<Type> types;
    for (const Value input : nested.inputs()) types.push_back(query::without_contents(input.type()));
    return body(types, [&](Builder<AnyOp>& inner, const Values& parameters) {
      return BodyInliner(inner, nested, captured).run(parameters, substitute);
    });
  }

  void bind_all(const Values& inner, const Values& outer) {
    if (inner.size() != outer.size())
      throw_unsupported("its subgraph takes ", inner.size(), " values, not ", outer.size());
    for (std::size_t k = 0; k < inner.size(); ++k) {
      if (inner[k]) copies_[inner[k].id()] = outer[k];
    }
  }

  void copy(const AnyNode& node, const std::optional<Substitute>& substitute) {
    const detail::NodeData& data = detail::Access::data(node);
    detail::Arguments all;
    for (const Value input : node.inputs()) all.add(copy_of(input));
    for (std::size_t k = 0; k < node.body_count(); ++k) {
      const Values captured = copies_of(node.captured_by(k));
      all.add(substitute ? substituted(node.body(k), captured, *substitute) : Body{data.bodies[k].store, captured});
    }
    const Values results = add(*data.descriptor, data.op, all, node.output_count());
    detail::NodeData& moved = store_->node(store_->value(results[0].id()).producer);
    if (node.output_count() == 0) return moved.outputs.clear();  // or it would be dead code
    bind_all(node.outputs(), results);

    // It has only moved, so it is still the node that it was.
    moved.name = data.name;
    moved.origin = data.origin;
    moved.extras = data.extras;
    for (std::size_t k = 0; k < data.bodies.size(); ++k) {
      moved.bodies[k].name = data.bodies[k].name;
      moved.bodies[k].in_list = data.bodies[k].in_list;
    }
    for (std::size_t k = 0; k < results.size(); ++k) {
      detail::ValueData& result = store_->value(results[k].id());
      if (!node.output(k)) moved.outputs[k] = detail::no_value;
      if (node.output(k)) result.name = node.output(k).name();
      if (node.output(k) && node.opaque() != nullptr) result.type = node.output(k).type();
    }
  }

  Graph<> body_;
  Values copies_;
};

}  // namespace opmap
