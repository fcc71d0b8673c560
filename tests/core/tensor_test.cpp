#include "opmap/core/tensor.hpp"

#include <cmath>
#include <limits>

#include "support/catch.hpp"

using namespace opmap;

TEST_CASE("every 16-bit float survives a round trip through double") {
  int changed = 0;
  for (unsigned bits = 0; bits <= 0xFFFF; ++bits) {
    Float16 half;
    BFloat16 brain;
    half.bits = brain.bits = static_cast<std::uint16_t>(bits);
    changed += !std::isnan(double(half)) && Float16(double(half)).bits != bits;
    changed += !std::isnan(double(brain)) && BFloat16(double(brain)).bits != bits;
  }
  CHECK(changed == 0);
}

TEST_CASE("16-bit floats round to nearest, ties to even") {
  CHECK(double(Float16(2049.0)) == 2048);
  CHECK(double(Float16(2051.0)) == 2052);
  CHECK(double(Float16(65519.0)) == 65504);
  CHECK(std::isinf(double(Float16(65520.0))));
  CHECK(double(Float16(std::ldexp(1.0, -25))) == 0);
  CHECK(double(Float16(std::ldexp(1.5, -25))) == std::ldexp(1.0, -24));
  CHECK(double(BFloat16(257.0)) == 256);
  CHECK(std::isnan(double(BFloat16(std::numeric_limits<double>::quiet_NaN()))));
}

TEST_CASE("a tensor views misaligned bytes, and copies them only for typed access") {
  const auto file = std::make_shared<std::vector<std::byte>>(9);
  const std::array<float, 2> numbers{1.5F, -2};
  std::memcpy(file->data() + 1, numbers.data(), 8);
  const Tensor tensor(f32, {2}, std::span(*file).subspan(1), file);
  CHECK(tensor.at(1) == -2);
  CHECK(tensor.elements<float>()[0] == 1.5F);
  CHECK(reinterpret_cast<std::uintptr_t>(tensor.elements<float>().data()) % alignof(float) == 0);
  CHECK(tensor.bytes().data() == file->data() + 1);
}

TEST_CASE("a deferred tensor is computed once, and not before all of it is asked for") {
  struct Counting final : Recipe {
    mutable std::size_t written = 0;
    void write(std::size_t offset, std::span<std::byte> out) const override {
      for (std::byte& each : out) each = static_cast<std::byte>(offset++);
      written += out.size();
    }
  };
  const auto recipe = std::make_shared<Counting>();
  const Tensor tensor = Tensor::deferred(u8, {2, 2}, recipe);
  const detail::TensorStorage& storage = detail::TensorAccess::storage(tensor);
  const void* identity = storage.identity();
  std::array<std::byte, 1> third{};
  storage.read(2, third);
  CHECK(third[0] == std::byte{2});
  CHECK(tensor.reshaped({4}).byte_size() == 4);
  CHECK(recipe->written == 1);

  CHECK(tensor.at(3) == 3);
  CHECK(tensor.reshaped({4}) == Tensor::of(u8, {4}, {0, 1, 2, 3}));
  CHECK(recipe->written == 5);
  CHECK(recipe.use_count() == 1);
  CHECK(storage.identity() == identity);
}

TEST_CASE("tensors are equal bit for bit") {
  CHECK(Tensor::scalar(f32, 0.0) != Tensor::scalar(f32, -0.0));
  CHECK(Tensor::scalar(f32, NAN) == Tensor::scalar(f32, NAN));
  CHECK(Tensor::scalar(i32, 0) != Tensor::scalar(f32, 0));
  CHECK(Tensor::scalar(i64, 1) != Tensor::list({1}));
}

TEST_CASE("a tensor refuses a shape that its data does not fill") {
  CHECK_THROWS_WITH(Tensor::of(f32, {3}, {1, 2}), ContainsSubstring("do not fill"));
  CHECK_THROWS_WITH(Tensor(f32, {-1}, {}, nullptr), ContainsSubstring("negative"));
  CHECK_THROWS_WITH(Tensor(f32, {(std::int64_t{1} << 59) + 32, 32}, {}, nullptr), ContainsSubstring("too large"));
}

TEST_CASE("names from a model cannot steer a terminal") {
  CHECK(detail::printable("a\x1b[2Jb\n") == "a\\x1b[2Jb\\x0a");
  CHECK(detail::printable("模型 é") == "模型 é");
  CHECK(detail::printable("\xc2\x9b\xff") == "\\xc2\\x9b\\xff");
}
