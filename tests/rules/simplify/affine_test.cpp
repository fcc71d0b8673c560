
#include "chain.hpp"
#include "opmap/rules/simplify/affine_folding.hpp"
#include "opmap/rules/simplify/matrix_products.hpp"

using namespace opmap::ops;
using namespace opmap::rules;

namespace {

Tensor drawn(const Ints& shape, DType dtype = f32) {
  return generate_tensor(dtype, shape, opmap::element_count(shape) + shape.size());
}

/// op(x, more...), where a list of sizes stands for random weights.
template <class Op, class... More>
ChainLink layer_of(const Op& op, const More&... more) {
  return [=](GraphBuilder<>& b, Value x) {
    [[maybe_unused]] const auto operand = [&]<class T>(const T& given) {
      if constexpr (std::is_same_v<T, Ints>)
        return drawn(given, x.dtype());
      else
        return given;
    };
    return b(op, x, operand(more)...);
  };
}

ChainLink batch_norm_of(const BatchNormalization& norm = {}, const std::vector<double>& variance = {0.5, 1, 2, 3}) {
  return [=](GraphBuilder<>& b, Value x) {
    const auto list = [&](std::uint64_t seed) { return generate_tensor(x.dtype(), {4}, seed); };
    return b.outputs(norm.training_mode != 0 ? 3 : 1, norm, x, list(1), list(2), list(3),
                     Tensor::of(x.dtype(), {4}, variance))[0];
  };
}

ChainLink reshape_to(const Ints& target) { return layer_of(Reshape{}, Tensor::list(target)); }

Value quantized_product(GraphBuilder<>& b, Value x) {
  return b(Gemm{}, x, b(DequantizeLinear{}, drawn({3, 4}, i8), Tensor::scalar(f32, 0.5)));
}

}  // namespace

TEST_CASE("every stretch of scaled weights has the scales of its channels") {
  namespace algebra = opmap::rules::algebra;
  for (const algebra::ChannelAxis where : {algebra::ChannelAxis{0, 1}, {1, 1}, {1, 2}, {2, 1}}) {
    GraphBuilder<> b;
    const Tensor weights = drawn({4, 3, 19});
    const algebra::ChannelRuns runs(b.constant(weights), where);
    const std::vector<double> scale = drawn({static_cast<std::int64_t>(runs.channels())}).to_vector();
    std::vector<float> expected(weights.size());
    for (std::size_t k = 0; k < expected.size(); ++k)
      expected[k] = static_cast<float>(weights.at(k) * scale[runs.channel_of(k)]);

    const Tensor scaled = algebra::scaled_weights(weights, runs, scale);
    for (const std::size_t length : {1U, 7U, 40U, 228U}) {
      std::vector<float> got(expected.size());
      for (std::size_t first = 0; first < got.size(); first += length) {
        const std::span stretch = std::span(got).subspan(first, std::min(length, got.size() - first));
        scaled.read_bytes(first * sizeof(float), std::as_writable_bytes(stretch));
      }
      CHECK(got == expected);
    }
  }
}

TEST_CASE("FoldBatchNormIntoLayer") {
  const auto folds = [](const char* result) { return RewritesTo<FoldBatchNormIntoLayer>(result); };
  const opmap::Shape image{sym("n"), 4, 5};
  const ChainLink norm = batch_norm_of(), conv = layer_of(Conv{}, Ints{4, 4, 3});
  CHECK_THAT(chain_of(image, {conv, norm}), folds("y = Conv(x, f32[4,4,3], f32[4])"));
  CHECK_THAT(chain_of(image, {layer_of(Conv{.group = 2}, Ints{4, 2, 3}, Ints{4}), norm}, f16),
             folds("y = Conv<group=2>(x, f16[4,2,3], f16[4])"));
  CHECK_THAT(chain_of(image, {layer_of(ConvTranspose{}, Ints{4, 4, 2}), norm}),
             folds("y = ConvTranspose(x, f32[4,4,2], f32[4])"));
  CHECK_THAT(chain_of({1, 6, 3}, {layer_of(ConvTranspose{.group = 2}, Ints{6, 2, 2}, Ints{4}), norm}),
             folds("y = ConvTranspose<group=2>(x, f32[6,2,2], f32[4])"));
  CHECK_THAT(chain_of({2, 4}, {layer_of(Gemm{.alpha = 2, .beta = 3, .transB = 1}, Ints{4, 4}, Ints{1, 4}), norm}),
             folds("y = Gemm<alpha=2, transB=1>(x, f32[4,4], f32[4])"));
  CHECK_THAT(chain_of({2, 3}, {layer_of(MatMul{}, Ints{3, 4}), norm}), folds("y = Add(MatMul(x, f32[3,4]), f32[4])"));
  CHECK_THAT(chain_of(image, {norm, norm}), folds("y = BatchNormalization(x, f32[4], f32[4], f32[4], f32[4])"));

  const auto stays = [](const char* reason) { return DoesNotFire<FoldBatchNormIntoLayer>(reason); };
  CHECK_THAT(chain_of(image, {conv, batch_norm_of({.training_mode = 1})}), stays("training mode"));
  CHECK_THAT(chain_of(image, {batch_norm_of({.training_mode = 1}), norm}), stays("training mode"));
  CHECK_THAT(chain_of(image, {layer_of(MatMul{}, Ints{5, 4}), norm}), stays("another axis"));
  CHECK_THAT(chain_of(image, {conv, batch_norm_of({.epsilon = 1e-12F}, {0, 0, 0, 0})}, f16),
             stays("not finite in f16"));
  CHECK_THAT(chain_of(image, {conv, batch_norm_of({.epsilon = 1e12F})}, f16), stays("underflow in f16"));
  CHECK_THAT(
      graph<f32>(image, {4, 4, 3}, [&](GraphBuilder<>& b, Value x, Value w) { return norm(b, b(Conv{}, x, w)); }),
      stays("is not a constant"));
  CHECK_THAT(graph<f32>(image,
                        [&](GraphBuilder<>& b, Value x) {
                          const Value y = conv(b, x);
                          const auto branch = b.body([&](auto& inner) { return inner(Neg{}, y); });
                          return Values{norm(b, y), b(If{}, b.input("c", boolean, {}), branch, branch)};
                        }),
             stays("also used elsewhere"));

  SECTION("shared weights stay as they are for the other layer, and large ones are not copied") {
    const auto siamese = [&](std::int64_t channels) {
      return graph<f32>({1, channels, 1}, [&](GraphBuilder<>& b, Value x) {
        const Value w = b.constant(drawn({4, channels, 1}));
        return Values{norm(b, b(Conv{}, x, w)), b(Conv{}, x, w)};
      });
    };
    CHECK_THAT(siamese(2), folds("y0 = Conv(x, f32[4,2,1], f32[4]); y1 = Conv(x, f32[4,2,1])"));
    CHECK_THAT(siamese(20'000), stays("large weights are shared"));
  }
}

TEST_CASE("FoldAffineIntoLayer") {
  const auto folds = [](const char* result) { return RewritesTo<FoldAffineIntoLayer>(result); };
  const opmap::Shape image{2, 4, 4};
  const ChainLink conv = layer_of(Conv{}, Ints{4, 4, 1}), product = layer_of(MatMul{}, Ints{4, 4});
  const ChainLink scale = layer_of(Mul{}, Ints{4}), shift = layer_of(Add{}, Ints{4});
  const ChainLink from_two = [](GraphBuilder<>& b, Value x) { return b(Sub{}, 2, x); };
  CHECK_THAT(
      chain_of(image, {conv, layer_of(Div{}, Ints{4, 1}), layer_of(Sub{}, Ints{1, 4, 1}), from_two, layer_of(Neg{})}),
      folds("y = Conv(x, f32[4,4,1], f32[4])"));
  CHECK_THAT(chain_of(image, {product, layer_of(Mul{}, 3)}), folds("y = MatMul(x, f32[4,4])"));
  CHECK_THAT(chain_of(image, {product, shift, scale, shift}), folds("y = Add(MatMul(x, f32[4,4]), f32[4])"));
  CHECK_THAT(chain_of({2, 4}, {layer_of(Gemm{.beta = 3}, Ints{4, 4}, 2), shift}),
             folds("y = Gemm(x, f32[4,4], f32[4])"));
  CHECK_THAT(chain_of(image, {layer_of(LayerNormalization{}, Ints{4}), scale, shift}),
             folds("y = LayerNormalization(x, f32[4], f32[4])"));
  CHECK_THAT(chain_of(image, {layer_of(RMSNormalization{}, Ints{4}), scale}), folds("y = RMSNormalization(x, f32[4])"));
  CHECK_THAT(chain_of(image, {layer_of(InstanceNormalization{}, Ints{4}, Ints{4}), layer_of(Mul{}, Ints{4, 1})}),
             folds("y = InstanceNormalization(x, f32[4], f32[4])"));
  CHECK_THAT(
      chain_of(image, {layer_of(GroupNormalization{.num_groups = 2}, Ints{4}, Ints{4}), layer_of(Add{}, Ints{4, 1})}),
      folds("y = GroupNormalization<num_groups=2>(x, f32[4], f32[4])"));

  const auto stays = [](const char* reason) { return DoesNotFire<FoldAffineIntoLayer>(reason); };
  CHECK_THAT(chain_of(image, {conv, scale}), stays("another axis"));
  CHECK_THAT(graph<f32>({2, 3},
                        [](GraphBuilder<>& b, Value x) {
                          return b(Sub{}, b(Gemm{}, x, generate_tensor(f32, {3, 2}), 0x1.8p23), 0x1.8p23);
                        }),
             stays("there to round"));
  CHECK_THAT(chain_of(image, {conv, layer_of(Mul{}, Ints{1, 1, 1, 1})}), stays("may broadcast"));
  CHECK_THAT(chain_of(image, {conv, layer_of(Div{}, 0)}), stays("not finite"));
  CHECK_THAT(chain_of(image, {conv, [](GraphBuilder<>& b, Value x) { return b(Div{}, 2, x); }}),
             stays("is not the first result"));
  CHECK_THAT(chain_of(image, {product, shift}), stays("no bias"));
  CHECK_THAT(chain_of(image, {layer_of(RMSNormalization{}, Ints{4}), shift}), stays("no bias"));
  CHECK_THAT(chain_of(image, {product, layer_of(Div{}, 2)}, i32), stays("computes in i32"));
  CHECK_THAT(chain_of(image, {layer_of(MatMul{}, Ints{4}), scale}), stays("no matrix"));
  CHECK_THAT(chain_of(image, {product, layer_of(Add{}, Ints{1, 1, 1, 4}), scale}), stays("broadcast"));
  CHECK_THAT(chain_of(image, {layer_of(LayerNormalization{.axis = 1}, Ints{4, 4}), scale}), stays("for each channel"));
  CHECK_THAT(chain_of({2, 3}, {quantized_product, shift}), stays("quantized"));
  CHECK_THAT(chain_of(image, {conv, layer_of(Div{}, 9), layer_of(Equal{}, 1)}), stays("rounded or compared"));
}

TEST_CASE("FoldAffineThroughMoves") {
  const ChainLink product = layer_of(MatMul{}, Ints{4, 4}), shift = layer_of(Add{}, Ints{4}),
                  heads = reshape_to({3, 2, 2});
  const ChainLink halve = layer_of(Div{}, 2);
  CHECK_THAT(chain_of({3, 4}, {product, shift, heads, layer_of(Transpose{}), halve}),
             RewritesTo<FoldAffineThroughMoves>("y = Transpose(Reshape(Add(MatMul(x, f32[4,4]), f32[4]), [3,2,2]))"));
  const auto stays = [](const char* reason) { return DoesNotFire<FoldAffineThroughMoves>(reason); };
  const ChainLink rotate = layer_of(Transpose{Ints{2, 0, 1}}), scale = layer_of(Mul{}, Ints{4});
  CHECK_THAT(chain_of({4, 4, 4}, {product, shift, rotate, layer_of(Mul{}, Ints{4, 1, 1})}),
             RewritesTo<FoldAffineThroughMoves>("y = Transpose<perm=[2,0,1]>(Add(MatMul(x, f32[4,4]), f32[4]))"));
  CHECK_THAT(
      chain_of({4, 4, 4}, {layer_of(Conv{}, Ints{4, 4, 1}), rotate, reshape_to({16, 4}), shift}),
      RewritesTo<FoldAffineThroughMoves>("y = Reshape(Transpose<perm=[2,0,1]>(Conv(x, f32[4,4,1], f32[4])), [16,4])"));
  CHECK_THAT(chain_of({4, 4, 4}, {product, rotate, scale}), stays("another axis"));
  CHECK_THAT(chain_of({4, 4, 2}, {layer_of(Conv{}, Ints{4, 4, 1}), reshape_to({8, 4}), scale}),
             stays("not one number"));
  CHECK_THAT(chain_of({3, 4}, {product, heads, layer_of(Mul{}, Ints{1, 1, 1, 1})}), stays("may broadcast"));
  CHECK_THAT(chain_of({3, 4}, {shift, heads, halve}), stays("a layer with weights"));
  CHECK_THAT(graph<f32>({3, 4},
                        [&](GraphBuilder<>& b, Value x) {
                          const Value y = product(b, x);
                          return Values{halve(b, heads(b, y)), y};
                        }),
             stays("also used elsewhere"));
}

TEST_CASE("a layer keeps its weights if a length comes from it, however much later") {
  const ChainLink product = layer_of(MatMul{}, Ints{4, 4}), third = layer_of(Div{}, 3);
  const ChainLink as_length = [](GraphBuilder<>& b, Value x) {
    return b(ConstantOfShape{}, b(Cast{.to = i64}, b(ReduceL1{}, x)));
  };
  const ChainLink like_it = [](GraphBuilder<>& b, Value x) { return b(ConstantOfShape{}, b(opmap::ops::Shape{}, x)); };
  CHECK_THAT(chain_of({4}, {product, third, layer_of(Softmax{}), product, as_length}),
             DoesNotFire<FoldAffineIntoLayer>("a length"));
  CHECK_THAT(chain_of({4}, {product, third, like_it}),
             RewritesTo<FoldAffineIntoLayer>("y = ConstantOfShape(Shape(MatMul(x, f32[4,4])))"));
}

TEST_CASE("FoldAffineIntoNextLayer") {
  const auto folds = [](const char* result) { return RewritesTo<FoldAffineIntoNextLayer>(result); };
  const opmap::Shape image{2, 4, 4};
  const ChainLink padded = layer_of(Conv{.group = 2, .pads = Ints{1, 1}}, Ints{6, 2, 3});
  const ChainLink product = layer_of(MatMul{}, Ints{4, 3}), shift = layer_of(Add{}, Ints{4});
  CHECK_THAT(chain_of(image, {layer_of(Div{}, Ints{4, 1}), padded}),
             folds("y = Conv<group=2, pads=[1,1]>(x, f32[6,2,3])"));
  CHECK_THAT(chain_of(image, {batch_norm_of(), layer_of(Conv{.group = 2}, Ints{6, 2, 1})}),
             folds("y = Conv<group=2>(x, f32[6,2,1], f32[6])"));
  CHECK_THAT(chain_of(image, {layer_of(Mul{}, Ints{4}), shift, product, layer_of(Add{}, Ints{3})}),
             folds("y = Add(MatMul(x, f32[4,3]), f32[3])"));
  CHECK_THAT(chain_of({4, 4}, {layer_of(Sub{}, Ints{4, 1}),
                               layer_of(Gemm{.alpha = 2, .beta = 3, .transA = 1, .transB = 1}, Ints{3, 4}, Ints{3})}),
             folds("y = Gemm<alpha=2, transA=1, transB=1>(x, f32[3,4], f32[3])"));

  const auto stays = [](const char* reason) { return DoesNotFire<FoldAffineIntoNextLayer>(reason); };
  const ChainLink gemm = layer_of(Gemm{}, Ints{4, 3});
  const ChainLink gated = [](GraphBuilder<>& b, Value x) { return b(Mul{}, x, b(Erf{}, x)); };
  CHECK_THAT(chain_of(image, {layer_of(Add{}, 1), padded}), stays("padding"));
  CHECK_THAT(chain_of(image, {shift, product}), stays("no bias"));
  CHECK_THAT(chain_of(image, {layer_of(Mul{}, Ints{4, 1}), product}), stays("another axis"));
  CHECK_THAT(chain_of({2, 1}, {layer_of(Mul{}, Ints{4}), product}), stays("may broadcast"));
  CHECK_THAT(chain_of({4}, {layer_of(Mul{}, Ints{1, 1}), product}), stays("may broadcast"));
  CHECK_THAT(chain_of({2, 4}, {layer_of(Sub{}, 10'000), gemm}), stays("so large a shift"));
  CHECK_THAT(chain_of({2, 4}, {layer_of(Div{}, 3), gemm, layer_of(Floor{})}), stays("rounded or compared"));
  CHECK_THAT(chain_of({2, 4}, {shift, gemm}, f16), stays("cost digits in f16"));
  CHECK_THAT(chain_of(image, {gated, layer_of(Mul{}, 0.5), product}), stays("spelled out"));
}

TEST_CASE("FoldAddIntoGemm") {
  const ChainLink product = layer_of(MatMul{}, Ints{3, 4}), shift = layer_of(Add{}, Ints{4});
  CHECK_THAT(chain_of({sym("n"), 3}, {product, shift}), RewritesTo<FoldAddIntoGemm>("y = Gemm(x, f32[3,4], f32[4])"));
  CHECK_THAT(chain_of({2, 3}, {layer_of(Gemm{.beta = 3}, Ints{3, 4}), layer_of(Add{}, Ints{2, 1})}),
             RewritesTo<FoldAddIntoGemm>("y = Gemm(x, f32[3,4], f32[2,1])"));
  const auto stays = [](const char* reason) { return DoesNotFire<FoldAddIntoGemm>(reason); };
  CHECK_THAT(chain_of({2, 2, 3}, {product, shift}), stays("matrices only"));
  CHECK_THAT(chain_of({2, 3}, {product, layer_of(Add{}, Ints{1, 1, 1, 4})}), stays("may broadcast"));
  CHECK_THAT(chain_of({2, 3}, {layer_of(MatMul{}, Ints{3, 1}), shift}), stays("may broadcast"));
  CHECK_THAT(chain_of({2, 3}, {layer_of(Gemm{}, Ints{3, 4}, Ints{4}), shift}), stays("a bias already"));
  const Graph<> integers = chain_of({2, 3}, {product, shift}, i32);
  CHECK_THAT(integers, RewritesTo<FoldAddIntoGemm>("y = Gemm(x, i32[3,4], [1,3,0,0])"));
  CHECK_THAT(integers, DoesNotFire<FoldAddIntoGemm>("computes in i32", {.quirks = {opmap::Quirk::lacks_rare_dtypes}}));
  CHECK_THAT(chain_of({2, 3}, {layer_of(Gemm{.alpha = 0.5}, Ints{3, 4}), shift}, i32), stays("computes in i32"));
  CHECK_THAT(chain_of({2, 3}, {quantized_product, shift}), stays("quantized"));
}

TEST_CASE("FoldTransposeIntoGemm") {
  CHECK_THAT(
      graph<f32>({3, 2}, {4, 3},
                 [](GraphBuilder<>& b, Value x, Value u) { return b(MatMul{}, b(Transpose{}, x), b(Transpose{}, u)); }),
      RewritesTo<FoldTransposeIntoGemm>("y = Gemm<transA=1, transB=1>(x, u)"));
  CHECK_THAT(chain_of({2, 3}, {layer_of(Transpose{}), layer_of(Gemm{.transA = 1}, Ints{3, 4}, Ints{4})}),
             RewritesTo<FoldTransposeIntoGemm>("y = Gemm(x, f32[3,4], f32[4])"));
  CHECK_THAT(chain_of({3, 3}, {layer_of(Transpose{Ints{0, 1}}), layer_of(MatMul{}, Ints{3, 4})}),
             DoesNotFire<FoldTransposeIntoGemm>("does not swap"));
}

TEST_CASE("Products between Reshapes") {
  const ChainLink rows = reshape_to({-1, 4}), gemm = layer_of(Gemm{}, Ints{4, 5}, Ints{5}),
                  back = reshape_to({2, 3, 5});
  for (const ChainLink& each : {gemm, layer_of(Gemm{.transB = 1}, Ints{5, 4}, Ints{5})})
    CHECK_THAT(chain_of({2, 3, 4}, {rows, each, back}),
               RewritesTo<RemoveReshapesAroundProduct>("y = Add(MatMul(x, f32[4,5]), f32[5])"));
  const auto stays = [](const char* reason) { return DoesNotFire<RemoveReshapesAroundProduct>(reason); };
  CHECK_THAT(chain_of({3, 2, 4}, {rows, gemm, back}), stays("other leading axes"));
  CHECK_THAT(chain_of({2, 4, 3}, {rows, gemm, back}), stays("other rows"));
  CHECK_THAT(chain_of({2, 3, 4}, {rows, layer_of(Gemm{}, Ints{4, 5}, Ints{6, 1}), back}), stays("varies by row"));
  CHECK_THAT(chain_of({2, 3, 4}, {rows, layer_of(Gemm{.alpha = 2}, Ints{4, 5}), back}), stays("scales"));

  const auto between = [](const Ints& bias, const Ints& target) {
    return chain_of({24},
                    {reshape_to({2, 3, 4}), layer_of(MatMul{}, Ints{4, 5}), layer_of(Add{}, bias), reshape_to(target)});
  };
  CHECK_THAT(between({5}, {3, 10}), RewritesTo<FoldAddIntoGemmBetweenReshapes>(
                                        "y = Reshape(Gemm(Reshape(x, [-1,4]), f32[4,5], f32[5]), [3,10])"));
  CHECK_THAT(between({5}, {0, -1}), DoesNotFire<FoldAddIntoGemmBetweenReshapes>("copies a size"));
  CHECK_THAT(between({3, 5}, {30}), DoesNotFire<FoldAddIntoGemmBetweenReshapes>("for each column"));
}
