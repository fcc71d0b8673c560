// Whole conversions onto targets that limit shapes, or that lack a primitive.

#include <algorithm>

#include "array_support.hpp"
#include "opmap/graph/shape_guards.hpp"
#include "opmap/lower/convert.hpp"
#include "opmap/rules/decompose/broadcasts.hpp"
#include "opmap/rules/decompose/rank.hpp"

namespace array_target_tests {

using namespace array_tests;
using namespace opmap::ops;

/// No tensor has more than four axes.
struct FourAxes {
  static constexpr int opset = 13;
  using op_set = OpSet<Add, Sub, Mul, Div, Less, Where, Cast, MatMul, ReduceSum, ReduceMax, Softmax, CumSum, Shape,
                       Reshape, Transpose, Concat, Split, Slice, Pad, Expand, Gather, Range>;
};

/// Only Reshape takes more.
struct FreeReshape : FourAxes {};

/// Nothing broadcasts.
struct EqualShapes {
  using op_set = OpSet<Add, Where, Shape, Expand>;
};

struct NoSequences {
  using op_set = OpSet<Loop, Concat, Add>;
};

struct EqualRanks {
  using op_set = OpSet<Add, Unsqueeze, Expand>;
};

/// Lists shipped rules as its own.
struct ListsRules {
  using op_set = OpSet<Add, Unsqueeze, Expand>;
};

inline bool has_four_axes_at_most(const AnyNode& node) {
  const auto fits = [](const Values& values) {
    return std::all_of(values.begin(), values.end(), [](Value each) { return !each || each.rank() <= 4; });
  };
  return fits(node.inputs()) && fits(node.outputs());
}

template <class Target, class Op>
concept LimitsRank = std::derived_from<Target, FourAxes> && Target::op_set::template contains<Op> &&
                     !(std::same_as<Target, FreeReshape> && std::same_as<Op, Reshape>);

struct NoBroadcast {
  static constexpr opmap::Limit limits = limit::where("the shapes are equal", [](const AnyNode& node) {
    const Values inputs = node.inputs();
    return std::all_of(inputs.begin(), inputs.end(), [&](Value x) { return same_shape(x, node.output()); });
  });
};

}  // namespace array_target_tests

template <class Op, array_target_tests::LimitsRank<Op> Target>
struct opmap::Support<Op, Target> {
  static constexpr Limit limits = limit::where(
      "ranks are at most 4", [](const AnyNode& node) { return array_target_tests::has_four_axes_at_most(node); });
};
template <>
struct opmap::Support<opmap::ops::Add, array_target_tests::EqualShapes> : array_target_tests::NoBroadcast {};
template <>
struct opmap::Support<opmap::ops::Where, array_target_tests::EqualShapes> : array_target_tests::NoBroadcast {};
template <>
struct opmap::Support<opmap::ops::Add, array_target_tests::EqualRanks> {
  static constexpr Limit limits = limit::where(
      "the ranks are equal", [](const AnyNode& node) { return node.input(0).rank() == node.input(1).rank(); });
};

template <>
struct opmap::Support<opmap::ops::Add, array_target_tests::ListsRules> : array_target_tests::NoBroadcast {};
template <>
struct opmap::Decomposition<opmap::ops::Add, array_target_tests::ListsRules>
    : Routes<rules::BroadcastExplicitly, rules::LowerRank> {};

namespace array_target_tests {
namespace {

using Step = std::function<Replacement(GraphBuilder<>&, Value)>;

/// Simplifications are off, so that only decompositions can lower the rank.
template <class Target>
Graph<> lowered(const Graph<>& source) {
  return opmap::convert<Target>(source, {.simplify = false}).value();
}

/// Each takes a tensor of [2, 3, 2, 3, 2, 3].
std::vector<std::pair<std::string, Step>> high_rank_steps() {
  const auto weights = [](const Ints& shape) { return generate_tensor(f32, shape); };
  using B = GraphBuilder<>;
  return {
      {"a Transpose that merges", [](B& b, Value x) { return b(Transpose{Ints{0, 1, 3, 2, 4, 5}}, x); }},
      {"a Transpose that does not", [](B& b, Value x) { return b(Transpose{}, x); }},
      {"a shuffle", [](B& b, Value x) { return b(Transpose{Ints{0, 3, 5, 1, 4, 2}}, x); }},
      {"a scalar", [](B& b, Value x) { return b(Mul{}, x, 2); }},
      {"a bias", [=](B& b, Value x) { return b(Sub{}, weights({3, 2, 1}), x); }},
      {"every other axis", [=](B& b, Value x) { return b(Add{}, x, weights({2, 1, 2, 1, 2, 1})); }},
      {"a diamond", [](B& b, Value x) { return b(Where{}, b(Less{}, x, 0), b(Mul{}, x, x), x); }},
      {"Expand",
       [](B& b, Value x) { return b(Expand{}, b(Unsqueeze{}, x, Ints{1, 4, 8}), Ints{2, 1, 1, 3, 1, 1, 1, 2}); }},
      {"MatMul by a matrix", [=](B& b, Value x) { return b(MatMul{}, x, weights({3, 4})); }},
      {"MatMul of a vector", [=](B& b, Value x) { return b(MatMul{}, weights({2}), x); }},
      {"MatMul of groups", [=](B& b, Value x) { return b(MatMul{}, x, weights({2, 3, 1, 1, 3, 2})); }},
      {"MatMul of a checkerboard", [=](B& b, Value x) { return b(MatMul{}, x, weights({3, 1, 3, 3, 2})); }},
      {"adjacent sums", [](B& b, Value x) { return b(ReduceSum{}, x, Ints{2, 3}); }},
      {"scattered maxima", [](B& b, Value x) { return b(ReduceMax{.keepdims = 0}, x, Ints{0, 2, 4}); }},
      {"a whole sum", [](B& b, Value x) { return b(ReduceSum{}, x); }},
      {"Softmax", [](B& b, Value x) { return b(Softmax{.axis = 3}, x); }},
      {"CumSum", [](B& b, Value x) { return b(CumSum{.reverse = 1}, x, -1); }},
      {"Concat", [=](B& b, Value x) { return b(Concat{.axis = 2}, x, weights({2, 3, 1, 3, 2, 3}), x); }},
      {"Split", [](B& b, Value x) { return b.outputs(2, Split{.axis = 3}, x, Ints{1, 2}); }},
      {"Slice", [](B& b, Value x) { return b(Slice{}, x, Ints{1, -1}, Ints{3, -9}, Ints{1, 5}, Ints{1, -2}); }},
      {"Pad", [](B& b, Value x) { return b(Pad{}, x, Ints{0, 1, 0, 0, 0, 2, 0, 0, 0, -1, 0, 1}, 5); }},
      {"Gather", [](B& b, Value x) { return b(Gather{.axis = 3}, x, Tensor::of(i64, {2, 1}, {-1, 0})); }},
  };
}

TEST_CASE("a node of a high rank is computed with merged axes") {
  for (const auto& each : high_rank_steps()) {
    CAPTURE(each.first);
    const Graph<> source = graph<f32>({2, 3, 2, 3, 2, 3}, each.second);
    CHECK_THAT(lowered<FreeReshape>(source), ComputesTheSameAs(source));
  }
}

TEST_CASE("a chain of a high rank is, where no tensor may have one") {
  for (const auto& each : high_rank_steps()) {
    CAPTURE(each.first);
    const Graph<> source = graph<f32>({6, 36}, [&](GraphBuilder<>& b, Value x) {
      Values results = each.second(b, b(Reshape{}, x, Ints{2, 3, 2, 3, 2, 3})).values();
      for (Value& y : results) y = b(Reshape{}, y, Ints{-1});
      return results;
    });
    CHECK_THAT(lowered<FourAxes>(source), ComputesTheSameAs(source));
  }
}

TEST_CASE("the heads of grouped attention are repeated at rank 3, for any batch and length") {
  const auto repeated = [](const opmap::Shape& shape) {
    return graph<f32>(shape, [](GraphBuilder<>& b, Value x) {
      const Value copies = b(Expand{}, b(Unsqueeze{}, x, Ints{2}), Ints{3, 1, 1});
      return b(Reshape{}, copies, Ints{0, 6, -1, 4});
    });
  };
  CHECK(structure(lowered<FourAxes>(repeated({5, 2, 7, 4}))) ==
        "y = Reshape(Expand(Reshape(x, [10,1,28]), [3,1]), [5,6,7,4])");
  const Graph<> dynamic = repeated({sym("batch"), 2, sym("length"), 4});
  CHECK_THAT(lowered<FourAxes>(dynamic), ComputesTheSameAs(dynamic));
}

TEST_CASE("a high rank inside a decomposition is lowered too") {
  for (const Graph<>& source :
       {unary(DepthToSpace{.blocksize = 2}, {2, 12, 3, 5}), unary(SpaceToDepth{.blocksize = 2}, {2, 3, 4, 6}),
        binary(Einsum{"abcx,abcx->abc"}, {2, 3, 2, 4}, {2, 1, 2, 4})}) {
    CHECK_THAT(lowered<FreeReshape>(source), ComputesTheSameAs(source));
    CHECK_THAT(lowered<FourAxes>(source), ComputesTheSameAs(source));
  }
}

TEST_CASE("a rank that cannot be lowered is refused") {
  CHECK_FALSE(opmap::convert<FourAxes>(unary(Transpose{}, {2, 3, 2, 3, 2})));
  CHECK_FALSE(opmap::convert<FreeReshape>(binary(Add{}, {2, 2, 2, 2, sym("n")}, {sym("m")})));
}

TEST_CASE("a short Loop whose body reads its own sequence is unrolled, so that the sequence can go") {
  const Graph<> source = graph<f32>({2}, [](GraphBuilder<>& b, Value x) {
    const Value empty = b(SequenceEmpty{});
    const auto step = b.body({longs({}), opmap::Type(boolean, {}), x.type(), empty.type()},
                             [&](Builder<opmap::AnyOp>& inner, const Values& in) {
                               const Value longer = inner(SequenceInsert{}, in[3], in[2]);
                               return Values{in[1], inner(ConcatFromSequence{}, longer), longer};
                             });
    return b.outputs(2, Loop{}, 3, Tensor::scalar(boolean, 1), x, empty, step)[0];
  });
  CHECK_THAT(opmap::convert<NoSequences>(source).value(), ComputesTheSameAs(source));
}

TEST_CASE("the rules that take any node refuse the ops that they do not fit") {
  using namespace opmap::rules;
  CHECK_THAT(binary(Add{}, {2, 3}, {3}), RewritesTo<AlignRanks>("y = Add(x, Unsqueeze(u, [0]))"));
  CHECK_THAT(binary(Add{}, {2, 3}, {3}), RewritesTo<BroadcastExplicitly>("y = Add(x, Expand(u, [2,3]))"));
  CHECK_THAT(unary(Softmax{}, {2, 3, sym("n"), 5, 6}), KeepsNumbers<LowerRank>());
  for (const Graph<>& other : {binary(MatMul{}, {2, 2, 2}, {2, 2}), unary(Clip{}, {2, 3}, 0, 1)}) {
    CHECK_THAT(other, DoesNotFire<AlignRanks>("does not broadcast"));
    CHECK_THAT(other, DoesNotFire<BroadcastExplicitly>("does not broadcast"));
  }
  CHECK_THAT(unary(Trilu{}, {2, 3, 4, 5, 6}), DoesNotFire<LowerRank>("cannot be merged"));
}

TEST_CASE("broadcasts become explicit") {
  CHECK(structure(lowered<EqualShapes>(binary(Add{}, {2, 3}, {3}))) == "y = Add(x, Expand(u, [2,3]))");
  CHECK(structure(lowered<ListsRules>(binary(Add{}, {2, 3}, {3}))) == "y = Add(x, Expand(u, [2,3]))");
  CHECK(structure(lowered<EqualRanks>(binary(Add{}, {2, 3}, {3}))) == "y = Add(x, Unsqueeze(u, [0]))");
  for (const Graph<>& source :
       {binary(Add{}, {sym("n"), 1}, {sym("m")}), binary(Add{}, {sym("n"), 3}, {}),
        node_of(Where{}, 1, opmap::Type(boolean, {sym("n"), 1, 1}), floats({2, 1}), floats({3}))}) {
    CHECK_THAT(lowered<EqualShapes>(source), ComputesTheSameAs(source));
  }
}

}  // namespace
}  // namespace array_target_tests
