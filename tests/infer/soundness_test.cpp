// Random graphs on symbolic sizes, run at small sizes: whatever their types claim must come true.

#include <random>

#include "infer/claims.hpp"
#include "opmap/ops/ops.hpp"
#include "support/catch.hpp"

using namespace opmap;
using detail::cat;

namespace {

class RandomGraph {
 public:
  explicit RandomGraph(unsigned seed) : random_(seed) {
    tensors_.push_back(b_.input("x", f32, {Dim::symbol("a"), Dim::symbol("b"), Dim::symbol("c")}));
    for (int k = 0; k < 3; ++k) {
      try {
        tensors_.push_back(tensor());
      } catch (const Error&) {
        break;  // no input fits it
      }
    }
    for (const Value value : tensors_) b_.output(cat("y", value.id()), value);
  }

  [[nodiscard]] Graph<> finish() const { return b_.finish(); }

 private:
  std::int64_t between(int low, int high) {
    return low + static_cast<std::int64_t>(random_() % static_cast<unsigned>(high - low + 1));
  }
  Value any_tensor() { return tensors_[random_() % tensors_.size()]; }

  /// A list of one integer.
  Value number(int depth = 2) {
    const std::int64_t choice = between(0, depth == 0 ? 2 : 13);
    if (choice == 0) return b_.constant(Tensor::list({between(-3, 4)}));
    if (choice < 3 || choice > 11) {
      const Value shape = b_(ops::Shape{}, any_tensor());
      return b_(ops::Gather{}, shape, Ints{between(-3, 2)});
    }
    const Value x = number(depth - 1);
    const Value y = number(depth - 1);
    switch (choice) {
      case 3: return b_(ops::Add{}, x, y);
      case 4: return b_(ops::Sub{}, x, y);
      case 5: return b_(ops::Mul{}, x, y);
      case 6: return b_(ops::Div{}, x, y);
      case 7: return b_(ops::Mod{.fmod = between(0, 1)}, x, y);
      case 8: return b_(ops::Min{}, x, y);
      case 9: return b_(ops::Where{}, b_(ops::Equal{}, x, y), 1, x);
      case 10: return b_(ops::Where{}, b_(ops::Less{}, x, y), y, -1);
      default: return b_(ops::Cast{.to = i64}, b_(ops::Cast{.to = u8}, x));
    }
  }

  Value numbers(int count, int depth) {
    Values parts;
    for (int k = 0; k < count; ++k)
      parts.push_back(between(0, 5) == 0 ? b_.constant(Tensor::list({-1})) : number(depth));
    return b_(ops::Concat{.axis = 0}, parts);
  }

  Value tensor() {
    const Value x = any_tensor();
    const Value y = any_tensor();
    const Ints axis{between(-3, 2)};
    const Ints kernel{between(1, 3)};
    const Ints strides{between(1, 3)};
    const Ints pads{between(0, 1), between(0, 1)};
    switch (between(0, 11)) {
      case 0:
      case 1: return b_(ops::Reshape{.allowzero = between(0, 2) / 2}, x, numbers(3, static_cast<int>(between(0, 1))));
      case 2:
      case 3: {
        const Values ends{number(), number()};
        return b_(ops::Slice{}, x, ends, axis, Ints{between(0, 1) == 0 ? strides[0] : -strides[0]});
      }
      case 4: return b_(ops::Expand{}, x, numbers(1, 2));
      case 5: return b_(ops::Pad{}, x, numbers(2, 1), none, axis);
      case 6: return b_(ops::Concat{.axis = axis[0]}, x, y);
      case 7: return b_(ops::Add{}, x, b_(ops::Transpose{}, y));
      case 8: return b_(ops::MatMul{}, x, y);
      case 9:
        return b_(ops::MaxPool{.kernel_shape = kernel, .pads = pads, .strides = strides, .ceil_mode = between(0, 1)},
                  x);
      case 10: return b_(ops::Conv{.pads = pads, .strides = strides}, x, y);
      default: {
        Values bounds;
        for (const int depth : {1, 2, 0}) bounds.push_back(b_(ops::Squeeze{}, number(depth)));
        return b_(ops::Cast{.to = f32}, b_(ops::Unsqueeze{}, b_(ops::Range{}, bounds), Ints{0, 1}));
      }
    }
  }

  std::mt19937 random_;
  GraphBuilder<> b_;
  Values tensors_;
};

}  // namespace

TEST_CASE("every claimed size and content is true at every size, 0 and 1 included") {
  int runs = 0;
  for (unsigned seed = 0; seed < 1000; ++seed) {
    const Graph<> graph = RandomGraph(seed).finish();
    for (std::int64_t k = 0; k < 27; ++k) {
      const Ints sizes{k % 3, (k / 3 % 3) * (k / 3 % 3), (k / 9) * (k / 9 + 1) / 2};
      const std::vector<double> ones(detail::element_count(sizes), 1);
      const auto broken = tests::broken_claims(graph, {Tensor::of(f32, sizes, ones)});
      if (broken && !broken->empty()) FAIL(cat("seed ", seed, " at ", sizes, ": ", broken->front()));
      runs += broken ? 1 : 0;
    }
  }
  CHECK(runs > 3000);
}
