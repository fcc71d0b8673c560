#include "opmap/rules/decompose/grids.hpp"
#include "opmap/rules/decompose/regions.hpp"
#include "opmap/rules/decompose/resize.hpp"
#include "support/single_node.hpp"

using namespace opmap::ops;
using namespace opmap::rules;

TEST_CASE("Resize gathers, and a zero weight spreads no NaN") {
  const CheckOptions as_onnx_says{.assumed = {"onnx-semantics"}};  // The evaluator is the judge.
  const Feeds images{fed({sym("n"), 2, 5, 8}), fed({1, 2, sym("h"), sym("w")})};
  for (const char* transform : {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                "asymmetric", "tf_half_pixel_for_nn"}) {
    for (const Feed& x : images) {
      for (const char* rounding : {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}) {
        const Resize op{.coordinate_transformation_mode = transform, .nearest_mode = rounding};
        CHECK_THAT(single_node(op, {x, {}, float_list({1, 1, 0.6, 2})}), KeepsNumbers<ResizeAsGather>(as_onnx_says));
      }
      for (const char* mode : {"linear", "cubic"}) {
        for (const std::int64_t filters : {0, 1}) {
          const Resize op{.mode = mode,
                          .coordinate_transformation_mode = transform,
                          .exclude_outside = filters,
                          .antialias = filters};
          CHECK_THAT(single_node(op, {x, {}, float_list({1, 1, 2, 0.5})}), KeepsNumbers<ResizeAsGather>(as_onnx_says));
        }
      }
    }
  }
  for (const char* policy : {"stretch", "not_larger", "not_smaller"}) {
    const Resize op{.axes = Ints{3, 2}, .keep_aspect_ratio_policy = policy};
    for (const Feed& x : images)
      CHECK_THAT(single_node(op, {x, {}, {}, int_list({7, 4})}), KeepsNumbers<ResizeAsGather>(as_onnx_says));
  }
  CHECK_THAT(single_node(Resize{.mode = "linear"}, {fed({2, 4}, f16), {}, {}, int_list({2, 8})}),
             KeepsNumbers<ResizeAsGather>(as_onnx_says));
  CHECK_THAT(single_node(Resize{.axes = Ints{1}}, {fed({2, 4}, i32), {}, {}, fed({1}, i64)}),
             KeepsNumbers<ResizeAsGather>(as_onnx_says));
  for (const char* mode : {"nearest", "linear"}) {
    const Resize op{.mode = mode,
                    .coordinate_transformation_mode = "tf_crop_and_resize",
                    .extrapolation_value = 9,
                    .axes = Ints{2, 3}};
    CHECK_THAT(single_node(op, {images[0], float_list({0.25, -0.5, 0.75, 1.5}), {}, int_list({3, 5})}),
               KeepsNumbers<ResizeAsGather>(as_onnx_says));
  }
  CHECK_THAT(single_node(Resize{}, {fed({2, 2}), {}, {}, int_list({2, 4})}),
             RewritesTo<ResizeAsGather>("y = Gather<axis=1>(x, [0,0,1,1])"));
  CHECK_THAT(single_node(Resize{}, {fed({2, 2}), {}, float_list({1, 2})}),
             RewritesTo<ResizeAsGather>("y = Gather<axis=1>(x, [0,0,1,1])"));
  const Resize symmetric{.coordinate_transformation_mode = "half_pixel_symmetric"};
  const Resize cropping{.coordinate_transformation_mode = "tf_crop_and_resize"};
  for (const Graph<>& disputed : {single_node(symmetric, {fed({4}), {}, float_list({0.5})}),
                                  single_node(cropping, {fed({sym("n")}), float_list({0.25, 1}), {}, int_list({4})}),
                                  single_node(Resize{}, {fed({4}), {}, float_list({1.2})})})
    CHECK_THAT(disputed, DoesNotFire<ResizeAsGather>("--assume onnx-semantics"));
  CHECK_THAT(single_node(Resize{.mode = "linear"}, {fed({4}, u8), {}, float_list({2})}),
             DoesNotFire<ResizeAsGather>("integers"));
  CHECK_THAT(single_node(Resize{}, {fed({4}), {}, fed({sym("k")}), int_list({8})}),
             DoesNotFire<ResizeAsGather>("is empty"));
  CHECK_THAT(single_node(Resize{}, {fed({4}), {}, float_list({2}), int_list({8})}),
             DoesNotFire<ResizeAsGather>("either"));
}

TEST_CASE("Resize by whole factors repeats") {
  const Feeds feeds{fed({sym("n"), 2, sym("h"), 3}), {}, float_list({1, 1, 3, 2})};
  CHECK_THAT(single_node(Resize{}, feeds), KeepsNumbers<ResizeAsRepeat>());
  CHECK_THAT(single_node(Resize{.coordinate_transformation_mode = "asymmetric", .nearest_mode = "floor"}, feeds),
             KeepsNumbers<ResizeAsRepeat>());
  CHECK_THAT(single_node(Resize{.nearest_mode = "floor"}, feeds), DoesNotFire<ResizeAsRepeat>("evenly"));
  CHECK_THAT(single_node(Resize{}, {fed({4}), {}, float_list({1.5})}),
             DoesNotFire<ResizeAsRepeat>("no whole constant"));
}

TEST_CASE("grids") {
  const Dim n = sym("n");
  for (const std::int64_t corners : {0, 1}) {
    for (const char* mode : {"nearest", "linear", "cubic"}) {
      for (const char* padding : {"zeros", "border", "reflection"}) {
        const GridSample op{.align_corners = corners, .mode = mode, .padding_mode = padding};
        CHECK_THAT(single_node(op, {fed({n, 2, sym("h"), 4}), fed({n, 5, sym("w"), 2})}),
                   KeepsNumbers<GridSampleAsGather>());
      }
    }
    CHECK_THAT(single_node(GridSample{.align_corners = corners}, {fed({2, 1, 3, 2, 4}), fed({2, 4, 4, 4, 3})}),
               KeepsNumbers<GridSampleAsGather>());
    const AffineGrid grid{.align_corners = corners};
    CHECK_THAT(single_node(grid, {fed({2, 2, 3}), int_list({2, 1, 3, 4})}), KeepsNumbers<AffineGridByDefinition>());
    CHECK_THAT(single_node(grid, {fed({2, 3, 4}), int_list({2, 1, 1, 5, 2})}), KeepsNumbers<AffineGridByDefinition>());
  }
  CHECK_THAT(single_node(GridSample{}, {fed({1, 1, 2, 2}, i32), fed({1, 2, 2, 2})}),
             DoesNotFire<GridSampleAsGather>("only floats"));

  const DeformConv deform{
      .dilations = Ints{1, 2}, .group = 2, .offset_group = 2, .pads = Ints{1, 0, 0, 1}, .strides = Ints{2, 1}};
  CHECK_THAT(
      single_node(deform, {fed({n, 4, 5, 4}), drawn({6, 2, 2, 2}), fed({n, 16, 3, 3}), drawn({6}), fed({n, 8, 3, 3})}),
      KeepsNumbers<DeformConvAsMatMul>());
  CHECK_THAT(single_node(DeformConv{}, {fed({1, 1, 4}), drawn({1, 1, 2}), fed({1, 2, 3})}),
             DoesNotFire<DeformConvAsMatMul>("rank 4"));
}

TEST_CASE("regions") {
  const Feed image = fed({2, 3, sym("h"), 7});
  const Feed boxes = Tensor::of(f32, {4, 4}, {0, 1, 9, 7.5, -5, -6, 3, 30, 4, 4, 4, 4, 6, 5, 1, 2});
  for (const char* mode : {"avg", "max"}) {
    for (const char* transform : {"half_pixel", "output_half_pixel"}) {
      for (const std::int64_t ratio : {0, 2}) {
        const RoiAlign op{.mode = mode,
                          .output_height = 2,
                          .output_width = 4,
                          .sampling_ratio = ratio,
                          .spatial_scale = 0.5F,
                          .coordinate_transformation_mode = transform};
        CHECK_THAT(single_node(op, {fed({2, 3, 6, 7}), boxes, int_list({1, 0, 1, 0})}),
                   KeepsNumbers<RoiAlignAsGather>());
        CHECK_THAT(single_node(op, {image, drawn({0, 4}), int_list({})}), KeepsNumbers<RoiAlignAsGather>());
      }
    }
  }
  const Feed regions = Tensor::of(f32, {3, 5}, {1, 0, 1, 9, 7, 0, -5, -3, 3, 30, 1, 6, 5, 1, 2});
  CHECK_THAT(single_node(MaxRoiPool{.pooled_shape = {2, 3}, .spatial_scale = 0.5F}, {image, regions}),
             KeepsNumbers<MaxRoiPoolAsLoop>());

  for (const std::int64_t centered : {0, 1}) {
    for (const Dim& boxes_each : {sym("k"), Dim(12)}) {
      const NonMaxSuppression op{.center_point_box = centered};
      const Feed corners = fed({sym("n"), boxes_each, 4});
      const Feed scores = fed({sym("n"), 3, boxes_each});
      CHECK_THAT(single_node(op, {corners, scores}), KeepsNumbers<NonMaxSuppressionAsLoop>());
      CHECK_THAT(single_node(op, {corners, scores, int_list({100}), float_list({0.1})}),
                 KeepsNumbers<NonMaxSuppressionAsLoop>());
      CHECK_THAT(single_node(op, {corners, scores, fed({}, i64), {}, fed({1})}),
                 KeepsNumbers<NonMaxSuppressionAsLoop>());
    }
  }
  const Feeds no_boxes{fed({1, 0, 4}), fed({1, 2, 0}), int_list({3})};
  CHECK_THAT(single_node(NonMaxSuppression{}, no_boxes), KeepsNumbers<NonMaxSuppressionAsLoop>());
}
