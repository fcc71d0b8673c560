// What a conversion does at a model's ends and seams: fallback, dtypes of inputs and outputs, and random draws.

#include "opmap/lower/partition.hpp"

#include <cmath>
#include <limits>
#include <map>
#include <numeric>

#include "opmap/eval/evaluate.hpp"
#include "opmap/graph/validate.hpp"
#include "opmap/rewrite/io_type.hpp"
#include "opmap/targets/onnx.hpp"
#include "support/graphs.hpp"

using namespace opmap::ops;

namespace {

/// It has no route from Det, Unique or NonZero.
struct Accelerator {
  using op_set = OpSet<MatMul, Add, Relu, If>;
};

/// Such as "device: MatMul Relu; host: NonZero".
std::string plan_of(const Graph<>& source) {
  const auto cut = opmap::partition<Accelerator>(source, {.simplify = false});
  std::map<std::string, Tensor> values;
  const std::vector<Tensor> inputs = opmap::generate_inputs(source);
  for (std::size_t k = 0; k < inputs.size(); ++k) values[source.inputs()[k].name()] = inputs[k];

  std::string plan;
  for (const auto& [part, device] : cut.parts()) {
    opmap::validate(part);
    plan += std::string(plan.empty() ? "" : "; ") + (device ? "device:" : "host:");
    for (const AnyNode& node : part.nodes()) plan += " " + node.op_name();
    std::vector<Tensor> taken;
    for (const Value input : part.inputs()) taken.push_back(values.at(input.name()));
    const std::vector<Tensor> given = opmap::evaluate(part, taken);
    for (std::size_t k = 0; k < given.size(); ++k) values[part.outputs()[k].name] = given[k];
  }
  const std::vector<Tensor> expected = opmap::evaluate(source, inputs);
  for (std::size_t k = 0; k < expected.size(); ++k) CHECK(values.at(source.outputs()[k].name) == expected[k]);
  return plan;
}

Value dense(GraphBuilder<>& b, Value x) { return b(MatMul{}, x, generate_tensor(f32, {4, 4})); }

/// The mean and the variance of a graph's first output, at an opset where ONNX Runtime has no random ops.
std::pair<double, double> moments_without_random_ops(const Graph<>& source) {
  const Graph<> converted = opmap::convert<opmap::targets::Onnx>(source, {.opset = 23}).value();
  for (const AnyNode& node : converted.nodes()) CHECK((!node.schema().random || node.is<Dropout>()));
  const auto draws = opmap::evaluate(converted, {})[0].to_vector<double>();
  const auto size = static_cast<double>(draws.size());
  const double mean = std::accumulate(draws.begin(), draws.end(), 0.0) / size;
  return {mean, (std::inner_product(draws.begin(), draws.end(), draws.begin(), 0.0) / size) - (mean * mean)};
}

}  // namespace

TEST_CASE("a model that the target takes is one part") {
  CHECK(plan_of(graph<f32>({2, 4}, [](auto& b, Value x) { return b(Relu{}, dense(b, x)); })) == "device: MatMul Relu");
  CHECK(plan_of(graph<f32>({2, 4}, [](auto&, Value x) { return x; })) == "device:");
}

TEST_CASE("parallel branches share their parts") {
  const auto branches = graph<f32>({sym("n"), 4}, [](auto& b, Value x) {
    const auto branch = [&] { return dense(b, b(Atan{}, dense(b, x))); };
    const Value left = branch();
    const Value right = branch();
    return Values{b(Add{}, left, right), left, x};
  });
  CHECK(plan_of(branches) == "device: MatMul MatMul; host: Atan Atan; device: MatMul MatMul Add");
  const auto report = opmap::partition<Accelerator>(branches, {.simplify = false}).report();
  REQUIRE(report.fallbacks.size() == 1);
  CHECK(report.fallbacks[0].nodes.size() == 2);
}

TEST_CASE("an island that is not worth its transfers joins the host") {
  CHECK(plan_of(graph<f32>({2, 4}, [](auto& b, Value x) { return b(Atan{}, b(Relu{}, b(Atan{}, dense(b, x)))); })) ==
        "device: MatMul; host: Atan Relu Atan");
  CHECK(plan_of(graph<f32>({2, 4}, [](auto& b, Value x) { return b(Relu{}, b(Atan{}, x)); })) ==
        "host: Atan; device: Relu");
}

TEST_CASE("a node goes to the host with its subgraphs, and takes what they capture") {
  CHECK(plan_of(graph([](auto& b) {
          const Value h = dense(b, b.input("x", f32, {2, 4}));
          return b(If{}, b.input("c", boolean, {}), b.body([&](auto& inner) { return inner(Atan{}, h); }),
                   b.body([&](auto& inner) { return inner(Relu{}, h); }));
        })) == "device: MatMul; host: If");
}

TEST_CASE("a narrowed input narrows the index arithmetic behind it") {
  const auto lookup = [](std::int64_t stride) {
    const auto source = graph<i64>({sym("n")}, [=](auto& b, Value x) {
      return Values{b(Gather{}, generate_tensor(f32, {9, 2}), b(Unsqueeze{}, b(Mul{}, x, stride), Ints{0})),
                    b(Equal{}, x, 1)};
    });
    return opmap::convert<opmap::targets::Onnx>(opmap::with_io_type(source, "x", i32), {.opset = 17});
  };
  CHECK(structure(lookup(2).value()) == "y0 = Gather(f32[9,2], Unsqueeze(Mul(x, 2), [0])); y1 = Equal(x, 1)");
  CHECK(lookup(2).value().inputs()[0].dtype() == i32);
  CHECK_THAT(to_string(lookup(2).report()), ContainsSubstring("assumed: the index arithmetic"));
  CHECK_THAT(structure(lookup(1000003).value()), ContainsSubstring("Mul(Cast<to=i64>(x), 1000003)"));
}

TEST_CASE("a model's own Casts are not moved, and its outputs change only when named") {
  const auto widening = graph<i32>({3}, [](auto& b, Value x) { return b(Mul{}, b(Cast{.to = i64}, x), 1000); });
  CHECK(structure(opmap::convert<opmap::targets::Onnx>(widening).value()) == "y = Mul(Cast<to=i64>(x), 1000)");
  CHECK(structure(opmap::with_io_type(unary(Relu{}, {3}), "y", f16)) == "y = Cast<to=f16>(Relu(x))");
  CHECK(structure(opmap::with_io_type(unary(Relu{}, {3}), "x", u8)) == "y = Relu(Cast<to=f32>(x))");
  CHECK_THROWS_WITH(opmap::with_io_type(widening, "z", i32), ContainsSubstring("there are 'x', 'y'"));
}

TEST_CASE("random ops keep their distributions through their routes") {
  const auto near = [](const Graph<>& source, double mean, double variance) {
    const auto [found_mean, found_variance] = moments_without_random_ops(source);
    CHECK(std::fabs(found_mean - mean) < 0.06 * std::sqrt(variance));  // four standard errors
    CHECK(std::fabs(found_variance - variance) < 0.1 * variance);
  };
  near(graph([](auto& b) { return b(RandomUniform{.high = 4, .low = -2, .shape = {50, 100}}); }), 1, 3);
  near(graph([](auto& b) { return b(RandomNormal{.mean = 5, .scale = 2, .seed = 1, .shape = {5000}}); }), 5, 4);
  near(graph([](auto& b) { return b(Bernoulli{}, Tensor::of(f32, {5000}, std::vector(5000, 0.25))); }), 0.25, 0.1875);
  const double never = -std::numeric_limits<double>::infinity();
  const Tensor logits = Tensor::of(f32, {1, 4}, {0, never, 0, never});
  near(graph([&](auto& b) { return b(Multinomial{.sample_size = 5000}, logits); }), 1, 1);
}
