#include "opmap/rules/simplify/control_flow.hpp"
#include "opmap/rules/simplify/duplicates.hpp"
#include "opmap/rules/simplify/fold_constants.hpp"
#include "opmap/rules/simplify/identity.hpp"
#include "opmap/rules/simplify/transposes.hpp"
#include "opmap/rules/simplify/unused_outputs.hpp"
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

TEST_CASE("a large folded Transpose gives the same bytes in any pieces") {
  const Tensor weight = generate_tensor(f32, {70, 33, 41});
  const Transpose turn{Ints{2, 0, 1}};
  const auto source = graph([&](auto& b) { return b(turn, weight); });
  const Tensor folded = rewritten<FoldConstants>(source).outputs()[0].value.constant();
  const Tensor expected = evaluate(source, {})[0];
  std::vector<std::byte> piece(20'001);
  folded.read_bytes(12'345, piece);
  CHECK(std::ranges::equal(piece, expected.bytes().subspan(12'345, piece.size())));
  CHECK(folded == expected);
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
  const auto scanning = [](auto& b, const Values& in, Value) { return Values{in[1], b(Neg{}, in[2]), in[2]}; };
  CHECK_THAT(loop(2, scanning, 2),
             RewritesTo<UnrollShortLoop>(
                 "t0 = Neg(x); y0 = Neg(t0); y1 = Concat<axis=0>(Unsqueeze(x, [0]), Unsqueeze(t0, [0]))"));
  CHECK_THAT(loop(0, scanning, 2), DoesNotFire<UnrollShortLoop>("empty scan output"));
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

  // Following a long sequence anew for each of its readers would take quadratic time.
  const auto appended = [](int length, bool first_is_read) {
    return graph([&](GraphBuilder<>& b) {
      const Value x = b.input("x", f32, {1});
      const Value first = b(SequenceInsert{}, b(SequenceEmpty{}), x);
      Value sequence = first;
      for (int k = 1; k < length; ++k) sequence = b(SequenceInsert{}, sequence, x);
      return Values{b(ConcatFromSequence{.axis = 0}, sequence),
                    first_is_read ? b(SequenceLength{}, first) : b(Neg{}, x)};
    });
  };
  const auto all_joined = [](int length) {
    std::string text = "y0 = Concat<axis=0>(x";
    for (int k = 1; k < length; ++k) text += ", x";
    return text + "); y1 = ";
  };
  CHECK_THAT(appended(65, true), DoesNotFire<ConcatKnownSequence>("also read elsewhere"));
  CHECK_THAT(appended(65, false), RewritesTo<ConcatKnownSequence>(all_joined(65) + "Neg(x)"));
  CHECK_THAT(appended(64, true),
             RewritesTo<ConcatKnownSequence>(all_joined(64) + "SequenceLength(SequenceInsert(SequenceEmpty(), x))"));
}

TEST_CASE("PickFromKnownSequence") {
  const auto picked = [](const opmap::Shape& shape, std::int64_t position, const Tensor& sizes,
                         std::int64_t keepdims = 1) {
    return graph<f32>(shape, [&](GraphBuilder<>& b, Value x) {
      return b(SequenceAt{}, b(SplitToSequence{.keepdims = keepdims}, x, sizes ? b.constant(sizes) : none), position);
    });
  };
  CHECK_THAT(picked({5}, -1, Tensor::list({2, 3})), RewritesTo<PickFromKnownSequence>("y = Slice(x, [2], [5], [0])"));
  CHECK_THAT(picked({5}, -1, Tensor::scalar(i64, 2)), RewritesTo<PickFromKnownSequence>("y = Slice(x, [4], [6], [0])"));
  CHECK_THAT(picked({sym("n"), 2}, 1, {}, 0), RewritesTo<PickFromKnownSequence>("y = Gather(x, 1)"));
  CHECK_THAT(picked({sym("n")}, -1, Tensor::scalar(i64, 2)), DoesNotFire<PickFromKnownSequence>("length"));
  CHECK_THAT(picked({3, 2}, 1, Tensor::scalar(i64, 1), 0), DoesNotFire<PickFromKnownSequence>("runtimes differ"));
  CHECK_THAT(
      graph<f32>({2}, {3},
                 [](GraphBuilder<>& b, Value x, Value u) { return b(SequenceAt{}, b(SequenceConstruct{}, x, u), -1); }),
      RewritesTo<PickFromKnownSequence>("y = u"));
}

TEST_CASE("MergeEqualNodes") {
  using Make = std::function<Values(GraphBuilder<>&, Value, Value)>;
  const auto of_two = [](const Make& make) { return graph<f32>({6}, {6}, make); };
  CHECK_THAT(of_two([](GraphBuilder<>& b, Value x, Value u) {
               return Values{b(Mul{}, b(Add{}, x, u), 2), b(Mul{}, 2, b(Add{}, u, x))};
             }),
             RewritesTo<MergeEqualNodes>("t0 = Mul(Add(x, u), 2); y0 = t0; y1 = t0"));
  const auto fill = [](double value) { return ConstantOfShape{Tensor::of(f32, {1}, {value})}; };
  for (const Make& different : std::vector<Make>{
           [](GraphBuilder<>& b, Value x, Value u) { return Values{b(Sub{}, x, u), b(Sub{}, u, x)}; },
           [](GraphBuilder<>& b, Value x, Value u) { return Values{b(Max{}, x, u), b(Max{}, u, x)}; },
           [](GraphBuilder<>& b, Value x, Value u) { return Values{b(Sum{}, x, u, 1), b(Sum{}, x, 1, u)}; },
           [](GraphBuilder<>& b, Value x, Value) { return Values{b(Div{}, x, 0.0), b(Div{}, x, -0.0)}; },
           [](GraphBuilder<>& b, Value x, Value) { return Values{b(Elu{.alpha = 1}, x), b(Elu{.alpha = 2}, x)}; },
           [&](GraphBuilder<>& b, Value, Value) { return Values{b(fill(1), Ints{2}), b(fill(2), Ints{2})}; },
           [](GraphBuilder<>& b, Value x, Value) {
             return Values{b.outputs<2>(Split{}, x)[0], b.outputs<3>(Split{}, x)[0]};
           },
           [](GraphBuilder<>& b, Value x, Value) {
             return Values{b(RandomUniformLike{}, x), b(RandomUniformLike{}, x)};
           }}) {
    CHECK_THAT(of_two(different), DoesNotFire<MergeEqualNodes>("no earlier node"));
  }
}

TEST_CASE("MergeEqualConstants") {
  const auto cast_each = [](const std::vector<Tensor>& tensors) {
    return graph([&](GraphBuilder<>& b) {
      Values casts;
      for (const Tensor& tensor : tensors) casts.push_back(b(Cast{.to = f64}, tensor));
      return casts;
    });
  };
  const auto with_middle = [](double middle) {
    std::vector<double> elements(99);
    elements[50] = middle;
    return Tensor::of(f32, {99}, elements);
  };
  CHECK_THAT(cast_each({with_middle(1), with_middle(2), with_middle(2)}),
             RewritesTo<MergeEqualConstants>(
                 "y0 = Cast<to=f64>(f32[99]); y1 = Cast<to=f64>(f32[99]); y2 = Cast<to=f64>(f32[99])"));
  CHECK_THAT(
      cast_each({with_middle(0), with_middle(-0.0), with_middle(0).reshaped({9, 11}), Tensor::of(i32, {99}, Ints(99))}),
      DoesNotFire<MergeEqualConstants>("none of its constants"));
}

TEST_CASE("RemoveUnusedBodyResults") {
  CHECK_THAT(graph<f32>({3},
                        [](GraphBuilder<>& b, Value x) {
                          const Value large = b(Exp{}, x);
                          const auto yes = b.body([&](Builder<opmap::AnyOp>& inner) {
                            return Values{inner(Abs{}, large), inner(Neg{}, x)};
                          });
                          const auto no = b.body([&](Builder<opmap::AnyOp>&) { return Values{large, x}; });
                          return b.outputs<2>(If{}, b.input("c", boolean, {}), yes, no)[1];
                        }),
             RewritesTo<RemoveUnusedBodyResults>("y = If(c, {Neg(x)}, {x})"));

  const auto second_of_loop = [](bool reads_first, bool scans) {
    return graph<f32>({3}, [=](GraphBuilder<>& b, Value x) {
      const auto body =
          b.body({opmap::Type(i64, {}), opmap::Type(boolean, {}), x.type(), x.type()},
                 [&](Builder<opmap::AnyOp>& inner, const Values& in) {
                   Values results{in[1], inner(Neg{}, in[2]), inner(Add{}, in[3], reads_first ? in[2] : x)};
                   if (scans) results.push_back(in[2]);
                   return results;
                 });
      return b.outputs(scans ? 3 : 2, Loop{}, 3, none, x, x, body)[1];
    });
  };
  CHECK_THAT(second_of_loop(false, true), RewritesTo<RemoveUnusedBodyResults>("y = Loop(3, _, x, {in1; Add(in2, x)})"));
  CHECK_THAT(second_of_loop(true, false), DoesNotFire<RemoveUnusedBodyResults>("later iterations"));
}

TEST_CASE("RemoveUnusedOutputs") {
  const auto pool = [](std::size_t used) {
    return graph<f32>(
        {1, 1, 4}, [=](GraphBuilder<>& b, Value x) { return b.outputs<2>(MaxPool{.kernel_shape = Ints{2}}, x)[used]; });
  };
  CHECK_THAT(pool(0), RewritesTo<RemoveUnusedOutputs>("y = MaxPool<kernel_shape=[2]>(x)"));
  CHECK_THAT(pool(1), DoesNotFire<RemoveUnusedOutputs>("is used"));
  CHECK_THAT(graph<f32>({4}, [](GraphBuilder<>& b, Value x) { return b.outputs<2>(Split{}, x)[0]; }),
             DoesNotFire<RemoveUnusedOutputs>("changes what it computes"));
}
