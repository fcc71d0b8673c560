#include <functional>
#include <numeric>

#include "opmap/rules/simplify/expands.hpp"
#include "opmap/rules/simplify/fold_constants.hpp"
#include "opmap/rules/simplify/movement_chains.hpp"
#include "opmap/rules/simplify/reshapes.hpp"
#include "opmap/rules/simplify/sizes.hpp"
#include "opmap/rules/simplify/splits.hpp"
#include "support/graphs.hpp"

using namespace opmap::ops;
using namespace opmap::rules;

namespace {

using Sizes = opmap::Shape;
using Steps = std::function<Replacement(GraphBuilder<>&, Value)>;

Graph<> on_tensor(const Sizes& sizes, const Steps& steps) { return graph<f32>(sizes, steps); }

/// [x.shape[axis]], as exporters spell it.
Value size_at(GraphBuilder<>& b, Value x, std::int64_t axis) {
  return b(Unsqueeze{}, b(Gather{}, b(opmap::ops::Shape{}, x), axis), Ints{0});
}

template <class... Piece>
Value size_list(GraphBuilder<>& b, const Piece&... pieces) {
  return b(Concat{.axis = 0}, pieces...);
}

/// x, reshaped and transposed by turns. An empty list skips a step.
Graph<> moved_by_turns(const Sizes& sizes, const std::vector<Ints>& steps) {
  return on_tensor(sizes, [&](GraphBuilder<>& b, Value x) {
    for (std::size_t k = 0; k < steps.size(); ++k) {
      if (!steps[k].empty()) x = k % 2 == 0 ? b(Reshape{}, x, steps[k]) : b(Transpose{steps[k]}, x);
    }
    return x;
  });
}

}  // namespace

TEST_CASE("RemoveIdleMovement") {
  const Sizes sizes{sym("n"), 3};
  for (const Graph<>& idle : {unary(Reshape{}, sizes, Ints{0, 3}), unary(Flatten{}, sizes),
                              unary(Expand{}, sizes, Ints{1, 3}), unary(Transpose{Ints{0, 1}}, sizes)})
    CHECK_THAT(idle, RewritesTo<RemoveIdleMovement>("y = x"));
  for (const Graph<>& idle : {unary(Tile{}, sizes, Ints{1, 1}), unary(Gather{.axis = 1}, sizes, Ints{0, 1, 2})})
    CHECK_THAT(idle, RewritesTo<RemoveIdleMovement>("y = x"));
  CHECK_THAT(unary(Gather{.axis = 1}, sizes, Ints{0, 2, 1}), DoesNotFire<RemoveIdleMovement>("reorder"));
  CHECK_THAT(unary(Gather{}, sizes, Ints{0, 1}), DoesNotFire<RemoveIdleMovement>("change the shape"));
  CHECK_THAT(unary(Transpose{}, {3, 3}), DoesNotFire<RemoveIdleMovement>("reorder"));
  CHECK_THAT(unary(Expand{}, {3, 1}, Ints{1, 4}), DoesNotFire<RemoveIdleMovement>("change the shape"));
  CHECK_THAT(unary(Expand{}, sizes, Ints{1, 1, 3}), DoesNotFire<RemoveIdleMovement>("change the shape"));
  CHECK_THAT(unary(Squeeze{}, sizes), DoesNotFire<RemoveIdleMovement>("change the shape"));
}

TEST_CASE("MergeReshapes") {
  const Dim n = sym("n");
  const Dim m = sym("m");
  CHECK_THAT(moved_by_turns({2, 3, 4}, {{4, 6}, {}, {0, 2, 3}}), RewritesTo<MergeReshapes>("y = Reshape(x, [4,2,3])"));
  CHECK_THAT(moved_by_turns({n, 6}, {{0, 2, 3}, {}, {0, 6}}), RewritesTo<MergeReshapes>("y = x"));
  CHECK_THAT(
      on_tensor({n, m}, [](GraphBuilder<>& b, Value x) { return b(Unsqueeze{}, b(Unsqueeze{}, x, Ints{1}), Ints{0}); }),
      RewritesTo<MergeReshapes>("y = Unsqueeze(x, [0,2])"));
  CHECK_THAT(on_tensor({1, n, 1, 1},
                       [](GraphBuilder<>& b, Value x) { return b(Squeeze{}, b(Squeeze{}, x, Ints{-1}), Ints{-1}); }),
             RewritesTo<MergeReshapes>("y = Squeeze(x, [2,3])"));
  CHECK_THAT(
      on_tensor({n, m}, [](GraphBuilder<>& b, Value x) { return b(Flatten{.axis = 2}, b(Unsqueeze{}, x, Ints{0})); }),
      RewritesTo<MergeReshapes>("y = x"));
  CHECK_THAT(on_tensor({n, m, 2}, [](GraphBuilder<>& b, Value x) { return b(Unsqueeze{}, b(Flatten{}, x), Ints{0}); }),
             DoesNotFire<MergeReshapes>("no single op"));
  CHECK_THAT(unary(Flatten{}, {2, 3, 4}), DoesNotFire<MergeReshapes>("not one reshaping op on another"));

  const auto swapped = [&](std::int64_t allowzero) {
    return graph<f32>({n, m}, {m, n}, [=](GraphBuilder<>& b, Value x, Value u) {
      return b(Reshape{.allowzero = allowzero}, b(Unsqueeze{}, x, Ints{0}), b(opmap::ops::Shape{}, u));
    });
  };
  CHECK_THAT(swapped(1), RewritesTo<MergeReshapes>("y = Reshape<allowzero=1>(x, Shape(u))"));
  CHECK_THAT(swapped(0), DoesNotFire<MergeReshapes>("no single op"));
}

TEST_CASE("SimplifyReshapeTarget") {
  const Dim n = sym("n");
  const Dim m = sym("m");
  using Folding = Rules<SimplifyReshapeTarget>;
  for (const std::int64_t allowzero : {0, 1}) {
    CHECK_THAT(on_tensor({n, m, 6},
                         [=](GraphBuilder<>& b, Value x) {
                           return b(Reshape{.allowzero = allowzero}, x,
                                    size_list(b, size_at(b, x, 0), size_at(b, x, 1), Ints{2, 3}));
                         }),
               RewritesTo<Folding>("y = Reshape(x, [0,0,2,3])"));
  }
  CHECK_THAT(on_tensor({2, n, 6},
                       [](GraphBuilder<>& b, Value x) {
                         return b(Reshape{.allowzero = 1}, x, size_list(b, size_at(b, x, 1), Ints{12}));
                       }),
             RewritesTo<Folding>("y = Reshape(x, [-1,12])"));
  CHECK_THAT(on_tensor({n, m},
                       [](GraphBuilder<>& b, Value x) {
                         return b(Reshape{.allowzero = 1}, x, size_list(b, Ints{1}, b(opmap::ops::Shape{}, x)));
                       }),
             RewritesTo<Folding>("y = Unsqueeze(x, [0])"));

  SECTION("-1 is ambiguous beside a size that may be zero, unless the model has one there already") {
    CHECK_THAT(on_tensor({n, m, 2},
                         [](GraphBuilder<>& b, Value x) {
                           return b(Reshape{.allowzero = 1}, x,
                                    size_list(b, size_at(b, x, 0), b(Mul{}, size_at(b, x, 1), 2)));
                         }),
               DoesNotFire<Folding>("may be zero"));
    const Steps with_rest = [](GraphBuilder<>& b, Value x) {
      return b(Reshape{}, x, size_list(b, size_at(b, x, 0), Ints{-1}));
    };
    CHECK_THAT(on_tensor({n, m, 2}, with_rest), RewritesTo<Folding>("y = Reshape(x, [0,-1])"));
    CHECK_THAT(on_tensor({n, m, 2},
                         [](GraphBuilder<>& b, Value x) {
                           const auto branch = b.body([&](Builder<opmap::AnyOp>& inner) {
                             return inner(Reshape{}, x,
                                          inner(Concat{.axis = 0}, inner(opmap::ops::Shape{.end = 1}, x), Ints{-1}));
                           });
                           return b(If{}, b.input("c", boolean, {}), branch, branch);
                         }),
               RewritesTo<Folding>("y = If(c, {Reshape(x, [0,-1])}, {Reshape(x, [0,-1])})"));
  }
  SECTION("two sizes that change places stay computed") {
    CHECK_THAT(
        on_tensor({n, m}, [](GraphBuilder<>& b,
                             Value x) { return b(Reshape{}, x, size_list(b, size_at(b, x, 1), size_at(b, x, 0))); }),
        DoesNotFire<Folding>("no constant target"));
  }
  SECTION("in part") {
    using InPart = Rules<FoldConstants, SimplifySizes, SimplifyReshapeTarget>;
    CHECK_THAT(on_tensor({n, 6, m},
                         [](GraphBuilder<>& b, Value x) {
                           return b(Reshape{}, x, size_list(b, size_at(b, x, 0), Ints{2, 3}, size_at(b, x, 2)));
                         }),
               RewritesTo<InPart>("y = Reshape(x, Concat<axis=0>([0], [2], [3], Gather(Shape(x), [2])))"));
  }
}

TEST_CASE("SimplifySizes") {
  const Dim n = sym("n");
  const Dim m = sym("m");
  const opmap::ops::Shape shape_op{};
  using Sizing = Rules<FoldConstants, SimplifySizes>;
  CHECK_THAT(on_tensor({n, m, 3},
                       [&](GraphBuilder<>& b, Value x) {
                         const Value t = b(Transpose{}, b(Relu{}, x));
                         return Values{size_list(b, size_at(b, t, 1), size_at(b, t, 2), size_at(b, t, 0)),
                                       b(shape_op, b(Exp{}, x))};
                       }),
             RewritesTo<Sizing>("t0 = Shape(x); y0 = Concat<axis=0>(Gather(t0, [1,0]), [3]); y1 = t0"));
  CHECK_THAT(
      on_tensor({n, 3}, [&](GraphBuilder<>& b,
                            Value x) { return b(Gather{}, b(opmap::ops::Shape{.start = 1}, b(Transpose{}, x)), -1); }),
      RewritesTo<Sizing>("y = Gather(Shape(x), 0)"));

  SECTION("sums, products and quotients come from the inputs too") {
    CHECK_THAT(graph<f32>({n}, {m},
                          [&](GraphBuilder<>& b, Value x, Value u) { return b(shape_op, b(Concat{.axis = 0}, x, u)); }),
               RewritesTo<Sizing>("y = Add(Shape(u), Shape(x))"));
    CHECK_THAT(on_tensor({n},
                         [&](GraphBuilder<>& b, Value x) {
                           return b(shape_op,
                                    b(Slice{}, b(Tile{}, x, Ints{3}), Ints{0}, Ints{INT64_MAX}, Ints{0}, Ints{4}));
                         }),
               RewritesTo<Sizing>("y = Div(Add(Mul(Shape(x), [3]), [3]), [4])"));
  }
  SECTION("a size that depends on data is read where it first can be") {
    CHECK_THAT(on_tensor({n},
                         [&](GraphBuilder<>& b, Value x) {
                           const Value found = b(NonZero{}, x);
                           const Value first = b(shape_op, found);
                           return Values{first, size_at(b, b(Transpose{}, found), 0)};
                         }),
               RewritesTo<Sizing>("t0 = Shape(NonZero(x)); y0 = t0; y1 = Gather(t0, [1])"));
    CHECK_THAT(on_tensor({n}, [&](GraphBuilder<>& b, Value x) { return b(shape_op, b(NonZero{}, x)); }),
               DoesNotFire<SimplifySizes>("nothing earlier"));
  }
  CHECK_THAT(unary(shape_op, {n, m}), DoesNotFire<SimplifySizes>("already reads"));
  CHECK_THAT(unary(opmap::ops::Shape{.start = 1}, {n, m}), DoesNotFire<SimplifySizes>("already reads"));
}

TEST_CASE("SimplifySliceBounds") {
  const auto cut = [](const Dim& size, std::int64_t back, std::int64_t step) {
    return on_tensor({sym("n")}, [&](GraphBuilder<>& b, Value x) {
      const Value padded = size == sym("n") ? x : b(Pad{}, x, Ints{0, 2});
      const Value end = b(opmap::ops::Shape{}, padded);
      return b(Slice{}, padded, back == 0 ? b.constant(Tensor::list({1})) : b(Sub{}, end, back),
               back == 0 ? end : b.constant(Tensor::list({99})), Ints{0}, Ints{step});
    });
  };
  CHECK_THAT(cut(sym("n"), 0, 1),
             RewritesTo<SimplifySliceBounds>("y = Slice(x, [1], [9223372036854775807], [0], [1])"));
  CHECK_THAT(cut(sym("n") + 2, 2, 1),
             RewritesTo<SimplifySliceBounds>("y = Slice(Pad(x, [0,2]), [-2], [99], [0], [1])"));
  CHECK_THAT(cut(sym("n"), 3, 1), DoesNotFire<SimplifySliceBounds>("no computed bound"));
  CHECK_THAT(cut(sym("n"), 0, -1), DoesNotFire<SimplifySliceBounds>("backwards"));
}

TEST_CASE("SimplifyExpandTarget") {
  const Steps repeat = [](GraphBuilder<>& b, Value x) {
    return b(Expand{}, x, size_list(b, size_at(b, x, 0), Ints{3}, size_at(b, x, 2)));
  };
  CHECK_THAT(on_tensor({sym("n"), 1, sym("m")}, repeat), RewritesTo<SimplifyExpandTarget>("y = Expand(x, [1,3,1])"));
  CHECK_THAT(on_tensor({sym("n"), 1}, [](GraphBuilder<>& b, Value x) { return b(Expand{}, x, size_at(b, x, 0)); }),
             DoesNotFire<SimplifyExpandTarget>("may lack"));
}

TEST_CASE("LeaveExpandToBroadcast") {
  const auto expanded = [](const auto& op, const Sizes& x_sizes, const Sizes& u_sizes, const Ints& target) {
    return graph<f32>(x_sizes, u_sizes,
                      [&](GraphBuilder<>& b, Value x, Value u) { return b(op, b(Expand{}, x, target), u); });
  };
  CHECK_THAT(expanded(Sub{}, {3}, {2, 1}, {2, 3}), RewritesTo<LeaveExpandToBroadcast>("y = Sub(x, u)"));
  CHECK_THAT(expanded(MatMul{}, {2, 3}, {4, 3, 2}, {4, 1, 1}), RewritesTo<LeaveExpandToBroadcast>("y = MatMul(x, u)"));
  CHECK_THAT(
      on_tensor({sym("n")}, [](GraphBuilder<>& b,
                               Value x) { return b(Max{}, x, b(ConstantOfShape{}, b(opmap::ops::Shape{}, x))); }),
      RewritesTo<LeaveExpandToBroadcast>("y = Max(x, 0)"));
  CHECK_THAT(expanded(Sub{}, {3}, {3}, {2, 3}), DoesNotFire<LeaveExpandToBroadcast>("might be smaller"));
  CHECK_THAT(expanded(Sub{}, {3}, {3}, {1, 3}), DoesNotFire<LeaveExpandToBroadcast>("might be smaller"));
  CHECK_THAT(expanded(Sub{}, {3}, {sym("n"), 1}, {2, 3}), DoesNotFire<LeaveExpandToBroadcast>("might be smaller"));
  CHECK_THAT(expanded(MatMul{}, {1, 3}, {3, 3}, {3, 3}), DoesNotFire<LeaveExpandToBroadcast>("might be smaller"));
  const Graph<> no_batch = expanded(MatMul{}, {2, 3}, {0, 3, 2}, {0, 1, 1});
  CHECK_THAT(no_batch, RewritesTo<LeaveExpandToBroadcast>("y = MatMul(x, u)"));
  CHECK_THAT(no_batch,
             DoesNotFire<LeaveExpandToBroadcast>("might be smaller", {.quirks = {opmap::Quirk::matmul_needs_batch}}));
  CHECK_THAT(expanded(PRelu{}, {3}, {2, 3}, {2, 3}), DoesNotFire<LeaveExpandToBroadcast>("does not broadcast"));
}

TEST_CASE("SinkExpand") {
  const auto after = [](const Steps& steps) {
    return on_tensor({3}, [&](GraphBuilder<>& b, Value x) { return steps(b, b(Expand{}, x, Ints{2, 3})); });
  };
  CHECK_THAT(after([](GraphBuilder<>& b, Value e) { return b(Sub{}, e, 2); }),
             RewritesTo<SinkExpand>("y = Expand(Sub(x, 2), [2,3])"));
  CHECK_THAT(after([](GraphBuilder<>& b, Value e) { return Values{b(Neg{}, e), e}; }),
             DoesNotFire<SinkExpand>("used elsewhere"));
  CHECK_THAT(after([](GraphBuilder<>& b, Value e) { return b(Sub{}, e, generate_tensor(f32, {2, 1})); }),
             DoesNotFire<SinkExpand>("larger"));
  CHECK_THAT(after([](GraphBuilder<>& b, Value e) { return b(Cast{.to = bf16}, e); }),
             DoesNotFire<SinkExpand>("lack an Expand", {.quirks = {opmap::Quirk::lacks_rare_dtypes}}));
  CHECK_THAT(graph<i32>({3}, [](GraphBuilder<>& b, Value x) { return b(Div{}, b(Expand{}, x, Ints{0, 3}), x); }),
             DoesNotFire<SinkExpand>("divide by zero"));
}

TEST_CASE("MergeMovements") {
  const Dim n = sym("n");
  CHECK_THAT(moved_by_turns({2, 3, 4, 5}, {{6, 4, 5}, {0, 2, 1}, {2, 3, 5, 4}}),
             RewritesTo<MergeMovements>("y = Transpose<perm=[0,1,3,2]>(x)"));
  CHECK_THAT(moved_by_turns({5, n, 6}, {{5, -1, 3}, {1, 0, 2}, {-1, 2, 5, 3}}),
             RewritesTo<MergeMovements>("y = Transpose<perm=[1,2,0,3]>(Reshape(x, [5,0,2,3]))"));
  CHECK_THAT(moved_by_turns({n, 2, 3, 4}, {{0, 2, 3, 2, 2}, {0, 2, 1, 3, 4}, {0, 3, 8}}),
             RewritesTo<MergeMovements>("y = Reshape(Transpose<perm=[0,2,1,3]>(x), [0,3,8])"));
  CHECK_THAT(moved_by_turns({n, 6, 4}, {{}, {0, 2, 1}, {0, 4, 2, 3}, {0, 2, 3, 1}}),
             RewritesTo<MergeMovements>("y = Reshape(x, [0,2,3,4])"));
  CHECK_THAT(moved_by_turns({2, 3}, {{2, 1, 3}, {2, 1, 0}, {3, 2}}), RewritesTo<MergeMovements>("y = Transpose(x)"));

  CHECK_THAT(moved_by_turns({2, 3}, {{}, {1, 0}, {2, 3}, {1, 0}}), DoesNotFire<MergeMovements>("no shorter"));
  CHECK_THAT(moved_by_turns({2, 6}, {{2, 1, 6}, {1, 0, 2}}), DoesNotFire<MergeMovements>("no shorter"));
  CHECK_THAT(on_tensor({2, 3},
                       [](GraphBuilder<>& b, Value x) {
                         const Value t = b(Transpose{}, b(Unsqueeze{}, x, Ints{1}));
                         return Values{b(Squeeze{}, t, Ints{1}), t};
                       }),
             DoesNotFire<MergeMovements>("no shorter"));
}

TEST_CASE("MergeMovements keeps the numbers of random chains") {
  std::uint64_t state = 1;
  const auto below = [&](std::size_t limit) { return ((state = (state * 6364136223846793005U) + 1) >> 33U) % limit; };
  const auto shuffle = [&](Ints& list) {
    for (std::size_t k = list.size(); k > 1; --k) std::swap(list[k - 1], list[below(k)]);
  };
  int merged = 0;
  for (int trial = 0; trial < 150; ++trial) {
    std::vector<Ints> steps;
    for (std::size_t pairs = 1 + below(3); pairs > 0; --pairs) {
      Ints sizes(1 + below(4), 1);
      for (const std::int64_t factor : {2, 2, 2, 3}) sizes[below(sizes.size())] *= factor;
      Ints perm(sizes.size());
      std::iota(perm.begin(), perm.end(), 0);
      shuffle(perm);
      steps.insert(steps.end(), {sizes, perm});
    }
    const Graph<> chain = moved_by_turns({2, 1, 4, 3}, steps);
    const std::string message = rewrites_to<MergeMovements>(chain, "").message;
    const std::size_t start = message.find("y = ");
    if (!message.starts_with("the result is")) continue;
    ++merged;
    CHECK_THAT(chain, RewritesTo<MergeMovements>(message.substr(start, message.find('\n') - start)));
  }
  CHECK(merged > 50);
}

TEST_CASE("TransposeAsReshape") {
  CHECK_THAT(unary(Transpose{Ints{0, 2, 1}}, {sym("n"), 1, 3}),
             RewritesTo<TransposeAsReshape>("y = Reshape(x, [0,3,1])"));
  CHECK_THAT(unary(Transpose{Ints{0, 2, 1}}, {1, sym("n"), 3}), DoesNotFire<TransposeAsReshape>("may reorder"));
  CHECK_THAT(unary(Transpose{Ints{2, 0, 1}}, {sym("n"), sym("m"), 1}),
             DoesNotFire<TransposeAsReshape>("no constant target"));
}

TEST_CASE("ShuffleAsGather") {
  CHECK_THAT(moved_by_turns({sym("n"), 6, 16}, {{0, 2, 3, 16}, {0, 2, 1, 3}, {0, 6, 16}}),
             RewritesTo<ShuffleAsGather>("y = Gather<axis=1>(x, [0,3,1,4,2,5])"));
  CHECK_THAT(moved_by_turns({6, 2}, {{2, 3, 2}, {1, 0, 2}, {6, 2}}), DoesNotFire<ShuffleAsGather>("too small"));
  CHECK_THAT(moved_by_turns({6, 16}, {{2, 3, 16}, {1, 0, 2}, {3, 32}}),
             DoesNotFire<ShuffleAsGather>("change the shape"));
  CHECK_THAT(moved_by_turns({4, 4, 16}, {{2, 2, 2, 2, 16}, {0, 2, 1, 3, 4}, {4, 4, 16}}),
             DoesNotFire<ShuffleAsGather>("exactly one axis"));
  const auto convolved = on_tensor({1, 6, 16}, [](GraphBuilder<>& b, Value x) {
    const Value shuffled =
        b(Reshape{}, b(Transpose{Ints{0, 2, 1, 3}}, b(Reshape{}, x, Ints{1, 2, 3, 16})), Ints{1, 6, 16});
    return b(Conv{}, shuffled, b.input("w", f32, {4, 6, 1}));
  });
  CHECK_THAT(convolved, DoesNotFire<ShuffleAsGather>("straight into a convolution"));
}

TEST_CASE("PiecesAsSplit") {
  const auto sliced = [](const std::vector<Ints>& cuts) {
    return on_tensor({sym("n"), 5}, [&](GraphBuilder<>& b, Value x) {
      Values pieces;
      for (const Ints& cut : cuts)
        pieces.push_back(b(Neg{}, b(Slice{}, x, Ints{cut[0]}, Ints{cut[1]}, Ints{1}, Ints{cut[2]})));
      return pieces;
    });
  };
  CHECK_THAT(sliced({{-3, 99, 1}, {0, 2, 1}}),
             RewritesTo<PiecesAsSplit>("t0, t1 = Split<axis=1>(x, [2,3]); y0 = Neg(t1); y1 = Neg(t0)"));
  for (const Ints& second : {Ints{3, 5, 1}, Ints{1, 5, 1}, Ints{2, 5, 2}})
    CHECK_THAT(sliced({{0, 2, 1}, second}), DoesNotFire<PiecesAsSplit>("do not cover"));

  const auto gathered = [](bool reshapes) {
    return on_tensor({2, sym("n"), 4}, [=](GraphBuilder<>& b, Value x) {
      Values pieces;
      for (const int index : {0, -1})
        pieces.push_back(reshapes ? b(Reshape{}, b(Gather{}, x, index), Ints{0, 2, 2}) : b(Gather{}, x, index));
      return pieces;
    });
  };
  using Splitting = Rules<PiecesAsSplit, MergeReshapes>;
  CHECK_THAT(gathered(true),
             RewritesTo<Splitting>("t0, t1 = Split(x, [1,1]); y0 = Reshape(t0, [-1,2,2]); y1 = Reshape(t1, [-1,2,2])"));
  CHECK_THAT(gathered(false), DoesNotFire<PiecesAsSplit>("save no node"));
}

TEST_CASE("SqueezedPieceAsGather") {
  const auto unbound = [](const Steps& second) {
    return on_tensor({1, 2, sym("n")}, [&](GraphBuilder<>& b, Value x) {
      const Values pieces = b.outputs(2, Split{.axis = 1}, x);
      return Values{b(Squeeze{}, pieces[0], Ints{1}), second(b, pieces[1]).values()[0]};
    });
  };
  CHECK_THAT(unbound([](GraphBuilder<>& b, Value piece) { return b(Squeeze{}, piece, Ints{1}); }),
             RewritesTo<SqueezedPieceAsGather>("y0 = Gather<axis=1>(x, 0); y1 = Gather<axis=1>(x, 1)"));
  for (const Steps& other :
       std::vector<Steps>{[](GraphBuilder<>& b, Value piece) { return b(Neg{}, piece); },
                          [](GraphBuilder<>& b, Value piece) { return b(Squeeze{}, piece, Ints{0}); },
                          [](GraphBuilder<>& b, Value piece) { return b(Flatten{}, b(Squeeze{}, piece, Ints{1})); }}) {
    CHECK_THAT(unbound(other), DoesNotFire<SqueezedPieceAsGather>("would stay"));
  }
}
