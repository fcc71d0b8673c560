#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "opmap/graph/detail/descriptor_of.hpp"

namespace opmap {

namespace terms {
template <class Ops>
class Term;
}  // namespace terms

/// An omitted optional input.
inline constexpr Value none{};

/// Adds nodes of the ops in `Ops`. Each is checked and typed at once; a broken one throws Error.
///
/// An input is a Value, Values, `none`, a Tensor, Ints, or a number, which takes the dtype of its fellow inputs.
template <class Ops>
class Builder : public detail::BuilderBase {
 public:
  explicit Builder(const detail::BuilderBase& base) : BuilderBase(base) { share_owner_with(base); }
  Builder(detail::Store& store, detail::NodeId before, detail::RecordId origin) : BuilderBase(store, before, origin) {}

  /// For a helper that emits only some of a rule's ops.
  template <class Wider>
  Builder(const Builder<Wider>& wider) : Builder(static_cast<const BuilderBase&>(wider)) {
    static_assert(detail::includes<Wider, Ops>, "opmap: an op that this helper needs is missing from `emits`");
  }

  /// `b(ops::Mul{}, x, 0.5)`: a node, and its first result.
  using BuilderBase::operator();

  /// `b.constant(tensor)`. `b.constant(tensor, old)` takes the place of a constant, and its name.
  using BuilderBase::constant;

  /// `b.compute(op, constants...)`: a constant that is computed now. The op need not be in `Ops`.
  using BuilderBase::compute;

  /// `b.assume(Assumption::nonempty)` refuses unless the user asked for that, and puts it into the report.
  /// `b.assume("no input is NaN")` only reports: it is for your own rules, and what you know of your own models.
  using BuilderBase::assume;

  /// `if (!b.may_assume(Assumption::nonempty))`: as `assume`, for a rule that has an exact form too.
  using BuilderBase::may_assume;

  /// `if (b.has_quirk(Quirk::top_k_needs_rows))`: whether the target's runtime needs a workaround.
  using BuilderBase::has_quirk;

  /// That of the sizes and indices of the target's own ops: i64, or i32.
  using BuilderBase::index_dtype;

  // These need opmap/rewrite/term.hpp.

  using Term = terms::Term<Ops>;

  /// A value, for use in expressions: `x * tanh(softplus(x))`. An omitted one stays so.
  Term term(Value value) { return {owner(), value}; }
  Term term(Tensor tensor) { return term(Value()).beside(std::move(tensor)); }
  /// A value as it is, or a number of this dtype.
  Term term(const terms::Operand& operand, DType dtype) { return term(Value()).beside(operand, dtype); }
  Term integer(const terms::Operand& operand) { return term(operand, i64); }

  /// The result of a new node. As with all terms, it is computed now if its inputs are constants.
  template <Operator Op, class... Inputs>
  Term term(const Op& op, const Inputs&... inputs) {
    return term(Value()).apply(op, inputs...);
  }

  /// Sizes as one i64 list. Emits Reshape and Concat.
  Term list(const terms::Operands& sizes) { return term(Value()).list(sizes); }

  /// The product of sizes. Emits Mul.
  Term product(const terms::Operands& sizes) { return term(Value()).product(sizes); }

  /// 0, 1, ..., up to but not including `end`. Emits Range.
  Term count_to(const terms::Operand& end) { return integer(end).counted(); }

  /// Symbolic sizes as an i64 list, or one as a scalar, read from the tensors that have them. Emits SizeOps.
  Term shape(const Shape& sizes) { return term(Value()).from_dims(sizes, false); }
  Term size(const Dim& dim) { return term(Value()).from_dims({dim}, true); }

  /// Only words the error for an op outside `Ops`.
  template <class Op, class... Inputs>
    requires(!Ops::template contains<Op>)
  Value operator()(const Op& op, const Inputs&... inputs) {
    return outputs(0, op, inputs...)[0];
  }

  /// `auto [values, indices] = b.outputs<2>(ops::TopK{}, x, Ints{5})`
  template <std::size_t Count, class Op, class... Inputs>
  std::array<Value, Count> outputs(const Op& op, const Inputs&... inputs) {
    std::array<Value, Count> results;
    std::copy_n(outputs(Count, op, inputs...).begin(), Count, results.begin());
    return results;
  }

  template <class Op, class... Inputs>
  Values outputs(std::size_t count, const Op& op, const Inputs&... inputs) {
    static_assert(Ops::template contains<Op>, "opmap: this op is missing from `emits`, the builder's op set");
    return add_several(op, {detail::Argument(inputs)...}, count);
  }

  /// A node with the op and attributes of `model`, on other inputs. It must have no subgraphs.
  Values like(const AnyNode& model, const Values& inputs)
    requires std::is_same_v<Ops, AnyOp>
  {
    return add_like(model, inputs, model.output_count(), false);
  }

  /// The same with only the first outputs of `model`, and of those only the ones that it has.
  Values like(const AnyNode& model, const Values& inputs, std::size_t output_count)
    requires std::is_same_v<Ops, AnyOp>
  {
    return add_like(model, inputs, output_count, true);
  }

  /// A subgraph: `build(builder, inputs)` returns its outputs, and may use values from outside.
  template <class Build>
  Body body(const std::vector<Type>& inputs, const Build& build) {
    return make_body(inputs, [&](const BuilderBase& base, const Values& values) -> Replacement {
      Builder inner(base);
      return build(inner, values);
    });
  }

  /// A subgraph without inputs: `build(builder)`.
  template <class Build>
  Body body(const Build& build) {
    return body({}, [&](Builder& inner, const Values&) -> Replacement { return build(inner); });
  }
};

/// Builds a graph from nothing.
template <class Ops = AnyOp>
class GraphBuilder : public Builder<Ops> {
 public:
  GraphBuilder() : GraphBuilder(std::make_shared<detail::Module>()) {}
  explicit GraphBuilder(std::shared_ptr<detail::Module> module)
      : Builder<Ops>(module->main, detail::boundary, detail::no_record), module_(std::move(module)) {}

  Value input(std::string name, DType dtype, Shape shape) {
    return input(std::move(name), Type(dtype, std::move(shape)));
  }

  Value input(std::string name, Type type) {
    require_new_name(module_->main.input_terminals, name);
    return {module_->main, module_->main.add_input({.name = std::move(name), .declared = std::move(type)})};
  }

  void output(std::string name, Value value) {
    require_new_name(module_->main.output_terminals, name);
    detail::Terminal terminal{.name = std::move(name), .declared = value.type()};
    terminal.declared.contents.reset();
    const detail::ValueId id = this->local(value);
    if (module_->main.value(id).name.empty()) module_->main.value(id).name = terminal.name;
    module_->main.add_output(std::move(terminal), id);
  }

  /// The graph so far. Its nodes are its source nodes, each named after its op and position.
  /// It is a copy: its values have the ids of the builder's, but are not equal to them.
  [[nodiscard]] Graph<Ops> finish() const {
    auto finished = std::make_shared<detail::Module>(*module_);
    detail::History& history = finished->context.history;
    detail::for_each_store(finished->main, [&](detail::Store& store) {
      for (const detail::NodeId id : store.node_ids()) {
        detail::NodeData& node = store.node(id);
        node.name = detail::cat(node.descriptor->schema->name, '_', history.size());
        node.origin = history.add({.name = node.name, .op = AnyNode(store, id).op_name()});
      }
    });
    return as_typed<Ops>(Graph<>(std::move(finished)));
  }

 private:
  static void require_new_name(const std::vector<detail::Terminal>& terminals, const std::string& name) {
    if (name.empty()) throw_invalid("an input or output needs a name");
    for (const detail::Terminal& terminal : terminals) {
      if (terminal.name == name) throw_invalid("the name ", detail::quote(name), " is taken");
    }
  }

  std::shared_ptr<detail::Module> module_;
};

}  // namespace opmap
