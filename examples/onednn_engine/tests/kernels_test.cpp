#include <algorithm>
#include <string>

#include "opmap/eval/evaluate.hpp"
#include "opmap/testing/cases.hpp"
#include "program.hpp"
#include "support.hpp"

namespace onednn {
namespace {

using Cases = opmap::testing::Cases<Cpu::op_set>;

void check_cases(const Cases& cases) {
  CHECK(cases.missed.empty());
  for (const auto& each : cases) {
    INFO(each.description);
    std::vector<Tensor> results;
    CHECK_NOTHROW(results = Program(each.graph).run(each.inputs));
    check_close(results, each.expected);
  }
}

TEST_CASE("every kernel passes the cases that its limits give") {
  // The layers come first in the op set, and have the next test.
  []<class... Op>(OpSet<Convolution, Product, Op...>) {
    (check_cases(opmap::testing::cases_for<Cpu, Op>()), ...);
  }(Cpu::op_set());
}

TEST_CASE("the layers' kernels pass theirs, also with a residual") {
  // Guesses seldom hit the result's shape, so these cases start from examples.
  const auto check_residuals = [](const Cases& cases) {
    CHECK(std::any_of(cases.begin(), cases.end(), [](const auto& each) { return bool(each.node().input(3)); }));
    check_cases(cases);
  };
  const Graph<> example = graph<f32>({2, 5, 4, 3}, {2, 5, 4, 7}, [](auto& b, Value x, Value u) {
    return Values{b(Convolution{.activation = eltwise_tanh}, x, weights({7, 1, 1, 3}), weights({7}), u),
                  b(Product{.activation = eltwise_tanh}, x, weights({3, 7}), weights({7}), u)};
  });
  check_residuals(opmap::testing::cases_for<Cpu, Convolution>({.example = example}));
  check_residuals(opmap::testing::cases_for<Cpu, Product>({.example = example}));
}

TEST_CASE("opmap packs NC1HWC0 as oneDNN's reorder does") {
  const std::int64_t channels = GENERATE(1, 3, 8, 15, 16, 17, 40, 48);
  const std::uint8_t lanes = GENERATE(as<std::uint8_t>(), 8, 16);
  CAPTURE(channels, int{lanes});
  const Tensor image = weights({2, channels, 3, 5});
  const Graph<> packing = graph<f32>(
      {2, channels, 3, 5}, [&](auto& b, Value x) { return to_layout(b, x, layout::nc1hwc0({.of_wider = lanes})); });
  const Tensor ours = opmap::evaluate(packing, {image})[0];

  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  dnnl::stream stream(engine);
  const auto tag = lanes == 8 ? memory::format_tag::nChw8c : memory::format_tag::nChw16c;
  memory from(plain(image.shape()), engine), to({image.shape(), memory::data_type::f32, tag}, engine);
  Buffers::write(image, from);
  const std::span theirs(static_cast<std::byte*>(to.get_data_handle()), to.get_desc().get_size());
  std::fill(theirs.begin(), theirs.end(), std::byte{0x55});  // the reorder must clear the padding too
  dnnl::reorder(from, to).execute(stream, from, to);
  stream.wait();
  CHECK(ours == Tensor(f32, {2, (channels + lanes - 1) / lanes, 3, 5, lanes}, theirs, nullptr));
}

TEST_CASE("a buffer is used again after its last use, but not while a Reshape of it lives") {
  opmap::GraphBuilder<Cpu::op_set> b;
  Value x = b(Eltwise{eltwise_tanh}, b.input("x", f32, {4, 25}));
  const Value flat = b(ops::Reshape{}, x, Ints{100});
  for (int k = 0; k < 8; ++k) x = b(ops::Add{}, x, x);
  b.output("y", b(ops::Sub{}, flat, b(ops::Reshape{}, x, Ints{100})));
  const auto chain = b.finish();

  Program program(chain);
  CHECK(program.working_bytes() == 3 * sizeof(float) * 100);
  check_close(program.run({weights({4, 25})}), opmap::evaluate(chain, {weights({4, 25})}));
}

TEST_CASE("a residual is overwritten only if nothing else needs it") {
  const Tensor w = weights({25, 25}), input = weights({4, 25});
  const std::string other_use = GENERATE(as<std::string>(), "none", "operand", "output", "view", "constant");
  CAPTURE(other_use);
  opmap::GraphBuilder<Cpu::op_set> b;
  const Value x = b.input("x", f32, {4, 25});
  const Value r =
      other_use == "constant" ? b(ops::Reshape{}, weights({100}), Ints{4, 25}) : b(Eltwise{eltwise_tanh}, x);
  if (other_use == "output") b.output("r", r);
  if (other_use == "view") b.output("r", b(ops::Reshape{}, r, Ints{100}));
  b.output("y", b(Product{}, other_use == "operand" ? r : x, w, none, r));
  const auto layer = b.finish();

  Program program(layer);
  CHECK((other_use != "none" || program.working_bytes() == 2 * input.bytes().size()));
  for (int run = 0; run < 2; ++run) check_close(program.run({input}), opmap::evaluate(layer, {input}));
}

}  // namespace
}  // namespace onednn
