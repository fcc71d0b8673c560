// The one file that includes opmap. It alone is compiled as C++20, and with exceptions.

#include <exception>

#include "opmap/onnx.hpp"
#include "opmap/opmap.hpp"
#include "program.hpp"

namespace tiny {
namespace {

using namespace opmap::dsl;

struct Scalars {
  using op_set = OpSet<ops::Add, ops::Mul, ops::Exp, ops::Div>;
  static constexpr auto limits = limit::all(limit::dtype({f32}), limit::rank(0, 0));
};

Program program_of(const opmap::Graph<Scalars::op_set>& graph) {
  if (graph.inputs().size() != 1 || graph.outputs().size() != 1)
    opmap::throw_unsupported("it needs one input and one output");
  Program program{
      {}, std::vector<float>(graph.value_limit()), {}, graph.inputs()[0].id(), graph.outputs()[0].value.id()};
  for (const Value constant : graph.constants()) program.values[constant.id()] = constant.constant().at<float>(0);
  for (const auto& node : graph.nodes()) {
    const Kernel kernel =
        node.visit([](Node<ops::Add>) { return Kernel::add; }, [](Node<ops::Mul>) { return Kernel::multiply; },
                   [](Node<ops::Exp>) { return Kernel::exp; }, [](Node<ops::Div>) { return Kernel::divide; });
    Step& step = program.steps.emplace_back(Step{kernel, {}, node.output().id()});
    for (const Value input : node.inputs()) step.inputs.push_back(input.id());
  }
  return program;
}

}  // namespace

Program compile(const std::string& onnx_bytes) noexcept try {
  return program_of(opmap::convert<Scalars>(opmap::onnx::from_bytes(onnx_bytes)).value());
} catch (const std::exception& error) {
  return {error.what(), {}, {}};
}

std::string example_model() noexcept try {
  opmap::GraphBuilder<> b;
  const Value x = b.input("x", {f32, opmap::Shape()});
  b.output("y", b(ops::Mul{}, x, b(ops::Sigmoid{}, x)));
  return opmap::onnx::to_bytes(b.finish());
} catch (const std::exception&) {
  return {};
}

}  // namespace tiny
