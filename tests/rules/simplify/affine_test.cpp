#include "opmap/rules/simplify/conv_batch_norm.hpp"
#include "support/graphs.hpp"

using namespace opmap::ops;
using namespace opmap::rules;

namespace {

Tensor positive(DType dtype) { return Tensor::of(dtype, {4}, {0.5, 1, 2, 3}); }

Value normalize(GraphBuilder<>& b, Value x, const BatchNormalization& norm = {}, const Tensor& variance = {}) {
  const auto list = [&](std::uint64_t seed) { return generate_tensor(x.dtype(), {4}, seed); };
  return b.outputs(norm.training_mode != 0 ? 3 : 1, norm, x, list(1), list(2), list(3),
                   variance ? variance : positive(x.dtype()))[0];
}

Tensor filters(DType dtype = f32) { return generate_tensor(dtype, {4, 2, 3, 3}); }

}  // namespace

TEST_CASE("FoldBatchNormIntoConv") {
  const opmap::Shape image{sym("n"), 2, 5, 5};
  CHECK_THAT(
      graph<f32>(image, [](auto& b, auto x) { return normalize(b, b(Conv{.strides = Ints{2, 1}}, x, filters())); }),
      RewritesTo<FoldBatchNormIntoConv>("y = Conv<strides=[2,1]>(x, f32[4,2,3,3], f32[4])"));
  CHECK_THAT(
      graph<f16>({1, 4, 5, 5},
                 [](auto& b, auto x) { return normalize(b, b(Conv{.group = 2}, x, filters(f16), positive(f16))); }),
      RewritesTo<FoldBatchNormIntoConv>("y = Conv<group=2>(x, f16[4,2,3,3], f16[4])"));

  SECTION("a shared weight stays as it is for the other Conv") {
    const auto g = graph<f32>(image, [](auto& b, auto x) {
      const Value w = b.constant(filters());
      return Values{normalize(b, b(Conv{}, x, w)), b(Conv{}, x, w)};
    });
    CHECK_THAT(g, RewritesTo<FoldBatchNormIntoConv>("y0 = Conv(x, f32[4,2,3,3], f32[4]); y1 = Conv(x, f32[4,2,3,3])"));
  }
  SECTION("near misses") {
    CHECK_THAT(
        graph<f32>(image, [](auto& b, auto x) { return normalize(b, b(Conv{}, x, filters()), {.training_mode = 1}); }),
        DoesNotFire<FoldBatchNormIntoConv>("training mode"));
    CHECK_THAT(graph<f32>(image, {4, 2, 3, 3}, [](auto& b, auto x, auto w) { return normalize(b, b(Conv{}, x, w)); }),
               DoesNotFire<FoldBatchNormIntoConv>("\"w\" is not a constant"));
    CHECK_THAT(graph<f32>(image,
                          [](auto& b, auto x) {
                            return normalize(b, b(ConvTranspose{}, x, generate_tensor(f32, {2, 4, 1, 1})));
                          }),
               DoesNotFire<FoldBatchNormIntoConv>("is not Conv"));
    CHECK_THAT(graph<f16>(image,
                          [](auto& b, auto x) {
                            return normalize(b, b(Conv{}, x, filters(f16)), {.epsilon = 1e-12F},
                                             Tensor::of(f16, {4}, {0, 0, 0, 0}));
                          }),
               DoesNotFire<FoldBatchNormIntoConv>("not finite in f16"));
    CHECK_THAT(
        graph<f16>(image, [](auto& b, auto x) { return normalize(b, b(Conv{}, x, filters(f16)), {.epsilon = 1e12F}); }),
        DoesNotFire<FoldBatchNormIntoConv>("underflow in f16"));
    CHECK_THAT(graph<f32>(image,
                          [](auto& b, auto x) {
                            const Value conv = b(Conv{}, x, filters());
                            const auto branch = b.body([&](auto& inner) { return inner(Neg{}, conv); });
                            return Values{normalize(b, conv), b(If{}, b.input("c", boolean, {}), branch, branch)};
                          }),
               DoesNotFire<FoldBatchNormIntoConv>("also used elsewhere"));
  }
}
