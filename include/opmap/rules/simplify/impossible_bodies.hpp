#pragma once

// Subgraphs that cannot run at the sizes of the model. ONNX Runtime infers their shapes too, and would not load it.

#include <algorithm>
#include <cstdint>

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

/// Whether runtimes fail wherever the op's shape rule does. They let some others pass, such as a list for a scalar.
inline bool has_strict_shapes(const AnyNode& node) {
  using namespace ops;
  if (node.schema().standard_index < 0) return false;
  if (node.is<Concat>()) return all_of(node.inputs(), never_empty);
  if (node.is<Gemm>()) return node.input(0).has_rank() && node.input(0).rank() != 1;
  const bool broadcasts = is_any<Add, Sub, Mul, Div, Mod, Pow, Max, Min, Mean, Sum, And, Or, Xor, BitShift, BitwiseAnd,
                                 BitwiseOr, BitwiseXor, Equal, Less, Greater, LessOrEqual, GreaterOrEqual, Where>(node);
  const bool is_layer =
      is_any<MatMul, MatMulInteger, Einsum, Det, Conv, ConvInteger, ConvTranspose, MaxPool, AveragePool, LpPool,
             BatchNormalization, InstanceNormalization, LayerNormalization, RNN, GRU, LSTM>(node);
  const bool reduces =
      is_any<Softmax, LogSoftmax, Hardmax, ArgMax, ArgMin, TopK, ReduceSum, ReduceMean, ReduceMax, ReduceMin,
             ReduceProd, ReduceL1, ReduceL2, ReduceLogSum, ReduceLogSumExp, ReduceSumSquare>(node);
  const bool moves = only(Work::permutes, node) ||
                     is_any<Expand, Tile, ConstantOfShape, Slice, Split, SplitToSequence, Gather, GatherND>(node);
  return broadcasts || is_layer || reduces || moves;
}

/// Whether every run of a subgraph fails.
inline bool cannot_run(const Graph<>& body) {
  return any_of(body.nodes(), [&](const AnyNode& node) {
    if (node.is<ops::If>()) return cannot_run(node.body(0)) && cannot_run(node.body(1));
    return has_strict_shapes(node) && misfits(node);
  });
}

/// if(c, f, g) = g, where f does not fit the sizes and so is never taken
struct RemoveImpossibleBranch {
  static constexpr auto pattern = is<ops::If, "if">();
  static constexpr auto accuracy = Accuracy::exact;
  using emits = AnyOp;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode choice = get<"if">(match);
    const bool first_fails = cannot_run(choice.body(0));
    if (first_fails == cannot_run(choice.body(1))) return refuse("neither branch is ruled out alone");
    return BodyInliner(b, choice, first_fails ? 1 : 0).run({});
  }
};

/// concat(x, w) = concat(w) in a subgraph, where x does not fit w and so is empty
struct RemoveImpossibleOperand {
  static constexpr auto pattern = is<ops::Concat, "concat">();
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Concat>;

  static bool applies(const AnyNode& concat) { return !concat.output().has_rank(); }

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const auto concat = get<"concat">(match);
    Values operands = concat.inputs();
    const auto filled = std::ranges::find_if(operands, never_empty);
    if (filled == operands.end()) return refuse("each operand may be empty");
    const Value w = *filled;
    const std::int64_t joined = concat->axis < 0 ? concat->axis + w.rank() : concat->axis;
    const auto cannot_fit = [&](Value x) {
      const auto differs = [&](std::int64_t axis) {
        return axis != joined && provably_differ(x.dim(axis), w.dim(axis));
      };
      return x.has_rank() && x.rank() == w.rank() && !never_empty(x) && any_of(axis_range(0, w.rank()), differs);
    };
    if (std::erase_if(operands, cannot_fit) == 0) return refuse("its operands may fit");
    return b(*concat, operands);
  }
};

/// loop(n, f, x) = x, where f does not fit the sizes and so never runs
struct RemoveImpossibleLoop {
  static constexpr auto pattern = is<ops::Loop, "loop">();
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<>;

  static Replacement apply(Builder<emits>&, const auto& match) {
    const AnyNode loop = get<"loop">(match);
    if (!cannot_run(loop.body(0))) return refuse("its body may run");
    Values initial;
    for (std::size_t k = 2; k < loop.input_count(); ++k) initial.push_back(loop.input(k));
    return initial;
  }
};

}  // namespace opmap::rules
