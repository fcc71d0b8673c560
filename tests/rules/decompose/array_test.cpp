#include "array_support.hpp"
#include "opmap/rules/decompose/array_decompositions.hpp"

namespace array_tests {
namespace {

using namespace opmap::ops;
using namespace opmap::rules;
using opmap::Type;

constexpr std::int64_t far = std::numeric_limits<std::int64_t>::max();

Tensor long_scalar(std::int64_t number) { return Tensor::list({number}).reshaped({}); }

TEST_CASE("sizes, and reshapes that only the run tells") {
  const Dim n = sym("n"), m = sym("m");
  CHECK_THAT(unary(Shape{.end = -1, .start = 1}, {n, m, 3}),
             RewritesTo<ShapeAsSlice>("y = Slice(Shape(x), [1], [2], [0])"));
  CHECK_THAT(unary(Shape{.end = 1, .start = 2}, {n, m, 3}), KeepsNumbers<ShapeAsSlice>());
  CHECK_THAT(unary(Shape{.start = -2}, {n, m, 3}), KeepsNumbers<ShapeAsSlice>());
  CHECK_THAT(unary(Shape{}, {n}), DoesNotFire<ShapeAsSlice>("whole shape"));
  CHECK_THAT(unary(Size{}, {n, 3}), RewritesTo<SizeViaShape>("y = Gather(Shape(Reshape(x, [-1])), 0)"));

  const auto at_unknown_rank = [&](const std::function<Value(GraphBuilder<>&, Value)>& build) {
    return built([&](GraphBuilder<>& b) {
      const Value x = b.input("x", f32, {n, 2, m, 3});
      return build(b, b(Reshape{}, x, b(Compress{}, b(Shape{}, x), Tensor::of(boolean, {4}, {1, 1, 1, 1}))));
    });
  };
  CHECK_THAT(at_unknown_rank([](GraphBuilder<>& b, Value x) { return b(Flatten{.axis = -2}, x); }),
             KeepsNumbers<FlattenByComputedShape>());
  CHECK_THAT(at_unknown_rank([](GraphBuilder<>& b, Value x) { return b(Unsqueeze{}, x, Ints{-1, 1}); }),
             KeepsNumbers<UnsqueezeByComputedShape>());
  CHECK_THAT(node_of(Unsqueeze{}, 1, floats({n, 3, m}), longs({1})), KeepsNumbers<UnsqueezeByComputedShape>());
  CHECK_THAT(node_of(Squeeze{}, 1, floats({1, 1, 1, 1, n}), longs({1})), KeepsNumbers<SqueezeByComputedShape>());
  CHECK_THAT(unary(Squeeze{}, {n, 1, m}), KeepsNumbers<SqueezeByComputedShape>());
  CHECK_THAT(unary(Flatten{}, {n, 2}), DoesNotFire<FlattenByComputedShape>("rank is known"));
  CHECK_THAT(unary(Unsqueeze{}, {n}, Ints{0}), DoesNotFire<UnsqueezeByComputedShape>("are known"));
  CHECK_THAT(unary(Squeeze{}, {1, 2}), DoesNotFire<SqueezeByComputedShape>("are known"));
  CHECK_THAT(node_of(Squeeze{}, 1, floats({1}), longs({m})), DoesNotFire<SqueezeByComputedShape>("empty list"));
  CHECK_THAT(unary(Reshape{.allowzero = 1}, {0, 3}, Ints{3, 0}),
             RewritesTo<EmptyReshapeAsExpand>("y = Expand(0, [3,0])"));
  CHECK_THAT(unary(Reshape{}, {2, 3}, Ints{0, 3}), DoesNotFire<EmptyReshapeAsExpand>("known to be zero"));
}

TEST_CASE("a computed size of zero, without allowzero") {
  const Dim n = sym("n"), m = sym("m");
  const Graph<> swapped = built([&](GraphBuilder<>& b) {
    const Value x = b.input("x", f32, {2, n, m});
    return b(Reshape{.allowzero = 1}, x, b(Gather{}, b(Shape{}, x), Ints{2, 1, 0}));
  });
  CHECK_THAT(swapped, KeepsNumbers<ReshapeAfterEmptySlice>());
  CHECK_THAT(swapped, KeepsNumbers<ReshapeAfterEmptyExpand>());
  CHECK_THAT(unary(Reshape{.allowzero = 1}, {2, 3}, Ints{6}), DoesNotFire<ReshapeAfterEmptySlice>("sizes are known"));
  CHECK_THAT(node_of(Reshape{}, 1, floats({n}), longs({2})), DoesNotFire<ReshapeAfterEmptyExpand>("does not use"));
}

TEST_CASE("a reduction over computed axes") {
  using Rule = ReduceOverComputedAxes<ReduceMax>;
  const opmap::Type x = floats({sym("n"), 2, 3, 4});
  for (const std::int64_t keep : {0, 1})
    CHECK_THAT(node_of(ReduceMax{.keepdims = keep}, 1, x, longs({1})), KeepsNumbers<Rule>());
  CHECK_THAT(node_of(ReduceMax{}, 1, x, Ints{1}), DoesNotFire<Rule>("axes are known"));
  CHECK_THAT(node_of(ReduceMax{}, 1, x, longs({sym("m")})), DoesNotFire<Rule>("may be empty"));
}

TEST_CASE("blocks") {
  const Dim n = sym("n"), m = sym("m");
  CHECK_THAT(node_of(Split{.axis = 1}, 2, floats({n, 5}), Ints{2, 3}),
             RewritesTo<SplitAsSlices>("y0 = Slice(a, [0], [2], [1]); y1 = Slice(a, [2], [5], [1])"));
  CHECK_THAT(node_of(Split{.num_outputs = 3}, 3, floats({n, 2})), KeepsNumbers<SplitAsSlices>());
  CHECK_THAT(built([&](GraphBuilder<>& b) {
               const Value x = b.input("x", f32, {n});
               const Value u = b.input("u", f32, {m});
               return b.outputs(2, Split{}, b(Concat{}, x, u), b(Concat{}, b(Shape{}, u), b(Shape{}, x)));
             }),
             KeepsNumbers<SplitAsSlices>());

  CHECK_THAT(unary(Tile{}, {2, 1, 3}, Ints{1, 4, 2}),
             RewritesTo<TileAsExpand>("y = Reshape(Expand(Reshape(x, [2,1,1,3]), [1,4,2,1]), [2,4,6])"));
  CHECK_THAT(node_of(Tile{}, 1, floats({n, 1, 2}), longs({3})), KeepsNumbers<TileAsExpand>());
  CHECK_THAT(unary(Tile{}, {n, 3}, Ints{1, 2}), RewritesTo<TileAsConcat>("y = Concat<axis=1>(x, x)"));
  CHECK_THAT(unary(Tile{}, {n, 3}, Ints{1057, 2}), KeepsNumbers<TileAsConcat>());
  CHECK_THAT(unary(Tile{}, {3}, Ints{0}), DoesNotFire<TileAsConcat>("no copy"));

  for (const opmap::Shape& shape : {opmap::Shape{2, 8, 2, 4}, opmap::Shape{n, 12, 2, m}}) {
    for (const char* mode : {"DCR", "CRD"})
      CHECK_THAT(unary(DepthToSpace{.blocksize = 2, .mode = mode}, shape), KeepsNumbers<DepthToSpaceAsTranspose>());
    CHECK_THAT(unary(SpaceToDepth{.blocksize = 2}, shape), KeepsNumbers<SpaceToDepthAsTranspose>());
  }
}

TEST_CASE("padding, with amounts that crop and that exceed the size") {
  const Dim n = sym("n");
  const Tensor fill = Tensor::scalar(f32, 7);
  CHECK_THAT(node_of(Pad{}, 1, floats({n, 2, 3, 2}), longs({2}), fill, longs({1})), KeepsNumbers<PadOnEveryAxis>());
  CHECK_THAT(node_of(Pad{.mode = "edge"}, 1, floats({n, 3}), longs({2}), none, Ints{-1}),
             KeepsNumbers<PadOnEveryAxis>());
  CHECK_THAT(unary(Pad{}, {2}, Ints{1, 1}), DoesNotFire<PadOnEveryAxis>("no axes"));

  CHECK_THAT(unary(Pad{}, {2, 3}, Ints{0, 1, 0, 0}), RewritesTo<PadAsConcat>("y = Concat<axis=1>(f32[2,1], x)"));
  for (const Ints& amounts : {Ints{1, 0, 2, 9}, Ints{0, -1, 1, 5}, Ints{3, 7, 0, -2}, Ints{0, -1, 0, -1}}) {
    CHECK_THAT(unary(Pad{}, {n, 4}, amounts, fill), KeepsNumbers<PadAsConcat>());
    for (const char* mode : {"edge", "reflect", "wrap"})
      CHECK_THAT(unary(Pad{.mode = mode}, {n, 4}, amounts), KeepsNumbers<PadAsGather>());
  }
  CHECK_THAT(unary(Pad{}, {3}, Ints{-5, 4}, fill), KeepsNumbers<PadAsConcat>());
  CHECK_THAT(node_of(Pad{}, 1, floats({20, 19}), longs({4})), KeepsNumbers<PadAsConcat>());
  CHECK_THAT(node_of(Pad{.mode = "reflect"}, 1, floats({20, 19}), longs({4})), KeepsNumbers<PadAsGather>());
  CHECK_THAT(unary(Pad{.mode = "edge"}, {2}, Ints{1, 1}), DoesNotFire<PadAsConcat>("does not fill"));
  CHECK_THAT(unary(Pad{}, {2}, Ints{1, 1}), DoesNotFire<PadAsGather>("fills with a constant"));

  CHECK_THAT(unary(CenterCropPad{}, {5, 2}, Ints{2, 5}), RewritesTo<CenterCropPadAsPad>("y = Pad(x, [-1,1,-2,2])"));
  CHECK_THAT(node_of(CenterCropPad{.axes = Ints{-2}}, 1, floats({n, 2}), Type(i32, {1})),
             KeepsNumbers<CenterCropPadAsPad>());

  CHECK_THAT(binary(Concat{.axis = 1}, {n, 2}, {n, 3}),
             RewritesTo<ConcatAsPads>("y = Add(Pad(x, [0,0,0,3], -0), Pad(u, [0,2,0,0], -0))"));
  CHECK_THAT(binary<boolean>(Concat{}, {2}, {3}), DoesNotFire<ConcatAsPads>("numbers"));
  CHECK_THAT(binary(Concat{}, {n}, {3}), DoesNotFire<ConcatAsPads>("no static size"));
}

TEST_CASE("masks") {
  const Dim n = sym("n"), m = sym("m");
  for (const std::int64_t upper : {0, 1}) {
    CHECK_THAT(node_of(Trilu{.upper = upper}, 1, floats({2, n, m}), longs({})), KeepsNumbers<TriluAsWhere>());
    CHECK_THAT(unary(Trilu{.upper = upper}, {3, 4}), KeepsNumbers<TriluAsWhere>());
    CHECK_THAT(unary(Trilu{.upper = upper}, {3, 4}, long_scalar(far)), KeepsNumbers<TriluAsWhere>());
  }
  CHECK_THAT(unary(EyeLike{.dtype = i32, .k = -1}, {n, m}), KeepsNumbers<EyeLikeAsEqual>());
  for (const std::int64_t axis : {0, 1, -1}) {
    CHECK_THAT(node_of(OneHot{.axis = axis}, 1, longs({n, 5}), long_scalar(3), floats({2})),
               KeepsNumbers<OneHotAsWhere>());
  }
  CHECK_THAT(node_of(OneHot{}, 1, floats({}), floats({1}), longs({2})), KeepsNumbers<OneHotAsWhere>());

  const Tensor half = Tensor::scalar(f16, 0.5);
  CHECK_THAT(node_of(Range{}, 1, half, Type(f16, {}), half), KeepsNumbers<RangeInStashType>());
  CHECK_THAT(node_of(Range{}, 1, floats({}), floats({}), floats({})), DoesNotFire<RangeInStashType>("own dtype"));
  for (const double delta : {1, 2, -3}) {
    const Type small(i16, {});
    CHECK_THAT(node_of(Range{}, 1, small, small, Tensor::scalar(i16, delta)), KeepsNumbers<RangeAsCumSum>());
    CHECK_THAT(node_of(Range{}, 1, small, small, Tensor::scalar(i16, delta)), KeepsNumbers<RangeAsNonZero>());
  }
  CHECK_THAT(node_of(Range{}, 1, floats({}), floats({}), floats({})), DoesNotFire<RangeAsCumSum>("drift"));
}

// Generated indices go down to -9, so the indexed axes are at least as long.
TEST_CASE("gathers") {
  const Dim n = sym("n"), m = sym("m");
  CHECK_THAT(node_of(GatherElements{}, 1, floats({9}), longs({n})),
             RewritesTo<GatherElementsAsGather>("y = Gather(a, b)"));
  CHECK_THAT(node_of(GatherElements{.axis = 1}, 1, floats({n, 9, 4}), Type(i32, {n, m, 3})),
             KeepsNumbers<GatherElementsAsGather>());
  CHECK_THAT(node_of(GatherElements{.axis = -1}, 1, floats({3, 9}), longs({1, 2})),
             KeepsNumbers<GatherElementsAsGather>());
  CHECK_THAT(node_of(GatherND{}, 1, floats({9, n}), longs({m, 1})),
             RewritesTo<GatherNDAsGather>("y = Gather(a, Gather<axis=1>(b, 0))"));
  CHECK_THAT(node_of(GatherND{}, 1, floats({9, 10, n}), longs({2})), KeepsNumbers<GatherNDAsGather>());
  CHECK_THAT(node_of(GatherND{.batch_dims = 2}, 1, floats({n, 2, 9, 10, 2}), longs({n, 2, m, 2})),
             KeepsNumbers<GatherNDAsGather>());
  CHECK_THAT(node_of(GatherND{.batch_dims = 1}, 1, floats({n, 9}), longs({n, 1})), KeepsNumbers<GatherNDAsGather>());
  CHECK_THAT(node_of(GatherND{}, 1, floats({9, 9}), longs({2, n})), DoesNotFire<GatherNDAsGather>("no static size"));
  CHECK_THAT(node_of(Compress{.axis = 1}, 1, floats({n, 7}), Type(boolean, {5})),
             RewritesTo<CompressAsGather>("y = Gather<axis=1>(a, Reshape(NonZero(b), [-1]))"));
  CHECK_THAT(node_of(Compress{}, 1, floats({2, 3}), Type(boolean, {6})), KeepsNumbers<CompressAsGather>());
  CHECK_THAT(node_of(ReverseSequence{}, 1, floats({4, n, m}), longs({n})), KeepsNumbers<ReverseSequenceAsGather>());
  CHECK_THAT(node_of(ReverseSequence{.batch_axis = 0, .time_axis = 1}, 1, floats({n, 3}), longs({n})),
             KeepsNumbers<ReverseSequenceAsGather>());

  for (const std::int64_t sorted : {0, 1}) {
    CHECK_THAT(node_of(Unique{.sorted = sorted}, 4, Type(i8, {n, 3})), KeepsNumbers<UniqueBySorting>());
    CHECK_THAT(node_of(Unique{.axis = 1, .sorted = sorted}, 4, Type(boolean, {3, 20})),
               KeepsNumbers<UniqueBySorting>());
    CHECK_THAT(node_of(Unique{.axis = 0, .sorted = sorted}, 1, floats({n, 2, 2})), KeepsNumbers<UniqueBySorting>());
  }
  CHECK_THAT(unary(Unique{.axis = 0}, {3, n}), DoesNotFire<UniqueBySorting>("static size"));
  CHECK_THAT(unary<DType::string>(Unique{}, {3}), DoesNotFire<UniqueBySorting>("cannot sort"));
}

TEST_CASE("scatters, where indices repeat") {
  const Dim n = sym("n"), m = sym("m");
  CHECK_THAT(node_of(Scatter{}, 1, floats({9}), longs({2}), floats({2})),
             RewritesTo<ScatterAsScatterElements>("y = ScatterElements(a, b, c)"));
  for (const char* reduction : {"none", "add", "mul", "max", "min"}) {
    CAPTURE(reduction);
    CHECK_THAT(node_of(ScatterElements{.axis = 1, .reduction = reduction}, 1, floats({n, 9, 3}), longs({n, m, 2}),
                       floats({n, m, 2})),
               KeepsNumbers<ScatterElementsAsScatterND>());
    for (const Graph<>& scatter :
         {node_of(ScatterND{reduction}, 1, floats({9, 10, m}), longs({n, 3, 2}), floats({n, 3, m})),
          node_of(ScatterND{reduction}, 1, floats({9}), longs({5, 1}), floats({5})),
          node_of(ScatterND{reduction}, 1, longs({9, 2}), longs({n, 1}), longs({n, 2}))}) {
      CHECK_THAT(scatter, KeepsNumbers<ScatterNDAsScatterElements>());
      CHECK_THAT(scatter, reduction == std::string("none") ? DoesNotFire<ScatterReductionBySorting>("no reduction")
                                                           : KeepsNumbers<ScatterReductionBySorting>());
      CHECK_THAT(scatter, reduction == std::string("none") ? KeepsNumbers<ScatterNDBySorting>()
                                                           : DoesNotFire<ScatterNDBySorting>("has a reduction"));
    }
  }
  const auto scatter = [](const char* reduction, const Dim& slices, const Dim& updates) {
    return node_of(ScatterND{reduction}, 1, floats({slices, sym("m")}), longs({updates, 1}),
                   floats({updates, sym("m")}));
  };
  CHECK_THAT(scatter("none", 9, 5), KeepsNumbers<ScatterNDByComparison>());
  CHECK_THAT(scatter("none", 9, 0), RewritesTo<ScatterNDByComparison>("y = a"));
  CHECK_THAT(scatter("add", 9, 5), DoesNotFire<ScatterNDByComparison>("reduction"));
  CHECK_THAT(scatter("none", 9, n), DoesNotFire<ScatterNDByComparison>("no static size"));
  CHECK_THAT(scatter("none", 9000, 9000), DoesNotFire<ScatterNDByComparison>("pairs to compare"));
  const Tensor tuples = Tensor::of(i64, {2, 2}, {0, -1, 1, 0});
  CHECK_THAT(
      node_of(ScatterND{}, 1, floats({2, 2}), tuples, floats({2})),
      RewritesTo<ScatterNDAsGather>("y = Reshape(Gather(Concat<axis=0>(Reshape(a, [4]), b), [0,4,5,3]), [2,2])"));
  CHECK_THAT(node_of(ScatterND{"add"}, 1, floats({2, 2}), tuples, floats({2})),
             DoesNotFire<ScatterNDAsGather>("reduction"));
  CHECK_THAT(node_of(ScatterND{}, 1, floats({n, 2}), tuples, floats({2})), DoesNotFire<ScatterNDAsGather>("dynamic"));
  CHECK_THAT(node_of(ScatterND{}, 1, floats({1, 2}), tuples, floats({2})),
             DoesNotFire<ScatterNDAsGather>("out of range"));

  CHECK_THAT(node_of(TensorScatter{}, 1, floats({n, 2, 6, m}), floats({n, 2, 3, m}), longs({n})),
             KeepsNumbers<TensorScatterAsScatterND>());
  CHECK_THAT(node_of(TensorScatter{.axis = 1, .mode = "circular"}, 1, floats({n, 3}), floats({n, 2}), longs({n})),
             KeepsNumbers<TensorScatterAsScatterND>());
  CHECK_THAT(binary(TensorScatter{}, {2, 4, 3}, {2, 1, 3}), KeepsNumbers<TensorScatterAsScatterND>());
  CHECK_THAT(binary(TensorScatter{}, {2, 3}, {2, 3}), DoesNotFire<TensorScatterAsScatterND>("the batch"));
}

TEST_CASE("the equation of an Einsum") {
  const opmap::EinsumEquation equation("i...j, jA", 2);
  CHECK(equation.inputs == opmap::Strings{"i.j", "jA"});
  CHECK(equation.output == ".Ai");
  CHECK(equation.sums_over('j'));
  Ints axes;
  for (const auto& use : equation.letter_uses()) axes.push_back(use.axis);
  CHECK(axes == Ints{0, -1, 0, 1});
  CHECK(opmap::EinsumEquation::axis_labels("i.j", 2) == Ints{'i', -2, -1, 'j'});
  for (const char* text : {"i,j", "i->j", "i->ii", "i..", "......", "i-", "i->i,", "i1"})
    CHECK_THROWS_AS(opmap::EinsumEquation(text, 1), opmap::Error);
}

TEST_CASE("Einsum") {
  const Dim n = sym("n"), m = sym("m");
  CHECK_THAT(binary(Einsum{"bik,bjk->bij"}, {n, 2, 3}, {n, m, 3}),
             RewritesTo<EinsumAsMatMul>("y = MatMul(x, Transpose<perm=[0,2,1]>(u))"));
  CHECK_THAT(binary(Einsum{"i,j"}, {n}, {m}), RewritesTo<EinsumAsMatMul>("y = Mul(Unsqueeze(x, [1]), u)"));
  const std::vector<std::pair<std::string, std::vector<opmap::Shape>>> cases{
      {"->", {{}}},
      {"ba", {{n, 3}}},
      {"ii", {{n, n}}},
      {"...ii ->...i", {{2, m, 3, 3}}},
      {"ijii->ji", {{3, n, 3, 3}}},
      {"i...j->j", {{2, n, 3, 2}}},
      {"i,i", {{n}, {n}}},
      {"ij,j", {{n, 3}, {3}}},
      {",ij->ji", {{}, {n, 2}}},
      {"ij,jk", {{2, 1}, {3, 2}}},
      {"ij,jk", {{2, n}, {1, 2}}},
      {"...ij,...jk", {{n, 1, 2, 3}, {4, 3, m}}},
      {"abcd,dbef->feca", {{n, 2, 3, m}, {m, 2, 2, 3}}},
      {"abx,ycb->ca", {{2, 3, n}, {2, m, 3}}},
      {"ij,jk,kl,il->j", {{2, n}, {n, 3}, {3, m}, {2, m}}},
      {"Zi,aai,i", {{2, 3}, {n, n, 3}, {3}}},
  };
  for (const auto& each : cases) {
    CAPTURE(each.first);
    // Integers are exact in any order, whereas infinities of both signs give NaN in only some.
    CHECK_THAT(built([&](GraphBuilder<>& b) {
                 Values inputs;
                 for (const opmap::Shape& shape : each.second)
                   inputs.push_back(b.input("x" + std::to_string(inputs.size()), i64, shape));
                 return b(Einsum{each.first}, inputs);
               }),
               KeepsNumbers<EinsumAsMatMul>());
  }
}

TEST_CASE("primitives by each other") {
  const Dim n = sym("n"), m = sym("m");
  for (const Ints& range :
       {Ints{1, 3, 1}, Ints{-2, far, 1}, Ints{4, 1, 1}, Ints{-9, 9, 2}, Ints{-1, -far, -1}, Ints{9, 0, -2}}) {
    CAPTURE(range);
    for (const Dim& size : {n, Dim(5)}) {
      const Graph<> slice = unary(Slice{}, {2, size}, Ints{range[0]}, Ints{range[1]}, Ints{-1}, Ints{range[2]});
      CHECK_THAT(slice, KeepsNumbers<SliceAsGather>());
      CHECK_THAT(slice, range[2] == 1 ? KeepsNumbers<SliceAsSplit>() : DoesNotFire<SliceAsSplit>("not 1"));
    }
  }
  CHECK_THAT(node_of(Slice{}, 1, floats({n, 7}), longs({2}), longs({2})), KeepsNumbers<SliceAsGather>());
  CHECK_THAT(unary(Slice{}, {4}, Ints{3}, Ints{far}, Ints{0}, Ints{-1}), DoesNotFire<SliceAsGather>("runtimes differ"));
  CHECK_THAT(node_of(Slice{}, 1, floats({4}), Ints{0}, Ints{4}, Ints{0}, longs({1})),
             DoesNotFire<SliceAsGather>("not a constant"));

  CHECK_THAT(unary(Gather{}, {4, n}, Ints{1, 2, 3, 0}),
             RewritesTo<GatherAsSlices>("y = Concat<axis=0>(Slice(x, [1], [4], [0]), Slice(x, [0], [1], [0]))"));
  CHECK_THAT(unary(Gather{}, {n, 2}, long_scalar(-1)), KeepsNumbers<GatherAsSlices>());
  CHECK_THAT(unary(Gather{.axis = 1}, {m, 4, 2}, Tensor::of(i32, {2, 2}, {-2, -1, 0, 0})),
             KeepsNumbers<GatherAsSlices>());
  CHECK_THAT(unary(Gather{}, {2}, Ints(65, 0)), DoesNotFire<GatherAsSlices>("64 runs"));
  CHECK_THAT(unary(Gather{}, {2}, Ints{}), DoesNotFire<GatherAsSlices>("no indices"));
  CHECK_THAT(unary(Gather{}, {2, 0}, Tensor::of(i64, {1, 1}, {0})), DoesNotFire<GatherAsSlices>("size is zero"));
  CHECK_THAT(node_of(Gather{}, 1, generate_tensor(f32, {9, 3}), longs({n, 2})),
             RewritesTo<GatherAsMatMul>("y = MatMul(OneHot(a, 9, f32[2]), f32[9,3])"));
  CHECK_THAT(node_of(Gather{}, 1, Tensor::of(f32, {2, 1}, {1, HUGE_VAL}), longs({2})),
             DoesNotFire<GatherAsMatMul>("not finite"));
  CHECK_THAT(node_of(Gather{.axis = 1}, 1, generate_tensor(f32, {9, 3}), longs({2})),
             DoesNotFire<GatherAsMatMul>("rows"));

  CHECK_THAT(unary(Expand{}, {3, 1}, Ints{2, 1, 4}), RewritesTo<ExpandAsTile>("y = Tile(Unsqueeze(x, [0]), [2,1,4])"));
  CHECK_THAT(unary(Expand{}, {3, 1}, Ints{3, 4}),
             RewritesTo<ExpandAsProduct>("y = Mul(x, ConstantOfShape<value=[1]>([1,4]))"));
  for (const Graph<>& expand : {unary(Expand{}, {n, 1}, Ints{2, 3}), unary<boolean>(Expand{}, {n, 2}, Ints{1}),
                                node_of(Expand{}, 1, floats({1, n}), longs({3}))}) {
    CHECK_THAT(expand, KeepsNumbers<ExpandAsTile>());
    CHECK_THAT(expand, KeepsNumbers<ExpandAsProduct>());
  }
  CHECK_THAT(unary<DType::string>(Expand{}, {1}, Ints{2}), DoesNotFire<ExpandAsProduct>("no arithmetic"));

  CHECK_THAT(unary(Reshape{}, {n, 1, 3}, Ints{0, 3, 1}),
             RewritesTo<ReshapeAsSqueezes>("y = Unsqueeze(Squeeze(x, [1]), [2])"));
  CHECK_THAT(unary(Reshape{}, {2, 3}, Ints{3, 2}), DoesNotFire<ReshapeAsSqueezes>("merges or splits"));
  CHECK_THAT(unary(Reshape{}, {n, 2, 3}, Ints{-1, 3}), RewritesTo<ReshapeAsFlatten>("y = Flatten<axis=2>(x)"));
  CHECK_THAT(unary(Reshape{}, {n, 2}, Ints{-1}), RewritesTo<ReshapeAsFlatten>("y = Squeeze(Flatten<axis=0>(x), [0])"));
  CHECK_THAT(unary(Reshape{}, {2, 3}, Ints{3, 2}), DoesNotFire<ReshapeAsFlatten>("does not merge"));
  CHECK_THAT(unary(Transpose{}, {n, 1}), RewritesTo<TransposeOfOnesAsReshape>("y = Reshape(x, [1,-1])"));
  CHECK_THAT(unary(Transpose{}, {n, 2}), DoesNotFire<TransposeOfOnesAsReshape>("order of the elements"));

  CHECK_THAT(binary(MatMul{}, {n, 3}, {3, m}), RewritesTo<MatMulAsGemm>("y = Gemm(x, u)"));
  CHECK_THAT(binary(MatMul{}, {n, 2, 3}, {3}), KeepsNumbers<MatMulAsGemm>());
  CHECK_THAT(binary(MatMul{}, {3}, {3, m}), KeepsNumbers<MatMulAsGemm>());
  CHECK_THAT(binary(MatMul{}, {2, 3, n, 4}, {2, 3, 4, m}), KeepsNumbers<MatMulAsGemm>());
  CHECK_THAT(binary(MatMul{}, {1, 2, 4}, {3, 4, 2}), DoesNotFire<MatMulAsGemm>("equal static sizes"));
  for (const std::int64_t form : {0, 1, 2, 3}) {
    CHECK_THAT(unary<i32>(CumSum{.exclusive = form % 2, .reverse = form / 2}, {n, 2, 3}, 0),
               KeepsNumbers<CumSumAsMatMul>());
  }
  CHECK_THAT(graph<boolean>({n}, [](GraphBuilder<>& b, Value x) { return b(CumSum{}, b(Cast{.to = f32}, x), 0); }),
             KeepsNumbers<CumSumAsMatMul>());
  CHECK_THAT(unary(CumSum{}, {4}, 0), DoesNotFire<CumSumAsMatMul>("infinity or NaN"));
  CHECK_THAT(unary<i32>(CumSum{}, {5000}, 0), KeepsNumbers<CumSumAsMatMul>());
  CHECK_THAT(unary<i32>(CumSum{.exclusive = 1, .reverse = 1}, {2, 7}, 1), KeepsNumbers<CumSumAsMatMul>());
}

}  // namespace
}  // namespace array_tests
