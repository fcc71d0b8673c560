// The decompositions of reductions and running totals.

#include "math_support.hpp"

namespace math_tests {

TEST_CASE("reductions by each other") {
  const Sizes any{sym("n"), 3, sym("m")};
  for (const std::int64_t keep : {0, 1}) {
    for (const Ints& axes : {Ints{1}, Ints{0, -1}, Ints{}}) {
      CAPTURE(keep, axes);
      for (const DType dtype : {f32, f16, i32}) {
        keeps<ReduceL1ViaSum>(of(dtype, ReduceL1{.keepdims = keep}, any, axes));
        keeps<ReduceSumSquareViaSum>(of(dtype, ReduceSumSquare{.keepdims = keep}, any, axes), 1e-3);
        keeps<ReduceL2ViaSum>(of(dtype, ReduceL2{.keepdims = keep}, any, axes), 1e-3);
        keeps<ReduceMeanViaSum>(of(dtype, ReduceMean{.keepdims = keep}, any, axes));
        keeps<ReduceByNegation<ReduceMin>>(of(dtype, ReduceMin{.keepdims = keep}, any, axes));
        keeps<ReduceByNegation<ReduceMax>>(of(dtype, ReduceMax{.keepdims = keep}, any, axes));
        keeps<ReduceInLoop<ReduceMax, Max>>(of(dtype, ReduceMax{.keepdims = keep}, {sym("n"), sym("m"), 3}, axes));
        keeps<ReduceByHalving<ReduceMax, Max>>(of(dtype, ReduceMax{.keepdims = keep}, {2, 7, 1}, axes));
        keeps<ReduceByHalving<ReduceSum, Add>>(of(dtype, ReduceSum{.keepdims = keep}, {2, 7, 3}, axes));
      }
      keeps<ReduceLogSumViaSum>(of(f32, ReduceLogSum{.keepdims = keep}, any, axes));
      keeps<ReduceLogSumExpViaSum>(of(f32, ReduceLogSumExp{.keepdims = keep}, any, axes));
      keeps<ReduceSumAsMatMul>(of(f32, ReduceSum{.keepdims = keep}, any, axes));
      keeps<ReduceSumViaMean>(of(f32, ReduceSum{.keepdims = keep}, {2, 3, 4}, axes));
      keeps<ReduceBoolViaSum<ReduceMax>>(of(boolean, ReduceMax{.keepdims = keep}, any, axes));
      keeps<ReduceBoolViaSum<ReduceMin>>(of(boolean, ReduceMin{.keepdims = keep}, any, axes));
      keeps<ReduceAsTopK<ReduceMax, Max>>(of(i64, ReduceMax{.keepdims = keep}, any, axes));
      keeps<ReduceAsTopK<ReduceMin, Min>>(of(i64, ReduceMin{.keepdims = keep}, any, axes));
      keeps<ReduceByHalving<ReduceProd, Mul>>(of(f32, ReduceProd{.keepdims = keep}, {1, 7, 1}, axes));
      keeps<ReduceInLoop<ReduceProd, Mul>>(of(i64, ReduceProd{.keepdims = keep}, {sym("n"), sym("m"), 2}, axes));
    }
  }
  const Graph<> log_sum_exp = each(ReduceLogSumExp{});
  keeps_on<ReduceLogSumExpViaSum>(log_sum_exp, {numbers(f32, {-infinite, -infinite})});
  keeps_on<ReduceLogSumExpViaSum>(log_sum_exp, {numbers(f32, {infinite, 1})});
  keeps<ReduceL1ViaSum>(each(ReduceL1{.noop_with_empty_axes = 1}));
  keeps<ReduceOfNoAxes<ReduceMax>>(each(ReduceMax{.noop_with_empty_axes = 1}, Ints{}));
  keeps<ReduceOfNoAxes<ReduceMin>>(each(ReduceMin{.noop_with_empty_axes = 1}));
  keeps<ReduceOfNoAxes<ReduceSum>>(each(ReduceSum{.noop_with_empty_axes = 1}));
  keeps<ReduceOfNoAxes<ReduceProd>>(each(ReduceProd{.noop_with_empty_axes = 1}));
  const Graph<> computed_axes = built([](GraphBuilder<>& b) {
    const Value x = b.input("x", f32, {sym("n"), 2, 3, 4});
    return b(ReduceMean{}, x, b.input("axes", i64, {1}));
  });
  keeps<ReduceMeanBySizes>(computed_axes);

  refuses<ReduceMeanViaSum>(computed_axes, "not a constant");
  refuses<ReduceMeanBySizes>(each(ReduceMean{}), "axes are known");
  refuses<ReduceOfNoAxes<ReduceMax>>(each(ReduceMax{}), "has axes");
  refuses<ReduceSumViaMean>(each(ReduceSum{}), "no elements");
  refuses<ReduceLogSumExpViaSum>(of(i32, ReduceLogSumExp{}, {2}), "for floats");
  refuses<ReduceByNegation<ReduceMin>>(of(boolean, ReduceMin{}, {2}), "for numbers");
  refuses<ReduceBoolViaSum<ReduceMax>>(each(ReduceMax{}), "for bool");
  refuses<ReduceAsTopK<ReduceMax, Max>>(each(ReduceMax{}), "NaN");
  refuses<ReduceByHalving<ReduceProd, Mul>>(each(ReduceProd{}), "dynamic");
  refuses<ReduceInLoop<ReduceProd, Mul>>(of(f32, ReduceProd{}, {2}), "static");
}

TEST_CASE("running totals, and the positions of extremes") {
  for (const std::int64_t first : {0, 1}) {
    for (const std::int64_t second : {0, 1}) {
      INFO("the attributes are " << first << " and " << second);
      const CumSum sum{.exclusive = first, .reverse = second};
      const CumProd product{.exclusive = first, .reverse = second};
      keeps<RunningByDoubling<CumSum, Add>>(of(f16, sum, {sym("n"), 5}, -1));
      keeps<RunningByDoubling<CumProd, Mul>>(of(i32, product, {5, sym("n")}, 0));
      keeps<RunningInLoop<CumSum, Add>>(of(f32, sum, {2, sym("n")}, 1));
      keeps<RunningInLoop<CumProd, Mul>>(of(f64, product, {sym("n"), 2}, 0));
      keeps<RunningByDoubling<CumProd, Mul>>(built([&](GraphBuilder<>& b) {
        const Value x = b.input("x", f64, {2, 3, 1, 5});
        return b(product, x, b.input("axis", i32, {}));
      }));
      for (const DType dtype : {f32, i32}) {
        const Graph<> largest =
            of(dtype, ArgMax{.axis = 1, .keepdims = first, .select_last_index = second}, {2, sym("n"), 3});
        const Graph<> least = of(dtype, ArgMin{.keepdims = first, .select_last_index = second}, {9, sym("n")});
        keeps<ArgExtremeAsTopK<ArgMax>>(largest);
        keeps<ArgExtremeAsTopK<ArgMin>>(least);
        keeps<ArgExtremeViaReduce<ArgMax, ReduceMax>>(largest);
        keeps<ArgExtremeViaReduce<ArgMin, ReduceMin>>(least);
      }
    }
  }
  refuses<RunningByDoubling<CumSum, Add>>(each(CumSum{}, 0), "dynamic");
  refuses<RunningInLoop<CumSum, Add>>(of(f32, CumSum{}, {4}, 0), "static");
  refuses<ArgExtremeViaReduce<ArgMax, ReduceMax>>(of(f32, ArgMax{}, {std::int64_t{1} << 31}), "has over");
}

}  // namespace math_tests
