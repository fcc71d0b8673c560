#include "opmap/rules/simplify/no_ops.hpp"

#include "opmap/rules/simplify/casts.hpp"
#include "opmap/rules/simplify/neutral_elements.hpp"
#include "opmap/rules/simplify/reduced_axes.hpp"
#include "support/graphs.hpp"

using namespace opmap::ops;
using namespace opmap::rules;

namespace {

Tensor all_of_them(DType dtype, const Ints& shape, double number) {
  return Tensor::of(dtype, shape, std::vector<double>(opmap::element_count(shape), number));
}

/// Zeros of shape [k, n, 2], for an x of shape [_, n, _].
Value zero_state(GraphBuilder<>& b, Value x, std::int64_t k) {
  return b(ConstantOfShape{}, b(Concat{.axis = 0}, Ints{k}, b(opmap::ops::Shape{.end = 2, .start = 1}, x), Ints{2}));
}

}  // namespace

TEST_CASE("RemoveNeutralOperand") {
  const opmap::Shape rows{sym("n"), 3};
  for (const Graph<>&g :
       {unary(Add{}, rows, 0), unary(Sub{}, rows, all_of_them(f32, {1, 3}, 0)), unary(Mul{}, rows, 1),
        unary<i64>(Div{}, rows, 1), unary(Pow{}, rows, 1), unary<boolean>(And{}, rows, 1),
        unary<boolean>(Or{}, rows, 0), unary<boolean>(Xor{}, rows, 0), graph<f32>(rows, [](GraphBuilder<>& b, Value x) {
          return b(Add{}, b(ConstantOfShape{}, b(opmap::ops::Shape{}, x)), x);
        })}) {
    CHECK_THAT(g, RewritesTo<RemoveNeutralOperand>("y = x"));
  }
  const auto stays = [](const char* reason) { return DoesNotFire<RemoveNeutralOperand>(reason); };
  CHECK_THAT(unary(Add{}, {1, 3}, all_of_them(f32, {2, 3}, 0)), stays("may broadcast"));
  CHECK_THAT(unary(Add{}, {sym("n")}, all_of_them(f32, {2}, 0)), stays("may broadcast"));
  CHECK_THAT(unary(Mul{}, {3}, all_of_them(f32, {1, 1, 1}, 1)), stays("may broadcast"));
  CHECK_THAT(unary(Mul{}, rows, Tensor::of(f32, {3}, {1, 1, 2})), stays("elements are 1"));
  CHECK_THAT(unary(Mul{}, rows, 0), stays("elements are 1"));
  CHECK_THAT(graph<f32>(rows, [](GraphBuilder<>& b, Value x) { return b(Sub{}, 0, x); }), stays("elements are 0"));
  CHECK_THAT(graph<f32>(rows, [](GraphBuilder<>& b, Value x) { return b(Div{}, 1, x); }), stays("elements are 1"));
  CHECK_THAT(graph<f32>(rows, [](GraphBuilder<>& b, Value x) { return b(Reciprocal{}, b(Neg{}, b(Add{}, x, 0))); }),
             stays("-0"));
}

TEST_CASE("KeepAbsorbingOperand") {
  CHECK_THAT(unary<boolean>(And{}, {1}, all_of_them(boolean, {2}, 0)), RewritesTo<KeepAbsorbingOperand>("y = [0,0]"));
  CHECK_THAT(unary<boolean>(Or{}, {2}, all_of_them(boolean, {2}, 1)), RewritesTo<KeepAbsorbingOperand>("y = [1,1]"));
  CHECK_THAT(unary<boolean>(Or{}, {2}, 1), DoesNotFire<KeepAbsorbingOperand>("may broadcast"));
}

TEST_CASE("An op applied twice") {
  const auto twice = [](auto op, DType dtype) {
    return graph([=](GraphBuilder<>& b) { return b(op, b(op, b.input("x", dtype, {6}))); });
  };
  for (const Graph<>& g : {twice(Neg{}, f32), twice(Not{}, boolean), twice(BitwiseNot{}, i32)})
    CHECK_THAT(g, RewritesTo<CancelInvolution>("y = x"));
  CHECK_THAT(twice(Round{}, f32), RewritesTo<RemoveIdempotentOp>("y = Round(x)"));
  CHECK_THAT(twice(Abs{}, i32), RewritesTo<RemoveIdempotentOp>("y = Abs(x)"));
  CHECK_THAT(graph<f32>({6}, [](GraphBuilder<>& b, Value x) { return b(Max{}, x, x); }),
             RewritesTo<RemoveIdempotentOp>("y = x"));
  CHECK_THAT(binary(Max{}, {6}, {6}), DoesNotFire<RemoveIdempotentOp>("two different things"));
}

TEST_CASE("Where") {
  const auto choose = [](const Tensor& condition, const opmap::Shape& x_shape) {
    return graph<f32>(x_shape, {3}, [&](GraphBuilder<>& b, Value x, Value u) { return b(Where{}, condition, x, u); });
  };
  CHECK_THAT(choose(all_of_them(boolean, {3}, 1), {2, 3}), RewritesTo<RemoveDecidedWhere>("y = x"));
  CHECK_THAT(choose(all_of_them(boolean, {}, 0), {1}), RewritesTo<RemoveDecidedWhere>("y = u"));
  CHECK_THAT(choose(all_of_them(boolean, {}, 0), {2, 3}), DoesNotFire<RemoveDecidedWhere>("may broadcast"));
  CHECK_THAT(choose(all_of_them(boolean, {2, 3}, 1), {3}), DoesNotFire<RemoveDecidedWhere>("may broadcast"));
  CHECK_THAT(choose(Tensor::of(boolean, {3}, {1, 0, 1}), {3}), DoesNotFire<RemoveDecidedWhere>("two different things"));
  CHECK_THAT(graph<f32>({3}, [](GraphBuilder<>& b, Value x) { return b(Where{}, b(IsNaN{}, x), x, x); }),
             RewritesTo<RemoveDecidedWhere>("y = x"));
  CHECK_THAT(graph<f32>({3}, [](GraphBuilder<>& b, Value x) { return b(Where{}, b(Not{}, b(Less{}, x, 1)), x, 2); }),
             RewritesTo<SwapWhereBranches>("y = Where(Less(x, 1), 2, x)"));
}

TEST_CASE("Negations and reciprocals are absorbed") {
  CHECK_THAT(graph<f32>({3}, {3}, [](GraphBuilder<>& b, Value x, Value u) { return b(Add{}, b(Neg{}, u), x); }),
             RewritesTo<AbsorbNegation>("y = Sub(x, u)"));
  CHECK_THAT(graph<f32>({3}, {3}, [](GraphBuilder<>& b, Value x, Value u) { return b(Sub{}, x, b(Neg{}, u)); }),
             RewritesTo<AbsorbNegation>("y = Add(x, u)"));
  CHECK_THAT(graph<f32>({3}, {3}, [](GraphBuilder<>& b, Value x, Value u) { return b(Sub{}, b(Neg{}, x), u); }),
             DoesNotFire<AbsorbNegation>("of Neg"));
  const auto by_reciprocal = [](GraphBuilder<>& b, Value x, Value u) { return b(Mul{}, b(Div{}, 1, u), x); };
  CHECK_THAT(graph<f32>({3}, {3}, by_reciprocal), RewritesTo<AbsorbReciprocal>("y = Div(x, u)"));
  CHECK_THAT(graph<i32>({3}, {3}, by_reciprocal), DoesNotFire<AbsorbReciprocal>("in integers"));
  CHECK_THAT(
      graph<f32>({3}, {3}, [&](GraphBuilder<>& b, Value x, Value u) { return b(Floor{}, by_reciprocal(b, x, u)); }),
      DoesNotFire<AbsorbReciprocal>("rounded or compared"));
}

TEST_CASE("RemoveDropout") {
  CHECK_THAT(unary(Dropout{}, {4}), RewritesTo<RemoveDropout>("y = x"));
  CHECK_THAT(unary(Dropout{}, {4}, 0.5, 0), RewritesTo<RemoveDropout>("y = x"));
  CHECK_THAT(unary(Dropout{}, {4}, 0, 1), RewritesTo<RemoveDropout>("y = x"));
  CHECK_THAT(unary(Dropout{}, {4}, none, 1), DoesNotFire<RemoveDropout>("training mode"));
  CHECK_THAT(graph<f32>({4}, [](GraphBuilder<>& b, Value x) { return b.outputs(2, Dropout{}, x); }),
             DoesNotFire<RemoveDropout>("output 1, which is used"));
}

TEST_CASE("Movements that move nothing") {
  const opmap::Shape rows{sym("n"), 3};
  CHECK_THAT(unary(Pad{}, rows, Ints{0, 0, 0, 0}, 5), RewritesTo<RemoveEmptyPad>("y = x"));
  CHECK_THAT(unary(Pad{}, rows, Ints{0, 1, 0, -1}), DoesNotFire<RemoveEmptyPad>("elements are 0"));

  for (const Graph<>& g : {unary(Concat{.axis = 1}, rows), unary(Sum{}, rows), unary(Min{}, rows)})
    CHECK_THAT(g, RewritesTo<RemoveVariadicOfOne>("y = x"));
  CHECK_THAT(binary(Concat{.axis = 1}, rows, rows), DoesNotFire<RemoveVariadicOfOne>("one input"));

  CHECK_THAT(unary(Slice{}, rows, Ints{0, -3}, Ints{INT64_MAX, 3}), RewritesTo<RemoveWholeSlice>("y = x"));
  CHECK_THAT(unary(Slice{}, rows, Ints{0}, Ints{1000}), DoesNotFire<RemoveWholeSlice>("change the shape"));
  CHECK_THAT(unary(Slice{}, rows, Ints{-1}, Ints{-9}, Ints{1}, Ints{-1}), DoesNotFire<RemoveWholeSlice>("backwards"));
}

TEST_CASE("Pools and Resize that do nothing") {
  const opmap::Shape line{1, 2, 4};
  CHECK_THAT(unary(MaxPool{.kernel_shape = {1}}, line), RewritesTo<RemoveUnitPool>("y = x"));
  CHECK_THAT(unary(GlobalAveragePool{}, {1, 2, 1}), RewritesTo<RemoveUnitPool>("y = x"));
  CHECK_THAT(unary(AveragePool{.kernel_shape = {3}, .pads = Ints{1, 1}}, line), DoesNotFire<RemoveUnitPool>("larger"));
  CHECK_THAT(unary(MaxPool{.kernel_shape = {1}, .strides = Ints{2}}, line), DoesNotFire<RemoveUnitPool>("the shape"));

  const auto scales = [](double last) { return Tensor::of(f32, {3}, {1, 1, last}); };
  CHECK_THAT(unary(Resize{}, line, none, scales(1)), RewritesTo<RemoveUnitResize>("y = x"));
  CHECK_THAT(unary(Resize{}, line, none, none, Ints{1, 2, 4}), RewritesTo<RemoveUnitResize>("y = x"));
  CHECK_THAT(unary(Resize{}, line, none, scales(2)), DoesNotFire<RemoveUnitResize>("change the shape"));
  CHECK_THAT(unary(Resize{}, line, none, scales(1.2)), DoesNotFire<RemoveUnitResize>("differ from 1"));
  CHECK_THAT(unary(Resize{.coordinate_transformation_mode = "tf_crop_and_resize"}, line,
                   Tensor::of(f32, {6}, {0, 0, 0.5, 1, 1, 1}), none, Ints{1, 2, 4}),
             DoesNotFire<RemoveUnitResize>("crops"));
}

TEST_CASE("OmitZeroInitialState") {
  const auto lstm = [](bool starts_at_zero) {
    return graph<f32>({3, sym("n"), 2}, [=](GraphBuilder<>& b, Value x) {
      const Value h =
          starts_at_zero ? b(Slice{}, zero_state(b, x, 2), Ints{1}, Ints{2}) : b(Slice{}, x, Ints{0}, Ints{1});
      const Tensor w = generate_tensor(f32, {1, 8, 2});
      return b(LSTM{.hidden_size = 2}, x, w, w, none, none, h, h);
    });
  };
  CHECK_THAT(lstm(true), RewritesTo<OmitZeroInitialState>("y = LSTM<hidden_size=2>(x, f32[1,8,2], f32[1,8,2])"));
  CHECK_THAT(lstm(false), DoesNotFire<OmitZeroInitialState>("known to be zero"));
}

TEST_CASE("FoldCastOfUnusedElements") {
  const auto table = [](const std::vector<double>& is_near) {
    return graph<i64>({2}, [&](GraphBuilder<>& b, Value x) {
      const Value far = b(Cast{.to = i64}, Tensor::of(f32, {2}, {-std::numeric_limits<double>::infinity(), 2.5}));
      return b(Where{}, Tensor::of(boolean, {2}, is_near), x, b(Add{}, far, 8));
    });
  };
  CHECK(structure(rewritten<FoldCastOfUnusedElements>(table({1, 0}))).find("Add([0,2], 8)") != std::string::npos);
  CHECK_THAT(table({0, 1}), DoesNotFire<FoldCastOfUnusedElements>("does not fit"));
}

TEST_CASE("Casts") {
  CHECK_THAT(unary(Cast{.to = f32}, {4}), RewritesTo<RemoveSameCast>("y = x"));
  CHECK_THAT(unary(Cast{.to = f16}, {4}), DoesNotFire<RemoveSameCast>("changes the dtype"));
  CHECK_THAT(unary(CastLike{}, {4}, Ints{1}), RewritesTo<ResolveCastLike>("y = Cast<to=i64>(x)"));
  CHECK_THAT(binary(CastLike{}, {4}, {2}), RewritesTo<ResolveCastLike>("y = x"));

  const auto via = [](const std::array<DType, 3>& way) {
    return graph(
        [&](GraphBuilder<>& b) { return b(Cast{.to = way[2]}, b(Cast{.to = way[1]}, b.input("x", way[0], {40}))); });
  };
  using Ways = std::vector<std::array<DType, 3>>;
  for (const auto& way : Ways{{f16, f32, f16}, {boolean, f16, boolean}, {i32, i64, i32}, {i8, u8, i8}, {u8, bf16, u8}})
    CHECK_THAT(via(way), RewritesTo<MergeCasts>("y = x"));
  for (const auto& way :
       Ways{{boolean, i64, f32}, {i32, f64, f32}, {i64, i32, u8}, {f16, f32, boolean}, {u8, i16, f16}})
    CHECK_THAT(via(way), RewritesTo<MergeCasts>(opmap::wording::cat("y = Cast<to=", way[2], ">(x)")));
  for (const auto& way : Ways{{f32, i32, boolean},
                              {f32, i32, f32},
                              {i32, u32, i64},
                              {f32, f16, f32},
                              {f16, bf16, f32},
                              {i32, f32, i32},
                              {i64, i32, i64},
                              {i32, f64, i8},
                              {i32, boolean, i32},
                              {i64, i32, boolean}})
    CHECK_THAT(via(way), DoesNotFire<MergeCasts>("may change the result"));
}

TEST_CASE("Reductions") {
  const opmap::Shape column{sym("n"), 1, 3};
  CHECK_THAT(unary(ReduceMean{}, column, Ints{1}), RewritesTo<RemoveUnitReduction>("y = x"));
  CHECK_THAT(unary(ReduceSum{.noop_with_empty_axes = 1}, column), RewritesTo<RemoveUnitReduction>("y = x"));
  CHECK_THAT(unary(ReduceMax{.keepdims = 0}, column, Ints{-2}), RewritesTo<RemoveUnitReduction>("y = Squeeze(x, [1])"));
  CHECK_THAT(unary(ReduceSum{}, column), DoesNotFire<RemoveUnitReduction>("axis 0 may differ"));
  CHECK_THAT(unary(ReduceL2{}, column, Ints{1}), DoesNotFire<RemoveUnitReduction>("no node has the op"));

  const auto restored = [](std::int64_t axis) {
    return graph<f32>({3, 3}, [=](GraphBuilder<>& b, Value x) {
      return b(Unsqueeze{}, b(ReduceL1{.keepdims = 0}, x, Ints{1}), Ints{axis});
    });
  };
  CHECK_THAT(restored(-1), RewritesTo<FoldReshapeIntoKeepdims>("y = ReduceL1(x, [1])"));
  CHECK_THAT(restored(0), DoesNotFire<FoldReshapeIntoKeepdims>("other axes"));
  CHECK_THAT(
      graph<f32>(column, [](GraphBuilder<>& b, Value x) { return b(Squeeze{}, b(ArgMax{.axis = 2}, x), Ints{2}); }),
      RewritesTo<FoldReshapeIntoKeepdims>("y = ArgMax<axis=2, keepdims=0>(x)"));
}
