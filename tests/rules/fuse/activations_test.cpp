#include "opmap/rules/fuse/activations.hpp"

#include "support/spelling.hpp"

namespace spelling {
namespace {

using namespace opmap::ops;
using namespace opmap::rules;

Term erf_gate(Term x) { return 1 + erf(x / 1.4142135); }
Term cubic(Term x) { return 0.7978845608 * (x + 0.044715 * pow(x, 3)); }
Term relu6(Term x) { return clip(x, 0, 6); }

}  // namespace

TEST_CASE("FuseGelu") {
  check_rewrites<FuseGelu>({
      {[](Term x) { return x * erf_gate(x) * 0.5; }, "y = Gelu(x)"},
      {[](Term x) { return x * (0.5 * erf_gate(x)); }, "y = Gelu(x)"},
      {[](Term x) { return (erf(0.70711 * x) + 1) * (x / 2); }, "y = Gelu(x)"},
      {[](Term x) { return (x + x * erf(x / 1.41421)) / 2; }, "y = Gelu(x)"},
      {[](Term x) { return 0.5 * x * (1 - erf(-x * 0.70710678)); }, "y = Gelu(x)"},
      {[](Term x) { return 0.5 * x * other(x) * erf_gate(x); }, "y = Mul(Gelu(x), u)"},
      {[](Term x) { return x * erf_gate(x) * 0.75; }, "y = Mul(Gelu(x), 1.5)"},
      {[](Term x) { return x * erf_gate(x) * 0.5; }, "y = Gelu(x)", {64}, f16},
      {[](Term x) { return x * 0.5 * erf_gate(x.to(f32)).to(f16); }, "y = Gelu(x)", {64}, f16},
  });
  check_misses<FuseGelu>({
      {[](Term x) { return x * 0.5 * (1 + erf(x / 1.4142)); }, "another argument"},
      {[](Term x) { return x * 0.5 * (1 + erf(x / 1.4142135 + 1)); }, "another argument"},
      {[](Term x) { return x * 0.5 * (1 - erf(x / 1.4142135)); }, "in another way"},
      {[](Term x) { return x * 0.5 * (1.001 + erf(x / 1.4142135)); }, "in another way"},
      {[](Term x) { return other(x) * 0.5 * erf_gate(x); }, "two different things"},
      {[](Term x) { return x * 1e-9 * erf_gate(x); }, "extreme"},
      {[](Term x) { return x * 0.5 * (1 + kept(erf(x / 1.4142135))); }, "also used elsewhere"},
      {[](Term x) { return x * 0.5 * erf_gate(x).to(f16).to(f32); }, "rounds to f16"},
      {[](Term x) { return x.through(Mul{}, Tensor::of(f32, {1, 1}, {0.5})) * erf_gate(x); }, "raise the rank", {4}},
  });
}

TEST_CASE("FuseTanhGelu") {
  const char* gelu = "y = Gelu<approximate=tanh>(x)";
  check_rewrites<FuseTanhGelu>({
      {[](Term x) { return 0.5 * x * (1 + tanh(cubic(x))); }, gelu},
      {[](Term x) { return x * 0.5 * (1 + tanh(0.79788456 * x * (1 + 0.044715 * x * x))); }, gelu},
      {[](Term x) { return x * ((tanh(x * x * x * 0.0356774 + x * 0.797885) + 1) / 2); }, gelu},
      {[](Term x) { return x * sigmoid(2 * cubic(x)); }, gelu},
  });
  check_misses<FuseTanhGelu>({
      {[](Term x) { return 0.5 * x * (1 + tanh(0.79788456 * (x + 0.045 * x * x * x))); }, "another argument"},
      {[](Term x) { return 0.5 * x * (1 + tanh(0.79788456 * (x + 0.044715 * x * x))); }, "another argument"},
      {[](Term x) { return x * sigmoid(cubic(x)); }, "another argument"},
  });
}

TEST_CASE("FuseSwish") {
  check_rewrites<FuseSwish>({
      {[](Term x) { return sigmoid(x) * x; }, "y = Swish(x)"},
      {[](Term x) { return x * sigmoid(1.702 * x); }, "y = Swish<alpha=1.702>(x)"},
      {[](Term x) { return x * (sigmoid(x) * other(x)); }, "y = Mul(Swish(x), u)"},
      {[](Term x) { return x / (1 + exp(-x)); }, "y = Swish(x)"},
      {[](Term x) { return x = x * 3, x * sigmoid(x); }, "y = Swish(Mul(x, 3))"},
  });
  check_misses<FuseSwish>({
      {[](Term x) { return x * sigmoid(x + 12582912 - 12582912); }, "large numbers cancel"},
      {[](Term x) { return x * sigmoid(x + 1); }, "another argument"},
      {[](Term x) { return x / sigmoid(x); }, "in another way"},
      {[](Term x) { return x * sigmoid(x * x / x); }, "cancel"},
      {[](Term x) { return x * sigmoid(sqrt(x * x)); }, "cannot be multiplied out"},
      {[](Term x) { return x * sigmoid(x * 1e300); }, "does not fit", {4}, f64},
  });
}

TEST_CASE("FuseMish") {
  static constexpr auto above = [](double threshold, Term x) {
    return where(x.through(Greater{}, threshold), x, softplus(x));
  };
  check_rewrites<FuseMish>({
      {[](Term x) { return x * tanh(softplus(x)); }, "y = Mish(x)"},
      {[](Term x) { return tanh(log(1 + exp(x))) * x; }, "y = Mish(x)"},
      {[](Term x) { return x * tanh(above(20, x)); }, "y = Mish(x)"},
  });
  check_misses<FuseMish>({
      {[](Term x) { return x * tanh(above(1, x)); }, "at which tanh is 1"},
      {[](Term x) { return x + tanh(softplus(x)); }, "in another way"},
  });
}

TEST_CASE("FuseHardSwish") {
  check_rewrites<FuseHardSwish>({
      {[](Term x) { return x * x.through(HardSigmoid{.alpha = 1.0F / 6}); }, "y = HardSwish(x)"},
      {[](Term x) { return x * relu6(x + 3) / 6; }, "y = HardSwish(x)"},
      {[](Term x) { return 0.166667 * min(relu(3 + x), 6) * x; }, "y = HardSwish(x)"},
      {[](Term x) { return x * (clip(x, -3, 3) + 3) / 6; }, "y = HardSwish(x)"},
  });
  check_misses<FuseHardSwish>({
      {[](Term x) { return x * x.through(HardSigmoid{}); }, "another argument"},
      {[](Term x) { return x * relu6(x + 2) / 6; }, "another argument"},
  });
}

TEST_CASE("FuseHardSigmoid") {
  check_rewrites<FuseHardSigmoid>({
      {[](Term x) { return relu6(x + 3) / 6; }, "y = HardSigmoid<alpha=0.16666667>(x)"},
      {[](Term x) { return max(min(0.2 * x + 0.5, 1), 0); }, "y = HardSigmoid(x)"},
      {[](Term x) { return x * relu6(x + 3) / 6; }, "y = Mul(HardSigmoid<alpha=0.16666667>(x), x)"},
  });
  check_misses<FuseHardSigmoid>({
      {[](Term x) { return clip(x, 0, 1); }, "plain Clip"},
      {[](Term x) { return relu6(x + 3); }, "not from 0 to 1"},
      {[](Term x) { return clip(x - 1000, 0, 1); }, "lose digits"},
      {[](Term x) { return clip(x, 1, 0); }, "no finite range"},
      {[](Term x) { return min(relu(x), weights(x, {8})); }, "no single number"},
  });
}

}  // namespace spelling
