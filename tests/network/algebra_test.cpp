#include <complex>
#include <numbers>

#include "network/run_op.hpp"

namespace opmap::test {
namespace {

TEST_CASE("MatMul, Gemm and Det") {
  const Tensor m = tensor({2, 2}, {1, 2, 3, 4}), v = tensor({2}, {1, 10});
  gives(ops::MatMul{}, {v, m}, tensor({2}, {31, 42}));
  gives(ops::MatMul{}, {m, v}, tensor({2}, {21, 43}));
  gives(ops::MatMul{}, {v, v}, all({}, 101));
  gives(ops::MatMul{}, {m.reshaped({2, 1, 1, 2}), m.reshaped({2, 2, 1})}, tensor({2, 2, 1, 1}, {5, 11, 11, 25}));
  gives(ops::MatMul{}, {all({2, 0}, 0), all({0, 3}, 0)}, all({2, 3}, 0));
  gives(ops::MatMul{}, {all({1, 1}, 0), all({1, 1}, inf)}, all({1, 1}, not_a_number));
  gives(ops::Gemm{.alpha = 2, .transA = 1, .transB = 1},
        {tensor({2, 1}, {1, 10}, i32), tensor({2, 2}, {1, 2, 3, 4}, i32), all({}, 1, i32)},
        tensor({1, 2}, {43, 87}, i32));
  gives(ops::Gemm{.beta = 0}, {m, m, all({}, not_a_number)}, tensor({2, 2}, {7, 10, 15, 22}));
  gives(ops::Det{}, {tensor({2, 2, 2}, {0, 1, 1, 0, 1, 2, 2, 4})}, tensor({2}, {-1, 0}));
  gives(ops::Det{}, {all({0, 0}, 0)}, all({}, 1));

  const std::int64_t big = (std::int64_t{1} << 60) + 1;
  CHECK(run(ops::MatMul{}, {Tensor::list({big, 1}), Tensor::list({3, 1})}).at<std::int64_t>(0) == (3 * big) + 1);
  CHECK(run(ops::Einsum{"i,i"}, {Tensor::list({big}), Tensor::list({16})}).at<std::int64_t>(0) == 16);

  refuses(ops::MatMul{}, {m, all({3}, 0)}, "cannot be multiplied");
  refuses(ops::MatMul{}, {all({}, 0), m}, "cannot be multiplied");
  refuses(ops::MatMul{}, {all({1 << 20, 0}, 0), all({0, 1 << 20}, 0)}, "over the limit");
  refuses(ops::Gemm{}, {m, m, all({3}, 0)}, "does not broadcast");
  refuses(ops::Det{}, {all({2, 3}, 0)}, "not square");
}

TEST_CASE("Einsum") {
  const Tensor m = tensor({2, 2}, {1, 2, 3, 4}), v = tensor({2}, {1, 10});
  gives(ops::Einsum{"ii"}, {m}, all({}, 5));
  gives(ops::Einsum{"aB"}, {m}, tensor({2, 2}, {1, 3, 2, 4}));
  gives(ops::Einsum{"i, ij, j -> "}, {v, m, v}, all({}, 451));
  gives(ops::Einsum{"i,i,ij->i"}, {v, v, m}, tensor({2}, {3, 700}));
  gives(ops::Einsum{"...i,...i->..."}, {m, v.reshaped({1, 1, 2})}, tensor({1, 2}, {21, 43}));
  gives(ops::Einsum{"ij->i"}, {all({2, 0}, 0)}, all({2}, 0));
  const Tensor a = seeded({2, 3, 4}), b = seeded({2, 4, 5});
  gives(ops::Einsum{"bik,bkj->bij"}, {a, b}, run(ops::MatMul{}, {a, b}));

  refuses(ops::Einsum{"i,i"}, {v, all({3}, 0)}, "unlike others");
  refuses(ops::Einsum{"ii"}, {all({1, 2}, 0)}, "unlike others");
  refuses(ops::Einsum{"i"}, {m}, "does not fit");
  for (const char* equation : {"ij->k", "ij->ii", "i,j", "i1", "......", "...ijk"}) {
    CHECK_THROWS_AS(run(ops::Einsum{equation}, {m}), Error);
  }
}

TEST_CASE("quantization") {
  const Tensor one = all({}, 1), zero = all({}, 0, u8);
  gives(ops::QuantizeLinear{}, {tensor({5}, {0.5, 1.5, 2.5, 1e30, -inf}), one, all({}, 1, i8)},
        tensor({5}, {1, 3, 3, 127, -128}, i8));
  // The quotient is 2.5 in float, and a little more in double.
  gives(ops::QuantizeLinear{}, {all({1}, 1.75), all({}, 0.7)}, all({1}, 2, u8));
  gives(ops::DequantizeLinear{.axis = 0, .block_size = 2}, {all({3, 2}, 1, i8), tensor({2, 2}, {1, 2, 3, 4})},
        tensor({3, 2}, {1, 2, 1, 2, 3, 4}));
  const Tensor nibbles = run(ops::QuantizeLinear{.output_dtype = DType::i4}, {tensor({3}, {-20, -3, 20}), one});
  gives(ops::DequantizeLinear{}, {nibbles, one}, tensor({3}, {-8, -3, 7}));
  gives(ops::DynamicQuantizeLinear{}, {all({2}, 0)}, all({2}, 0, u8));

  const Tensor a = tensor({2, 1}, {5, 7}, u8), b = tensor({1, 2}, {3, 4}, i8);
  gives(ops::MatMulInteger{}, {a, b, tensor({2}, {1, 2}, u8), tensor({2}, {1, -1}, i8)},
        tensor({2, 2}, {8, 20, 10, 25}, i32));
  // The sum is odd and beyond what float holds exactly.
  const Tensor deep = all({1, 1001}, 255, u8);
  CHECK(run(ops::MatMulInteger{}, {deep, deep.reshaped({1001, 1})}).at(0) == 255 * 255 * 1001);
  // The padding stands for 0, not for minus the zero point.
  gives(ops::QLinearConv{.pads = Ints{1, 0}},
        {all({1, 1, 1}, 12, u8), one, all({}, 10, u8), all({2, 1, 1}, 3, u8), tensor({2}, {1, 100}),
         tensor({2}, {0, 1}, u8), one, zero, tensor({2}, {1, 2}, i32)},
        tensor({1, 2, 2}, {1, 7, 200, 255}, u8));

  refuses(ops::QuantizeLinear{}, {all({2, 3}, 0), all({2}, 1)}, "has the shape [2], not [3]");
  refuses(ops::DequantizeLinear{.block_size = 2}, {all({1, 5}, 0, i8), all({1, 2}, 1)}, "not [1,3]");
  refuses(ops::MatMulInteger{}, {a, b, all({3}, 0, u8)}, "not [2]");
}

TEST_CASE("DFT follows its definition at any length, and inverts") {
  for (const std::int64_t length : {1, 2, 7, 12, 18, 25, 64}) {
    const Tensor x = seeded({length, 1}, f64);
    Numbers spectrum;
    for (std::int64_t bin = 0; bin < length; ++bin) {
      std::complex<double> sum;
      for (std::size_t k = 0; k < x.size(); ++k) {
        const double turns = static_cast<double>(bin) * static_cast<double>(k) / static_cast<double>(length);
        sum += x.at(k) * std::polar(1.0, -2 * std::numbers::pi * turns);
      }
      spectrum.push_back(sum.real());
      spectrum.push_back(sum.imag());
    }
    gives(ops::DFT{}, {x}, tensor({length, 2}, spectrum, f64));
    const Tensor size = Tensor::scalar(i64, static_cast<double>(length));
    gives(ops::DFT{.inverse = 1, .onesided = 1}, {run(ops::DFT{.onesided = 1}, {x}), size}, x);
  }
  gives(ops::DFT{}, {all({1, 1}, 3), all({}, 2, i64)}, tensor({2, 2}, {3, 0, 3, 0}));

  const auto number = [](double value) { return all({}, value, i64); };
  refuses(ops::DFT{}, {all({4, 3}, 0)}, "must be 1 or 2");
  refuses(ops::DFT{}, {all({4, 1}, 0), number(0)}, "dft_length must be at least 1");
  refuses(ops::STFT{}, {all({1, 4, 1}, 0), number(1), all({5}, 1)}, "does not fit");
  refuses(ops::HannWindow{}, {number(-1)}, "negative");
  refuses(ops::MelWeightMatrix{}, {number(2), number(8), number(100), all({}, 0), all({}, 90)}, "not within");
}

}  // namespace
}  // namespace opmap::test
