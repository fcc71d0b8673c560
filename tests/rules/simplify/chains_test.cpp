#include <cmath>
#include <limits>

#include "chain.hpp"
#include "opmap/rules/simplify/bounds.hpp"
#include "opmap/rules/simplify/concats.hpp"
#include "opmap/rules/simplify/constant_chains.hpp"
#include "opmap/rules/simplify/padded_windows.hpp"
#include "opmap/rules/simplify/slices.hpp"

using namespace opmap::ops;
using namespace opmap::rules;

namespace {

template <class Op, class... More>
ChainLink then(const Op& op, const More&... more) {
  return [=](GraphBuilder<>& b, Value x) { return b(op, x, more...); };
}

ChainLink then_cut(std::int64_t start, std::int64_t end, std::int64_t step = 1, std::int64_t axis = 0) {
  return then(Slice{}, Ints{start}, Ints{end}, Ints{axis}, Ints{step});
}

/// Pads the last axis of three.
ChainLink then_pad(std::int64_t before, std::int64_t after, double fill = 0) {
  return then(Pad{}, Ints{0, 0, before, 0, 0, after}, fill);
}

}  // namespace

TEST_CASE("MergeClamps") {
  const auto merges = [](const char* result) { return RewritesTo<MergeClamps>(result); };
  CHECK_THAT(chain_of({20}, {then(Clip{}, -1, 2), then(Clip{}, 0, 5)}), merges("y = Clip(x, 0, 2)"));
  CHECK_THAT(chain_of({20}, {then(Clip{}, -1, 0), then(Clip{}, 1, 2)}), merges("y = Clip(x, 1, 1)"));
  CHECK_THAT(chain_of({20}, {then(Clip{}, 2, -1), then(Relu{})}), merges("y = Clip(x, 0, 0)"));
  CHECK_THAT(chain_of({20}, {then(Clip{}, none, 2), then(Clip{}, -1)}), merges("y = Clip(x, -1, 2)"));
  CHECK_THAT(chain_of({20}, {then(Relu{}), then(Min{}, 2)}), merges("y = Clip(x, 0, 2)"));
  CHECK_THAT(chain_of({20}, {then(Relu{}), then(Relu{})}), merges("y = Relu(x)"));
  CHECK_THAT(chain_of({20}, {then(Relu{}), then(Max{}, 1)}), merges("y = Max(x, 1)"));
  CHECK_THAT(chain_of({20}, {then(Min{}, 2), then(Min{}, 1)}, i32), merges("y = Min(x, 1)"));
  CHECK_THAT(chain_of({20}, {then(Clip{}, 1), then(Clip{}, 2)}, i8), merges("y = Clip(x, 2, 127)"));

  const auto stays = [](const char* reason) { return DoesNotFire<MergeClamps>(reason); };
  CHECK_THAT(chain_of({3}, {then(Max{}, Tensor::of(f32, {1, 1}, {0})), then(Min{}, 1)}), stays("one plain number"));
  CHECK_THAT(chain_of({3}, {then(Relu{}), then(Min{}, std::nan(""))}), stays("one plain number"));
  CHECK_THAT(chain_of({3}, {then(Max{}, 0), then(Min{}, (std::int64_t{1} << 60) + 1)}, i64), stays("one plain number"));
  const Graph<> doubles = chain_of({3}, {then(Max{}, 0), then(Min{}, 1)}, f64);
  CHECK_THAT(doubles, merges("y = Clip(x, 0, 1)"));
  CHECK_THAT(doubles, DoesNotFire<MergeClamps>("lack a Clip", {.quirks = {opmap::Quirk::lacks_rare_dtypes}}));
}

TEST_CASE("Steps by constants merge") {
  const auto product = [](const char* result) { return RewritesTo<MergeConstantFactors>(result); };
  CHECK_THAT(chain_of({4}, {then(Mul{}, 3), then(Mul{}, 5)}, i32), product("y = Mul(x, 15)"));
  CHECK_THAT(chain_of({4}, {then(Div{}, 3), then(Div{}, 5)}), product("y = Div(x, 15)"));
  CHECK_THAT(chain_of({4}, {then(Div{}, 3), then(Mul{}, 6)}), product("y = Mul(x, 2)"));
  CHECK_THAT(chain_of({4}, {then(Mul{}, generate_tensor(f32, {4})), then(Div{}, 3)}), product("y = Mul(x, f32[4])"));
  const auto no_product = [](const char* reason) { return DoesNotFire<MergeConstantFactors>(reason); };
  CHECK_THAT(chain_of({4}, {then(Div{}, 2), then(Mul{}, 2)}, i32), no_product("integers"));
  CHECK_THAT(chain_of({4}, {then(Mul{}, 300), then(Mul{}, 300)}, f16), no_product("normal range"));
  CHECK_THAT(chain_of({4}, {then(Mul{}, 1e-30), then(Mul{}, 1e-30)}), no_product("normal range"));
  CHECK_THAT(chain_of({4}, {then(Div{}, 3), then(Mul{}, 3), then(Floor{})}), no_product("rounded or compared"));
  CHECK_THAT(chain_of({4}, {then(Mul{}, generate_tensor(f32, {4})), then(Mul{}, generate_tensor(f32, {4, 1}))}),
             no_product("larger than both"));

  CHECK_THAT(chain_of({4}, {then(Add{}, 2), then(Sub{}, 5)}, i64), RewritesTo<MergeConstantTerms>("y = Add(x, -3)"));
  CHECK_THAT(chain_of({4}, {then(Sub{}, 2), then(Sub{}, 1)}), RewritesTo<MergeConstantTerms>("y = Sub(x, 3)"));
  CHECK_THAT(chain_of({4}, {then(Sub{}, 1), then(Add{}, 1e-8)}), DoesNotFire<MergeConstantTerms>("not exact"));
  CHECK_THAT(chain_of({4}, {then(Add{}, 0x1.8p23), then(Sub{}, 0x1.8p23)}), DoesNotFire<MergeConstantTerms>("cancel"));
  CHECK_THAT(chain_of({4}, {then(Add{}, 0x1.8p23), then(Sub{}, 0x1.8p22)}),
             DoesNotFire<MergeConstantTerms>("rounds x"));
  CHECK_THAT(chain_of({4}, {then(Add{}, 1), then(Add{}, 2), then(Less{}, 3)}),
             DoesNotFire<MergeConstantTerms>("compared"));
}

TEST_CASE("MergeSlices") {
  const auto merges = [](const char* result) { return RewritesTo<MergeSlices>(result); };
  const opmap::Shape any{sym("n"), 4};
  CHECK_THAT(chain_of(any, {then_cut(-1, -9, -1, 1), then_cut(1, 3)}),
             merges("y = Slice(x, [1,-1], [3,-9], [0,1], [1,-1])"));
  CHECK_THAT(chain_of(any, {then_cut(1, -1), then_cut(1, -1)}), merges("y = Slice(x, [2], [-2], [0])"));
  CHECK_THAT(chain_of({9}, {then_cut(-8, 99, 2), then_cut(-3, -1)}), merges("y = Slice(x, [3], [7], [0], [2])"));
  CHECK_THAT(chain_of(any, {then_cut(0, 3), then_cut(-2, 9)}), DoesNotFire<MergeSlices>("not static"));
  CHECK_THAT(chain_of({9}, {then_cut(1, 8), then_cut(5, 0, -1)}), DoesNotFire<MergeSlices>("backwards"));
  CHECK_THAT(chain_of({9}, {then_cut(1, 8), then_cut(0, 5, INT64_MAX)}), DoesNotFire<MergeSlices>("overflow"));

  SECTION("every pair of forward cuts, at every size") {
    using opmap::rules::algebra::Cut;
    const auto taken = [](const Ints& list, const Cut& cut) {
      const auto size = std::ssize(list);
      const auto place = [&](std::int64_t k) { return std::clamp<std::int64_t>(k < 0 ? k + size : k, 0, size); };
      Ints kept;
      for (std::int64_t k = place(cut.start); k < place(cut.end); k += cut.step)
        kept.push_back(list[static_cast<std::size_t>(k)]);
      return kept;
    };
    std::vector<Cut> cuts;
    for (const std::int64_t start : Ints{-3, 0, 1, 4}) {
      for (const std::int64_t end : Ints{-2, 0, 3, 6, INT64_MAX})
        cuts.insert(cuts.end(), {{start, end, 1}, {start, end, 2}});
    }
    std::size_t merged = 0, wrong = 0;
    for (std::size_t pair = 0; pair < cuts.size() * cuts.size(); ++pair) {
      const Cut first = cuts[pair / cuts.size()], second = cuts[pair % cuts.size()];
      for (const std::int64_t size : Ints{0, 1, 2, 5, 9}) {
        const Ints list = query::axis_range(0, size);
        for (const Dim& known : {Dim(size), sym("n")}) {
          try {
            if (taken(list, chained(first, second, known)) != taken(taken(list, first), second)) ++wrong;
            ++merged;
          } catch (const opmap::Error&) {
            if (known.is_constant()) ++wrong;
          }
        }
      }
    }
    CHECK(merged > 10'000);
    CHECK(wrong == 0);
  }
}

TEST_CASE("The operands of a Concat") {
  const Concat rows{.axis = 0};
  CHECK_THAT(binary(rows, {0, 2}, {3, 2}), RewritesTo<RemoveEmptyConcatOperands>("y = u"));
  CHECK_THAT(binary(rows, {2, 0}, {3, 0}), DoesNotFire<RemoveEmptyConcatOperands>("known to be empty"));

  const auto nested = [&](std::int64_t axis, bool is_shared) {
    return graph<f32>({2, 2}, {2, 2}, [&](GraphBuilder<>& b, Value x, Value u) {
      const Value inner = b(Concat{.axis = axis}, x, u);
      const Value y = axis == 0 ? b(rows, inner, x, inner) : b(rows, inner, inner);
      return is_shared ? Values{y, inner} : Values{y};
    });
  };
  CHECK_THAT(nested(0, false), RewritesTo<MergeConcats>("y = Concat<axis=0>(x, u, x, x, u)"));
  const ChainLink repeat = [&](GraphBuilder<>& b, Value x) { return b(rows, Values(65, x)); };
  CHECK_THAT(chain_of({1}, {repeat, then(rows)}), DoesNotFire<MergeConcats>("too many operands"));
  CHECK_THAT(chain_of({1}, {repeat, then_cut(3, 4)}), DoesNotFire<SliceConcatOperand>("too many operands"));
  CHECK_THAT(nested(1, false), DoesNotFire<MergeConcats>("on this axis"));
  CHECK_THAT(nested(0, true), DoesNotFire<MergeConcats>("without other uses"));

  CHECK_THAT(unary<i64>(rows, {2}, Ints{1}, Ints{2, 3}),
             RewritesTo<MergeConcatConstants>("y = Concat<axis=0>(x, [1,2,3])"));
  CHECK_THAT(unary<i64>(rows, {2}, Ints{1}, Ints(2000, 1)), DoesNotFire<MergeConcatConstants>("no small constants"));
}

TEST_CASE("JoinAdjacentPieces") {
  const auto rejoined = [](std::int64_t axis, std::size_t first) {
    return graph<f32>({4, 4}, [=](GraphBuilder<>& b, Value x) {
      const Values pieces = b.outputs(2, Split{}, x);
      return b(Concat{.axis = axis}, pieces[first], pieces[1 - first]);
    });
  };
  CHECK_THAT(rejoined(0, 0), RewritesTo<JoinAdjacentPieces>("y = x"));
  CHECK_THAT(graph<f32>({6},
                        [](GraphBuilder<>& b, Value x) {
                          const Value head = then_cut(0, 2)(b, x), middle = then_cut(2, 4)(b, x);
                          return Values{b(Concat{.axis = 0}, head, middle), head, middle};
                        }),
             DoesNotFire<JoinAdjacentPieces>("adjacent pieces"));
  CHECK_THAT(rejoined(0, 1), DoesNotFire<JoinAdjacentPieces>("adjacent pieces"));
  CHECK_THAT(rejoined(1, 0), DoesNotFire<JoinAdjacentPieces>("adjacent pieces"));

  const auto joined = [](const Dim& size, const ChainLink& first, const ChainLink& second) {
    return graph<f32>({size},
                      [&](GraphBuilder<>& b, Value x) { return b(Concat{.axis = 0}, first(b, x), second(b, x)); });
  };
  CHECK_THAT(joined(sym("n"), then_cut(0, -2), then_cut(-2, INT64_MAX)), RewritesTo<JoinAdjacentPieces>("y = x"));
  CHECK_THAT(joined(sym("n"), then_cut(1, 2), then_cut(2, 4)),
             RewritesTo<JoinAdjacentPieces>("y = Slice(x, [1], [4], [0])"));
  CHECK_THAT(joined(6, then_cut(0, 2), then_cut(3, 6)), DoesNotFire<JoinAdjacentPieces>("adjacent pieces"));
  CHECK_THAT(joined(6, then_cut(3, 2), then_cut(2, 6)), DoesNotFire<JoinAdjacentPieces>("adjacent pieces"));
  CHECK_THAT(joined(6, then_cut(0, 2), then_cut(2, 6, 2)), DoesNotFire<JoinAdjacentPieces>("adjacent pieces"));
}

TEST_CASE("Reading from one operand of a Concat") {
  const auto from = [](const Dim& first, const Dim& second, const ChainLink& read) {
    return graph<f32>({first, 4}, {second, 4},
                      [&](GraphBuilder<>& b, Value x, Value u) { return read(b, b(Concat{.axis = 0}, x, u)); });
  };
  const Dim n = sym("n");
  CHECK_THAT(from(2, n, then_cut(2, INT64_MAX)), RewritesTo<SliceConcatOperand>("y = u"));
  CHECK_THAT(from(n, 3, then_cut(-2, -1)), RewritesTo<SliceConcatOperand>("y = Slice(u, [1], [2], [0])"));
  CHECK_THAT(from(2, 3, then_cut(1, 3)), DoesNotFire<SliceConcatOperand>("several operands"));
  CHECK_THAT(from(n, 3, then_cut(0, 1)), DoesNotFire<SliceConcatOperand>("several operands"));
  CHECK_THAT(from(2, 3, then_cut(0, 2, 1, 1)), DoesNotFire<SliceConcatOperand>("joined axis"));

  CHECK_THAT(from(2, 3, then(Gather{}, Ints{4, 2})), RewritesTo<GatherConcatOperand>("y = Gather(u, [2,0])"));
  CHECK_THAT(from(2, 3, then(Gather{}, -5)), RewritesTo<GatherConcatOperand>("y = Gather(x, -2)"));
  CHECK_THAT(from(n, 1, then(Gather{}, -1)), RewritesTo<GatherConcatOperand>("y = Squeeze(u, [0])"));
  CHECK_THAT(from(2, 3, then(Gather{}, Ints{1, 2})), DoesNotFire<GatherConcatOperand>("several operands"));
  CHECK_THAT(from(2, 3, then(Gather{}, Ints{0, -1})), DoesNotFire<GatherConcatOperand>("both ends"));
  CHECK_THAT(from(2, 3, then(Gather{.axis = 1}, 0)), DoesNotFire<GatherConcatOperand>("another axis"));
}

TEST_CASE("FoldPadIntoConv") {
  const opmap::Shape line{sym("n"), 2, 6};
  const Tensor w = generate_tensor(f32, {3, 2, 2});
  CHECK_THAT(chain_of(line, {then_pad(2, 0), then(Conv{.auto_pad = "SAME_LOWER"}, w)}),
             RewritesTo<FoldPadIntoConv>("y = Conv<pads=[3,0]>(x, f32[3,2,2])"));
  CHECK_THAT(chain_of(line, {then(Pad{}, Ints{0, 1}, none, Ints{-1}), then(Conv{}, w)}),
             RewritesTo<FoldPadIntoConv>("y = Conv<pads=[0,1]>(x, f32[3,2,2])"));
  const auto stays = [](const char* reason) { return DoesNotFire<FoldPadIntoConv>(reason); };
  CHECK_THAT(chain_of(line, {then_pad(1, -1), then(Conv{}, w)}), stays("crops"));
  CHECK_THAT(chain_of(line, {then_pad(1, 1, 2), then(Conv{}, w)}), stays("with zeros"));
  CHECK_THAT(chain_of(line, {then(Pad{.mode = "edge"}, Ints{0, 0, 1, 0, 0, 1}), then(Conv{}, w)}), stays("a constant"));
  CHECK_THAT(chain_of({1, 1, 6}, {then(Pad{}, Ints{0, 1, 0, 0, 0, 0}), then(Conv{}, w)}), stays("the channels"));
  CHECK_THAT(chain_of({1, 2, sym("n")}, {then_pad(1, 1), then(Conv{.auto_pad = "SAME_UPPER", .strides = Ints{2}}, w)}),
             stays("its own pads"));
  CHECK_THAT(
      chain_of(line, {[](GraphBuilder<>& b, Value x) { return b(Pad{}, x, b.input("p", i64, {6})); }, then(Conv{}, w)}),
      stays("pads"));

  SECTION("pads that are computed from the size") {
    const auto padded = [](bool at_the_end) {
      const ChainLink pad = [=](GraphBuilder<>& b, Value x) {
        const Value odd = b(Mod{}, b(opmap::ops::Shape{.start = 2}, x), 2);
        const Value more = b(Add{}, odd, 1);
        const Value zero = b.constant(Tensor::list({0, 0}));
        return b(Pad{}, x,
                 at_the_end ? b(Concat{.axis = 0}, zero, odd, zero, Ints{1})
                            : b(Concat{.axis = 0}, zero, more, zero, Ints{0}));
      };
      return chain_of({1, 2, sym("n")}, {pad, then(Conv{.strides = Ints{2}}, generate_tensor(f32, {1, 2, 3}))});
    };
    CHECK_THAT(padded(true),
               RewritesTo<FoldPadIntoConv>("y = Conv<auto_pad=SAME_UPPER, pads=none, strides=[2]>(x, f32[1,2,3])"));
    CHECK_THAT(padded(false), stays("not as those of SAME_UPPER"));
  }
}

TEST_CASE("A Pad folds into a pool") {
  const opmap::Shape line{1, 2, 6};
  const AveragePool average{.kernel_shape = {3}};
  CHECK_THAT(
      chain_of(line, {then_pad(1, 2), then(average)}),
      RewritesTo<FoldPadIntoAveragePool>("y = AveragePool<kernel_shape=[3], pads=[1,2], count_include_pad=1>(x)"));
  const auto stays = [](const char* reason) { return DoesNotFire<FoldPadIntoAveragePool>(reason); };
  CHECK_THAT(chain_of({1, 1, 0}, {then_pad(2, 2), then(average)}), stays("the image is empty"));
  CHECK_THAT(chain_of(line, {then_pad(1, 1), then(AveragePool{.kernel_shape = {3}, .pads = Ints{1, 1}})}),
             stays("count"));
  CHECK_THAT(chain_of(line, {then_pad(1, 1), then(AveragePool{.kernel_shape = {3}, .ceil_mode = 1})}),
             stays("ceil_mode"));
  CHECK_THAT(chain_of(line, {then_pad(3, 0), then(average)}), stays("nothing but padding"));
  CHECK_THAT(chain_of(line, {then_pad(1, 1, 1), then(average)}), stays("with zeros"));

  const MaxPool largest{.kernel_shape = {3}};
  CHECK_THAT(chain_of(line, {then_pad(1, 2, -std::numeric_limits<double>::infinity()), then(largest)}),
             RewritesTo<FoldPadIntoMaxPool>("y = MaxPool<kernel_shape=[3], pads=[1,2]>(x)"));
  CHECK_THAT(chain_of(line, {then(Relu{}), then_pad(1, 1), then(largest)}),
             RewritesTo<FoldPadIntoMaxPool>("y = MaxPool<kernel_shape=[3], pads=[1,1]>(Relu(x))"));
  CHECK_THAT(chain_of(line, {then_pad(1, 1), then(largest)}), DoesNotFire<FoldPadIntoMaxPool>("may win"));
  CHECK_THAT(graph<f32>(line, [&](GraphBuilder<>& b,
                                  Value x) { return b.outputs(2, largest, then_pad(1, 1)(b, b(Relu{}, x))); }),
             DoesNotFire<FoldPadIntoMaxPool>("output 1, which is used"));
}
