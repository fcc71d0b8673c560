#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "opmap/describe/profile.hpp"
#include "opmap/precision/half.hpp"
#include "opmap/precision/int8.hpp"
#include "opmap/targets/microsoft.hpp"
#include "opmap/targets/onnx.hpp"
#include "opmap/testing/cases.hpp"
#include "readme_target.hpp"

struct Conv5d {
  Ints image_sizes{}, filter_sizes{};
  static constexpr Schema schema{.domain = "acme",
                                 .name = "Conv5d",
                                 .inputs = {{"x", layout::nc1hwc0()}, {"w", layout::fractal_z()}, optional("bias")},
                                 .outputs = {{"y", layout::nc1hwc0()}}};
  static constexpr void attributes(auto visit) {
    visit("image_sizes", &Conv5d::image_sizes);
    visit("filter_sizes", &Conv5d::filter_sizes);
  }
};
struct Cube {
  using op_set = OpSet<Conv5d, layout::Pack, layout::Unpack, layout::ClearPadding, ops::Sigmoid>;
};
template <>
struct opmap::Mapping<ops::Conv, Cube>
    : MapTo<Conv5d, FromShape<"X", &Conv5d::image_sizes>, FromShape<"W", &Conv5d::filter_sizes>,
            Default<&ops::Conv::auto_pad>, Default<&ops::Conv::dilations>, Default<&ops::Conv::group>,
            Default<&ops::Conv::pads>, Default<&ops::Conv::strides>, Ignore<&ops::Conv::kernel_shape>> {};

struct Decoder {
  using op_set = OpSet<opmap::microsoft::MatMulNBits, ops::Add, ops::Gelu>;  // those that it has kernels for
  using source_ops = opmap::microsoft::Ops;                                  // or microsoft::OpsAnd<YourOp>
};

namespace {

std::vector<std::string> op_names(const opmap::Graph<>& graph) {
  std::vector<std::string> names;
  for (const AnyNode& node : graph.nodes()) names.push_back(node.op_name());
  return names;
}

opmap::Graph<> convolution() {
  return opmap::testing::graph<f32>(
      {1, 3, 4, 4}, [](auto& b, auto x) { return b(ops::Conv{}, x, opmap::generate_tensor(f32, {5, 3, 2, 2})); });
}

TEST_CASE("the README's engine visits its own ops") {
  const InScratchFolder folder;
  opmap::onnx::save(small_model(), "model.onnx");
  struct {
    void lrelu(float slope) { calls.emplace_back(slope); }
    void exp() { calls.emplace_back(); }
    std::vector<std::optional<float>> calls;
  } engine;

  const auto graph = opmap::convert<Npu>(opmap::onnx::load("model.onnx")).value();
  for (const auto& node : graph.nodes())  // a missing overload does not compile
    node.visit([&](Node<LRelu> n) { engine.lrelu(n->slope); }, [&](Node<ops::Exp>) { engine.exp(); });

  CHECK(engine.calls == std::vector<std::optional<float>>{0.25F, std::nullopt});
}

TEST_CASE("a kernel is tested on generated cases") {
  for (const auto& each : opmap::testing::cases_for<Npu, LRelu>({.limits = {limit::dtype({f32})}})) {
    INFO(each.description);  // the node, with its attributes and types
    CHECK(opmap::compare(run_on_npu(each.graph, each.inputs)[0], each.expected[0]).relative < 1e-5);
  }
}

TEST_CASE("the parts of a partition run in their order") {
  const opmap::Graph<> model =
      opmap::testing::graph<f32>({2, 3}, [](auto& b, auto x) { return b(ops::Sin{}, b(ops::LeakyRelu{}, x)); });
  std::vector<std::string> places;
  const auto compile_for_npu = [&](const opmap::Graph<Npu::op_set>&) { places.emplace_back("npu"); };
  const auto compile_for_host = [&](const opmap::Graph<>&) { places.emplace_back("host"); };

  for (const auto& part : opmap::partition<Npu>(model).parts()) {
    if (part.device)
      compile_for_npu(*part.device);  // a Graph<Npu::op_set>
    else
      compile_for_host(part.graph);  // or run it with opmap::evaluate
  }

  CHECK(places == std::vector<std::string>{"npu", "host"});
}

TEST_CASE("a verification runs the result on an engine") {
  const opmap::Graph<> model = small_model();

  const auto verified =
      opmap::convert_and_verify<Npu>(model, {}, {.result = opmap::engine_for<Npu::op_set>(run_on_npu)});
  const opmap::Graph<Npu::op_set> graph = verified.value();  // throws the refusals, or the fault

  CHECK(verified.verification->layers.size() == graph.nodes().size());
}

TEST_CASE("a blocked convolution gets its conversions") {
  const opmap::Graph<> graph = opmap::convert<Cube>(convolution()).value();
  CHECK(op_names(graph) == std::vector<std::string>{"opmap.layout::Pack", "acme::Conv5d", "opmap.layout::Unpack"});
  CHECK_THAT(graph, opmap::testing::ComputesTheSameAs(convolution()));
}

TEST_CASE("a target decomposes the ops of ONNX Runtime that it does not take") {
  const opmap::Graph<> model = opmap::testing::graph<f32>(
      {2, 3}, {3}, [](auto& b, auto x, auto u) { return b(opmap::microsoft::BiasGelu{}, x, u); });
  CHECK(op_names(opmap::convert<Decoder>(model).value()) == std::vector<std::string>{"Add", "Gelu"});
}

TEST_CASE("a conversion narrows to the precision that is asked for") {
  using opmap::targets::Onnx;
  const opmap::Graph<> model = convolution();
  const std::vector<std::vector<Tensor>> samples{opmap::generate_inputs(model)};

  const auto half = opmap::convert<Onnx>(model, {.precision = opmap::in_fp16()});
  const auto int8 =
      opmap::convert<Onnx>(model, {.precision = opmap::in_int8({.calibration = samples, .max_error = 0.05})});

  CHECK(half.report().ops_after.contains("Cast"));
  CHECK(int8.report().ops_after.contains("QuantizeLinear"));
}

TEST_CASE("a profile extends a target that is written in C++") {
  InScratchFolder folder;
  folder.write("npu.json", R"({"format": 1, "extends": "onnx", "ops": {"LeakyRelu": false}})");
  opmap::onnx::save(small_model(), "model.onnx");

  const opmap::Profile npu = opmap::load_profile("npu.json", {.bases = {opmap::profile_of<opmap::targets::Onnx>()}});
  const opmap::Graph<> graph = opmap::convert(opmap::onnx::load("model.onnx"), npu).value();

  CHECK_THAT(opmap::testing::structure(graph), !ContainsSubstring("LeakyRelu"));
  CHECK_THAT(graph, opmap::testing::ComputesTheSameAs(small_model()));
}

}  // namespace
