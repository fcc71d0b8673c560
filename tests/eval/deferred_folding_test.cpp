#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstdint>
#include <memory>
#include <vector>

#include "eval/run_op.hpp"
#include "opmap/core/on_demand.hpp"
#include "opmap/eval/detail/kernels/support/compute_types.hpp"

using namespace opmap;
using namespace opmap::test;

namespace {

/// Whole numbers from 1 to 101 in no simple order.
Tensor scattered(DType dtype, const Ints& shape) {
  std::vector<double> elements(element_count(shape));
  for (std::size_t k = 0; k < elements.size(); ++k) elements[k] = static_cast<double>(1 + (k * k % 8191 % 101));
  return Tensor::of(dtype, shape, elements);
}

bool is_a_recipe(const Tensor& tensor) { return detail::TensorAccess::storage(tensor).is_pending(); }

/// As a rule computes it. The graph is gone before the results are read.
template <class Op>
std::vector<Tensor> computed_for(std::size_t outputs, const Op& op, const std::vector<Tensor>& inputs) {
  GraphBuilder<> b;
  Values values;
  for (const Tensor& input : inputs) values.push_back(input ? b.constant(input) : none);
  return detail::standard_folding().compute(*b.outputs(outputs, op, values)[0].producer());
}

template <class Op>
Tensor computed_later(const Op& op, const std::vector<Tensor>& inputs) {
  return computed_for(1, op, inputs)[0];
}

template <class Op>
void check_recipes(const Op& op, const std::vector<Tensor>& inputs, std::size_t outputs = 1) {
  INFO(Op::schema.name);
  const std::vector<Tensor> results = computed_for(outputs, op, inputs);
  std::vector<Tensor> at_hand;
  for (const Tensor& x : inputs) {
    const auto copy = [&](std::span<std::byte> bytes) { x.read_bytes(0, bytes); };
    at_hand.push_back(Tensor::make_bytes(x.dtype(), x.shape(), copy));
  }
  const std::vector<Tensor> expected = run_for(outputs, op, at_hand);
  for (std::size_t k = 0; k < outputs; ++k) {
    std::vector<std::byte> piece(20'001);
    results[k].read_bytes(12'345, piece);
    CHECK(std::ranges::equal(piece, expected[k].bytes().subspan(12'345, piece.size())));
    CHECK((results[k] == expected[k]));
    CHECK(is_a_recipe(results[k]));
  }
}

/// The same elements. `slabs` counts how often some are computed.
Tensor counted(const Tensor& x, const std::shared_ptr<std::atomic<int>>& slabs, bool by_rows) {
  const auto copy = [slabs](const RowFormula::Slab& slab) {
    ++*slabs;
    return slab.operands[0];
  };
  return computed_on_demand(x.dtype(), x.shape(), {by_rows ? x.shape()[0] : 1, {{x, true}}, copy});
}

}  // namespace

TEST_CASE("a large folded constant is a recipe for the bytes that the kernel gives") {
  // Each check has new operands, since so small a one may be kept once all of it was needed.
  const Tensor stored = scattered(f16, {6, 151, 203});
  const auto w = [&] { return computed_later(ops::Cast{.to = f32}, {stored}); };
  const auto matrix = [&] { return w().reshaped({906, 203}); };
  check_recipes(ops::Transpose{}, {matrix()});
  check_recipes(ops::Transpose{.perm = Ints{0, 2, 1}}, {w()});
  check_recipes(ops::Transpose{.perm = Ints{2, 0, 1}}, {w()});
  check_recipes(ops::Transpose{}, {computed_later(ops::Mul{}, {matrix(), matrix()})});
  check_recipes(ops::Transpose{}, {computed_later(ops::Cast{.to = DType::u4}, {scattered(u8, {907, 203})})});
  check_recipes(ops::Reshape{}, {w(), ints({-1, 7})});
  check_recipes(ops::Cast{.to = bf16}, {w()});
  check_recipes(ops::Cast{.to = DType::u4}, {scattered(u8, {907, 203})});
  check_recipes(ops::Mul{}, {w(), scattered(f32, {6, 1, 203})});
  check_recipes(ops::Sub{}, {scattered(f32, {203}), matrix()});
  check_recipes(ops::Add{}, {scattered(f32, {203, 203}), scattered(f32, {203})});
  check_recipes(ops::Concat{.axis = -1}, {matrix(), matrix()});
  check_recipes(ops::Concat{.axis = 0}, {matrix(), matrix()});
  check_recipes(ops::Split{.axis = 1, .num_outputs = 3}, {matrix()}, 3);
  check_recipes(ops::Split{.axis = 0}, {w(), ints({1, 5})}, 2);
  check_recipes(ops::Slice{}, {matrix(), ints({-500}), ints({-3})});
  check_recipes(ops::Slice{}, {matrix(), ints({1}), ints({900}), ints({0}), ints({2})});
  check_recipes(ops::Slice{}, {matrix(), ints({3}), ints({100}), ints({1})});
  check_recipes(ops::Gather{}, {w(), Tensor::scalar(i64, -2)});
  check_recipes(ops::Pad{}, {matrix(), ints({1, 2, 3, 4})});
}

TEST_CASE("a power is the same in any slab, though the kernel has a shortcut for one exponent") {
  const Tensor x = run(ops::Sin{}, {scattered(f32, {3, 140'000})});
  check_recipes(ops::Pow{}, {x, Tensor::of(f32, {3, 1}, {3, 3, 3})});
}

TEST_CASE("a product of two weights is not computed again") {
  CHECK_FALSE(is_a_recipe(computed_later(ops::MatMul{}, {scattered(f32, {200, 16}), scattered(f32, {16, 200})})));
}

TEST_CASE("a fault in any element stops the folding, and not the saving") {
  std::vector<double> divisors(400'000, 1);
  divisors[200'000] = 0;
  const Tensor x = Tensor::of(i32, {400, 1000}, divisors);
  CHECK_THROWS_AS(computed_later(ops::Div{}, {x, x}), Error);
  divisors[200'000] = 1e30;
  CHECK_THROWS_AS(computed_later(ops::Cast{.to = i32}, {Tensor::of(f32, {400, 1000}, divisors)}), Error);
}

TEST_CASE("scans keep nothing of a recipe, and its ends are computed once") {
  const auto slabs = std::make_shared<std::atomic<int>>();
  const Tensor given = scattered(f32, {300, 1000}), x = counted(given, slabs, false);
  CHECK(x.ends() == given.ends());
  CHECK(x.ends() == given.ends());
  CHECK(*slabs == 1);
  CHECK(x.all_elements([](double each) { return each >= 1; }));
  CHECK(*slabs == 2);
  CHECK_FALSE(x.all_elements([](double each) { return each < 101; }));
  CHECK_FALSE(x.has_infinity());
  std::vector<double> other = given.to_vector();
  other[150'000] = 0;
  CHECK((x != Tensor::of(f32, x.shape(), other)));
  CHECK(is_a_recipe(x));
}

TEST_CASE("a long chain of recipes takes linear work, though each step reads the last twice") {
  const auto slabs = std::make_shared<std::atomic<int>>();
  const Tensor given = scattered(f32, {20, 1000});
  Tensor x = given;
  constexpr int steps = 200;
  for (int k = 0; k < steps; ++k) x = counted(computed_later(ops::Max{}, {x, x}), slabs, true);
  CHECK((x == given));
  CHECK(*slabs < 20 * steps);
}

TEST_CASE("the loops between f32 and 16-bit floats give the bits of the single conversions") {
  const auto check = [&]<class Short>(Short) {
    const Tensor shorts = Tensor::make<Short>({1 << 16}, [](std::span<Short> all) {
      for (std::size_t k = 0; k < all.size(); ++k) all[k].bits = static_cast<std::uint16_t>(k);
    });
    const std::vector<double> numbers = shorts.to_vector();
    CHECK((detail::kernels::converted(shorts, f32) == Tensor::of(f32, shorts.shape(), numbers)));
    Floats near{65519.996F, 65520, 65536, 1e30F, 1e-30F};
    for (std::size_t k = 1; k < numbers.size(); ++k) {
      const auto tie = static_cast<float>((numbers[k - 1] + numbers[k]) / 2);
      near.insert(near.end(),
                  {static_cast<float>(numbers[k]), tie, std::nextafter(tie, 0.0F), std::nextafter(tie, 2 * tie)});
    }
    const Ints shape{std::ssize(near)};
    CHECK((detail::kernels::converted(Tensor::of(f32, shape, near), shorts.dtype()) ==
           Tensor::of(shorts.dtype(), shape, near)));
  };
  check(Float16());
  check(BFloat16());
}

TEST_CASE("a Transpose in tiles puts every element in its place") {
  for (const DType dtype : {u8, f16, f32, f64}) {
    const Tensor x = scattered(dtype, {2, 37, 83});
    std::vector<double> expected;
    for (std::size_t k = 0; k < x.size(); ++k)
      expected.push_back(x.at((k / 37 / 83 * 37 * 83) + (k % 37 * 83) + (k / 37 % 83)));
    CHECK((run(ops::Transpose{.perm = Ints{0, 2, 1}}, {x}) == Tensor::of(dtype, {2, 83, 37}, expected)));
  }
}

TEST_CASE("codes of 4 and 8 bits dequantize as they do in 16") {
  const auto as = [](DType dtype, const Tensor& x) { return run(ops::Cast{.to = dtype}, {x}); };
  const auto check = [&](const ops::DequantizeLinear& op, const Ints& scales) {
    for (const DType dtype : {i8, u8, DType::i4, DType::u4}) {
      const auto codes = [&](const Ints& shape) {
        return as(dtype, run(ops::Mul{}, {scattered(i32, shape), ints({7}, i32).reshaped({})}));
      };
      const Tensor x = codes({3, 37, 41}), zero = codes(scales);
      for (const DType real : {f32, f16}) {
        const Tensor scale = run(ops::Sin{}, {scattered(real, scales)});
        CHECK((run(op, {x, scale, zero}) == run(op, {as(i16, x), scale, as(i16, zero)})));
        CHECK((run(op, {x, scale}) == run(op, {as(i16, x), scale})));
      }
    }
  };
  check({}, {});
  check({.axis = 1}, {37});
  check({.axis = -1}, {41});
  check({.axis = 1, .block_size = 16}, {3, 3, 41});
  check({.axis = 2, .block_size = 32}, {3, 37, 2});
}
