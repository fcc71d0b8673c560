#pragma once

#include <algorithm>
#include <vector>

#include "opmap/rules/simplify/fold_constants.hpp"

namespace opmap {
namespace detail {

/// Copies one of a node's subgraphs ahead of the node, once for each call.
class BodyInliner : Builder<AnyOp> {
 public:
  BodyInliner(const Builder<AnyOp>& builder, const AnyNode& owner, std::size_t index)
      : Builder(builder), body_(owner.body(index)), copies_(body_.value_limit()) {
    bind_all(body_.captures(), owner.captured_by(index));
    for (const Value weight : body_.constants()) {
      copies_[weight.id()] = Value(*store_, store_->add_constant(weight.constant(), weight.name()));
    }
  }

  /// The subgraph's outputs on these inputs.
  Values run(const Values& inputs) {
    bind_all(body_.inputs(), inputs);
    for (const AnyNode& node : body_.nodes()) copy(node);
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
    if (node.opaque() != nullptr) throw_unsupported("its subgraph holds the unknown ", node.label());
    Arguments all;
    for (const Value input : node.inputs()) all.add(copy_of(input));
    for (std::size_t k = 0; k < node.body_count(); ++k) {
      Body nested{data.bodies[k].store, {}};
      for (const Value captured : node.captured_by(k)) nested.captured.push_back(copy_of(captured));
      all.add(std::move(nested));
    }
    const Values results = add(*data.row, data.op, all, node.output_count());
    bind_all(node.outputs(), results);
    // It has only moved, so it is still the node that it was.
    NodeData& moved = store_->node(store_->value(results[0].id()).producer);
    moved.name = data.name;
    moved.origin = data.origin;
    moved.extras = data.extras;
  }

  Graph<> body_;
  Values copies_;
};

inline bool is_constant_true(Value value) {
  return value.is_constant() && value.constant().size() == 1 && value.constant().at<bool>(0);
}

}  // namespace detail

namespace rules {

/// if(true, f, g) = f, and if(false, f, g) = g
struct InlineKnownBranch {
  static constexpr auto pattern = is<ops::If, "if">(constant<"condition">);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = AnyOp;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value condition = get<"condition">(match);
    if (condition.constant().size() != 1) return refuse("the condition is not one element");
    return detail::BodyInliner(b, get<"if">(match), detail::is_constant_true(condition) ? 0 : 1).run({});
  }
};

/// loop(n, f, x) = f(n - 1, ... f(1, f(0, x))), for a small constant n
struct UnrollShortLoop {
  static constexpr auto pattern = is<ops::Loop, "loop">(constant<"trips">);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = AnyOp;

  static constexpr std::int64_t max_trips = 8;
  static constexpr std::int64_t max_nodes = 128;

  static Replacement apply(Builder<emits>& b, const auto& match) { return unroll(b, get<"loop">(match)); }

  static Replacement unroll(Builder<emits>& b, Node<ops::Loop> loop) {
    const Graph<> body = loop.body(0);
    const Values parameters = body.inputs();
    const auto trips = loop.input(0).constant().at<std::int64_t>(0);
    std::int64_t nodes = 0;
    detail::for_each_store(detail::Access::store(body),
                           [&](const detail::Store& each) { nodes += std::ssize(each.node_ids()); });
    if (trips < 0 || trips > max_trips || trips * nodes > max_nodes) return refuse("it is too long");
    if (parameters.size() < 2 || body.outputs().size() != parameters.size() - 1) return refuse("it has scan outputs");
    const Value goes_on = body.outputs()[0].value;
    if ((loop.input(1) && !detail::is_constant_true(loop.input(1))) ||
        (goes_on != parameters[1] && !detail::is_constant_true(goes_on))) {
      return refuse("it may stop early");
    }
    if (!detail::is_pure(loop)) return refuse("it holds a random or unknown op");

    const auto number = [&](Value like, std::int64_t value) {
      return b.constant(Tensor::of(like.dtype(), Ints(like.shape().size(), 1), Ints{value}));
    };
    detail::BodyInliner inliner(b, loop, 0);
    Values carried;
    for (std::size_t k = 2; k < loop.input_count(); ++k) carried.push_back(loop.input(k));
    for (std::int64_t trip = 0; trip < trips; ++trip) {
      carried.insert(carried.begin(), {number(parameters[0], trip), number(parameters[1], 1)});
      carried = inliner.run(carried);
      carried.erase(carried.begin());
    }
    return carried;
  }
};

/// concat_from_sequence([x, y, ...]) = concat(x, y, ...), for a sequence built by appending
struct ConcatKnownSequence {
  static constexpr auto pattern = is<ops::ConcatFromSequence, "concat">(var<"sequence">);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Concat, ops::Unsqueeze>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Node<ops::ConcatFromSequence> concat = get<"concat">(match);
    std::optional<AnyNode> maker = concat.input(0).producer();
    Values parts;
    for (; maker && maker->is<ops::SequenceInsert>() && !maker->input(2); maker = maker->input(0).producer()) {
      parts.push_back(maker->input(1));
    }
    if (!maker || !maker->is<ops::SequenceEmpty>() || parts.empty())
      return refuse("the sequence is not built by appending");
    std::reverse(parts.begin(), parts.end());
    for (Value& part : parts) part = concat->new_axis != 0 ? b(ops::Unsqueeze{}, part, Ints{concat->axis}) : part;
    return b(ops::Concat{.axis = concat->axis}, parts);
  }
};

}  // namespace rules
}  // namespace opmap
