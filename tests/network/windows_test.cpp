#include "network/run_op.hpp"

namespace opmap::test {
namespace {

/// A 2-D convolution, straight from its definition.
Tensor naive_conv(const ops::Conv& op, const Tensor& x, const Tensor& w, const Ints& shape) {
  const Ints &in = x.shape(), &kernel = w.shape(), &strides = *op.strides, &dilations = *op.dilations, &pads = *op.pads;
  const Numbers image = x.to_vector(), weights = w.to_vector();
  const std::int64_t depth = kernel[1] * kernel[2] * kernel[3];
  Numbers y(opmap::element_count(shape));
  for (std::int64_t k = 0; k < std::ssize(y); ++k) {
    const std::int64_t plane = k / shape[3] / shape[2], filter = plane % shape[1];
    for (std::int64_t tap = 0; tap < depth; ++tap) {
      const std::int64_t channel = (filter / (shape[1] / op.group) * kernel[1]) + (tap / kernel[3] / kernel[2]);
      const std::int64_t row =
          (k / shape[3] % shape[2] * strides[0]) + (tap / kernel[3] % kernel[2] * dilations[0]) - pads[0];
      const std::int64_t column = (k % shape[3] * strides[1]) + (tap % kernel[3] * dilations[1]) - pads[1];
      if (row < 0 || row >= in[2] || column < 0 || column >= in[3]) continue;
      const std::int64_t element = (((((plane / shape[1] * in[1]) + channel) * in[2]) + row) * in[3]) + column;
      y[static_cast<std::size_t>(k)] +=
          image[static_cast<std::size_t>(element)] * weights[static_cast<std::size_t>((filter * depth) + tap)];
    }
  }
  return tensor(shape, y, x.dtype());
}

double dot(const Tensor& a, const Tensor& b) {
  REQUIRE(a.shape() == b.shape());
  double sum = 0;
  for (std::size_t k = 0; k < a.size(); ++k) sum += a.at(k) * b.at(k);
  return sum;
}

TEST_CASE("Conv follows its definition, and ConvTranspose is its adjoint") {
  std::mt19937 random(1);
  const auto pick = [&](unsigned least, unsigned most) {
    return static_cast<std::int64_t>(least + (random() % (most - least + 1)));
  };
  for (int trial = 0; trial < 60; ++trial) {
    const ops::Conv op{.dilations = Ints{pick(1, 2), pick(1, 2)},
                       .group = pick(1, 3),
                       .pads = Ints{pick(0, 3), pick(0, 1), pick(0, 1), pick(0, 3)},
                       .strides = Ints{pick(1, 3), pick(1, 2)}};
    const DType dtype = trial % 2 == 0 ? f32 : f64;
    const Tensor w = seeded({op.group * pick(1, 3), pick(1, 2), pick(1, 3), pick(1, 3)}, dtype);
    const unsigned least = trial < 2 ? 80 : 5;  // The first trials span several bands of rows.
    const Tensor x =
        seeded({pick(1, 2), op.group * w.shape()[1], pick(least, least + 4), pick(least, least + 4)}, dtype);
    Ints shape{x.shape()[0], w.shape()[0]}, left_over;
    for (std::size_t k = 0; k < 2; ++k) {
      const std::int64_t slack =
          x.shape()[k + 2] + (*op.pads)[k] + (*op.pads)[k + 2] - ((w.shape()[k + 2] - 1) * (*op.dilations)[k]) - 1;
      shape.push_back((slack / (*op.strides)[k]) + 1);
      left_over.push_back(slack % (*op.strides)[k]);
    }
    INFO("trial " << trial);
    const Tensor y = run(op, {x, w}), probe = seeded(shape, dtype);
    check_same(y, naive_conv(op, x, w, shape));
    const ops::ConvTranspose back{.dilations = op.dilations,
                                  .group = op.group,
                                  .output_padding = left_over,
                                  .pads = op.pads,
                                  .strides = op.strides};
    CHECK(dot(run(back, {probe, w}), x) == dot(probe, y));
  }
}

TEST_CASE("convolutions at the edges") {
  const Tensor x = tensor({1, 1, 3}, {1, 2, 3}), w = tensor({1, 1, 2}, {1, 10}), one = all({1, 1, 1}, 1);
  gives(ops::Conv{.auto_pad = "SAME_UPPER"}, {x, w}, tensor({1, 1, 3}, {21, 32, 3}));
  gives(ops::Conv{.auto_pad = "SAME_LOWER"}, {x, w}, tensor({1, 1, 3}, {10, 21, 32}));
  gives(ops::Conv{.pads = Ints{0, 1}}, {x, one}, tensor({1, 1, 4}, {1, 2, 3, 0}));
  gives(ops::Conv{}, {all({0, 1, 3}, 0), w}, all({0, 1, 2}, 0));
  gives(ops::Conv{}, {all({1, 0, 3}, 0), all({1, 0, 2}, 0), all({1}, 7)}, all({1, 1, 2}, 7));
  // 2048 + 1 + 1 would stay 2048 if each sum were rounded to f16.
  gives(ops::Conv{}, {tensor({1, 1, 3}, {2048, 1, 1}, f16), all({1, 1, 3}, 1, f16)}, all({1, 1, 1}, 2050, f16));
  gives(ops::ConvTranspose{.output_shape = Ints{5}}, {x, w}, tensor({1, 1, 5}, {1, 12, 23, 30, 0}));
  gives(ops::ConvTranspose{.output_shape = Ints{3}}, {x, w}, tensor({1, 1, 3}, {12, 23, 30}));
  gives(ops::Col2Im{}, {tensor({1, 2, 2}, {1, 2, 3, 4}, i32), Tensor::list({1, 3}), Tensor::list({1, 2})},
        tensor({1, 1, 1, 3}, {1, 5, 4}, i32));
  gives(ops::DeformConv{},
        {x.reshaped({1, 1, 1, 3}), one.reshaped({1, 1, 1, 1}), tensor({1, 2, 1, 3}, {0, 1e30, 0, 0.5, 0, 0.5})},
        tensor({1, 1, 1, 3}, {1.5, 0, 1.5}));

  refuses(ops::Conv{}, {one, w}, "does not fit");
  refuses(ops::Conv{.strides = Ints{2}}, {one, w}, "does not fit");
  refuses(ops::Conv{.group = 2}, {x, w}, "do not match in 2 groups");
  refuses(ops::Conv{}, {x, w, all({2}, 0)}, "B has the shape [2], not [1]");
  refuses(ops::Conv{}, {x, all({1, 2}, 0)}, "one rank");
  refuses(ops::Conv{.pads = Ints{0, 1 << 30}}, {x, w}, "over the limit");
  refuses(ops::ConvTranspose{.pads = Ints{3, 3}}, {x, w}, "the size -2");
  refuses(ops::Col2Im{}, {x, Tensor::list({1, 3}), Tensor::list({1, 2})}, "does not hold");
  for (const ops::Conv& op :
       {ops::Conv{.strides = Ints{0}}, ops::Conv{.pads = Ints{-1, 0}}, ops::Conv{.group = 0},
        ops::Conv{.dilations = Ints{1, 1}}, ops::Conv{.auto_pad = "same"}, ops::Conv{.kernel_shape = Ints{3}},
        ops::Conv{.dilations = Ints{std::int64_t{1} << 62}}}) {
    CHECK_THROWS_AS(run(op, {x, w}), Error);
  }
}

TEST_CASE("pools at the edges") {
  const Tensor x = tensor({1, 1, 4}, {1, 2, 3, 4});
  const Tensors odd = run_all(ops::MaxPool{.kernel_shape = {2}, .strides = Ints{2}},
                              {tensor({1, 2, 4}, {-inf, -inf, 5, 5, 1, not_a_number, not_a_number, 9})}, 2);
  check_same(odd[0], tensor({1, 2, 2}, {-inf, 5, not_a_number, not_a_number}));
  check_same(odd[1], tensor({1, 2, 2}, {0, 2, 5, 6}, i64));
  const ops::MaxPool by_column{.kernel_shape = {1, 1, 1}, .storage_order = 1};
  check_same(run_all(by_column, {all({1, 1, 2, 2, 2}, 0)}, 2)[1],
             tensor({1, 1, 2, 2, 2}, {0, 4, 2, 6, 1, 5, 3, 7}, i64));
  gives(ops::MaxPool{.kernel_shape = {2}, .pads = Ints{1, 1}}, {all({1, 1, 1}, -128, i8)}, all({1, 1, 2}, -128, i8));
  gives(ops::MaxPool{.kernel_shape = {5}, .strides = Ints{2}}, {x}, all({1, 1, 1}, 4));
  gives(ops::MaxPool{.kernel_shape = {5}}, {x}, all({1, 1, 0}, 0));
  // A third window would start in the padding.
  gives(ops::MaxPool{.kernel_shape = {2}, .pads = Ints{0, 1}, .strides = Ints{2}, .ceil_mode = 1}, {x},
        tensor({1, 1, 2}, {2, 4}));
  gives(
      ops::AveragePool{
          .kernel_shape = {3}, .pads = Ints{1, 1}, .strides = Ints{2}, .count_include_pad = 1, .ceil_mode = 1},
      {x}, tensor({1, 1, 3}, {1, 3, 2}));
  gives(ops::AveragePool{.kernel_shape = {2}, .pads = Ints{1, 0}, .dilations = Ints{2}}, {x},
        tensor({1, 1, 3}, {2, 2, 3}));
  gives(ops::LpPool{.kernel_shape = {2}, .p = 1}, {tensor({1, 1, 2}, {-1, 2})}, all({1, 1, 1}, 3));
  gives(ops::GlobalLpPool{}, {tensor({1, 1, 2}, {3, -4})}, all({1, 1, 1}, 5));
  gives(ops::GlobalMaxPool{}, {tensor({1, 1, 3}, {1, not_a_number, 2})}, all({1, 1, 1}, not_a_number));
  gives(ops::GlobalAveragePool{}, {all({0, 2, 3}, 0)}, all({0, 2, 1}, 0));

  refuses(ops::MaxPool{.kernel_shape = {6}}, {x}, "does not fit");
  refuses(ops::MaxPool{.kernel_shape = {2}, .pads = Ints{1, 1}}, {all({1, 1, 0}, 0)}, "is empty");
  refuses(ops::MaxPool{.kernel_shape = {2, 2}}, {x}, "must have 1 elements");
  refuses(ops::MaxPool{.auto_pad = "SAME_UPPER", .kernel_shape = {1}, .strides = Ints{4}}, {x}, "padding of -3");
  refuses(ops::GlobalAveragePool{}, {all({1, 1, 0}, 0)}, "is empty");
  refuses(ops::MaxUnpool{.kernel_shape = {1}}, {x, all({1, 1, 4}, 4, i64)}, "index 4 is outside");
}

TEST_CASE("Resize") {
  const Tensor x = tensor({2}, {10, 20});
  gives(ops::Resize{}, {all({10}, 1), gap, tensor({1}, {0.7})}, all({7}, 1));
  gives(ops::Resize{.mode = "linear"}, {tensor({2}, {0, 255}, u8), gap, gap, Tensor::list({4})},
        tensor({4}, {0, 64, 191, 255}, u8));
  gives(ops::Resize{.mode = "linear", .coordinate_transformation_mode = "align_corners"},
        {tensor({2}, {1, inf}), gap, gap, Tensor::list({3})}, tensor({3}, {1, inf, inf}));
  gives(ops::Resize{.coordinate_transformation_mode = "tf_crop_and_resize", .extrapolation_value = 7},
        {x, tensor({2}, {0, 2}), gap, Tensor::list({3})}, tensor({3}, {10, 20, 7}));
  gives(ops::Resize{.mode = "cubic"}, {x, gap, gap, Tensor::list({0})}, all({0}, 0));
  gives(ops::Upsample{.mode = "linear"}, {x, tensor({1}, {2})}, tensor({4}, {10, 15, 20, 20}));
  const std::int64_t big = (std::int64_t{1} << 60) + 1;
  CHECK(run(ops::Resize{}, {Tensor::list({big}), gap, tensor({1}, {2})}) == Tensor::list({big, big}));
  CHECK(run(ops::Resize{}, {Tensor::of_strings({1}, {"a"}), gap, tensor({1}, {2})}) ==
        Tensor::of_strings({2}, {"a", "a"}));

  refuses(ops::Resize{}, {x, gap, tensor({1}, {not_a_number})}, "positive and finite");
  refuses(ops::Resize{}, {x, gap, tensor({1}, {1e8})}, "over the limit");
  refuses(ops::Resize{}, {x, gap, gap, Tensor::list({1, 2})}, "2 sizes for 1 axes");
  refuses(ops::Resize{}, {all({0}, 0), gap, gap, Tensor::list({1})}, "an empty axis");
}

TEST_CASE("what runtimes resize or pool differently is not folded") {
  const Tensor x = tensor({3}, {0, 3, 6});
  const ops::Resize corners{.mode = "linear", .coordinate_transformation_mode = "align_corners"};
  check_same(fold(corners, {x, gap, gap, Tensor::list({2})}), tensor({2}, {0, 6}));
  check_same(fold(corners, {x, gap, all({1}, 0.75)}), tensor({2}, {0, 6}));
  runs_but_never_folds(ops::Resize{.mode = "linear"}, {x, gap, all({1}, 1.25)}, tensor({3}, {0, 2.1, 4.5}));
  runs_but_never_folds(ops::MaxPool{.auto_pad = "SAME_UPPER", .kernel_shape = {2}, .dilations = Ints{2}},
                       {x.reshaped({1, 1, 3})}, tensor({1, 1, 3}, {3, 6, 3}));
}

TEST_CASE("grids and regions") {
  const Tensor x = tensor({1, 1, 2, 2}, {1, 2, 3, 4}), far = tensor({1, 1, 3, 2}, {inf, -1, -1e30, 1, not_a_number, 0});
  gives(ops::GridSample{}, {x, far}, tensor({1, 1, 1, 3}, {0, 0, not_a_number}));
  gives(ops::GridSample{.padding_mode = "border"}, {x, far}, tensor({1, 1, 1, 3}, {2, 3, not_a_number}));
  gives(ops::GridSample{.align_corners = 1, .padding_mode = "reflection"}, {all({1, 1, 1, 1}, 5), all({1, 1, 1, 2}, 3)},
        all({1, 1, 1, 1}, 5));
  gives(ops::MaxRoiPool{.pooled_shape = {1, 2}}, {x, tensor({2, 5}, {0, 0, 0, 1, 1, 0, 5, 5, 9, 9})},
        tensor({2, 1, 1, 2}, {3, 4, 0, 0}));
  gives(ops::RoiAlign{}, {x, all({0, 4}, 0), all({0}, 0, i64)}, all({0, 1, 1, 1}, 0));
  gives(ops::NonMaxSuppression{}, {all({1, 2, 4}, 0), all({1, 1, 2}, 1)}, all({0, 3}, 0, i64));

  refuses(ops::GridSample{}, {x, all({1, 1, 1, 3}, 0)}, "does not fit");
  refuses(ops::RoiAlign{}, {x, all({1, 4}, 0), all({1}, 1, i64)}, "outside a batch of 1");
  refuses(ops::RoiAlign{}, {x, tensor({1, 4}, {0, 0, 1e6, 1e6}), all({1}, 0, i64)}, "over the limit");
  refuses(ops::MaxRoiPool{.pooled_shape = {1, 1}}, {x, all({1, 5}, inf)}, "the coordinate inf");
  refuses(ops::NonMaxSuppression{}, {all({1, 2, 4}, 0), all({1, 1, 3}, 1)}, "not [1,3,4]");
}

}  // namespace
}  // namespace opmap::test
