#pragma once

// For a target that cannot compute in f16 or bf16: computes in f32 what the model has in that dtype, without rounding
// between the nodes. Each node becomes narrow(node(widen(inputs))), and widen(narrow(x)) is taken to be x. So Casts
// stay only at the model's inputs and outputs.

#include <memory>
#include <variant>

#include "opmap/core/lists.hpp"
#include "opmap/lower/detail/legalizer.hpp"

namespace opmap::detail {

inline constexpr std::string_view widen_floats_rule = "HalfFloatsInFp32";

class FloatWidener {
 public:
  /// If the dtype `is_unwanted`, it goes even where the target computes in it.
  FloatWidener(DType half, Legalizer& target, bool is_unwanted = false)
      : half_(half), target_(target), is_unwanted_(is_unwanted) {}

  /// True if the graph computes in the dtype and the target does not. Mere Casts through it are meant to round.
  bool run(Store& graph) {
    bool computes = false;
    for_each_node_in(graph, [&](const AnyNode& node) {
      computes = computes || (!node.is<ops::Cast>() && any_of(node.outputs(), [&](Value y) { return is_half(y); }));
    });
    if (!computes || (!is_unwanted_ && multiplies_in(half_, graph.context())) || !multiplies_in(f32, graph.context()))
      return false;
    for_each_store(graph, [&](Store& store) {
      for (const NodeId id : store.node_ids()) {
        if (!store.node(id).erased && should_widen({store, id})) widen_node(store, id);
      }
    });
    remove_dead_code(graph);
    return true;
  }

  static RuleInfo rule() { return {std::string(widen_floats_rule), Accuracy::rounding, Step::decomposed}; }

 private:
  [[nodiscard]] bool is_half(Value x) const { return x && x.dtype() == half_; }

  [[nodiscard]] bool is_narrowed(Value x) const {
    return is_half(x) && comes_from<ops::Cast>(x) && x.producer()->input(0).dtype() == f32;
  }

  /// Mul stands for the target's arithmetic, whether the target has it or maps it.
  bool multiplies_in(DType dtype, const Context& context) {
    Module probe;
    probe.context = context.for_excerpt();
    const Value x(probe.main, probe.main.add_input({.name = "x", .declared = Type(dtype, Shape{2, 2})}));
    const Value y = Builder<AnyOp>(probe.main, boundary, no_record)(ops::Mul{}, x, x);
    probe.main.add_output({}, y.id());
    return !target_.why_unplaceable(probe.main, y.producer()->id(), target_tier);
  }

  bool should_widen(const AnyNode& node) {
    Values halves = joined(node.operands(), node.outputs());
    drop_if(halves, [&](Value x) { return !is_half(x); });
    const bool is_known = node.opaque() == nullptr && (node.schema().standard_index >= 0 || has_reference(node));
    const auto is_tensor = [](Value x) { return x.type().kind == Type::Kind::tensor; };
    if (halves.empty() || !all_of(halves, is_tensor) || !is_known || node.is<ops::BitCast>()) return false;
    if (target_.why_kept_on_host(node)) return false;

    const bool reads_narrowed = any_of(node.inputs(), [&](Value x) { return is_narrowed(x); });
    if (!node.is<ops::Cast>())
      return is_unwanted_ || node.body_count() > 0 || (reads_narrowed && only(Work::measures, node)) ||
             target_.why_unsupported(node);
    if (is_half(node.output())) return node.input(0).dtype() != f32;
    return (reads_narrowed || node.input(0).is_constant()) && node.output().dtype() != DType::string;
  }

  void widen_node(Store& store, NodeId id) {
    Attempt attempt(store, {id}, rule());
    if (attempt.build([&](BuilderBase& base) { return between_casts(base, attempt.root()); })) return;
    const auto is_stuck = [&](NodeId each) { return target_.why_unplaceable(store, each, tier_count).has_value(); };
    if (!any_of(attempt.new_nodes(), is_stuck) || is_stuck(id)) attempt.commit();
  }

  Value widened(Builder<AnyOp>& b, Value x) const {
    if (!is_half(x)) return x;
    if (x.is_constant()) return b.constant(b.compute(ops::Cast{.to = f32}, x).constant(), x);
    return is_narrowed(x) ? x.producer()->input(0) : b(ops::Cast{.to = f32}, x);
  }

  Replacement between_casts(BuilderBase& base, const AnyNode& node) const {
    Builder<AnyOp> b(base);
    if (node.is<ops::Cast>() && node.output().dtype() == f32) return widened(b, node.input(0));
    Arguments arguments;
    for (const Value x : node.inputs()) arguments.add(widened(b, x));
    for (std::size_t k = 0; k < node.body_count(); ++k) arguments.add(widened_body(b, node, k));
    Values results = base.add(*Access::data(node).descriptor, widened_op(b, node), arguments, node.output_count());
    for (std::size_t k = 0; k < results.size(); ++k) {
      const Value old = node.output(k);
      if (!old) continue;
      // The rest of the graph knows the old node's symbols for sizes that depend on data.
      if (old.has_rank()) const_cast<ValueData&>(Access::data(results[k])).type.shape = old.shape();
      if (results[k].dtype() != old.dtype()) results[k] = b(ops::Cast{.to = old.dtype()}, results[k]);
    }
    return results;
  }

  /// The op, with f32 wherever an attribute names the dtype or is a tensor of it.
  OpPointer widened_op(Builder<AnyOp>& b, const AnyNode& node) const {
    const OpDescriptor& descriptor = *Access::data(node).descriptor;
    if (descriptor.copy == nullptr) return Access::data(node).op;
    std::shared_ptr<void> op = descriptor.copy(Access::data(node).op.get());
    const Attributes attributes = node.attributes();
    for (const Field& field : fields_of(descriptor, op.get())) {
      const AttributeValue* value = find_attribute(attributes, field.name);
      if (const auto* tensor = std::get_if<Tensor>(value); tensor != nullptr && tensor->dtype() == half_)
        field.codec->set(field.member, widened(b, b.constant(*tensor)).constant());
      const auto* number = field.codec->is_dtype ? std::get_if<std::int64_t>(value) : nullptr;
      if (number != nullptr && *number == static_cast<std::int64_t>(half_))
        field.codec->set(field.member, static_cast<std::int64_t>(f32));
    }
    return op;
  }

  /// A copy of the subgraph that takes, captures and returns f32. Its own nodes have their turn later.
  Body widened_body(Builder<AnyOp>& b, const AnyNode& node, std::size_t index) const {
    const auto body = std::make_shared<Store>(*Access::data(node).bodies[index].store, Access::store(node).context());
    const RecordId origin = Access::data(node).origin;
    Builder<AnyOp> at_end(*body, boundary, origin);
    for (std::uint32_t k = 0; k < body->output_count(); ++k) {
      const Value y(*body, body->output(k));
      if (is_half(y)) body->set_operand(boundary, k, at_end(ops::Cast{.to = f32}, y).id());
    }
    Values captured = node.captured_by(index);
    for (std::size_t k = 0; k < captured.size(); ++k) {
      captured[k] = widened(b, captured[k]);
      body->value(body->captures()[k]).constant = Access::data(captured[k]).constant;
    }
    for (const ValueId id : joined(body->inputs(), body->captures())) {
      if (!is_half({*body, id})) continue;
      const std::vector<Use> uses = body->value(id).uses;
      body->value(id).type.dtype = f32;
      const Value narrow =
          Builder<AnyOp>(*body, body->node(boundary).next, origin)(ops::Cast{.to = half_}, Value(*body, id));
      for (const Use use : uses) body->set_operand(use.node, use.slot, narrow.id());
    }
    for (std::vector<Terminal>* terminals : {&body->input_terminals, &body->output_terminals}) {
      for (Terminal& terminal : *terminals) {
        if (terminal.declared.dtype != half_) continue;
        terminal.declared.dtype = f32;
        terminal.encoded_type = nullptr;
      }
    }
    return {body, captured};
  }

  DType half_;
  Legalizer& target_;
  bool is_unwanted_;
};

/// True if it has widened either dtype.
inline bool widen_half_floats(Store& graph, Legalizer& target, const RuleOptions& options) {
  if (!FloatWidener::rule().is_enabled(options)) return false;
  const bool had_f16 = FloatWidener(f16, target).run(graph);
  return FloatWidener(bf16, target).run(graph) || had_f16;
}

}  // namespace opmap::detail
