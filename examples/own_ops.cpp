// No ONNX and no protobuf: one op set of our own, lowered to another.

#include <iostream>

#include "opmap/opmap.hpp"

using namespace opmap::dsl;

struct Lerp {
  static constexpr Schema schema{.domain = "high", .name = "Lerp", .inputs = {"from", "to", "t"}, .outputs = {"y"}};
};

/// a x + y
struct Fma {
  static constexpr Schema schema{.domain = "low", .name = "Fma", .inputs = {"a", "x", "y"}, .outputs = {"z"}};
};

// Fma is a primitive: it has a shape rule and a kernel of its own.
template <>
struct opmap::Infer<Fma> {
  static void apply(const Fma&, Inference& node) { node.output() = node.input(1); }
};

template <>
struct opmap::Kernel<Fma> {
  static void apply(const Fma&, KernelCall& call) {
    const Tensor& a = call.input(0);
    std::vector<double> z = call.input(2).to_vector();
    for (std::size_t k = 0; k < z.size(); ++k) z[k] += a.at(k % a.size()) * call.input(1).at(k);
    call.set_output(0, Tensor::of(a.dtype(), call.input(1).shape(), z));
  }
};

/// lerp(from, to, t) = t (to - from) + from
template <>
struct opmap::Decomposition<Lerp> {
  using emits = OpSet<Fma>;
  static Replacement apply(Builder<emits>& b, Node<Lerp> lerp) {
    return b(Fma{}, lerp.input(2), b(Fma{}, -1, lerp.input(0), lerp.input(1)), lerp.input(0));
  }
};

struct Low {
  using op_set = OpSet<Fma>;
  using source_ops = OpSet<Lerp>;
};
static_assert(opmap::valid<Low> && opmap::covers<Low, Lerp>);

int main() {
  opmap::GraphBuilder<OpSet<Lerp>> b;
  const Value from = b.input("from", f32, {2});
  b.output("y", b(Lerp{}, from, b.input("to", f32, {2}), 0.25));

  const opmap::Graph<Low::op_set> low = opmap::convert<Low>(b.finish()).value();
  std::cout << to_string(low);
  const Tensor y = opmap::evaluate(low, {Tensor::of(f32, {2}, {0, 4}), Tensor::of(f32, {2}, {8, 0})})[0];
  return y == Tensor::of(f32, {2}, {2, 3}) ? 0 : 1;
}
