#pragma once

#include <cmath>
#include <numbers>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/numerics.hpp"

namespace opmap::rules {

/// leaky_relu(x) = x < 0 ? alpha x : x
struct LeakyReluAsWhere {
  using emits = OpSet<ops::Less, ops::Mul, ops::Where>;
  static Replacement apply(Builder<emits>& b, Node<ops::LeakyRelu> node) {
    const auto x = b.term(node.input(0));
    return where(x < 0, x * node->alpha, x);
  }
};

/// leaky_relu(x) = relu(x) - alpha relu(-x)
struct LeakyReluViaRelu {
  using emits = OpSet<ops::Relu, ops::Neg, ops::Mul, ops::Sub>;
  static Replacement apply(Builder<emits>& b, Node<ops::LeakyRelu> leaky) {
    const auto x = b.term(leaky.input(0));
    return relu(x) - relu(-x) * leaky->alpha;
  }
};

/// prelu(x, slope) = x < 0 ? slope x : x
struct PReluAsWhere {
  using emits = OpSet<ops::Less, ops::Mul, ops::Where>;
  static Replacement apply(Builder<emits>& b, Node<ops::PRelu> node) {
    const auto x = b.term(node.input(0));
    return where(x < 0, x * node.input(1), x);
  }
};

/// prelu(x, slope) = relu(x) - slope relu(-x), for a finite slope
struct PReluViaRelu {
  using emits = OpSet<ops::Relu, ops::Neg, ops::Mul, ops::Sub>;
  static Replacement apply(Builder<emits>& b, Node<ops::PRelu> node) {
    const auto x = b.term(node.input(0));
    require_floats(x);
    if (!is_finite_constant(node.input(1))) return refuse("the slope may not be finite");
    return relu(x) - relu(-x) * node.input(1);
  }
};

/// thresholded_relu(x) = alpha < x ? x : 0
struct ThresholdedReluAsWhere {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Less, ops::Where, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::ThresholdedRelu> node) {
    const auto x = b.term(node.input(0));
    const bool holds_alpha = round_to(x.dtype(), node->alpha) == node->alpha;
    return where((holds_alpha ? x : x.widened()) > node->alpha, x, 0);
  }
};

/// shrink(x) = x < -lambda ? x + bias : lambda < x ? x - bias : 0
struct ShrinkAsWhere {
  using emits = OpSet<ops::Less, ops::Where, ops::Add, ops::Sub, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Shrink> node) {
    const auto given = b.term(node.input(0));
    const DType dtype = given.dtype();
    if (dtype == i64 || dtype == u64) return refuse("no float holds every ", dtype);
    const auto x = is_integer(dtype) ? given.to(f64) : given.widened();
    const auto above = where(x > node->lambd, x - node->bias, 0);
    return where(x < -node->lambd, x + node->bias, above).to(dtype);
  }
};

/// elu(x) = relu(x) - 2 alpha t / (1 + t), where t = tanh(relu(-x/2)). Unlike exp(x) - 1, this keeps a small x.
struct EluViaTanh {
  using emits = OpSet<ops::Relu, ops::Tanh, ops::Mul, ops::Add, ops::Div>;
  static Replacement apply(Builder<emits>& b, Node<ops::Elu> elu) {
    const auto x = b.term(elu.input(0));
    const auto t = tanh(relu(x * -0.5));
    return relu(x) + t / (t + 1) * (-2.0 * elu->alpha);
  }
};

/// selu(x) = gamma elu(x)
struct SeluViaElu {
  using emits = OpSet<ops::Elu, ops::Mul>;
  static Replacement apply(Builder<emits>& b, Node<ops::Selu> selu) {
    return b.term(selu.input(0)).through(ops::Elu{.alpha = selu->alpha}) * selu->gamma;
  }
};

/// celu(x) = alpha elu(x / alpha), for a positive alpha
struct CeluViaElu {
  using emits = OpSet<ops::Elu, ops::Mul>;
  static Replacement apply(Builder<emits>& b, Node<ops::Celu> celu) {
    const auto x = b.term(celu.input(0));
    if (!(celu->alpha > 0)) return refuse("alpha is not positive");
    return (x * (1.0 / celu->alpha)).through(ops::Elu{}) * celu->alpha;
  }
};

/// softsign(x) = x / (|x| + 1)
struct SoftsignByDefinition {
  using emits = OpSet<ops::Abs, ops::Add, ops::Div>;
  static Replacement apply(Builder<emits>& b, Node<ops::Softsign> node) {
    const auto x = b.term(node.input(0));
    return x / (abs(x) + 1);
  }
};

/// hard_sigmoid(x) = 1 - relu(1 - relu(alpha x + beta))
struct HardSigmoidViaRelu {
  using emits = OpSet<ops::Mul, ops::Add, ops::Sub, ops::Relu>;
  static Replacement apply(Builder<emits>& b, Node<ops::HardSigmoid> hard) {
    if (std::fabs(hard->beta) < 0.125F) return refuse("with so small a beta, it would round small results away");
    return 1 - relu(1 - relu(b.term(hard.input(0)) * hard->alpha + hard->beta));
  }
};

/// hard_sigmoid(x) = clip(alpha x + beta, 0, 1)
struct HardSigmoidAsClip {
  using emits = OpSet<ops::Mul, ops::Add, ops::Clip>;
  static Replacement apply(Builder<emits>& b, Node<ops::HardSigmoid> hard) {
    return clip(b.term(hard.input(0)) * hard->alpha + hard->beta, 0, 1);
  }
};

/// hard_swish(x) = x hard_sigmoid(x), with alpha = 1/6 and beta = 1/2
struct HardSwishByDefinition {
  using emits = OpSet<ops::Mul, ops::HardSigmoid>;
  static Replacement apply(Builder<emits>& b, Node<ops::HardSwish> node) {
    const auto x = b.term(node.input(0));
    return x * x.through(ops::HardSigmoid{.alpha = 1.0F / 6, .beta = 0.5F});
  }
};

/// swish(x) = x sigmoid(alpha x)
struct SwishByDefinition {
  using emits = OpSet<ops::Mul, ops::Sigmoid>;
  static Replacement apply(Builder<emits>& b, Node<ops::Swish> swish) {
    const auto x = b.term(swish.input(0));
    return x * sigmoid(x * swish->alpha);
  }
};

/// swiglu(a, b) = swish(a) b
struct SwiGluByDefinition {
  using emits = OpSet<ops::Swish, ops::Mul>;
  static Replacement apply(Builder<emits>& b, Node<ops::SwiGLU> node) {
    return b.term(ops::Swish{.alpha = node->alpha}, node.input(0)) * node.input(1);
  }
};

/// geglu(a, b) = gelu(a) b, with 16-bit floats as f32
struct GeGluByDefinition {
  using emits = OpSet<ops::Gelu, ops::Mul, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::GeGLU> node) {
    const auto gate = b.term(node.input(0)).widened().through(ops::Gelu{.approximate = node->approximate});
    return (gate * b.term(node.input(1)).widened()).to(node.input(0).dtype());
  }
};

/// softplus(x) = max(x, 0) + log(u) + (e - (u - 1)) / u, where e = exp(-|x|) and u = 1 + e.
/// This cannot overflow, and the last term gives back what rounding u takes from a small e.
struct SoftplusViaLog {
  using emits = OpSet<ops::Relu, ops::Abs, ops::Neg, ops::Exp, ops::Add, ops::Sub, ops::Div, ops::Log>;
  static Replacement apply(Builder<emits>& b, Node<ops::Softplus> node) {
    const auto x = b.term(node.input(0));
    return relu(x) + log_of_one_plus(exp(-abs(x)));
  }
};

/// mish(x) = x tanh(softplus(x))
struct MishByDefinition {
  using emits = OpSet<ops::Softplus, ops::Tanh, ops::Mul>;
  static Replacement apply(Builder<emits>& b, Node<ops::Mish> mish) {
    const auto x = b.term(mish.input(0));
    return x * tanh(softplus(x));
  }
};

/// mish(x) = x n / (2 - n), where n = s (2 - s) and s = sigmoid(x)
struct MishViaSigmoid {
  using emits = OpSet<ops::Sigmoid, ops::Sub, ops::Mul, ops::Div>;
  static Replacement apply(Builder<emits>& b, Node<ops::Mish> mish) {
    const auto x = b.term(mish.input(0));
    const auto s = sigmoid(x);
    const auto n = s * (2 - s);
    return x * (n / (2 - n));
  }
};

/// gelu(x) = x/2 (1 + erf(x / sqrt 2))
struct GeluViaErf {
  using emits = OpSet<ops::Mul, ops::Add, ops::Erf>;
  static Replacement apply(Builder<emits>& b, Node<ops::Gelu> gelu) {
    if (gelu->approximate != "none") return refuse("it asks for the tanh form");
    const auto x = b.term(gelu.input(0));
    return x * 0.5 * (erf(x * (std::numbers::sqrt2 / 2)) + 1);
  }
};

/// gelu(x) = x/2 (1 + tanh(sqrt(2/pi) x (1 + 0.044715 x^2))), in its tanh form
struct GeluViaTanh {
  using emits = OpSet<ops::Mul, ops::Add, ops::Tanh>;
  static Replacement apply(Builder<emits>& b, Node<ops::Gelu> gelu) {
    if (gelu->approximate != "tanh") return refuse("it asks for the erf form");
    constexpr double k = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    const auto x = b.term(gelu.input(0));
    return x * 0.5 * (tanh(x * polynomial(square(x), {k, k * 0.044715})) + 1);
  }
};

/// gelu(x) = x sigmoid(2 sqrt(2/pi) x (1 + 0.044715 x^2)), in its tanh form
struct GeluViaSigmoid {
  using emits = OpSet<ops::Mul, ops::Add, ops::Sigmoid>;
  static Replacement apply(Builder<emits>& b, Node<ops::Gelu> gelu) {
    if (gelu->approximate != "tanh") return refuse("it asks for the erf form");
    constexpr double k = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    const auto x = b.term(gelu.input(0));
    return x * sigmoid(x * polynomial(square(x), {k, k * 0.044715}));
  }
};

/// gelu(x) = its tanh form, to within 5e-4
struct GeluInTanhForm {
  static constexpr auto accuracy = Accuracy::approximate;
  using emits = OpSet<ops::Gelu>;
  static Replacement apply(Builder<emits>& b, Node<ops::Gelu> gelu) {
    if (gelu->approximate != "none") return refuse("it asks for the tanh form");
    return b(ops::Gelu{.approximate = "tanh"}, gelu.input(0));
  }
};

}  // namespace opmap::rules
