// The guarantees that hold for every rule, whatever its author does.

#include "opmap/core/parse_dim.hpp"
#include "opmap/rewrite/interface.hpp"
#include "opmap/verify/compare.hpp"
#include "support/graphs.hpp"

using namespace opmap::ops;

namespace {

template <auto Make, class Ops = opmap::AnyOp>
struct OnRelu {
  static constexpr auto pattern = is<Relu, "relu">(var<"x">);
  using emits = Ops;
  static Replacement apply(Builder<emits>& b, const auto& match) { return Make(b, get<"relu">(match)); }
};

Replacement other_dtype(Builder<opmap::AnyOp>& b, Node<Relu> n) { return b(Cast{.to = f16}, n.input(0)); }
Replacement other_shape(Builder<opmap::AnyOp>& b, Node<Relu> n) { return b(Transpose{}, n.input(0)); }
Replacement broken_node(Builder<opmap::AnyOp>& b, Node<Relu> n) {
  return b(MatMul{}, b(Neg{}, n.input(0)), n.input(0));
}
Replacement own_result(Builder<opmap::AnyOp>& b, Node<Relu> n) { return b(Abs{}, n.output()); }
Replacement itself(Builder<opmap::AnyOp>& b, Node<Relu> n) { return b(Relu{}, n.input(0)); }
Replacement wrong_numbers(Builder<opmap::AnyOp>& b, Node<Relu> n) { return b(Abs{}, n.input(0)); }
Replacement loses_nan(Builder<opmap::AnyOp>& b, Node<Relu> n) {
  return b(Where{}, b(Greater{}, n.input(0), 0), n.input(0), 0);
}

/// x / 2 * gate(x), in any grouping
struct HalfGate {
  static constexpr auto pattern = is<Mul>(is<Mul>(var<"x">, scalar(0.1)), is<Sigmoid>(var<"x">));
  using emits = OpSet<Swish, Mul>;
  static Replacement apply(Builder<emits>& b, const auto& match) { return b(Mul{}, b(Swish{}, get<"x">(match)), 0.1); }
};

struct LogOfSoftmax {
  static constexpr auto pattern = is<Log>(is<Softmax>(var<"x">));
  using emits = OpSet<LogSoftmax, Exp, Log>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    return b(Log{}, b(Exp{}, b(LogSoftmax{}, get<"x">(match))));
  }
};

struct DropBareClip {
  static constexpr auto pattern = is<Clip>(var<"x">);
  using emits = OpSet<>;
  static Replacement apply(Builder<emits>&, const auto& match) { return get<"x">(match); }
};

struct ClipOnce {
  static constexpr auto low = maybe(var<"low">);
  static constexpr auto pattern = is<Clip>(is<Clip>(var<"x">, low), low);
  using emits = OpSet<Clip>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    return b(Clip{}, get<"x">(match), get<"low">(match));
  }
};

struct DoubleNegation {
  static constexpr auto pattern = is<Neg>(shared(is<Neg>(var<"x">)));
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<>;
  static Replacement apply(Builder<emits>&, const auto& match) { return get<"x">(match); }
};

/// Its guard takes only the second order of the operands.
struct MatrixFirst {
  static constexpr auto pattern = is<Add>(var<"a">, var<"b">);
  using emits = OpSet<Sum>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    if (get<"a">(match).rank() != 2) return refuse("a is no matrix");
    return b(Sum{}, get<"a">(match), get<"b">(match));
  }
};

template <bool Captures>
struct UnitPool {
  static constexpr auto pattern = [] {
    if constexpr (Captures)
      return is<MaxPool, "pool">(var<"x">);
    else
      return is<MaxPool>(var<"x">);
  }();
  using emits = OpSet<>;
  static Replacement apply(Builder<emits>&, const auto& match) { return get<"x">(match); }
};

}  // namespace

TEST_CASE("a replacement that does not fit is dropped whole") {
  const auto g = unary(Relu{}, {2, 3});
  CHECK_THAT(g, DoesNotFire<OnRelu<other_dtype>>("it gives f16[2,3] for f32[2,3]"));
  CHECK_THAT(g, DoesNotFire<OnRelu<other_shape>>("it gives f32[3,2] for f32[2,3]"));
  CHECK_THAT(g, DoesNotFire<OnRelu<broken_node>>("MatMul"));
  CHECK_THAT(g, DoesNotFire<OnRelu<own_result>>("not computed before the node that it replaces"));
  CHECK_THAT(rewrites_to<OnRelu<broken_node>>(g, "").message, !ContainsSubstring("Neg"));
}

TEST_CASE("a rule that never settles is stopped, and named") {
  CHECK_THAT(rewrites_to<OnRelu<itself>>(unary(Relu{}, {2}), "y = Relu(x)").message,
             ContainsSubstring("without settling; the last rule to fire was OnRelu"));
}

TEST_CASE("the kit reports a wrong structure, wrong numbers and boundary faults, with both graphs") {
  const auto g = unary(Relu{}, {4, 8});
  CHECK_THAT(rewrites_to<OnRelu<wrong_numbers>>(g, "y = Neg(x)").message,
             ContainsSubstring("the result is y = Abs(x)"));
  const Verdict wrong = rewrites_to<OnRelu<wrong_numbers>>(g, "y = Abs(x)");
  CHECK_FALSE(wrong);
  CHECK_THAT(wrong.message, ContainsSubstring("on random inputs") && ContainsSubstring("element [") &&
                                ContainsSubstring("= Relu(x)") && ContainsSubstring("= Abs(x)"));
  CHECK_THAT(rewrites_to<OnRelu<loses_nan>>(g, "y = Where(Greater(x, 0), x, 0)").message,
             ContainsSubstring("on NaN inputs"));
  CHECK_THAT(does_not_fire<OnRelu<wrong_numbers>>(g, "").message, ContainsSubstring("the rule fired"));
  CHECK_THAT(does_not_fire<OnRelu<other_dtype>>(g, "axis").message, ContainsSubstring("another reason"));
}

TEST_CASE("products match in every order and grouping") {
  std::array<std::size_t, 3> order{0, 1, 2};
  do {
    for (const bool left : {true, false}) {
      const auto g = graph<f32>({2, 3}, [&](auto& b, auto x) {
        const Values all{x, b.constant(Tensor::scalar(f32, 0.1)), b(Sigmoid{}, x)};
        const Value p = all[order[0]], q = all[order[1]], r = all[order[2]];
        return left ? b(Mul{}, b(Mul{}, p, q), r) : b(Mul{}, p, b(Mul{}, q, r));
      });
      CHECK_THAT(g, RewritesTo<HalfGate>("y = Mul(Swish(x), 0.1)"));
    }
  } while (std::next_permutation(order.begin(), order.end()));
}

TEST_CASE("constants compare at the precision of their dtype, and may not raise the rank") {
  const auto gated = [](const Tensor& factor) {
    return graph([&](auto& b) {
      const Value x = b.input("x", factor.dtype(), {3});
      return b(Mul{}, b(Mul{}, x, factor), b(Sigmoid{}, x));
    });
  };
  CHECK_THAT(gated(Tensor::scalar(f16, 0.1)), RewritesTo<HalfGate>("y = Mul(Swish(x), 0.099975586)"));
  CHECK_THAT(gated(Tensor::of(f32, {1}, {0.1})), RewritesTo<HalfGate>("y = Mul(Swish(x), 0.1)"));
  CHECK_THAT(gated(Tensor::scalar(f32, 0.099975586)), DoesNotFire<HalfGate>("is not 0.1"));
  CHECK_THAT(gated(Tensor::of(f32, {1, 1}, {0.1})), DoesNotFire<HalfGate>("may raise the rank"));
  CHECK_THAT(gated(Tensor::of(f32, {3}, {0.1, 0.1, 0.1})), DoesNotFire<HalfGate>("is not the scalar"));
}

TEST_CASE("a match is closed, in any spelling") {
  const auto log_of = [](std::int64_t axis) {
    return graph<f32>({2, 3}, [=](auto& b, auto x) { return b(Log{}, b(Softmax{.axis = axis}, x)); });
  };
  CHECK_THAT(log_of(-1), RewritesTo<LogOfSoftmax>("y = Log(Exp(LogSoftmax(x)))"));
  CHECK_THAT(log_of(1), RewritesTo<LogOfSoftmax>("y = Log(Exp(LogSoftmax(x)))"));
  CHECK_THAT(log_of(0), DoesNotFire<LogOfSoftmax>("has axis=0"));
  CHECK_THAT(unary(Clip{}, {3}, none, 6), DoesNotFire<DropBareClip>("has more inputs"));

  const auto pool =
      graph<f32>({1, 1, 3}, [](auto& b, auto x) { return b.outputs(2, MaxPool{.kernel_shape = {1}}, x); });
  CHECK_THAT(pool, DoesNotFire<UnitPool<false>>("has more outputs"));
  CHECK_THAT(pool, DoesNotFire<UnitPool<true>>("no value for output 1, which is used"));
}

TEST_CASE("a name that stands twice is omitted in both places or in neither") {
  const auto clips = [](bool inner, bool outer) {
    return graph<f32>({3}, {}, [=](auto& b, Value x, Value u) {
      return b(Clip{}, b(Clip{}, x, inner ? u : none), outer ? u : none);
    });
  };
  CHECK_THAT(clips(true, true), RewritesTo<ClipOnce>("y = Clip(x, u)"));
  CHECK_THAT(clips(false, false), RewritesTo<ClipOnce>("y = Clip(x)"));
  CHECK_THAT(clips(true, false), DoesNotFire<ClipOnce>("two different things"));
  CHECK_THAT(clips(false, true), DoesNotFire<ClipOnce>("two different things"));
}

TEST_CASE("the kit tries negative integers") {
  CHECK_THAT(rewrites_to<OnRelu<wrong_numbers>>(unary<i32>(Relu{}, {4}), "y = Abs(x)").message,
             ContainsSubstring("on negative inputs"));
}

TEST_CASE("a value that is used elsewhere stays alive") {
  const auto twice = [](auto inner, auto outer) {
    return graph<f32>({3}, [=](auto& b, auto x) {
      const Value middle = b(inner, x);
      return Values{b(outer, middle), middle};
    });
  };
  CHECK_THAT(twice(Neg{}, Neg{}), RewritesTo<DoubleNegation>("y0 = x; y1 = Neg(x)"));
  CHECK_THAT(twice(Softmax{}, Log{}), DoesNotFire<LogOfSoftmax>("is also used elsewhere"));
}

TEST_CASE("a guard's refusal makes the matcher try the other operand order") {
  CHECK_THAT(binary(Add{}, {3}, {2, 3}), RewritesTo<MatrixFirst>("y = Sum(u, x)"));
  CHECK_THAT(binary(Add{}, {3}, {3}), DoesNotFire<MatrixFirst>("a is no matrix"));
}

TEST_CASE("rules reach into subgraphs, and a capture that they free is let go") {
  const auto g = graph([](auto& b) {
    const Value x = b.input("x", f32, {3});
    const Value c = b.input("c", boolean, {});
    const auto yes = b.body([&](auto& inner) { return inner(Neg{}, inner(Neg{}, x)); });
    return b(If{}, c, yes, b.body([&](auto& inner) { return inner(Abs{}, x); }));
  });
  CHECK_THAT(g, RewritesTo<DoubleNegation>("y = If(c, {x}, {Abs(x)})"));
}

TEST_CASE("dimensions can be fixed, renamed and tied") {
  const auto g = graph<f32>({sym("past"), sym("n")}, {sym("total"), sym("n")},
                            [](auto& b, auto x, auto u) { return b(Concat{.axis = 0}, x, u); });
  const auto output = [](const Graph<>& changed) { return to_string(changed.outputs()[0].value.type()); };
  CHECK(output(with_dim(with_dim(g, "total", opmap::parse_dim("past*2")), "past", 3)) == "f32[9,n]");
  CHECK(to_string(with_input_shape(g, "x", {2, 5}).inputs()[1].type()) == "f32[total,5]");
  CHECK(to_string(g.inputs()[0].type()) == "f32[past,n]");
  CHECK_THROWS_WITH(with_dim(g, "batch", 1),
                    ContainsSubstring("no input has the dimension 'batch'; they have past, n, total"));
  CHECK_THROWS_WITH(with_dim(g, "total", opmap::parse_dim("past+seq")), ContainsSubstring("'seq'"));
  CHECK_THROWS_WITH(with_dim(g, "n", -1), ContainsSubstring("cannot have the shape"));
  CHECK_THROWS_WITH(with_input_shape(g, "x", {2}), ContainsSubstring("cannot become [2]"));
  CHECK_THROWS_WITH(with_input_shape(with_dim(g, "n", 4), "x", {2, 5}),
                    ContainsSubstring("cannot become [2,5]: Concat"));
  CHECK_THROWS_WITH(with_input_shape(g, "z", {}), ContainsSubstring("the inputs are 'x', 'u'"));
}

TEST_CASE("a graph can be cut at named values") {
  const auto g = graph<f32>({3}, [](auto& b, auto x) { return Values{b(Neg{}, x), b(Abs{}, x)}; });
  CHECK(structure(with_outputs(g, {"y1", "x"})) == "y1 = Abs(x); x = x");
  CHECK(with_outputs(g, {"y1"}).nodes().size() == 1);
  CHECK_THROWS_WITH(with_outputs(g, {"z"}), ContainsSubstring("no value 'z'"));
}

TEST_CASE("comparison passes no NaN and no other shape, and a mask value excuses nothing") {
  const auto error = [](const std::vector<double>& got, const std::vector<double>& expected) {
    return compare(Tensor::of(f32, {std::ssize(got)}, got), Tensor::of(f32, {std::ssize(expected)}, expected)).relative;
  };
  CHECK(error({1, NAN}, {1, NAN}) == 0);
  CHECK(std::isinf(error({1, NAN}, {1, 2})));
  CHECK(std::isinf(error({1}, {1, 1})));
  CHECK(error({2, -3e38}, {1, -3e38}) == 0.5);
}
