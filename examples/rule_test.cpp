// A unit test of one rule, alone.

#include "opmap/dsl.hpp"
#include "opmap/testing/catch2.hpp"

using namespace opmap::dsl;
using namespace opmap::ops;
using namespace opmap::testing;

/// x * sigmoid(x) = swish(x)
struct FuseSwish {
  static constexpr auto pattern = is<Mul>(var<"x">, is<Sigmoid>(var<"x">));
  using emits = OpSet<Swish>;
  static Replacement apply(Builder<emits>& b, const auto& match) { return b(Swish{}, get<"x">(match)); }
};

TEST_CASE("x * sigmoid(x) becomes Swish") {  // it fired, the structure, the numbers
  const auto swish = graph<f32>({2, 8}, [](auto& b, auto x) { return b(Mul{}, b(Sigmoid{}, x), x); });
  CHECK_THAT(swish, RewritesTo<FuseSwish>("y = Swish(x)"));
}

TEST_CASE("a gate from another tensor is no Swish") {
  const auto gated = graph<f32>({2, 8}, {2, 8}, [](auto& b, auto x, auto u) { return b(Mul{}, x, b(Sigmoid{}, u)); });
  CHECK_THAT(gated, DoesNotFire<FuseSwish>("\"x\" stands for two different things"));
}
