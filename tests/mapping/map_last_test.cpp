// A target whose every op is its own gets the same layouts, precision and clean-up as one that borrows ONNX's.

#include "opmap/precision/half.hpp"
#include "phone.hpp"

namespace map_last {

Value conv(GraphBuilder<>& b, Value x, std::int64_t filters) {
  return b(ops::Conv{.pads = Ints{1, 1, 1, 1}}, x, weights({filters, *x.dim(1).constant(), 3, 3}));
}

Graph<> fire_module() {
  return graph<f32>({1, 3, 6, 6}, [](GraphBuilder<>& b, Value x) {
    const Value squeezed = conv(b, x, 4);
    const Value left = conv(b, squeezed, 5);
    return conv(b, b(ops::Concat{.axis = 1}, left, conv(b, squeezed, 6)), 2);
  });
}

TEST_CASE("layouts are chosen across ops that are only mapped") {
  CHECK(count_in<mobile::Transpose>(on_phone(fire_module())) == 2);
  CHECK(count_in<mobile::Transpose>(on_phone(fire_module(), {.simplify = false})) == 2);
}

TEST_CASE("a residual block keeps two Transposes, and its activations fuse") {
  const Graph<> block = on_phone(graph<f32>({sym("n"), 4, 8, 8}, [](GraphBuilder<>& b, Value x) {
    const ops::Conv halving{.pads = Ints{1, 1, 1, 1}, .strides = Ints{2, 2}};
    const auto stem = clip(b.term(halving, x, weights({6, 4, 3, 3})), 0, 6);
    const auto gate = sigmoid(b.term(ops::ReduceMean{}, stem, Ints{2, 3}));
    return relu(conv(b, stem * gate, 6) + stem);
  }));
  CHECK(count_in<mobile::Transpose>(block) == 2);
  CHECK(count_in<mobile::Pad>(block) == 1);
  CHECK(count_in<mobile::Relu>(block) + count_in<mobile::Maximum>(block) + count_in<mobile::Minimum>(block) == 0);
  CHECK_THAT(structure(block), ContainsSubstring("activation=relu6") && ContainsSubstring("Add<activation=relu>"));
}

TEST_CASE("an activation fuses only where it is the one reader, and the op has it") {
  const auto after_sum = [](Value (*tail)(const opmap::Term<opmap::AnyOp>&)) {
    return structure(on_phone(graph<f32>({4}, {4}, [&](auto& b, Value x, Value u) { return tail(b.term(x) + u); })));
  };
  CHECK(after_sum([](const auto& y) -> Value { return tanh(y); }) == "y = Add<activation=tanh>(x, u)");
  CHECK(after_sum([](const auto& y) -> Value { return relu(tanh(y)); }) == "y = Relu(Add<activation=tanh>(x, u))");
  CHECK(after_sum([](const auto& y) -> Value { return min(relu(y), 5); }) ==
        "y = Minimum(Add<activation=relu>(x, u), 5)");
  CHECK(after_sum([](const auto& y) -> Value { return relu(y) * y; }) == "t0 = Add(x, u); y = Mul(Relu(t0), t0)");
}

TEST_CASE("what decompositions leave behind is cleaned up before it is mapped") {
  const auto moves = graph<f32>({2, 3, 4}, [](auto& b, Value x) {
    return b(ops::DepthToSpace{.blocksize = 1}, b(ops::Unsqueeze{}, x, Ints{0}));
  });
  CHECK(structure(on_phone(moves)) == "y = Reshape(x, [1,2,3,4])");
}

struct HalfPhone {
  using op_set = OpSet<mobile::BatchMatMul, mobile::Logistic, mobile::Cast>;
  static constexpr auto limits = limit::dtype({f16});
};

}  // namespace map_last

// clang-format off
template <> struct opmap::Mapping<ops::MatMul, map_last::HalfPhone> : Mapping<ops::MatMul, Phone> {};
template <> struct opmap::Mapping<ops::Sigmoid, map_last::HalfPhone> : Mapping<ops::Sigmoid, Phone> {};
template <> struct opmap::Mapping<ops::Cast, map_last::HalfPhone> : Mapping<ops::Cast, Phone> {};
// clang-format on

namespace map_last {

TEST_CASE("a lower precision is chosen on standard ops, and its Casts are mapped") {
  const auto layer =
      graph<f32>({2, 4}, [](auto& b, Value x) { return sigmoid(b.term(ops::MatMul{}, x, weights({4, 8}))); });
  CHECK(structure(opmap::convert<HalfPhone>(layer, {.precision = opmap::in_fp16()}).value()) ==
        "y = Cast(Logistic(BatchMatMul(Cast<to=f16>(x), f16[4,8])))");
  CHECK_THAT(refusal_of<HalfPhone>(layer), ContainsSubstring("--precision fp16"));
}

TEST_CASE("what falls back stays standard, and the rest is mapped") {
  const auto mixed = graph<f32>(
      {3, 3}, [](auto& b, Value x) { return b(ops::NonZero{}, sigmoid(b.term(ops::MatMul{}, x, weights({3, 3})))); });
  const auto parts = opmap::partition<Phone>(mixed);
  CHECK(structure(parts.whole()) == "y = NonZero(Logistic(BatchMatMul(x, f32[3,3])))");
  CHECK(parts.parts().size() == 2);
}

TEST_CASE("a NaN may spread through a target's own convolution as through Conv") {
  CHECK_NOTHROW(opmap::convert_and_verify<Phone>(binary(ops::ConvTranspose{}, {1, 1, 3, 3}, {1, 2, 3, 3})).value());
}

TEST_CASE("a target takes subgraphs into its own If and While") {
  const Graph<> branches = on_phone(graph<f32>({sym("n"), 2}, [](GraphBuilder<>& b, Value x) {
    const auto rows = b.term(x);
    const opmap::Body then = b.body([&](auto&) { return softplus(rows); });
    const opmap::Body otherwise = b.body([&](auto&) { return rows * 2; });
    return b(ops::If{}, rows.size(0) > 2, then, otherwise);
  }));
  CHECK(count_in<mobile::If>(branches) == 1);

  const Graph<> halving = on_phone(graph<f32>({3}, [](GraphBuilder<>& b, Value x) {
    const std::vector<opmap::Type> types{{i64, {}}, {boolean, {}}, x.type()};
    const opmap::Body trip = b.body(types, [&](auto& inner, const Values& now) {
      const auto next = (inner.term(now[2]) * 0.5) + x;
      return Values{next.sum({0}) < 1, next};
    });
    return b(ops::Loop{}, Tensor::scalar(i64, 1000), Tensor::scalar(boolean, 1), x, trip);
  }));
  CHECK(count_in<mobile::While>(halving) == 1);
}

}  // namespace map_last
