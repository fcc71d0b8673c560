#include "opmap/rules/decompose/conv_transpose.hpp"
#include "opmap/rules/decompose/pools.hpp"
#include "support/single_node.hpp"

using namespace opmap::ops;
using namespace opmap::rules;

namespace {

/// Pools of every geometry, in two dimensions.
template <class Pool>
std::vector<Pool> every_pool() {
  return {{.kernel_shape = {2, 2}, .strides = Ints{2, 2}},
          {.kernel_shape = {3, 2}},
          {.kernel_shape = {3, 3}, .pads = Ints{1, 0, 2, 1}, .strides = Ints{2, 1}},
          {.kernel_shape = {3, 2}, .pads = Ints{1, 1, 1, 1}, .strides = Ints{3, 2}, .ceil_mode = 1},
          {.kernel_shape = {2, 2}, .strides = Ints{1, 3}, .ceil_mode = 1, .dilations = Ints{2, 1}},
          {.auto_pad = "SAME_UPPER", .kernel_shape = {2, 3}, .strides = Ints{2, 2}},
          {.auto_pad = "SAME_LOWER", .kernel_shape = {4, 1}, .strides = Ints{3, 2}}};
}

Feeds pooled_images() { return {fed({sym("n"), 2, 7, 6}), fed({2, 2, sym("h"), sym("w")}), fed({1, sym("c"), 5, 4})}; }

}  // namespace

TEST_CASE("average and Lp pools") {
  CHECK_THAT(single_node(AveragePool{.kernel_shape = {2, 2}, .strides = Ints{2, 2}}, {fed({sym("n"), 3, 8, 8})}),
             RewritesTo<AveragePoolAsConv>("y = Conv<group=3, strides=[2,2]>(x, f32[3,1,2,2])"));
  for (const Feed& x : pooled_images()) {
    for (AveragePool pool : every_pool<AveragePool>()) {
      for (const std::int64_t counts_padding : {0, 1}) {
        pool.count_include_pad = counts_padding;
        if (pool.dilations && counts_padding != 0) pool.ceil_mode = 0;  // with it, it is refused below
        CHECK_THAT(single_node(pool, {x}), KeepsNumbers<AveragePoolAsConv>());
        CHECK_THAT(single_node(pool, {x}), KeepsNumbers<AveragePoolAsSlices>());
      }
    }
    for (const LpPool& pool : every_pool<LpPool>()) CHECK_THAT(single_node(pool, {x}), KeepsNumbers<LpPoolAsNorm>());
    for (const std::int64_t p : {1, 2, 3})
      CHECK_THAT(single_node(GlobalLpPool{.p = p}, {x}), KeepsNumbers<GlobalLpPoolAsNorm>());
  }
  const AveragePool padded{.kernel_shape = {3, 3}, .pads = Ints{1, 1, 1, 1}};
  CHECK_THAT(single_node(padded, {fed({1, 2, 4, 4}, f16)}), KeepsNumbers<AveragePoolAsConv>());
  const Feed line = fed({1, 2, sym("w")});
  CHECK_THAT(single_node(AveragePool{.kernel_shape = {3}, .pads = Ints{1, 2}}, {line}),
             KeepsNumbers<Pool1dAs2d<AveragePool>>());
  const auto refused = [&](const AveragePool& pool) { return single_node(pool, {line}); };
  CHECK_THAT(
      refused({.kernel_shape = {2}, .strides = Ints{2}, .count_include_pad = 1, .ceil_mode = 1, .dilations = Ints{2}}),
      DoesNotFire<AveragePoolAsSlices>("what a dilated window overhangs"));
  CHECK_THAT(refused({.kernel_shape = {65}}), DoesNotFire<AveragePoolAsSlices>("too many slices"));
  CHECK_THAT(refused({.auto_pad = "SAME_UPPER", .kernel_shape = {2}, .dilations = Ints{2}}),
             DoesNotFire<AveragePoolAsConv>("dilated pool"));
  CHECK_THAT(refused({.auto_pad = "SAME_UPPER", .kernel_shape = {1}, .strides = Ints{3}}),
             DoesNotFire<AveragePoolAsConv>("far apart"));
  CHECK_THAT(refused({.auto_pad = "VALID", .kernel_shape = {2}, .pads = Ints{1, 1}}),
             DoesNotFire<AveragePoolAsConv>("cannot be combined"));
  CHECK_THAT(single_node(GlobalLpPool{.p = 0}, {line}), DoesNotFire<GlobalLpPoolAsNorm>("positive"));
}

TEST_CASE("an average pool as a Pad and a pool without padding") {
  using Rule = AveragePoolWithExplicitPad;
  Feeds images = pooled_images();
  images.push_back(fed({1, 2, 5, 5}, f16));
  for (const Feed& x : images) {
    for (AveragePool pool : every_pool<AveragePool>()) {
      if (!pool.pads && pool.ceil_mode == 0 && pool.auto_pad == "NOTSET") {
        CHECK_THAT(single_node(pool, {x}), DoesNotFire<Rule>("no padding"));
        continue;
      }
      CHECK_THAT(single_node(pool, {x}), KeepsNumbers<Rule>());
      pool.count_include_pad = 1;
      if (pool.dilations) pool.pads = Ints{1, 0, 1, 1};
      if (pool.dilations) pool.ceil_mode = 0;  // With it, it is refused below.
      CHECK_THAT(single_node(pool, {x}), KeepsNumbers<Rule>());
    }
  }
  const Feed line = fed({1, 2, 4});
  AveragePool pool{.kernel_shape = {3}, .pads = Ints{1, 1}, .count_include_pad = 1};
  CHECK_THAT(single_node(pool, {line}), RewritesTo<Rule>("y = AveragePool<kernel_shape=[3]>(Pad(x, [0,0,1,0,0,1]))"));
  pool.count_include_pad = 0;
  CHECK_THAT(single_node(pool, {line}),
             RewritesTo<Rule>("y = Mul(AveragePool<kernel_shape=[3]>(Pad(x, [0,0,1,0,0,1])), f32[4])"));
  CHECK_THAT(graph<f32>({1, 2, 4}, [&](auto& b, Value x) { return b(Floor{}, b(pool, x)); }),
             DoesNotFire<Rule>("whole number"));
  const AveragePool dilated{
      .kernel_shape = {2}, .strides = Ints{2}, .count_include_pad = 1, .ceil_mode = 1, .dilations = Ints{2}};
  CHECK_THAT(single_node(dilated, {line}), DoesNotFire<Rule>("what a dilated window overhangs"));
}

TEST_CASE("max pools") {
  const Feed image = fed({1, 2, 4, 4});
  CHECK_THAT(single_node(GlobalMaxPool{}, {image}), RewritesTo<GlobalMaxPoolAsReduceMax>("y = ReduceMax(x, [2,3])"));
  Feeds images = pooled_images();
  images.push_back(fed({1, 2, 5, 5}, i8));
  for (const Feed& x : images) {
    for (MaxPool pool : every_pool<MaxPool>()) {
      CHECK_THAT(single_node(pool, {x}), KeepsNumbers<MaxPoolAsSlices>());
      if (pool.pads || pool.ceil_mode != 0) CHECK_THAT(single_node(pool, {x}), KeepsNumbers<MaxPoolWithExplicitPad>());
      pool.storage_order = pool.ceil_mode;
      CHECK_THAT(single_node(pool, {x}, 2), KeepsNumbers<MaxPoolWithIndicesAsGather>());
    }
  }
  CHECK_THAT(single_node(MaxPool{.kernel_shape = {2}, .storage_order = 1}, {fed({2, 2, sym("w")})}, 2),
             KeepsNumbers<Pool1dAs2d<MaxPool>>());
  const MaxPool plain{.kernel_shape = {2, 2}};
  CHECK_THAT(single_node(plain, {image}, 2), DoesNotFire<MaxPoolAsSlices>("indices are used"));
  CHECK_THAT(single_node(plain, {image}, 2), DoesNotFire<MaxPoolWithExplicitPad>("indices are used"));
  CHECK_THAT(single_node(plain, {image}), DoesNotFire<MaxPoolWithExplicitPad>("no padding"));
  CHECK_THAT(single_node(plain, {image}), DoesNotFire<MaxPoolWithIndicesAsGather>("not used"));
  CHECK_THAT(single_node(plain, {image}), DoesNotFire<Pool1dAs2d<MaxPool>>("more than one"));

  const MaxUnpool unpool{.kernel_shape = {2, 2}, .strides = Ints{2, 2}};
  const Feed indices = Tensor::of(i64, {1, 2, 1, 2}, {5, 2, 8, 15});
  for (const Feed& shape : {Feed(), int_list({1, 2, 3, 5})})
    CHECK_THAT(single_node(unpool, {fed({1, 2, 1, 2}), indices, shape}), KeepsNumbers<MaxUnpoolAsScatter>());
}

TEST_CASE("the alternatives to a Conv") {
  const Feeds line{fed({sym("n"), 4, sym("w")}), drawn({6, 2, 3}), drawn({6})};
  CHECK_THAT(single_node(Conv{.dilations = Ints{2}, .group = 2, .pads = Ints{2, 1}}, line), KeepsNumbers<Conv1dAs2d>());
  for (const Feed& x : {fed({sym("n"), 4, 5, 6}), fed({2, 4, sym("h"), sym("w")})}) {
    for (const Conv& conv : {Conv{.dilations = Ints{1, 2}, .group = 2, .pads = Ints{1, 0, 2, 1}, .strides = Ints{2, 1}},
                             Conv{.auto_pad = "SAME_LOWER", .group = 2, .strides = Ints{2, 2}}}) {
      const auto before = single_node(conv, {x, drawn({6, 2, 3, 2}), drawn({6})});
      CHECK_THAT(before, KeepsNumbers<ConvBiasAsAdd>());
      CHECK_THAT(before, KeepsNumbers<ConvWithExplicitPad>());
      CHECK_THAT(before, KeepsNumbers<ConvByGroups>());
      CHECK_THAT(before, KeepsNumbers<ConvAsMatMul>());
    }
    CHECK_THAT(single_node(Conv{.pads = Ints{1, 0, 0, 0}, .strides = Ints{2, 3}}, {x, drawn({3, 4, 1, 1})}),
               KeepsNumbers<ConvAsMatMul>());
  }
  const auto pointwise = single_node(Conv{}, {fed({1, 4, 2, 3}), drawn({5, 4, 1, 1})});
  CHECK_THAT(pointwise, RewritesTo<ConvAsMatMul>("y = Reshape(MatMul(f32[5,4], Reshape(x, [1,4,6])), [1,5,2,3])"));
  CHECK_THAT(pointwise, DoesNotFire<Conv1dAs2d>("more than one"));
  CHECK_THAT(pointwise, DoesNotFire<ConvBiasAsAdd>("no bias"));
  CHECK_THAT(pointwise, DoesNotFire<ConvWithExplicitPad>("no padding"));
  CHECK_THAT(pointwise, DoesNotFire<ConvByGroups>("one group"));
  CHECK_THAT(single_node(Conv{.group = 33}, {fed({1, 33, 4}), drawn({33, 1, 3})}),
             DoesNotFire<ConvByGroups>("more than 32"));

  for (const Feed& x : {fed({sym("n"), sym("s"), 4}), fed({4})})
    CHECK_THAT(single_node(MatMul{}, {x, drawn({4, 3})}), KeepsNumbers<MatMulAsConv>());
  CHECK_THAT(single_node(MatMul{}, {fed({2, 4}), fed({2, 4, 3})}), DoesNotFire<MatMulAsConv>("no matrix"));
  CHECK_THAT(single_node(MatMul{}, {fed({2, 4}), fed({4, sym("m")})}), DoesNotFire<MatMulAsConv>("may be empty"));
  CHECK_THAT(single_node(MatMul{}, {fed({2, 4}, i32), fed({4, 2}, i32)}), DoesNotFire<MatMulAsConv>("only floats"));
}

TEST_CASE("transposed and causal convolutions, and Col2Im") {
  const std::vector<ConvTranspose> layers{
      {.strides = Ints{2, 3}},
      {.group = 2, .output_padding = Ints{1, 1}, .pads = Ints{1, 0, 0, 1}, .strides = Ints{2, 2}},
      {.dilations = Ints{2, 1}, .pads = Ints{0, 3, 1, 0}, .strides = Ints{2, 1}},
      {.auto_pad = "SAME_UPPER", .strides = Ints{3, 2}},
      {.auto_pad = "SAME_LOWER", .strides = Ints{1, 3}},
      {.output_shape = Ints{9, 9}, .strides = Ints{2, 2}}};
  for (const ConvTranspose& layer : layers) {
    for (const Feed& x : {fed({sym("n"), 4, 3, 4}), fed({sym("n"), 4, sym("h"), sym("w")})})
      CHECK_THAT(single_node(layer, {x, drawn({4, 3, 4, 3}), drawn({3 * layer.group})}),
                 KeepsNumbers<ConvTransposeAsConv>());
  }
  CHECK_THAT(single_node(ConvTranspose{}, {fed({1, 1, 4}), fed({1, 1, sym("k")})}),
             DoesNotFire<ConvTransposeAsConv>("not static"));
  CHECK_THAT(
      single_node(ConvTranspose{.auto_pad = "SAME_UPPER", .strides = Ints{3}}, {fed({1, 1, 4}), drawn({1, 1, 2})}),
      DoesNotFire<ConvTransposeAsConv>("leave gaps"));

  const Feed tokens = fed({2, 3, sym("s")});
  CHECK_THAT(single_node(CausalConvWithState{}, {tokens, drawn({3, 1, 4})}, 2), KeepsNumbers<CausalConvAsConv>());
  CHECK_THAT(
      single_node(CausalConvWithState{.activation = "silu"}, {tokens, drawn({3, 1, 3}), drawn({3}), fed({2, 3, 2})}, 2),
      KeepsNumbers<CausalConvAsConv>());
  CHECK_THAT(single_node(CausalConvWithState{}, {fed({1, sym("c"), 4}), fed({sym("c"), 1, 2})}, 2),
             DoesNotFire<CausalConvAsConv>("channels"));

  const Col2Im fold{.dilations = Ints{1, 2}, .pads = Ints{1, 0, 0, 1}, .strides = Ints{2, 1}};
  CHECK_THAT(single_node(fold, {fed({sym("n"), 12, 8}), int_list({5, 5}), int_list({3, 2})}),
             KeepsNumbers<Col2ImAsGather>());
  CHECK_THAT(single_node(Col2Im{}, {fed({1, 4, 4}), fed({sym("r")}, i64), fed({sym("r")}, i64)}),
             DoesNotFire<Col2ImAsGather>("unknown"));
}
