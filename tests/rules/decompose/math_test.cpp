#include "opmap/rules/decompose/array_decompositions.hpp"
#include "opmap/rules/decompose/math_decompositions.hpp"
#include "opmap/rules/decompose/network_decompositions.hpp"
#include "support/graphs.hpp"

using namespace opmap::ops;
using namespace opmap::rules;

TEST_CASE("activations") {
  const opmap::Shape any{sym("n"), 16};
  CHECK_THAT(unary(Relu{}, any), RewritesTo<ReluAsMax>("y = Max(x, 0)"));
  CHECK_THAT(unary(LeakyRelu{.alpha = 2}, any), RewritesTo<LeakyReluAsWhere>("y = Where(Less(x, 0), Mul(x, 2), x)"));
  CHECK_THAT(unary(Clip{}, any, 2, 1), RewritesTo<ClipAsMaxMin>("y = Min(Max(x, 2), 1)"));
  CHECK_THAT(unary<i32>(Clip{}, any, none, 1), RewritesTo<ClipAsMaxMin>("y = Min(x, 1)"));
  CHECK_THAT(unary(Clip{}, {}, Tensor::of(f32, {1}, {0})), DoesNotFire<ClipAsMaxMin>("raise the rank"));
  CHECK_THAT(unary(Sigmoid{}, any), RewritesTo<SigmoidViaExp>("y = Div(1, Add(Exp(Neg(x)), 1))"));
  CHECK_THAT(unary(HardSigmoid{}, any), RewritesTo<HardSigmoidAsClip>("y = Clip(Add(Mul(x, 0.2), 0.5), 0, 1)"));
  CHECK_THAT(unary(HardSwish{}, any),
             RewritesTo<HardSwishByDefinition>("y = Mul(x, HardSigmoid<alpha=0.16666667>(x))"));
  CHECK_THAT(unary(Swish{}, any), RewritesTo<SwishByDefinition>("y = Mul(x, Sigmoid(x))"));
  CHECK_THAT(unary(Swish{.alpha = 2}, any), RewritesTo<SwishByDefinition>("y = Mul(x, Sigmoid(Mul(x, 2)))"));
  CHECK_THAT(unary(Softplus{}, any),
             RewritesTo<SoftplusViaLog>("t0 = Exp(Neg(Abs(x))); t1 = Add(t0, 1);"
                                        "y = Add(Relu(x), Add(Log(t1), Div(Sub(t0, Sub(t1, 1)), t1)))"));
  CHECK_THAT(unary(Clip{}, any, 0), RewritesTo<ClipAsMaxMin>("y = Min(Max(x, 0), 3.4028235e+38)"));
  CHECK_THAT(unary(Mish{}, any), RewritesTo<MishByDefinition>("y = Mul(x, Tanh(Softplus(x)))"));

  const auto erf = unary(Gelu{}, any);
  const auto tanh = unary(Gelu{.approximate = "tanh"}, any);
  CHECK_THAT(erf, RewritesTo<GeluViaErf>("y = Mul(Mul(x, 0.5), Add(Erf(Mul(x, 0.70710677)), 1))"));
  CHECK_THAT(tanh, RewritesTo<GeluViaTanh>(
                       "y = Mul(Mul(x, 0.5), Add(Tanh(Mul(x, Add(Mul(Mul(x, x), 0.035677407), 0.7978846))), 1))"));
  CHECK_THAT(erf, DoesNotFire<GeluViaTanh>("erf form"));
  CHECK_THAT(tanh, DoesNotFire<GeluViaErf>("tanh form"));
}

TEST_CASE("arithmetic") {
  CHECK_THAT(graph<f32>({4}, [](GraphBuilder<>& b, Value x) { return x / cos(b.term(x)); }),
             DoesNotFire<CosViaSin>("loses digits"));
  CHECK_THAT(graph<f32>({4}, [](GraphBuilder<>& b, Value x) { return log(sigmoid(b.term(x)) * 2); }),
             DoesNotFire<SigmoidViaTanh>("loses digits"));
  CHECK_THAT(unary(Neg{}, {16}), RewritesTo<NegAsMul>("y = Mul(x, -1)"));
  CHECK_THAT(unary(Reciprocal{}, {16}), RewritesTo<ReciprocalAsDiv>("y = Div(1, x)"));
  CHECK_THAT(unary(CastLike{}, {16}, Tensor::scalar(f16, 0)), RewritesTo<CastLikeAsCast>("y = Cast<to=f16>(x)"));
  CHECK_THAT(binary(CastLike{}, {16}, {}), RewritesTo<CastLikeAsCast>("y = x"));
  CHECK_THAT(binary(Gemm{.transB = 1}, {sym("n"), 3}, {4, 3}), RewritesTo<GemmAsMatMul>("y = MatMul(x, Transpose(u))"));
  CHECK_THAT(
      unary(Gemm{.alpha = 2, .beta = 3, .transA = 1}, {3, 2}, generate_tensor(f32, {3, 4}), generate_tensor(f32, {4})),
      RewritesTo<GemmAsMatMul>("y = Add(Mul(MatMul(Transpose(x), f32[3,4]), 2), Mul(f32[4], 3))"));
  CHECK_THAT(binary<f16>(Gemm{.alpha = 0.0625F}, {4, 8}, {8, 4}),
             RewritesTo<GemmAsMatMul>("y = Cast<to=f16>(Mul(MatMul(Cast<to=f32>(x), Cast<to=f32>(u)), 0.0625))"));
  CHECK_THAT(binary<i32>(Gemm{.alpha = 0.5F}, {2, 2}, {2, 2}), DoesNotFire<GemmAsMatMul>("0.5 does not fit i32"));
}

TEST_CASE("DivViaFloats is exact over all of i64") {
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  Ints edges{-most - 1};
  for (const std::int64_t n : Ints{1, 2, 3, 7, 16777217, 4294967297, most / 3, (most / 2) + 1, most - 1, most})
    edges.insert(edges.end(), {n, -n});
  Ints dividends, divisors, quotients;
  for (const std::int64_t x : opmap::lists::joined(edges, Ints{0})) {
    for (const std::int64_t y : edges) {
      if (x == -most - 1 && y == -1) continue;
      dividends.push_back(x);
      divisors.push_back(y);
      quotients.push_back(x / y);
    }
  }
  const Graph<> steps = rewritten<DivViaFloats>(binary<i64>(Div{}, {sym("n")}, {sym("n")}));
  CHECK(opmap::evaluate(steps, {Tensor::list(dividends), Tensor::list(divisors)})[0] == Tensor::list(quotients));
}

TEST_CASE("comparisons keep what NaN gives") {
  CHECK_THAT(binary(Greater{}, {4, 8}, {8}), RewritesTo<GreaterAsLess>("y = Less(u, x)"));
  CHECK_THAT(binary(GreaterOrEqual{}, {4, 8}, {8}), RewritesTo<GreaterOrEqualAsLessOrEqual>("y = LessOrEqual(u, x)"));
  CHECK_THAT(binary(LessOrEqual{}, {4, 8}, {8}), RewritesTo<LessOrEqualViaLess>("y = Or(Less(x, u), Equal(x, u))"));
  CHECK_THAT(binary<i64>(LessOrEqual{}, {4, 8}, {8}), RewritesTo<LessOrEqualViaLess>("y = Not(Less(u, x))"));
  CHECK_THAT(binary<boolean>(Or{}, {4, 8}, {8}), RewritesTo<OrViaAnd>("y = Not(And(Not(x), Not(u)))"));
  CHECK_THAT(binary<i64>(Max{}, {4, 8}, {8}), RewritesTo<ExtremeAsWhere<Max>>("y = Where(Less(x, u), u, x)"));
  CHECK_THAT(unary(Min{}, {32}, 2), RewritesTo<ExtremeAsWhere<Min>>("y = Where(Less(2, x), 2, x)"));
  CHECK_THAT(unary(Min{}, {32}, 2, 1), RewritesTo<ExtremeInPairs<Min>>("y = Min(Min(x, 2), 1)"));
  CHECK_THAT(binary(Max{}, {8}, {8}), DoesNotFire<ExtremeAsWhere<Max>>("lose NaN"));
  CHECK_THAT(unary(IsNaN{}, {32}), RewritesTo<IsNaNViaEqual>("y = Not(Equal(x, x))"));
}

TEST_CASE("reductions") {
  CHECK_THAT(unary(ReduceMean{}, {sym("n"), 4}, Ints{-1}),
             RewritesTo<ReduceMeanViaSum>("y = Div(ReduceSum(x, [1]), 4)"));
  CHECK_THAT(unary(ReduceMean{.keepdims = 0}, {sym("n"), 4}),
             RewritesTo<ReduceMeanViaSum>(
                 "y = Div(ReduceSum<keepdims=0>(x, [0,1]), Cast<to=f32>(Mul(Gather(Shape(x), 0), 4)))"));
  CHECK_THAT(unary<f16>(ReduceMean{}, {1000}),
             RewritesTo<ReduceMeanViaSum>("y = Cast<to=f16>(Div(ReduceSum(Cast<to=f32>(x), [0]), 1000))"));
  CHECK_THAT(unary(ReduceMean{.noop_with_empty_axes = 1}, {4}), RewritesTo<ReduceMeanViaSum>("y = x"));
  CHECK_THAT(unary<u64>(ReduceMean{}, {4}), DoesNotFire<ReduceMeanViaSum>("may overflow"));
  CHECK_THAT(unary(GlobalAveragePool{}, {2, 3, sym("h"), 4}),
             RewritesTo<GlobalAveragePoolAsMean>("y = ReduceMean(x, [2,3])"));
  CHECK_THAT(unary(Softmax{.axis = 0}, {4, sym("n")}),
             RewritesTo<SoftmaxViaExp>("t0 = Exp(Sub(x, ReduceMax(x, [0]))); y = Div(t0, ReduceSum(t0, [0]))"));
  CHECK_THAT(
      unary(LogSoftmax{}, {sym("n"), 4}),
      RewritesTo<LogSoftmaxViaExp>("t0 = Sub(x, ReduceMax(x, [1])); t1 = Exp(t0); t2 = Floor(t1);"
                                   "t3 = Add(ReduceSum(Sub(t1, t2), [1]), Sub(ReduceSum(t2, [1]), 1)); t4 = Add(t3, 1);"
                                   "y = Sub(t0, Add(Log(t4), Div(Sub(t3, Sub(t4, 1)), t4)))"));
}

TEST_CASE("normalizations") {
  const Tensor list = generate_tensor(f32, {3});
  const Tensor variance = Tensor::of(f32, {3}, {0.5, 1, 2});
  CHECK_THAT(unary(BatchNormalization{}, {sym("n"), 3}, list, variance, list, variance),
             RewritesTo<BatchNormAsAffine>("y = Add(Mul(Sub(x, f32[3]), f32[3]), f32[3])"));
  CHECK_THAT(unary(BatchNormalization{}, {2, 3, 3}, list, variance, list, variance),
             RewritesTo<BatchNormAsAffine>("y = Add(Mul(Sub(x, f32[3,1]), f32[3,1]), f32[3,1])"));
  CHECK_THAT(graph<f32>({2, 3},
                        [&](auto& b, auto x) {
                          return b.outputs(3, BatchNormalization{.training_mode = 1}, x, list, list, list, variance)[0];
                        }),
             DoesNotFire<BatchNormAsAffine>("training mode"));
  CHECK_THAT(
      graph<f32>({sym("n"), 3}, [&](auto& b, auto x) { return b.outputs(3, LayerNormalization{}, x, list, variance); }),
      RewritesTo<LayerNormByDefinition>(
          "t0 = ReduceMean(x, [1]); t1 = Sub(x, t0); t2 = Sqrt(Add(ReduceMean(Mul(t1, t1), [1]), 1e-05));"
          "y0 = Add(Mul(Div(t1, t2), f32[3]), f32[3]); y1 = t0; y2 = Div(1, t2)"));
}

TEST_CASE("reshapes get a constant target only where it holds for empty tensors too") {
  const Dim n = sym("n"), m = sym("m");
  CHECK_THAT(unary(Flatten{}, {n, 3, 2}), RewritesTo<FlattenAsReshape>("y = Reshape(x, [0,6])"));
  CHECK_THAT(unary(Flatten{.axis = -1}, {n, m, 2}), RewritesTo<FlattenAsReshape>("y = Reshape(x, [-1,2])"));
  CHECK_THAT(
      unary(Flatten{}, {n, m, 2}),
      RewritesTo<FlattenAsReshape>(
          "t0 = Shape(x); y = Reshape<allowzero=1>(x, Concat<axis=0>(Gather(t0, [0]), Mul(Gather(t0, [1]), 2)))"));
  CHECK_THAT(unary(Unsqueeze{}, {n}, Ints{-1, 0}), RewritesTo<UnsqueezeAsReshape>("y = Reshape(x, [1,-1,1])"));
  CHECK_THAT(unary(Unsqueeze{}, {2, 0}, Ints{0}), RewritesTo<UnsqueezeAsReshape>("y = Reshape(x, [1,2,-1])"));
  CHECK_THAT(binary<i64>(Unsqueeze{}, {2}, {1}), DoesNotFire<UnsqueezeAsReshape>("'u' is not a constant"));
  CHECK_THAT(unary(Squeeze{}, {1, n, 1}, Ints{-1}), RewritesTo<SqueezeAsReshape>("y = Reshape(x, [1,0])"));
  CHECK_THAT(unary(Squeeze{}, {1, 3, 1}), RewritesTo<SqueezeAsReshape>("y = Reshape(x, [3])"));
  CHECK_THAT(unary(Squeeze{}, {1, n}), DoesNotFire<SqueezeAsReshape>("depends on the sizes"));
  CHECK_THAT(unary(Squeeze{}, {1, 3}, Ints{}), DoesNotFire<SqueezeAsReshape>("empty list"));

  CHECK_THAT(unary(Reshape{.allowzero = 1}, {2, 3}, Ints{3, -1}),
             RewritesTo<ReshapeWithoutAllowZero>("y = Reshape(x, [3,-1])"));
  CHECK_THAT(unary(Reshape{.allowzero = 1}, {2, 0}, Ints{0, 2}),
             DoesNotFire<ReshapeWithoutAllowZero>("a size is zero"));
  CHECK_THAT(unary(Reshape{}, {2, 3}, Ints{6}), DoesNotFire<ReshapeWithoutAllowZero>("does not use allowzero"));
  CHECK_THAT(unary<i64>(ConstantOfShape{.value = Tensor::of(i32, {1}, {7})}, {2}),
             RewritesTo<ConstantOfShapeAsExpand>("y = Expand(7, x)"));
  CHECK_THAT(unary<i64>(ConstantOfShape{}, {0}), RewritesTo<ConstantOfShapeAsExpand>("y = Expand(0, x)"));
  CHECK_THAT(unary(Identity{}, {2}), RewritesTo<IdentityAsNothing>("y = x"));
}
