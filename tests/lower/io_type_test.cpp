#include "opmap/lower/convert.hpp"
#include "opmap/rewrite/interface.hpp"
#include "opmap/targets/onnx.hpp"
#include "support/graphs.hpp"

using namespace opmap::ops;

TEST_CASE("a narrowed input narrows the index arithmetic behind it") {
  const auto lookup = [](std::int64_t stride, const opmap::Strings& assumed = {"int32-arithmetic"}) {
    const auto source = graph<i64>({sym("n")}, [=](auto& b, Value x) {
      return Values{b(Gather{}, generate_tensor(f32, {9, 2}), b(Unsqueeze{}, b(Mul{}, x, stride), Ints{0})),
                    b(Equal{}, x, 1)};
    });
    return opmap::convert<opmap::targets::Onnx>(opmap::with_io_type(source, "x", i32),
                                                {.opset = 17, .rules = {.assumed = assumed}});
  };
  CHECK(structure(lookup(2).value()) == "y0 = Gather(f32[9,2], Unsqueeze(Mul(x, 2), [0])); y1 = Equal(x, 1)");
  CHECK(lookup(2).value().inputs()[0].dtype() == i32);
  CHECK_THAT(to_string(lookup(2).report()), ContainsSubstring("assumed: the arithmetic behind"));
  CHECK_THAT(structure(lookup(2, {}).value()), ContainsSubstring("Mul(Cast<to=i64>(x), 2), [0])); y1 = Equal(x, 1)"));
  CHECK_THAT(structure(lookup(1000003).value()), ContainsSubstring("Mul(Cast<to=i64>(x), 1000003)"));
}

TEST_CASE("a model's own Casts are not moved, and its outputs change only when named") {
  const auto widening = graph<i32>({3}, [](auto& b, Value x) { return b(Mul{}, b(Cast{.to = i64}, x), 1000); });
  CHECK(structure(opmap::convert<opmap::targets::Onnx>(widening).value()) == "y = Mul(Cast<to=i64>(x), 1000)");
  CHECK(structure(opmap::with_io_type(unary(Relu{}, {3}), "y", f16)) == "y = Cast<to=f16>(Relu(x))");
  CHECK(structure(opmap::with_io_type(unary(Relu{}, {3}), "x", u8)) == "y = Relu(Cast<to=f32>(x))");
  CHECK_THROWS_WITH(opmap::with_io_type(widening, "z", i32), ContainsSubstring("there are 'x', 'y'"));
}
