#include "opmap/eval/evaluate.hpp"
#include "opmap/graph/validate.hpp"
#include "opmap/lower/integer_nodes.hpp"
#include "opmap/precision/half.hpp"
#include "opmap/precision/int8.hpp"
#include "opmap/verify/compare.hpp"
#include "support/graphs.hpp"

using namespace opmap::ops;

namespace dsp {

struct Product {
  static constexpr Schema schema{.domain = "dsp", .name = "Product", .inputs = {"x", "w"}, .outputs = {"y"}};
};

struct ByteProduct {
  static constexpr Schema schema{.domain = "dsp",
                                 .name = "ByteProduct",
                                 .inputs = {"x", "x_scale", "x_zero", "w", "w_scale", "w_zero", "y_scale", "y_zero"},
                                 .outputs = {"y"}};
};

/// Its one layer takes only f16, and it cannot cast.
struct Halves {
  using op_set = OpSet<Product, Tanh>;
};

/// Its one layer takes only unsigned activations.
struct Bytes {
  using op_set = OpSet<ByteProduct, Tanh, QuantizeLinear, DequantizeLinear>;
};

/// Its kernels read quantized tensors.
struct Scaled {
  using op_set = OpSet<MatMul, Mul, Tanh, QuantizeLinear, DequantizeLinear>;
  static constexpr opmap::QuantizationScheme quantization{};
};

}  // namespace dsp

template <>
struct opmap::Support<MatMul, dsp::Scaled> {
  static constexpr IntegerKernel quantized{.weights = IntegerKernel::Weights()};
};
template <>
struct opmap::Support<Tanh, dsp::Scaled> {
  static constexpr IntegerKernel quantized{.result = IntegerKernel::Result::fixed, .scale = 0x1p-7F};
};

template <>
struct opmap::Mapping<MatMul, dsp::Halves> : MapTo<dsp::Product> {};
template <>
struct opmap::Support<dsp::Product, dsp::Halves> {
  static constexpr auto limits = limit::all(limit::dtypes({f16, f16, f16}), limit::constant<"w">);
};

template <>
struct opmap::Mapping<QLinearMatMul, dsp::Bytes> : MapTo<dsp::ByteProduct> {};
template <>
struct opmap::Support<dsp::ByteProduct, dsp::Bytes> {
  static constexpr auto limits = limit::dtype<"x">({u8});
};

namespace {

/// tanh(x w) w, with inputs and outputs in `ends`.
Graph<> two_layers(opmap::DType ends) {
  GraphBuilder<> b;
  const Value w = b.constant(generate_tensor(f32, {8, 8}, 1));
  const Value x = b(Cast{.to = f32}, b.input("x", ends, {4, 8}));
  b.output("y", b(Cast{.to = ends}, b(MatMul{}, b(Tanh{}, b(MatMul{}, b(Mul{}, x, 0.1), w)), w)));
  return b.finish();
}

double error_between(const Graph<>& result, const Graph<>& source, const std::vector<opmap::Tensor>& inputs) {
  opmap::validate(result);
  return opmap::compare(opmap::evaluate(result, inputs)[0], opmap::evaluate(source, inputs)[0]).relative;
}

}  // namespace

TEST_CASE("an f32 model converts for a target of f16 ops, if that is asked for") {
  const Graph<> source = two_layers(f16);
  const auto refused = opmap::convert<dsp::Halves>(source);
  REQUIRE_FALSE(refused);
  CHECK(to_string(refused.report()).find("Convert it with:\n  --precision fp16") != std::string::npos);

  const auto result = opmap::convert<dsp::Halves>(source, {.precision = opmap::in_fp16()}).value();
  CHECK(result.nodes().size() == 3);
  CHECK(error_between(result, source, opmap::generate_inputs(source)) < 1e-2);
}

TEST_CASE("int8 takes the scheme of a target's own integer op") {
  const Graph<> source = two_layers(f32);
  const std::vector<opmap::Tensor> inputs = opmap::generate_inputs(source);
  const opmap::ConvertOptions options{.precision = opmap::in_int8({.calibration = {inputs}})};
  for (int run = 0; run < 2; ++run) {  // options hold nothing of a conversion
    const auto conversion = opmap::convert<dsp::Bytes>(source, options);
    CHECK(error_between(conversion.value(), source, inputs) < 5e-2);
    CHECK(conversion.report().ops_after.at("dsp::ByteProduct") == 2);
  }
}

TEST_CASE("a lower precision reports its error, and is refused if that is too large") {
  const Graph<> source = two_layers(f16);
  const auto conversion = opmap::convert<dsp::Halves>(source, {.precision = opmap::in_fp16()});
  const opmap::Report::OutputError& measured = conversion.report().output_errors.at(0);
  CHECK((measured.are_generated && measured.are_held_out && measured.output == "y"));
  CHECK((measured.error > 0 && measured.error < 1e-2));
  CHECK(conversion.report().assumptions.empty());

  const auto refused = opmap::convert<dsp::Halves>(source, {.precision = opmap::in_fp16({.max_error = 1e-6})});
  REQUIRE_FALSE(refused);
  CHECK(refused.report().output_errors.at(0).error == measured.error);
  CHECK_THROWS_AS(refused.value(), opmap::Error);
}

TEST_CASE("an embedder reads the scales of a declared scheme from the folded nodes") {
  const auto precision = opmap::in_int8({.calibration = {{generate_tensor(f32, {4, 8}, 2)}}});
  const Graph<> result = convert<dsp::Scaled>(two_layers(f32), {.precision = precision}).value();
  const std::vector<opmap::FoldedNode> nodes = opmap::folded_nodes(result);
  opmap::Strings names;
  for (const opmap::FoldedNode& each : nodes) names.push_back(each.node.op_name());
  REQUIRE(names == opmap::Strings{"QuantizeLinear", "MatMul", "Tanh", "MatMul", "DequantizeLinear"});
  CHECK(nodes[2].outputs[0] == nodes[3].inputs[0]);
  CHECK(opmap::query::quantization_of(nodes[2].outputs[0]) == opmap::Quantization{{0x1p-7F}, {0}});
  CHECK(nodes[3].inputs[1].dtype() == i8);
  CHECK(opmap::query::quantization_of(nodes[3].inputs[1])->scales.size() == 8);
}

TEST_CASE("the budget goes by the user's metric") {
  const auto differs = [](const auto& got, const auto& expected) { return got == expected ? 0.0 : 0.25; };
  for (const auto& [bound, error] : {std::pair(0.3, 0.25), {0.2, 0.0}}) {
    const opmap::Int8Options options{
        .calibration = {{generate_tensor(f32, {4, 8}, 2)}}, .max_error = bound, .metric = differs};
    const auto conversion = convert<dsp::Scaled>(two_layers(f32), {.precision = opmap::in_int8(options)});
    CHECK(conversion.report().output_errors.at(0).error == error);
  }
}
