#include <cmath>
#include <limits>

#include "eval/run_op.hpp"

using namespace opmap;
using namespace opmap::test;

namespace {

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr std::int64_t beyond_double = (std::int64_t{1} << 53) + 1;

Tensor cast(const Tensor& x, DType to, bool saturate = true) {
  return run(ops::Cast{.to = to, .saturate = saturate ? 1 : 0}, {x});
}

/// Relative, over magnitudes from 1e-30 to 200 of both signs. Results near underflow do not count.
template <class Op>
double worst_error(const Op& op, double (*exact)(double)) {
  std::vector<double> points;
  for (int k = -30000; k < 2300; ++k) points.insert(points.end(), {std::pow(10, k / 1e3), -std::pow(10, k / 1e3)});
  const Tensor x = floats(points);
  const Tensor y = run(op, {x});
  double worst = 0;
  for (std::size_t k = 0; k < x.size(); ++k) {
    const double want = exact(x.at(k));
    const double error = std::fabs((y.at(k) - want) / want);
    if (std::fabs(want) > 1e-35 && std::fabs(want) < 1e38) worst = std::isnan(error) ? inf : std::max(worst, error);
  }
  return worst;
}

}  // namespace

TEST_CASE("int64 stays exact, and integers wrap") {
  CHECK(run(ops::Add{}, {ints({beyond_double, highest}), ints({2, 1})}) == ints({beyond_double + 2, lowest}));
  CHECK(run(ops::Max{}, {ints({beyond_double}), ints({beyond_double - 1})}) == ints({beyond_double}));
  CHECK(run(ops::ReduceSum{}, {ints({beyond_double, 2})}) == ints({beyond_double + 2}));
  CHECK(run(ops::ReduceMax{}, {ints({lowest, lowest})}) == ints({lowest}));
  CHECK(run(ops::ReduceMin{}, {ints({highest})}) == ints({highest}));
  CHECK(run(ops::ArgMax{}, {ints({beyond_double - 1, beyond_double})}) == ints({1}));
  CHECK(run(ops::Pow{}, {ints({3, -1, 2, 0}), ints({39, -3, -1, 0})}) == ints({4052555153018976267, -1, 0, 1}));
  CHECK(run(ops::Mul{}, {ints({100}, i8), ints({3}, i8)}) == ints({44}, i8));
  CHECK(run(ops::Sub{}, {ints({1}, u8), ints({2}, u8)}) == ints({255}, u8));
  CHECK(run(ops::Abs{}, {ints({lowest, -3})}) == ints({lowest, 3}));
  CHECK(run(ops::Less{}, {ints({-1}, u64), ints({1}, u64)}) == ints({0}, boolean));
  CHECK(run(ops::ArgMax{}, {ints({1, -1}, u64)}) == ints({1}));
  CHECK(run(ops::Div{}, {ints({-7, 7}), ints({2, -2})}) == ints({-3, -3}));
  CHECK(run(ops::Mod{}, {ints({-7, 7, lowest}), ints({2, -2, -1})}) == ints({1, -1, 0}));
  CHECK(run(ops::Mod{.fmod = 1}, {ints({-7, beyond_double}), ints({2})}) == ints({-1, 1}));
}

TEST_CASE("a result that is undefined is an error") {
  CHECK_THROWS_WITH(run(ops::Div{}, {ints({1}), ints({0})}), ContainsSubstring("division by zero"));
  CHECK_THROWS_WITH(run(ops::Mod{}, {ints({1}, u8), ints({0}, u8)}), ContainsSubstring("division by zero"));
  CHECK_THROWS_WITH(run(ops::Div{}, {ints({lowest}), ints({-1})}), ContainsSubstring("overflows"));
  CHECK_THROWS_WITH(run(ops::Div{}, {ints({-128}, i8), ints({-1}, i8)}), ContainsSubstring("overflows"));
  CHECK_THROWS_WITH(run(ops::Pow{}, {ints({2}, i32), ints({31})}), ContainsSubstring("overflows"));
  CHECK(run(ops::BitShift{"LEFT"}, {ints({1}, u8), ints({8}, u8)}) == ints({0}, u8));
  CHECK(run(ops::BitShift{"RIGHT"}, {ints({-5, -5, 5}, i8), ints({1, 8, -1}, i8)}) == ints({-3, -1, 0}, i8));
  CHECK_THROWS_WITH(run(ops::ReduceMean{}, {ints({})}), ContainsSubstring("undefined"));
  CHECK_THROWS_WITH(run(ops::ArgMax{}, {floats({1, not_a_number})}), ContainsSubstring("NaN"));

  CHECK_THROWS_WITH(cast(floats({1.5}), DType::i4), ContainsSubstring("runtimes differ"));
}

TEST_CASE("a result that depends on the runtime is computed, but never folded") {
  CHECK(cast(floats({not_a_number, -inf, 0x1p63}), i64) == ints({0, lowest, highest}));
  for (const double value : {not_a_number, inf, 0x1p63}) {
    CHECK_THROWS_WITH(fold(ops::Cast{.to = i64}, {floats({value})}), ContainsSubstring("does not fit i64"));
  }
  CHECK_THROWS_WITH(fold(ops::Cast{.to = u8}, {floats({-1})}), ContainsSubstring("does not fit u8"));
  CHECK(fold(ops::Cast{.to = i8}, {floats({-128.9, 127.9})}) == ints({-128, 127}, i8));

  const auto differ = ContainsSubstring("runtimes differ");
  CHECK(run_for(2, ops::TopK{.sorted = 0}, {ints({1, 2, 3}), ints({2})})[0] == ints({3, 2}));
  CHECK_THROWS_WITH(fold(ops::TopK{.sorted = 0}, {ints({1, 2, 3}), ints({2})}), differ);
  const Tensor column = floats({1, 2}).reshaped({2, 1});
  CHECK(run(ops::ReverseSequence{}, {column, ints({0})}) == column);
  CHECK_THROWS_WITH(fold(ops::ReverseSequence{}, {column, ints({0})}), differ);
  CHECK_THROWS_WITH(fold(ops::ReduceLogSumExp{}, {ints({1, 2})}), differ);
}

TEST_CASE("short floats round once, at the node's output") {
  const Tensor one = floats({1}, f16);
  CHECK(run(ops::Add{}, {floats({2048}, f16), one}) == floats({2048}, f16));
  CHECK(run(ops::Sum{}, {floats({2048}, f16), one, one}) == floats({2050}, f16));
  CHECK(run(ops::Mul{}, {floats({300}, f16), floats({300}, f16)}) == floats({inf}, f16));
  CHECK(run(ops::ReduceSum{}, {floats({256, 1, 1}, bf16)}) == floats({258}, bf16));
}

TEST_CASE("NaN, infinities and signed zero") {
  const Tensor x = floats({1, not_a_number, 2});
  for (const Tensor& y : {run(ops::Relu{}, {x}), run(ops::Max{}, {x, floats({5})}), run(ops::Min{}, {floats({0}), x}),
                          run(ops::Clip{}, {x, Tensor::scalar(f32, 0), Tensor::scalar(f32, 1)}), run(ops::Exp{}, {x}),
                          run(ops::Tanh{}, {x}), run(ops::Erf{}, {x}), run(ops::Sigmoid{}, {x}),
                          run(ops::HardSigmoid{}, {x}), run(ops::Softplus{}, {x}), run(ops::Sign{}, {x})}) {
    CHECK(run(ops::IsNaN{}, {y}) == ints({0, 1, 0}, boolean));
  }
  CHECK(std::isnan(run(ops::ReduceMax{}, {x}).at(0)));
  CHECK(run(ops::Exp{}, {floats({-inf, -200, 0, 200, inf})}) == floats({0, 0, 1, inf, inf}));
  CHECK(run(ops::Tanh{}, {floats({-inf, -0.0, 20})}) == floats({-1, -0.0, 1}));
  CHECK(run(ops::Erf{}, {floats({-inf, -0.0, 20})}) == floats({-1, -0.0, 1}));
  CHECK(run(ops::Sigmoid{}, {floats({-inf, 0, inf})}) == floats({0, 0.5, 1}));
  CHECK(run(ops::Clip{}, {floats({-inf, inf})}) == floats({-0x1.FFFFFEp127, 0x1.FFFFFEp127}));
  CHECK(run(ops::Clip{}, {floats({-inf, inf}, f16)}) == floats({-65504, 65504}, f16));
  CHECK(run(ops::Neg{}, {floats({0, -0.0})}) == floats({-0.0, 0}));
  CHECK(run(ops::Abs{}, {floats({-0.0, -inf})}) == floats({0, inf}));
  CHECK(run(ops::Round{}, {floats({-0.5, 0.5, 1.5, 2.5})}) == floats({-0.0, 0, 2, 2}));
  CHECK(run(ops::Div{}, {floats({1}), floats({0, -0.0})}) == floats({inf, -inf}));
  CHECK(run(ops::ReduceSum{}, {floats({-0.0})}) == floats({-0.0}));
}

TEST_CASE("functions stay accurate far from zero") {
  CHECK(worst_error(ops::Exp{}, [](double x) { return std::exp(x); }) < 1e-6);
  CHECK(worst_error(ops::Tanh{}, [](double x) { return std::tanh(x); }) < 1e-6);
  CHECK(worst_error(ops::Erf{}, [](double x) { return std::erf(x); }) < 1e-6);
  CHECK(worst_error(ops::Sigmoid{}, [](double x) { return 1 / (1 + std::exp(-x)); }) < 1e-6);
  CHECK(worst_error(ops::Softplus{}, [](double x) { return std::log1p(std::exp(x)); }) < 1e-6);
  CHECK(worst_error(ops::Elu{}, [](double x) { return x < 0 ? std::expm1(x) : x; }) < 1e-6);
  // In the lower tail, Gelu magnifies the rounding of its own argument a hundredfold.
  CHECK(worst_error(ops::Gelu{}, [](double x) { return x / 2 * std::erfc(-x / std::sqrt(2)); }) < 3e-5);
  CHECK(run(ops::ReduceLogSumExp{}, {floats({1000, 1000})}) == floats({1000 + std::log(2)}));
  CHECK(run(ops::ReduceLogSumExp{}, {floats({-inf, -inf})}) == floats({-inf}));
  CHECK(run(ops::ReduceLogSumExp{}, {floats({inf, 0})}) == floats({inf}));
  CHECK(run(ops::ReduceL2{}, {floats({0x3p100, 0x4p100})}) == floats({0x5p100}));
}

TEST_CASE("reductions over no elements and over no axes") {
  CHECK(run(ops::ReduceSum{}, {zeros({0})}) == floats({0}));
  CHECK(run(ops::ReduceProd{}, {zeros({0})}) == floats({1}));
  CHECK(run(ops::ReduceMax{}, {zeros({0})}) == floats({-inf}));
  CHECK(run(ops::ReduceMax{}, {zeros({0}, i8)}) == ints({-128}, i8));
  CHECK(run(ops::ReduceMin{}, {zeros({0}, i32)}) == ints({2147483647}, i32));
  CHECK(run(ops::ReduceMean{}, {zeros({0, 3}), ints({1})}) == zeros({0, 1}));
  CHECK(run(ops::ReduceSumSquare{.noop_with_empty_axes = 1}, {floats({-2, 3})}) == floats({4, 9}));
}

TEST_CASE("casts") {
  CHECK(cast(floats({-0.9, 255.9}), u8) == ints({0, 255}, u8));
  CHECK(cast(ints({200}, i16), i8) == ints({-56}, i8));
  CHECK(cast(floats({-0.0, 0.1, not_a_number}), boolean) == ints({0, 1, 1}, boolean));
  CHECK(cast(cast(ints({-8, 7, 9}), DType::i4), i64) == ints({-8, 7, -7}));
  CHECK(cast(cast(floats({17, 19, 1e6, 0x1p-9, 0x1p-10}), DType::f8e4m3fn), f32) == floats({16, 20, 448, 0x1p-9, 0}));
  CHECK(cast(cast(floats({-1e6}), DType::f8e5m2, false), f32) == floats({-inf}));
  CHECK(cast(Tensor::of_strings({2}, {"+INF", "1e3"}), f32) == floats({inf, 1000}));
  CHECK(cast(cast(ints({beyond_double}), DType::string), i64) == ints({beyond_double}));
  CHECK_THROWS_WITH(cast(Tensor::of_strings({}, {"1.5"}), i32), ContainsSubstring("'1.5' is no i32"));
}

TEST_CASE("any byte but zero is true") {
  const Tensor odd = Tensor::make_bytes(boolean, {1}, [](std::span<std::byte> bytes) { bytes[0] = std::byte{2}; });
  CHECK(run(ops::And{}, {odd, ints({1}, boolean)}) == ints({1}, boolean));
  CHECK(run(ops::Not{}, {odd}) == ints({0}, boolean));
  CHECK(run(ops::Where{}, {odd, ints({4}), ints({5})}) == ints({4}));
}
