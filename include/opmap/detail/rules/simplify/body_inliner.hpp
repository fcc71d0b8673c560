#pragma once

#include <vector>

#include "opmap/detail/rewrite/rule_row.hpp"

namespace opmap::detail {

/// Copies one of a node's subgraphs to where a builder stands, once for each call.
class BodyInliner : Builder<AnyOp> {
 public:
  BodyInliner(const Builder<AnyOp>& builder, const AnyNode& owner, std::size_t index)
      : Builder(builder), body_(owner.body(index)), copies_(body_.value_limit()) {
    bind_all(body_.captures(), owner.captured_by(index));
    for (const Value weight : body_.constants()) {
      copies_[weight.id()] = Value(*store_, store_->add_constant(weight.constant(), weight.name()));
    }
  }

  /// The subgraph's outputs on these inputs. If `needed` is given, by node id, it copies only those nodes.
  Values run(const Values& inputs, const std::vector<bool>& needed = {}) {
    bind_all(body_.inputs(), inputs);
    for (const AnyNode& node : body_.nodes()) {
      if (node.output_count() == 0) throw_unsupported("its subgraph holds ", node.label(), ", which has only effects");
      if (needed.empty() || needed[node.id()]) copy(node);
    }
    Values outputs;
    for (const auto& output : body_.outputs()) outputs.push_back(copy_of(output.value));
    return outputs;
  }

 private:
  [[nodiscard]] Value copy_of(Value inner) const { return inner ? copies_[inner.id()] : none; }

  void bind_all(const Values& inner, const Values& outer) {
    if (inner.size() != outer.size())
      throw_unsupported("its subgraph takes ", inner.size(), " values, not ", outer.size());
    for (std::size_t k = 0; k < inner.size(); ++k) {
      if (inner[k]) copies_[inner[k].id()] = outer[k];
    }
  }

  void copy(const AnyNode& node) {
    const NodeData& data = Access::data(node);
    Arguments all;
    for (const Value input : node.inputs()) all.add(copy_of(input));
    for (std::size_t k = 0; k < node.body_count(); ++k) {
      Body nested{data.bodies[k].store, {}};
      for (const Value captured : node.captured_by(k)) nested.captured.push_back(copy_of(captured));
      all.add(nested);
    }
    const Values results = add(*data.row, data.op, all, node.output_count());
    bind_all(node.outputs(), results);

    // It has only moved, so it is still the node that it was.
    NodeData& moved = store_->node(store_->value(results[0].id()).producer);
    moved.name = data.name;
    moved.origin = data.origin;
    moved.extras = data.extras;
    for (std::size_t k = 0; k < data.bodies.size(); ++k) {
      moved.bodies[k].name = data.bodies[k].name;
      moved.bodies[k].in_list = data.bodies[k].in_list;
    }
    for (std::size_t k = 0; k < results.size(); ++k) {
      ValueData& result = store_->value(results[k].id());
      if (!node.output(k)) moved.outputs[k] = no_value;
      if (node.output(k)) result.name = node.output(k).name();
      if (node.output(k) && node.opaque() != nullptr) result.type = node.output(k).type();
    }
  }

  Graph<> body_;
  Values copies_;
};

}  // namespace opmap::detail
