#include "opmap/rules/simplify/control_flow.hpp"
#include "opmap/rules/simplify/fold_constants.hpp"
#include "opmap/rules/simplify/identity.hpp"
#include "opmap/rules/simplify/transposes.hpp"
#include "support/graphs.hpp"

using namespace opmap::ops;
using namespace opmap::rules;

TEST_CASE("RemoveIdentity") { CHECK_THAT(unary(Identity{}, {2}), RewritesTo<RemoveIdentity>("y = x")); }

TEST_CASE("FoldConstants") {
  const auto plus = [](const auto& make) {
    return graph<f32>({1}, [&](auto& b, auto x) { return b(Add{}, x, make(b)); });
  };
  const Tensor two = Tensor::of(f32, {1}, {2});
  CHECK_THAT(plus([&](auto& b) { return b(Neg{}, b(Mul{}, two, 3)); }), RewritesTo<FoldConstants>("y = Add(x, [-6])"));
  CHECK_THAT(unary(opmap::ops::Shape{.start = 1}, {sym("n"), 3}), RewritesTo<FoldConstants>("y = [3]"));
  CHECK_THAT(unary(opmap::ops::Shape{}, {sym("n"), 3}), DoesNotFire<FoldConstants>("not all of its inputs"));

  const auto alone = [](const auto& make) { return graph([&](auto& b) { return make(b); }); };
  CHECK_THAT(alone([&](auto& b) { return b(Tile{}, two, Ints{1 << 22}); }),
             DoesNotFire<FoldConstants>("over the budget"));
  CHECK_THAT(alone([](auto& b) {
               const Value big = b.constant(generate_tensor(f32, {100'000}));
               return b(Concat{.axis = 0}, big, big);
             }),
             DoesNotFire<FoldConstants>("over the budget"));
  CHECK_THAT(alone([&](auto& b) { return b(RandomUniformLike{}, two); }), DoesNotFire<FoldConstants>("random"));
  CHECK_THAT(alone([](auto& b) { return b(Div{}, Ints{1}, Ints{0}); }), DoesNotFire<FoldConstants>("zero"));
  CHECK_THAT(alone([](auto& b) { return b(DequantizeLinear{}, Tensor::of(i8, {2}, {1, 2}), Tensor::scalar(f32, 2)); }),
             DoesNotFire<FoldConstants>("quantization"));
  CHECK_THAT(alone([&](auto& b) {
               const auto draw = b.body([&](auto& inner) { return inner(RandomUniformLike{}, two); });
               return b(If{}, Tensor::scalar(boolean, 1), draw, draw);
             }),
             DoesNotFire<FoldConstants>("random"));
}

TEST_CASE("MergeTransposes") {
  const auto twice = [](const Transpose& inner, const Transpose& outer) {
    return graph<f32>({2, 3, 4}, [&](auto& b, auto x) { return b(outer, b(inner, x)); });
  };
  CHECK_THAT(twice({Ints{1, 2, 0}}, {Ints{2, 0, 1}}), RewritesTo<MergeTransposes>("y = x"));
  CHECK_THAT(twice({Ints{1, 0, 2}}, {}), RewritesTo<MergeTransposes>("y = Transpose<perm=[2,0,1]>(x)"));
  CHECK_THAT(graph([](auto& b) { return b(Transpose{}, b(Transpose{}, b.input("x", opmap::Type(f32)))); }),
             DoesNotFire<MergeTransposes>("rank is unknown"));
}

TEST_CASE("SinkTranspose") {
  const Transpose rotate{Ints{1, 2, 0}};
  const opmap::Shape cube{2, 2, 2};
  CHECK_THAT(graph<f32>(cube, {2, 1, 2},
                        [&](auto& b, auto x, auto u) { return b(Mul{}, b(Sub{}, b(rotate, x), b(rotate, u)), 2); }),
             RewritesTo<SinkTranspose>("y = Transpose<perm=[1,2,0]>(Mul(Sub(x, u), 2))"));
  const auto after = [&](const auto& make) {
    return graph<f32>(cube, cube, [&](auto& b, auto x, auto u) -> Replacement { return make(b, b(rotate, x), u); });
  };
  CHECK_THAT(after([](auto& b, Value t, Value) { return b(Softmax{}, t); }),
             DoesNotFire<SinkTranspose>("not elementwise"));
  CHECK_THAT(after([](auto& b, Value t, Value u) { return b(Add{}, t, u); }),
             DoesNotFire<SinkTranspose>("not transposed alike"));
  CHECK_THAT(after([](auto& b, Value t, Value u) { return b(Add{}, t, b(Transpose{}, u)); }),
             DoesNotFire<SinkTranspose>("not transposed alike"));
  CHECK_THAT(after([](auto& b, Value t, Value) { return Values{b(Neg{}, t), t}; }),
             DoesNotFire<SinkTranspose>("would add a Transpose"));
}

TEST_CASE("InlineKnownBranch") {
  const auto choice = [](std::optional<bool> known) {
    return graph<f32>({3}, [=](auto& b, Value x) {
      const auto yes = b.body([&](auto& inner) { return inner(Add{}, x, 2); });
      const auto no = b.body([&](auto& inner) { return inner(Neg{}, x); });
      return b(If{}, known ? b.constant(Tensor::scalar(boolean, *known ? 1 : 0)) : b.input("c", boolean, {}), yes, no);
    });
  };
  CHECK_THAT(choice(true), RewritesTo<InlineKnownBranch>("y = Add(x, 2)"));
  CHECK_THAT(choice(false), RewritesTo<InlineKnownBranch>("y = Neg(x)"));
  CHECK_THAT(choice(std::nullopt), DoesNotFire<InlineKnownBranch>("is not a constant"));
}

TEST_CASE("UnrollShortLoop") {
  const auto loop = [](std::int64_t trips, const auto& step, std::size_t outputs = 1) {
    return graph<f32>({3}, [&](GraphBuilder<>& b, Value x) {
      const auto body = b.body({opmap::Type(i64, {}), opmap::Type(boolean, {}), x.type()},
                               [&](auto& inner, const Values& in) { return step(inner, in, x); });
      return b.outputs(outputs, Loop{}, trips, none, x, body);
    });
  };
  const auto counting = [](auto& b, const Values& in, Value x) {
    return Values{in[1], b(Sub{}, b(Mul{}, in[2], x), b(Cast{.to = f32}, in[0]))};
  };
  CHECK_THAT(loop(2, counting),
             RewritesTo<UnrollShortLoop>("y = Sub(Mul(Sub(Mul(x, x), Cast<to=f32>(0)), x), Cast<to=f32>(1))"));
  CHECK_THAT(loop(0, counting), RewritesTo<UnrollShortLoop>("y = x"));
  CHECK_THAT(loop(9, counting), DoesNotFire<UnrollShortLoop>("too long"));
  CHECK_THAT(loop(2, [](auto& b, const Values& in, Value) { return Values{b(Not{}, in[1]), in[2]}; }),
             DoesNotFire<UnrollShortLoop>("stop early"));
  CHECK_THAT(loop(
                 2, [](auto&, const Values& in, Value x) { return Values{in[1], in[2], x}; }, 2),
             DoesNotFire<UnrollShortLoop>("scan outputs"));
  CHECK_THAT(loop(2, [](auto& b, const Values& in, Value) { return Values{in[1], b(RandomUniformLike{}, in[2])}; }),
             DoesNotFire<UnrollShortLoop>("random"));
}

TEST_CASE("ConcatKnownSequence") {
  const auto joined = [](const ConcatFromSequence& concat, bool prepends) {
    return graph<f32>({3}, {3}, [&](auto& b, Value x, Value u) {
      const Value first = b(SequenceInsert{}, b(SequenceEmpty{}), x);
      return b(concat, prepends ? b(SequenceInsert{}, first, u, 0) : b(SequenceInsert{}, first, u));
    });
  };
  CHECK_THAT(joined({.axis = 0}, false), RewritesTo<ConcatKnownSequence>("y = Concat<axis=0>(x, u)"));
  CHECK_THAT(joined({.axis = -1, .new_axis = 1}, false),
             RewritesTo<ConcatKnownSequence>("y = Concat<axis=1>(Unsqueeze(x, [1]), Unsqueeze(u, [1]))"));
  CHECK_THAT(joined({.axis = 0}, true), DoesNotFire<ConcatKnownSequence>("not built by appending"));
}
