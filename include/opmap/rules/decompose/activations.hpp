#pragma once

#include <numbers>

#include "opmap/rules/decompose/helpers.hpp"

namespace opmap::rules {

/// relu(x) = max(x, 0)
struct ReluAsMax {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Max>;
  static Replacement apply(Builder<emits>& b, Node<ops::Relu> relu) { return b(ops::Max{}, relu.input(0), 0); }
};

/// leaky_relu(x) = x < 0 ? alpha x : x
struct LeakyReluAsWhere {
  using emits = OpSet<ops::Less, ops::Mul, ops::Where>;
  static Replacement apply(Builder<emits>& b, Node<ops::LeakyRelu> leaky) {
    const Value x = leaky.input(0);
    const Value negative = b(ops::Less{}, x, 0);
    return b(ops::Where{}, negative, b(ops::Mul{}, x, leaky->alpha), x);
  }
};

/// clip(x, low, high) = min(max(x, low), high), where an omitted bound is the dtype's last finite number
struct ClipAsMaxMin {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Max, ops::Min>;
  static Replacement apply(Builder<emits>& b, Node<ops::Clip> clip) {
    Value y = clip.input(0);
    for (const Value bound : {clip.input(1), clip.input(2)}) {
      if (bound && bound.rank() > 0 && bound.rank() > y.rank()) return refuse("a bound would raise the rank");
    }
    const double largest = is_integer(y.dtype()) ? 0 : detail::largest_finite(y.dtype());
    if (clip.input(1) || largest > 0) y = clip.input(1) ? b(ops::Max{}, y, clip.input(1)) : b(ops::Max{}, y, -largest);
    if (clip.input(2) || largest > 0) y = clip.input(2) ? b(ops::Min{}, y, clip.input(2)) : b(ops::Min{}, y, largest);
    return y;
  }
};

/// sigmoid(x) = 1 / (1 + exp(-x))
struct SigmoidViaExp {
  using emits = OpSet<ops::Neg, ops::Exp, ops::Add, ops::Div>;
  static Replacement apply(Builder<emits>& b, Node<ops::Sigmoid> sigmoid) {
    return b(ops::Div{}, 1, b(ops::Add{}, b(ops::Exp{}, b(ops::Neg{}, sigmoid.input(0))), 1));
  }
};

/// hard_sigmoid(x) = clip(alpha x + beta, 0, 1)
struct HardSigmoidAsClip {
  using emits = OpSet<ops::Mul, ops::Add, ops::Clip>;
  static Replacement apply(Builder<emits>& b, Node<ops::HardSigmoid> hard) {
    return b(ops::Clip{}, b(ops::Add{}, b(ops::Mul{}, hard.input(0), hard->alpha), hard->beta), 0, 1);
  }
};

/// hard_swish(x) = x hard_sigmoid(x), with alpha = 1/6 and beta = 1/2
struct HardSwishByDefinition {
  using emits = OpSet<ops::Mul, ops::HardSigmoid>;
  static Replacement apply(Builder<emits>& b, Node<ops::HardSwish> swish) {
    const Value x = swish.input(0);
    return b(ops::Mul{}, x, b(ops::HardSigmoid{.alpha = 1.0F / 6, .beta = 0.5F}, x));
  }
};

/// swish(x) = x sigmoid(alpha x)
struct SwishByDefinition {
  using emits = OpSet<ops::Mul, ops::Sigmoid>;
  static Replacement apply(Builder<emits>& b, Node<ops::Swish> swish) {
    const Value x = swish.input(0);
    return b(ops::Mul{}, x, b(ops::Sigmoid{}, swish->alpha == 1 ? x : b(ops::Mul{}, x, swish->alpha)));
  }
};

/// softplus(x) = max(x, 0) + log(u) + (e - (u - 1)) / u, where e = exp(-|x|) and u = 1 + e.
/// This cannot overflow, and the last term gives back what rounding u takes from a small e.
struct SoftplusViaLog {
  using emits = OpSet<ops::Relu, ops::Abs, ops::Neg, ops::Exp, ops::Add, ops::Sub, ops::Div, ops::Log>;
  static Replacement apply(Builder<emits>& b, Node<ops::Softplus> softplus) {
    const Value x = softplus.input(0);
    const Value e = b(ops::Exp{}, b(ops::Neg{}, b(ops::Abs{}, x)));
    const Value u = b(ops::Add{}, e, 1);
    const Value lost = b(ops::Div{}, b(ops::Sub{}, e, b(ops::Sub{}, u, 1)), u);
    const Value tail = b(ops::Add{}, b(ops::Log{}, u), lost);
    return b(ops::Add{}, b(ops::Relu{}, x), tail);
  }
};

/// mish(x) = x tanh(softplus(x))
struct MishByDefinition {
  using emits = OpSet<ops::Softplus, ops::Tanh, ops::Mul>;
  static Replacement apply(Builder<emits>& b, Node<ops::Mish> mish) {
    const Value x = mish.input(0);
    return b(ops::Mul{}, x, b(ops::Tanh{}, b(ops::Softplus{}, x)));
  }
};

/// gelu(x) = x/2 (1 + erf(x / sqrt 2))
struct GeluViaErf {
  using emits = OpSet<ops::Mul, ops::Add, ops::Erf>;
  static Replacement apply(Builder<emits>& b, Node<ops::Gelu> gelu) {
    if (gelu->approximate != "none") return refuse("it asks for the tanh form");
    const Value x = gelu.input(0);
    const Value gate = b(ops::Add{}, b(ops::Erf{}, b(ops::Mul{}, x, std::numbers::sqrt2 / 2)), 1);
    return b(ops::Mul{}, b(ops::Mul{}, x, 0.5), gate);
  }
};

/// gelu(x) = x/2 (1 + tanh(sqrt(2/pi) x (1 + 0.044715 x^2))), in its tanh form
struct GeluViaTanh {
  using emits = OpSet<ops::Mul, ops::Add, ops::Tanh>;
  static Replacement apply(Builder<emits>& b, Node<ops::Gelu> gelu) {
    if (gelu->approximate != "tanh") return refuse("it asks for the erf form");
    constexpr double k = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    const Value x = gelu.input(0);
    const Value slope = b(ops::Add{}, b(ops::Mul{}, b(ops::Mul{}, x, x), k * 0.044715), k);
    const Value gate = b(ops::Add{}, b(ops::Tanh{}, b(ops::Mul{}, x, slope)), 1);
    return b(ops::Mul{}, b(ops::Mul{}, x, 0.5), gate);
  }
};

}  // namespace opmap::rules
