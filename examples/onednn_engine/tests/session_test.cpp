#include "session.hpp"

#include <string>

#include "opmap/eval/evaluate.hpp"
#include "opmap/onnx.hpp"
#include "opmap/verify/inputs.hpp"
#include "support.hpp"

namespace onednn {
namespace {

/// Checks two runs against the reference evaluator, and gives the ops of each part; the host's are in brackets.
std::string check_run(const Graph<>& model) {
  Session session(model, opmap::generate_inputs(model, 0));
  for (const std::uint64_t seed : {0U, 1U}) {
    const auto inputs = opmap::generate_inputs(model, seed);
    check_close(session.run(inputs), opmap::evaluate(model, inputs));
  }
  std::string plan;
  for (const auto& part : session.parts()) {
    for (const auto& node : part.graph.nodes()) {
      const std::string op(node.schema().name);
      plan += (plan.empty() ? "" : " ") + (part.on_onednn ? op : "[" + op + "]");
    }
  }
  return plan;
}

/// `op` on an image, with these further inputs.
std::string check_op(const auto& op, const auto&... more) {
  return check_run(graph<f32>({2, 3, 7, 6}, [&](auto& b, Value x) { return b(op, b(ops::Mul{}, x, 4), more...); }));
}

TEST_CASE("a classifier runs with every activation fused, one Transpose, and its TopK on the host") {
  CHECK(check_run(opmap::onnx::load(EXAMPLE_MODELS "/classifier.onnx")) ==
        "Transpose Convolution Convolution Convolution Convolution Pooling Reshape Product [TopK]");
}

TEST_CASE("values pass from oneDNN to the host and back, at sizes that the example fixes") {
  const Graph<> model = graph<f32>({Dim::symbol("batch"), 6}, [](auto& b, Value x) {
    const Value hidden = b(ops::Add{}, b(ops::MatMul{}, x, weights({6, 6})), weights({6}));
    return b(ops::Gelu{}, b(ops::Add{}, b(ops::MatMul{}, b(ops::Sin{}, hidden), weights({6, 6})), hidden));
  });
  CHECK(check_run(model) == "Product [Sin] Product");

  Session session(model, {weights({2, 6})});
  CHECK_THROWS_WITH(session.run({weights({3, 6})}), Catch::Matchers::ContainsSubstring("must be f32[2,6]"));
  CHECK_THROWS_WITH(session.run({}), Catch::Matchers::ContainsSubstring("is missing"));
}

TEST_CASE("an output may be an input or a constant of any dtype") {
  const Graph<> model = graph([](auto& b) {
    return Values{b(ops::Tanh{}, b.input("x", f32, {3})), b.input("n", i64, {2}), b.constant(Tensor::list({4, 5}))};
  });
  CHECK(check_run(model) == "Eltwise");
}

TEST_CASE("each activation is mapped onto the right algorithm") {
  const auto check_each = [](const auto&... op) {
    for (const std::string& plan : {check_op(op)...}) CHECK(plan == "Mul Eltwise");
  };
  check_each(ops::Relu{}, ops::LeakyRelu{0.3F}, ops::Sigmoid{}, ops::HardSigmoid{0.3F, 0.4F}, ops::Swish{1.5F},
             ops::HardSwish{}, ops::Tanh{}, ops::Gelu{}, ops::Gelu{"tanh"}, ops::Exp{}, ops::Sqrt{}, ops::Round{});
  CHECK(check_op(ops::Clip{}, -1, 2) == "Mul Eltwise");
  CHECK(check_op(ops::Clip{}, none, 2) == "Mul Eltwise");
}

TEST_CASE("each pool is mapped onto the right algorithm") {
  const Ints window{3, 2}, pads{1, 0, 2, 1};
  const std::string pooled = "Mul Transpose Pooling Transpose";
  CHECK(check_op(ops::MaxPool{.kernel_shape = window, .pads = pads}) == pooled);
  CHECK(check_op(ops::AveragePool{.kernel_shape = window, .pads = pads}) == pooled);
  CHECK(check_op(ops::AveragePool{.kernel_shape = window, .pads = pads, .count_include_pad = 1}) == pooled);
  CHECK(check_op(ops::GlobalAveragePool{}) == "Mul Transpose Pooling Reshape");
}

TEST_CASE("a node beyond the limits is decomposed or left to the host") {
  using Catch::Matchers::ContainsSubstring;
  CHECK_THAT(check_op(ops::Clip{}, 2, -1), ContainsSubstring("[Clip]") || ContainsSubstring("Eltwise Eltwise"));
  CHECK_THAT(check_op(ops::Slice{}, Ints{0}, Ints{7}, Ints{2}, Ints{2}), ContainsSubstring("Concat"));
  CHECK_THAT(check_op(ops::LayerNormalization{.axis = 2}, weights({6})), ContainsSubstring("ReduceMean"));
  CHECK(check_run(graph<f64>({3}, [](auto& b, Value x) { return b(ops::Tanh{}, x); })) == "[Tanh]");
  CHECK(check_run(graph<f32>({0, 3}, [](auto& b, Value x) { return b(ops::Tanh{}, x); })) == "[Tanh]");
}

TEST_CASE("quantized values saturate and round as ONNX says") {
  const Tensor scale = Tensor::scalar(f32, 0.003), zero = Tensor::scalar(GENERATE(u8, i8), 100);
  const Graph<> model = graph<f32>({4, 50}, [&](auto& b, Value x) {
    return b(ops::DequantizeLinear{}, b(ops::QuantizeLinear{}, x, scale, zero), scale, zero);
  });
  CHECK(check_run(model) == "Div Eltwise Eltwise Mul");
}

}  // namespace
}  // namespace onednn
