#include <numeric>

#include "eval/run_op.hpp"

using namespace opmap;
using namespace opmap::test;

namespace {

constexpr std::int64_t huge = std::int64_t{1} << 40;

/// 0, 1, 2, ...
Tensor counting(const Ints& shape, DType dtype = i64) {
  Ints values(opmap::element_count(shape));
  std::iota(values.begin(), values.end(), 0);
  return Tensor::of(dtype, shape, values);
}

Tensor slice(std::int64_t start, std::int64_t end, std::int64_t step) {
  return run(ops::Slice{}, {counting({5}), ints({start}), ints({end}), ints({0}), ints({step})});
}

Tensor pad(const char* mode, const Ints& pads) { return run(ops::Pad{mode}, {ints({1, 2, 3}), ints(pads)}); }

Tensor range(std::int64_t start, std::int64_t limit, std::int64_t delta) {
  return run(ops::Range{}, {ints({start}).reshaped({}), ints({limit}).reshaped({}), ints({delta}).reshaped({})});
}

}  // namespace

TEST_CASE("Slice and Range at the ends of int64") {
  CHECK(slice(lowest, highest, 2) == ints({0, 2, 4}));
  CHECK(slice(highest, lowest, -2) == ints({4, 2, 0}));
  CHECK(slice(1, highest, highest) == ints({1}));
  CHECK(slice(-1, lowest, lowest) == ints({4}));
  CHECK(slice(3, 1, 1) == ints({}));
  CHECK_THROWS_WITH(slice(0, 1, 0), ContainsSubstring("step is 0"));
  CHECK(range(lowest, highest, highest) == ints({lowest, -1, highest - 1}));
  CHECK(range(highest, lowest, lowest) == ints({highest, -1}));
  CHECK(range(3, 3, 1) == ints({}));
  CHECK_THROWS_WITH(range(0, 1, 0), ContainsSubstring("delta is 0"));
  CHECK_THROWS_WITH(range(lowest, highest, 1), ContainsSubstring("too long"));
}

TEST_CASE("Pad crops first, and repeats as often as it must") {
  CHECK(pad("constant", {-1, 2}) == ints({2, 3, 0, 0}));
  CHECK(pad("constant", {-4, 2}) == ints({0}));
  CHECK(pad("reflect", {5, 0}) == ints({2, 1, 2, 3, 2, 1, 2, 3}));
  CHECK(pad("wrap", {-1, 3}) == ints({2, 3, 2, 3, 2}));
  CHECK(pad("edge", {2, -1}) == ints({1, 1, 1, 2}));
  CHECK_THROWS_WITH(pad("edge", {-3, 1}), ContainsSubstring("nothing to repeat"));
  CHECK_THROWS_WITH(pad("constant", {highest, 1}), ContainsSubstring("too large"));
}

TEST_CASE("a transposition wider than one strip") {
  const DType dtype = GENERATE(i8, i16, f32, i64);
  Ints moved;
  for (std::int64_t column = 0; column < 40; ++column) {
    for (std::int64_t row = 0; row < 70; ++row) moved.push_back((row * 40) + column);
  }
  CHECK(run(ops::Transpose{}, {counting({70, 40}, dtype)}) == Tensor::of(dtype, {40, 70}, moved));
}

TEST_CASE("strings and packed integers move like any other elements") {
  const Tensor words = Tensor::of_strings({2}, {"a", "bc"});
  CHECK(run(ops::Gather{}, {words, ints({-1, 0, 1})}) == Tensor::of_strings({3}, {"bc", "a", "bc"}));
  CHECK(run(ops::Pad{}, {words, ints({1, 0})}) == Tensor::of_strings({3}, {"", "a", "bc"}));
  CHECK(run(ops::Where{}, {ints({0, 1}, boolean), words, Tensor::of_strings({}, {"z"})}) ==
        Tensor::of_strings({2}, {"z", "bc"}));
  CHECK(run(ops::Unique{}, {Tensor::of_strings({3}, {"bc", "a", "bc"})}) == words);
  const Tensor packed = run(ops::Cast{.to = DType::u4}, {counting({3, 3})});
  CHECK(run(ops::Cast{.to = i64}, {run(ops::Transpose{}, {packed})}) ==
        ints({0, 3, 6, 1, 4, 7, 2, 5, 8}).reshaped({3, 3}));
}

TEST_CASE("reshapes share their elements") {
  const Tensor x = counting({2, 1, 3});
  for (const Tensor& y : {run(ops::Reshape{}, {x, ints({0, -1})}), run(ops::Squeeze{}, {x}), run(ops::Flatten{}, {x}),
                          run(ops::Transpose{Ints{1, 0, 2}}, {x}), run(ops::Cast{.to = i64}, {x})}) {
    CHECK(y.bytes().data() == x.bytes().data());
  }
}

TEST_CASE("empty tensors cost nothing, however large their other sizes") {
  const Tensor x = zeros({huge, 2, 0});
  CHECK(run(ops::Add{}, {x, floats({1})}) == x);
  CHECK(run(ops::Concat{1}, {x, x}) == zeros({huge, 4, 0}));
  CHECK(run(ops::Gather{1}, {x, ints({1})}) == zeros({huge, 1, 0}));
  CHECK(run(ops::Transpose{}, {x}) == zeros({0, 2, huge}));
  CHECK(run(ops::CumSum{}, {x, Tensor::scalar(i64, 1)}) == x);
  CHECK(run(ops::ArgMax{.axis = 1}, {x}) == zeros({huge, 1, 0}, i64));
  CHECK(run(ops::Trilu{}, {x}) == x);
  CHECK(run(ops::Tile{}, {x, ints({2, 1, 5})}) == zeros({2 * huge, 2, 0}));
  CHECK(run(ops::NonZero{}, {x}) == zeros({3, 0}, i64));
}

TEST_CASE("inputs that do not fit an op are errors") {
  const Tensor x = counting({2, 3});
  const auto out_of_range = ContainsSubstring("out of range");
  CHECK_THROWS_WITH(run(ops::Gather{}, {x, ints({2})}), out_of_range);
  CHECK_THROWS_WITH(run(ops::GatherElements{}, {x, ints({-3}).reshaped({1, 1})}), out_of_range);
  CHECK_THROWS_WITH(run(ops::GatherND{}, {x, ints({0, 3})}), out_of_range);
  CHECK_THROWS_WITH(run(ops::ScatterND{}, {x, ints({lowest}), counting({3})}), out_of_range);
  CHECK_THROWS_WITH(run(ops::Compress{0}, {x, ints({0, 0, 1}, boolean)}), out_of_range);
  CHECK_THROWS_WITH(run(ops::ScatterND{}, {x, ints({0}), counting({2})}), ContainsSubstring("updates must be [3]"));
  CHECK_THROWS_WITH(run(ops::Add{}, {x, counting({2})}), ContainsSubstring("do not broadcast"));
  CHECK_THROWS_WITH(run(ops::Concat{0}, {x, counting({2, 2})}), ContainsSubstring("do not join"));
  CHECK_THROWS_WITH(run(ops::Reshape{}, {x, ints({4, -1})}), ContainsSubstring("cannot reshape"));
  CHECK_THROWS_WITH(run(ops::Reshape{}, {zeros({0, 3}), ints({0, -1})}), ContainsSubstring("cannot reshape"));
  CHECK_THROWS_WITH(run(ops::Squeeze{}, {x, ints({0})}), ContainsSubstring("is not 1"));
  CHECK_THROWS_WITH(run(ops::Unsqueeze{}, {x, ints({0, -4})}), ContainsSubstring("repeat"));
  CHECK_THROWS_WITH(run_for(2, ops::Split{}, {x, ints({1, 2})}), ContainsSubstring("do not split"));
  CHECK_THROWS_WITH(run_for(2, ops::TopK{}, {x, ints({4})}), ContainsSubstring("cannot take 4 of 3"));
}
