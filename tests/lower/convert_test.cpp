#include "opmap/lower/convert.hpp"

#include "opmap/eval/evaluate.hpp"
#include "opmap/graph/validate.hpp"
#include "opmap/lower/covers.hpp"
#include "opmap/targets/core.hpp"
#include "opmap/targets/onnx.hpp"
#include "opmap/verify/compare.hpp"
#include "support/graphs.hpp"

using namespace opmap::ops;
using opmap::convert;
using opmap::Decomposition;
using opmap::Mapping;

namespace toy {

struct Bounded {
  std::optional<float> low;
  float high = 0;
  static constexpr Schema schema{.domain = "toy", .name = "Bounded", .inputs = {"x"}, .outputs = {"y"}};
  static constexpr void attributes(auto visit) {
    visit("low", &Bounded::low);
    visit("high", &Bounded::high);
  }
};

struct Pool {
  std::array<int, 2> window{};
  static constexpr Schema schema{
      .domain = "toy", .name = "Pool", .inputs = {{"x", layout::nhwc}}, .outputs = {{"y", layout::nhwc}}};
  static constexpr void attributes(auto visit) { visit("window", &Pool::window); }
};

struct ViaTanh {
  using emits = OpSet<Mul, Tanh, Add>;
  static Replacement apply(Builder<emits>& b, Node<Sigmoid> n) {
    return b(Add{}, b(Mul{}, b(Tanh{}, b(Mul{}, n.input(0), 0.5)), 0.5), 0.5);
  }
};

struct ViaExp {
  using emits = OpSet<Mul, Exp, Add, Reciprocal>;
  static Replacement apply(Builder<emits>& b, Node<Sigmoid> n) {
    return b(Reciprocal{}, b(Add{}, b(Exp{}, b(Mul{}, n.input(0), -1)), 1));
  }
};

struct ViaLine {
  static constexpr auto accuracy = Accuracy::approximate;
  using emits = OpSet<Mul>;
  static Replacement apply(Builder<emits>& b, Node<Sigmoid> n) { return b(Mul{}, n.input(0), 0.25); }
};

struct FuseSwish {
  static constexpr auto pattern = is<Mul>(var<"x">, is<Sigmoid>(var<"x">));
  using emits = OpSet<Swish>;
  static Replacement apply(Builder<emits>& b, const auto& match) { return b(Swish{}, get<"x">(match)); }
};

/// Would leave the target.
struct AddAsSum {
  static constexpr auto pattern = is<Add>(var<"a">, var<"b">);
  using emits = OpSet<Sum>;
  static Replacement apply(Builder<emits>& b, const auto& match) { return b(Sum{}, get<"a">(match), get<"b">(match)); }
};

struct Device {
  using op_set = OpSet<Bounded, Pool, Transpose, Mul, Add, Tanh, Exp, Reciprocal, Swish, If, MatMul, Concat>;
  using fusions = Rules<FuseSwish>;
  using rules = Rules<AddAsSum>;
};

/// Sub and Add are each other's only route.
struct Circular {
  using op_set = OpSet<Neg>;
};

template <class From, class To>
struct ByNegation {
  using emits = OpSet<To, Neg>;
  static Replacement apply(Builder<emits>& b, Node<From> n) { return b(To{}, n.input(0), b(Neg{}, n.input(1))); }
};

}  // namespace toy

namespace opmap {
using toy::Bounded, toy::Device, toy::Pool;
// clang-format off
template <> struct Mapping<Clip, Device> : MapTo<Bounded, FromInput<"min", &Bounded::low>, FromInput<"max", &Bounded::high>> {};
template <> struct Mapping<MaxPool, Device>
    : MapTo<Pool, Rename<&MaxPool::kernel_shape, &Pool::window>, Require<&MaxPool::auto_pad, "NOTSET">, Default<&MaxPool::pads>,
            Default<&MaxPool::strides>, Default<&MaxPool::dilations>, Ignore<&MaxPool::ceil_mode>, Ignore<&MaxPool::storage_order>> {};
template <> struct Decomposition<Sigmoid, Device> : Routes<toy::ViaTanh, toy::ViaExp, toy::ViaLine> {};
template <> struct Support<Tanh, Device> { static constexpr double cost = 10; };
template <> struct Support<Exp, Device> { static constexpr auto limits = limit::dtypes({f32, f32}); };
template <> struct Support<Reciprocal, Device> { static constexpr auto limits = limit::dtypes({f32, f32}); };
template <> struct Support<Swish, Device> { static constexpr auto limits = limit::rank<"X">(0, 2); };
template <> struct Support<Pool, Device> { static constexpr auto limits = limit::range<&Pool::window>(1, 3); };
template <> struct Support<MatMul, Device> { static constexpr auto limits = limit::all(limit::constant<"B">, limit::static_shape<"Y">); };
template <> struct Support<Concat, Device> {
  static constexpr auto limits = limit::where("the axis is the first", [](Node<Concat> concat) { return concat->axis == 0; });
};
template <> struct Decomposition<Sub, toy::Circular> : toy::ByNegation<Sub, Add> {};
template <> struct Decomposition<Add, toy::Circular> : toy::ByNegation<Add, Sub> {};
// clang-format on
}  // namespace opmap

static_assert(opmap::valid<toy::Device> && opmap::valid<toy::Circular>);
static_assert(opmap::covers<toy::Device, Clip, MaxPool, Sigmoid, HardSigmoid, HardSwish, Neg>);
static_assert(opmap::covers<opmap::targets::Core, Gelu, LayerNormalization, Softmax, Mish, Gemm, Flatten>);
static_assert(!opmap::reaches<toy::Device, Softmax> && !opmap::reaches<toy::Circular, Sub>);

namespace {

/// The converted graph's structure, once its numbers are checked.
template <class Target = toy::Device>
std::string converted(const Graph<>& source, const opmap::ConvertOptions& options = {}) {
  const Graph<> result = convert<Target>(source, options).value();
  validate(result);
  CHECK_THAT(result, ComputesTheSameAs(source));
  return structure(result);
}

template <class Target = toy::Device>
std::string refusal(const Graph<>& source, const opmap::ConvertOptions& options = {}) {
  const auto conversion = convert<Target>(source, options);
  REQUIRE_FALSE(conversion);
  return conversion.report().refusals[0].text;
}

using MapClip = Mapping<Clip, toy::Device>;
using MapPool = Mapping<MaxPool, toy::Device>;

}  // namespace

TEST_CASE("a mapping turns constant inputs into attributes, or says why not") {
  CHECK(converted(unary(Clip{}, {8}, -1, 2)) == "y = Bounded<low=-1, high=2>(x)");
  CHECK(converted(unary(Clip{}, {8}, none, 2)) == "y = Bounded<high=2>(x)");
  CHECK_THAT(unary(Clip{}, {8}, 0), DoesNotFire<MapClip>("'max' must be a constant"));
  CHECK_THAT(binary(Clip{}, {8}, {}), DoesNotFire<MapClip>("'min' must be a constant"));
  CHECK_THAT(unary<f64>(Clip{}, {8}, 0.1, 2), DoesNotFire<MapClip>("would change"));
}

TEST_CASE("a mapping that is its op's only definition counts as unchecked") {
  const auto clip = unary(Clip{}, {8}, -1, 2);
  CHECK_THAT(rewrites_to<MapClip>(clip, "y = Bounded<low=-1, high=2>(x)").message, ContainsSubstring("unchecked"));
  CHECK_THAT(clip, RewritesTo<MapClip>("y = Bounded<low=-1, high=2>(x)", {.compare_numbers = false}));
  CHECK(convert<toy::Device>(clip).report().rewrites.at(0).unchecked);
  CHECK_FALSE(convert<toy::Device>(unary(Neg{}, {8})).report().rewrites.at(0).unchecked);
}

TEST_CASE("layout conversions are added around a mapped op, and cancel across elementwise ones") {
  const MaxPool pool{.kernel_shape = {2, 3}};
  const auto g = graph<f32>({1, 2, 6, 7}, [&](auto& b, auto x) { return b(pool, b(Tanh{}, b(pool, x))); });
  CHECK(converted(g) ==
        "y = Transpose<perm=[0,3,1,2]>(Pool<window=[2,3]>(Tanh(Pool<window=[2,3]>(Transpose<perm=[0,2,3,1]>(x)))))");
  CHECK_THAT(unary(MaxPool{.kernel_shape = {2}}, {1, 2, 6}), DoesNotFire<MapPool>("it has 1 values, not 2"));
  CHECK_THAT(unary(MaxPool{.kernel_shape = {2, 2}, .strides = Ints{2, 2}}, {1, 2, 6, 6}),
             DoesNotFire<MapPool>("strides must have its default, but is [2,2]"));
  CHECK_THAT(graph<f32>({1, 2, 6, 6}, [&](auto& b, auto x) { return b.outputs(2, pool, x); }),
             DoesNotFire<MapPool>("at most 1"));
}

TEST_CASE("the cheapest route that ends inside the target wins, and a refusal moves on") {
  CHECK(converted(unary(Sigmoid{}, {8})) == "y = Reciprocal(Add(Exp(Mul(x, -1)), 1))");
  CHECK(converted(unary<f64>(Sigmoid{}, {8})) == "y = Add(Mul(Tanh(Mul(x, 0.5)), 0.5), 0.5)");
  CHECK(converted(unary(Sigmoid{}, {8}), {.rules = {.skipped = {"ViaExp"}}}) ==
        "y = Add(Mul(Tanh(Mul(x, 0.5)), 0.5), 0.5)");
  CHECK(structure(convert<toy::Device>(unary(Sigmoid{}, {8}), {.rules = {.allowed = {"ViaLine"}}}).value()) ==
        "y = Mul(x, 0.25)");
  CHECK_THROWS_WITH(convert<toy::Device>(unary(Sigmoid{}, {8}), {.rules = {.skipped = {"ViaExq"}}}),
                    ContainsSubstring("there is no rule 'ViaExq'"));
}

TEST_CASE("routes that go in a circle end in a refusal") {
  CHECK_THAT(refusal<toy::Circular>(binary(Sub{}, {2}, {2})),
             ContainsSubstring("it needs Add") && ContainsSubstring("it needs Sub"));
}

TEST_CASE("a fusion commits only where the target takes its result") {
  const auto swish = [](const opmap::Shape& shape) {
    return graph<f32>(shape, [](auto& b, auto x) { return b(Mul{}, x, b(Sigmoid{}, x)); });
  };
  CHECK(converted(swish({2, 3})) == "y = Swish(x)");
  CHECK(converted(swish({2, 3, 4})) == "y = Mul(x, Reciprocal(Add(Exp(Mul(x, -1)), 1)))");
  CHECK(converted(swish({2, 3}), {.opset = 13}) == "y = Mul(x, Reciprocal(Add(Exp(Mul(x, -1)), 1)))");
}

TEST_CASE("limits word the refusal") {
  const auto limit_of = [](const Graph<>& source) {
    const auto conversion = convert<toy::Device>(source);
    const auto& obstacle = conversion.report().obstacles.at(0);
    return obstacle.limit + " | " + obstacle.found;
  };
  CHECK(limit_of(unary<f16>(Reciprocal{}, {2})) == "its dtypes must be [f32,f32] | [f16,f16]");
  CHECK(limit_of(binary(MatMul{}, {2, 2}, {2, 2})) == "'B' must be a constant | ");
  CHECK(limit_of(unary(MatMul{}, {sym("n"), 2}, generate_tensor(f32, {2, 2}))) ==
        "'Y' must have a static shape | f32[n,2]");
  CHECK(limit_of(binary(Concat{.axis = 1}, {2, 2}, {2, 2})) == "the target requires that the axis is the first | ");
  opmap::ConvertOptions in_one_step;
  in_one_step.rules.skipped = {"MaxPoolAsChain<2>", "MaxPoolAsChain<3>"};
  CHECK_THAT(refusal(unary(MaxPool{.kernel_shape = {4, 1}}, {1, 2, 6, 6}), in_one_step),
             ContainsSubstring("window must be from 1 to 3, but it has [4,1]"));
}

TEST_CASE("one message lists every node that cannot be converted, in subgraphs too") {
  const auto g = graph<f32>({2}, [](auto& b, auto x) {
    const Value waves = b(Sin{}, b(Sin{}, x));
    const auto yes = b.body([&](auto& inner) { return inner(Cos{}, waves); });
    return b(If{}, b.input("c", boolean, {}), yes, b.body([&](auto& inner) { return inner(Softmax{}, x); }));
  });
  CHECK_THROWS_WITH(convert<toy::Device>(g).value(),
                    ContainsSubstring("4 nodes cannot be converted for the target 'Device'") &&
                        ContainsSubstring("Sin 'Sin_0'") && ContainsSubstring("Sin 'Sin_1'") &&
                        ContainsSubstring("Cos 'Cos_3'") && ContainsSubstring("Softmax 'Softmax_4'") &&
                        ContainsSubstring("no Softmax, nor the ReduceMax that its decomposition needs"));
}

TEST_CASE("subgraphs are lowered, dead code is dropped, and the source stays as it was") {
  const auto g = graph<f32>({2}, [](auto& b, auto x) {
    b(Sin{}, x);
    const auto yes = b.body([&](auto& inner) { return inner(Neg{}, x); });
    return b(If{}, b.input("c", boolean, {}), yes, b.body([&](auto&) { return x; }));
  });
  CHECK(converted(g) == "y = If(c, {Mul(x, -1)}, {x})");
  CHECK(structure(g) == "y = If(c, {Neg(x)}, {x})");
}

TEST_CASE("every node knows its source nodes and rules, and the report every source node's fate") {
  const auto conversion = convert<toy::Device>(
      graph<f32>({2}, [](auto& b, auto x) { return b(HardSwish{}, b(Mul{}, x, b(Sigmoid{}, x))); }));
  const auto result = conversion.value();
  const auto nodes = result.nodes();
  CHECK(nodes[0].sources() == opmap::Strings{"Sigmoid_0", "Mul_1"});
  CHECK(nodes[0].rules() == opmap::Strings{"FuseSwish"});
  CHECK(nodes[3].label() == "toy::Bounded (from HardSwish 'HardSwish_2')");
  CHECK(nodes[3].rules() == opmap::Strings{"HardSwishByDefinition", "HardSigmoidAsClip", "ClipToBounded"});
  opmap::Strings fates;
  for (const auto& fate : conversion.report().fates) fates.push_back(fate.op + " " + fate.fate);
  CHECK(fates == opmap::Strings{"HardSwish decomposed", "Mul fused", "Sigmoid fused"});
}

TEST_CASE("an opset is a limit, and only what the user asks for is assumed") {
  using opmap::targets::Onnx;
  CHECK(converted<Onnx>(unary(Mish{}, {4}), {.opset = 18}) == "y = Mish(x)");
  CHECK(converted<Onnx>(unary(Mish{}, {4}), {.opset = 17}) == "y = Mul(x, Tanh(Softplus(x)))");
  const auto reshape = graph<f32>({sym("n")}, {sym("k"), sym("m")}, [](GraphBuilder<>& b, Value x, Value u) {
    return b(Reshape{.allowzero = 1}, x, b(opmap::ops::Shape{}, u));
  });
  CHECK(convert<opmap::targets::Core>(reshape, {.opset = 14}).report().assumptions.empty());
  const auto exact = convert<opmap::targets::Core>(reshape, {.opset = 13, .weighs_assumptions = true});
  CHECK(exact.report().assumptions.empty());
  CHECK_THAT(to_string(exact.report()), ContainsSubstring("--assume nonempty would save 4 nodes"));
  CHECK_THAT(
      to_string(convert<opmap::targets::Core>(reshape, {.opset = 13, .rules = {.assumed = {"nonempty"}}}).report()),
      ContainsSubstring("assumed: no layer gets an empty tensor, for Reshape"));
}

TEST_CASE("the standard targets keep, but never introduce, what ONNX Runtime cannot run") {
  using opmap::targets::Core;
  CHECK(converted<Core>(unary<i64>(Relu{}, {4})) == "y = Where(Less(x, 0), 0, x)");
  CHECK(converted<Core>(unary<f64>(Erf{}, {4})) == "y = Erf(x)");
  CHECK_THAT(refusal<Core>(unary<f64>(Tan{}, {4})), ContainsSubstring("it needs Cos ('input' cannot be f64"));
}

TEST_CASE("sizes are followed through floats where that is exact") {
  const auto padded = [](double stride) {
    return convert<opmap::targets::Onnx>(graph<f32>({sym("n")}, [=](auto& b, Value x) {
      const Value size = b(Cast{.to = f32}, b(opmap::ops::Shape{}, x));
      const Value missing = b(Sub{}, b(Mul{}, b(Ceil{}, b(Div{}, size, stride)), stride), size);
      const Value before = b(Floor{}, b(Mul{}, missing, 0.5));
      return b(Pad{}, x, b(Cast{.to = i64}, b(Concat{.axis = 0}, before, b(Sub{}, missing, before))));
    }));
  };
  const auto by_four = padded(4);
  const Graph<> result = by_four.value();
  const Dim length = result.outputs()[0].value.dim(0);
  for (std::int64_t n = 0; n < 10; ++n) CHECK(substitute(length, {{sym("n"), n}}).constant() == (n + 3) / 4 * 4);
  CHECK(by_four.report().assumptions.empty());
  CHECK(opmap::detail::newest_unnamed(padded(3).value().outputs()[0].value.dim(0)) > 0);
}

TEST_CASE("what folding finds out reaches the sizes behind a float") {
  const auto g = graph<f32>({sym("n")}, [](auto& b, Value x) {
    const Value sizes =
        b(Concat{.axis = 0}, b(Cast{.to = f32}, b(opmap::ops::Shape{}, x)), b(Sqrt{}, Tensor::of(f32, {1}, {4})));
    return b(ConstantOfShape{}, b(Cast{.to = i64}, sizes));
  });
  const Graph<> result = convert<opmap::targets::Onnx>(g).value();
  CHECK(to_string(result.outputs()[0].value.type()) == "f32[n,2]");
}

TEST_CASE("a node that lowering leaves dead is not refused") {
  const auto g = graph<f32>({4}, [](auto& b, auto x) { return b(CastLike{}, x, b(Cast{.to = f64}, b(Sinh{}, x))); });
  CHECK(converted<opmap::targets::Core>(g) == "y = Cast<to=f64>(x)");
}

TEST_CASE("a lowered Softplus keeps its negative tail") {
  const auto g = graph<f32>({2}, [](auto& b, auto x) { return b(Log{}, b(Softplus{}, x)); });
  const Tensor x = Tensor::of(f32, {2}, {-20, -15});
  CHECK(compare(evaluate(convert<opmap::targets::Core>(g).value(), {x})[0], x).relative < 1e-6);
}

TEST_CASE("a skipped rule does not run for the routes either") {
  const auto g = unary(Gemm{.transB = 1}, {2, 3}, generate_tensor(f32, {4, 3}));
  CHECK(converted(g) == "y = MatMul(x, f32[3,4])");
  CHECK(converted<opmap::targets::Core>(g, {.rules = {.skipped = {"FoldConstants"}}}) ==
        "y = MatMul(x, Transpose(f32[4,3]))");
}

TEST_CASE("a constant that is too large to fold is folded after all where the target lacks its op") {
  const auto g = graph([](auto& b) { return b(Tile{}, Tensor::of(f32, {1}, {2}), Ints{1 << 17}); });
  CHECK(convert<opmap::targets::Onnx>(g).value().nodes().size() == 1);
  const opmap::ConvertOptions without_routes{.rules = {.skipped = {"TileAsExpand", "TileAsConcat"}}};
  CHECK(structure(convert<opmap::targets::Core>(g, without_routes).value()) == "y = f32[131072]");
}

TEST_CASE("a conversion tells its passes, and can be cancelled") {
  const auto g = graph<f32>({2}, [](auto& b, auto x) { return b(Softplus{}, x); });
  opmap::Strings stages;
  const auto until_legalize = [&](std::string_view stage) { return stages.emplace_back(stage) != "legalize"; };
  CHECK_THROWS_AS(convert<opmap::targets::Core>(g, {.progress = until_legalize}), opmap::Cancelled);
  stages.erase(std::unique(stages.begin(), stages.end()), stages.end());
  CHECK(stages == opmap::Strings{"bind", "simplify", "fuse", "quantize", "legalize"});
  CHECK(convert<opmap::targets::Core>(g));
}
