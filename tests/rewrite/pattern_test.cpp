#include <functional>

#include "support/graphs.hpp"

using namespace opmap::ops;

namespace {

/// x^2 = abs(x) abs(x), however the square is spelt
struct SquareOfAbs {
  static constexpr auto x = var<"x">;
  static constexpr auto pattern = either(is<Mul>(x, x), is<Pow, "power">(x, scalar(2)));
  using emits = OpSet<Abs, Mul, Sum>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    if (get<"x">(match).template produced_by<Abs>()) return refuse("it is done");
    const Value size = b(Abs{}, get<"x">(match));
    const Value square = b(Mul{}, size, size);
    return get_if<"power">(match) ? b(Sum{}, square) : square;
  }
};

/// -(x - u) = u - x, and -(-x) = x
struct OptionalTerm {
  static constexpr auto pattern = is<Neg>(either(is<Sub>(var<"x">, var<"u">), is<Neg>(var<"x">)));
  using emits = OpSet<Sub>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    return get<"u">(match) ? b(Sub{}, get<"u">(match), get<"x">(match)) : get<"x">(match);
  }
};

/// e sigmoid(e) = swish(e), where e = -x
struct SwishOfNegation {
  static constexpr auto e = named<"e">(is<Neg>(var<"x">));
  static constexpr auto pattern = is<Mul>(e, is<Sigmoid>(e));
  using emits = OpSet<Swish>;
  static Replacement apply(Builder<emits>& b, const auto& match) { return b(Swish{}, get<"e">(match)); }
};

/// relu(cast(relu(x))) = cast(relu(x))
struct ReluOnce {
  static constexpr auto pattern = is<Relu>(named<"inner">(through_casts(is<Relu>(var<"x">))));
  using emits = OpSet<>;
  static Replacement apply(Builder<emits>&, const auto& match) { return get<"inner">(match); }
};

/// relu(leaky_relu(x)) = relu(x)
struct FlatLeak {
  static constexpr auto pattern = is<Relu>(with<&LeakyRelu::alpha>(0.1, is<LeakyRelu>(var<"x">)));
  using emits = OpSet<Relu>;
  static Replacement apply(Builder<emits>& b, const auto& match) { return b(Relu{}, get<"x">(match)); }
};

struct IdleTranspose {
  static constexpr auto pattern = with<&Transpose::perm>({0, 1}, is<Transpose>(var<"x">));
  using emits = OpSet<>;
  static Replacement apply(Builder<emits>&, const auto& match) { return get<"x">(match); }
};

struct IdleReflection {
  static constexpr auto pads = where(constant<"pads">, "the pads are zero", [](Value list) {
    return list.constant().to_vector<std::int64_t>() == Ints(list.constant().size());
  });
  static constexpr auto pattern = with<&Pad::mode>("reflect", is<Pad>(var<"x">, pads));
  using emits = OpSet<>;
  static Replacement apply(Builder<emits>&, const auto& match) { return get<"x">(match); }
};

struct PlainProduct {
  static constexpr auto pattern = where(with<&Gemm::transB>(1, is<Gemm>(var<"a">, var<"b">)), "it is square",
                                        [](Node<Gemm> gemm) { return gemm.output().dim(0) == gemm.output().dim(1); });
  using emits = OpSet<MatMul, Transpose>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    return b(MatMul{}, get<"a">(match), b(Transpose{}, get<"b">(match)));
  }
};

/// max(max(xs...), us...) = max(xs..., us...)
struct FlatMax {
  static constexpr auto pattern = is<Max>(is<Max>(rest<"xs">), rest<"us">);
  using emits = OpSet<Max>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    return b(Max{}, get<"xs">(match), get<"us">(match));
  }
};

/// concat(split(x)) = x
struct Rejoin {
  static constexpr auto split = with<&Split::axis>(0, is<Split, "split">(var<"x">));
  static constexpr auto pattern = with<&Concat::axis>(0, is<Concat>(split, result<1>(split)));
  using emits = OpSet<>;
  static Replacement apply(Builder<emits>&, const auto& match) {
    if (get<"split">(match).output_count() != 2) return refuse("there are more pieces");
    return get<"x">(match);
  }
};

/// Computes a sum anew, for the node after it and for its other users.
template <bool KeepsDType>
struct SumAndRelu {
  static constexpr auto pattern = is<Relu>(exported<"sum">(is<Add>(var<"x">, var<"u">)));
  using emits = OpSet<Sum, Relu, Cast>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value sum = b(Sum{}, get<"x">(match), get<"u">(match));
    return Replacement(b(Relu{}, sum)).also(get<"sum">(match), KeepsDType ? sum : b(Cast{.to = f16}, sum));
  }
};

Graph<> of_x(const std::function<Replacement(GraphBuilder<>&, Value)>& build) { return graph<f32>({4, 2}, build); }

Graph<> of_x_and_u(const std::function<Replacement(GraphBuilder<>&, Value, Value)>& build) {
  return graph<f32>({4, 2}, {4, 2}, build);
}

}  // namespace

TEST_CASE("alternatives, at the root and below it") {
  CHECK_THAT(of_x([](auto& b, Value x) { return b(Mul{}, x, x); }),
             RewritesTo<SquareOfAbs>("t0 = Abs(x); y = Mul(t0, t0)"));
  CHECK_THAT(unary(Pow{}, {3}, 2), RewritesTo<SquareOfAbs>("t0 = Abs(x); y = Sum(Mul(t0, t0))"));
  CHECK_THAT(unary(Pow{}, {3}, 3), DoesNotFire<SquareOfAbs>("is not 2"));
  CHECK_THAT(of_x_and_u([](auto& b, Value x, Value u) { return b(Neg{}, b(Sub{}, x, u)); }),
             RewritesTo<OptionalTerm>("y = Sub(u, x)"));
  CHECK_THAT(of_x([](auto& b, Value x) { return b(Neg{}, b(Neg{}, x)); }), RewritesTo<OptionalTerm>("y = x"));
}

namespace {

/// (x c) / c = x, as far as this test goes
struct CancelFactor {
  static constexpr auto pattern = is<Div>(is<Mul>(var<"x">, constant<"c">), constant<"c">);
  using emits = OpSet<>;
  static Replacement apply(Builder<emits>&, const auto& match) { return get<"x">(match); }
};

}  // namespace

TEST_CASE("a constant that stands twice may be stored twice") {
  const auto scaled = [](double divisor) {
    return of_x([=](auto& b, Value x) { return b(Div{}, b(Mul{}, x, 0.5), divisor); });
  };
  CHECK_THAT(scaled(0.5), RewritesTo<CancelFactor>("y = x", {.tolerance = 1e-6}));
  CHECK_THAT(scaled(0.25), DoesNotFire<CancelFactor>("two different things"));
}

TEST_CASE("a named pattern is one value wherever it stands") {
  const auto gated = [](bool is_same) {
    return of_x([=](auto& b, Value x) {
      const Value e = b(Neg{}, x);
      return b(Mul{}, b(Sigmoid{}, is_same ? e : b(Neg{}, x)), e);
    });
  };
  CHECK_THAT(gated(true), RewritesTo<SwishOfNegation>("y = Swish(Neg(x))"));
  CHECK_THAT(gated(false), DoesNotFire<SwishOfNegation>("two different things"));
}

TEST_CASE("only Casts between floats are looked through") {
  const auto twice = [](const std::vector<DType>& casts) {
    return of_x([&](auto& b, Value x) {
      Value y = b(Relu{}, x);
      for (const DType to : casts) y = b(Cast{.to = to}, y);
      return b(Relu{}, y);
    });
  };
  CHECK_THAT(twice({}), RewritesTo<ReluOnce>("y = Relu(x)"));
  CHECK_THAT(twice({f16, f64}), RewritesTo<ReluOnce>("y = Cast<to=f64>(Cast<to=f16>(Relu(x)))"));
  CHECK_THAT(twice({i32, f32}), DoesNotFire<ReluOnce>("Relu"));
}

TEST_CASE("an attribute is tested, and the others stay closed") {
  const auto leaky = [](float alpha) {
    return of_x([=](auto& b, Value x) { return b(Relu{}, b(LeakyRelu{.alpha = alpha}, x)); });
  };
  CHECK_THAT(leaky(0.1F), RewritesTo<FlatLeak>("y = Relu(x)"));
  CHECK_THAT(leaky(-1), DoesNotFire<FlatLeak>("has alpha=-1, not 0.1"));
  CHECK_THAT(unary(Transpose{.perm = Ints{0, 1}}, {2, 3}), RewritesTo<IdleTranspose>("y = x"));
  CHECK_THAT(unary(Transpose{}, {2, 3}), DoesNotFire<IdleTranspose>("has perm="));
  CHECK_THAT(unary(Pad{}, {3}, Ints{0, 0}), DoesNotFire<IdleReflection>("has mode=constant, not reflect"));
  CHECK_THAT(binary(Gemm{.alpha = 2, .transB = 1}, {2, 3}, {2, 3}), DoesNotFire<PlainProduct>("has alpha=2"));
}

TEST_CASE("a predicate sees a value or a node, and words the miss") {
  CHECK_THAT(unary(Pad{.mode = "reflect"}, {3}, Ints{0, 0}), RewritesTo<IdleReflection>("y = x"));
  CHECK_THAT(unary(Pad{.mode = "reflect"}, {3}, Ints{0, 1}),
             DoesNotFire<IdleReflection>("requires that the pads are zero"));
  CHECK_THAT(binary(Gemm{.transB = 1}, {2, 3}, {2, 3}), RewritesTo<PlainProduct>("y = MatMul(x, Transpose(u))"));
  CHECK_THAT(binary(Gemm{.transB = 1}, {2, 3}, {4, 3}), DoesNotFire<PlainProduct>("requires that it is square"));
}

TEST_CASE("the rest of the inputs may be many or none") {
  CHECK_THAT(of_x_and_u([](auto& b, Value x, Value u) { return b(Max{}, b(Max{}, x, u, 1), 2, u); }),
             RewritesTo<FlatMax>("y = Max(x, u, 1, 2, u)"));
  CHECK_THAT(of_x([](auto& b, Value x) { return b(Max{}, b(Max{}, x, 1)); }), RewritesTo<FlatMax>("y = Max(x, 1)"));
}

TEST_CASE("a pattern tells a node's results apart") {
  const auto rejoined = [](std::size_t first) {
    return of_x([=](auto& b, Value x) {
      const Values halves = b.outputs(2, Split{.num_outputs = 2}, x);
      return b(Concat{.axis = 0}, halves[first], halves[1 - first]);
    });
  };
  CHECK_THAT(rejoined(0), RewritesTo<Rejoin>("y = x"));
  CHECK_THAT(rejoined(1), DoesNotFire<Rejoin>("is not the first result of Split"));
}

TEST_CASE("a further result takes over the later uses only") {
  const auto used = [](bool earlier) {
    return of_x_and_u([=](auto& b, Value x, Value u) {
      const Value sum = b(Add{}, x, u);
      const Value before = earlier ? b(Neg{}, sum) : x;
      return Values{before, b(Relu{}, sum), sum};
    });
  };
  CHECK_THAT(used(false), RewritesTo<SumAndRelu<true>>("y0 = x; t0 = Sum(x, u); y1 = Relu(t0); y2 = t0"));
  CHECK_THAT(used(true), RewritesTo<SumAndRelu<true>>("y0 = Neg(Add(x, u)); t0 = Sum(x, u); y1 = Relu(t0); y2 = t0"));
  CHECK_THAT(used(false), DoesNotFire<SumAndRelu<false>>("it gives f16[4,2] for f32[4,2]"));
}
