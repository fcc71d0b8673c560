// Models bring a custom op, com.example::Mish. One target has a kernel for it, and another must do without.

#include <iostream>

#include "opmap/onnx.hpp"
#include "opmap/opmap.hpp"

namespace ops = opmap::ops;

namespace example {
struct Mish {
  static constexpr opmap::Schema schema{.domain = "com.example", .name = "Mish", .inputs = {"x"}, .outputs = {"y"}};
};
}  // namespace example

/// mish(x) = x tanh(softplus(x)). This holds for every target, and gives the op its shapes and its reference values.
template <>
struct opmap::Decomposition<example::Mish> {
  using emits = OpSet<ops::Softplus, ops::Tanh, ops::Mul>;
  static Replacement apply(Builder<emits>& b, Node<example::Mish> mish) {
    const Value x = mish.input(0);
    return b(ops::Mul{}, x, b(ops::Tanh{}, b(ops::Softplus{}, x)));
  }
};

struct Rich {
  using op_set = opmap::OpSet<ops::Conv, ops::Mish>;
  using source_ops = opmap::OpSet<example::Mish>;
};

template <>
struct opmap::Mapping<example::Mish, Rich> : MapTo<ops::Mish> {};

/// It lacks Softplus too, so the routes that ship take over.
struct Plain {
  using op_set = opmap::OpSet<ops::Conv, ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Max, ops::Abs, ops::Exp, ops::Log,
                              ops::Tanh>;
  using source_ops = opmap::OpSet<example::Mish>;
};

static_assert(opmap::valid<Rich> && opmap::valid<Plain>);
static_assert(opmap::covers<Plain, example::Mish>);

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: example_custom_op MODEL OUT");
  const opmap::Graph<> model = opmap::onnx::load(argv[1]);
  const auto rich = opmap::convert<Rich>(model);
  const auto plain = opmap::convert<Plain>(model);
  std::cout << "Rich\n" << to_string(rich.report()) << "\nPlain\n" << to_string(plain.report());
  opmap::onnx::save(plain.value(), argv[2]);

  const auto inputs = opmap::generate_inputs(model);
  const double error =
      opmap::compare(opmap::evaluate(opmap::onnx::load(argv[2]), inputs)[0], opmap::evaluate(rich.value(), inputs)[0])
          .relative;
  std::cout << "\nrelative error between the two: " << error << '\n';
  return error <= opmap::default_tolerance(opmap::f32) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
