#pragma once

// Sequences that the body of a Loop reads or fills.

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/loops.hpp"
#include "opmap/rules/decompose/sequences.hpp"

namespace opmap::rules {

/// split_to_sequence(x, ones) = split_to_sequence(x). With a scalar 1, keepdims=0 drops the axis, as in ONNX Runtime
/// and as PyTorch means it; ONNX's text ignores the attribute.
struct SplitIntoSingleSlices {
  static constexpr auto pattern = is<ops::SplitToSequence, "split">(var<"x">, var<"sizes">);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::SplitToSequence>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value sizes = get<"sizes">(match);
    if (uniform_value(sizes) != 1) return refuse("a piece may have several slices");
    ops::SplitToSequence split = *get<"split">(match);
    if (sizes.rank() != 0) split.keepdims = 1;
    return b(split, get<"x">(match));
  }
};

/// loop(i -> f(split_to_sequence(x)[i])) = loop(i -> f(gather(x, i))), and so for any sequence whose tensors are known
struct ReadTensorsInLoop {
  static constexpr auto pattern = is<ops::Loop, "loop">();
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<SequenceUnpacking, ops::Loop>;

  static Replacement apply(Builder<emits>& b, const auto& match) { return rewrite(b, get<"loop">(match)); }

  static Replacement rewrite(Builder<emits>& b, Node<ops::Loop> loop) {
    const Values captured = loop.captured_by(0);
    if (!any_of(captured, is_shown)) return refuse("it reads no sequence whose tensors are known");
    bool has_changed = false;
    const auto read_tensors = [&](Builder<AnyOp>& here, const AnyNode& node, const Values& inputs) -> Value {
      if (!is_any<ops::SequenceAt, ops::SequenceLength>(node) || !is_in(captured, inputs[0]) || !is_shown(inputs[0]))
        return none;
      has_changed = true;
      Builder<SequenceUnpacking> unpacking(here);
      return node.is<ops::SequenceAt>() ? tensor_at(unpacking, inputs[0], inputs[1]) : length_of(unpacking, inputs[0]);
    };
    const Body body = b.body(parameter_types(loop), [&](Builder<emits>& inner, const Values& parameters) {
      return BodyInliner(inner, loop, 0).run(parameters, read_tensors);
    });
    if (!has_changed) return refuse("it reads no tensor of a known sequence");
    return b.outputs(loop.output_count(), ops::Loop{}, loop.inputs(), body);
  }

 private:
  static bool is_shown(Value sequence) {
    return comes_from<ops::SplitToSequence, ops::SequenceConstruct, ops::SequenceInsert, ops::SequenceErase>(sequence);
  }
};

/// concat_from_sequence(loop(s -> append(s, v), [x, ...])) = loop(y -> concat(y, v), concat(x, ...))
struct CollectByConcat {
  static constexpr auto pattern = is<ops::Loop, "loop">();
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<SequenceUnpacking, ops::Expand, ops::Loop>;

  static Replacement apply(Builder<emits>& b, const auto& match) { return rewrite(b, get<"loop">(match)); }

  static Replacement rewrite(Builder<emits>& b, Node<ops::Loop> loop) {
    for (std::size_t k = 0; k + 2 < loop.input_count(); ++k) {
      if (why_not_concatenated(loop, k) == nullptr) return collect(b, loop, k);
    }
    return refuse("it carries no sequence that it only appends to, and that is then only concatenated");
  }

 private:
  static Replacement collect(Builder<emits>& b, Node<ops::Loop> loop, std::size_t k) {
    const std::vector<AnyNode> users = loop.output(k).users();
    const Value next = loop.body(0).outputs().at(k + 1).value;
    const ops::ConcatFromSequence op = *Node<ops::ConcatFromSequence>(users[0]);
    const std::int64_t rank = next.producer()->input(1).rank() + op.new_axis;
    const std::int64_t axis = positive_axis(op.axis, rank);
    const Ints new_axes = op.new_axis != 0 ? Ints{axis} : Ints();
    for (const AnyNode& user : users) {
      const Node<ops::ConcatFromSequence> other(user);
      if (other->axis != op.axis || other->new_axis != op.new_axis) return refuse("it is concatenated in several ways");
    }

    Builder<SequenceUnpacking> unpacking(b);
    KnownSequence initial(unpacking, loop.input(k + 2));
    Terms<SequenceUnpacking> parts;
    for (const std::int64_t n : axis_range(0, initial.length())) parts.push_back(initial.at(n).unsqueeze(new_axes));
    // An empty start has the sizes that are static, and 1 for those that only the first trip tells.
    Ints sizes;
    for (const Dim& size : next.producer()->input(1).shape()) sizes.push_back(size.constant().value_or(1));
    if (op.new_axis != 0) sizes.insert(sizes.begin() + axis, 0);
    nth(sizes, axis) = 0;
    Values inputs = loop.inputs();
    inputs[k + 2] = parts.empty() ? b.constant(Tensor::of(next.dtype(), sizes, Ints())) : concat(axis, parts);

    const auto append = [&](Builder<AnyOp>& here, const AnyNode& node, const Values& operands) -> Value {
      if (node.output() != next) return none;
      const auto piece = here.term(operands[1]).unsqueeze(new_axes);
      Terms<AnyOp> others = piece.sizes();
      nth(others, axis) = here.integer(1);
      const bool has_sizes_already = !parts.empty() || here.list(others).is_constant();
      const auto earlier = here.term(operands[0]);
      return concat(axis, {has_sizes_already ? earlier : earlier.expand(others), piece});
    };
    std::vector<Type> types = parameter_types(loop);
    types[k + 2] = Type(next.dtype());
    const Body body = b.body(types, [&](Builder<emits>& inner, const Values& parameters) {
      return BodyInliner(inner, loop, 0).run(parameters, append);
    });
    Values results = b.outputs(loop.output_count(), ops::Loop{}, inputs, body);
    // Every user of the sequence is replaced too, so nothing reads what stands in for it.
    const Value whole = std::exchange(results[k], loop.input(k + 2));
    Replacement replacement(results);
    for (const AnyNode& user : users) replacement = std::move(replacement).also(user.output(), whole);
    return replacement;
  }
};

}  // namespace opmap::rules
