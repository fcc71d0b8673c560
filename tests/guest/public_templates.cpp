// Instantiates the public templates, since many warnings come only then. It is inline and never called, so that
// compilers check it but generate no code. The targets that ship, and the example's, instantiate the rest.

#include "../../examples/engine/target.hpp"
#include "opmap/opmap.hpp"
#include "opmap/targets/core.hpp"
#include "opmap/targets/npu.hpp"
#include "opmap/testing/cases.hpp"
#include "opmap/testing/catch2.hpp"

namespace acme {

template <class Target>
void convert_in_every_way(const opmap::Graph<>& source) {
  using Ops = typename Target::op_set;
  const opmap::Graph<Ops> graph = opmap::convert<Target>(source).value();
  for (const auto& node : graph.nodes()) node.visit([](auto typed) { static_cast<void>(typed.inputs()); });
  static_cast<void>(to_string(graph));
  static_cast<void>(opmap::partition<Target>(source).parts());
  const auto run = [](const opmap::Graph<Ops>& part, const std::vector<Tensor>& x) { return opmap::evaluate(part, x); };
  static_cast<void>(opmap::convert_and_verify<Target>(source, {}, {.result = opmap::engine_for<Ops>(run)}).value());
}

inline void use_public_templates() {
  using namespace opmap::testing;
  const auto swish = graph<f32>({2, 8}, [](auto& b, auto x) { return b(ops::Mul{}, b(ops::Sigmoid{}, x), x); });
  const auto scaled = graph<f16, Npu>({2}, {2}, [](auto& b, auto x, auto u) {
    return b(ops::Add{}, b(ops::Mul{}, b(LRelu{}, x), 0.5), b(ops::Sub{}, 1, u));
  });
  convert_in_every_way<Npu>(swish);
  convert_in_every_way<opmap::targets::Core>(swish);
  convert_in_every_way<opmap::targets::Npu>(swish);

  CHECK_THAT(swish, RewritesTo<FuseSwish>("y = Swish(x)"));
  CHECK_THAT(scaled, DoesNotFire<ReluAsLRelu>(""));
  CHECK(rewrites_to<opmap::Mapping<ops::Conv, Npu>>(swish, ""));
  CHECK(rewrites_to<opmap::Decomposition<Conv2d>>(swish, ""));
  for (const auto& each : cases_for<Npu, Conv2d>()) {
    const std::vector<float> numbers = each.expected[0].to_vector<float>();
    CHECK(Tensor::of(f32, {2}, numbers) == Tensor::of(i8, {2}, {1, 2}));
  }
}

}  // namespace acme
