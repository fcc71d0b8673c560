#include <functional>
#include <string>

#include "support.hpp"

namespace onednn {
namespace {

using opmap::testing::DoesNotFire, opmap::testing::RewritesTo;

/// An enum is printed by its name.
const std::string tanh_attribute = "<activation=eltwise_tanh>";

/// Both layers keep this shape.
const opmap::Shape image{1, 4, 4, 3};

template <class Layer>
Tensor layer_weights() {
  return std::is_same_v<Layer, Product> ? weights({3, 3}) : weights({3, 1, 1, 3});
}

template <class Layer>
void check_post_op_fusions() {
  const Tensor w = layer_weights<Layer>();
  const std::string layer = "y = " + std::string(Layer::schema.name), operands = "(x, " + to_string(w);
  const Layer with_tanh{.activation = eltwise_tanh};
  const Eltwise tanh{eltwise_tanh};
  using Build = std::function<Replacement(opmap::GraphBuilder<>&, Value, Value)>;
  const auto of = [](const Build& build) { return graph<f32>(image, image, build); };
  using Residual = FuseResidual<Layer>;
  using Activation = FuseActivation<Layer>;

  CHECK_THAT(of([&](auto& b, Value x, Value u) { return b(tanh, b(ops::Add{}, u, b(Layer{}, x, w))); }),
             (RewritesTo<Rules<Residual, Activation>>(layer + tanh_attribute + operands + ", _, u)")));

  CHECK_THAT(of([&](auto& b, Value x, Value u) { return b(ops::Add{}, b(with_tanh, x, w), u); }),
             DoesNotFire<Residual>("before its activation"));
  CHECK_THAT(of([&](auto& b, Value x, Value u) { return b(ops::Add{}, b(Layer{}, x, w, none, u), x); }),
             DoesNotFire<Residual>("a residual already"));
  CHECK_THAT(of([&](auto& b, Value x, Value) { return b(ops::Add{}, b(Layer{}, x, w), weights({4, 1, 3})); }),
             DoesNotFire<Residual>("broadcasts"));
  CHECK_THAT(of([&](auto& b, Value x, Value) {
               const Value y = b(Layer{}, x, w);
               return b(ops::Add{}, y, y);
             }),
             DoesNotFire<Residual>("twice"));

  CHECK_THAT(of([&](auto& b, Value x, Value) { return b(tanh, b(with_tanh, x, w)); }),
             DoesNotFire<Activation>("an activation already"));
  CHECK_THAT(of([&](auto& b, Value x, Value) {
               const Value y = b(Layer{}, x, w);
               return Values{b(tanh, y), y};
             }),
             DoesNotFire<Activation>("used"));
}

TEST_CASE("a Convolution takes in a residual and then an activation") { check_post_op_fusions<Convolution>(); }
TEST_CASE("a Product takes in a residual and then an activation") { check_post_op_fusions<Product>(); }

TEST_CASE("a Product takes in one number for each column as its bias") {
  const auto sum = [](const Product& product, const Ints& term) {
    return graph<f32>({3, 3},
                      [&](auto& b, Value x) { return b(ops::Add{}, b(product, x, weights({3, 3})), weights(term)); });
  };
  CHECK_THAT(sum({}, {3}), RewritesTo<FuseBias>("y = Product(x, f32[3,3], f32[3])"));
  CHECK_THAT(sum({}, {3, 1}), DoesNotFire<FuseBias>("each column"));
  CHECK_THAT(sum({}, {1}), DoesNotFire<FuseBias>("each column"));
  CHECK_THAT(sum({eltwise_tanh}, {3}), DoesNotFire<FuseBias>("activation"));
}

TEST_CASE("a round trip through 8 bits is computed in floats") {
  const auto round_trip = [](DType dtype, double scale_back) {
    return graph<f32>({2, 8}, [&](auto& b, Value x) {
      const Value scale = b.constant(Tensor::scalar(f32, 0.25)), zero = b.constant(Tensor::scalar(dtype, 3));
      return b(ops::DequantizeLinear{}, b(ops::QuantizeLinear{}, x, scale, zero), Tensor::scalar(f32, scale_back),
               zero);
    });
  };
  // The rule assumes that there is no NaN, which the kit would try. The session's tests compare its numbers.
  CHECK_THAT(round_trip(u8, 0.25), RewritesTo<QuantizeInFloats>("y = Mul(Round(Clip(Div(x, 0.25), -3, 252)), 0.25)",
                                                                {.compare_numbers = false}));
  CHECK_THAT(round_trip(i16, 0.25), DoesNotFire<QuantizeInFloats>("8-bit"));
  CHECK_THAT(round_trip(u8, 0.5), DoesNotFire<QuantizeInFloats>("another scale"));
}

}  // namespace
}  // namespace onednn
