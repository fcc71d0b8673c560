// The decompositions of what came with opsets 28 and 29.

#include "math_support.hpp"
#include "opmap/lower/convert.hpp"
#include "opmap/ops/packed_formats.hpp"
#include "opmap/targets/core.hpp"

namespace math_tests {
namespace {

void keeps_on_core(const Graph<>& source, const std::vector<Tensor>& inputs, double tolerance = 0) {
  const Graph<> result = opmap::convert<opmap::targets::Core>(source).value();
  const auto difference = opmap::compare(opmap::evaluate(result, inputs)[0], opmap::evaluate(source, inputs)[0]);
  INFO(structure(source) << ": " << difference.where);
  CHECK(difference.relative <= tolerance);
}

TEST_CASE("Log1p and Expm1 keep the digits of small arguments") {
  keeps_every_digit<Log1pViaLog>(each(Log1p{}));
  keeps_every_digit<Expm1ViaExp>(each(Expm1{}));
}

TEST_CASE("LogSoftmax keeps a small loss") {
  const double loss =
      opmap::evaluate(rewritten<LogSoftmaxViaExp>(each(LogSoftmax{})), {numbers(f32, {0, -30})})[0].at(0);
  CHECK(std::fabs((loss / std::exp(-30.0)) + 1) < 1e-5);
}

TEST_CASE("gated activations") {
  keeps<SwiGluByDefinition>(binary(SwiGLU{.alpha = 2}, {sym("n"), 8}, {sym("n"), 8}));
  for (const char* form : {"none", "tanh"}) keeps<GeGluByDefinition>(binary<f16>(GeGLU{form}, {4, 8}, {4, 8}));
}

TEST_CASE("signed shifts, and remainders with the sign of the divisor") {
  for (const DType dtype : {i8, i32, i64}) {
    const Tensor amounts = numbers(dtype, {-1, 0, 1, 6, 7, 8, 30, 31, 32, 62, 63, 64});
    for (const char* direction : {"LEFT", "RIGHT"})
      keeps<BitShiftAsArithmetic>(of(dtype, BitShift{direction}, {16, 1}, amounts));
  }
  const Graph<> floored = of(f32, Mod{}, {sym("n"), 1}, numbers(f32, edge_numbers()));
  keeps<ModViaFmod>(floored);
  refuses<ModViaFloor>(floored, "no fmod");
}

TEST_CASE("a Gemm whose A may be a vector still gives a matrix") {
  GraphBuilder<> b;
  b.output("y", b(Gemm{}, b.input("x", f32, {3}), generate_tensor(f32, {3, 4})));
  const Graph<> of_vector = b.finish();
  refuses<GemmAsMatMul>(of_vector, "may be a vector");
  keeps<GemmOfMatrix>(of_vector);
}

TEST_CASE("every block format gives the kernel's numbers") {
  for (const auto& [format, elements, bytes] : opmap::block_sizes) {
    const DequantizePacked op{.format = std::string(format), .shape = {4, elements}};
    keeps_on_core(of(u8, op, {4 * bytes}), {generate_tensor(u8, {4 * bytes})});
  }
}

TEST_CASE("packing and unpacking") {
  const Tensor codes = numbers(u8, {0, 1, 2, 0, 1, 1, 2});
  const Graph<> packing = of(u8, Pack{.group_size = 5, .radix = 3}, {sym("n")});
  CHECK(opmap::evaluate(packing, {codes})[0] == numbers(u8, {102, 7}));
  keeps_on_core(packing, {codes});
  const Graph<> unpacking = of(u8, Unpack{.bits = 3}, {3}, Tensor::scalar(i64, 8));
  CHECK(opmap::evaluate(unpacking, {numbers(u8, {136, 198, 250})})[0] == numbers(u8, {0, 1, 2, 3, 4, 5, 6, 7}));
  keeps_on_core(unpacking, {numbers(u8, {136, 198, 250})});
  CHECK_THROWS_WITH(of(u8, Pack{.bits = 2, .radix = 4}, {4}), ContainsSubstring("either bits"));
  CHECK_THROWS_WITH(of(u8, Pack{.group_size = 8, .radix = 256}, {4}), ContainsSubstring("do not fit i64"));
}

TEST_CASE("running log sums, grouped products and scattered means") {
  for (const Dim& length : {Dim(11), sym("n")})
    keeps_on_core(of(f32, LogCumSumExp{}, {length, 2}), {generate_tensor(f32, {11, 2})}, 1e-6);
  const Tensor groups = Tensor::of(i32, {2, 2}, {2, 0, 1, 1});
  keeps_on_core(of(f32, GroupedMatMul{}, {2, 4}, generate_tensor(f32, {3, 4, 5}), groups),
                {generate_tensor(f32, {2, 4})}, 1e-6);
  const Graph<> mean = of(i8, ScatterElements{.reduction = "mean"}, {3}, Ints{0, 0, 1}, numbers(i8, {127, 127, -2}));
  CHECK(opmap::evaluate(mean, {numbers(i8, {126, 1, -7})})[0] == numbers(i8, {126, -1, -7}));
  keeps_on_core(mean, {numbers(i8, {126, 1, -7})});
}

}  // namespace
}  // namespace math_tests
