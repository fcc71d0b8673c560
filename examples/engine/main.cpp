// A small engine: it loads an ONNX model, gets a graph of only its own ops, and runs that with its own kernels.

#include <iostream>

#include "kernels.hpp"
#include "opmap/onnx.hpp"
#include "opmap/opmap.hpp"
#include "opmap/testing/cases.hpp"

namespace acme {

/// This engine takes static shapes only.
Array allocate(Value value) {
  const Ints shape = opmap::static_sizes(value.shape()).value();
  return {{shape.begin(), shape.end()},
          std::vector<float>(std::reduce(shape.begin(), shape.end(), std::size_t{1}, std::multiplies()))};
}

std::vector<Tensor> run(const opmap::Graph<Npu::op_set>& graph, const std::vector<Tensor>& inputs) {
  std::vector<Array> arrays(graph.value_limit());
  const auto fill = [&](Value value, const Tensor& tensor) {
    arrays[value.id()] = {allocate(value).shape, tensor.to_vector<float>()};
  };
  for (const Value constant : graph.constants()) fill(constant, constant.constant());
  for (std::size_t k = 0; k < inputs.size(); ++k) fill(graph.inputs()[k], inputs[k]);

  for (const auto& node : graph.nodes()) {
    for (const Value output : node.outputs()) arrays[output.id()] = allocate(output);
    const auto in = [&](std::size_t k) -> const Array& { return arrays[node.input(k).id()]; };
    Array& y = arrays[node.output().id()];
    node.visit(  // a missing overload does not compile
        [&](Node<Conv2d> n) { conv2d(*n, in(0), in(1), n.input(2) ? &in(2) : nullptr, y); },
        [&](Node<LRelu> n) { map(in(0), y, [&](float x) { return leak(x, n->slope); }); },
        [&](Node<MeanPool>) { mean_pool(in(0), y); }, [&](Node<Best> n) { best(in(0), y, arrays[n.output(1).id()]); },
        [&](Node<ops::Swish> n) { map(in(0), y, [&](float x) { return x / (1 + std::exp(-n->alpha * x)); }); },
        [&](Node<ops::Add>) { add(in(0), in(1), y); }, [&](Node<ops::MatMul>) { matmul(in(0), in(1), y); },
        [&](Node<ops::Reshape>) { y.data = in(0).data; },
        [&](Node<ops::Transpose> n) { transpose(n->perm.value(), in(0), y); });
    for (const Value input : node.inputs()) {
      if (input && input.last_use() == node) arrays[input.id()] = {};
    }
  }

  std::vector<Tensor> results;
  for (const auto& [name, value] : graph.outputs()) {
    const Array& array = arrays[value.id()];
    results.push_back(Tensor::of(value.dtype(), Ints(array.shape.begin(), array.shape.end()), array.data));
  }
  return results;
}

double worst_error(const std::vector<Tensor>& results, const std::vector<Tensor>& expected) {
  double error = 0;
  for (std::size_t k = 0; k < results.size(); ++k)
    error = std::max(error, opmap::compare(results[k], expected[k]).relative);
  return error;
}

/// Tests one kernel on cases that are made from the op's limits.
template <class Op>
void test_kernel() {
  for (const auto& each : opmap::testing::cases_for<Npu, Op>({.limits = {limit::dtype({f32, i64})}})) {
    if (worst_error(run(each.graph, each.inputs), each.expected) > opmap::default_tolerance(f32))
      throw std::runtime_error("a kernel is wrong for " + each.description);
  }
}

}  // namespace acme

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: example_engine MODEL");
  []<class... Op>(opmap::OpSet<Op...>) { (acme::test_kernel<Op>(), ...); }(acme::Npu::op_set());

  const opmap::Graph<> model = opmap::onnx::load(argv[1]);
  // The verification runs the result on this engine's kernels, layer by layer.
  const auto verified =
      opmap::convert_and_verify<acme::Npu>(model, {}, {.result = opmap::engine_for<acme::Npu::op_set>(acme::run)});
  const opmap::Graph<acme::Npu::op_set> graph = verified.value();
  std::cout << to_string(graph) << '\n' << to_string(verified.conversion.report()) << to_string(*verified.verification);

  const std::vector<opmap::Tensor> inputs = opmap::generate_inputs(model);
  const double error = acme::worst_error(acme::run(graph, inputs), opmap::evaluate(model, inputs));
  std::cout << "relative error of the engine against the original model: " << error << '\n';
  return error <= opmap::default_tolerance(opmap::f32) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
