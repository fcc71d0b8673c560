// The decompositions of losses, determinants, normalizations and quantization.

#include "math_support.hpp"

namespace math_tests {

TEST_CASE("relatives of softmax, losses and determinants") {
  const Sizes any{4, sym("n"), 3};
  keeps<HardmaxViaCumSum>(of(f16, Hardmax{.axis = 1}, any));
  keeps<AlongLastAxis<Softmax>>(of(f32, Softmax{.axis = 0}, any));
  keeps<AlongLastAxis<LogSoftmax>>(of(f32, LogSoftmax{.axis = 1}, any));
  keeps<AlongLastAxis<Hardmax>>(of(f32, Hardmax{.axis = 1}, any));
  refuses<AlongLastAxis<Softmax>>(of(f32, Softmax{}, any), "is the last");
  keeps_on<SoftmaxViaExp>(each(Softmax{}), {numbers(f32, {-infinite, 200, 201})}, 1e-6);

  for (const char* reduction : {"none", "sum", "mean"}) {
    for (const std::optional<std::int64_t> ignored : {std::optional<std::int64_t>(), {1}, {-100}}) {
      for (const bool is_weighted : {false, true}) {
        const auto loss = [&](const auto& op, std::size_t outputs) {
          return built([&](GraphBuilder<>& b) {
            const Value x = b.input("x", f32, {sym("n"), 4, 3}), labels = b.input("labels", i32, {sym("n"), 3});
            return b.outputs(outputs, op, x, labels, is_weighted ? b.constant(numbers(f32, {1, 2, 0.5, 3})) : none);
          });
        };
        keeps<LikelihoodLossViaGather>(
            loss(NegativeLogLikelihoodLoss{.ignore_index = ignored, .reduction = reduction}, 1));
        keeps<CrossEntropyViaLikelihood>(
            loss(SoftmaxCrossEntropyLoss{.ignore_index = ignored, .reduction = reduction}, 2));
      }
    }
  }

  for (const std::int64_t size : {1, 2, 3, 5}) {
    const Graph<> det = of(f32, Det{}, {sym("n"), size, size});
    for (const opmap::Fill fill : {opmap::Fill::random, opmap::Fill::zeros, opmap::Fill::ones, opmap::Fill::with_nan})
      keeps_on<DetByElimination>(det, {generate_tensor(f32, {8, size, size}, 1, fill)}, 1e-5);
  }
  keeps_on<DetByElimination>(of(f32, Det{}, {2, 2}), {Tensor::of(f32, {2, 2}, {0, 1, 2, 3})});
  for (const std::int64_t size : {0, 1, 2, 5, 17}) {
    const Graph<> det = of(f64, Det{}, {2, sym("n"), sym("n")});
    for (const opmap::Fill fill : {opmap::Fill::random, opmap::Fill::zeros, opmap::Fill::ones})
      keeps_on<DetInLoop>(det, {generate_tensor(f64, {2, size, size}, 1, fill)}, 1e-10);
  }
  refuses<DetInLoop>(of(f32, Det{}, {16, 16}), "1 to 16");
  refuses<DetByElimination>(of(f32, Det{}, {sym("n"), sym("n")}), "1 to 16");
}

TEST_CASE("normalizations from their statistics") {
  for (const DType dtype : {f32, f16}) {
    INFO(to_string(dtype));
    const Tensor scale = generate_tensor(dtype, {6}, 1), bias = generate_tensor(dtype, {6}, 2);
    for (const Sizes& shape : {Sizes{sym("n"), 6, 8}, Sizes{sym("n"), 6, sym("h"), 8}}) {
      keeps<InstanceNormByDefinition>(of(dtype, InstanceNormalization{}, shape, scale, bias));
      keeps<GroupNormVia<ReduceMean>>(of(dtype, GroupNormalization{.num_groups = 2}, shape, scale, bias));
      keeps<GroupNormVia<InstanceNormalization>>(of(dtype, GroupNormalization{.num_groups = 3}, shape, scale, bias));
      keeps<RmsNormByDefinition>(of(dtype, RMSNormalization{}, shape, generate_tensor(dtype, {8})));
      keeps<LpNormByDefinition>(of(dtype, LpNormalization{.axis = 1, .p = 1}, shape));
      keeps<LpNormByDefinition>(of(dtype, LpNormalization{}, shape));
      for (const int size : {1, 4, 9}) keeps<LrnByDefinition>(of(dtype, LRN{.alpha = 0.5F, .size = size}, shape));
    }
    const Sizes image{2, 6, sym("h")};
    const Tensor no_pixels = generate_tensor(dtype, {2, 6, 0});
    keeps_on<InstanceNormByDefinition>(of(dtype, InstanceNormalization{}, image, scale, bias), {no_pixels});
    keeps_on<GroupNormVia<ReduceMean>>(of(dtype, GroupNormalization{.num_groups = 2}, image, scale, bias), {no_pixels});
    keeps<MeanVarianceNormByDefinition>(of(dtype, MeanVarianceNormalization{}, {2, sym("c"), 3, 4}));
    keeps<BatchNormInTraining>(built([&](GraphBuilder<>& b) {
      return b.outputs(3, BatchNormalization{.training_mode = 1}, b.input("x", dtype, {3, 6, 4}), scale, bias, bias,
                       scale);
    }));
  }
  const Tensor wide = generate_tensor(f64, {2});
  const Graph<> wide_groups = of(f64, GroupNormalization{.num_groups = 2}, {1, 2, 2}, wide, wide);
  keeps<GroupNormVia<InstanceNormalization>>(wide_groups);
  refuses<GroupNormVia<InstanceNormalization>>(wide_groups, "only for f32",
                                               {.quirks = {opmap::Quirk::lacks_rare_dtypes}});
  refuses<BatchNormInTraining>(of(f64, BatchNormalization{}, {1, 2}, wide, wide, wide, wide), "not in training");
  refuses<LpNormByDefinition>(each(LpNormalization{.p = 3}), "neither 1 nor 2");
  refuses<LrnByDefinition>(of(f32, LRN{.size = 999}, {1, 2}), "too many");
}

TEST_CASE("quantization") {
  const Sizes any{sym("n"), 5, 2};
  const Tensor one_scale = Tensor::scalar(f32, 0.02), scales = numbers(f32, {0.5, 0.01, -0.25, 1, 2});
  const Tensor blocks = Tensor::of(f32, {2, 3}, {0.5, 0.01, -0.25, 1, 2, 0.1});
  for (const DType dtype : {u8, i8, i16}) {
    INFO(to_string(dtype));
    const Tensor zeros = numbers(dtype, {0, 1, 3, 100, 127}), block_zeros = generate_tensor(dtype, {2, 3});
    keeps<QuantizeByDefinition>(of(f32, QuantizeLinear{}, any, scales, zeros));
    keeps<QuantizeByDefinition>(of(f32, QuantizeLinear{.output_dtype = dtype}, any, one_scale));
    keeps<QuantizeByDefinition>(of(f32, QuantizeLinear{.block_size = 2}, {2, 5}, blocks, block_zeros));
    keeps<DequantizeByDefinition>(of(dtype, DequantizeLinear{}, any, scales, zeros));
    keeps<DequantizeByDefinition>(of(dtype, DequantizeLinear{}, any, numbers(f16, {0.5})));
    keeps<DequantizeByDefinition>(of(dtype, DequantizeLinear{.block_size = 2}, {2, 5}, blocks, block_zeros));
  }
  // A tie goes to the even step before the zero point is added.
  keeps_on<QuantizeByDefinition>(each(QuantizeLinear{}, Tensor::scalar(f32, 1), Tensor::scalar(u8, 1)),
                                 {numbers(f32, {0.5, 1.5, 2.5, -7, 300})});
  for (const DType dtype : {DType::i4, DType::f8e4m3fn})
    keeps_on<QuantizeByDefinition>(each(QuantizeLinear{.output_dtype = dtype}, one_scale),
                                   {numbers(f32, {0.05, -0.11, 99})});
  keeps<DynamicQuantizeByDefinition>(built(
      [](GraphBuilder<>& b) { return b.outputs(3, DynamicQuantizeLinear{}, b.input("x", f32, {sym("n"), 16})); }));

  const Tensor zero = Tensor::scalar(u8, 131), by_three = numbers(i8, {-128, 0, 5});
  const Tensor three_scales = numbers(f32, {0.001, 0.002, 0.003});
  for (const std::int64_t depth : {4, 300, 5000}) {
    INFO("the depth is " << depth);
    const Tensor weights = generate_tensor(i8, {depth, 3}, 1, opmap::Fill::huge);
    const Graph<> product = of(u8, MatMulInteger{}, {2, depth}, weights, numbers(u8, {255, 7}), by_three);
    keeps<MatMulIntegerAsMatMul>(product);
    keeps<MatMulIntegerInFloats>(product);
    keeps<ConvIntegerInFloats>(of(u8, ConvInteger{.pads = Ints{1, 1}}, {sym("n"), depth / 2, 3},
                                  weights.reshaped({3, depth / 2, 2}), Tensor::scalar(u8, 255), by_three));
  }
  const Tensor small = generate_tensor(i8, {4, 3}, 1, opmap::Fill::huge);
  keeps<QLinearMatMulViaInteger>(
      of(u8, QLinearMatMul{}, {sym("n"), 4}, one_scale, zero, small, three_scales, by_three, one_scale, zero));
  keeps<QLinearConvViaInteger>(of(u8, QLinearConv{.strides = Ints{2}}, {sym("n"), 2, 7}, one_scale, zero,
                                  small.reshaped({3, 2, 2}), three_scales, by_three, one_scale, zero,
                                  numbers(i32, {900, -900, 0})));
  refuses<MatMulIntegerInFloats>(binary<u8>(MatMulInteger{}, {2, sym("k")}, {sym("k"), 2}), "dynamic");
  refuses<MatMulIntegerInFloats>(binary<u8>(MatMulInteger{}, {2, 40000}, {40000, 2}), "not exact");
}

}  // namespace math_tests
