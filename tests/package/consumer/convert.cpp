// Converts a model with a custom op, and prints the ops that ONNX's own classes find in the saved file.

#include "opmap/lower/convert.hpp"

#include <fstream>
#include <iostream>

#include <onnx/onnx_pb.h>

#include "opmap/dsl.hpp"
#include "opmap/eval/evaluate.hpp"
#include "opmap/onnx.hpp"
#include "opmap/verify/compare.hpp"
#include "opmap/verify/inputs.hpp"

using namespace opmap::dsl;

struct Mish {
  static constexpr Schema schema{.domain = "com.example", .name = "Mish", .inputs = {"x"}, .outputs = {"y"}};
};

/// mish(x) = x tanh(softplus(x))
template <>
struct opmap::Decomposition<Mish> {
  using emits = OpSet<ops::Softplus, ops::Tanh, ops::Mul>;
  static Replacement apply(Builder<emits>& b, Node<Mish> mish) {
    return b(ops::Mul{}, mish.input(0), b(ops::Tanh{}, b(ops::Softplus{}, mish.input(0))));
  }
};

struct Engine {
  using op_set = OpSet<ops::Conv, ops::Softplus, ops::Tanh, ops::Mul>;
  using source_ops = OpSet<Mish>;
};
static_assert(opmap::valid<Engine>);

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const auto converted = opmap::convert<Engine>(opmap::onnx::load(argv[1])).value();
  opmap::onnx::save(converted, argv[2]);

  onnx::ModelProto saved;  // beside opmap::onnx
  std::ifstream file(argv[2], std::ios::binary);
  if (!saved.ParseFromIstream(&file)) return 1;
  for (const onnx::NodeProto& node : saved.graph().node()) std::cout << node.op_type() << '\n';

  const auto inputs = opmap::generate_inputs(converted);
  const Tensor reloaded = opmap::evaluate(opmap::onnx::load(argv[2]), inputs)[0];
  return opmap::compare(reloaded, opmap::evaluate(converted, inputs)[0]).relative == 0 ? 0 : 1;
}
